"""The choice of an attention backend, what stops one later, and the driver that a release needs."""

from following import stand_in
from harness import ROOT, Case, codes
from test_forecast import LLAMA_8B

ABSENT = "attention-kernel-absent"
FP8 = "--kv-cache-dtype", "fp8"


def named(backend):
    return "--attention-backend", backend


def by_variable(backend):
    return "--env", f"VLLM_ATTENTION_BACKEND={backend}"


class AttentionCase(Case):
    def setUp(self):
        super().setUp()
        self.model(**LLAMA_8B)

    def family(self, name):
        return stand_in(ROOT / "tests/oracle/models" / name, self.home)

    def asked(self, model, on, release, *flags):
        return model, "--on", on, "--runtime", f"vllm@{release}", "--max-model-len", 2048, *flags

    def objections(self, row):
        return codes(row["causes"]), codes([warning for warning in row["warnings"] if warning["would_refuse"]])

    def uses(self, backends, *asked):
        row = self.check(*self.asked(*asked))
        self.assertEqual((row["placement"]["attention_backends"], self.objections(row)), (backends, ([], [])), asked)

    def refused(self, words, *asked):
        row = self.check(*self.asked(*asked))
        self.assertEqual(self.objections(row), ([ABSENT], []), asked)
        self.assertIn(words, row["causes"][0]["text"])

    def warned(self, code, words, *asked):
        row = self.check(*self.asked(*asked))
        self.assertEqual(self.objections(row), ([], [code]), asked)
        self.assertIn(words, " ".join(warning["text"] for warning in row["warnings"]))


class Backends(AttentionCase):
    def test_the_choice_follows_the_gpu_the_cache_and_the_release(self):
        self.uses(["FLASH_ATTN"], "model", "h100", "0.19.0", *FP8)
        self.uses(["FLASHINFER"], "model", "l4", "0.19.0", *FP8)
        self.uses(["FLASHINFER"], "model", "b200", "0.26.0")
        self.uses(["TRITON_ATTN"], "model", "h100", "0.26.0", "--dtype", "float32")
        self.uses(None, "model", "h100", "0.10.2")
        self.assertRegex(
            self.run_program("check", "--verbose", *self.asked("model", "b200", "0.26.0"), exit=10).stdout,
            "attention +FLASHINFER",
        )

    def test_the_choice_follows_the_layers(self):
        sinks, images, mla = self.family("gpt-oss"), self.family("gemma3"), self.family("deepseek-v2")
        self.uses(["TRITON_ATTN"], sinks, "a100-80gb", "0.19.0")
        self.refused("attention sinks", sinks, "a100-80gb", "0.19.0", *named("FLASH_ATTN"))
        self.uses(["FLASH_ATTN"], images, "h100", "0.12.0")
        self.uses(["TRITON_ATTN"], images, "h100", "0.19.0")
        self.uses(["FLASH_ATTN_MLA"], mla, "h100", "0.19.0")
        self.uses(["FLASHMLA"], mla, "h100", "0.19.0", *FP8)
        self.refused("does not support MLA", mla, "h100", "0.19.0", *named("FLASH_ATTN"))

    def test_each_way_to_name_a_backend(self):
        for way in (
            named("flash_attn"),
            ("-ac.backend", "FLASH_ATTN"),
            ("--attention-config", '{"backend": "FLASH_ATTN"}'),
        ):
            self.refused("type fp8 with compute capability 8.9", "model", "l4", "0.19.0", *FP8, *way)
        self.refused("VLLM_ATTENTION_BACKEND", "model", "l4", "0.12.0", *FP8, *by_variable("FLASH_ATTN"))
        self.uses(["FLASHINFER"], "model", "l4", "0.19.0", *FP8, *by_variable("FLASH_ATTN"))
        self.uses(None, "model", "l4", "0.19.0", "--attention-config", '{"flash_attn_version": 2}')

    def test_a_name_that_the_release_lacks(self):
        self.refused("nearest name is FLASHINFER", "model", "h100", "0.19.0", *named("flash_infer"))
        self.refused("nearest name is FLASH_ATTN", "model", "h100", "0.19.0", *named("flash_attention_2"))
        self.refused("'auto'", "model", "h100", "0.17.0", *named("auto"))
        self.uses(["FLASH_ATTN"], "model", "h100", "0.18.0", *named("auto"))
        self.refused("XFORMERS", "model", "h100", "0.12.0", *by_variable("XFORMERS"))
        self.uses(["XFORMERS"], "model", "h100", "0.11.2", *by_variable("XFORMERS"))

    def test_a_layer_that_no_backend_takes(self):
        self.refused("no attention backend", "model", "h100", "0.26.0", "--block-size", 8)
        self.uses(["FLASH_ATTN"], "model", "h100", "0.26.0", "--block-size", 48)
        self.warned(ABSENT, "--block-size 8", "model", "h100", "0.12.0", "--block-size", 8)
        self.refused("TRITON_MLA does not", self.family("deepseek-v2"), "a100-80gb", "0.17.0", *FP8)
        self.refused("capability 12.1", self.family("deepseek-v3.2"), "gb10", "0.19.0")

    def test_triton_has_no_fp8_on_ampere(self):
        triton = *FP8, *named("TRITON_ATTN")
        self.warned(ABSENT, "TRITON_ATTN", "model", "a10g", "0.11.0", *FP8)
        self.uses(["FLASHINFER"], "model", "a10g", "0.12.0", *FP8)
        self.warned(ABSENT, "capability 8.6", "model", "a10g", "0.19.0", *triton)
        self.refused("capability 8.6", "model", "a10g", "0.26.0", *triton)
        self.uses(["TRITON_ATTN"], "model", "l4", "0.26.0", *triton)

    def test_wide_heads_exceed_the_shared_memory_of_turing(self):
        wide, narrower = self.family("gemma4-moe"), self.family("gemma3")
        self.warned("shared-memory-exceeded", "head size 512", wide, "t4", "0.26.0")
        self.uses(["TRITON_ATTN"], wide, "a10g", "0.26.0")
        self.warned("shared-memory-exceeded", "float32", wide, "a10g", "0.26.0", "--dtype", "float32")
        self.uses(["TRITON_ATTN"], narrower, "a10g", "0.26.0", "--dtype", "float32")
        self.refused("head size 512", wide, "a10g", "0.19.1", *named("FLASHINFER"))

    def test_the_mla_kernel_exceeds_the_shared_memory_of_small_gpus(self):
        mla = self.family("deepseek-v2")
        self.warned("shared-memory-exceeded", "TRITON_MLA", mla, "t4", "0.19.0")
        self.uses(["TRITON_MLA"], mla, "rtx-5090", "0.19.0", *FP8)
        self.warned("shared-memory-exceeded", "in fp8", mla, "rtx-5090", "0.26.0", *FP8)
        self.uses(["TRITON_MLA"], mla, "rtx-5090", "0.26.0")

    def test_a_vision_tower_takes_fewer_backends(self):
        model, flag = self.family("qwen3-vl"), "--mm-encoder-attn-backend"
        self.warned(ABSENT, "vision tower", model, "h100", "0.11.2", *by_variable("FLASHINFER"))
        self.uses(["FLASHINFER"], model, "h100", "0.11.2", *by_variable("FLASHINFER"), flag, "TORCH_SDPA")
        self.uses(["FLASHINFER"], model, "h100", "0.13.0", *by_variable("FLASHINFER"))
        self.warned(ABSENT, "capability 7.5", model, "t4", "0.26.0", flag, "FLASH_ATTN")
        self.uses(["TRITON_ATTN"], model, "t4", "0.26.0", flag, "FLASH_ATTN", "--language-model-only")

    def test_fix_lets_vllm_choose(self):
        options = self.json("fix", *self.asked("model", "h100", "0.26.0", *named("FLASHMLA")))["options"]
        self.assertEqual(options[0]["changes"], {"attention-backend": None})


