"""Tells vLLM refusing a deployment from the oracle failing to imitate a GPU."""

import traceback
from dataclasses import dataclass

DELIBERATE = (ValueError, RuntimeError)
LONGEST = 200
# These are about the packages beside vLLM, a flag's spelling or a stand-in's tensors, not about the deployment.
BESIDE_THE_POINT = ("Transformers does not recognize", "trust_remote_code", "Input should be", "Tried to load weights")


@dataclass
class Fault(Exception):
    text: str
    is_refusal: bool

    def __reduce__(self) -> tuple[type, tuple[str, bool]]:
        return Fault, (self.text, self.is_refusal)

    @staticmethod
    def of(error: Exception) -> "Fault":
        """A refusal is a `raise` or an `assert` of vLLM's own, or its division by a share of no heads."""
        if isinstance(error, Fault):
            return error
        traceback.print_exception(error)
        if type(error).__name__ == "ValidationError":  # pydantic hides the frames of vLLM's config checks
            message = error.errors()[0]["msg"]  # type: ignore[attr-defined]
            return Fault.judge(message, True)
        frame = traceback.extract_tb(error.__traceback__)[-1]
        path, line = frame.filename.rpartition("site-packages/")[2], frame.line or ""
        ours = "tools/oracle/" in path
        deliberate = isinstance(error, DELIBERATE) and line.startswith("raise")
        deliberate |= isinstance(error, AssertionError | ZeroDivisionError)
        where = path.rpartition("/")[2] if ours else path
        text = f"{where}: {type(error).__name__}: {str(error) or line}"
        return Fault.judge(text, deliberate and path.startswith("vllm/"))

    @staticmethod
    def judge(text: str, deliberate: bool) -> "Fault":
        return Fault(
            " ".join(text.split())[:LONGEST], deliberate and not any(part in text for part in BESIDE_THE_POINT)
        )
