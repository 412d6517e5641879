"""Shows every answer that differs between two builds, for a change that should alter none.

    python3 tools/compare_answers.py OLD_PROGRAM NEW_PROGRAM

It asks `check`, `plan`, `explain` and `census` about the examples and the oracle's cases, in text and in JSON. Both
programs read one ledger at one moment, so record ids agree, and only the digest of the rules is masked.
"""

import difflib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))
from tools.oracle import suite  # noqa: E402

ORACLE = ROOT / "tests/oracle"
MOMENT = ["--at", "2100-01-01T00:00:00Z"]
MOST_LINES_SHOWN = 40
RULES_DIGEST = re.compile(r'("rules": \{[^}]*"sha256": "|the rules of Loadline [\d.]+\s+\()\w+')
OTHER_SETUPS = (
    "--on h100-80gb",
    "--on 2xh100-80gb --runtime sglang@0.5.2",
    "--on 2xh100-80gb -- python3 -m sglang.launch_server --tp 2 --mem-fraction-static 0.8 --context-length 4096",
    "--on t4 --trust-tags -- docker run --gpus all -e VLLM_USE_V1=0 vllm/vllm-openai:v0.10.2 --dtype bfloat16",
    "--on cpu -- llama-server -c 4096 -ngl 0",
)


def oracle_file(release: str, scratch: Path) -> Path:
    rows = [
        {
            "model": str(suite.checkpoint(ORACLE, case.model, scratch)),
            "on": f"{case.size('-tp') * case.size('-pp') * case.size('-dp')}x{case.device}",
            "args": shlex.split(case.flags),
        }
        for case in (outcome.case for outcome in suite.read_outcomes(ORACLE, release))
    ]
    file = scratch / f"{release}.json"
    file.write_text(json.dumps({"deployments": rows}))
    return file


def questions(scratch: Path) -> Iterator[list[str]]:
    deployments = [["--file", str(ROOT / "examples" / name)] for name in ("glm-5.3-on-gb10/deployments.yaml", "ci")]
    for release in suite.releases(ORACLE):
        deployments.append(["--file", str(oracle_file(release, scratch)), "--runtime", f"vllm@{release}"])
    for name in sorted(path.name for path in (ORACLE / "models").iterdir())[::6]:
        model = str(suite.checkpoint(ORACLE, name, scratch))
        deployments += [[model, *shlex.split(setup)] for setup in OTHER_SETUPS]
        yield ["census", model]
        yield ["plan", model, *MOMENT]
        yield ["plan", model, *MOMENT, "--on", "l4", "--max-model-len", "2048", "--concurrency", "8"]
    for arguments in deployments:
        yield ["check", *MOMENT, *arguments]
        yield ["explain", *MOMENT, *arguments]


def answer(program: str, words: list[str], scratch: Path) -> list[str]:
    environment = {"PATH": os.environ["PATH"], "HOME": str(scratch), "HF_HUB_OFFLINE": "1"}
    done = subprocess.run([program, *words], cwd=scratch, env=environment, capture_output=True, text=True, check=False)
    text = RULES_DIGEST.sub(r"\1", done.stdout)
    return [f"exit {done.returncode}", *text.splitlines(), *done.stderr.splitlines()]


def main(old: str, new: str) -> int:
    asked = changed = 0
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        for command, *arguments in questions(scratch):
            answer(old, [command, *arguments], scratch)  # the first time, it also records the checkpoint
            for words in ([command, *arguments], [command, "--json", *arguments]):
                before, after = answer(old, words, scratch), answer(new, words, scratch)
                asked += 1
                if before != after:
                    changed += 1
                    lines = list(difflib.unified_diff(before, after, "old", "new", lineterm="", n=1))
                    print(shlex.join(words), *lines[:MOST_LINES_SHOWN], sep="\n")
    print(f"{changed} of {asked} answers changed")
    return 1 if changed else 0


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    sys.exit(main(*(os.path.abspath(path) for path in sys.argv[1:])))