class Drivers(AttentionCase):
    def too_old(self, driver, *words):
        return "driver-too-old" in self.objections(self.check("--driver", driver, *words))[1]

    def test_a_wheel_needs_a_driver_of_its_major_release(self):
        for release, driver, expected in (
            ("0.19.1", "535.183.01", False),
            ("0.19.1", "470", True),
            ("0.20.0", "570.86", True),
            ("0.20.0", "580.65", False),
            ("0.20.0+cu129", "570.86", False),
            ("0.19.1+cu130", "570.86", True),
            ("0.20.1.dev5+g1234567", "570.86", False),
        ):
            self.assertEqual(self.too_old(driver, *self.asked("model", "h100", release)), expected, (release, driver))

    def test_an_image_depends_on_the_kind_of_gpu(self):
        forward = "-e", "VLLM_ENABLE_CUDA_COMPATIBILITY=1"
        for on, tag, variables, expected in (
            ("h100", "v0.19.0", (), False),
            ("4090", "v0.19.0", (), True),
            ("h100", "v0.26.0", (), True),
            ("h100", "v0.26.0", forward, False),
            ("4090", "v0.26.0", forward, True),
            ("h100", "v0.26.0-cu129", (), False),
            ("h100", "v0.14.0-cu130", (), False),
        ):
            command = "docker", "run", "--gpus", "all", *variables, f"vllm/vllm-openai:{tag}"
            found = self.too_old("570.86", "model", "--on", on, "--trust-tags", "--", *command)
            self.assertEqual(found, expected, (on, tag, variables))

    def test_the_driver_of_a_recorded_host(self):
        table = (
            "name, memory.total [MiB], driver_version, compute_cap\nNVIDIA H100 80GB HBM3, 81559 MiB, 550.54.15, 9.0\n"
        )
        asked = self.asked("model", self.file("smi.csv", table), "0.26.0")
        self.assertIn("driver-too-old", self.objections(self.check(*asked))[1])
        self.assertFalse(self.too_old("580.65", *asked))
        self.json("add", "smi", "smi.csv")
        row = self.check(*self.asked("model", "h100", "0.26.0"))
        self.assertEqual(("driver-too-old" in codes(row["warnings"]), self.objections(row)), (True, ([], [])))

    def test_without_a_runtime_it_is_compared_with_the_newest_release(self):
        self.assertTrue(self.too_old("570.86", "model", "--on", "h100"))
        self.assertFalse(self.too_old("580.65", "model", "--on", "h100"))

    def test_a_cuda_version_is_not_a_driver(self):
        done = self.run_program("check", "--driver", "12.8", *self.asked("model", "h100", "0.19.0"), exit=2)
        self.assertIn("as nvidia-smi shows it", done.stderr)
