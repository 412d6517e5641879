"""One unpacked release of an engine, and its code in a form that ignores comments, logging and layout."""

import ast
import functools
import hashlib
import json
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path


def order(release: str) -> tuple[int, ...]:
    return tuple(int(part.removeprefix("post")) for part in release.split("."))


class _Essence(ast.NodeTransformer):
    """Drops what cannot change behaviour, so that a reworded comment does not unbind a law."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        if isinstance(node.value, ast.Constant):
            return None
        if isinstance(node.value, ast.Call) and ast.unparse(node.value.func).startswith("logger."):
            return ast.Pass()
        return node

    def visit_Import(self, node: ast.Import) -> None:
        return None

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        return None


def _defined_name(node: ast.stmt) -> str | None:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return node.name
    if isinstance(node, ast.Assign):
        return ast.unparse(node.targets[0])
    return ast.unparse(node.target) if isinstance(node, ast.AnnAssign) else None


def _outline(code: bytes) -> list[tuple[str, str]]:
    """Each top-level statement and class member in order, as (name, text). A class's own entry is its header."""
    parts = []
    for node in _Essence().visit(ast.parse(code)).body:
        name = _defined_name(node) or ""
        if not isinstance(node, ast.ClassDef):
            parts.append((name, ast.unparse(node)))
            continue
        members, node.body = node.body, []
        parts.append((name, ast.unparse(node)))
        for member in members:
            text = re.sub("(?m)^", "    ", ast.unparse(member))
            parts.append((f"{name}.{_defined_name(member) or ''}", text))
    return parts


def _cache_folder() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return home / "loadline" / f"outlines-py{sys.version_info.major}.{sys.version_info.minor}"


@functools.cache
def outline(path: Path) -> list[tuple[str, str]]:
    """Parsing is most of a run's time and most files recur across releases, so outlines are kept by content."""
    code = path.read_bytes()
    kept = _cache_folder() / hashlib.sha256(code).hexdigest()
    if kept.exists():
        return [(name, text) for name, text in json.loads(kept.read_text())]
    parts = _outline(code)
    kept.parent.mkdir(parents=True, exist_ok=True)
    draft = kept.with_suffix(f".{os.getpid()}")
    draft.write_text(json.dumps(parts))
    draft.replace(kept)
    return parts


@dataclass(frozen=True)
class Release:
    name: str
    package: Path

    def text(self, *sources: str) -> str:
        """The code that `FILE` or `FILE:Symbol` entries name. Those that this release lacks add nothing."""
        found = []
        for source in sources:
            pattern, _, symbol = source.partition(":")
            for path in sorted(self.package.glob(pattern)):
                found += [text for name, text in outline(path) if not symbol or f".{symbol}." in f".{name}."]
        return "\n".join(found)


def find_releases(folder: Path, package: str = "vllm") -> list[Release]:
    """The releases unpacked as FOLDER/VERSION/PACKAGE or FOLDER/PACKAGE-VERSION/PACKAGE, oldest first."""
    version = re.compile(rf"(?:{package}-)?(\d+(?:\.\d+)+(?:\.post\d+)?)")
    named = ((version.fullmatch(path.parent.name), path) for path in folder.glob(f"*/{package}"))
    releases = [Release(match[1], path) for match, path in named if match]
    if not releases:
        raise ValueError(f"{folder} holds no VERSION/{package} folder")
    return sorted(releases, key=lambda release: order(release.name))
