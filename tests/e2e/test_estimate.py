"""Estimates from config.json alone, and what-ifs with --as."""

import json
import shutil
import sys

from harness import BIN, ROOT, Case, codes, decoder
from mock_hub import MockHub

sys.path.insert(0, str(ROOT))
from tools import compare_estimates as estimates
from tools.oracle import suite

GATED = (401, {"X-Error-Code": "GatedRepo"}, b"")
AWQ = {"quant_method": "awq", "bits": 4, "group_size": 128, "zero_point": True}


def warning(row, code):
    return next(each["text"] for each in row["warnings"] if each["code"] == code)


class Accuracy(Case):
    def compare(self, names):
        folders = [suite.checkpoint(estimates.SUITE, name, self.home / "models") for name in names]
        return estimates.compare(BIN / "loadline", self.home, folders)

    def test_every_family_and_scheme_is_within_one_percent_of_its_headers(self):
        families = [path.name for path in (estimates.SUITE / "models").iterdir()]
        schemes = set(json.loads((estimates.SUITE / "schemes.json").read_text())) - {"mxfp4"}
        for result in self.compare([*families, *(f"deepseek-v3+{each}" for each in schemes), "gpt-oss+mxfp4"]):
            with self.subTest(result.model):
                self.assertLessEqual(result.error, estimates.TOLERANCE)
                self.assertIsNone(result.reason)

    def test_an_estimate_that_is_further_off_says_why(self):
        for result in self.compare(["granite-moe+awq", "minimax-m3+fp8-block"]):
            self.assertGreater(result.error, estimates.TOLERANCE)
            self.assertIn("does not say whether", result.reason)

    def test_a_what_if_weighs_what_such_a_checkpoint_does(self):
        pairs = {"awq": "awq", "gptq": "gptq", "fp8": "ct-fp8", "int8": "ct-int8", "nvfp4": "nvfp4"}
        cases = [("qwen3-moe", form, f"qwen3-moe+{scheme}") for form, scheme in pairs.items()]
        for base, form, real in [*cases, ("gpt-oss", "mxfp4", "gpt-oss+mxfp4"), ("llama+awq", "bf16", "llama")]:
            folders = [suite.checkpoint(estimates.SUITE, name, self.home / "models") for name in (base, real)]
            (guess,) = estimates.check(BIN / "loadline", self.home, folders[:1], "--as", form)
            (read,) = estimates.check(BIN / "loadline", self.home, folders[1:])
            self.assertLessEqual(estimates.worst_error(read, guess), estimates.TOLERANCE, form)


