"""usage: python -m rehearsal REQUEST.json REPLY.json"""

import json
import os
import sys
import tempfile
from pathlib import Path

from .engine import Engine, installed_version
from .fault import ENGINES
from .processes import flush, reported
from .protocol import DeviceFacts, Reply, Request, first_reply


def read_request(path: Path) -> Request:
    request: Request = json.loads(path.read_text())
    for given, kind in ((request, Request), (request.get("device", {}), DeviceFacts)):
        if absent := kind.__required_keys__ - set(given):
            raise ValueError(f"it lacks {', '.join(sorted(absent))}")
    if request.setdefault("engine", "vllm") not in ENGINES:
        raise ValueError(f"it names the unknown engine {request['engine']}")
    return request


def main(request_path: str, reply_path: str) -> int:
    def write(reply: Reply) -> None:
        Path(f"{reply_path}.new").write_text(json.dumps(reply))
        os.replace(f"{reply_path}.new", reply_path)

    try:
        request = read_request(Path(request_path))
    except (OSError, ValueError, AttributeError, TypeError) as error:
        print(f"{request_path} is not a request: {error}", file=sys.stderr)
        return 2
    reply = first_reply(installed_version(request["engine"]))
    write(reply)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        try:
            engine = Engine(request["device"], Path(scratch), request["engine"])
        except Exception as error:
            reply["error"] = failure = reported(error).error
            failure["doubt"] = f"{ENGINES[request['engine']].title} could not be imported with an imitated GPU."
        else:
            reply = engine.rehearse(request, write).reply
    write(reply)
    return 0


if __name__ == "__main__":
    if len(sys.argv) != 3:
        print(__doc__, file=sys.stderr)
        sys.exit(2)
    status = main(*sys.argv[1:])
    flush()
    os._exit(status)  # tearing down PyTorch and vLLM takes seconds
