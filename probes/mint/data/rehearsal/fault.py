"""Tells an engine's refusal from the rehearsal failing to imitate a GPU. When in doubt, it is the second."""

import argparse
import dis
import re
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from types import FrameType, TracebackType
from typing import NamedTuple
from unittest import mock

from . import gaps
from .protocol import Error

LONGEST = 2000


class Judge(NamedTuple):
    """An engine, whose own checks alone can refuse a deployment."""

    package: str
    title: str
    imitated: str  # its parts that see the imitation itself: process groups, the allocator, this host's memory
    model_code: str
    aside: str = ""  # words of its own checks that only seem to be about one of the topics


ENGINES = {
    "vllm": Judge(
        "vllm",
        "vLLM",
        r"vllm\.(distributed\.(?!utils)|device_allocator|third_party"
        r"|utils\.(mem_utils|network_utils|system_utils|nccl)|v1\.worker\.utils\.request_memory|v1\.executor)",
        r"vllm\.(model_executor|models|lora)\.",
    ),
    "sglang": Judge(
        "sglang",
        "SGLang",
        r"sglang\.(?!srt\.)|sglang\.srt\.(distributed\.(?!utils)|utils\.(?!hf_transformers)|platforms|connector"
        r"|disaggregation|elastic_ep|weight_cache|layers\.(deep_gemm_wrapper|moe\.token_dispatcher))",
        r"sglang\.srt\.(models|layers|model_loader|lora)\.",
        "incorrect model outputs or CUDA errors",
    ),
}
judge = ENGINES["vllm"]  # a process rehearses one engine
CONFIG_READERS = r"transformers|compressed_tensors|huggingface_hub\.dataclasses"
# Errors that no `raise` of vLLM's spells out, and that follow from the checkpoint's names, shapes and config alone.
MISMATCHES = (
    (KeyError, re.compile(r"^'[\w.]+\.\w*(weight|bias|scale|zero|g_idx)\w*'$")),
    (RuntimeError, re.compile(r"exceeds dimension size|size of (the )?tensor .* must match|invalid for input of size")),
    (AttributeError, re.compile(r"^'\w+Config' object has no attribute")),
    (ZeroDivisionError, re.compile("")),  # by a rank's share of no heads
)
OUTSIDE = (OSError, ImportError, MemoryError, RecursionError)
SWITCHED_OFF = re.compile(r"\w+=False")  # a message that lists every setting is not about these
TOPICS = {
    "a library, which the GPU host may have": (
        r"ImportError|\binstalled\b|please install|install it|failed to (import|be inspected)"
        r"|(is|are) (not |un)available|no module named|nvcc|\.so\b"
    ),
    "the driver, which is imitated": r"\bdriver\b|\bnvml|cuda error|cudaError|no cuda gpus|\bnccl\b|Mock\b",
    "a file or the network, which differ on the GPU host": (
        r"does(n't| not) exist|no such file|(file|path|director|adapter).{0,200}not found|no adapter found"
        r"|cannot find any|offline|repo(sitory)? id|couldn't connect|connection|permission denied"
    ),
    "something that the rehearsal turns off": (
        r"nvlink|\bp2p\b|symm(etric)?.mem|custom.all.?reduce|fabric|extensible|connector|kv.transfer"
    ),
    "this host's resources": r"(host|system|free|out of) memory|/dev/shm|\bnuma\b|disk space",
}


class Unimitated(Exception):
    """The rehearsal has no imitation for what this release or deployment does."""


class ArgumentsRefused(Exception):
    """What vLLM's parser would print before it exits."""


@dataclass
class Fault(Exception):
    error: Error
    deliberate: bool  # vLLM's own verdict, though perhaps on false premises

    def __reduce__(self) -> tuple[type, tuple[Error, bool]]:
        return Fault, (self.error, self.deliberate)

    def __str__(self) -> str:
        return f"{self.error['type']}: {self.error['text']}"

    @property
    def is_refusal(self) -> bool:
        return self.error["doubt"] is None

    @staticmethod
    def of(error: BaseException) -> "Fault":
        """Call it in the process that raised the error: the frames and the gaps are there."""
        if isinstance(error, Fault):
            return error
        error = unwrapped(error)
        last = culprit(error)
        deliberate = is_deliberate(error, last)
        text = " ".join((str(error) or source_line(last)).split())
        doubt = doubt_of(error, last, text) if deliberate else f"It is not one of {judge.title}'s own checks."
        where = f"{path_of(last.tb_frame)}:{last.tb_lineno}" if last else ""
        return Fault(Error(type=type(error).__name__, text=text[:LONGEST], where=where, doubt=doubt), deliberate)


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def path_of(frame: FrameType) -> str:
    path = frame.f_code.co_filename
    return path[path.rfind(f"/{gaps.package_of(frame)}/") + 1 :]


