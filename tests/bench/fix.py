"""Shows that `fix` takes at most 5 checks' time.

usage: fix.py LOADLINE [CHECKPOINT...]

A check that fails searches for a fix itself, so the measure is a check that does not: of the deployment that the
first fix gives. The checkpoints' headers are in the ledger already, which makes that check as short as it can be.
Without a CHECKPOINT it makes two, one with 232,000 tensors. Exits 1 where the ratio of processor times is above 5.
"""

import json
import os
import statistics
import sys
import tempfile
from pathlib import Path

import timing
from census import generate, harness

ROUNDS = 1 if timing.TINY else 15
ASKED = (("rtx-4090",), ("h100-80gb",), ("3xh200", "--max-model-len", "131072"), ("8xh100", "-tp", "1"))
RUNTIMES = ((), ("--runtime", "vllm@0.19.0"), ("--runtime", "vllm@0.35.0"))


def compare(program: str, scratch: Path, model: Path, asked: tuple[str, ...], runtime: tuple[str, ...]) -> bool:
    def run(*words: str) -> timing.Run:
        env = {"HOME": str(scratch), "PATH": os.environ["PATH"]}
        return timing.run([program, words[0], model, "--json", *runtime, "--on", *words[1:]], env, (0, 10, 21))

    options = json.loads(run("fix", *asked).output)["options"]
    if not options:
        return True
    fixed = (options[0]["on"], *options[0]["flags"])
    rounds = [(run("check", *fixed), run("check", *asked), run("fix", *asked)) for _ in range(ROUNDS)]
    plain, failing, fix = (statistics.median(each.processor for each in runs) for runs in zip(*rounds, strict=True))
    print(f"{model.name} --on {' '.join(asked + runtime)}: a check takes {plain * 1000:.1f} ms")
    print(f"  {'check that finds a fix / check':44} {failing / plain:8.3f}")
    return timing.meets(f"fix with {len(options)} options / check", fix / plain, most=5)


def main(program: str, scratch: Path, models: list[Path]) -> bool:
    if not models:
        models = [scratch / "dense-8b", scratch / "experts"]
        shape = harness.decoder(32, 4096, 32, 8, 14336, 128256, max_position_embeddings=131072)
        harness.write_checkpoint(models[0], *shape)
        generate(models[1], *((4, 8, 2) if timing.TINY else ()))
    cases = [(model, asked, runtime) for model in models for asked in ASKED for runtime in RUNTIMES]
    return all([compare(program, scratch, *case) for case in cases[: 1 if timing.TINY else None]])


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(not main(sys.argv[1], Path(folder), [Path(path).resolve() for path in sys.argv[2:]]))
