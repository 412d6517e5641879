"""What SGLang asks of the driver and the host by other ways than PyTorch."""

import importlib
import os
import sys
from typing import Any
from unittest import mock

from . import gaps, memory, pose
from .patching import replace, replace_everywhere, returning, sglang
from .protocol import Device

torch: Any = importlib.import_module("torch")

CACHES = ("SGLANG_CACHE_DIR", "SGLANG_DG_CACHE_DIR", "DG_JIT_CACHE_DIR", "TVM_FFI_CACHE_DIR")
# These fail to load on GPU hosts too: a video decoder without FFmpeg, and operators for ARM processors.
UNUSED_AT_START = ("torchcodec.", "torchao.csrc_meta_ops ")


def become_device(device: Device) -> None:
    os.environ.update(dict.fromkeys(CACHES, os.environ["TRITON_CACHE_DIR"]), SGLANG_HOST_IP="127.0.0.1")
    pose.pose_libraries(device)
    total = device["total_bytes"]
    torch.cuda.mem_get_info = lambda *_, **__: (max(total - memory.allocator.read(), 0), total)
    sglang("utils")
    replace_everywhere(
        "sglang",
        get_nvgpu_memory_capacity=returning(total / (1 << 20)),  # from nvidia-smi
    )
    sglang("entrypoints.http_server")
    sglang("managers.tp_worker")
    sglang("models.registry")
    gaps.found[:] = [gap for gap in gaps.found if not gap.startswith(UNUSED_AT_START)]
    torch.Event = torch.Stream = pose.Idle


def leave_host_alone() -> None:
    """No socket is opened, and no process is bound to processors or killed."""
    sockets = returning(mock.MagicMock())
    idle = ("kill_process_tree", "set_gpu_proc_affinity", "get_numa_node_if_available", "numa_bind_to_node")
    replace_everywhere("sglang", get_zmq_socket=sockets, **dict.fromkeys(idle, returning(None)))


def become_rank() -> None:
    pose.pose_process_groups()
    replace(torch.distributed, monitored_barrier=None)
    leave_host_alone()
    state = sglang("distributed.parallel_state")
    state.in_the_same_node_as = lambda group, source_rank=0: [True] * group.size()
    sglang("distributed.device_communicators.pynccl").NCCLLibrary = mock.Mock(side_effect=OSError)
    replace(sglang("distributed.device_communicators.shm_broadcast").MessageQueue, create_from_process_group=None)
    replace_everywhere(
        "sglang",
        set_custom_all_reduce=lambda _, choose=state.set_custom_all_reduce: choose(False),
        load_jit=returning(pose.Idle()),  # such kernels fill tensors that their callers allocate
        broadcast_pyobj=lambda data, *_, **__: data,
    )
    if deep_gemm := sys.modules.get("deep_gemm"):
        replace(deep_gemm, set_pdl=None, get_num_sms=torch.cuda.get_device_properties(0).multi_processor_count)
    pose.pose_tensors()
