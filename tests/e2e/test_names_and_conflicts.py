"""Commands that vLLM exits on for a name, a pair of flags or a batch size, each beside one that it takes."""

import json
import re

from following import stand_in
from harness import ROOT, Case
from oracle.suite import checkpoint

TOOLS = "--enable-auto-tool-choice", "--tool-call-parser"
OWN_CODE = {"AutoConfig": "configuration_new.NewConfig", "AutoModelForCausalLM": "modeling_new.NewForCausalLM"}


def speculation(**config):
    return "--speculative-config", json.dumps(config)


def lookup(least, most):
    return speculation(method="ngram", num_speculative_tokens=3, prompt_lookup_min=least, prompt_lookup_max=most)


NGRAM = speculation(method="ngram", num_speculative_tokens=3)


class Commands(Case):
    def setUp(self):
        super().setUp()
        self.model()

    def family(self, name):
        return stand_in(ROOT / "tests/oracle/models" / name, self.home)

    def quantized(self, name):
        return checkpoint(ROOT / "tests/oracle", name, self.home)

    def configure(self, model="model", text=None, **changes):
        path = self.home / model / "config.json"
        config = json.loads(path.read_text()) | changes
        if text:
            config["text_config"] |= text
        path.write_text(json.dumps(config))

    def asked(self, release, *flags, model="model", on="l4"):
        return "--on", on, "--runtime", f"vllm@{release}", "--", "vllm", "serve", model, *flags

    def objections(self, *asked, **where):
        row = self.check(*self.asked(*asked, **where))
        return {warning["code"]: warning["text"] for warning in row["warnings"] if warning["would_refuse"]}

    def takes(self, *asked, **where):
        self.assertEqual(self.objections(*asked, **where), {}, asked)

    def exits(self, code, words, *asked, **where):
        self.assertIn(words, self.objections(*asked, **where).get(code, ""), asked)

    def first_fix(self, *asked, **where):
        return self.json("fix", *self.asked(*asked, **where))["options"][0]["changes"]


