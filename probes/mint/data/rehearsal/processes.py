"""Forks that answer over a pipe. vLLM keeps a deployment's state in globals, so each case and each rank has one."""

import contextlib
import importlib
import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.connection import Connection, Pipe
from typing import Any

from .fault import Fault, Unimitated


@contextlib.contextmanager
def forked(job: Callable[[Connection], None]) -> Iterator[Connection]:
    ours, theirs = Pipe()
    flush()
    child = os.fork()
    if child == 0:
        try:
            ours.close()
            job(theirs)
        except (EOFError, BrokenPipeError):
            pass  # the parent has gone
        except BaseException as error:
            theirs.send(reported(error))
        finally:
            os._exit(0)
    theirs.close()
    try:
        yield ours
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        ours.close()


def flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()


def reported(error: BaseException) -> Fault:
    """Also leaves the traceback in the log."""
    if not isinstance(error, Fault):
        traceback.print_exception(error)
        flush()
    return Fault.of(error)


def receive(pipe: Connection) -> Any:
    try:
        answer = pipe.recv()
    except (EOFError, ConnectionResetError):
        raise Fault.of(Unimitated("a process of the rehearsal ended without an answer")) from None
    if isinstance(answer, Fault):
        raise answer
    return answer


def preload(modules: Iterable[str]) -> None:
    """What one fork had to import, the later forks inherit. A model's own code stays in the fork that may run it."""
    for name in modules:
        if name not in sys.modules and not name.startswith("transformers_modules"):
            with contextlib.suppress(Exception):
                importlib.import_module(name)
