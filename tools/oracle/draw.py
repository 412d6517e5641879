"""Random deployments of a suite's models, and the folders that they name. Standard library only."""

import json
import random
import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from . import listing
from .listing import Tensor
from .suite import Case, checkpoint

Config = dict[str, Any]

# Seeds take these in turn. Each different one costs an import of vLLM, so there are few.
SETUPS = """
    0.26.0:h100-80gb  0.26.0:a100-80gb  0.26.0:t4    0.26.0:rtx-pro-6000  0.26.0:a100-80gb  0.36.0:h100-80gb
    0.36.0:a10g       0.36.0:a10g       0.36.0:b200  0.26.0:rtx-pro-6000  0.19.0:l4         0.19.0:l4
"""
TRAITS = {
    "any": "",
    "experts": r"experts\.|_moe\.|\.moe\.",
    "vision": r"vis(ion|ual)",
    "recurrent": r"A_log",
    "mtp": r"eh_proj|\bmtp\.",
}
QUANTIZED, DAMAGED, MISPLACED = 0.4, 0.07, 0.1
CHOICE = re.compile(r"<([^<>]*)>")
FOLDER = re.compile(r"@([\w.-]+)")


def without(pattern: str) -> Callable[[list[Tensor]], list[Tensor]]:
    return lambda tensors: [each for each in tensors if not re.search(pattern, each.name)]


def with_added_tokens(tensor: Tensor) -> Tensor:
    grows = re.search(r"(embed_tokens|embeddings|lm_head)\.weight$", tensor.name)
    return tensor._replace(shape=(tensor.shape[0] + 3, *tensor.shape[1:])) if grows else tensor


# What fine-tuning, merging and converting leave behind.
DAMAGES: dict[str, Callable[[list[Tensor]], list[Tensor]]] = {
    "no-head": without(r"lm_head"),
    "no-layer": without(r"layers\.2\."),
    "no-tower": without(r"vis(ion|ual)"),
    "no-mtp": without(r"eh_proj|\bmtp\."),
    "peft-prefix": lambda tensors: [each._replace(name=f"base_model.model.{each.name}") for each in tensors],
    "compiled-prefix": lambda tensors: [each._replace(name=f"_orig_mod.{each.name}") for each in tensors],
    "value-head": lambda tensors: [*tensors, Tensor("v_head.summary.weight", "BF16", (1, 2048))],
    "added-tokens": lambda tensors: list(map(with_added_tokens, tensors)),
}


class Draw(NamedTuple):
    seed: int
    release: str
    model: str
    damage: str
    device: str
    flags: str

    @property
    def devices(self) -> int:
        case = Case(self.model, self.device, self.flags)
        return case.size("-tp") * case.size("-pp") * case.size("-dp")

    def __str__(self) -> str:
        model = f"{self.model} ({self.damage})" if self.damage else self.model
        return f"{self.seed} {self.release} {model} on {self.device} {self.flags}"


def draw_flags(chance: random.Random, suite: Path, names: str) -> str:
    lines = [line.split("\t") for line in (suite / "random/flags.tsv").read_text().splitlines() if line[0] != "#"]
    weights = [int(weight) * (1 if re.search(TRAITS[trait], names) else MISPLACED) for weight, trait, _ in lines]
    count = chance.randint(1, 4)
    words: list[str] = []
    while count:
        template = chance.choices(lines, weights)[0][2]
        more = CHOICE.sub(lambda found: chance.choice(found[1].split("|")), template).split()
        flags = {word.replace("--no-", "--") for word in words if re.match(r"-\D", word)}
        if not flags & {word.replace("--no-", "--") for word in more}:
            words += more
            count -= 1
    return " ".join(words)


