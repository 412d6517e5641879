"""One rank: SGLang's own scheduler process, up to the moment at which it would size its KV cache."""

import contextlib
import gc
import inspect
import operator
import os
import pickle
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, NoReturn
from unittest import mock

from . import gaps, memory, sglang_pose, weights
from .allocator import Bytes
from .fault import Unimitated
from .patching import replace, replace_everywhere, sglang
from .processes import flush, reported
from .protocol import Resolved
from .rank import Imports, Loaded, News, Place, held_tensors
from .repacking import Repacking
from .run import Ended
from .server import PROCESSOR_FILES, TOKENIZER_FILES, has_any


class Launch(NamedTuple):
    """What SGLang's first process gives to each scheduler, which starts afresh."""

    arguments: bytes  # its ServerArgs, pickled
    environment: dict[str, str]
    tp: int
    pp: int
    replicas: int
    attention_groups: int
    spreads_experts: bool


class Ports:
    nccl_port = 0

    def __getattr__(self, name: str) -> str:
        return "ipc://unused"


def setting(arguments: Any, name: str, otherwise: Any = None) -> Any:
    """In newer releases, what SGLang resolves is kept apart from what was given."""
    with contextlib.suppress(ModuleNotFoundError, AttributeError):
        arguments = sglang("arg_groups.model_override_base").resolving_view(arguments)
    return getattr(arguments, name, otherwise)


class Rank(Repacking):
    def __init__(self, launch: Launch, place: Place, every_expert: bool, pipe: Connection) -> None:
        self.launch, self.place, self.pipe = launch, place, pipe
        self.runners: list[Any] = []  # the model's, then a draft's
        self.start = Bytes(0, 0, 0)
        os.environ.update(launch.environment)
        self.arguments = pickle.loads(launch.arguments)
        sglang_pose.become_rank()
        self.go_without("tokenizer", TOKENIZER_FILES)
        self.go_without("processor", PROCESSOR_FILES)
        weights.replace_readers("sglang.srt", every_expert, lambda: pipe.send(News(skipped_experts=True)))

    def go_without(self, what: str, patterns: tuple[str, ...]) -> None:
        def absent(*_: object, **__: object) -> Any:
            self.pipe.send(f"The folder has no {what} files, so the {what} was not examined.")
            return mock.MagicMock()

        if not has_any(setting(self.arguments, "tokenizer_path"), patterns):
            replace_everywhere("sglang", **{f"get_{what}": absent})

    def held(self) -> Bytes:
        gc.collect()
        memory.allocator.read()
        return memory.allocator.readings[-1]

    def watch_loading(self) -> None:
        runners, loaders = sglang("model_executor.model_runner").ModelRunner, sglang("model_loader.loader")
        load, build = runners.load_model, loaders._initialize_model

        def load_model(runner: Any) -> None:
            if self.runners:
                self.pipe.send(News(step="draft"))
            else:
                self.start = self.held()
            self.runners.append(runner)
            load(runner)

        def build_model(*args: Any, **kwargs: Any) -> Any:
            model = build(*args, **kwargs)
            for method in {id(m): m for layer in model.modules() if (m := getattr(layer, "quant_method", 0))}.values():
                if hasattr(method, "process_weights_after_loading"):
                    method.process_weights_after_loading = self.guard(method.process_weights_after_loading)
            return model

        runners.load_model, loaders._initialize_model = load_model, build_model

    def ranks(self) -> dict[str, Any]:
        """The arguments of a scheduler's process. Each release takes some of them."""
        launch, rank = self.launch, self.place.tp_rank
        group = rank // (launch.tp // launch.attention_groups)
        ranks = {"tp_rank": rank, "pp_rank": self.place.stage, "gpu_id": 0, "pipe_writer": None}
        ranks["dp_rank"] = group if launch.attention_groups * launch.replicas > 1 else None
        derive = getattr(sglang("entrypoints.engine"), "_compute_parallelism_ranks", None)
        if derive and len(inspect.signature(derive).parameters) == 2:
            ranks["attn_cp_rank"], ranks["moe_dp_rank"], ranks["moe_ep_rank"] = derive(self.arguments, rank)
        else:
            ranks["moe_ep_rank"] = rank // (launch.tp // setting(self.arguments, "ep_size", 1))
        return ranks | {"server_args": self.arguments, "port_args": Ports()}

    def load(self) -> None:
        module, runners = sglang("managers.scheduler"), sglang("model_executor.model_runner").ModelRunner
        construct = module.Scheduler.__init__

        def stop(*_: object, **__: object) -> NoReturn:
            getattr(self.runners[0], "check_quantized_moe_compatibility", lambda: None)()
            raise Ended(None)

        def guarded(*args: Any, **kwargs: Any) -> NoReturn:
            """SGLang's own handler would signal the parent process."""
            try:
                construct(*args, **kwargs)
                raise Unimitated("this release sizes its KV cache in a way that the rehearsal does not follow")
            except Exception as error:
                raise Ended(reported(error)) from None

        self.watch_loading()
        runners.init_memory_pool = runners.alloc_memory_pool = module.Scheduler.init_memory_pools = stop
        module.Scheduler.__init__ = guarded
        replace(module.Scheduler, init_soft_watchdog=None)
        wanted = inspect.signature(module.run_scheduler_process).parameters
        try:
            module.run_scheduler_process(**{name: value for name, value in self.ranks().items() if name in wanted})
        except Ended as ended:
            if ended.fault:
                raise ended.fault from None
        else:
            raise Unimitated("this release starts its scheduler in a way that the rehearsal does not follow")

    def resolved(self) -> Resolved:
        runner, arguments, launch = self.runners[0], self.arguments, self.launch
        model = runner.model_config
        experts = {
            type(each.quant_method).__name__
            for each in runner.model.modules()
            if hasattr(each, "w13_weight") and hasattr(each, "quant_method")
        }
        phases = ("attention_backend", "prefill_attention_backend", "decode_attention_backend")
        return Resolved(
            architecture=type(runner.model).__name__,
            context=model.context_len,
            context_limit=None,
            batched_tokens=max(setting(arguments, "chunked_prefill_size") or 0, 0),
            sequences=setting(arguments, "max_running_requests") or 0,
            dtype=str(model.dtype).removeprefix("torch."),
            element_bytes=model.dtype.itemsize,
            quantization=model.quantization,
            kv_dtype=setting(arguments, "kv_cache_dtype"),
            utilization=setting(arguments, "mem_fraction_static"),
            kv_cache_bytes=None,
            eager=bool(setting(arguments, "disable_cuda_graph")),
            tp=launch.tp,
            pp=launch.pp,
            dp=launch.replicas,
            runner="generate" if model.is_generation else "pooling",
            attention_backends=sorted({name for phase in phases if (name := setting(arguments, phase))}),
            expert_backends=sorted(experts),
        )


class Answer(NamedTuple):
    loaded: Loaded
    resolved: Resolved
    lacks_draft: bool  # older releases load it after they have sized the KV cache


def serve(launch: Launch, place: Place, every_expert: bool, pipe: Connection) -> None:
    imports = Imports()
    rank = Rank(launch, place, every_expert, pipe)
    try:
        rank.load()
    finally:
        flush()
        pipe.send(News(modules=imports.take_new()))
    size = Bytes(*map(operator.sub, rank.held(), rank.start))
    loaded = Loaded(size, rank.unprocessed, None, held_tensors(rank.runners[0].model), gaps.found)
    lacks_draft = len(rank.runners) == 1 and setting(rank.arguments, "speculative_algorithm") not in (None, "NGRAM")
    pipe.send(Answer(loaded, rank.resolved(), lacks_draft))
