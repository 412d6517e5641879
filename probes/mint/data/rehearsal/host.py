"""The GPU host around the devices: its memory, its CUDA compiler and its network, none of which the request gives."""

import importlib
import os
import shutil
from pathlib import Path
from typing import Any

from .patching import holders, replace_everywhere, returning, vllm
from .protocol import Device

AMPLE = 1 << 42
ENVIRONMENT = {
    "HF_HUB_OFFLINE": "1",
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_ALLREDUCE_USE_SYMM_MEM": "0",
    "VLLM_ALLREDUCE_USE_FLASHINFER": "0",
    "FLASHINFER_DISABLE_JIT": "1",
    "FLASHINFER_NO_DOWNLOAD": "1",
    "HUMMING_DISABLE_PARALLEL_BUILD": "1",  # or importing it starts two compilers
    "OMP_NUM_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false",
}
# What is learnt about an imitated GPU must not reach the caches of a real start.
CACHES = ("VLLM_CACHE_ROOT", "TRITON_CACHE_DIR", "FLASHINFER_WORKSPACE_BASE", "HF_MODULES_CACHE", "TILELANG_CACHE_DIR")
NVCC = '#!/bin/sh\n[ "$1" = --version ] && echo "Cuda compilation tools, release {0}, V{0}.0"\n'


def isolate(scratch: Path) -> None:
    os.environ.update(ENVIRONMENT)
    os.environ.update({name: str(scratch / name.lower()) for name in CACHES})
    os.environ.setdefault("TIKTOKEN_ENCODINGS_BASE", str(scratch))  # or gpt-oss's vocabulary is downloaded


def pose_memory(device: Device) -> None:
    psutil: Any = importlib.import_module("psutil")
    size = device["total_bytes"] if device["unified"] else AMPLE
    psutil.virtual_memory = returning(psutil.virtual_memory()._replace(total=size, available=size, free=size, used=0))


def pose_compiler(scratch: Path, cuda: str) -> None:
    """vLLM offers FlashInfer and DeepGEMM only where their kernels can be compiled. These tools compile nothing."""
    tools = scratch / "cuda/bin"
    tools.mkdir(parents=True)
    for name, script in (("nvcc", NVCC.format(cuda)), ("ninja", "#!/bin/sh\nexit 1\n")):
        (tools / name).write_text(script)
        (tools / name).chmod(0o700)
    os.environ.update(CUDA_HOME=str(tools.parent), PATH=f"{tools}:{os.environ.get('PATH', os.defpath)}")


def pose_downloads() -> None:
    vllm("utils.flashinfer")
    replace_everywhere("vllm", has_nvidia_artifactory=returning(True))


def hide_compiler() -> None:
    which: Any = shutil.which
    shutil.which = lambda name, *rest, **more: None if Path(name).name == "nvcc" else which(name, *rest, **more)  # type: ignore[assignment]


def become_bare() -> None:
    """The other host that a refusal must hold on: it has no compiler, and cannot download kernels."""
    hide_compiler()
    flashinfer = vllm("utils.flashinfer")
    replace_everywhere("vllm", has_nvidia_artifactory=getattr(flashinfer, "has_flashinfer_cubin", returning(False)))
    for module in (flashinfer, *holders("vllm.utils.deep_gemm", "is_deep_gemm_supported")):
        for value in vars(module).values():
            if hasattr(type(value), "cache_clear"):
                value.cache_clear()
