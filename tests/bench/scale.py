"""Shows that a first census and a first check grow linearly with a checkpoint's tensors, as ratios within one run.

usage: scale.py LOADLINE

It writes sparse NVFP4 checkpoints: one with a little more than GLM-5.3's 232,385 tensors, and two with ten times
that, by layers and by experts. Exits 1 where time or memory a tensor grows by more than half.
"""

import os
import statistics
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import timing
from census import generate

LAYERS, EXPERTS, SHARDS, ROUNDS = (2, 8, 2, 1) if timing.TINY else (76, 256, 47, 7)
SIZES = {"base": (1, 1), "10 x layers": (10, 1), "10 x experts": (1, 10)}
COMMANDS = {"census": [], "check": ["--on", "8xh200", "--max-model-len", "32K"]}


def first_run(program, command, folder):
    with tempfile.TemporaryDirectory() as home:
        return timing.run([program, command, folder, *COMMANDS[command]], {"HOME": home}, (0, 10, 21), cwd=home)


def main(program, scratch):
    with ProcessPoolExecutor(1) as apart:  # which keeps this process's peak low
        tensors = {
            size: apart.submit(generate, scratch / size, LAYERS * deep, EXPERTS * wide, SHARDS * deep * wide).result()
            for size, (deep, wide) in SIZES.items()
        }
    runs = {(command, size): [] for command in COMMANDS for size in SIZES}
    for _ in range(ROUNDS):
        for (command, size), done in runs.items():
            done.append(first_run(program, command, scratch / size))

    def median(command, size, figure):
        return statistics.median(getattr(run, figure) for run in runs[command, size])

    print(f"medians of {ROUNDS} rounds, each with a new ledger")
    for command, size in runs:
        seconds, processor, peak = (median(command, size, figure) for figure in ("seconds", "processor", "peak_mib"))
        cost = f"{seconds:7.3f} s, {processor:7.3f} s of processor, {peak:4.0f} MiB"
        print(f"  {command:7}{size:13}{tensors[size]:10,} tensors {cost}")
    held = [
        timing.meets(
            f"{command}, {size} / base: {figure}",
            median(command, size, figure) / median(command, "base", figure),
            most=round(1.5 * tensors[size] / tensors["base"]),
        )
        for command, size in runs
        if size != "base"
        for figure in ("seconds", "processor", "peak_mib")
    ]
    return not all(held)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(main(os.path.abspath(sys.argv[1]), Path(temporary)))