def draw(suite: Path, seed: int) -> Draw:
    chance = random.Random(seed)
    setups = SETUPS.split()
    release, device = setups[seed % len(setups)].split(":")
    folder = chance.choice(sorted((suite / "models").iterdir()))
    model, tensors = folder.name, listing.read(folder)
    names = " ".join(tensor.name for tensor in tensors)
    if chance.random() < QUANTIZED and "quantization_config" not in (folder / "config.json").read_text():
        schemes = [
            scheme
            for scheme in json.loads((suite / "schemes.json").read_text())
            if (scheme == "mxfp4") == (model == "gpt-oss") and ("experts" not in scheme or ".experts." in names)
        ]
        model += "+" + chance.choice(schemes)
    damage = ""
    if chance.random() < DAMAGED:
        damage = chance.choice([name for name, apply in DAMAGES.items() if apply(tensors) != tensors])
    return Draw(seed, release, model, damage, device, draw_flags(chance, suite, names))


def write_adapter(folder: Path, rank: int, tensors: list[Tensor]) -> None:
    """For every attention output projection, which nearly all families have."""
    parts = [
        Tensor(f"base_model.model.{name.removesuffix('.weight')}.lora_{part}.weight", "BF16", size)
        for name, _, shape in tensors
        if re.search(r"layers\.[01]\.\w+\.(o_proj|dense)\.weight$", name) and not re.search("vis|audio|mtp", name)
        for part, size in (("A", (rank, shape[1])), ("B", (shape[0], rank)))
    ]
    config = {"peft_type": "LORA", "r": rank, "lora_alpha": 16, "target_modules": ["o_proj", "dense"]}
    (folder / "adapter_config.json").write_text(json.dumps(config))
    listing.write_standin(folder / "adapter_model.safetensors", parts)


def write_eagle3(folder: Path, target: Config) -> None:
    hidden, vocabulary, heads, kv_heads, head, width, kept = (
        target["hidden_size"],
        target["vocab_size"],
        16,
        4,
        128,
        4096,
        8000,
    )
    config = {
        "architectures": ["LlamaForCausalLMEagle3"],
        "model_type": "llama",
        "torch_dtype": "bfloat16",
        "num_hidden_layers": 1,
        "hidden_size": hidden,
        "vocab_size": vocabulary,
        "draft_vocab_size": kept,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "head_dim": head,
        "intermediate_size": width,
        "max_position_embeddings": target.get("max_position_embeddings", 2048),
    }
    shapes = {
        "fc": (hidden, 3 * hidden),
        "lm_head": (kept, hidden),
        "midlayer.self_attn.q_proj": (heads * head, 2 * hidden),
        "midlayer.self_attn.o_proj": (hidden, heads * head),
        "midlayer.mlp.down_proj": (hidden, width),
        **{f"midlayer.self_attn.{part}_proj": (kv_heads * head, 2 * hidden) for part in "kv"},
        **{f"midlayer.mlp.{part}_proj": (width, hidden) for part in ("gate", "up")},
        **{f"midlayer.{name}": (hidden,) for name in ("hidden_norm", "input_layernorm", "post_attention_layernorm")},
        "norm": (hidden,),
    }
    tensors = [Tensor(f"{name}.weight", "BF16", shape) for name, shape in shapes.items()]
    (folder / "config.json").write_text(json.dumps(config))
    listing.write_standin(folder / "model.safetensors", [*tensors, Tensor("d2t", "I64", (kept,))])


def arguments(suite: Path, case: Draw, scratch: Path) -> list[str]:
    """The words after `vllm serve`. Writes the folders that they name under scratch, which is this case's alone."""
    model = checkpoint(suite, case.model, scratch, DAMAGES.get(case.damage, list))

    def write(found: re.Match[str]) -> str:
        name = found[1]
        if (suite / "models" / name).exists():
            return str(checkpoint(suite, name, scratch / "draft"))
        folder = scratch / name
        folder.mkdir()
        if name == "eagle3":
            config = json.loads((model / "config.json").read_text())
            write_eagle3(folder, config.get("text_config", config))
        else:
            source = suite / "models" / case.model.partition("+")[0]
            write_adapter(folder, int(name.removeprefix("adapter-")), listing.read(source))
        return str(folder)

    return [str(model), *(FOLDER.sub(write, word) for word in shlex.split(case.flags))]
