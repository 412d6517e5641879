"""Makes this process look like one rank on a CUDA device. The driver's answers are replaced, never vLLM's rules."""

import contextlib
import importlib
import math
import os
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any
from unittest import mock

from . import gaps, memory
from .allocator import round_up
from .fault import Unimitated
from .patching import around_imports, replace, replace_everywhere, returning, vllm
from .protocol import Device

torch: Any = importlib.import_module("torch")

USUAL_MULTIPROCESSORS = 132  # they size only small workspaces
# KiB that a block may opt in to, by compute capability. Every other has 99.
SHARED_MEMORY = {70: 96, 75: 64, 80: 163, 87: 163, 90: 227, 100: 227, 103: 227, 110: 227}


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


class Properties(SimpleNamespace):
    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and hasattr(torch._C._CudaDeviceProperties, name):
            gaps.note(f"the GPU's {name} is not known")
        raise AttributeError(name)


def properties_of(device: Device) -> Properties:
    major, minor = divmod(device["capability"], 10)
    shared = SHARED_MEMORY.get(device["capability"], 99) << 10
    return Properties(
        name=device["name"],
        major=major,
        minor=minor,
        total_memory=device["total_bytes"],
        multi_processor_count=device.get("multiprocessors") or USUAL_MULTIPROCESSORS,
        shared_memory_per_block=48 << 10,
        shared_memory_per_block_optin=shared,
        shared_memory_per_multiprocessor=shared + 1024,
        max_threads_per_multi_processor=2048,
        warp_size=32,
        is_integrated=device["unified"],
        uuid="0",
    )


def set_device_count(count: int) -> None:
    replace(torch.cuda, device_count=count, _device_count_nvml=count)
    replace(torch.accelerator, device_count=count)


def pose_torch(gpu: Properties) -> None:
    free = (gpu.total_memory, gpu.total_memory)
    for name, function in list(vars(torch._C).items()):
        if name.startswith(("_cuda_", "_accelerator_")) and type(function) is type(len):
            setattr(torch._C, name, gaps.watched(function, f"torch._C.{name}"))
    for module in (torch.cuda, torch.accelerator):
        replace(module, is_available=True, current_stream=Idle(), default_stream=Idle())
        replace(module, synchronize=None, reset_peak_memory_stats=None, set_stream=None)
        replace(module, memory_stats={}, memory_reserved=0)
        module.memory_allocated = module.max_memory_allocated = memory.allocator.read
        module.empty_cache = memory.allocator.empty_cache
    set_device_count(1)
    torch._C._accelerator_setAllocatorSettings = memory.allocator.configure
    replace(torch.accelerator, set_device_index=None, current_device_index=0, get_memory_info=free)
    replace(torch.cuda, set_device=None, current_device=0, mem_get_info=free, _lazy_init=None)
    replace(torch.cuda, get_device_capability=(gpu.major, gpu.minor), get_device_name=gpu.name)
    replace(torch.cuda, is_current_stream_capturing=False, is_bf16_supported=gpu.major >= 8, manual_seed_all=None)
    replace(torch.cuda, stream=contextlib.nullcontext(), get_device_properties=gpu, graph_pool_handle=(0, 1))
    torch.cuda.Stream = torch.cuda.Event = torch.cuda.device = Idle


def pose_triton(gpu: Properties) -> None:
    target = importlib.import_module("triton.backends.compiler").GPUTarget("cuda", gpu.major * 10 + gpu.minor, 32)
    replace(importlib.import_module("triton.backends.nvidia.driver").CudaDriver, is_active=True)
    facts = {"max_shared_mem": gpu.shared_memory_per_block_optin, "multiprocessor_count": gpu.multi_processor_count}
    driver = mock.MagicMock(get_current_target=returning(target))
    driver.utils.get_device_properties = returning(facts)
    runtime = importlib.import_module("triton.runtime")
    runtime.driver.set_active(driver)
    for kernel in (runtime.JITFunction, runtime.Autotuner):
        replace(kernel, run=None)


def start_deep_gemm(*_: object, **__: object) -> None:
    memory.allocator.keep("DeepGEMM's workspace", 32 << 20)


def deep_gemm_scales(sf: Any, mn: int, k: int, recipe: tuple[int, ...], *_: object, **__: object) -> Any:
    """Hopper takes block scales as they are stored. Blackwell takes an exponent for each row, four to an integer."""
    start_deep_gemm()
    on_blackwell = torch.cuda.get_device_capability()[0] >= 10
    if not (on_blackwell and sf.is_floating_point() and vllm("utils.deep_gemm").is_deep_gemm_e8m0_used()):
        return sf
    columns = round_up(k, 4 * recipe[-1]) // (4 * recipe[-1])
    return sf.new_empty((*sf.shape[:-2], columns, round_up(mn, 4)), dtype=torch.int32).mT[..., :mn, :]


