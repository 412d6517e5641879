"""config.json as people have it: the real ones of the corpus, odd spellings, and the limits."""

import gzip
import json
import re
import shutil

from config_reading import RELEASE, read
from harness import SHARED, Case, codes, decoder, needs_corpus, write_checkpoint

FP8 = {"quant_method": "fp8"}
# The first two are names that no vLLM release registers.
WITHOUT_A_LAW = {
    "MiniMaxM3ForCausalLM",
    "Step3p7FlashForCausalLM",
    "MllamaForConditionalGeneration",
}


def figure(row, pattern):
    """The number in the one cause or warning that has this wording."""
    (found,) = [match[1] for item in row["causes"] + row["warnings"] if (match := re.search(pattern, item["text"]))]
    return int(found.replace(",", ""))


class Rows(Case):
    def rows(self, deployments, *flags):
        file = self.file("rows.json", {"deployments": deployments})
        return self.json("check", "--file", file, *flags, exit=None)["rows"]


@needs_corpus
class RealConfigs(Rows):
    def stand_in(self, source, reading):
        """The real config files over the fewest tensors that show each layer, and its experts."""
        tensors = [("model.embed_tokens.weight", "BF16", [64, reading.hidden])]
        tensors += [(f"model.layers.{n}.input_layernorm.weight", "BF16", [8]) for n in range(reading.layers)]
        if reading.experts:
            tensors += [("model.layers.3.mlp.experts.down_proj", "BF16", [reading.experts, reading.hidden, 64])]
        folder = write_checkpoint(self.home / source.name, None, tensors)
        shutil.copy(source / "config.json", folder)
        for side in source.glob("hf_quant_config.json*"):
            content = gzip.decompress(side.read_bytes()) if side.suffix == ".gz" else side.read_bytes()
            (folder / "hf_quant_config.json").write_bytes(content)
        return str(folder)

    def test_each_is_read_as_vllm_reads_it_and_none_is_refused(self):
        sources = sorted(path.parent for path in (SHARED / "corpus/configs").glob("*/config.json"))
        self.assertGreaterEqual(len(sources), 121)
        configs = [json.loads((source / "config.json").read_text()) for source in sources]
        readings = [read(config) for config in configs]
        models = [self.stand_in(*pair) for pair in zip(sources, readings, strict=True)]
        flags = ["--max-model-len", "2048", "--load-format", "dummy"]  # so few tensors would not load
        short = [{"model": model, "on": "h200", "args": flags} for model in models]
        # Each of these is wrong for every model, and the cause names what the config says.
        wrong = ["--max-model-len", "1G", "--env", "VLLM_PP_LAYER_PARTITION=1"]
        # bfloat16 keeps a checkpoint's own fp8 cache out of the figure; DeepSeek V4 has no other.
        wide = [[] if "compress_ratios" in config else ["--kv-cache-dtype", "bfloat16"] for config in configs]
        asked = [{"model": model, "on": "101xh200"} for model in models]
        sized = [row | {"args": row["args"] + more} for row, more in zip(short, wide, strict=True)]
        answers = zip(
            self.rows(short),
            self.rows(sized, "--runtime", f"vllm@{RELEASE}", "--allow-deprecated-quantization"),
            self.rows(asked, "--runtime", f"vllm@{RELEASE}", *wrong),
            strict=True,
        )
        unplaced = set()
        for model, config, reading, (anywhere, fitting, refused) in zip(
            models, configs, readings, answers, strict=True
        ):
            with self.subTest(model=model):
                for row in (anywhere, fitting):
                    self.assertEqual(row["causes"], [])
                    self.assertFalse({"config-contradicts-weights", "layers-absent"} & set(codes(row["warnings"])))
                if reading.experts:
                    self.assertEqual(self.json("census", model)["experts"]["count"], reading.experts)
                if not anywhere["placement"]:
                    unplaced.add(config["architectures"][0])
                    continue
                self.assertEqual(figure(refused, r"The (\d+) attention heads"), reading.heads)
                self.assertEqual(figure(refused, r"model's limit of ([\d,]+)"), reading.limit)
                if config["model_type"] == "deepseek_ref":  # SGLang's own, which vLLM cannot read
                    self.assertIn("cache-not-modelled", codes(fitting["warnings"]))
                    continue
                self.assertEqual(fitting["cache"]["bytes_per_token"], reading.token_bytes)
                self.assertEqual(figure(refused, r"adding up to the (\d+) layers"), reading.layers)
        self.assertEqual(unplaced, WITHOUT_A_LAW)


