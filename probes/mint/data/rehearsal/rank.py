"""One rank: vLLM's own GPU worker, building the model and loading it through vLLM's own loader."""

import contextlib
import functools
import gc
import importlib
import itertools
import operator
import pkgutil
import sys
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from . import gaps, memory, pose, weights
from .allocator import Bytes
from .fault import Fault, Unimitated
from .patching import around_imports, before, replace, vllm
from .processes import flush, reported
from .protocol import Step
from .repacking import Repacking
from .survey import Survey, survey

torch: Any = importlib.import_module("torch")


class Place(NamedTuple):
    stage: int
    tp_rank: int
    dp_rank: int


class Held(NamedTuple):
    """A storage on the device, under the first name that the model has for it."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    size: int


class Loaded(NamedTuple):
    size: Bytes  # `allocated` is the figure of vLLM's `Model loading took` line
    unprocessed: Fault | None  # why repacking fell short, if it did
    survey: Survey | None  # of vLLM's model
    held: list[Held]
    gaps: list[str]


class News(NamedTuple):
    """What a rank sends ahead of its answer."""

    step: Step | None = None
    skipped_experts: bool = False
    modules: tuple[str, ...] = ()  # that it had to import


def held_tensors(model: Any) -> list[Held]:
    seen: dict[int, Held] = {}
    for path, module in model.named_modules():
        for name, value in (*module._parameters.items(), *module._buffers.items(), *vars(module).items()):
            if isinstance(value, torch.Tensor) and memory.on_device(value):
                key, dtype = memory.storage_key(value), str(value.dtype).removeprefix("torch.")
                seen.setdefault(key, Held(f"{path}.{name}", dtype, tuple(value.shape), memory.live[key].tensors))
    return list(seen.values())


class Rank(Repacking):
    def __init__(self, config: Any, place: Place, every_expert: bool, tell: Callable[[News], None]) -> None:
        pose.become_rank()
        self.config, self.tell = config, tell
        weights.replace_readers(
            "vllm.model_executor.model_loader", every_expert, lambda: tell(News(skipped_experts=True))
        )
        self.survive_missing_kernels()
        parallel = config.parallel_config
        parallel.data_parallel_index = place.dp_rank
        if parallel.data_parallel_size > 1:
            parallel.data_parallel_rank = place.dp_rank
        parallel.data_parallel_rank_local = 0
        parallel.disable_custom_all_reduce = True
        rank = place.stage * (parallel.world_size // parallel.pipeline_parallel_size) + place.tp_rank
        with vllm("config").set_current_vllm_config(config):
            self.worker = pkgutil.resolve_name(parallel.worker_cls)(config, 0, rank, "unused://")
            replace(self.worker, _maybe_get_memory_pool_context=contextlib.nullcontext())  # sleep mode's allocator
            self.worker.init_device()

    def survive_missing_kernels(self) -> None:
        """Where repacking a layer needs a real GPU, say so and keep the layer as it was loaded."""

        def guard_layers(model: Any, *args: Any, **kwargs: Any) -> None:
            for method in {id(m): m for layer in model.modules() if (m := getattr(layer, "quant_method", 0))}.values():
                if hasattr(method, "process_weights_after_loading"):
                    method.process_weights_after_loading = self.guard(method.process_weights_after_loading)
            self.guard(process_all)(model, *args, **kwargs)

        base = vllm("model_executor.model_loader.base_loader")
        process_all, base.process_weights_after_loading = base.process_weights_after_loading, guard_layers

    def load(self) -> Loaded:
        platform, runner = vllm("platforms").current_platform, self.worker.model_runner
        before(runner, "load_lora_model", lambda: self.tell(News(step="lora")))
        for name in ("drafter", "speculator"):
            before(getattr(runner, name, None), "load_model", lambda: self.tell(News(step="draft")))
        readings = memory.allocator.readings
        with vllm("config").set_current_vllm_config(self.config):
            gc.collect()
            readings.clear()
            self.worker.load_model()
            if hasattr(type(platform), "update_block_size_for_backend"):
                platform.update_block_size_for_backend(self.config)
            growths = (Bytes(*map(operator.sub, end, start)) for start in readings for end in readings)
            size = next((each for each in growths if each.allocated == runner.model_memory_usage), None)
            if size is None:
                raise Unimitated("this release measures its weights in a way that the rehearsal does not follow")
            model = runner.get_model()
            return Loaded(size, self.unprocessed, survey(self.config, model), held_tensors(model), gaps.found)

    def call(self, method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with vllm("config").set_current_vllm_config(self.config):
            return getattr(self.worker, method)(*args, **kwargs)


class Imports:
    """What later forks may inherit: all before the first module that allocates, since that counts for its rank."""

    def __init__(self) -> None:
        self.known = set(sys.modules)
        self.allocating: set[str] = set()
        around_imports(self.watching)

    @contextlib.contextmanager
    def watching(self, module: Any) -> Iterator[None]:
        count = memory.allocator.count
        yield
        if memory.allocator.count > count:
            self.allocating.add(module.__name__)

    def take_new(self) -> tuple[str, ...]:
        new = [name for name in list(sys.modules) if name not in self.known]
        taken = tuple(itertools.takewhile(lambda name: name not in self.allocating, new))
        self.known.update(taken)
        return taken


def serve(config: Any, place: Place, every_expert: bool, pipe: Connection) -> None:
    """Loads the model, then answers the engine's calls."""
    imports = Imports()
    rank = Rank(config, place, every_expert, pipe.send)
    job: Callable[[], Any] = rank.load
    while True:
        try:
            answer = job()
        except Exception as error:
            answer = reported(error)
        flush()
        pipe.send(News(modules=imports.take_new()))
        pipe.send(answer)
        job = functools.partial(rank.call, *pipe.recv())
