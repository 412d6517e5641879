"""Each tool's answers against what vLLM printed, and against deployments whose outcome is known."""

import csv
import json
import statistics

import timing
from contest import VERSIONS, can_say, print_table

GIB = 2**30
ROUNDING = 0.005 * GIB  # of a figure in the log
TOO_LARGE = ("context-does-not-fit", "weights-exceed-capacity", "context-exceeds-capacity")
LOADS = ("started", "out-of-memory-in-warm-up")


def read_cases(corpus):
    """A run's outcome and a verdict's expectation both become `truth`. `not-refused` is our rule, not an outcome."""
    with (corpus / "runs.tsv").open() as runs, (corpus / "verdicts.tsv").open() as verdicts:
        cases = [case for file in (runs, verdicts) for case in csv.DictReader(file, delimiter="\t")]
    return [
        case | {"truth": case.get("outcome") or case["expect"]} for case in cases if case.get("expect") != "not-refused"
    ]


def answer_of(row):
    answer = {"starts": row["standing"] != "refused-structurally"}
    if row["placement"] and row["cache"]:
        answer |= {"weights": row["placement"]["ranks"][0]["weights_bytes"], "token": row["cache"]["bytes_per_token"]}
    if row["forecast"]:
        answer["cache"] = row["forecast"]["kv_bytes"]["mid"]
    return answer


def answers_of(contest, cases):
    """For each tool, an answer to each case. It is empty where the tool has no setting for the case."""
    env = contest.new_home()
    rows = [contest.row(case, env) for case in cases]
    questions = list(map(contest.question, cases, rows))
    answers = {"Loadline": list(map(answer_of, rows))}
    for peer in VERSIONS:
        asked = [question for question in questions if can_say(peer, question)]
        given = iter(json.loads(timing.run(contest.ask(peer, asked), contest.new_home()).output))
        answers[peer] = [next(given) if can_say(peer, question) else {} for question in questions]
    return answers


def weights_error(pairs):
    """A figure that several runs printed counts once."""
    errors = {}
    for case, answer in pairs:
        if case.get("weights_gib") and "weights" in answer:
            printed = float(case["weights_gib"]) * GIB
            key = case["checkpoint"], case["count"], "-pp" in case["flags"], case["weights_gib"]
            errors[key] = max(errors.get(key, 0), (abs(answer["weights"] - printed) - ROUNDING) / printed)
    return f"{statistics.mean(errors.values()):.2%}, {max(errors.values()):.1%} ({len(errors)})"


def token_cost(case):
    """The printed cache over its tokens. With windows or a patched engine, that is not what a token costs."""
    if not case.get("kv_tokens") or "+" in case["runtime"] or case["checkpoint"].startswith(("gemma", "gpt-oss")):
        return None
    return float(case["kv_gib"]) * GIB / int(case["kv_tokens"])


def share(hits):
    return f"{sum(hits)} of {len(hits)}" if hits else ""


def tokens_right(pairs):
    costs = [(token_cost(case), answer.get("token")) for case, answer in pairs]
    return share([abs(given / printed - 1) <= 0.02 for printed, given in costs if printed and given])


def cache_error(pairs):
    errors = [
        abs(answer["cache"] / GIB - float(case["kv_gib"]))
        for case, answer in pairs
        if case.get("kv_gib") and case["device"] and case["runtime"] and "cache" in answer
    ]
    return f"{statistics.mean(errors):.2f}, {max(errors):.1f} ({len(errors)})" if errors else ""


def refused(is_meant):
    return lambda pairs: share(
        [not answer["starts"] for case, answer in pairs if "starts" in answer and is_meant(case["truth"])]
    )


def checkpoints_answered(pairs):
    asked = {case["checkpoint"] for case, answer in pairs if answer}
    answered = {case["checkpoint"] for case, answer in pairs if answer and "error" not in answer}
    return f"{len(answered)} of {len(asked)}"


MEASURES = {
    "deployments that it has settings for": lambda pairs: share([bool(answer) for _, answer in pairs]),
    "of their checkpoints, answered": checkpoints_answered,
    "weights a rank: mean and worst error (figures)": weights_error,
    "cache bytes a token within 2%": tokens_right,
    "cache GiB a rank: mean and worst error (runs)": cache_error,
    "starts, and is wrongly refused": refused(lambda truth: truth == "started"),
    "too large, and is refused": refused(lambda truth: truth in TOO_LARGE),
    "has another cause, and is refused": refused(lambda truth: truth not in LOADS + TOO_LARGE),
}


def report(contest, corpus, details):
    cases = read_cases(corpus)
    answers = answers_of(contest, cases)
    if details:
        each = [case | {tool: given[at] for tool, given in answers.items()} for at, case in enumerate(cases)]
        details.write_text(json.dumps(each, indent=1))
    columns = [list(zip(cases, given, strict=True)) for given in answers.values()]
    print_table(["", *answers], [[name, *map(measure, columns)] for name, measure in MEASURES.items()])
