"""Times a rehearsal against importing vLLM's API server, and measures the memory of its processes.

usage: rehearsal.py LOADLINE_PROBE PYTHON CHECKPOINT_FOLDER

PYTHON has vLLM. The targets are for DeepSeek-R1, whose shards may be sparse, on eight H200s. Exits 1 on a miss.
"""

import contextlib
import os
import statistics
import sys
import tempfile
import threading
from pathlib import Path

import timing

ROUNDS = 3


def resident_below(parent):
    """In bytes, of all its descendants. A page that forks share counts for each of them."""
    total = 0
    with contextlib.suppress(OSError):  # it has just ended
        for listing in Path(f"/proc/{parent}/task").glob("*/children"):
            for child in listing.read_text().split():
                pages = int(Path(f"/proc/{child}/statm").read_text().split()[1])
                total += pages * os.sysconf("SC_PAGE_SIZE") + resident_below(child)
    return total


@contextlib.contextmanager
def sampling(sizes):
    done = threading.Event()

    def sample():
        while not done.wait(0.05):
            sizes.append(resident_below(os.getpid()))

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def main(probe, python, checkpoint):
    env = os.environ.copy()
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    imports, rehearsals, sizes = [], [], []
    with tempfile.TemporaryDirectory() as scratch:
        env["XDG_CONFIG_HOME"] = scratch
        command = [probe, "rehearse", "--on", "8xh200", "--python", python, "--out", Path(scratch, "bundle")]
        command += ["--", "vllm", "serve", checkpoint, "-tp", "8"]
        for _ in range(ROUNDS):  # the median leaves out a first round that compiles bytecode
            imports.append(timing.run([python, "-c", "import vllm.entrypoints.openai.api_server"], env))
            with sampling(sizes):
                rehearsals.append(timing.run(command, env))  # which fails unless it passes
    ratios = {}
    for clock, name in (("processor", "processor time"), ("seconds", "wall time")):
        ours, theirs = ([getattr(run, clock) for run in runs] for runs in (rehearsals, imports))
        ratios[clock] = statistics.median(ours) / statistics.median(theirs)
        print(f"{name}: {ratios[clock]:.2f} times; rehearsal {timing.spread(ours)}; import {timing.spread(theirs)}")
    held = [timing.meets("wall time, rehearsal / import", ratios["seconds"], most=3)]
    held.append(timing.meets("resident GiB, all processes", max(sizes) / 2**30, most=8))
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 4 else __doc__)