def interleaved_scales(scales: Any) -> Any:
    """FlashInfer pads each matrix of FP4 scales to tiles of 128 by 4, and flattens them."""
    *experts, rows, columns = scales.shape
    return scales.new_empty(math.prod(experts) * round_up(rows, 128) * round_up(columns, 4))


@contextlib.contextmanager
def posing_flashinfer(module: Any) -> Iterator[None]:
    """It is slow to import, and most deployments never do."""
    yield
    if module.__name__.startswith("flashinfer.") and module.__name__.endswith(".fp4_quantization"):
        module.block_scale_interleave = module.nvfp4_block_scale_interleave = interleaved_scales


def pose_kernel_libraries(gpu: Properties) -> None:
    """The libraries that ask the driver themselves, in the releases that have them."""
    with contextlib.suppress(ImportError):
        facts = SimpleNamespace(index=0, name=gpu.name, is_ppu=False, sm_count=gpu.multi_processor_count)
        vars(facts).update(sm_major=gpu.major, sm_minor=gpu.minor, sm_version=gpu.major * 10 + gpu.minor)
        facts.max_smem_size = gpu.shared_memory_per_block_optin
        extension = SimpleNamespace(_DeviceInfo=returning(facts))
        replace(importlib.import_module("humming.device"), _get_device_info_extension=extension)
        repacking: Any = importlib.import_module("humming.ops.weight")
        repacking.FakeTensor = torch.Tensor  # for which it allocates its outputs and launches nothing
        replace(importlib.import_module("humming.tune"), _get_heuristics_config=[])  # tile sizes: slow, and no bytes
    vllm("utils.deep_gemm")._apply_pdl = start_deep_gemm
    replace_everywhere("vllm", transform_sf_into_required_layout=deep_gemm_scales)


def pose_libraries(device: Device) -> Properties:
    """Once a process, before the engine is imported: its modules read the capability as they load."""
    gpu = properties_of(device)
    importlib.import_module("torch._dynamo")
    pose_torch(gpu)
    pose_triton(gpu)
    around_imports(posing_flashinfer)
    return gpu


def become_device(device: Device) -> None:
    gpu = pose_libraries(device)
    is_file = os.path.isfile  # a Jetson is vLLM's one way of choosing CUDA without NVML
    with mock.patch("os.path.isfile", lambda path: path == "/etc/nv_tegra_release" or is_file(path)):
        platform = vllm("platforms").current_platform
    if not platform.is_cuda():
        raise Unimitated(f"this vLLM runs on {type(platform).__name__}, and only NVIDIA GPUs can be imitated")
    replace(type(platform), is_fully_connected=False)
    type(platform).device_count = staticmethod(lambda: torch.cuda.device_count())
    cuda = vllm("platforms.cuda")
    replace(cuda, _nvml_confidential_compute_enabled=False)
    cuda.pynvml.nvmlInit = gaps.watched(cuda.pynvml.nvmlInit, "NVML")
    vllm("model_executor.models.registry")._run_in_subprocess = lambda job: job()  # a subprocess would not be posing
    state = vllm("distributed.parallel_state")
    state.in_the_same_node_as = lambda group, source_rank=0: [True] * group.size()
    replace(state, _node_count=1)
    pose_kernel_libraries(gpu)
    torch.Event = torch.Stream = Idle


def pose_process_groups() -> None:
    """Process groups keep their true sizes and ranks, and carry nothing."""
    distributed = torch.distributed
    store = importlib.import_module("torch.testing._internal.distributed.fake_pg").FakeStore()
    init, new_group = distributed.init_process_group, distributed.new_group
    distributed.init_process_group = lambda world_size, rank, **_: init(
        "fake", world_size=world_size, rank=rank, store=store
    )
    distributed.new_group = lambda ranks=None, **_: new_group(ranks, backend="fake")
    replace(distributed, barrier=None, all_reduce=None, broadcast=None)


def pose_tensors() -> None:
    memory.allocator.configure(os.environ.get("PYTORCH_CUDA_ALLOC_CONF") or os.environ.get("PYTORCH_ALLOC_CONF", ""))
    memory.Devices().__enter__()
    memory.Operations().__enter__()


def become_rank() -> None:
    pose_process_groups()
    nccl = vllm("distributed.device_communicators.pynccl")
    nccl.NCCLLibrary = mock.Mock(side_effect=OSError)  # vLLM then goes without
    queues = vllm("distributed.device_communicators.shm_broadcast")
    replace(queues.MessageQueue, create_from_process_group=None)
    with contextlib.suppress(ImportError):  # the ranks share no memory fabric, so they exchange through NCCL
        exchanges = vllm("v1.attention.ops.cp_common")
        exchanges.symm_mem_available = False
    pose_tensors()
