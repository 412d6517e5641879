"""Runs the real programs in a home folder of their own, on checkpoints that the tests make."""

import json
import math
import os
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
BIN = Path(os.environ.get("LOADLINE_BIN", ROOT / "build/release/bin"))
GIB = 2**30
WIDTH = {"I64": 8, "F32": 4, "I32": 4, "BF16": 2, "F16": 2, "I8": 1, "U8": 1, "F8_E4M3": 1, "F8_E8M0": 1, "BOOL": 1}
EXIT = {"admitted": 0, "calibration-required": 10, "modeling-required": 11}
EXIT |= {"measured-incompatible": 20, "refused-structurally": 21}
SANITIZER_EXIT = 99

needs_corpus = unittest.skipUnless((SHARED / "corpus").is_dir(), "skipped: ../shared/corpus is absent")


def size_of(tensor):
    """A tensor is (name, dtype, shape)."""
    return WIDTH[tensor[1]] * math.prod(tensor[2])


def header_of(tensors):
    header, end = {}, 0
    for tensor in tensors:
        header[tensor[0]] = {"dtype": tensor[1], "shape": tensor[2], "data_offsets": [end, end + size_of(tensor)]}
        end += size_of(tensor)
    return header


def write_shard(path, header):
    """A sparse file: a true header over zeros."""
    text = json.dumps(header).encode()
    with Path(path).open("wb") as out:
        out.write(struct.pack("<Q", len(text)) + text)
        out.truncate(8 + len(text) + max((t["data_offsets"][1] for t in header.values() if "dtype" in t), default=0))


def write_checkpoint(folder, config, tensors, shards=1):
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    if config is not None:
        (folder / "config.json").write_text(json.dumps(config))
    if shards == 1:
        write_shard(folder / "model.safetensors", header_of(tensors))
        return folder
    weight_map = {}
    for number in range(shards):
        name = f"model-{number + 1:05}-of-{shards:05}.safetensors"
        part = tensors[number * len(tensors) // shards : (number + 1) * len(tensors) // shards]
        write_shard(folder / name, header_of(part))
        weight_map |= {tensor[0]: name for tensor in part}
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": weight_map}))
    return folder


def plain(name, outputs, inputs):
    return [(f"{name}.weight", "BF16", [outputs, inputs])]


def nvfp4(name, outputs, inputs):
    return [
        (f"{name}.weight", "U8", [outputs, inputs // 2]),
        (f"{name}.weight_scale", "F8_E4M3", [outputs, inputs // 16]),
        (f"{name}.weight_scale_2", "F32", []),
        (f"{name}.input_scale", "F32", []),
    ]


def decoder(layers=2, hidden=256, heads=4, kv_heads=2, width=512, vocabulary=1024, experts=0, linear=plain, **more):
    """The config and tensors of a Llama or, with experts, a Qwen3-MoE. `linear` stores the MLPs or the experts."""
    size = hidden // heads
    config = {
        "architectures": ["Qwen3MoeForCausalLM" if experts else "LlamaForCausalLM"],
        "model_type": "qwen3_moe" if experts else "llama",
        "num_hidden_layers": layers,
        "hidden_size": hidden,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "intermediate_size": width,
        "vocab_size": vocabulary,
        "max_position_embeddings": 4096,
        "torch_dtype": "bfloat16",
        "tie_word_embeddings": False,
    }
    if experts:
        config |= {"num_experts": experts, "num_experts_per_tok": 2, "moe_intermediate_size": width}
    tensors = plain("model.embed_tokens", vocabulary, hidden)
    for layer in (f"model.layers.{n}" for n in range(layers)):
        tensors += [(f"{layer}.{norm}_layernorm.weight", "BF16", [hidden]) for norm in ("input", "post_attention")]
        for name, outputs in (("q", hidden), ("k", kv_heads * size), ("v", kv_heads * size), ("o", hidden)):
            tensors += plain(f"{layer}.self_attn.{name}_proj", outputs, hidden)
        tensors += plain(f"{layer}.mlp.gate", experts, hidden) if experts else []
        for mlp in [f"{layer}.mlp.experts.{n}" for n in range(experts)] or [f"{layer}.mlp"]:
            tensors += linear(f"{mlp}.gate_proj", width, hidden) + linear(f"{mlp}.up_proj", width, hidden)
            tensors += linear(f"{mlp}.down_proj", hidden, width)
    return config | more, [*tensors, ("model.norm.weight", "BF16", [hidden]), *plain("lm_head", vocabulary, hidden)]


def codes(items):
    return [item["code"] for item in items]


def question(row, name):
    return next(entry for entry in row["questions"] if entry["question"] == name)


class Case(unittest.TestCase):
    """Offline, unless a test points HF_ENDPOINT at a mock of its own."""

    maxDiff = None

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.home = Path(scratch.name).resolve()
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "LOADLINE_LEDGER": str(self.home / "ledger"),
            "HF_HUB_OFFLINE": "1",
            # GCC 12's leak checker misreads where glibc keeps a library's thread-local data, and can crash on it.
            "ASAN_OPTIONS": f"exitcode={SANITIZER_EXIT}:intercept_tls_get_addr=0",
            "UBSAN_OPTIONS": f"exitcode={SANITIZER_EXIT}",
        }

    def run_program(self, *words, program="loadline", exit=None, env=None, stdin=None):
        """`exit`, if given, is asserted. A variable set to None in `env` is unset."""
        merged = {name: str(value) for name, value in (self.env | (env or {})).items() if value is not None}
        command = [str(BIN / program), *map(str, words)]
        done = subprocess.run(
            command, env=merged, cwd=self.home, input=stdin or "", capture_output=True, text=True, timeout=300
        )
        self.assertTrue(0 <= done.returncode < SANITIZER_EXIT, f"{command} died: {done.returncode}\n{done.stderr}")
        if exit is not None:
            self.assertEqual(done.returncode, exit, f"{command}\n{done.stdout}\n{done.stderr}")
        return done

    def json(self, *words, exit=0, **how):
        at = words.index("--") if "--" in words else len(words)
        return json.loads(self.run_program(*words[:at], "--json", *words[at:], exit=exit, **how).stdout)

    def check(self, *words, **how):
        """The first row, once the exit code is seen to match the standing."""
        done = self.run_program("check", "--json", *words, **how)
        self.assertIn(done.returncode, EXIT.values(), done.stderr)
        verdict = json.loads(done.stdout)
        self.assertEqual(done.returncode, EXIT[verdict["standing"]])
        return verdict["rows"][0]

    def fails(self, *words, saying, exit=1, **how):
        """An error prints no result, and names its cause."""
        done = self.run_program(*words, exit=exit, **how)
        self.assertEqual(done.stdout, "")
        self.assertIn(saying, done.stderr)
        return done.stderr

    def records(self, kind=None):
        return [record for record in self.json("list")["records"] if kind in (None, record["kind"])]

    def model(self, name="model", shards=1, **shape):
        return write_checkpoint(self.home / name, *decoder(**shape), shards=shards)

    def file(self, name, content):
        """Text as it is; anything else as JSON, which is YAML too."""
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path
