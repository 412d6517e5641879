"""A suite: models, the deployments to try, and what each engine's releases did with them.

models/NAME/       config.json and tensors.tsv, perhaps hf_quant_config.json
schemes.json       quantization configs; the model `NAME+SCHEME` is NAME saved with that one
cases.tsv          model, device, vLLM's flags
sglang-cases.tsv   the same for SGLang
ENGINE-RELEASE.jsonl  one Outcome a line
"""

import json
import shlex
import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from . import listing
from .quantize import naming_routers, quantize

CASES = {"vllm": "cases.tsv", "sglang": "sglang-cases.tsv"}
CAPABILITY = {
    "t4": 75,
    "a100-80gb": 80,
    "a10g": 86,
    "l4": 89,
    "h100-80gb": 90,
    "h200": 90,
    "b200": 100,
    "rtx-pro-6000": 120,
}


@dataclass(frozen=True, order=True)
class Case:
    model: str
    device: str
    flags: str

    def size(self, flag: str) -> int:
        words = shlex.split(self.flags.replace("--tp-size", "-tp").replace("--pp-size", "-pp"))
        return int(words[words.index(flag) + 1]) if flag in words else 1

    def __str__(self) -> str:
        return f"{self.model} on {self.device} {self.flags}".strip()


@dataclass
class Outcome:
    """`weights` and `tensors` have, for each pipeline stage, the bytes of its first rank and, under EP, its last."""

    case: Case
    weights: list[list[int]] = field(default_factory=list)  # as vLLM reports them if no freed block is reused
    tensors: list[list[int]] = field(default_factory=list)  # without the allocator's rounding
    context_bytes: int | None = None
    unprocessed: str | None = None  # why the weights could not be brought into their kernels' format
    refusal: str | None = None  # the engine's own exception
    failure: str | None = None  # the oracle's fault: nothing is known


def read_cases(suite: Path, engine: str = "vllm") -> list[Case]:
    lines = (suite / CASES[engine]).read_text().splitlines()
    return [Case(*[*line.split("\t"), ""][:3]) for line in lines if line and not line.startswith("#")]


def releases(suite: Path, engine: str = "vllm") -> list[str]:
    return sorted(path.stem.removeprefix(f"{engine}-") for path in suite.glob(f"{engine}-*.jsonl"))


def read_outcomes(suite: Path, release: str, engine: str = "vllm") -> list[Outcome]:
    path = suite / f"{engine}-{release}.jsonl"
    rows = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
    return [Outcome(**row | {"case": Case(*row["case"])}) for row in rows]


def write_outcomes(suite: Path, release: str, outcomes: list[Outcome], engine: str = "vllm") -> None:
    lines = []
    for outcome in sorted(outcomes, key=lambda each: each.case):
        row = asdict(outcome) | {"case": list(asdict(outcome.case).values())}
        lines.append(json.dumps({key: value for key, value in row.items() if value}) + "\n")
    (suite / f"{engine}-{release}.jsonl").write_text("".join(lines))


def checkpoint(
    suite: Path, model: str, scratch: Path, damage: Callable[[list[listing.Tensor]], list[listing.Tensor]] = list
) -> Path:
    """Writes the model's stand-in under scratch, once."""
    folder = scratch / model
    if folder.exists():
        return folder
    name, _, scheme = model.partition("+")
    source = suite / "models" / name
    config, tensors = json.loads((source / "config.json").read_text()), listing.read(source)
    config.pop("auto_map", None)  # a stand-in holds no code
    if scheme:
        chosen = naming_routers(json.loads((suite / "schemes.json").read_text())[scheme], tensors)
        config["quantization_config"] = chosen
        tensors = quantize(tensors, chosen, config.get("text_config", config)["hidden_size"])
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(config))
    if (source / "hf_quant_config.json").exists():
        shutil.copyfile(source / "hf_quant_config.json", folder / "hf_quant_config.json")
    listing.write_standin(folder / "model.safetensors", damage(tensors))
    return folder
