"""What the rehearsal said of random deployments: a file with one JSON list a line, written as the answers come."""

import importlib.metadata
import json
import multiprocessing
import re
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from probes.mint.data.rehearsal.protocol import Outcome, Reply, Request

from .draw import Draw, arguments, draw
from .measure import engine_for, text_of


class Answer(NamedTuple):
    case: Draw
    outcome: Outcome
    error: str = ""
    doubt: str = ""  # why it is inconclusive
    weights: int | None = None  # of the fullest GPU, where every layer could be repacked for its kernel
    context_bytes: int | None = None


def read(file: Path) -> list[Answer]:
    """A seed's last line stands."""
    rows = map(json.loads, file.read_text().splitlines())
    answers = {case[0]: Answer(Draw(*case), *rest) for case, *rest in rows}
    return [answers[seed] for seed in sorted(answers)]


def answer_of(case: Draw, reply: Reply, scratch: str) -> Answer:
    if error := reply["error"]:
        error["text"] = error["text"].replace(scratch, "")
        return Answer(case, reply["outcome"], text_of(error), error["doubt"] or "")
    ranks, cache = reply["ranks"], reply["cache"]
    weights = max(rank["weights_bytes"] for rank in ranks) if all(rank["exact"] for rank in ranks) else None
    return Answer(case, reply["outcome"], "", "", weights, cache["context_bytes"] if cache else None)


def rehearse_on_one_device(suite: Path, cases: list[Draw], file: Path) -> None:
    with tempfile.TemporaryDirectory() as host:
        engine = engine_for(cases[0].device, Path(host))
        for case in cases:
            began = time.monotonic()
            print(f"oracle: {case}", flush=True)
            with tempfile.TemporaryDirectory() as scratch:
                words = arguments(suite, case, Path(scratch))
                request = Request(
                    arguments=words, device=engine.device, hosts=1, devices_per_host=case.devices, driver=None
                )
                answer = answer_of(case, engine.rehearse(request).reply, scratch)
            with file.open("a") as out:
                out.write(json.dumps(answer, separators=(",", ":")) + "\n")
            print(f"oracle: {case.seed} {answer.outcome} in {time.monotonic() - began:.1f} s", flush=True)


def rehearse(suite: Path, seeds: range, only: str, file: Path) -> bool:
    """Adds the seeds that fall to the installed release and have no answer yet."""
    file.touch()
    release, known = importlib.metadata.version("vllm"), {answer.case.seed for answer in read(file)}
    cases = [case for seed in seeds if seed not in known and (case := draw(suite, seed)).release == release]
    finished = True
    for device in dict.fromkeys(case.device for case in cases):
        if share := [case for case in cases if case.device == device and re.search(only, str(case))]:
            fork = multiprocessing.get_context("fork")
            process = fork.Process(target=rehearse_on_one_device, args=(suite, share, file))
            process.start()
            process.join()
            finished &= process.exitcode == 0
    return finished
