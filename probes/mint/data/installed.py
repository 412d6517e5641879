"""Lists the installed files, importing none of them. probes/installed.h defines the listing."""

from __future__ import annotations

import hashlib
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SITE_FOLDERS = ("site-packages", "dist-packages")
CODE = (".py", ".so")
# An installer's other notes say where and how it ran, not what it installed.
DISTRIBUTION_FILES = ("METADATA", "entry_points.txt")


def walk(path: Path, name: str, above: frozenset[Path] = frozenset()) -> Iterator[tuple[str, Path]]:
    if path.is_file():
        yield name, path
    elif path.is_dir() and path.name != "__pycache__" and path.resolve() not in above:
        for entry in path.iterdir():
            if not path.name.endswith(".dist-info") or entry.name in DISTRIBUTION_FILES:
                yield from walk(entry, f"{name}/{entry.name}", above | {path.resolve()})


def is_standard_library(folder: Path) -> bool:
    standard = Path(sysconfig.get_path("stdlib")).resolve()
    return folder.name not in SITE_FOLDERS and folder.resolve() in (standard, standard / "lib-dynload")


def importable_files(package: Path | None) -> list[tuple[str, Path]]:
    """`vllm` is the copy that an import finds. Of folders that no installer manages, only code counts."""
    found = list(walk(package, "vllm")) if package else []
    folders = dict.fromkeys(Path(entry).resolve() for entry in sys.path)
    for folder in folders:
        covered = any(above in folders and above.name in SITE_FOLDERS for above in folder.parents)
        if folder.is_dir() and not is_standard_library(folder) and not covered:
            entries = (entry for entry in folder.iterdir() if entry.name != "vllm")
            files = (file for entry in entries for file in walk(entry, entry.name))
            managed = folder.name in SITE_FOLDERS
            found += [(name, path) for name, path in files if managed or name.endswith(CODE) or may_hook(name)]
    return found


def may_hook(name: str) -> bool:
    return name.endswith(".pth") if "/" not in name else name.count("/") == 1 and name.endswith("/entry_points.txt")


def digest(path: Path) -> str:
    total = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            total.update(block)
    return total.hexdigest()


def listing(files: Iterable[tuple[str, str]]) -> str:
    return "".join(f"{content}  {name}\n" for name, content in sorted(files))


def printable(name: str) -> str:
    return "".join(chr(byte) if 32 <= byte < 127 else "?" for byte in os.fsencode(name))


def folder_of(name: str) -> Path | None:
    spec = importlib.util.find_spec(name)
    return Path(spec.origin).parent if spec and spec.origin else None


def main(_request: object, say: Callable[..., None]) -> None:
    package, torch = folder_of("vllm"), folder_of("torch")
    files = importable_files(package)
    with ThreadPoolExecutor(min(16, os.cpu_count() or 1)) as pool:
        contents = list(pool.map(digest, (path for _, path in files)))
    lines: list[tuple[str, str]] = []
    folders: dict[str, list[tuple[str, str]]] = {}
    for index, (name, _) in enumerate(files):
        top, inside, _ = printable(name).partition("/")
        among = folders.setdefault(top, []) if inside and top != "vllm" else lines
        among.append((printable(name), contents[index]))
    lines += [(f"{top}/", hashlib.sha256(listing(held).encode()).hexdigest()) for top, held in folders.items()]
    texts = {printable(name): path.read_text(errors="replace") for name, path in files if may_hook(name)}
    texts = {name: text for name, text in texts.items() if name.endswith(".pth") or "[vllm." in text}
    say("installed", listing=listing(lines), texts=texts, package=package and str(package), torch=torch and str(torch))
