"""What one attempt at a start has found so far. It sends itself to the parent process as each step begins."""

import contextlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, NoReturn

from .fault import Fault
from .processes import reported
from .protocol import Reply, Step

if TYPE_CHECKING:
    from .rank import Loaded

ABOUT_INPUTS = re.compile(r"tokeniz|processor|renderer|multi_?modal|parser|reasoning", re.IGNORECASE)
ABOUT_CAPACITY = re.compile(r"cache (memory|blocks)|memory.utilization|available (kv|memory|blocks)", re.IGNORECASE)


class Trial(NamedTuple):
    """The choices of an attempt that a real start does not have."""

    every_expert: bool = False
    bare_host: bool = False


@dataclass
class Details:
    """For finding where two totals part. They are not in the reply."""

    loaded: list["Loaded"] = field(default_factory=list)  # for each of the reply's ranks
    cache_layers: list[list[str]] = field(default_factory=list)  # for each stage


class Ended(BaseException):
    """Passes through vLLM's handlers, to end the attempt with a fault or at the point of listening."""

    def __init__(self, fault: Fault | None) -> None:
        self.fault = fault


@dataclass
class Run:
    reply: Reply
    trial: Trial
    details: Details = field(default_factory=Details)
    skipped_experts: bool = False
    lacks_inputs: bool = False  # the files of the tokenizer or the processor
    cache_is_fixed: bool = False  # by a flag, whatever memory the GPU has left
    modules: list[str] = field(default_factory=list)  # that it had to import
    on_step: Callable[[Reply], None] | None = None

    def begin(self, step: Step) -> None:
        self.reply["step"] = step
        if self.on_step:
            self.on_step(self.reply)

    def skip(self, sentence: str) -> None:
        if sentence not in self.reply["unexamined"]:
            self.reply["unexamined"].append(sentence)

    def end(self, fault: Fault | None) -> NoReturn:
        raise Ended(fault)

    @contextlib.contextmanager
    def optional(self, what: str) -> Iterator[None]:
        """For checks that no figure depends on: where they cannot be imitated, the rehearsal goes on without them."""
        try:
            yield
        except Exception as error:
            fault = reported(error)
            if fault.deliberate:
                raise fault from None
            self.skip(f"{what} ({str(fault)[:160]}).")

    def conclude(self, fault: Fault | None) -> None:
        reply = self.reply
        about = f"{fault.error['where']} {fault.error['text']}" if fault else ""
        for_lack_of_inputs = self.lacks_inputs and ABOUT_INPUTS.search(about)
        if fault and reply["step"] == "server" and (for_lack_of_inputs or (self.lacks_inputs and not fault.deliberate)):
            self.skip(f"The API server was not set up to the end ({str(fault)[:160]}).")
            fault = None
        if fault is None:
            reply["outcome"], reply["step"] = "passed", "done"
            return
        if fault.is_refusal and for_lack_of_inputs:
            fault.error["doubt"] = "It may come from the tokenizer or processor files that the folder lacks."
        if fault.is_refusal and reply["ranks"] and not self.cache_is_fixed and ABOUT_CAPACITY.search(about):
            fault.error["doubt"] = "It depends on how much memory is left for the KV cache, which was not measured."
        reply["outcome"], reply["error"] = "rejected" if fault.is_refusal else "inconclusive", fault.error
