"""Stand-ins for the other people's programs that the manual names, by the name that this file is run under.

Each knows only the verbs that the manual uses, and reads its answers from the folder that STAND_INS names.
"""

import os
import sys
from pathlib import Path

KEPT = Path(os.environ["STAND_INS"])
PYTHON = str(KEPT.parent / "venv/bin/python")


def say(name):
    print((KEPT / name).read_text(), end="")


def run(program, *words):
    os.execvp(PYTHON if program == "python3" else program, [PYTHON if program == "python3" else program, *words])


def run_container(words):
    """On this machine, with each mounted path put back."""
    mounts, entry = {}, []
    while words[0].startswith("-"):
        flag, _, value = words.pop(0).partition("=")
        if not value and flag not in ("--rm", "-i", "-it"):
            value = words.pop(0)
        if flag == "-v":
            outside, inside = value.split(":")[:2]
            mounts[inside] = Path(outside).resolve(strict=True)
        entry = [value] if flag == "--entrypoint" else entry
    run(*(str(mounts.get(word, word)) for word in [*entry, *words[1:]]))


def need(path):
    if not Path(path).exists():
        sys.exit(f"there is no {path}")


match [Path(sys.argv[0]).name, *sys.argv[1:]]:
    case ["docker", "inspect", _] | ["docker", "image", "inspect", *_]:
        say("image.json")
    case ["docker", "run", *words]:
        run_container(words)
    case ["docker", "compose", *_, "config"]:
        print(Path("compose.yaml").read_text())
    case ["kubectl", "exec", "-i", _, "--", *words]:
        run(*words)
    case ["kubectl", "logs", "job/loadline-probe"]:
        run("loadline-probe", "device", "--name", "gpu-node-1", "--out", "-")
    case ["kubectl", "logs", _]:
        say("engine.log")
    case ["kubectl", "create", "secret", "generic", _, source]:
        need(source.rpartition("=")[2])
    case ["kubectl", "apply", "-f", path]:
        need(path)
    case ["kubectl", "wait", *_]:
        pass
    case ["helm", "template", *_]:
        say("chart.yaml")
    case ["nvidia-smi", "-q"]:
        say("smi.txt")
    case ["nvidia-smi", "--format=csv", _]:
        say("smi.csv")
    case ["make", "parity" | "test"]:
        print("12 passed, 0 failed")
    case words:
        sys.exit(f"the stand-in does not know: {' '.join(words)}")
