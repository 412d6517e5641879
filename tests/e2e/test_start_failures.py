"""Starts that vLLM's source shows to fail although the weights fit, each beside the nearest one that does not."""

from following import stand_in
from harness import ROOT, Case, codes
from test_forecast import LLAMA_8B

FP8_CACHE = "--kv-cache-dtype", "fp8"
OFFLOAD = "--cpu-offload-gb", "1"


class StartFailures(Case):
    def setUp(self):
        super().setUp()
        self.model(**LLAMA_8B)

    def family(self, name):
        return stand_in(ROOT / "tests/oracle/models" / name, self.home)

    def asked(self, model, on, release, *flags):
        return "--on", on, "--runtime", f"vllm@{release}", "--", "vllm", "serve", model, "--max-model-len", 2048, *flags

    def objects(self, code, *asked):
        (row,) = self.json("check", "--fail-on", "refusal", *self.asked(*asked), exit=10)["rows"]
        self.assertIn(code, codes(row["warnings"]))

    def answer(self, *asked):
        return self.check(*self.asked(*asked))["outlook"]["answer"]

    def likely(self, *asked):
        self.assertEqual(self.answer(*asked), "likely", asked)

    def first_fix(self, *asked):
        return self.json("fix", *self.asked(*asked))["options"][0]["changes"]

    def test_a_flag_that_needs_another(self):
        tools = "model", "h100", "0.19.0", "--enable-auto-tool-choice"
        self.objects("option-unsupported", *tools)
        self.likely(*tools, "--tool-call-parser", "hermes")
        self.assertEqual(self.first_fix(*tools), {"enable-auto-tool-choice": None})
        self.objects("option-unsupported", "model", "h100", "0.19.0", "--enable-log-outputs")
        self.likely("model", "h100", "0.19.0", "--enable-log-outputs", "--enable-log-requests")
        self.likely("model", "h100", "0.10.2", "--enable-log-outputs")

    def test_all_of_the_utilization_must_be_free(self):
        share = "model", "h100", "0.19.0", "--gpu-memory-utilization"
        self.objects("option-unsupported", *share, 1)
        self.assertEqual([self.answer(*share, 0.995), self.answer(*share, 0.98)], ["unsure", "likely"])
        self.assertEqual(self.first_fix(*share, 1), {"gpu-memory-utilization": "0.95"})
        self.likely("model", "h100", "0.35.0", "--gpu-memory-utilization", 1)

    def test_older_releases_load_every_weight_before_they_quantize(self):
        self.model("large", **LLAMA_8B | {"layers": 64})
        self.objects("weights-exceed-capacity", "large", "l4", "0.15.0", "-q", "fp8")
        self.likely("large", "l4", "0.16.0", "-q", "fp8")
        self.likely("model", "l4", "0.15.0", "-q", "fp8")
        self.assertEqual(self.first_fix("large", "l4", "0.16.0"), {"quantization": "fp8"})
        self.assertNotIn("quantization", self.first_fix("large", "l4", "0.15.0"))

    def test_fix_offers_no_fp8_cache_that_needs_the_v0_engine(self):
        for release, offered in (("0.10.2", False), ("0.12.0", True)):
            options = self.json("fix", *self.asked("model", "4090", release, "--max-model-len", 60000))["options"]
            self.assertEqual(any("kv-cache-dtype" in option["changes"] for option in options), offered)

    def test_the_new_model_runner_ignored_offload(self):
        def offloads(release, *flags, env=()):
            rows = [self.check(*env, *self.asked("model", "h100", release, *flags, *more)) for more in ((), OFFLOAD)]
            whole, rest = (row["placement"]["ranks"][0]["weights_bytes"] for row in rows)
            self.assertEqual("offload-ignored" in codes(rows[1]["warnings"]), rest == whole)
            return rest < whole

        self.assertEqual([offloads(release) for release in ("0.22.0", "0.23.0", "0.28.0")], [True, False, True])
        self.assertTrue(offloads("0.26.0", "--enable-prompt-embeds"))
        self.assertTrue(offloads("0.26.0", env=("--env", "VLLM_USE_V2_MODEL_RUNNER=0")))

    def test_ignored_offload_is_fixed_by_the_old_model_runner(self):
        (first, *_) = self.json("fix", *self.asked("model", "t4", "0.26.0", "--cpu-offload-gb", 6))["options"]
        self.assertEqual(first["changes"], {})
        self.assertIn("VLLM_USE_V2_MODEL_RUNNER=0", first["command"])

    def test_both_lists_of_the_new_model_runner_agree(self):
        def changes(path, name):
            text = (ROOT / path).read_text().partition(f"law {name}\n")[2].partition("\n\n")[0]
            lines = (line.split() for line in text.splitlines())
            return [(words[1].removesuffix(".0"), set(words[2:])) for words in lines if words[0] == "at"]

        checked = changes("rules/data/vllm/vllm.laws", "batch.new-runner")
        self.assertTrue(checked)
        self.assertEqual(checked, changes("rules/forecast/data/overhead.laws", "overhead.new-runner"))

    def test_a_window_keeps_one_batch_where_scheduling_is_synchronous(self):
        def needs(release, *flags):
            asked = "--on", "l4", "--runtime", f"vllm@{release}", "--max-model-len", 32768
            return self.check(model, *asked, *flags)["cache"]["context_bytes"]

        model = self.family("exaone4")
        ngram = "--speculative-config", '{"method": "ngram", "num_speculative_tokens": 3}'
        one, two = needs("0.26.0", "--no-async-scheduling"), needs("0.26.0")
        self.assertLess(one, two)
        self.assertEqual([needs("0.26.0", *flags) for flags in (("--runner", "pooling"), ngram)], [one, one])
        self.assertEqual(needs("0.26.0", "--runner", "pooling", "--async-scheduling"), two)
        self.assertEqual(needs("0.33.0", *ngram), needs("0.33.0", *ngram, "--async-scheduling"))

    def test_too_few_blocks_and_an_old_draft_flag_are_fixed(self):
        blocks = self.first_fix("model", "h100", "0.26.0", "--num-gpu-blocks-override", 4)
        self.assertEqual(blocks, {"num-gpu-blocks-override": None})
        fixes = self.json("fix", *self.asked("model", "h100", "0.26.0", "--speculative-model", "[ngram]"))
        self.assertIn("in --speculative-config", fixes["options"][0]["gives_up"])

    def test_a_key_that_the_release_does_not_know(self):
        level = "--compilation-config", '{"level": 3}'
        self.objects("flag-value-invalid", "model", "h100", "0.18.0", *level)
        self.objects("flag-value-invalid", "model", "h100", "0.18.0", "--compilation-config.level", 3)
        self.likely("model", "h100", "0.17.0", *level)
        self.likely("model", "h100", "0.18.0", "-cc.mode=3", "-cc.custom_ops+", "all", "-O3")
        self.assertEqual(self.first_fix("model", "h100", "0.18.0", *level), {"compilation-config": None})

    def test_a_request_must_fit_in_the_blocks_that_are_given(self):
        blocks = "--num-gpu-blocks-override"
        self.objects("context-exceeds-capacity", "model", "h100", "0.26.0", blocks, 127)
        for release, count in (("0.26.0", 128), ("0.19.0", 127)):
            self.run_program(
                "check", "--fail-on", "refusal", *self.asked("model", "h100", release, blocks, count), exit=0
            )

    def test_mtp_needs_a_model_that_has_it(self):
        mtp = "--speculative-config", '{"method": "mtp", "num_speculative_tokens": 1}'
        self.objects("option-unsupported", "model", "h100", "0.26.0", *mtp)
        self.likely(self.family("glm-4.5"), "h100", "0.26.0", *mtp)
        self.assertEqual(self.first_fix("model", "h100", "0.26.0", *mtp), {"speculative-config": None})

    def test_recurrent_layers_need_the_hybrid_manager_and_prefix_caching_for_their_blocks(self):
        hybrid = self.family("qwen3-next"), "h100", "0.19.0"
        transfer = "--kv-transfer-config", '{"kv_connector": "NixlConnector", "kv_role": "kv_both"}'
        for flags in (("--disable-hybrid-kv-cache-manager",), transfer, ("--mamba-block-size", 1024)):
            self.objects("option-unsupported", *hybrid, *flags)
        self.likely(*hybrid, *transfer, "--no-disable-hybrid-kv-cache-manager")
        self.likely(*hybrid, "--mamba-block-size", 1024, "--enable-prefix-caching")
        self.likely("model", "h100", "0.19.0", "--disable-hybrid-kv-cache-manager")

    def test_offload_needs_the_default_blocks(self):
        mla = self.family("deepseek-v2")
        self.objects("option-unsupported", self.family("qwen3-next"), "h100", "0.19.0", *OFFLOAD)
        self.objects("option-unsupported", mla, "b200", "0.19.0", *OFFLOAD)
        self.objects("option-unsupported", mla, "h100", "0.19.0", *OFFLOAD, *FP8_CACHE)
        self.likely(mla, "h100", "0.19.0", *OFFLOAD)
        self.likely(mla, "b200", "0.15.0", *OFFLOAD)

    def test_recurrent_states_are_counted_against_the_estimate(self):
        sized = self.family("qwen3-next"), "l4", "0.20.0", "--max-num-batched-tokens", 32768, "--max-num-seqs"
        likely, too_many = 1, 32768
        while too_many - likely > 16:
            count = (likely + too_many) // 2
            likely, too_many = (count, too_many) if self.answer(*sized, count) == "likely" else (likely, count)
        row = self.check(*self.asked(*sized, too_many))
        self.assertEqual((likely > 1, row["outlook"]["answer"], row["warnings"]), (True, "unsure", []))
        self.assertIn("Lower --max-num-seqs", row["outlook"]["why"])

    def test_a_flag_that_changes_how_the_model_loads_is_not_likely(self):
        for flags in (("--model-impl", "transformers"), ("--load-format", "gguf"), ("--worker-cls", "our.Worker")):
            self.assertEqual(self.answer("model", "h100", "0.19.0", *flags), "unsure")
        self.likely("model", "h100", "0.19.0", "--load-format", "runai_streamer")

    def test_a_release_older_than_every_profile_may_lack_the_model(self):
        self.assertEqual(self.answer("model", "h100", "0.4.0"), "unsure")
        self.assertEqual(self.answer(self.family("exaone4"), "h100", "0.8.5"), "unsure")
        self.likely("model", "h100", "0.8.5")

    def test_a_pasted_image_is_likely_only_in_the_release_of_its_tag_too(self):
        model = self.family("qwen3.5")
        for tag, answer, code in (("v0.10.2", "unsure", 10), ("v0.19.0", "likely", 0)):
            command = f"docker run --gpus all -v {model}:/m vllm/vllm-openai:{tag} --model /m --max-num-seqs 8"
            (row,) = self.json("check", "--fail-on", "risk", "--on", "h100", "--", command, exit=code)["rows"]
            self.assertEqual(row["outlook"]["answer"], answer)

    def test_heads_and_length_are_checked_without_placement(self):
        gpt2 = {"architectures": ["GPT2LMHeadModel"], "model_type": "gpt2", "hidden": 768, "heads": 12, "kv_heads": 12}
        self.model("gpt2", **gpt2, n_positions=1024)
        self.model("custom", **gpt2, n_positions=1024, auto_map={"AutoConfig": "ours.Config"})
        short = "--max-model-len", 1024
        self.objects("context-above-model-limit", "gpt2", "h100", "0.19.0")
        self.objects("split-indivisible", "gpt2", "5xh100", "0.19.0", *short, "-tp", 5)
        for asked in (
            self.asked("gpt2", "4xh100", "0.19.0", *short, "-tp", 4),
            self.asked("custom", "h100", "0.19.0"),
            ("--env", "VLLM_ALLOW_LONG_MAX_MODEL_LEN=1", *self.asked("gpt2", "h100", "0.19.0")),
        ):
            self.run_program("check", "--fail-on", "refusal", *asked, exit=0)

    def test_hosts_must_be_joined(self):
        spread = "model", "2x1xh100", "0.19.0", "-pp", 2
        self.objects("option-unsupported", *spread)
        self.likely(*spread, "--nnodes", 2)
        self.likely(*spread, "--distributed-executor-backend", "ray")
        self.likely("model", "2x1xh100", "0.11.0", "-pp", 2)
        options = self.json("fix", *self.asked(*spread))["options"]
        self.assertTrue(any("--nnodes 2" in each["command"] and "--nnodes" in each["summary"] for each in options))

    def test_a_block_size_that_the_kernels_lack(self):
        self.assertEqual(self.answer("model", "h100", "0.19.0", "--block-size", 7), "unsure")
        self.likely("model", "h100", "0.19.0", "--block-size", 32)

    def test_a_misspelt_flag_is_renamed(self):
        asked = "model", "h100", "0.19.0", "--max-num-seq5", 8
        self.assertIn("Did you mean --max-num-seqs?", str(self.check(*self.asked(*asked))["warnings"]))
        self.assertEqual(self.first_fix(*asked), {"max-num-seq5": None, "max-num-seqs": "8"})
        opposite = "model", "h100", "0.19.0", "--disable-prefix-caching"
        self.assertEqual(self.first_fix(*opposite), {"disable-prefix-caching": None})
