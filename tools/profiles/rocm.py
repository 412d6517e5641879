"""What vLLM's ROCm build allows and pads, read from its platform class and its `is_rocm` branches."""

import re

from .extract import QUANT, Extracted, Table
from .source import Release

PLATFORM = "platforms/rocm.py"
EXPERTS = "model_executor/layers/fused_moe"
LINEAR = "model_executor/kernels/linear"

# The beginnings of the targets for which each of vLLM's tests holds.
TARGET_TESTS = {
    "on_gfx9()": "gfx9",
    "on_cdna()": "gfx9",
    "on_mi3xx()": "gfx94,gfx95",
    "get_cdna_version() > 2": "gfx94,gfx95",
    "on_rdna()": "gfx11,gfx12",
    "on_rdna4()": "gfx12",
}


def _targets(code: str) -> str:
    named = [name.rstrip("x") for name in re.findall(r"(?:on_|')(gfx\w+?)(?:\(\)|')", code)]
    tested = [prefix for test, prefixes in TARGET_TESTS.items() if test in code for prefix in prefixes.split(",")]
    return ",".join(sorted({*named, *tested})) or "none"


def methods(release: Release) -> Table:
    return dict.fromkeys(re.findall(r"'([\w-]+)'", release.text(f"{PLATFORM}:supported_quantization")), "")


def _fp8_experts(release: Release) -> str:
    files = (f"{EXPERTS}/fused_moe.py", f"{EXPERTS}/experts/triton_moe.py")
    test = release.text(*(f"{file}:TritonExperts._supports_quant_scheme" for file in files))
    if "supports_fp8()" in test:
        return _targets(release.text(f"{PLATFORM}:supports_fp8"))
    return _targets(test) if test else "gfx"


def _sparse(release: Release) -> str:
    """The targets on which the indexer runs without AITER."""
    code = release.text("model_executor/layers/sparse_attn_indexer.py:forward_hip")
    return "gfx" if "raise RuntimeError" not in code or "not rocm_aiter_ops.is_enabled()" in code else _targets(code)


def targets(release: Release) -> Table:
    aiter = release.text("_aiter_ops.py:is_aiter_found_and_supported", "_aiter_ops.py:if_aiter_supported")
    # Until vLLM made this test itself, PyTorch made it at the first product.
    linears = release.text(f"{LINEAR}/*/pytorch.py:_rocm_torch_fp8_scaled_mm_supported")
    return {
        "aiter": _targets(aiter) if aiter else "gfx9",
        "fp8-linears": _targets(linears) if linears else "gfx12,gfx94,gfx95",
        "fp8-experts": _fp8_experts(release),
        "sparse": _sparse(release),
    }


def attention_backends(release: Release) -> Table:
    """Empty unless the release exits on a backend that it does not list."""
    code = release.text(f"{PLATFORM}:get_attn_backend_cls")
    listed = re.findall(r"selected_backend == AttentionBackendEnum\.(\w+)", code)
    return dict.fromkeys(listed if "is not supported on ROCm. Note" in code else [], "")


def _converts_awq(release: Release) -> bool:
    return "is_cuda_alike()" in release.text(f"{QUANT}/awq_marlin.py:is_awq_marlin_compatible")


def _keeps_expert_padding(release: Release) -> bool:
    code = release.text(f"{EXPERTS}/oracle/unquantized.py:convert_to_unquantized_kernel_format")
    return "w13_weight.contiguous()" not in code or "VLLM_ROCM_MOE_PADDING" in code


def features(release: Release) -> Table:
    selector = release.text(f"{PLATFORM}:get_attn_backend_cls")
    integer_kernels = re.findall(r"ROCM: \[(.*?)\]", release.text(f"{LINEAR}/__init__.py:_POSSIBLE_KERNELS"))
    scheme = release.text(f"{QUANT}/compressed_tensors/schemes/compressed_tensors_w8a8_fp8.py")
    found = {
        "converts-awq": _converts_awq(release),
        "triton-int4": any("TritonW4A16" in kernels for kernels in integer_kernels),
        "no-sparse": "Sparse Attention is not supported" in selector,
        "checks-backend": "is not supported on ROCm. Note" in selector or "is not valid for" in selector,
        "unified-blocks": "block_size = 64" in release.text(f"{PLATFORM}:check_and_update_config"),
        "pads-compressed": "process_fp8_weight_tensor_strategy" in scheme,
        "pads-experts": _keeps_expert_padding(release),
        "counts-free-memory": "mem_get_info" in release.text(f"{PLATFORM}:get_current_memory_usage"),
        "narrow-mxfp4": "get_padding_alignment()" in release.text(f"{QUANT}/mxfp4.py"),
    }
    return {name: "" for name, holds in found.items() if holds}


EXTRACTED = (
    Extracted("rocm.methods", "The quantization methods that the ROCm build allows.", PLATFORM, methods),
    Extracted(
        "rocm.targets",
        "How the targets begin that have AITER, fp8 linear layers, fp8 experts, and sparse attention without AITER.",
        f"{PLATFORM} _aiter_ops.py",
        targets,
    ),
    Extracted(
        "rocm.attention",
        "The attention backends that may be named, where they are listed.",
        PLATFORM,
        attention_backends,
        True,
    ),
    Extracted("rocm.features", "How the ROCm build chooses kernels and pads weights.", PLATFORM, features, True),
)
