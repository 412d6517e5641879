"""Shows that `check` holds 10,000 rows in under 256 MiB, and that its time grows linearly with them.

usage: rows.py LOADLINE

The rows are in our own format or are Kubernetes Deployments, and either share their options or have each their own.
Exits 1 where a run takes more memory than that, or ten times the rows take more than fifteen times the processor time.
"""

import itertools
import json
import os
import sys
import tempfile
from pathlib import Path

import timing
from census import generate

ROWS = 20 if timing.TINY else 10_000
MOST_MIB = 256
DEVICES = ("h100-80gb", "h200", "b200")


def flags(number: int, shared: bool) -> list[str]:
    return ["-tp", "2", "--max-model-len", str(2048 if shared else 1024 + number), "--max-num-seqs", "64"]


def own_row(number: int, shared: bool) -> str:
    row = {"name": f"chat-{number}", "model": "model", "on": f"2x{DEVICES[number % 3]}", "args": flags(number, shared)}
    return f"{'' if number else 'deployments:'}\n- {json.dumps(row)}"


def deployment(number: int, shared: bool) -> str:
    container = {
        "name": "vllm",
        "image": "vllm/vllm-openai:v0.19.0",
        "args": ["/model", *flags(number, shared)],
        "resources": {"limits": {"nvidia.com/gpu": 2}},
    }
    metadata = {"name": f"chat-{number}", "namespace": "prod", "annotations": {"loadline/on": DEVICES[number % 3]}}
    spec = {"template": {"spec": {"containers": [container]}}}
    return f"---\n{json.dumps({'apiVersion': 'apps/v1', 'kind': 'Deployment', 'metadata': metadata, 'spec': spec})}\n"


def check(program: str, scratch: Path, kind: str, shared: bool, form: str, rows: int) -> timing.Run:
    with (scratch / "rows.yaml").open("w") as file:
        file.writelines((own_row if kind == "ours" else deployment)(number, shared) for number in range(rows))
    words = [program, "check", "--file", "rows.yaml", "--runtime", "vllm@0.19.0", "--mount", "/model=model"]
    # The output stays out of this process, whose own peak would count as the next child's.
    command = ["sh", "-c", 'exec "$@" > verdict', "sh", *words, *(["--json"] if form == "json" else [])]
    done = timing.run(command, {"HOME": str(scratch), "PATH": os.environ["PATH"]}, (10, 21), cwd=scratch)
    with (scratch / "verdict").open() as verdict:
        judged = sum("weights_bytes" in line if form == "json" else "  weights " in line for line in verdict)
    if judged < rows:
        sys.exit(f"not all of the {rows} rows were judged")
    return done


def main(program: str, scratch: Path) -> bool:
    generate(scratch / "model", 4, 8, 2)
    check(program, scratch, "ours", True, "text", 1)  # reads the checkpoint
    held = []
    for kind, shared, form in itertools.product(("ours", "kubernetes"), (True, False), ("text", "json")):
        few, many = (check(program, scratch, kind, shared, form, rows) for rows in (ROWS // 10, ROWS))
        options = "shared" if shared else "own"
        print(f"{ROWS:,} rows, {kind}, {options} options, {form}: {many.processor:.1f} s of processor")
        held.append(timing.meets("peak MiB", many.peak_mib, most=MOST_MIB))
        held.append(timing.meets("processor time / a tenth of the rows", many.processor / few.processor, most=15))
    return not all(held)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(main(os.path.abspath(sys.argv[1]), Path(temporary)))
