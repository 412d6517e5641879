"""`plan`: what it proposes and in which order, instance types, and prices."""

import json

from harness import ROOT, Case, codes, decoder, plain, write_checkpoint
from test_check import LLAMA_8B, STOCK

LLAMA_70B = LLAMA_8B | {"layers": 80, "hidden": 8192, "heads": 64, "width": 28672}


class Plan(Case):
    def plans(self, *words, exit=0):
        return self.json("plan", "model", *STOCK, *words, exit=exit)

    def test_concurrency_needs_more_devices_and_hosts_are_crossed_by_pp(self):
        self.model(**LLAMA_8B)
        first = [
            self.plans("--on", "h100", "--concurrency", n, "--devices-per-host", 2)["plans"][0] for n in (3, 4, 16)
        ]
        self.assertEqual([plan["topology"] for plan in first], ["1xh100-80gb", "2xh100-80gb", "2x2xh100-80gb"])
        self.assertEqual(
            [(plan["node_crossings"], plan["crossed_by"]) for plan in first], [(0, None), (0, None), (1, "pp")]
        )

    def test_expert_parallelism_is_offered_where_the_plain_split_fails(self):
        def blocks(name, outputs, inputs):
            return [
                (f"{name}.weight", "F8_E4M3", [outputs, inputs]),
                (f"{name}.weight_scale_inv", "F32", [outputs // 128, inputs // 128]),
            ]

        self.model(
            experts=8,
            width=384,
            linear=blocks,
            quantization_config={
                "quant_method": "fp8",
                "activation_scheme": "dynamic",
                "weight_block_size": [128, 128],
            },
        )
        self.assertTrue(
            self.plans("--on", "h200", "-tp", "2")["plans"][0]["command"].endswith("-tp 2 --enable-expert-parallel")
        )

    def test_no_plan_says_why(self):
        self.model(**LLAMA_8B)
        self.assertEqual(codes(self.plans("--on", "1xt4", exit=21)["refused"]), ["weights-exceed-capacity"])
        self.assertEqual(
            codes(self.plans("--on", "t4", "--dtype", "bfloat16", exit=21)["refused"]), ["dtype-unsupported"]
        )
        advised = self.json("plan", "model", "--on", "1xt4", "--runtime", "vllm@0.19.0+patched", exit=10)
        self.assertFalse(advised["refused"][0]["binding"])
        self.fails("plan", self.model("novel", architectures=["NovelForCausalLM"]), saying="so it cannot plan")

    def test_each_plan_can_be_rented_and_has_the_outlook_that_check_gives(self):
        self.model(**LLAMA_70B)
        for runtime, words in (((), ()), (STOCK, ()), ((), ("--on", "l40s")), (STOCK, ("--on", "2xg6e.12xlarge"))):
            plans = self.json("plan", "model", *runtime, *words, "--max-model-len", "32K", "--concurrency", 4)["plans"]
            rows = [
                {"on": plan["topology"], "command": plan["command"]} | ({"runtime": STOCK[1]} if runtime else {})
                for plan in plans
            ]
            self.file("rows.yaml", {"deployments": rows})
            self.assertEqual(plans[0]["holds_load"], "likely")
            for plan, row in zip(plans, self.json("check", "--file", "rows.yaml", exit=10)["rows"], strict=True):
                self.assertIn(plan["devices"] // plan["hosts"], (1, 2, 4, 8))
                self.assertEqual(plan["outlook"], row["outlook"], plan["topology"])
                holds = row["outlook"]["answer"] == "likely" and row["outlook"]["requests"] >= 4
                self.assertEqual(plan["holds_load"] == "likely", holds)

    def test_one_host_of_widely_rented_gpus_comes_first(self):
        self.model(**LLAMA_70B)
        plans = self.plans("--concurrency", 4)["plans"]
        order = [plan["topology"] for plan in plans]
        self.assertEqual((order[0], plans[0]["tp"]), ("2xb200", 2))
        self.assertLess(order.index("8xa100-80gb"), order.index("2xb300"))
        self.assertLess(order.index("2xb300"), order.index("2x8xa100-40gb"))
        self.assertFalse([name for name in order if name.endswith("h20") or "g." in name])
        self.assertLessEqual(len(self.run_program("plan", "model", exit=0).stdout.splitlines()), 20)

    def test_an_odd_count_is_used_only_where_it_is_given(self):
        self.model(**LLAMA_70B)
        for words, expected in (("--on h100", (4, 1)), ("--on 3xh100", (1, 3)), ("--on h100 -pp 3", (1, 3))):
            best = self.plans(*words.split(), "--max-model-len", "64K")["plans"][0]
            self.assertEqual((best["tp"], best["pp"], best["holds_load"]), (*expected, "likely"))

    def test_a_model_is_not_split_over_mig_slices(self):
        self.model(**LLAMA_8B)
        self.assertEqual(
            codes(self.plans("--on", "h100-3g.40gb", "--concurrency", 2, exit=21)["refused"]), ["concurrency-unmet"]
        )

    def test_many_experts_are_shared_out_among_eight_gpus(self):
        self.model(experts=64, heads=8)
        for words, shared in (("-tp 8", True), ("-tp 4", False), ("-tp 8 --no-enable-expert-parallel", False)):
            self.assertEqual(self.plans("--on", "h200", *words.split())["plans"][0]["expert_parallel"], shared)

    def test_a_latent_cache_is_shared_out_before_a_pipeline_is_used(self):
        latent = {"kv_lora_rank": 512, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128}
        config, tensors = decoder(
            layers=32, hidden=2048, heads=16, kv_heads=16, max_position_embeddings=2**17, **latent
        )
        config |= {"architectures": ["DeepseekV2ForCausalLM"], "model_type": "deepseek_v2", "first_k_dense_replace": 32}
        tensors = [
            tensor for tensor in tensors if not tensor[0].endswith(("q_proj.weight", "k_proj.weight", "v_proj.weight"))
        ]
        for at in (f"model.layers.{n}.self_attn" for n in range(32)):
            tensors += plain(f"{at}.q_proj", 16 * 192, 2048) + plain(f"{at}.kv_a_proj_with_mqa", 576, 2048)
            tensors += [*plain(f"{at}.kv_b_proj", 16 * 256, 512), (f"{at}.kv_a_layernorm.weight", "BF16", [512])]
        write_checkpoint(self.home / "model", config | {"q_lora_rank": None}, tensors)
        for words, split in (
            ("--on h100 --concurrency 20", (2, 2, 1)),
            ("--on a100-80gb --concurrency 20", (1, 1, 2)),
            ("--on h100 --concurrency 40 --kv-cache-dtype fp8", (1, 1, 2)),
        ):
            best = self.plans(*words.split())["plans"][0]
            self.assertEqual((best["tp"], best["dcp"], best["pp"]), split, words)

    def test_what_is_not_likely_is_marked(self):
        self.model(**LLAMA_8B)
        asked = ("plan", "model", *STOCK, "--max-model-len", "8K")
        text = self.run_program(
            *asked, "--speculative-config", '{"model": "org/draft", "num_speculative_tokens": 2}', exit=0
        ).stdout
        self.assertRegex(text, r"^No plan (?s:.*) draft(?s:.*)\n  1x\S+ +unsure ")
        self.assertRegex(
            self.run_program(*asked, "--on", "1xl40s", "--concurrency", 26, exit=0).stdout, "l40s +too small"
        )
        text = self.run_program(*asked, "--on", "1xt4", exit=21).stdout
        self.assertIn("$ loadline fix --on 1xt4 --runtime vllm@0.19.0 -- vllm serve ", text)


class InstanceTypes(Case):
    def test_check_takes_one_for_its_gpus(self):
        self.model(heads=16, kv_heads=16)
        for typed, plain_form in (
            ("p5.48xlarge", "8xh100-80gb"),
            ("2xp5.48xlarge", "2x8xh100-80gb"),
            ("1x2xml.g5.12xlarge", "1x2xa10g"),
            ("g2-standard-24", "2xl4"),
            ("Standard_NC48ads_A100_v4", "2xa100-80gb"),
            ("ND96isr H200 v5", "8xh200"),
            ("BM.GPU.L40S.4", "4xl40s"),
        ):
            self.assertEqual(self.check("model", "--on", typed), self.check("model", "--on", plain_form))
        self.fails("check", "model", "--on", "1x8xg5.12xlarge", saying="has 4 GPUs, not 8", exit=2)
        for unknown in ("p5", "p5.24xlarge", "g6f.xlarge"):
            self.run_program("check", "model", "--on", unknown, exit=11)

    def test_the_table_names_gpus_of_the_catalog(self):
        table = json.loads((ROOT / "deploy/data/instance_types.json").read_text())
        named = {
            name for text in [table["widely_rented"], *(row["gpu"] for row in table["rows"])] for name in text.split()
        }
        self.assertEqual(named - {device["name"] for device in self.json("devices")["devices"]}, {"a-part-of-one"})


class Prices(Case):
    def setUp(self):
        super().setUp()
        self.model(**LLAMA_8B)

    def plan(self, text, *words, name="prices.csv"):
        self.file(name, text)
        return self.json("plan", "model", *STOCK, "--prices", name, *words)

    def test_the_cheapest_comes_first_and_a_host_is_paid_for_whole(self):
        found = self.plan("p5.48xlarge: 40\nl4: 0.5\ng6e.xlarge: $3\nh20: 2.5\nm5.large: 1\n", name="prices.yaml")
        self.assertEqual(
            [(plan["topology"], plan["cost"]["per_hour"], plan["cost"]["count"]) for plan in found["plans"][:4]],
            [("2xl4", 1, 2), ("1xh20", 2.5, 1), ("1xl40s", 3, 1), ("1xh100-80gb", 40, 1)],
        )
        self.assertEqual((found["plans"][4]["cost"], found["unknown_prices"]), (None, ["m5.large"]))
        best = self.plan("g6e.xlarge,3", "--concurrency", 2)["plans"][0]
        self.assertEqual((best["topology"], best["cost"]["per_hour"]), ("2x1xl40s", 6))
        self.assertIn("--prices FILE", self.run_program("plan", "model", exit=0).stdout)

    def test_a_table_is_read_as_spreadsheets_save_it(self):
        for text, price in (
            ('\ufeffPrices, March\r\n,\r\nNote,GPU,Price ($/hr)\r\n"a, ""b""\nc",NVIDIA H100,"$1,002.50"\r\n', 1002.5),
            ("sep=;\nGPU;Price\nl4;n/a\nh100;2,505 €\nh200;3,5 €\n", 2.505),
            ("h100\t2.505 USD/hour\n", 2.505),
            ("Instance type,GPU,GPUs,Price,Spot price\np5.48xlarge,H100,8,40,9\n", 40),
            ("GPU,GPUs,Price per GPU\nh100,8,3\n", 3),
        ):
            self.assertEqual(self.plan(text, "--on", "h100")["plans"][0]["cost"]["per_hour"], price, text)

    def test_what_could_be_misread_is_an_error(self):
        for text, saying in (
            ('h100,"1,234"', "line 1: the comma in 1,234"),
            ("gpu,price\nh100,2,50", "line 2: it has more than 2 cells"),
            ("gpu,price\nh100,-2", "'-2' is not a price"),
            ("gpu,price\nh100,1.2.3", "'1.2.3' is not a number"),
            ("gpu,price\nh100,$2\nl4,€1", "both $ and €"),
            ("gpu,price per month\nh100,900", "prices per hour"),
            ("gpu,spot price,list price\nh100,1,2", "several columns"),
            ("gpu,gpus,price\nh100,8,20", "one h100 or of 8"),
            ('gpu,price\n"h100,2', "never closed"),
            ("abacus,2", "such as 'abacus'"),
            ("", "it has no prices"),
        ):
            self.file("prices.csv", text)
            self.fails("plan", "model", "--prices", "prices.csv", saying=saying)
