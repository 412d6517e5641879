"""Holds a built loadline to a suite's recorded outcomes. Standard library only."""

import json
import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .suite import Case, Outcome, checkpoint

WEIGHTS_TOLERANCE = {"vllm": 0.002, "sglang": 0.0025}
STARTS = {"vllm": [], "sglang": ["sglang", "serve"]}
STANDINGS = {10, 11, 20, 21}
BAD_INPUT = {1, 2}
CAPACITY = {"weights-exceed-capacity", "context-exceeds-capacity"}

Row = dict[str, Any]


class BadInput(Exception):
    """What loadline said of a deployment that it would not check."""


@dataclass
class Comparison:
    """`faults` maps each aspect that disagrees (verdict, floor, weights, cache) to what was seen."""

    faults: dict[str, str]
    weights_error: float | None = None
    cache_error: float | None = None


def check(
    program: Path, suite: Path, release: str, cases: list[Case], scratch: Path, engine: str = "vllm"
) -> list[Row]:
    """One verdict with a row for each case."""
    deployments = [
        {
            "model": str(checkpoint(suite, case.model, scratch)),
            "on": f"{case.size('-tp') * case.size('-pp') * case.size('-dp')}x{case.device}",
            "args" if engine == "vllm" else "command": [*STARTS[engine], *shlex.split(case.flags)],
        }
        for case in cases
    ]
    return check_deployments(program, release, deployments, scratch, engine)


def check_deployments(
    program: Path, release: str, deployments: list[Row], scratch: Path, engine: str = "vllm"
) -> list[Row]:
    file = scratch / "deployments.json"
    file.write_text(json.dumps({"deployments": deployments}))
    command = [str(program), "check", "--file", str(file), "--runtime", f"{engine}@{release}", "--json"]
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "VLLM_", "SGLANG_"))
    }
    environment |= {"HOME": str(scratch), "LOADLINE_LEDGER": str(scratch / "ledger")}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300, check=False)
    if done.returncode in BAD_INPUT:
        raise BadInput(done.stderr.strip())
    if done.returncode not in STANDINGS:
        raise RuntimeError(f"{engine} {release}: exit {done.returncode}: {done.stderr.strip()}")
    rows: list[Row] = json.loads(done.stdout)["rows"]
    return rows


def compare_ranks(outcome: Outcome, ranks: list[Row], result: Comparison, engine: str) -> None:
    """Ranks come stage by stage. Within a stage the first holds most, which is what decides a fit."""
    stages = len(outcome.weights)
    if len(ranks) % stages:
        result.faults["weights"] = f"{len(ranks)} ranks for {stages} stages"
        return
    width = len(ranks) // stages
    for stage in range(stages):
        for end in (0, -1) if width > 1 else (0,):
            rank = ranks[stage * width : (stage + 1) * width][end]
            theirs, resident = outcome.weights[stage][end], outcome.tensors[stage][end]
            if rank["floor_bytes"] > resident:
                result.faults["floor"] = f"stage {stage}: {difference(rank['floor_bytes'], resident)}"
            error = abs(rank["weights_bytes"] / theirs - 1)
            if outcome.unprocessed or error < (result.weights_error or 0):
                continue
            result.weights_error = error
            if error > WEIGHTS_TOLERANCE[engine]:
                result.faults["weights"] = f"stage {stage}: {difference(rank['weights_bytes'], theirs)}"


def difference(ours: int, theirs: int) -> str:
    return f"{ours} against the engine's {theirs} ({ours - theirs:+}, {ours / theirs - 1:+.2%})"


def compare(outcome: Outcome, row: Row, engine: str = "vllm") -> Comparison:
    """The oracle's devices never run out of memory, so the two capacity causes say nothing here.

    SGLang's cache is not rehearsed, and most of its refusals are foretold by a warning.
    """
    result = Comparison({})
    causes = [cause for cause in row["causes"] if cause["code"] not in CAPACITY]
    if outcome.refusal:
        if not causes and (engine == "vllm" or row["outlook"]["answer"] != "unlikely"):
            result.faults["verdict"] = f"not refused, yet the engine stops at {outcome.refusal}"
    elif causes:
        result.faults["verdict"] = f"the engine loads it, yet {causes[0]['code']}: {causes[0]['text']}"
    elif engine == "sglang" and row.get("placement"):
        compare_ranks(outcome, row["placement"]["ranks"], result, engine)
    elif not row.get("placement") or not row.get("cache") or not outcome.context_bytes:
        result.faults["weights"] = "no placement or no cache layout"
    else:
        compare_ranks(outcome, row["placement"]["ranks"], result, engine)
        result.cache_error = abs(row["cache"]["context_bytes"] / outcome.context_bytes - 1)
        if result.cache_error:
            result.faults["cache"] = difference(row["cache"]["context_bytes"], outcome.context_bytes)
    return result
