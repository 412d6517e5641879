"""Prints rules/data/vllm/releases.txt: the digest of each vLLM release's Python files, from its source distribution.

Usage: python3 tools/releases.py vllm-*.tar.gz > rules/data/vllm/releases.txt
"""

import hashlib
import sys
import tarfile
from fnmatch import fnmatchcase
from pathlib import Path

# As ll_is_vllm_source in probes/runtime/installed.c: a build generates or fetches these.
BUILT = ("vllm/_version.py", "vllm/vllm_flash_attn/*", "vllm/third_party/*", "*_pb2.py", "*_pb2_grpc.py")


def python_source(archive: Path) -> str:
    files = {}
    with tarfile.open(archive) as members:
        for member in members:
            name = member.name.partition("/")[2]
            wanted = fnmatchcase(name, "vllm/*.py") and not any(fnmatchcase(name, built) for built in BUILT)
            if wanted and (content := members.extractfile(member)):
                files[name] = hashlib.sha256(content.read()).hexdigest()
    if not files:
        raise SystemExit(f"{archive} has no Python file under vllm/")
    return hashlib.sha256("".join(f"{files[name]}  {name}\n" for name in sorted(files)).encode()).hexdigest()


def main() -> None:
    archives = {Path(name).name.removeprefix("vllm-").removesuffix(".tar.gz"): Path(name) for name in sys.argv[1:]}
    if not archives:
        raise SystemExit(__doc__)
    print("# The digest of each release's Python files. Written by tools/releases.py.")
    for release in sorted(archives, key=lambda text: [part.zfill(8) for part in text.split(".")]):
        print(python_source(archives[release]), release)


if __name__ == "__main__":
    main()
