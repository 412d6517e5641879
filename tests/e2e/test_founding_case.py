"""GLM-5.3 in NVFP4 on GB10: the readout to the byte, and the controls that need the whole program."""

import json

from harness import GIB, ROOT, Case, codes, question

EXAMPLE = ROOT / "examples/glm-5.3-on-gb10"
MODEL = "RadixArk/GLM-5.3-NVFP4@6e389189d564d9d3e4ea7fa284fe91f136d8ae2a"
BUDGET = 109_135_118_991


class Readout(Case):
    def rows(self, folder=EXAMPLE):
        return self.json("check", "--file", folder / "deployments.yaml", exit=10)["rows"]

    def altered(self, old, new):
        facts = (EXAMPLE / "facts.yaml").read_text()
        self.assertIn(old, facts)
        self.file("altered/facts.yaml", facts.replace(old, new))
        return self.rows(self.file("altered/deployments.yaml", (EXAMPLE / "deployments.yaml").read_text()).parent)

    def test_the_screens_equal_the_cases(self):
        keys = (
            "artifact_bytes_per_rank",
            "payload_bytes_per_rank",
            "budget_bytes",
            "pre_runtime_residual_bytes",
            "advisory",
        )
        four, eight = ([row["screen"][key] for key in keys] for row in self.rows())
        self.assertEqual(four, [116_205_760_524, 101_921_702_400, BUDGET, None, "artifact-over"])
        self.assertEqual(eight, [58_102_880_262, 50_960_851_200, BUDGET, 51_032_238_729, "within"])

    def test_both_rows_owe_placement_and_the_expert_path_and_claim_nothing_more(self):
        for row in self.rows():
            self.assertEqual((row["standing"], row["causes"], row["warnings"]), ("calibration-required", [], []))
            self.assertEqual([row[key] for key in ("kv", "forecast", "placement", "cache")], [None] * 4)
            for owed in ("placement", "expert-kernel-path", "engine-serves"):
                self.assertEqual(question(row, owed)["answer"], "unknown")
                self.assertRegex(question(row, owed)["settle_with"], r"^(loadline-|docker run .*/loadline-load)")
            self.assertEqual(question(row, "architecture-registered")["strength"], "reported")
            self.assertEqual(question(row, "dense-helper")["answer"], "unknown")
            self.assertEqual(row["subject"]["runtime"]["source"]["standing"], "claimed")
            self.assertEqual(row["subject"]["checkpoint"]["quantization"]["quantized_classes"], ["routed-experts"])
            self.assertEqual(
                row["offload"],
                {
                    "distinct_host_tier": False,
                    "other_tiers": "unqualified",
                    "expert_visits_per_token": 600,
                    "all_miss_bytes_per_token": 12_740_212_800,
                },
            )
            self.assertNotIn("measured", json.dumps(row))

    def test_the_text_has_the_figures_in_order_and_passes_a_refusal_gate(self):
        text = self.run_program(
            "check", "--file", EXAMPLE / "deployments.yaml", "--verbose", "--fail-on", "refusal", exit=0
        ).stdout
        self.assertTrue(text.startswith("CALIBRATION REQUIRED"))
        expected = [
            "tp 4",
            "116,205,760,524",
            "over by 7.07 GB",
            "101,921,702,400",
            "109,135,118,991",
            "12,740,212,800",
        ]
        places = [
            text.index(part) for part in [*expected, "tp 8", "58,102,880,262", "50,960,851,200", "51,032,238,729"]
        ]
        self.assertEqual(places, sorted(places))
        self.assertNotIn("fits", text)

    def test_running_it_again_adds_nothing(self):
        self.rows()
        before = self.records()
        self.rows()
        self.assertEqual(self.records(), before)
        self.assertEqual({record["strength"] for record in before}, {"reported"})

    def test_the_budget_follows_the_facts(self):
        self.assertEqual(self.altered("capacity: 121 GiB", "capacity: 100 GiB")[0]["screen"]["budget_bytes"], 84 * GIB)

    def test_the_experts_follow_the_facts_and_being_over_budget_refuses_nothing(self):
        row = self.altered("n_routed_experts: 256", "n_routed_experts: 512")[0]
        self.assertEqual(
            (row["screen"]["payload_bytes_per_rank"], row["screen"]["advisory"]), (203_843_404_800, "payload-over")
        )

    def test_a_wrong_group_size_no_longer_matches_the_headers(self):
        self.assertEqual(
            codes(self.altered("group_size: 16", "group_size: 32")[0]["warnings"]), ["expert-bytes-differ"]
        )

    def test_quantized_classes_follow_the_ignore_list(self):
        row = self.altered("- model.layers.78.*", "- model.layers.77.mlp.gate")[0]
        self.assertEqual(row["subject"]["checkpoint"]["quantization"]["quantized_classes"], ["routed-experts", "draft"])