def source_line(entry: TracebackType | None) -> str:
    return traceback.extract_tb(entry, 1)[0].line or "" if entry else ""


def entries(error: BaseException) -> Iterator[TracebackType]:
    entry = error.__traceback__
    while entry:
        yield entry
        entry = entry.tb_next


def is_validation(error: BaseException) -> bool:
    return type(error).__name__ == "ValidationError" and hasattr(error, "errors")


def unwrapped(error: BaseException) -> BaseException:
    """Pydantic wraps what vLLM's config checks raise."""
    inner = error.errors()[0].get("ctx", {}).get("error") if is_validation(error) else None  # type: ignore[attr-defined]
    return unwrapped(inner) if isinstance(inner, BaseException) else error


def is_mismatch(error: BaseException) -> bool:
    return any(type(error) is kind and words.search(str(error)) for kind, words in MISMATCHES)


def culprit(error: BaseException) -> TracebackType | None:
    """The frame that raised it or, where a library only reports on what it was given, vLLM's call of that."""
    every = list(entries(error))
    if is_mismatch(error) or is_validation(error) or isinstance(error, ArgumentsRefused):
        every = [entry for entry in every if gaps.package_of(entry.tb_frame) == judge.package] or every
    return every[-1] if every else None


def is_deliberate(error: BaseException, last: TracebackType | None) -> bool:
    if isinstance(error, ArgumentsRefused):
        return True
    judges = rf"({judge.package}|{CONFIG_READERS})(\.|$)"
    if last is None or not isinstance(error, Exception) or not re.match(judges, module_of(last.tb_frame)):
        return False
    if is_validation(error):
        return True
    if is_mismatch(error) and re.match(judge.model_code, module_of(last.tb_frame)):
        # Only while it loads are both shapes the real ones: later, one may come from an imitated kernel.
        callers = " ".join(entry.tb_frame.f_code.co_name for entry in entries(error))
        return not isinstance(error, RuntimeError) or ("load_weights" in callers and "after_loading" not in callers)
    return dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"


def causes(error: BaseException | None) -> Iterator[BaseException]:
    seen: set[int] = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def is_bad_value(error: BaseException, origin: TracebackType) -> bool:
    """vLLM words its own refusal of a value once a conversion, the parser or an enum's lookup has failed."""
    unknown_name = isinstance(error, KeyError) and module_of(origin.tb_frame) == "enum"
    return unknown_name or isinstance(error, ValueError | argparse.ArgumentError | argparse.ArgumentTypeError)


def doubt_of(error: BaseException, last: TracebackType | None, text: str) -> str | None:
    for cause in causes(error):
        if isinstance(cause, Fault) and not cause.is_refusal:
            return cause.error["doubt"]
        if isinstance(cause, (*OUTSIDE, Unimitated)):
            return f"It comes from this machine or installation ({gaps.summary(cause)})."
        origin = culprit(cause)
        if cause is not error and origin and not is_deliberate(cause, origin) and not is_bad_value(cause, origin):
            return f"It follows an error that is not one of {judge.title}'s own checks ({gaps.summary(cause)})."
    if isinstance(error, ArgumentsRefused):  # its text quotes the user's words, and no GPU has been asked about
        return None
    for topic, words in TOPICS.items():
        if re.search(words, SWITCHED_OFF.sub("", text).replace(judge.aside, ""), re.IGNORECASE):
            return f"It is about {topic}."
    if last:
        frame = last.tb_frame
        if re.match(judge.imitated, f"{module_of(frame)}.{frame.f_code.co_name}"):
            return f"It was raised by a part of {judge.title} that sees only the imitation."
        if frame.f_code in gaps.value_readers and not isinstance(error, KeyError):
            return "The check reads the values of tensors, which the rehearsal does not have."
        if any(issubclass(type(value), mock.NonCallableMock) for value in frame.f_locals.values()):
            return "The check was given an imitated object."
    return f"It came after the imitation fell short: {gaps.found[0]}." if gaps.found else None
