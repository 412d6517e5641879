"""Times `loadline-probe device` against a bare CUDA context start. Usage: device.py BUILD_FOLDER"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 15
LIMIT = 1.5


def seconds(command, environment):
    start = time.perf_counter()
    subprocess.run(command, env=environment, check=True, capture_output=True)
    return time.perf_counter() - start


def main():
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    build = Path(sys.argv[1])
    bare = [build / "tests/device/bare_context"]
    if not bare[0].exists():
        print("skipped: this build has no CUDA programs")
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
        seconds(probe, environment)
        pairs = [(seconds(bare, environment), seconds(probe, environment)) for _ in range(ROUNDS)]
    for name, times in zip(("bare context", "device"), zip(*pairs, strict=True), strict=True):
        print(f"{name:13} median {statistics.median(times):.3f} s, from {min(times):.3f} to {max(times):.3f}")
    ratio = statistics.median(pair[1] for pair in pairs) / statistics.median(pair[0] for pair in pairs)
    print(f"ratio {ratio:.2f} over {ROUNDS} alternating runs (limit {LIMIT})")
    return ratio > LIMIT


if __name__ == "__main__":
    sys.exit(main())
