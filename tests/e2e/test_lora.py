"""LoRA slots and adapters."""

from drafts import write_adapter
from harness import Case, codes, decoder, write_checkpoint
from mock_hub import MockHub


class Lora(Case):
    def row(self, model, *flags, release="0.26.0", on="h100-80gb"):
        return self.check(model, "--on", on, "--runtime", f"vllm@{release}", *flags)

    def objections(self, model, *flags, **where):
        return codes(each for each in self.row(model, *flags, **where)["warnings"] if each["would_refuse"])

    def with_adapter(self, adapter, *flags, **where):
        return self.objections(self.model(), "--enable-lora", "--lora-modules", f"a={adapter}", *flags, **where)

    def test_slots_alone_can_exceed_the_gpu(self):
        model = self.model(layers=32, hidden=4096, heads=32, kv_heads=8, width=14336)
        flags = ["--enable-lora", "--max-lora-rank", "256", "--max-loras"]
        self.assertEqual(self.row(model, *flags, "32")["outlook"]["answer"], "likely")
        self.assertEqual(codes(self.row(model, *flags, "64")["causes"]), ["weights-exceed-capacity"])
        best = self.json("fix", model, "--on", "h100-80gb", *flags, "64")["options"][0]
        self.assertIn("--max-loras 16", best["command"])

    def test_a_size_that_is_no_number_is_not_taken_for_the_default(self):
        for flag in ("--max-lora-rank=64.0", "--max-loras=four", "--max-loras=-1", f"--max-lora-rank={2**63}"):
            self.assertEqual(self.objections(self.model(), "--enable-lora", flag), ["lora-unsupported"], flag)

    def test_a_rank_above_the_slots_is_caught_and_fixed(self):
        adapter, model = write_adapter(self.home / "adapter", r=48), self.model()
        spellings = [f"a={adapter}", f'{{"name": "a", "path": "{adapter}"}}']
        for spelling in spellings:
            flags = ["--enable-lora", "--lora-modules", spelling]
            self.assertEqual(self.objections(model, *flags), ["adapter-rank-too-high"])
            self.assertEqual(self.objections(model, *flags, "--max-lora-rank", "64"), [])
        best = self.json("fix", model, "--on", "l4", *flags)["options"][0]
        self.assertIn("--max-lora-rank 64", best["command"])

    def test_an_adapter_on_the_hub_is_read_unless_offline(self):
        self.assertEqual(self.with_adapter("org/tiny"), [])
        MockHub(self).publish(write_adapter(self.home / "adapter", r=64))
        self.assertEqual(self.with_adapter("org/tiny"), ["adapter-rank-too-high"])

    def test_settings_are_refused_by_the_releases_that_refuse_them(self):
        for settings, release, refused in (
            ({"use_dora": True}, "0.10.0", True),
            ({"use_dora": False, "modules_to_save": None}, "0.36.0", False),
            ({"bias": "all"}, "0.26.0", True),
            ({"modules_to_save": ["lm_head"]}, "0.36.0", True),
            ({"modules_to_save": ["score"]}, "0.30.0", True),
            ({"modules_to_save": ["score"]}, "0.31.0", False),
            ({"init_lora_weights": "pissa"}, "0.31.0", False),
            ({"init_lora_weights": "pissa"}, "0.32.0", True),
            ({"modules": ["model.layers.0.attn.c_attn"]}, "0.26.0", True),
            ({"modules": ["lm_head"]}, "0.26.0", False),
        ):
            with self.subTest(settings=settings, release=release):
                found = self.with_adapter(write_adapter(self.home / "adapter", **settings), release=release)
                self.assertEqual(found, ["adapter-unusable"] * refused)

    def test_a_folder_is_missing_only_where_its_parent_is_here(self):
        self.assertEqual(self.with_adapter(self.home / "typo"), ["adapter-unusable"])
        self.assertEqual(self.with_adapter(self.home), ["adapter-unusable"])
        elsewhere = self.row(self.model(), "--enable-lora", "--lora-modules", f"a={self.home}/other/host")
        self.assertEqual((codes(elsewhere["warnings"]), elsewhere["outlook"]["answer"]), (["adapter-unread"], "likely"))

    def test_an_adapter_needs_a_name_and_no_comma(self):
        model, adapter = self.model(), write_adapter(self.home / "adapter")
        for items, refused in (
            ([adapter], True),
            ([f"a={adapter},b=x"], True),
            ([f"a={adapter}", f"b={adapter}"], False),
        ):
            found = self.objections(model, "--enable-lora", "--lora-modules", *items)
            self.assertEqual("lora-unsupported" in found, refused, items)

    def test_a_byte_order_mark_stops_vllm(self):
        config = write_adapter(self.home / "adapter") / "adapter_config.json"
        config.write_text(config.read_text(), encoding="utf-8-sig")
        self.assertEqual(self.with_adapter(config.parent), ["adapter-unusable"])

    def test_damaged_files_are_named(self):
        for name in ("adapter_config.json", "adapter_model.safetensors"):
            adapter = write_adapter(self.home / "adapter")
            (adapter / name).write_text("[")
            self.assertEqual(self.with_adapter(adapter), ["adapter-unusable"])

    def test_flags_that_vllm_exits_on_have_a_fix(self):
        model, adapter = self.model(), write_adapter(self.home / "adapter")
        for flags, mended in (
            (["--enable-lora", "--max-lora-rank", "48"], "--max-lora-rank 64"),
            (["--enable-lora", "--max-loras", "4", "--max-cpu-loras", "2"], "--max-cpu-loras 4"),
            (["--lora-modules", f"a={adapter}"], "--enable-lora"),
        ):
            self.assertEqual(self.objections(model, *flags), ["lora-unsupported"])
            self.assertIn(mended, self.json("fix", model, "--on", "l4", *flags)["options"][0]["command"])

    def test_experts_take_lora_with_expert_parallelism_only_in_later_releases(self):
        model, flags = self.model(experts=4), ["--enable-lora", "--enable-expert-parallel"]
        self.assertEqual(self.objections(model, *flags, release="0.19.0", on="2xl4"), ["lora-unsupported"])
        self.assertEqual(self.objections(model, *flags, on="2xl4"), [])

    def test_an_architecture_without_lora(self):
        model = write_checkpoint(
            self.home / "m", *decoder(architectures=["StableLmForCausalLM"], model_type="stablelm")
        )
        self.assertIn("lora-unsupported", self.objections(model, "--enable-lora", release="0.19.0"))
