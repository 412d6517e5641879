"""The launches that real vLLM 0.26.0 made on an H100 and an H200 (examples/vllm-on-gpu), from tests/real/gpu.py."""

import json

from harness import ROOT, Case, question
from probing import statements
from servable import TEMPLATE, write_adapter, write_model
from test_launch import carriers

EXAMPLE = ROOT / "examples/vllm-on-gpu"
QUICK = ("--enforce-eager", "--max-model-len", "4096")


def launches(name):
    predicates = (each["predicate"] for each in statements((EXAMPLE / f"{name}.intoto.jsonl").read_text()))
    return [each for each in predicates if "outcome" in each]


class RealLaunches(Case):
    def take(self, name, device):
        self.file("loadline.yaml", (EXAMPLE / "loadline.yaml").read_text())
        self.run_program("import", EXAMPLE / f"{name}.intoto.jsonl", exit=0)
        self.where = ("--on", device, "--runtime", launches(name)[0]["runtime"]["installed_files"])

    def sealed(self, name, family, **how):
        self.json("seal", write_model(self.home / name, family, **how))
        return name

    def ask(self, model, *flags):
        return self.check(*self.where, "--", "VLLM_USE_FLASHINFER_SAMPLER=0", "vllm", "serve", model, *flags)

    def assert_ruled_out(self, kind, model, *flags):
        row = self.ask(model, *flags)
        self.assertEqual(row["standing"], "measured-incompatible")
        self.assertIn(kind, question(row, "engine-serves")["detail"])

    def test_a_dense_model_experts_and_three_failures_on_the_h200(self):
        self.take("h200", "h200")
        dense, share = self.sealed("dense", "qwen3"), ("--gpu-memory-utilization", "0.2")
        row = self.ask(dense, *QUICK)
        self.assertEqual((row["standing"], len(row["kv"]["evidence"])), ("admitted", 2))  # one with inert settings
        self.assertEqual([rank["tokens"] for rank in row["kv"]["ranks"]], [6671216] * 2)
        self.assertEqual(self.ask(self.sealed("experts", "qwen3-moe"), *QUICK)["standing"], "admitted")
        self.assert_ruled_out("bad-arguments", dense, *QUICK, "--disable-log-requests")
        parser = ("--enable-auto-tool-choice", "--tool-call-parser", "absent")
        self.assert_ruled_out("parser-unknown", dense, *QUICK, *share, *parser)
        misnamed = self.sealed("misnamed", "qwen3", rename=lambda name: name.removeprefix("model."))
        self.assert_ruled_out("tensors-mismatch", misnamed, *QUICK, *share)

    def test_a_hybrid_and_two_lacks_of_memory_on_the_h100(self):
        self.take("h100", "h100-80gb")
        hybrid = ("--language-model-only", "--gdn-prefill-backend", "triton")
        self.assertEqual(self.ask(self.sealed("hybrid", "qwen3.5"), *QUICK, *hybrid)["standing"], "admitted")
        long = self.sealed("long", "qwen3", max_position_embeddings=2**22)
        small = ("--enforce-eager", "--gpu-memory-utilization", "0.05", "--max-model-len", "116628")
        self.assert_ruled_out("max-model-len-above-kv-cache", long, *small)
        self.assert_ruled_out(
            "cuda-oom", self.sealed("dense", "qwen3"), *QUICK, "--kv-cache-memory-bytes", "83155174912"
        )

    def test_a_template_an_adapter_and_a_draft_are_held_to_their_content(self):
        self.take("h100-named-files", "h100-80gb")
        dense = self.sealed("dense", "qwen3")
        write_adapter(self.home / "adapter", write_model(self.home / "draft", "qwen3"))
        flags = (*QUICK, "--chat-template", "chat.jinja", "--enable-lora", "--lora-modules", "sql=./adapter")
        flags += ("--speculative-config", json.dumps({"model": "./draft", "num_speculative_tokens": 2}))
        for text, standing in (
            (TEMPLATE, "admitted"),
            (TEMPLATE.replace("content", "contant"), "calibration-required"),
        ):
            self.file("chat.jinja", text)
            self.assertEqual(self.ask(dense, *flags)["standing"], standing)

    def test_the_log_of_each_failure_is_still_read_as_the_launch_read_it(self):
        for name in ("h100", "h200"):
            logs = carriers((EXAMPLE / f"{name}.intoto.jsonl").read_text())
            for launch in (each for each in launches(name) if each["outcome"] == "failed"):
                outcome = self.json("add", "log", self.file("engine.log", logs[launch["log"]]))["outcome"]
                self.assertEqual(outcome, launch["result"]["kind"].replace("-", "_"))
