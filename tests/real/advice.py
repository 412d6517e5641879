"""Holds Loadline's advice to a real vLLM on a GPU, for commands that do not fit as they are.

usage: advice.py BIN ENVIRONMENT DEVICE RELEASE "MODEL FLAGS"...

Each command is launched as it is, so that vLLM says what context would fit; `max_context` must be within 15% of that.
Then the first fix that `loadline fix` prints is launched, and must serve a request.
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


def try_advice(session, release, command):
    asked = ("--json", "--on", session.device, "--runtime", f"vllm@{release}", "--", *command)
    outlook = json.loads(session.run("loadline", "check", *asked, exit=None))["rows"][0]["outlook"]
    fix = json.loads(session.run("loadline", "fix", *asked, exit=None))["options"][0]
    print(f"{shlex.join(command)}: {outlook['answer']}, max_context {outlook['max_context']}", flush=True)
    served, log = launch(session, command)
    said = re.search(r"estimated maximum model length is (\d+)", log)
    close = bool(said and outlook["max_context"]) and 0 <= 1 - outlook["max_context"] / int(said[1]) <= TOLERANCE
    print(f"  as it is: {'served' if served else 'failed'}; vLLM's longest: {said and said[1]}; within 15%: {close}")
    served, log = launch(session, shlex.split(fix["command"]))
    print(
        f"  {fix['command']}: {'served' if served else log[-2000:]}",
        *re.findall(r"(?m)^.*KV cache .*$", log)[-1:],
        flush=True,
    )
    return close and served


def main(programs, environment, device, release, *commands):
    with tempfile.TemporaryDirectory() as scratch:
        session = Session(Path(scratch), [Path(programs).absolute(), Path(environment, "bin").absolute()], device)
        held = [try_advice(session, release, ["vllm", "serve", *shlex.split(command)]) for command in commands]
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 5 else __doc__)
