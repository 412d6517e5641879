"""Holds Loadline's advice to a real vLLM on a GPU, for commands that do not fit as they are.

usage: advice.py BIN ENVIRONMENT DEVICE RELEASE "ADVICE MODEL FLAGS"...

With ADVICE "length", the command is launched as it is, so that vLLM says what context would fit. `max_context` must be
within 15% below that, and must serve a request. With a number, that option of `loadline fix` must serve one.
"""

import json
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from session import Session

TOLERANCE = 0.15


def launch(session, command):
    """Whether it served, and all that the engine printed."""
    bundle = session.folder / "launch.intoto.jsonl"
    bundle.unlink(missing_ok=True)
    words = ["loadline-load", "engine", "--out", str(bundle), "--", *command]
    done = subprocess.run(words, env=session.env, capture_output=True, text=True)
    return done.returncode == 0, done.stdout + done.stderr


def serves(session, command):
    served, log = launch(session, command)
    cache = re.findall(r"GPU KV cache size: [\d,]+ tokens", log)
    print(f"  {shlex.join(command)}: {'served' if served else log[-3000:]}", *cache[-1:], flush=True)
    return served


def try_advice(session, release, advice, *words):
    command = ["vllm", "serve", *words]
    asked = ("--json", "--on", session.device, "--runtime", f"vllm@{release}", "--", *command)
    outlook = json.loads(session.run("loadline", "check", *asked, exit=None))["rows"][0]["outlook"]
    print(f"{shlex.join(command)}: {outlook['answer']}, max_context {outlook['max_context']}", flush=True)
    if advice != "length":
        options = json.loads(session.run("loadline", "fix", *asked, exit=None))["options"]
        return serves(session, shlex.split(options[int(advice) - 1]["command"]))
    said = re.search(r"estimated maximum model length is (\d+)", launch(session, command)[1])
    below = said and 1 - outlook["max_context"] / int(said[1])
    print(
        f"  vLLM's longest is {said[1]}; ours is {below:.1%} below it" if said else "  vLLM named no length", flush=True
    )
    return (
        serves(session, [*command, "--max-model-len", str(outlook["max_context"])])
        and bool(said)
        and 0 <= below <= TOLERANCE
    )


def main(programs, environment, device, release, *commands):
    with tempfile.TemporaryDirectory() as scratch:
        session = Session(Path(scratch), [Path(programs).absolute(), Path(environment, "bin").absolute()], device)
        held = [try_advice(session, release, *shlex.split(command)) for command in commands]
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 5 else __doc__)
