"""Makes this process look like one rank on a CUDA device. Only the driver's answers are replaced, never vLLM's laws."""

import contextlib
import ctypes
import importlib
import os
import shutil
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

from . import memory
from .suite import CAPABILITY

torch: Any = importlib.import_module("torch")

# Capacity is not the oracle's question. Batch defaults do depend on it, so each device keeps its size class.
GIB = {"t4": 15, "l4": 22, "a100-80gb": 80, "h100-80gb": 80, "h200": 140, "b200": 178, "rtx-pro-6000": 95}
DEVICES = 64
MULTIPROCESSORS = 132
ENVIRONMENT = {
    "HF_HUB_OFFLINE": "1",
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_ALLREDUCE_USE_SYMM_MEM": "0",
    "VLLM_ALLREDUCE_USE_FLASHINFER": "0",
    "FLASHINFER_DISABLE_JIT": "1",
    "OMP_NUM_THREADS": "1",
}


def returning(value: Any) -> Any:
    def answer(*_: object, **__: object) -> Any:
        return value

    return answer


def replace(target: Any, **answers: Any) -> None:
    for name, value in answers.items():
        setattr(target, name, returning(value))


class Idle:
    """A stream or an event on which nothing ever runs."""

    cuda_stream = 0

    def __init__(self, *_: object, **__: object) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        return returning(None)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        pass


def load_stub_driver() -> None:
    """vLLM's compiled operators link to libcuda. The toolkit's stub lets them load and answer what they support."""
    nvcc = shutil.which("nvcc")
    if not nvcc:
        raise SystemExit("the oracle needs nvcc on PATH, to find the CUDA toolkit's stub driver")
    ctypes.CDLL(str(Path(nvcc).parents[1] / "lib64/stubs/libcuda.so"), mode=ctypes.RTLD_GLOBAL)


def pose_torch(device: str) -> None:
    major, minor = divmod(CAPABILITY[device], 10)
    total, name = GIB[device] << 30, f"NVIDIA {device.upper()}"
    properties = SimpleNamespace(
        name=name,
        major=major,
        minor=minor,
        total_memory=total,
        multi_processor_count=MULTIPROCESSORS,
        shared_memory_per_block_optin=227 << 10,
        is_integrated=False,
        uuid="0",
    )
    for module in (torch.cuda, torch.accelerator):
        replace(module, is_available=True, device_count=DEVICES, current_stream=Idle(), default_stream=Idle())
        replace(module, synchronize=None, empty_cache=None, reset_peak_memory_stats=None, set_stream=None)
        replace(module, memory_stats={}, memory_reserved=0)
        module.memory_allocated = module.max_memory_allocated = memory.allocator.read
    torch._C._accelerator_setAllocatorSettings = memory.allocator.configure
    replace(torch.accelerator, set_device_index=None, current_device_index=0, get_memory_info=(total, total))
    replace(torch.cuda, set_device=None, current_device=0, mem_get_info=(total, total), _lazy_init=None)
    replace(torch.cuda, get_device_capability=(major, minor), get_device_name=name, get_device_properties=properties)
    replace(torch.cuda, is_current_stream_capturing=False, is_bf16_supported=major >= 8, manual_seed_all=None)
    replace(torch.cuda, stream=contextlib.nullcontext(), _device_count_nvml=DEVICES)
    torch.cuda.Stream = torch.cuda.Event = torch.cuda.device = Idle


def pose_triton(device: str) -> None:
    target = importlib.import_module("triton.backends.compiler").GPUTarget("cuda", CAPABILITY[device], 32)
    replace(importlib.import_module("triton.backends.nvidia.driver").CudaDriver, is_active=True)
    runtime = importlib.import_module("triton.runtime")
    runtime.driver.set_active(mock.MagicMock(get_current_target=returning(target)))
    for kernel in (runtime.JITFunction, runtime.Autotuner):
        replace(kernel, run=None)


def pose_kernel_libraries(device: str) -> None:
    """The libraries that ask the driver themselves, in the releases that have them."""
    major, minor = divmod(CAPABILITY[device], 10)
    with contextlib.suppress(ImportError):
        facts = SimpleNamespace(index=0, name=device, is_ppu=False, sm_count=MULTIPROCESSORS, max_smem_size=227 << 10)
        vars(facts).update(sm_major=major, sm_minor=minor, sm_version=CAPABILITY[device])
        extension = SimpleNamespace(_DeviceInfo=returning(facts))
        replace(importlib.import_module("humming.device"), _get_device_info_extension=extension)
        repacking: Any = importlib.import_module("humming.ops.weight")
        repacking.FakeTensor = torch.Tensor  # for which it allocates its outputs and launches nothing
        replace(importlib.import_module("humming.tune"), _get_heuristics_config=[])  # tile sizes: slow, and no bytes
    with contextlib.suppress(ImportError):  # the official image has DeepGEMM, and older wheels do not
        replace(importlib.import_module("vllm.model_executor.layers.sparse_attn_indexer"), has_deep_gemm=True)
    replace(importlib.import_module("vllm.utils.deep_gemm"), _apply_pdl=None)
    if major == 9:  # DeepGEMM takes Hopper's block scales as they are stored
        blocks: Any = importlib.import_module("vllm.model_executor.layers.quantization.utils.fp8_utils")
        blocks.transform_sf_into_required_layout = lambda sf, **_: sf


def become_device(device: str) -> None:
    """Once a process, before vLLM is imported: its modules read the capability as they load."""
    os.environ.update(ENVIRONMENT)
    importlib.import_module("torch._dynamo")
    load_stub_driver()
    pose_torch(device)
    pose_triton(device)
    is_file = os.path.isfile  # a Jetson is vLLM's one way of choosing CUDA without NVML
    with mock.patch("os.path.isfile", lambda path: path == "/etc/nv_tegra_release" or is_file(path)):
        platform = importlib.import_module("vllm.platforms").current_platform
    replace(type(platform), device_count=DEVICES, is_fully_connected=False)
    registry: Any = importlib.import_module("vllm.model_executor.models.registry")
    registry._run_in_subprocess = lambda job: job()  # a subprocess would not be posing
    state: Any = importlib.import_module("vllm.distributed.parallel_state")
    state.in_the_same_node_as = lambda group, source_rank=0: [True] * group.size()
    replace(state, _node_count=1)
    pose_kernel_libraries(device)
    torch.Event = torch.Stream = Idle


def become_rank() -> None:
    """Process groups keep their true sizes and ranks, and carry nothing."""
    distributed = torch.distributed
    store = importlib.import_module("torch.testing._internal.distributed.fake_pg").FakeStore()
    init, new_group = distributed.init_process_group, distributed.new_group
    distributed.init_process_group = lambda world_size, rank, **_: init(
        "fake", world_size=world_size, rank=rank, store=store
    )
    distributed.new_group = lambda ranks=None, **_: new_group(ranks, backend="fake")
    replace(distributed, barrier=None, all_reduce=None, broadcast=None)
    nccl: Any = importlib.import_module("vllm.distributed.device_communicators.pynccl")
    nccl.NCCLLibrary = mock.Mock(side_effect=OSError)  # vLLM then goes without
    queues = importlib.import_module("vllm.distributed.device_communicators.shm_broadcast")
    replace(queues.MessageQueue, create_from_process_group=None)
    with contextlib.suppress(ImportError):  # the ranks share no memory fabric, so they exchange through NCCL
        exchanges: Any = importlib.import_module("vllm.v1.attention.ops.cp_common")
        exchanges.symm_mem_available = False
    memory.Devices().__enter__()
    memory.Operations().__enter__()
