"""Runs in the runtime's own Python. Each answer is one marked line, so those before a crash or a time-out survive."""

from __future__ import annotations

import faulthandler
import json
import os
import sys
import types
from typing import Any

MARK = "loadline-probe: "
GRACE_SECONDS = 3


def start(request: dict[str, Any]) -> None:
    sys.dont_write_bytecode = True  # the installation is left as it was found
    if request["limit_ms"]:  # killing a container's or a remote shell's client does not reach this process
        faulthandler.dump_traceback_later(request["limit_ms"] / 1000 + GRACE_SECONDS, exit=True)
    # Libraries print as they load, some of them from C, so only a private copy of the descriptor carries answers.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    def say(about: str, **facts: object) -> None:
        print("\n" + MARK + json.dumps({"about": about, **facts}), file=answers, flush=True)

    for name, source in request["scripts"]:
        script = sys.modules[name] = types.ModuleType(name)
        exec(compile(source, name, "exec"), vars(script))
        script.main(request["asked"], say)
    say("end")
    sys.stdout.flush()
    os._exit(0)  # an engine's threads and exit handlers can hang
