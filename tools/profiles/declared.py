"""Runs the small functions in which a release declares what it supports, without importing vLLM or torch.

A module's names are evaluated one at a time, when they are first used, against a described GPU. Whatever is not
described here raises Unknown, so that an answer never rests on a guess.
"""

import __future__

import ast
import builtins
import functools
import importlib
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from .source import Release

# The rest of the standard library would tell about this machine, such as which packages it has.
_PURE_MODULES = ("abc", "collections", "contextlib", "dataclasses", "enum", "functools", "math", "typing")
_LOGGING = [level + once for level in ("debug", "info", "warning", "error") for once in ("", "_once")]


class Unknown(BaseException):
    """Not an Exception, so that vLLM's own handlers let it through."""


class Facts(SimpleNamespace):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        raise Unknown(name)


def _statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Also those of the branch that a working CUDA installation takes: the first, but for TYPE_CHECKING."""
    for node in body:
        if isinstance(node, ast.Try):
            yield from _statements(node.body)
        elif isinstance(node, ast.If):
            yield from _statements(node.orelse if "TYPE_CHECKING" in ast.unparse(node.test) else node.body)
        else:
            yield node


@functools.lru_cache(maxsize=256)
def _definitions(code: bytes) -> dict[str, ast.stmt]:
    found: dict[str, ast.stmt] = {}
    for node in _statements(ast.parse(code).body):
        if isinstance(node, ast.Import):
            found |= {(name.asname or name.name).split(".")[0]: ast.Import([name]) for name in node.names}
        elif isinstance(node, ast.ImportFrom):
            found |= {name.asname or name.name: ast.ImportFrom(node.module, [name], node.level) for name in node.names}
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            found[node.name] = node
        elif isinstance(node, ast.Assign):
            found[ast.unparse(node.targets[0])] = node
        elif isinstance(node, ast.AnnAssign) and node.value:
            found[ast.unparse(node.target)] = node
    return found


class _Scope(dict[str, Any]):
    """A module's builtins, where Python looks for each name that the module does not have yet."""

    def __init__(self, world: "World", name: str, path: Path) -> None:
        super().__init__(__import__=world.import_module, __build_class__=builtins.__build_class__)
        self.world, self.path = world, path
        package = name if path.name == "__init__.py" else name.rpartition(".")[0]
        self.names: dict[str, Any] = {"__builtins__": self, "__name__": __name__, "__package__": package}

    def __missing__(self, name: str) -> Any:
        if name in self.world.given:
            value = self.world.given[name]
        elif name in self.names:
            value = self.names[name]
        elif node := _definitions(self.path.read_bytes()).get(name):
            tree = ast.fix_missing_locations(ast.Module([node], []))
            exec(compile(tree, self.path, "exec", __future__.annotations.compiler_flag), self.names)
            value = self.names[name]
        elif hasattr(builtins, name):
            value = getattr(builtins, name)
        else:
            raise Unknown(name)
        self[name] = value
        return value


class _Module:
    def __init__(self, scope: _Scope) -> None:
        self._scope = scope

    def __getattr__(self, name: str) -> Any:
        return self._scope[name]


class World:
    """One release on one GPU. `given` replaces names in every module, and `modules` whole modules."""

    def __init__(self, release: Release, given: dict[str, Any], modules: dict[str, Any]) -> None:
        quiet = Facts(**{name: lambda *_, **__: None for name in _LOGGING})
        self.release, self.given, self.modules = release, {"logger": quiet, **given}, dict(modules)

    def module(self, name: str) -> Any:
        if name not in self.modules:
            stem = self.release.package.parent.joinpath(*name.split("."))
            paths = [path for path in (stem.with_suffix(".py"), stem / "__init__.py") if path.exists()]
            if name.split(".")[0] in _PURE_MODULES:
                self.modules[name] = importlib.import_module(name)
            else:
                self.modules[name] = _Module(_Scope(self, name, paths[0])) if paths else Facts()
        return self.modules[name]

    def import_module(self, name: str, names: Any = None, _: Any = None, wanted: Any = (), level: int = 0) -> Any:
        if level:
            name = ".".join(filter(None, [names["__package__"].rsplit(".", level - 1)[0], name]))
        return self.module(name if wanted else name.split(".")[0])

    def find(self, qualified: str) -> Any:
        module, _, name = qualified.rpartition(".")
        return getattr(self.module(module), name)
