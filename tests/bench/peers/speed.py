"""The time and memory of each tool's first answer."""

import shutil
import statistics
import sys

import timing
from ask import vramscout_arguments
from contest import print_table

GOAL = 10
DENSE = "qwen3-8b"
SIZES = {DENSE: 1, "qwen3-30b-a3b": 1, "glm-5.3-nvfp4": 8}  # each one's count of H200s
EXITS = (0, 10)


def commands_of(contest, checkpoint):
    """By tool and place. A tool that is missing cannot answer from there."""
    count, folder = SIZES[checkpoint], contest.folder(checkpoint)
    case = {"checkpoint": checkpoint, "count": count, "device": "h200", "runtime": "vllm@0.28.0"}
    case["flags"] = "--max-model-len 32768"
    question = contest.question(case, contest.row(case, contest.new_home()))
    vramscout = contest.environments / "vramscout/bin/vramscout"
    commands = {("Loadline", "folder"): contest.check(case, folder)}
    commands |= {(peer, "folder"): contest.ask(peer, [question]) for peer in ("hf-mem", "kvfit", "aiconfigurator")}
    if checkpoint == DENSE:
        commands["vramscout", "folder"] = [vramscout, *vramscout_arguments(question, question["folder"])]
    commands["Loadline", "Hub"] = contest.check(case, question["repository"])
    commands["vramscout", "Hub"] = [vramscout, *vramscout_arguments(question, question["repository"])]
    return commands


def peak_mib(contest, command):
    """GNU time stands between, because a child's peak starts from its parent's."""
    env = contest.new_home()
    figure = contest.scratch / "peak"
    done = timing.run([shutil.which("time"), "--quiet", "-f", "%M", "-o", figure, *command], env, EXITS)
    if '"error":' in done.output:
        sys.exit(f"a tool that is timed gave no answer: {done.output}")
    return int(figure.read_text()) / 1024


def measure(contest, checkpoint, rounds):
    """Median seconds of the clock and of the processor, and the peak, from a run that also fills the page cache."""
    commands = commands_of(contest, checkpoint)
    peaks = {key: peak_mib(contest, command) for key, command in commands.items()}
    runs = {key: [] for key in commands}
    for _ in range(rounds):
        for key, command in commands.items():
            runs[key].append(timing.run(command, contest.new_home(), EXITS))
    return {
        key: timing.Run(*(statistics.median(run[at] for run in each) for at in (0, 1)), peaks[key], "")
        for key, each in runs.items()
    }


def cell(column, tool, place):
    if not (run := column.get((tool, place))):
        return ""
    ratio = "" if tool == "Loadline" else f"**{run.seconds / column['Loadline', place].seconds:.1f}x** "
    return f"{ratio}{run.seconds * 1000:,.0f} ({run.processor * 1000:,.0f}) ms, {run.peak_mib:.0f} MiB"


def report(contest, rounds):
    """Whether the goal is met."""
    columns = [measure(contest, checkpoint, rounds) for checkpoint in SIZES]
    rows = [[f"{tool}, {place}", *(cell(column, tool, place) for column in columns)] for tool, place in columns[0]]
    print_table(["", *SIZES], rows)
    ratios = [
        run.seconds / column["Loadline", place].seconds
        for column in columns
        for (tool, place), run in column.items()
        if tool != "Loadline"
    ]
    met = sum(ratio >= GOAL for ratio in ratios)
    print(f"Medians of {rounds} rounds. The goal of {GOAL}x is met in {met} of {len(ratios)} cells.")
    return met == len(ratios)