class Controls(Case):
    def setUp(self):
        super().setUp()
        self.run_program("add", "facts", EXAMPLE / "facts.yaml", exit=0)

    def test_zero_ranks_have_no_screen_and_are_the_only_refusal(self):
        for flags in (["--on", "0xgb10"], ["--on", "4xgb10", "-tp", "0"]):
            row = self.check(MODEL, "--runtime", "gb10-vllm", *flags)
            self.assertEqual((codes(row["causes"]), row["screen"]), (["topology-has-no-ranks"], None))
        self.assertEqual(
            self.check(MODEL, "--on", "gb10", "--runtime", "vllm@0.28.0")["standing"], "calibration-required"
        )

    def test_what_has_no_record_is_modeling_required(self):
        for what, model, on, runtime in (
            ("checkpoint", "RadixArk/GLM-6", "gb10", "gb10-vllm"),
            ("checkpoint", "RadixArk/GLM-5.3-NVFP4@aca966e4", "gb10", "gb10-vllm"),
            ("runtime", MODEL, "gb10", "sha256:41366caf" + "0" * 56),
            ("runtime", MODEL, "gb10", "vllm/vllm-openai:latest"),
            ("device", MODEL, "gb11", "gb10-vllm"),
        ):
            row = self.check(model, "--on", on, "--runtime", runtime)
            self.assertEqual(
                (row["standing"], [gap["what"] for gap in row["unmodeled"]]), ("modeling-required", [what])
            )

    def test_the_base_checkpoint_inherits_nothing_from_its_copy(self):
        row = self.check("zai-org/GLM-5.3", "--on", "8xgb10", "--runtime", "gb10-vllm")
        self.assertEqual(
            (row["screen"]["artifact_bytes_per_rank"], row["screen"]["payload_bytes_per_rank"]), (94_454_006_290, None)
        )
        self.assertEqual(question(row, "architecture-registered")["answer"], "unknown")

    def test_transcriptions_that_disagree_are_a_conflict(self):
        name, revision = MODEL.split("@")
        other = {"checkpoints": [{"name": name, "revision": revision, "safetensors_bytes": 1}]}
        self.run_program("add", "facts", self.file("other.json", other), exit=0)
        row = self.check(MODEL, "--on", "8xgb10")
        self.assertEqual((question(row, "checkpoint-census")["answer"], row["screen"]), ("conflict", None))

    def test_the_exit_status_covers_every_row(self):
        good, unknown, empty = {"on": "8xgb10"}, {"on": "8xgb11"}, {"on": "0xgb10"}
        for rows, code in (
            ([good, good], 0),
            ([good, unknown], 11),
            ([empty, good], 21),
            ([good, unknown, empty, good], 21),
        ):
            path = self.file("rows.yaml", {"defaults": {"model": MODEL}, "deployments": rows})
            self.assertEqual(
                len(self.json("check", "--file", path, "--fail-on", "refusal", exit=code)["rows"]), len(rows)
            )
