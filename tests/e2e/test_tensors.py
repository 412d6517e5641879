"""Checkpoints whose tensors are not those that vLLM's loader needs or knows."""

import json
import sys

from harness import ROOT, Case, codes, write_checkpoint

sys.path.insert(0, str(ROOT))
from tools.oracle import suite

OURS = {"tensor-missing", "tensor-unknown", "tensor-shape-mismatch", "weights-not-loaded", "pooling-needed"}
MISSING, UNKNOWN, SHAPE = "tensor-missing", "tensor-unknown", "tensor-shape-mismatch"
GARBAGE = "?weights-not-loaded"
MTP = ("--speculative-config", '{"method":"mtp","num_speculative_tokens":1}')


def without(*pieces):
    return lambda tensors: [tensor for tensor in tensors if not any(piece in tensor[0] for piece in pieces)]


def renamed(old, new):
    return lambda tensors: [(name.replace(old, new, 1), *rest) for name, *rest in tensors]


def adding(name):
    return lambda tensors: [*tensors, (name, "BF16", [1, 8])]


def stored(folder):
    with (folder / "model.safetensors").open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
    return [(name, tensor["dtype"], tensor["shape"]) for name, tensor in header.items() if "dtype" in tensor]


class Tensors(Case):
    def source(self, name):
        return suite.checkpoint(ROOT / "tests/oracle", name, self.home / "sources")

    def config(self, name):
        return json.loads((self.source(name) / "config.json").read_text())

    def changed(self, name, change=list, **config):
        folder = self.home / f"model{len(list(self.home.glob('model*')))}"
        settings = {key: value for key, value in (self.config(name) | config).items() if value is not ...}
        return write_checkpoint(folder, settings, change(stored(self.source(name))))

    def found(self, model, release, *flags):
        """The causes about tensors, and the warnings after a question mark."""
        row = self.check(model, "--on", "h200", "--runtime", f"vllm@{release}", *flags)
        warnings = [f"?{code}" for code in codes(row["warnings"]) if code in OURS]
        return " ".join([code for code in codes(row["causes"]) if code in OURS] + warnings)

    def test_a_missing_head_stops_only_the_releases_that_look_for_it(self):
        model = self.changed("llama", without("lm_head"))
        self.assertEqual(self.found(model, "0.20.0"), MISSING)
        self.assertEqual(self.found(model, "0.21.0"), GARBAGE)
        self.assertEqual(self.found(model, "0.20.0", "--quantization", "fp8"), GARBAGE)
        for flags in (("--load-format", "dummy"), ("--runner", "pooling"), ("--as", "config")):
            self.assertEqual(self.found(model, "0.20.0", *flags), "")
        self.assertEqual(self.found(self.changed("llama", without("lm_head"), tie_word_embeddings=True), "0.20.0"), "")

    def test_garbage_is_named_and_passes_the_gate_for_refusals(self):
        words = ("check", self.changed("llama", without("lm_head")), "--on", "h200", "--runtime", "vllm@0.26.0")
        (row,) = self.json(*words, "--fail-on", "refusal")["rows"]
        self.assertEqual(row["outlook"]["answer"], "unsure")
        self.assertIn("serve garbage", self.run_program(*words, exit=10).stdout)

    def test_what_a_layer_lacks(self):
        for name, piece, early, late in (
            ("llama", "layers.1.", MISSING, MISSING),
            ("llama", "layers.1.input_layernorm", MISSING, MISSING),
            ("llama", "model.norm", MISSING, MISSING),
            ("llama", "o_proj", MISSING, GARBAGE),
            ("llama", "layers.1.self_attn.k_proj", GARBAGE, GARBAGE),
            ("qwen2", ".bias", MISSING, GARBAGE),
            ("qwen3-moe", "experts.3.", GARBAGE, GARBAGE),
            ("llama+gptq", "layers.1.", GARBAGE, GARBAGE),
        ):
            with self.subTest(name=name, piece=piece):
                model = self.changed(name, without(piece))
                self.assertEqual((self.found(model, "0.19.0"), self.found(model, "0.26.0")), (early, late))
        self.assertEqual(self.found(self.changed("llama", attention_bias=True), "0.19.0"), MISSING)

    def test_a_missing_tower_is_mended_by_text_only_mode(self):
        for change in (without("visual."), renamed("model.visual.", "model.language_model.visual.")):
            model = self.changed("qwen3.5", change)
            self.assertEqual(self.found(model, "0.19.0"), MISSING)
            self.assertEqual(self.found(model, "0.19.0", "--language-model-only"), "")
        fixes = self.json("fix", model, "--on", "h200", "--runtime", "vllm@0.19.0", "--max-num-seqs", "8", exit=None)
        self.assertIn("--language-model-only", fixes["options"][0]["flags"])

    def test_mtp_layers_are_needed_only_when_they_are_asked_for(self):
        model = self.changed("qwen3.5", without("mtp."))
        self.assertEqual((self.found(model, "0.26.0"), self.found(model, "0.26.0", *MTP)), ("", MISSING))

    def test_names_that_the_class_does_not_have(self):
        for name, change, expected in (
            ("llama", renamed("", "base_model.model."), UNKNOWN),
            ("llama", renamed("", "_orig_mod."), UNKNOWN),
            ("llama", renamed("model.", "model.language_model."), UNKNOWN),
            ("llama", adding("v_head.summary.weight"), UNKNOWN),
            ("llama", adding("model.layers.0.self_attn.q_proj.lora_A.default.weight"), UNKNOWN),
            ("llama", adding("model.layers.0.self_attn.rotary_emb.inv_freq"), ""),
            ("qwen3-vl", renamed("model.language_model.", "model."), UNKNOWN),
            ("qwen3-vl", renamed("model.language_model.", "language_model.model."), ""),
        ):
            model = self.changed(name, change)
            for release in ("0.19.0", "0.36.0"):
                with self.subTest(model=model.name, release=release):
                    self.assertEqual(self.found(model, release), expected)

    def test_mistrals_own_names_are_not_held_to_the_class_of_config_json(self):
        model = self.changed("mistral3", renamed("language_model.model.embed_tokens", "tok_embeddings"))
        self.assertIn("tok_embeddings.weight", [name for name, *_ in stored(model)])
        self.assertEqual(self.found(model, "0.26.0"), "")

    def test_a_loader_that_skips_unknown_names_is_not_refused_for_them(self):
        model = self.changed("qwen3", adding("model.value_head.weight"))
        self.assertEqual((self.found(model, "0.19.0"), self.found(model, "0.26.0")), ("", UNKNOWN))
        for name in ("qwen3+gptq", "qwen3-moe+fp8-block"):
            self.assertEqual(self.found(self.changed(name, quantization_config=...), "0.19.0"), UNKNOWN)

    def test_a_bare_decoder_is_refused_once_it_is_known_to_generate(self):
        model = self.changed("qwen3", lambda tensors: renamed("model.", "")(without("lm_head")(tensors)))
        self.assertEqual(self.found(model, "0.26.0"), "?pooling-needed")
        self.assertEqual(self.found(model, "0.26.0", "--runner", "generate"), UNKNOWN)
        self.assertEqual(self.found(model, "0.26.0", "--runner", "pooling"), "")
        (model / "tokenizer.json").write_text("{}")
        self.assertEqual(self.found(model, "0.26.0"), UNKNOWN)

    def test_experts_in_a_layout_that_the_release_does_not_map(self):
        model = self.changed("gemma4-moe+nvfp4-mlp")
        self.assertEqual((self.found(model, "0.19.0"), self.found(model, "0.19.1")), (UNKNOWN, ""))

        def fused(tensors):
            firsts = [tensor for tensor in tensors if ".experts.0.down_proj" in tensor[0]]
            stacks = [
                (name.replace("0.down_proj.weight", "down_proj"), dtype, [8, *size]) for name, dtype, size in firsts
            ]
            return without(".experts.")(tensors) + stacks

        self.assertEqual(self.found(self.changed("glm-4.5", fused), "0.19.0"), UNKNOWN)
        model = self.changed("qwen3-moe", fused)
        self.assertEqual((self.found(model, "0.19.0"), self.found(model, "0.36.0")), (MISSING, ""))

    def test_a_quantization_config_that_disagrees_with_the_tensors(self):
        packed = self.config("llama+ct-int4")["quantization_config"]
        excluding = packed | {"ignore": [*packed["ignore"], "re:.*o_proj"]}
        for name, settings, expected in (
            ("llama+gptq", ..., UNKNOWN),
            ("qwen3-moe+fp8-block", ..., UNKNOWN),
            ("llama+gptq", packed, UNKNOWN),
            ("llama", packed, UNKNOWN),
            ("llama+ct-int4", excluding, UNKNOWN),
            ("llama+ct-int4", packed, ""),
            ("llama+gptq", self.config("llama+gptq")["quantization_config"] | {"bits": 8}, SHAPE),
        ):
            with self.subTest(name=name, settings=settings):
                self.assertEqual(self.found(self.changed(name, quantization_config=settings), "0.26.0"), expected)

    def test_an_mtp_layer_in_16_bits_must_be_excluded(self):
        layers = self.config("deepseek-v3")["num_hidden_layers"]
        for excluded, expected in ((layers, SHAPE), (layers + 1, "")):
            ignore = [f"model.layers.{layer}.*" for layer in range(excluded)]
            settings = {"quant_method": "modelopt", "quant_algo": "NVFP4", "group_size": 16, "ignore": ignore}
            model = self.changed("deepseek-v3", quantization_config=settings)
            self.assertEqual((self.found(model, "0.26.0"), self.found(model, "0.26.0", *MTP)), ("", expected))

    def test_sizes_that_contradict_the_config(self):
        config = self.config("llama")
        for key, change, expected in (
            ("vocab_size", 8, SHAPE),
            ("vocab_size", -8, SHAPE),
            ("intermediate_size", 64, SHAPE),
            ("intermediate_size", -64, GARBAGE),
            ("num_hidden_layers", -1, UNKNOWN),
        ):
            with self.subTest(key=key, change=change):
                self.assertEqual(self.found(self.changed("llama", **{key: config[key] + change}), "0.26.0"), expected)
