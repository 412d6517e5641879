"""Small checkpoints that a real vLLM serves: the oracle's listings over zeros, with a tokenizer of single bytes."""

import json
import shutil
import sys

from harness import ROOT, header_of, write_shard

sys.path.insert(0, str(ROOT))
from tools.oracle import listing

TEMPLATE = "{% for message in messages %}{{ message.content }}{% endfor %}"


def byte_tokenizer():
    """Byte-level BPE spells each byte that is not printable as a character from U+0100 on."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    letters = [*map(chr, printable), *(chr(256 + at) for at in range(256 - len(printable))), "<eos>"]
    level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    model = {"type": "BPE", "vocab": {letter: at for at, letter in enumerate(letters)}, "merges": []}
    return {"version": "1.0", "added_tokens": [], "pre_tokenizer": level, "decoder": level, "model": model}


def write_model(folder, family, rename=str, **config):
    source = ROOT / "tests/oracle/models" / family
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    tensors = [tensor._replace(name=rename(tensor.name)) for tensor in listing.read(source)]
    listing.write_standin(folder / "model.safetensors", tensors)
    for name, content in {
        "config.json": json.loads((source / "config.json").read_text()) | config,
        "tokenizer.json": byte_tokenizer(),
        "tokenizer_config.json": {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "<eos>"},
        "generation_config.json": {"temperature": 0.7},
    }.items():
        (folder / name).write_text(json.dumps(content))
    (folder / "chat_template.jinja").write_text(TEMPLATE)
    return folder


def write_adapter(folder, model, rank=8):
    """A LoRA adapter for the first layer's query projection."""
    config = json.loads((model / "config.json").read_text())
    name = "base_model.model.model.layers.0.self_attn.q_proj"
    shapes = {"A": [rank, config["hidden_size"]], "B": [config["num_attention_heads"] * config["head_dim"], rank]}
    folder.mkdir(parents=True, exist_ok=True)
    tensors = [(f"{name}.lora_{part}.weight", "BF16", shape) for part, shape in shapes.items()]
    write_shard(folder / "adapter_model.safetensors", header_of(tensors))
    settings = {"peft_type": "LORA", "r": rank, "lora_alpha": 16, "target_modules": ["q_proj"]}
    (folder / "adapter_config.json").write_text(json.dumps(settings))
    return folder
