"""Records where this process fell short of a real GPU host, even when vLLM catches the error and carries on.

vLLM answers a library that fails to load by choosing another kernel, or by refusing the deployment in its own words.
Such a refusal looks like any other, so none is believed once there is a gap.
"""

import importlib.machinery
import re
import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

CALLERS_OF_A_READ = 3  # a check may read a value through a helper or two
ABOUT_THE_MACHINE = re.compile(r"cuda|gpu|driver|device|nvml|nvcc|\.so\b", re.IGNORECASE)
NETWORK_EVENTS = ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto")

found: list[str] = []
value_readers: set[CodeType] = set()  # functions that have looked at a tensor's values, which are not the real ones


def note(gap: str) -> None:
    if gap not in found:
        found.append(gap)


def summary(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:160]}"


def watched(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """For a function that only a real driver can answer."""

    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except Exception as error:
            note(f"{name} needs a GPU ({summary(error)})")
            raise

    return call


def lacks_package(error: BaseException) -> bool:
    """The same installation lacks the same modules, names and versions on a GPU host."""
    if isinstance(error, ModuleNotFoundError):
        return True
    if not isinstance(error, ImportError):
        return False
    if cause := error.__cause__ or error.__context__:
        return lacks_package(cause)
    return str(error).startswith("cannot import name") or not ABOUT_THE_MACHINE.search(str(error))


def watch_imports() -> None:
    def watch(loader: Any, step: str) -> None:
        run = getattr(loader, step)

        def attempt(self: Any, subject: Any) -> Any:
            try:
                return run(self, subject)
            except Exception as error:
                if not lacks_package(error) and not hasattr(error, "noted_as_gap"):
                    vars(error)["noted_as_gap"] = True  # it also fails every module that was importing this one
                    note(f"{self.name} could not be imported ({summary(error)})")
                raise

        setattr(loader, step, attempt)

    watch(importlib.machinery.SourceFileLoader, "exec_module")
    watch(importlib.machinery.ExtensionFileLoader, "create_module")
    watch(importlib.machinery.ExtensionFileLoader, "exec_module")


def refuse_network() -> None:
    def hook(event: str, args: tuple[Any, ...]) -> None:
        if event in NETWORK_EVENTS:
            note("the engine tried to use the network")
            raise OSError("a rehearsal does not use the network")

    sys.addaudithook(hook)


def package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", "")).partition(".")[0]


def note_value_read() -> None:
    frame: FrameType | None = sys._getframe(1)
    left = CALLERS_OF_A_READ
    while frame and left:
        if frame.f_globals.get("__package__") != __package__ and package_of(frame) != "torch":
            value_readers.add(frame.f_code)
            left -= 1
        frame = frame.f_back
