"""Stands in for a runtime's Python in a rehearsal: notes what it was given, and does what ~/acts.json says."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path


def files_in(folder):
    return {str(path.relative_to(folder)): path for path in Path(folder).rglob("*") if path.is_file()}


def main():
    home = Path(os.environ["HOME"])
    code, request, reply = map(Path, sys.argv[-3:])
    acts, asked = json.loads((home / "acts.json").read_text()), json.loads(request.read_text())
    copies = {name: path for name, path in files_in(request.parent).items() if name[0].isdigit()}
    seen = {"request": asked, "code": sorted(files_in(code)), "env": dict(os.environ), "folder": str(request.parent)}
    seen["copies"] = {name: [path.stat().st_size, path.read_bytes()[-4:].hex()] for name, path in copies.items()}
    if acts.get("hangs"):
        seen["child"] = subprocess.Popen(["sleep", "600"], start_new_session=True).pid
    print("arguments:", *asked["arguments"], flush=True)
    reply.write_text(json.dumps(acts["reply"]).replace("MODEL", asked["arguments"][0]))
    (home / "seen.part").write_text(json.dumps(seen))
    (home / "seen.part").rename(home / "seen.json")
    if edited := acts.get("edits"):
        Path(edited).write_text("{ }")
    held = b"x" * acts.get("takes", 0)
    time.sleep(600 if acts.get("hangs") or held else 0)
    sys.exit(acts.get("exit", 0))


if __name__ == "__main__":
    main()
