"""Times a rehearsal against importing vLLM's API server, and measures the memory of its processes.

usage: rehearsal.py PYTHON CHECKPOINT_FOLDER

PYTHON has vLLM. The targets are for DeepSeek-R1, whose shards may be sparse, on eight H200s. Exits 1 on a miss.
"""

import contextlib
import json
import os
import statistics
import sys
import tempfile
import threading
from pathlib import Path

import timing

PACKAGES = Path(__file__).resolve().parents[2] / "probes/mint/data"
H200 = {"name": "NVIDIA H200", "capability": 90, "total_bytes": 150109880320, "unified": False}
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


def main(python, checkpoint):
    env = os.environ | {"PYTHONPATH": str(PACKAGES)}
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    imports, rehearsals, sizes = [], [], []
    with tempfile.TemporaryDirectory() as scratch:
        request, reply = Path(scratch, "request.json"), Path(scratch, "reply.json")
        asked = {"arguments": [checkpoint, "-tp", "8"], "device": H200, "hosts": 1, "devices_per_host": 8}
        request.write_text(json.dumps(asked | {"driver": None}))
        for _ in range(ROUNDS):  # the median leaves out a first round that compiles bytecode
            imports.append(timing.run([python, "-c", "import vllm.entrypoints.openai.api_server"], env))
            with sampling(sizes):
                rehearsals.append(timing.run([python, "-m", "rehearsal", request, reply], env))
            answer = json.loads(reply.read_text())
            if answer["outcome"] != "passed":
                sys.exit(f"the rehearsal did not pass: {answer['error']}")
    print(f"vLLM {answer['version']}: {answer['ranks'][0]['weights_bytes'] / 2**30:.2f} GiB of weights per GPU")
    held = []
    for clock, name in (("processor", "processor time"), ("seconds", "wall time")):
        ours, theirs = ([getattr(run, clock) for run in runs] for runs in (rehearsals, imports))
        print(f"{name}: rehearsal {timing.spread(ours)}; import {timing.spread(theirs)}")
        held.append(timing.meets("rehearsal / import", statistics.median(ours) / statistics.median(theirs), most=3))
    held.append(timing.meets("resident GiB, all processes", max(sizes) / 2**30, most=8))
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 3 else __doc__)
