"""usage: python -m tools.oracle {list,measure,compare,rehearse,differ} SUITE ...

`list` writes a model's tensors.tsv from its config.json, and `measure` records each new line of cases.tsv. Both need a
Python with vLLM installed (or SGLang, for `measure --engine sglang`), but no GPU: `measure` uses the code of
`loadline-probe rehearse`. `compare` replays the recorded outcomes.

`rehearse` and `differ` are the same two steps for deployments that are drawn at random.
"""

import argparse
import importlib.metadata
import json
import multiprocessing
import re
import statistics
import sys
import tempfile
from pathlib import Path

from . import answers, differences, listing, suite
from .compare import check, compare
from .measure import engine_for, measure_case

SEEDS = 576


def list_models(options: argparse.Namespace) -> int:
    from .architecture import list_tensors

    for path in sorted(options.suite.glob("models/*/config.json")):
        if re.search(options.only, path.parent.name):
            tensors = list_tensors(json.loads(path.read_text()))
            path.with_name("tensors.tsv").write_text(listing.compact(tensors))
    return 0


def measure_device(options: argparse.Namespace, release: str, cases: list[suite.Case]) -> None:
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as host:
        engine = engine_for(cases[0].device, Path(host), options.engine)
        for case in cases:
            name = re.sub(r"[^\w+.]+", "-", f"{case} {options.engine} {release}")
            details = options.details and options.details / f"{name}.txt"
            outcome = measure_case(engine, case, suite.checkpoint(options.suite, case.model, Path(scratch)), details)
            print(f"oracle: {case}: {outcome.refusal or outcome.failure or outcome.weights}", flush=True)
            kept = set(suite.read_cases(options.suite, options.engine)) - {case}
            others = [each for each in suite.read_outcomes(options.suite, release, options.engine) if each.case in kept]
            suite.write_outcomes(options.suite, release, [*others, outcome], options.engine)


def measure(options: argparse.Namespace) -> int:
    release = importlib.metadata.version(options.engine)
    known = {each.case for each in suite.read_outcomes(options.suite, release, options.engine) if not each.failure}
    cases = [case for case in suite.read_cases(options.suite, options.engine) if re.search(options.only, str(case))]
    cases = [case for case in cases if options.again or case not in known]
    status = 0
    for device in dict.fromkeys(case.device for case in cases):
        share = [case for case in cases if case.device == device]
        process = multiprocessing.get_context("fork").Process(target=measure_device, args=(options, release, share))
        process.start()
        process.join()
        status |= process.exitcode != 0
    return status


def spread(errors: list[float]) -> str:
    return f"mean {statistics.mean(errors):.3%}, worst {max(errors):.3%}, n={len(errors)}" if errors else "none"


def compare_release(options: argparse.Namespace, engine: str, release: str, scratch: Path) -> bool | None:
    """Whether all of its cases agree, or None where it has none."""
    outcomes = [
        each for each in suite.read_outcomes(options.suite, release, engine) if re.search(options.only, str(each.case))
    ]
    known = [each for each in outcomes if not each.failure]
    if not known:
        return None
    rows = check(options.program, options.suite, release, [each.case for each in known], scratch, engine)
    results = [compare(each, row, engine) for each, row in zip(known, rows, strict=True)]
    for outcome, result in zip(known, results, strict=True):
        for aspect, text in result.faults.items():
            print(release, aspect, outcome.case, text, sep="\t")
    print(
        f"{engine} {release}: {sum(not result.faults for result in results)} of {len(known)} cases agree "
        f"({sum(bool(each.refusal) for each in known)} are refusals; {len(outcomes) - len(known)} more are unknown); "
        f"weights {spread([result.weights_error for result in results if result.weights_error is not None])}; "
        f"cache {spread([result.cache_error for result in results if result.cache_error is not None])}"
    )
    return not any(result.faults for result in results)


def compare_all(options: argparse.Namespace) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        agreed = [
            compare_release(options, engine, release, Path(scratch))
            for engine in suite.CASES
            for release in suite.releases(options.suite, engine)
        ]
    return 0 if True in agreed and False not in agreed else 1


def answers_file(options: argparse.Namespace) -> Path:
    return Path(options.answers or options.suite / "random/answers.jsonl")


def rehearse(options: argparse.Namespace) -> int:
    return 0 if answers.rehearse(options.suite, range(*options.seeds), options.only, answers_file(options)) else 1


def differ(options: argparse.Namespace) -> int:
    taken = [
        each
        for each in answers.read(answers_file(options))
        if each.case.seed in range(*options.seeds) and re.search(options.only, str(each.case))
    ]
    return 0 if differences.report(taken, differences.results(options.program, options.suite, taken)) else 1


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.oracle")
    commands = parser.add_subparsers(required=True)

    def command(name: str, run: object, text: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=text)
        added.add_argument("suite", type=Path)
        added.add_argument("--only", default="", metavar="REGEX", help="the models or cases to take")
        added.set_defaults(run=run)
        return added

    command("list", list_models, "write each model's tensors.tsv; needs transformers 5")
    measuring = command("measure", measure, "record what the installed engine does with each new case")
    measuring.add_argument("--engine", choices=suite.CASES, default="vllm")
    measuring.add_argument("--again", action="store_true", help="also the cases that are already recorded")
    measuring.add_argument("--details", type=Path, metavar="DIR", help="write each rank's tensors and cache specs here")
    comparing = command("compare", compare_all, "list where a built loadline parts from the recorded outcomes")
    comparing.add_argument("program", type=Path)
    rehearsing = command("rehearse", rehearse, "record what the installed vLLM does with its share of random cases")
    differing = command("differ", differ, "list where a built loadline parts from those; exit 1 if a target is missed")
    differing.add_argument("program", type=Path)
    for each in (rehearsing, differing):
        each.add_argument("--seeds", type=int, nargs=2, default=(0, SEEDS), metavar=("FIRST", "END"))
        each.add_argument("--answers", type=Path, metavar="FILE", help="in place of SUITE/random/answers.jsonl")
    options = parser.parse_args()
    return int(options.run(options))


if __name__ == "__main__":
    sys.exit(main())