class Estimates(Case):
    def config(self, **more):
        return self.file("lone/config.json", decoder()[0] | more).parent

    def payload(self, **quantization):
        census = self.json("census", self.config(quantization_config=quantization))
        self.assertFalse(census["estimate"]["uncertain"])
        return census["payload_bytes"]

    def test_it_is_labelled_and_never_recorded(self):
        folder = self.config()
        row = self.check(folder, "--on", "l4")
        self.assertEqual(row["subject"]["checkpoint"]["strength"], "estimated")
        self.assertEqual((row["outlook"]["answer"], row["placement"]["binding"]), ("likely", False))
        census = self.json("census", folder / "config.json")
        self.assertEqual((census["strength"], census["id"], census["layout"]), ("estimated", None, None))
        self.assertEqual(self.json("plan", folder, "--on", "l4", "--as", "fp8")["estimate"]["as"], "fp8")
        for words in (["check", folder, "--on", "l4"], ["census", folder], ["plan", folder, "--on", "l4"]):
            self.assertIn("(estimated from config.json)", self.run_program(*words).stdout)
        self.fails("census", folder, "--name", "lone", saying="never recorded")
        self.fails("check", folder, "--on", "l4", "--record", saying="never recorded")
        waiver = ["--obligation", "engine-serves", "--reason", "soon", "--expires", "1d"]
        self.fails("waive", folder, "--on", "l4", *waiver, saying="no waiver lets an estimate pass")
        self.assertEqual(self.records(), [])

    def test_its_objections_fail_the_gate_and_refuse_nothing(self):
        folder = self.config(num_hidden_layers=400, intermediate_size=65536)
        asked = ["check", folder, "--on", "l4", "--runtime", "vllm@0.19.0", "--as", "config", "--fail-on", "refusal"]
        (row,) = self.json(*asked, exit=10)["rows"]
        self.assertEqual((row["causes"], row["outlook"]["answer"]), ([], "unlikely"))
        self.assertIn("weights-exceed-capacity", codes(row["warnings"]))

    def test_no_gate_passes_on_an_estimate_that_nobody_asked_for(self):
        folder = self.config()
        rows = self.file("deployments.yaml", {"deployments": [{"model": str(folder), "on": "l4"}]})
        for gate in (["--fail-on", "refusal"], ["--fail-on", "risk"]):
            self.assertIn("no weights", self.run_program("check", folder, "--on", "l4", *gate, exit=10).stdout)
            self.fails("check", "--file", rows, *gate, saying="but no weights")
            for model in (folder, folder / "config.json"):
                self.fails("check", "--on", "l4", *gate, "--", "vllm", "serve", model, saying="--as config")
            self.run_program("check", "--file", rows, "--as", "config", *gate, exit=0)
            self.run_program("check", folder / "config.json", "--on", "l4", *gate, exit=0)
        self.run_program("check", folder, "--on", "l4", "--as", "config", exit=10)

    def test_an_incomplete_checkpoint_stays_damaged(self):
        folder = self.model(shards=2)
        for shard in sorted(folder.glob("*.safetensors")):
            shard.unlink()
            for words in ([folder], [folder / "config.json"], [folder, "--as", "awq"]):
                self.assertEqual(set(codes(self.check(*words, "--on", "l4")["causes"])), {"checkpoint-damaged"})
        self.file("lone/model.safetensors.incomplete", "")
        self.fails("census", self.config(), "--as", "config", saying="unfinished download")

    def test_pickles_are_estimated_only_on_request(self):
        self.file("lone/pytorch_model.bin", "")
        self.fails("census", self.config(), saying="PyTorch pickle")
        self.assertEqual(self.json("census", self.config(), "--as", "config")["strength"], "estimated")

    def test_a_gated_repository_gives_an_estimate_and_asks_for_the_token(self):
        hub, model = MockHub(self), self.model()
        commit = hub.publish(model)
        hub.intercept = lambda path: GATED if ".safetensors" in path else None
        row = self.check("org/tiny", "--on", "l4")
        self.assertIn("The engine needs a token too", warning(row, "weights-absent"))
        self.assertIn("HF_TOKEN", self.run_program("check", "org/tiny", "--on", "l4", "--fail-on=risk", exit=10).stdout)
        self.fails("check", "--on", "l4", "--", "vllm", "serve", "org/tiny", saying="is gated")
        hub.intercept = lambda path: GATED if "/resolve/" in path else None
        self.fails("census", "org/tiny", saying="is gated")
        snapshot = self.home / ".cache/huggingface/hub/models--org--tiny/snapshots" / commit
        snapshot.mkdir(parents=True)
        shutil.copy(model / "config.json", snapshot)
        self.assertEqual(self.json("census", "org/tiny")["strength"], "estimated")
        self.assertEqual(self.records(), [])

    def test_each_way_of_exempting_layers_is_followed(self):
        group = {"targets": ["Linear"], "weights": {"type": "int", "num_bits": 4, "group_size": 128}}
        gptq = {"quant_method": "gptq", "bits": 4, "group_size": 128}
        packed = {"quant_method": "compressed-tensors", "ignore": ["lm_head"], "config_groups": {"a": group}}
        mlp = ["mlp.gate_proj", "mlp.up_proj", "mlp.down_proj"]
        mixed = {f"model.layers.{n}.{name}": {"quant_algo": "NVFP4", "group_size": 16} for n in (0, 1) for name in mlp}
        for settings in (
            AWQ | {"modules_to_not_convert": ["model.layers.*.self_attn"]},
            gptq | {"dynamic": {"-:.*attn.*": {}}},
            gptq | {"modules_in_block_to_quantize": [mlp[:2], mlp[2:]]},
            packed | {"ignore": ["lm_head", "re:.*self_attn"]},
            packed | {"config_groups": {"a": group | {"targets": ["re:.*mlp"]}}},
            {"quant_method": "modelopt", "quant_algo": "MIXED_PRECISION", "quantized_layers": mixed},
        ):
            census = self.json("census", self.config(quantization_config=settings))
            self.assertEqual(census["quantization"]["quantized_classes"], ["dense-mlp"], settings)
        self.assertGreater(self.payload(**AWQ, modules_to_not_convert=["model.layers.0."]), self.payload(**AWQ))

    def test_a_what_if_takes_groups_that_divide_the_weights(self):
        census = self.json("census", self.config(intermediate_size=704), "--as", "awq")
        self.assertEqual(census["quantization"]["group_size"], 64)

    def test_what_cannot_be_estimated_says_why(self):
        for more, saying in (
            ({"model_type": "mystery"}, 'a model of type "mystery"'),
            ({"vision_config": {}}, "does not know which tensors"),
            ({"quantization_config": {"quant_method": "bitsandbytes"}}, "bitsandbytes quantization"),
            ({"quantization_config": AWQ | {"bits": 0}}, "awq quantization"),
            ({"intermediate_size": None}, "lacks a size"),
            ({"hidden_size": 2**50}, "impossible"),
            ({"num_hidden_layers": 0}, "how many layers"),
        ):
            self.fails("census", self.config(**more), saying=saying)
        self.fails("census", self.config(), "--as", "q4", saying="use one of config, bf16", exit=2)

    def test_fix_works_on_an_estimate(self):
        folder = self.config(max_position_embeddings=2**26)
        best = self.json("fix", folder, "--on", "l4", "--as", "awq")["options"][0]
        self.assertEqual(
            self.check(folder, "--on", best["on"], *best["flags"], "--as", "awq")["outlook"]["answer"], "likely"
        )
        self.assertIn(
            "put the name of such a checkpoint",
            " ".join(self.run_program("fix", folder, "--on", "l4", "--as", "awq").stdout.split()),
        )

    def test_the_next_step_of_a_plan_keeps_the_estimate(self):
        folder = self.config(num_hidden_layers=400, intermediate_size=65536)
        self.assertIn("loadline fix --on 1xl4 --as config --", self.run_program("plan", folder, "--on", "1xl4").stdout)
