"""Times a suite of 1,000 witness rows against one repeated check, as a ratio within one run.
It also compares the suite's peak memory with and without two controls on each witness.

usage: witness.py LOADLINE [CHECKPOINT_FOLDER]

Without a folder it writes a sparse checkpoint of about 230,000 tensors. Exits 1 where the target is missed.
"""

import itertools
import json
import random
import statistics
import sys

import timing
from census import on_checkpoint

ROUNDS, ROWS = (1, 10) if timing.TINY else (7, 1000)
TARGET, MEMORY_TARGET = 50, 1.5
DEVICES = ("h100-80gb", "h200", "b200", "a100-80gb", "l40s", "gb10", "rtx-pro-6000")
SHAPES = ((1, 1), (1, 2), (1, 4), (1, 8), (2, 4), (2, 8), (4, 8))
RUNTIMES = (None, "vllm@0.19.0", "vllm@0.28.0", "vllm@0.35.0")
MORE = ({}, {"enable-expert-parallel": True}, {"kv-cache-dtype": "fp8"}, {"enforce-eager": True})


def deployments(folder):
    """All different: each of the parts below changes the fold's answer or its work."""
    parts = itertools.product(DEVICES, SHAPES, RUNTIMES, (4096, 32768, 131072), (0.85, 0.9, 0.95), MORE)
    for device, (hosts, each), runtime, context, share, more in random.Random(1).sample(list(parts), ROWS):
        options = {"tensor-parallel-size": each, "pipeline-parallel-size": hosts, "max-model-len": context}
        options |= {"gpu-memory-utilization": share, **more}
        yield {"model": str(folder), "on": f"{hosts}x{each}x{device}", "runtime": runtime, "options": options}


def write_suite(program, folder, scratch, env):
    """Each witness expects what `check --file` says of its row. It is block YAML, which is slower to read than JSON."""
    rows = list(deployments(folder))
    (scratch / "rows.json").write_text(json.dumps({"deployments": rows}))
    done = timing.run([program, "check", "--json", "--file", scratch / "rows.json"], env, exits=(10, 11, 21))
    lines, verdicts = ["witnesses:"], json.loads(done.output)["rows"]
    for number, (row, verdict) in enumerate(zip(rows, verdicts, strict=True)):
        expect = {"standing": verdict["standing"], "causes": sorted({cause["code"] for cause in verdict["causes"]})}
        expect["warnings"] = sorted({warning["code"] for warning in verdict["warnings"]})
        expect["figures"] = {"screen.budget_bytes": verdict["screen"]["budget_bytes"]}
        lines.append(f"  - name: row {number}")
        lines += [f"    {key}: {json.dumps(value)}" for key, value in (row | {"expect": expect}).items()]
    (scratch / "suite.yaml").write_text("\n".join(lines))
    return sum(verdict["standing"] == "refused-structurally" for verdict in verdicts)


def peak_with_controls(program, scratch, env):
    """Neither control need turn its witness red: each is folded all the same."""
    controls = '\n    controls: [{"on": "3xt4"}, {"runtime": "vllm@0.11.0"}]\n    expect:'
    (scratch / "controls.yaml").write_text((scratch / "suite.yaml").read_text().replace("\n    expect:", controls))
    return timing.run([program, "witness", scratch / "controls.yaml"], env, exits=(0, 31)).peak_mib


def main(program, folder, scratch):
    env = {"HOME": str(scratch), "LOADLINE_LEDGER": str(scratch / "ledger")}
    refused = write_suite(program, folder, scratch, env)
    checks, suites = [], []
    for _ in range(ROUNDS):
        check = [program, "check", str(folder), "--on", "8xh200", "--max-model-len", "32K"]
        checks += [timing.run(check, env, (10, 21)) for _ in range(3)]
        suites.append(timing.run([program, "witness", str(scratch / "suite.yaml")], env))
    print(f"{ROWS:,} rows, of which {refused} are refused; medians of {ROUNDS} rounds")
    ratios = []
    for at, clock in enumerate(("wall", "processor")):
        one, many = (statistics.median(times[at] for times in runs) for runs in (checks, suites))
        ratios.append(many / one)
        print(f"  {clock:10} check {one * 1000:6.1f} ms, suite {many * 1000:7.1f} ms, ratio {many / one:5.1f}")
    without, controlled = suites[0].peak_mib, peak_with_controls(program, scratch, env)
    print(f"  peak memory {without:.0f} MiB, and {controlled:.0f} MiB with the controls")
    fast = timing.meets("suite / check, the greater", max(ratios), most=TARGET)
    small = timing.meets("memory with controls / without", controlled / without, most=MEMORY_TARGET)
    return not (fast and small)


if __name__ == "__main__":
    sys.exit(on_checkpoint(main, __doc__))
