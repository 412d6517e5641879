"""Holds a built loadline to the rehearsal's answers on random deployments. Standard library only."""

import enum
import statistics
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from .answers import Answer
from .compare import CAPACITY, WEIGHTS_TOLERANCE, BadInput, Row, check_deployments, difference
from .draw import arguments

ENOUGH, CAUGHT = 500, 0.9
BATCH = 16
FIXED_CACHE = ("--kv-cache-memory-bytes", "--num-gpu-blocks-override")


class Kind(enum.Enum):
    CLEAR = "passed, and let through"
    WARNED = "passed, but a warning fails --fail-on refusal"
    REFUSED = "passed, but refused"
    CAUGHT = "rejected, and caught"
    MISSED = "rejected, and missed"
    UNCOVERED = "rejected, and missed in an architecture that has no profile"


class Result(NamedTuple):
    answer: Answer
    kind: Kind
    objection: str = ""
    weights: int | None = None
    context_bytes: int | None = None


def judge(answer: Answer, row: Row) -> Result:
    """A rehearsal's GPU never runs out of memory, so capacity counts only where a flag sizes the cache."""
    unseen = set() if any(flag in answer.case.flags for flag in FIXED_CACHE) else CAPACITY
    causes = [each for each in row["causes"] if each["code"] not in unseen]
    warnings = [each for each in row["warnings"] if each.get("would_refuse") and each["code"] not in unseen]
    objection = next((f"{each['code']}: {each['text']}" for each in causes + warnings), "")
    if answer.outcome == "rejected":
        uncovered = any(each["code"] == "placement-owed" for each in row["warnings"])
        return Result(answer, Kind.CAUGHT if objection else Kind.UNCOVERED if uncovered else Kind.MISSED, objection)
    if objection:
        return Result(answer, Kind.REFUSED if causes else Kind.WARNED, objection)
    weights = max((rank["weights_bytes"] for rank in (row.get("placement") or {}).get("ranks", ())), default=None)
    return Result(answer, Kind.CLEAR, "", weights, (row.get("cache") or {}).get("context_bytes"))


def rows_of(program: Path, release: str, deployments: list[Row], scratch: Path) -> list[Row]:
    """A flag that loadline cannot take ends its whole run, and counts as a refusal of that deployment."""
    try:
        return check_deployments(program, release, deployments, scratch)
    except BadInput as error:
        if len(deployments) == 1:
            return [{"causes": [{"code": "bad-input", "text": str(error)}], "warnings": []}]
    return [row for each in deployments for row in rows_of(program, release, [each], scratch)]


def results(program: Path, suite: Path, answers: list[Answer]) -> list[Result]:
    found: list[Result] = []
    for release in sorted({answer.case.release for answer in answers}):
        decided = [each for each in answers if each.case.release == release and each.outcome != "inconclusive"]
        for first in range(0, len(decided), BATCH):
            batch, deployments = decided[first : first + BATCH], []
            with tempfile.TemporaryDirectory() as scratch:
                for case in (answer.case for answer in batch):
                    model, *flags = arguments(suite, case, Path(scratch, str(case.seed)))
                    deployments.append({"model": model, "on": f"{case.devices}x{case.device}", "args": flags})
                found += map(judge, batch, rows_of(program, release, deployments, Path(scratch)))
    return found


def report_figure(name: str, tolerance: float, found: list[Result]) -> str:
    """Prints those that are off by more than the tolerance, and returns a summary."""
    errors, sizes = [], []
    for result in found:
        ours, theirs = getattr(result, name), getattr(result.answer, name)
        if ours and theirs:
            errors.append(abs(ours / theirs - 1))
            sizes.append(abs(ours - theirs) / 2**20)
            if errors[-1] > tolerance:
                print(name, result.answer.case, difference(ours, theirs), sep="\t")
    if not errors:
        return f"{name}: none to compare"
    return (
        f"{name}: {sum(error <= tolerance for error in errors)} of {len(errors)} within {tolerance:.1%}; error: "
        f"median {statistics.median(errors):.3%}, mean {statistics.mean(errors):.3%}, worst {max(errors):.1%}; "
        f"in MiB: median {statistics.median(sizes):.1f}, mean {statistics.mean(sizes):.1f}, worst {max(sizes):.0f}"
    )


def report(answers: list[Answer], found: list[Result]) -> bool:
    """Prints each disagreement, then the tallies. Returns whether the targets are met."""
    for result in found:
        if result.kind not in (Kind.CLEAR, Kind.CAUGHT):
            print(result.kind.name.lower(), result.answer.case, result.objection or result.answer.error, sep="\t")
    figures = report_figure("weights", WEIGHTS_TOLERANCE["vllm"], found), report_figure("context_bytes", 0, found)
    doubts = Counter(each.doubt.partition(" (")[0].rstrip(".") for each in answers if each.outcome == "inconclusive")
    kinds = Counter(result.kind for result in found)
    warnings = Counter(result.objection.partition(":")[0] for result in found if result.kind is Kind.WARNED)
    rejected = kinds[Kind.CAUGHT] + kinds[Kind.MISSED] + kinds[Kind.UNCOVERED]
    print(f"{doubts.total():5} inconclusive, and left out")
    for doubt, count in doubts.most_common():
        print(f"{count:9} {doubt}")
    for kind in Kind:
        print(f"{kinds[kind]:5} {kind.value}")
        for code, count in warnings.most_common() if kind is Kind.WARNED else ():
            print(f"{count:9} {code}")
    print(*figures, sep="\n")
    share = kinds[Kind.CAUGHT] / max(rejected, 1)
    targets = {
        f"{len(found)} decided cases, of at least {ENOUGH}": len(found) >= ENOUGH,
        f"{kinds[Kind.REFUSED]} of {len(found) - rejected} passes refused, of at most 0": not kinds[Kind.REFUSED],
        f"{kinds[Kind.CAUGHT]} of {rejected} rejections caught ({share:.1%}), of at least {CAUGHT:.0%}": share
        >= CAUGHT,
    }
    for text, met in targets.items():
        print("met:   " if met else "missed:", text)
    return all(targets.values())
