"""Engine profiles, as a user of `check` meets them."""

import json
import shutil

from harness import Case, codes, decoder, write_checkpoint

# 14.96 GiB of weights, and 128 KiB of cache a token.
LARGE = {
    "layers": 32,
    "hidden": 4096,
    "heads": 32,
    "kv_heads": 8,
    "width": 14336,
    "vocabulary": 128256,
    "max_position_embeddings": 131072,
}


class Profiles(Case):
    def under(self, release, model, topology, *flags):
        return self.check(model, "--on", topology, "--runtime", f"vllm@{release}", *flags)

    def test_every_cause_is_named_at_once(self):
        row = self.under("0.10.2", self.model(), "3xt4", "--dtype", "bfloat16", "--max-model-len", "8K")
        self.assertEqual(
            set(codes(row["causes"])), {"dtype-unsupported", "context-above-model-limit", "split-indivisible"}
        )
        self.assertTrue(all(cause["fix"] for cause in row["causes"]))

    def test_false_in_a_config_file_counts_only_where_the_release_reads_it(self):
        model = self.model()
        settings = model / "serve.yaml"
        settings.write_text("enable-chunked-prefill: false\nmax-num-batched-tokens: 512\n")
        for release, applied in (("0.27.1", False), ("0.28.0", True)):
            row = self.under(release, model, "l4", "--config", settings)
            self.assertEqual("batch-too-small" in codes(row["warnings"]), applied)

    def test_the_default_utilization_is_the_releases(self):
        model, flags = self.model(**LARGE), ["--max-model-len", "16"]
        self.assertEqual(codes(self.under("0.19.0", model, "t4", *flags)["causes"]), ["weights-exceed-capacity"])
        self.assertEqual(self.under("0.35.0", model, "t4", *flags)["causes"], [])
        fixed = self.under("0.35.0", model, "t4", *flags, "--no-enable-extensible-kv-cache")
        self.assertEqual(codes(fixed["causes"]), ["weights-exceed-capacity"])

    def test_the_share_has_a_second_name_in_newer_releases(self):
        model, flags = self.model(**LARGE), ["--max-model-len", "16", "--device-memory-utilization", "0.5"]
        row = self.under("0.36.0", model, "t4", *flags)
        self.assertEqual(codes(row["causes"]), ["weights-exceed-capacity"])
        self.assertNotIn("flag-absent", codes(row["warnings"]))
        self.assertIn("flag-absent", codes(self.under("0.30.0", model, "t4", *flags)["warnings"]))

    def test_an_advisory_law_warns_and_fails_a_gate(self):
        model = self.model()
        row = self.under("0.19.1rc1.dev8+g4b7f5ea", model, "3xl4")
        self.assertEqual(row["standing"], "calibration-required")
        self.assertIn("split-indivisible", codes(row["warnings"]))
        self.assertFalse(row["placement"]["binding"])
        gate = ["check", model, "--runtime", "vllm@0.19.1rc1.dev8+g4b7f5ea", "--fail-on", "refusal", "--on"]
        self.run_program(*gate, "2xl4", exit=0)
        self.run_program(*gate, "3xl4", exit=10)

    def test_a_version_without_a_release_has_no_laws(self):
        row = self.under("0.0.0", self.model(), "3xl4")
        self.assertEqual((row["standing"], row["placement"], row["cache"]), ("calibration-required", None, None))

    def test_a_source_build_is_checked_as_the_nearest_release(self):
        model = self.model()
        for build, release in (
            ("0.19.1rc1.dev8+g4b7f5ea", "0.19.0"),
            ("0.19.2rc1.dev134+gfe9c3d6", "0.20.0"),
            ("0.20.0.dev5", "0.19.1"),
            ("0.20.0rc2.dev5", "0.20.0"),
            ("0.22.1rc1.dev281+gad23378", "0.22.1"),
            ("0.20.1+fork", "0.20.1"),
        ):
            (advisory,) = (w for w in self.under(build, model, "l4")["warnings"] if w["code"] == "laws-advisory")
            self.assertIn(f"checked as {release},", advisory["text"], build)
        row = self.under("0.1.dev1+g8d09804c8", model, "3xl4", "--disable-log-requests")
        self.assertEqual((row["placement"]["binding"], row["causes"]), (False, []))
        self.assertEqual({w["code"] for w in row["warnings"] if w["would_refuse"]}, {"split-indivisible"})

    def test_overrides_and_variables_change_the_limit(self):
        model, flags = self.model(), ["--max-model-len", "16K"]
        rope = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 4096}
        override = ["--hf-overrides", json.dumps({"rope_parameters": rope})]
        self.assertEqual(self.under("0.19.0", model, "l4", *flags, *override)["causes"], [])
        self.assertEqual(self.under("0.10.2", model, "l4", *flags, "--rope-scaling", json.dumps(rope))["causes"], [])
        later = self.under("0.35.0", model, "l4", *flags, *override)
        self.assertEqual(codes(later["causes"]), ["context-above-model-limit"])
        lifted = self.under("0.35.0", model, "l4", *flags, "--env", "VLLM_ALLOW_LONG_MAX_MODEL_LEN=1")
        self.assertEqual(lifted["causes"], [])

    def test_a_copy_in_mistrals_format_leaves_the_limit_in_doubt(self):
        model, flags = self.model(), ["--max-model-len", "16K"]
        self.assertEqual(codes(self.under("0.19.0", model, "l4", *flags)["causes"]), ["context-above-model-limit"])
        shutil.copyfile(next(model.glob("*.safetensors")), model / "consolidated.safetensors")
        row = self.under("0.19.0", model, "l4", *flags)
        self.assertEqual(row["causes"], [])
        self.assertIn("context-above-model-limit", codes(row["warnings"]))

    def test_an_embedding_model_is_not_refused_for_a_head_that_it_does_not_load(self):
        model, flags = self.model(**LARGE), ["--max-model-len", "16", "--gpu-memory-utilization", "0.6"]
        self.assertEqual(codes(self.under("0.19.0", model, "l4", *flags)["causes"]), ["weights-exceed-capacity"])
        (model / "modules.json").write_text('[{"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"}]')
        row = self.under("0.19.0", model, "l4", *flags)
        self.assertEqual(row["causes"], [])
        self.assertIn("modules.json", " ".join(row["assumptions"]))
        generating = self.under("0.19.0", model, "l4", *flags, "--runner", "generate")
        self.assertEqual(codes(generating["causes"]), ["weights-exceed-capacity"])

    def test_uneven_experts_stop_only_the_balancer(self):
        model, flags = self.model(experts=6), ["--enable-expert-parallel"]
        self.assertEqual(self.under("0.19.0", model, "4xl4", *flags)["causes"], [])
        flags.append("--enable-eplb")
        self.assertEqual(codes(self.under("0.19.0", model, "4xl4", *flags)["causes"]), ["split-indivisible"])
        flags += ["--eplb-config", '{"num_redundant_experts": 2}']
        self.assertEqual(self.under("0.19.0", model, "4xl4", *flags)["causes"], [])

    def test_an_unknown_options_value_is_not_repeated_in_its_warning(self):
        row = self.under("0.19.0", self.model(), "l4", "--env", "VLLM_NOVEL=hunter2")
        (text,) = (warning["text"] for warning in row["warnings"] if warning["code"] == "option-not-modelled")
        self.assertIn("VLLM_NOVEL", text)
        self.assertNotIn("hunter2", text)

    def test_a_config_of_wrong_types_or_sizes_gets_an_answer_or_an_error(self):
        config, tensors = decoder()
        keys = [*config, "head_dim", "sliding_window", "layer_types", "rope_scaling", "kv_lora_rank", "text_config"]
        for number, value in enumerate([0, -1, 2**62, "x", None, [1]]):
            for key in keys:
                with self.subTest(key=key, value=value):
                    model = write_checkpoint(self.home / f"{key}{number}", config | {key: value}, tensors)
                    done = self.run_program("check", model, "--on", "2xl4", "--runtime", "vllm@0.28.0")
                    self.assertIn(done.returncode, (1, 10, 21))
                    self.assertTrue(done.stderr if done.returncode == 1 else done.stdout)
