"""Runs the libFuzzer targets of a build, each for a given amount of processor time. `./dev fuzz` builds and calls it.

What a target has learnt stays in the build folder for its next run. A finding is written to findings/ there: fix it,
and keep the input in tests/fuzz/inputs/NAME.
"""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path

SOURCES = Path(__file__).resolve().parents[1] / "tests/fuzz"
LIMITS = ["-timeout=30", "-rss_limit_mb=2048", "-max_len=16384"]


def used() -> float:
    times = os.times()
    return times.children_user + times.children_system


def fuzz(folder: Path, name: str, seconds: float) -> bool:
    """libFuzzer counts time on the clock, so on a busy machine it is started again until it has had its share."""
    corpus, findings = folder / "corpus" / name, folder / "findings"
    corpus.mkdir(parents=True, exist_ok=True)
    findings.mkdir(exist_ok=True)
    command = [str(folder / f"fuzz_{name}"), str(corpus), str(SOURCES / "inputs" / name), *LIMITS]
    command += [f"-artifact_prefix={findings}/{name}-", "-print_final_stats=1"]
    command += [f"-dict={words}" for words in SOURCES.glob(f"{name}.dict")]
    start, inputs, log = used(), 0, ""
    while (left := start + seconds - used()) > 0:
        done = subprocess.run([*command, f"-max_total_time={int(left) + 5}"], capture_output=True, check=False)
        log = done.stderr.decode(errors="replace")
        if done.returncode:
            print(f"{name}: a finding after {used() - start:.0f} s\n{log[-6000:]}", flush=True)
            return False
        inputs += int(re.findall(r"number_of_executed_units: (\d+)", log)[-1])
    edges = re.findall(r"cov: (\d+)", log)[-1]
    print(f"{name}: no finding in {inputs:,} inputs and {used() - start:.0f} s; {int(edges):,} edges", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seconds", type=int, default=600)
    asked = parser.parse_intermixed_args()
    folder = asked.build / "tests/fuzz"
    built = sorted(path.name.removeprefix("fuzz_") for path in folder.glob("fuzz_*"))
    if not built or set(asked.names) - set(built) or asked.seconds < 1:
        parser.error(f"give a time above 0, and targets from: {', '.join(built)}")
    results = [fuzz(folder, name, asked.seconds) for name in asked.names or built]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
