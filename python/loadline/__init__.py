"""Will this model start on these GPUs, and how is that known?

    verdict = loadline.check("Qwen/Qwen3-32B", on="2xh100-80gb", flags=["--max-model-len", "32768"])
    print(verdict.standing, verdict.exit_code, verdict.json["rows"][0]["forecast"])

Each function answers as the command of its name does, with the same ledger, policy, keys and Hub settings. They
release the GIL, and any number of threads may call them. Notices go to the logger "loadline".
"""

import logging
import math
import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from ._errors import InvalidInputError, LoadlineError, NotFoundError, UnreachableError, UsageError
from ._library import ask

__all__ = [
    "InvalidInputError",
    "LoadlineError",
    "NotFoundError",
    "Outlook",
    "Result",
    "Standing",
    "UnreachableError",
    "UsageError",
    "Verdict",
    "census",
    "check",
    "plan",
]

Standing = Literal[
    "admitted", "calibration-required", "modeling-required", "measured-incompatible", "refused-structurally"
]
Outlook = Literal["fails", "unlikely", "unsure", "likely", "starts"]
_Path = str | os.PathLike[str]
_Words = str | Sequence[_Path | int | float]


@dataclass(frozen=True)
class Result:
    """What the command would exit with, and print under --json. It is true only if the exit code is 0."""

    exit_code: int
    json: dict[str, Any] = field(repr=False)

    def __bool__(self) -> bool:
        return self.exit_code == 0


@dataclass(frozen=True)
class Verdict(Result):
    """`standing` is that of the worst deployment, or None if the files hold no deployment."""

    standing: Standing | None

    @property
    def outlook(self) -> Outlook | None:
        """The worst answer to "will it start?". Each row of `json` also has its longest context and its requests."""
        answers = {row["outlook"]["answer"] for row in self.json["rows"]}
        return next((answer for answer in get_args(Outlook) if answer in answers), None)


def _words(words: _Words) -> list[_Path]:
    try:
        listed = shlex.split(words.replace("\\\n", "")) if isinstance(words, str) else words
    except ValueError as error:
        raise UsageError(f"flags: {error}") from error
    if isinstance(listed, Mapping | bytes) or not isinstance(listed, Iterable):
        raise UsageError('give flags or a command as a list of words, as in ["--max-model-len", "8192"]')
    return [str(word) if isinstance(word, int | float) else word for word in listed]


def _local(path: _Path | None) -> _Path | None:
    """Expands ~ as a shell would. A Path drops its leading ./, without which the Hub would be asked for it."""
    if isinstance(path, os.PathLike):
        return os.path.join(os.curdir, os.path.expanduser(path))
    return os.path.expanduser(path) if isinstance(path, str) else path


def _ask(
    operation: str,
    request: dict[str, Any],
    ledger: _Path | None,
    policy: _Path | None,
    evidence: _Path | None,
    timeout: float | None,
) -> tuple[int, dict[str, Any]]:
    if timeout is not None and not (isinstance(timeout, int | float) and 0 < timeout < math.inf):
        raise UsageError("timeout takes a number of seconds above 0")
    options = {"ledger": _local(ledger), "policy": _local(policy), "evidence": _local(evidence)}
    reply = ask(operation, request, options | {"timeout_ms": timeout and math.ceil(timeout * 1000)})
    for notice in reply["notices"]:
        logging.getLogger(__name__).warning("%s", notice)
    return reply["exit_code"], reply["result"]


def check(
    model: _Path | None = None,
    *,
    on: str | None = None,
    runtime: str | None = None,
    flags: _Words = (),
    command: _Words = (),
    env: Mapping[str, str] | None = None,
    assume: str | None = None,
    as_: str | None = None,
    trust_tags: bool = False,
    driver: str | None = None,
    files: _Path | Sequence[_Path] = (),
    texts: Mapping[str, str] | None = None,
    mounts: Mapping[str, _Path] | None = None,
    fail_on: Literal["unadmitted", "risk", "refusal"] = "unadmitted",
    at: str | None = None,
    ledger: _Path | None = None,
    policy: _Path | None = None,
    evidence: _Path | None = None,
    timeout: float | None = None,
) -> Verdict:
    """Judges a model with the engine's `flags`, a whole `command` that starts the engine, or `files` of deployments.

    `texts` maps names to the content of such files. `timeout` bounds, in seconds, the wait for the Hub and for the
    ledger's lock. The other arguments are the options of `loadline check`; `as_` is `--as`.
    """
    request = {
        "model": _local(model),
        "on": on,
        "runtime": runtime,
        "flags": _words(flags),
        "command": [command] if isinstance(command, str) else _words(command),
        "env": env,
        "assume": assume,
        "as": as_,
        "trust_tags": trust_tags,
        "driver": driver,
        "files": [files] if isinstance(files, str | os.PathLike) else list(files),
        "texts": texts,
        "mounts": mounts,
        "fail_on": fail_on,
        "at": at,
    }
    exit_code, result = _ask("check", request, ledger, policy, evidence, timeout)
    return Verdict(exit_code, result, result["standing"])


def plan(
    model: _Path,
    *,
    on: str | None = None,
    runtime: str | None = None,
    flags: _Words = (),
    env: Mapping[str, str] | None = None,
    assume: str | None = None,
    driver: str | None = None,
    as_: str | None = None,
    concurrency: int = 1,
    devices_per_host: int | None = None,
    max_devices: int | None = None,
    prices: _Path | Mapping[str, float] | None = None,
    at: str | None = None,
    ledger: _Path | None = None,
    policy: _Path | None = None,
    evidence: _Path | None = None,
    timeout: float | None = None,
) -> Result:
    """What to run the model on, in `json["plans"]` with the best first.

    `prices` ranks by cost. It is a price file, or maps GPUs and instance types to their prices per hour.
    """
    request = {
        "model": _local(model),
        "on": on,
        "runtime": runtime,
        "flags": _words(flags),
        "env": env,
        "assume": assume,
        "driver": driver,
        "as": as_,
        "concurrency": concurrency,
        "devices_per_host": devices_per_host,
        "max_devices": max_devices,
        "prices": dict(prices) if isinstance(prices, Mapping) else prices,
        "at": at,
    }
    return Result(*_ask("plan", request, ledger, policy, evidence, timeout))


def census(
    model: _Path,
    *,
    revision: str | None = None,
    as_: str | None = None,
    ledger: _Path | None = None,
    policy: _Path | None = None,
    timeout: float | None = None,
) -> Result:
    """What a checkpoint holds, from its headers alone. The exit code is 21 if it is damaged."""
    request = {"model": _local(model), "revision": revision, "as": as_}
    return Result(*_ask("census", request, ledger, policy, None, timeout))
