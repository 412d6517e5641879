"""One rank: vLLM's own GPU worker, loading a listing through vLLM's own loader."""

import gc
import importlib
import json
import re
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import memory, pose
from .allocator import Bytes
from .fault import Fault
from .listing import Tensor, fold_last_number

torch: Any = importlib.import_module("torch")

TYPES = {
    "I64": torch.int64,
    "F32": torch.float32,
    "I32": torch.int32,
    "BF16": torch.bfloat16,
    "F16": torch.float16,
    "I8": torch.int8,
    "U8": torch.uint8,
    "F8_E4M3": torch.float8_e4m3fn,
    "F8_E8M0": torch.float8_e8m0fnu,
}
EXPERT = re.compile(r"\.experts\.(\d+)\.")
EXPERTS_FED = 16


def stored_tensors(folder: str) -> Iterator[tuple[str, Any]]:
    """Of many experts an even sample is fed: it reaches every rank's parameters, which exist before they are filled."""
    with (Path(folder) / "model.safetensors").open("rb") as file:
        header = json.loads(file.read(struct.unpack("<Q", file.read(8))[0]))
    expert = {name: int(found[1]) for name in header if (found := EXPERT.search(name))}
    last = max(expert.values(), default=0)
    step = max(1, last // EXPERTS_FED)
    for name in sorted(header):
        if expert.get(name, 0) % step == 0 or expert[name] == last:
            yield name, torch.ones(header[name]["shape"], dtype=TYPES[header[name]["dtype"]], device=memory.HOST)


def held_tensors(model: Any) -> list[str]:
    """Names the storages that the model's modules hold, each once, for finding where two totals part."""
    seen: dict[int, Tensor] = {}
    for path, module in model.named_modules():
        for name, value in (*module._parameters.items(), *module._buffers.items(), *vars(module).items()):
            if isinstance(value, torch.Tensor) and memory.on_device(value):
                key = memory.storage_key(value)
                kind = f"{str(value.dtype).removeprefix('torch.')} {memory.live[key].tensors} bytes each"
                seen.setdefault(key, Tensor(f"{path}.{name}", kind, tuple(value.shape)))
    return [f"{name} {list(shape)} {kind}" for name, kind, shape in fold_last_number(seen.values())]


class Rank:
    def __init__(self, config: Any, rank: int, replica: int) -> None:
        pose.become_rank()
        self.unprocessed: str | None = None
        self.feed_listing()
        self.survive_missing_kernels()
        parallel = config.parallel_config
        parallel.data_parallel_index = replica
        if getattr(config.model_config, "is_moe", True):
            parallel.data_parallel_rank = replica
        else:  # as the engine does: dense replicas are separate engines
            parallel.data_parallel_size = parallel.data_parallel_size_local = 1
        parallel.data_parallel_rank_local = 0
        parallel.disable_custom_all_reduce = True
        with importlib.import_module("vllm.config").set_current_vllm_config(config):
            self.worker = importlib.import_module("vllm.v1.worker.gpu_worker").Worker(config, 0, rank, "unused://")
            self.worker.init_device()

    @staticmethod
    def feed_listing() -> None:
        loader = importlib.import_module("vllm.model_executor.model_loader.default_loader").DefaultModelLoader
        loader.get_all_weights = lambda _self, model_config, _model: stored_tensors(model_config.model)

    def survive_missing_kernels(self) -> None:
        """Where repacking a layer needs a real GPU, say so and keep the layer as it was loaded."""

        def guard(process: Any) -> Any:
            def guarded(*args: Any, **kwargs: Any) -> Any:
                try:
                    return process(*args, **kwargs)
                except Exception as error:
                    fault = Fault.of(error)
                    if fault.is_refusal:
                        raise
                    self.unprocessed = self.unprocessed or fault.text
                    return None

            return guarded

        def guard_layers(model: Any, *args: Any) -> None:
            for method in {id(m): m for layer in model.modules() if (m := getattr(layer, "quant_method", 0))}.values():
                if hasattr(method, "process_weights_after_loading"):
                    method.process_weights_after_loading = guard(method.process_weights_after_loading)
            guard(process_all)(model, *args)

        base: Any = sys.modules["vllm.model_executor.model_loader.base_loader"]
        process_all, base.process_weights_after_loading = base.process_weights_after_loading, guard_layers

    def load(self) -> tuple[Bytes, str | None, list[str]]:
        """The figure of vLLM's `Model loading took` line, why repacking fell short if it did, and what is held."""
        platform = importlib.import_module("vllm.platforms").current_platform
        config, readings = self.worker.vllm_config, memory.allocator.readings
        with importlib.import_module("vllm.config").set_current_vllm_config(config):
            gc.collect()
            readings.clear()
            self.worker.load_model()
            if hasattr(type(platform), "update_block_size_for_backend"):
                platform.update_block_size_for_backend(config)
        runner = self.worker.model_runner
        growth = Bytes(*(after - before for before, after in zip(readings[0], readings[-1], strict=True)))
        if growth.allocated != runner.model_memory_usage:
            raise Fault(f"vLLM reports {runner.model_memory_usage} bytes, and its readings differ by {growth}", False)
        return growth, self.unprocessed, held_tensors(runner.get_model())

    def call(self, method: str, args: tuple[Any, ...]) -> Any:
        with importlib.import_module("vllm.config").set_current_vllm_config(self.worker.vllm_config):
            return getattr(self.worker, method)(*args)