class Names(Commands):
    def test_parsers(self):
        self.exits("parser-unknown", "0.10.1 is the first", "0.10.0", *TOOLS, "glm45")
        self.exits("parser-unknown", "Did you mean hermes?", "0.26.0", *TOOLS, "hermez")
        self.exits("parser-unknown", "--reasoning-parser gemma4", "0.18.0", "--reasoning-parser", "gemma4")
        self.takes("0.10.1", *TOOLS, "glm45")
        self.takes("0.10.0", "--tool-call-parser", "glm45")
        self.takes("0.26.0", *TOOLS, "mine", "--tool-parser-plugin", "mine.py")
        self.takes("0.18.2rc1.dev5+g1234567", "--reasoning-parser", "gemma4")
        self.takes("0.99.0", *TOOLS, "newer")
        dropped = {"tool-call-parser": None, "enable-auto-tool-choice": None}
        self.assertEqual(self.first_fix("0.10.0", *TOOLS, "glm45"), dropped)

    def test_a_misspelt_value_is_corrected_and_not_dropped(self):
        self.assertEqual(self.first_fix("0.26.0", *TOOLS, "hermez"), {"tool-call-parser": "hermes"})
        dashed = self.first_fix("0.26.0", "--reasoning-parser", "DeepSeek-R1")
        self.assertEqual(dashed, {"reasoning-parser": "deepseek_r1"})
        self.assertEqual(self.first_fix("0.26.0", "--reasoning-parser", "deepseek_r7"), {"reasoning-parser": None})
        self.exits("parser-unknown", "qwen3_coder", "0.26.0", *TOOLS, "qwen3")

    def test_closed_sets_of_values(self):
        self.exits("flag-value-invalid", "It takes fcfs, priority", "0.19.0", "--scheduling-policy", "fifo")
        self.exits("flag-value-invalid", "0.11.1 is the first", "0.11.0", "--block-size", 256)
        self.exits("flag-value-invalid", "0.11.0 is the first", "0.10.2", *speculation(method="mtp"))
        self.takes("0.11.1", "--block-size", 256, "--scheduling-policy", "priority")
        self.assertEqual(self.first_fix("0.19.0", "--scheduling-policy", "fifo"), {"scheduling-policy": None})

    def test_a_config_that_only_the_checkpoint_can_read(self):
        self.configure(auto_map=OWN_CODE)
        self.takes("0.19.0")
        self.configure(model_type="new")
        self.exits("remote-code-needed", "'new'", "0.19.0")
        self.takes("0.19.0", "--trust-remote-code")
        plan = self.run_program("plan", "model", "--on", "l4", "--runtime", "vllm@0.19.0", "--json", exit=None)
        self.assertIn("--trust-remote-code", plan.stdout)
        self.configure(auto_map={})
        self.exits("config-type-unknown", "'new'", "0.19.0", "--trust-remote-code")

    def test_fix_adds_remote_code(self):
        model = self.family("nemotron-h")
        self.configure(model, auto_map=OWN_CODE)
        self.assertEqual(self.first_fix("0.19.0", model=model, on="h100"), {"trust-remote-code": "true"})
        self.takes("0.19.1", model=model, on="h100")

    def test_a_tokenizer_that_only_the_checkpoint_can_read(self):
        self.configure(model_type="kimi_k2")
        self.file("model/tokenization_kimi.py", "")
        self.file("model/tiktoken.model", "words")
        (self.home / "model/tokenizer.json").unlink(missing_ok=True)
        self.exits("remote-code-needed", "this tokenizer", "0.19.0")
        self.takes("0.19.0", "--skip-tokenizer-init")
        self.file("model/tokenizer.json", {})
        self.takes("0.19.0")

    def test_an_architecture_without_a_fallback(self):
        self.configure(architectures=["MiniMaxM2ForCausalLM"], model_type="minimax_m2", auto_map=OWN_CODE)
        self.exits("architecture-unregistered", "0.11.1 is the first", "0.11.0", "--trust-remote-code")
        self.configure(architectures=["NewForCausalLM"], model_type="new")
        self.takes("0.19.0", "--trust-remote-code")
        self.configure(architectures=["OpenAIGPTLMHeadModel"], model_type="openai-gpt", auto_map={})
        self.exits("architecture-unregistered", "does not take vLLM's attention", "0.19.0")
        self.configure(architectures=["HeliumForCausalLM"], model_type="helium")
        self.takes("0.19.0")
        self.exits("architecture-unregistered", "--model-impl vllm", "0.19.0", "--model-impl", "vllm")
        self.configure(architectures=["LlamaForSequenceClassification"], model_type="llama")
        self.takes("0.19.0", "--model-impl", "vllm")


