"""Times `loadline-probe device` against a bare CUDA context start. Usage: device.py BUILD_FOLDER"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import timing

ROUNDS = 15
LIMIT = 1.5


def main():
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    build = Path(sys.argv[1])
    bare = [build / "tests/device/bare_context"]
    if not bare[0].exists():
        print("skipped: this build has no kernels")
        return 0
    trial = subprocess.run(bare, capture_output=True, text=True)
    if trial.returncode:
        print(f"skipped: no usable GPU: {trial.stderr.strip()}")
        return 0
    with tempfile.TemporaryDirectory() as folder:
        # One GPU on both sides, since the probe opens a context on each that it sees.
        first = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
        environment = {**os.environ, "XDG_CONFIG_HOME": folder, "CUDA_VISIBLE_DEVICES": first}
        probe = [build / "bin/loadline-probe", "device", "--out", "-"]
        timing.run(probe, environment)
        pairs = [[timing.run(command, environment).seconds for command in (bare, probe)] for _ in range(ROUNDS)]
    for name, times in zip(("bare context", "device"), zip(*pairs, strict=True), strict=True):
        print(f"{name:13} {timing.spread(times)}")
    ratio = statistics.median(pair[1] for pair in pairs) / statistics.median(pair[0] for pair in pairs)
    return not timing.meets(f"device / bare context, over {ROUNDS} alternating runs", ratio, most=LIMIT)


if __name__ == "__main__":
    sys.exit(main())
