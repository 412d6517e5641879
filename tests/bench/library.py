"""The library: a warm check from Python against starting the command, and eight threads that make 10,000 checks.

usage: library.py BUILD_FOLDER [THREADS_PROGRAM]

THREADS_PROGRAM is tests/bench/threads.c from another build, such as one with ThreadSanitizer. Exits 1 where a target is
missed.
"""

import json
import os
import statistics
import sys
import time
from pathlib import Path

import timing

BUILD = Path(sys.argv[1]).resolve()
os.environ["LOADLINE_BIN"] = str(BUILD / "bin")
sys.path[:0] = [str(Path(__file__).resolve().parents[1] / "e2e"), str(BUILD / "python")]
import loadline  # noqa: E402
from test_admission import FILES, LaunchCase  # noqa: E402
from test_python import AT, POD  # noqa: E402

ROUNDS, IN_A_ROW, CHECKS = (1, 2, 80) if timing.TINY else (20, 10, 10_000)


def warm_against_command(case, name, exit_code, model, **asked):
    command = [BUILD / "bin/loadline", "check", model, "--json", *(f"--{key}={value}" for key, value in asked.items())]
    started, warm = [], []
    for _ in range(ROUNDS):
        started += [timing.run(command, env=case.env, exits=(exit_code,)).seconds for _ in range(IN_A_ROW)]
        for _ in range(IN_A_ROW):
            start = time.perf_counter()
            verdict = loadline.check(model, **asked)
            warm.append(time.perf_counter() - start)
            case.assertEqual(verdict.exit_code, exit_code)
    slow, fast = statistics.median(started), statistics.median(warm)
    print(f"{name}: the command {slow * 1000:.2f} ms, Python {fast * 1000:.2f} ms")
    return timing.meets("command / warm call", slow / fast, least=5)


def threads(case, program, large):
    options = {"search": True, "read_paths": True, "write_records": True, "environment": case.env}
    small = str(case.folder)
    requests = [
        {"model": small, "on": "h100", "runtime": FILES},
        {"model": str(large), "on": "2xl40s", "runtime": "vllm@0.19.0", "fail_on": "refusal"},
        {"command": [f"python3 -m sglang.launch_server --model-path {small}"], "on": "h100"},
        {"texts": {"pod.yaml": POD}, "mounts": {"/models/chat": small}, "on": "h100", "trust_tags": True},
    ]
    words = [json.dumps(each) for each in (options, *(request | {"at": AT} for request in requests))]
    done = timing.run([program, 8, CHECKS, *words], env={"TSAN_OPTIONS": "halt_on_error=1"})
    memory = [int(line.split()[1]) / 2**20 for line in done.output.splitlines()]
    print(f"{CHECKS:,} checks on 8 threads: {done.seconds:.1f} s; MiB after each tenth:", *map(round, memory))
    return timing.meets("memory, the last half / the first half", max(memory[5:]) / max(memory[:5]), most=1.1)


def main():
    case = LaunchCase()
    case.setUp()
    try:
        os.chdir(case.home)
        os.environ.update(case.env)
        case.launch()
        large = case.model("8b", 4, layers=32, hidden=4096, heads=32, kv_heads=8, width=14336, vocabulary=128256)
        case.json("census", large)
        met = [
            warm_against_command(case, "a Llama of 8B, with a forecast", 10, large, on="h100", runtime="vllm@0.19.0"),
            warm_against_command(case, "an admitted deployment", 0, case.folder, on="h100", runtime=FILES),
            threads(case, PROGRAM, large),
        ]
    finally:
        case.doCleanups()
    return 0 if all(met) else 1


PROGRAM = Path(sys.argv[2]).resolve() if len(sys.argv) > 2 else BUILD / "tests/threads"
sys.exit(main())
