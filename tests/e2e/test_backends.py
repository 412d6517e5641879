"""--moe-backend, --linear-backend and the variables before them, and the fixes for widths that a kernel turns down."""

import sys

from harness import ROOT, Case

sys.path.insert(0, str(ROOT))
from tools.oracle import suite


class Backends(Case):
    def asked(self, model, on, release, *flags):
        folder = suite.checkpoint(ROOT / "tests/oracle", model, self.home)
        return folder, "--on", on, "--runtime", f"vllm@{release}", "--max-model-len", 2048, *flags

    def objects(self, text, *asked):
        (row,) = self.json("check", "--fail-on", "refusal", *self.asked(*asked), exit=10)["rows"]
        self.assertIn(text, " ".join(warning["text"] for warning in row["warnings"] if warning["would_refuse"]))

    def passes(self, *asked):
        self.json("check", "--fail-on", "refusal", *self.asked(*asked), exit=0)

    def first_fix(self, *asked):
        return self.json("fix", *self.asked(*asked))["options"][0]["changes"]

    def test_a_name_belongs_to_its_releases(self):
        self.objects("no --moe-backend 'humming'", "qwen3", "h100", "0.19.0", "--moe-backend", "humming")
        self.passes("qwen3", "h100", "0.21.0", "--moe-backend", "humming")
        self.objects("no --linear-backend 'exllama'", "qwen3", "h100", "0.36.0", "--linear-backend", "exllama")

    def test_a_backend_must_take_the_format(self):
        marlin = "qwen3-moe", "h100", "0.26.0", "--moe-backend", "marlin"
        self.objects("marlin cannot run unquantized experts.", *marlin)
        self.assertEqual(self.first_fix(*marlin), {"moe-backend": None})
        self.passes("qwen3-moe", "h100", "0.33.0", "--moe-backend", "marlin")
        self.objects("marlin cannot", "qwen3-moe", "h100", "0.26.0", "--kernel-config", '{"moe_backend": "marlin"}')

    def test_a_backend_must_take_the_gpu_the_activation_and_the_split(self):
        trtllm = "0.26.0", "--moe-backend", "FlashInfer-TRTLLM"
        self.objects("on compute capability 12.0", "qwen3-moe+nvfp4", "rtx-5090", *trtllm)
        self.passes("qwen3-moe+nvfp4", "b200", *trtllm)
        flashinfer = "--moe-backend", "flashinfer_cutlass"
        self.objects("gelu activation", "gemma4-moe+nvfp4-mlp", "b200", "0.23.0", *flashinfer)
        cutlass = "qwen3-moe+nvfp4", "2xb200", "0.26.0", "--moe-backend", "cutlass"
        self.objects("with expert parallelism", *cutlass, "--enable-expert-parallel")
        self.passes(*cutlass)

    def test_some_backends_take_only_compressed_tensors(self):
        triton = "a100-80gb", "0.36.0", "--moe-backend", "triton"
        self.objects("unless they are stored by compressed-tensors", "qwen3-moe+gptq", *triton)
        self.passes("qwen3-moe+ct-int4", *triton)

    def test_a_variable_forces_a_backend(self):
        flashinfer = "--env", "VLLM_USE_FLASHINFER_MOE_FP8=1"
        self.objects("Unset the variable", "qwen3-moe+fp8-block", "l40s", "0.19.0", *flashinfer)
        self.passes("qwen3-moe+fp8-block", "h100", "0.19.0", *flashinfer)
        deep_gemm = "qwen3-moe+ct-fp8", "h100", "0.26.0", "--env", "VLLM_USE_DEEP_GEMM=1"
        self.objects("deep_gemm kernel", *deep_gemm)
        self.passes(*deep_gemm, "--env", "VLLM_MOE_USE_DEEP_GEMM=0")

    def test_a_linear_backend_without_a_kernel_stops_only_earlier_releases(self):
        self.objects("no kernel for fp8 weights", "qwen3+ct-fp8", "h100", "0.26.0", "--linear-backend", "machete")
        self.passes("qwen3+ct-fp8", "h100", "0.28.0", "--linear-backend", "machete")

    def test_fix_keeps_experts_whole_for_a_kernel(self):
        narrow = "qwen3-moe+nvfp4", "8xa100-80gb", "0.19.0", "-tp", 8
        self.objects("768, to 96, which is not a multiple of the Marlin kernel's tile, 64", *narrow)
        self.assertEqual(self.first_fix(*narrow), {"enable-expert-parallel": "true"})
