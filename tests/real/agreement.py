"""Rehearses the commands that launches.py ran on a real GPU, and compares the outcomes and the weights.

usage: agreement.py BIN ENVIRONMENT DEVICE LAUNCHES      in the folder that the commands were launched from

vLLM prints its weights to a hundredth of a GiB, so half of that is taken off each error.
"""

import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

TOLERANCE = 0.0025
ROUNDING = 0.005
EXPECTED = {"served": "passed", "failed": "rejected"}


def agrees(launch, probe):
    words = [*probe, "--", "vllm", "serve", *shlex.split(launch["case"])]
    rehearsal = json.loads(subprocess.run(words, stdout=subprocess.PIPE).stdout)
    held = rehearsal["outcome"] == EXPECTED[launch["outcome"]]
    print(f"{launch['case']}\n  {launch['outcome']} on the GPU, and {rehearsal['outcome']} in the rehearsal")
    if rehearsal["outcome"] != "passed":
        print(f"  GPU: {launch.get('error')}\n  rehearsal: {rehearsal['error']} {rehearsal['doubt'] or ''}", flush=True)
    elif held:
        printed, ours = launch["weights_gib"], rehearsal["ranks"][0]["weights_bytes"] / 2**30
        error = max(0, abs(ours - printed) - ROUNDING) / printed
        held = error <= TOLERANCE
        print(f"  weights {printed} GiB and {ours:.4f}, off by {error:.2%}", flush=True)
    return held


def main(programs, environment, device, launches):
    with tempfile.TemporaryDirectory() as scratch:
        probe = [f"{programs}/loadline-probe", "rehearse", "--json", "--on", device]
        probe += ["--python", f"{environment}/bin/python", "--out", f"{scratch}/rehearsals.intoto.jsonl"]
        held = [agrees(json.loads(line), probe) for line in Path(launches).read_text().splitlines()]
    print(f"{sum(held)} of {len(held)} agree")
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 5 else __doc__)
