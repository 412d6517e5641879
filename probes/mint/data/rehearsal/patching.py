"""Replaces parts of vLLM and its libraries by name, since releases move them between modules."""

import contextlib
import importlib
import importlib.machinery
import sys
from collections.abc import Callable
from typing import Any


def vllm(name: str) -> Any:
    return importlib.import_module(f"vllm.{name}")


def sglang(name: str) -> Any:
    return importlib.import_module(f"sglang.srt.{name}")


def returning(value: Any) -> Any:
    def answer(*_: object, **__: object) -> Any:
        return value

    return answer


def replace(target: Any, **answers: Any) -> None:
    for name, value in answers.items():
        setattr(target, name, returning(value))


def holders(package: str, name: str) -> list[Any]:
    """The imported modules of a package that define this name or have imported it."""
    modules = [module for path, module in list(sys.modules.items()) if f"{path}.".startswith(f"{package}.")]
    return [module for module in modules if name in getattr(module, "__dict__", ())]


def replace_everywhere(package: str, **functions: Any) -> None:
    for name, function in functions.items():
        for module in holders(package, name):
            setattr(module, name, function)


def before(target: Any, name: str, action: Callable[[], None]) -> None:
    """Does nothing where the target has no such method."""
    method = getattr(target, name, None)

    def preceded(*args: Any, **kwargs: Any) -> Any:
        action()
        return method(*args, **kwargs)  # type: ignore[misc]

    if method:
        setattr(target, name, preceded)


def around_imports(context: Callable[[Any], contextlib.AbstractContextManager[None]]) -> None:
    """From now on, each Python module runs inside `context(module)` as it is imported."""
    loader: Any = importlib.machinery.SourceFileLoader
    run = loader.exec_module

    def surrounded(self: Any, module: Any) -> None:
        with context(module):
            run(self, module)

    loader.exec_module = surrounded