class Spellings(Rows):
    def answers(self, tensors, *texts):
        """What the laws make of each config, on a topology where every size shows."""
        deployments = []
        for number, text in enumerate(texts):
            self.file(f"m{number}/config.json", text)
            model = write_checkpoint(self.home / f"m{number}", None, tensors)
            deployments.append({"model": str(model), "on": "8xl4", "args": ["--max-model-len", "64K"]})
        rows = self.rows(deployments, "--runtime", "vllm@0.19.0")
        return [
            (
                [c["text"] for c in row["causes"]],
                row["placement"],
                row["cache"],
                row["screen"]["payload_bytes_per_rank"],
            )
            for row in rows
        ]

    def test_other_ways_to_write_one_config_give_one_answer(self):
        config, tensors = decoder(experts=4, mlp_only_layers=[], rope_scaling={"rope_type": "linear", "factor": 2})
        plain = json.dumps(config)
        sizes = {key: value for key, value in config.items() if key != "architectures"}
        renamed = {"num_experts": "num_local_experts", "torch_dtype": "dtype", "rope_scaling": "rope_parameters"}
        ways = {
            "nested": {"architectures": config["architectures"], "model_type": "qwen3_moe", "text_config": sizes},
            "nulls": config | dict.fromkeys(["head_dim", "sliding_window", "quantization_config", "text_config"]),
            "floats": {key: float(value) if type(value) is int else value for key, value in config.items()},
            "exponents": plain.replace("4096", "4.096e3"),
            "not finite": plain[:-1] + ', "time_step_limit": [0, Infinity], "a": NaN, "b": -Infinity}',
            "huge integer": plain[:-1] + f', "seed": {10**30}}}',
            "repeated keys": '{"num_hidden_layers": 9, "num_attention_heads": 8, ' + plain[1:],
            "other names": {renamed.get(key, key): value for key, value in config.items()},
            "older rope key": config | {"rope_scaling": {"type": "linear", "factor": 2.0}},
            "listed layers": config | {"layer_types": ["full_attention"] * 2, "moe_layer_freq": [True, 1.0]},
        }
        expected, *found = self.answers(tensors, plain, *ways.values())
        self.assertIn("The context, 65,536, is above the model's limit of 8,192", " ".join(expected[0]))
        self.assertEqual(expected[2]["bytes_per_token"], 2 * 2 * 64 * 2)
        self.assertEqual(dict(zip(ways, found, strict=True)), dict.fromkeys(ways, expected))

    def test_a_quantization_config_has_several_spellings_too(self):
        def read_as(name, **quantization):
            return self.json("census", self.model(name, quantization_config=quantization))["quantization"]

        gptq = read_as("a", quant_method="gptq", bits=4, group_size=64)
        self.assertEqual(read_as("b", quant_method="GPTQ", bits=4.0, group_size=64.0), gptq)
        self.assertNotEqual(read_as("c", quant_method="gptq", bits=4, group_size=32), gptq)
        nvfp4 = read_as("d", quant_method="modelopt", quant_algo="NVFP4", group_size=32)
        self.assertEqual(read_as("e", quantization={"quant_algo": "nvfp4", "group_size": "32"}), nvfp4)

    def test_a_size_in_quotes_is_named_wherever_it_stands(self):
        for number, (more, key) in enumerate(
            [
                ({"text_config": {"num_hidden_layers": "2"}}, "num_hidden_layers"),
                ({"rope_scaling": {"rope_type": "yarn", "factor": "4.0"}}, "factor"),
            ]
        ):
            self.fails("check", self.model(f"m{number}", **more), "--on", "l4", saying=f"has {key} as the text")
        self.assertEqual(self.check(self.model(model_size="7", scale_factor="1.5"), "--on", "l4")["causes"], [])

    def test_weights_without_one_fail_a_gate_unless_a_flag_names_it(self):
        asked = (
            "check",
            write_checkpoint(self.home / "bare", None, decoder()[1]),
            "--on",
            "l4",
            "--fail-on",
            "refusal",
        )
        self.run_program(*asked, exit=10)
        self.run_program(*asked, "--hf-config-path", "org/name", exit=0)

    def test_a_default_of_transformers_is_no_limit_where_vllm_has_its_own_class(self):
        config, tensors = decoder(model_type="step3p5", architectures=["Step3p5ForCausalLM"], max_seq_len=262144)
        del config["max_position_embeddings"]
        asked = (write_checkpoint(self.home / "step", config, tensors), "--on", "h200", "--runtime", "vllm@0.28.0")
        for length, limited in ((262144, False), (262145, True)):
            row = self.check(*asked, "--max-model-len", length)
            self.assertEqual("context-above-model-limit" in codes(row["causes"] + row["warnings"]), limited)


class Limits(Case):
    def test_a_count_above_its_limit_is_an_error_that_names_both(self):
        cases = {
            "1,000,000,000,000 layers, and the limit is 4,096": {"num_hidden_layers": 1e12},
            "4,097 draft layers": {"num_nextn_predict_layers": 4097},
            "65,537 experts in a layer, and the limit is 65,536": {"num_local_experts": 65537},
            "4,097 entries in mlp_only_layers": {"mlp_only_layers": list(range(4097))},
            "4,097 entries in hybrid_override_pattern": {"hybrid_override_pattern": "M" * 4097},
            "ignore, entry 2049: more than the limit of 2,048 patterns": {"ignore": ["a*"] * 2049},
            "longer than the limit of 4,096 bytes": {"ignore": ["re:" + "a" * 4096]},
            "entry 2: the expression '(.*)*(.*)*\\d$' takes more than 20,000 steps": {
                "ignore": ["a", r"re:(.*)*(.*)*\d$"]
            },
        }
        for number, (saying, more) in enumerate(cases.items()):
            more = {"quantization_config": FP8 | more} if "ignore" in more else more
            self.fails("check", self.model(f"m{number}", **more), "--on", "l4", saying=saying)

    def test_each_way_to_exempt_a_module_keeps_it_wide(self):
        def floor(name, *ignored):
            model = self.model(name, quantization_config=FP8 | {"modules_to_not_convert": ignored})
            return self.check(model, "--on", "l4", "--runtime", "vllm@0.19.0")["placement"]["ranks"][0]["floor_bytes"]

        narrow = floor("none", "up", "mlp.up", "re:mlp", "re:(", "")
        many = [f"model.layers.{n}.other" for n in range(50000)]
        for number, ignored in enumerate([[*many, "mlp.up_proj"], ["*.up_*"], [r"re:.*\.up_proj$"]]):
            self.assertEqual(floor(f"m{number}", *ignored) - narrow, 2 * 512 * 256)
