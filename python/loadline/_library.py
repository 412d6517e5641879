"""libloadline.so, which lies beside this file. ctypes releases the GIL around each call."""

import ctypes
import json
import os
import threading
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ._errors import UsageError, error_of

_HANDLE = ctypes.c_void_p
_library = ctypes.CDLL(str(Path(__file__).with_name("libloadline.so")))
_library.loadline_open.argtypes = [ctypes.POINTER(_HANDLE), ctypes.c_char_p]
_library.loadline_last_error.restype = ctypes.c_char_p
for _release in (_library.loadline_close, _library.loadline_free):
    _release.argtypes, _release.restype = [_HANDLE], None
for _operation in (_library.loadline_check, _library.loadline_plan, _library.loadline_census):
    _operation.argtypes = [ctypes.POINTER(_HANDLE), _HANDLE, ctypes.c_char_p]


def _plain(name: str, value: object) -> Any:
    """The argument as JSON can hold it. The library checks its shape."""
    if isinstance(value, Mapping):
        return {_plain(name, key): _plain(name, item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(name, item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if not isinstance(value, str | int | float | None):
        raise UsageError(f"'{name}' takes no {type(value).__name__} value")
    return value


def _encode(fields: dict[str, Any]) -> bytes:
    try:
        return json.dumps({name: _plain(name, value) for name, value in fields.items()}, ensure_ascii=False).encode()
    except UnicodeEncodeError as error:
        raise UsageError("an argument, such as a file's name, is not valid UTF-8") from error


def _raise_for(status: int) -> None:
    if status:
        raise error_of(status, _library.loadline_last_error().decode(errors="replace"))


def _is_utf8(text: str) -> bool:
    return text.encode(errors="ignore").decode() == text


class _Session:
    """The library's session, which keeps a ledger open."""

    def __init__(self, options: dict[str, Any], environment: dict[str, str]) -> None:
        self.made_with = (options, environment, os.getpid())
        self.handle, self.close = _HANDLE(), _library.loadline_close
        variables = {name: value for name, value in environment.items() if _is_utf8(name + value)}
        everything = dict.fromkeys(("search", "read_paths", "reach_hub", "write_records"), True)
        opening = _encode(options | everything | {"environment": variables})
        _raise_for(_library.loadline_open(ctypes.byref(self.handle), opening))

    def __del__(self) -> None:
        self.close(self.handle)


_thread = threading.local()
_starting = threading.RLock()
_calls: weakref.WeakSet[Any] = weakref.WeakSet()  # a lock for each call, held until it returns


def _finish_calls() -> None:
    """A child forked during a call would inherit SQLite's note of that call's lock, and could never write."""
    _starting.acquire()
    for call in list(_calls):
        with call:
            pass


os.register_at_fork(before=_finish_calls, after_in_parent=_starting.release, after_in_child=_starting.release)


def ask(operation: str, request: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    call = threading.RLock()
    with call:
        with _starting:
            _calls.add(call)
        return _reply(operation, request, options)


def _reply(operation: str, request: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    """The reply, from this thread's session. Other options, other variables or a fork need a new session."""
    session: _Session | None = getattr(_thread, "session", None)
    environment = dict(os.environ)
    if not session or session.made_with != (options, environment, os.getpid()):
        session = _thread.session = _Session(options, environment)
    reply = _HANDLE()
    try:
        _raise_for(getattr(_library, f"loadline_{operation}")(ctypes.byref(reply), session.handle, _encode(request)))
        fields: dict[str, Any] = json.loads(ctypes.string_at(reply))
        return fields
    finally:
        _library.loadline_free(reply)