class Conflicts(Commands):
    def test_each_holds_only_in_its_releases(self):
        dflash = speculation(method="dflash", model="draft", num_speculative_tokens=15)
        for flags, exits, takes in (
            (("--async-scheduling", "-pp", 2), "0.14.1", "0.15.0"),
            (("--async-scheduling", *NGRAM), "0.19.0", "0.36.0"),
            (("--max-num-partial-prefills", 2), "0.19.0", "0.11.0"),
            (dflash, "0.26.0", "0.28.0"),
        ):
            on = "2xl4" if "-pp" in flags else "l4"
            self.assertIn("option-unsupported", self.objections(exits, *flags, on=on), flags)
            self.assertNotIn("option-unsupported", self.objections(takes, *flags, on=on), flags)

    def test_numbers_and_keys_are_compared(self):
        self.exits("option-unsupported", "prompt_lookup_min", "0.19.0", *lookup(4, 3))
        self.takes("0.19.0", *lookup(3, 3))
        self.exits("option-unsupported", "redundant", "0.19.0", "--eplb-config.num_redundant_experts", 2)
        self.exits("option-unsupported", "redundant", "0.19.0", "--eplb-config", '{"num_redundant_experts": 2}')
        self.takes("0.19.0", "--eplb-config", '{"num_redundant_experts": 0}')
        self.assertEqual(self.first_fix("0.19.0", "--async-scheduling", *NGRAM), {"async-scheduling": None})

    def test_block_sparse_attention_needs_its_own_block(self):
        where = {"model": self.family("minimax-m3"), "on": "h100"}
        self.exits("option-unsupported", "--block-size 128", "0.26.0", **where)
        self.exits("option-unsupported", "multiple of 128", "0.36.0", "--block-size", 64, **where)
        self.takes("0.31.0", **where)
        self.assertEqual(self.first_fix("0.26.0", **where), {"block-size": "128"})

    def test_turboquant_has_no_mla(self):
        turboquant = "0.26.0", "--kv-cache-dtype", "turboquant_k8v4"
        self.exits("option-unsupported", "MLA", *turboquant, model=self.family("deepseek-v2"))
        self.takes(*turboquant)

    def test_gptq_experts_cannot_be_balanced(self):
        flags = "0.26.0", "-tp", 2, "--enable-expert-parallel", "--enable-eplb"
        flags += "--eplb-config", '{"num_redundant_experts": 2}'
        plain, gptq = (self.quantized(name) for name in ("qwen3-moe", "qwen3-moe+gptq"))
        self.takes(*flags, model=plain, on="2xl4")
        self.exits("option-unsupported", "GPTQ experts", *flags, model=gptq, on="2xl4")
        self.assertEqual(self.first_fix(*flags, model=gptq, on="2xl4"), {"enable-eplb": None, "eplb-config": None})

    def test_nvfp4_in_float32_gets_bfloat16(self):
        model = self.quantized("llama+ct-nvfp4")
        self.assertEqual(self.first_fix("0.26.0", "--dtype", "float32", model=model), {"dtype": "bfloat16"})

    def test_a_model_without_a_profile_has_them_too(self):
        self.configure(architectures=["HeliumForCausalLM"], model_type="helium")
        self.exits("option-unsupported", "needs --tool-call-parser", "0.19.0", "--enable-auto-tool-choice")


class Batches(Commands):
    def test_a_batch_holds_a_block_of_cached_states(self):
        where, small = {"model": self.family("qwen3-next"), "on": "h100"}, ("--max-num-batched-tokens", 16)
        cached = "--enable-prefix-caching", "--max-num-seqs", 4
        self.exits("batch-too-small", "one block", "0.19.0", *cached, *small, **where)
        self.takes("0.19.0", *small, **where)
        self.takes("0.27.0", *cached, *small, **where)
        self.assertGreater(int(self.first_fix("0.19.0", *cached, *small, **where)["max-num-batched-tokens"]), 16)
        self.exits("option-unsupported", "recurrent", "0.19.0", *cached, "--no-enable-chunked-prefill", **where)

    def test_a_batch_holds_a_video_that_cannot_be_split(self):
        model = self.family("gemma4-moe")
        self.takes("0.21.0", model=model)
        self.configure(model, text={"use_bidirectional_attention": "vision"})
        self.exits("batch-too-small", "2,048 by default", "0.21.0", model=model)
        self.takes("0.21.0", "--limit-mm-per-prompt", '{"video": 0}', model=model)
        self.takes("0.22.0", model=model)
        self.exits("batch-too-small", "1,024", "0.22.0", "--max-num-seqs", 1, "--max-model-len", 1024, model=model)
        self.exits("batch-too-small", "2,496", "0.22.0", "--max-num-batched-tokens", 2048, model=model)

    def test_the_advice_on_state_blocks_holds(self):
        where = {"model": self.family("qwen3-next"), "on": "l4"}
        cache = "--max-model-len", 256, "--max-num-batched-tokens", 4096, "--num-gpu-blocks-override", 100

        def outlook(release, *flags):
            return self.check(*self.asked(release, *cache, *flags, **where))["outlook"]

        for release in ("0.15.0", "0.26.0"):
            self.assertEqual(outlook(release)["answer"], "unlikely")
            most = re.search(r"to (\d+) or less", outlook(release)["why"])[1]
            self.assertEqual((most, outlook(release, "--max-num-seqs", most)["answer"]), ("100", "likely"))
            self.assertEqual(outlook(release, "-cc.cudagraph_mode=PIECEWISE")["answer"], "likely")
        self.assertEqual(outlook("0.19.0")["answer"], "likely")
        fixes = self.json("fix", *self.asked("0.26.0", *cache, **where))["options"]
        self.assertIn({"max-num-seqs": "96"}, [each["changes"] for each in fixes])
