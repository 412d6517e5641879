"""vLLM's engine core, run in this process over forked ranks."""

import asyncio
import contextlib
import copy
import functools
from multiprocessing.connection import Connection
from types import SimpleNamespace
from typing import Any

from . import cache, gaps, rank, survey
from .fault import Fault
from .host import AMPLE
from .patching import returning, vllm
from .processes import forked, preload, receive
from .protocol import Cache, Rank
from .rank import Loaded, News, Place
from .run import Run

# They would open sockets or reach other machines.
CONNECTIONS = {
    "kv_transfer_config": "The KV connector",
    "ec_transfer_config": "The encoder cache connector",
    "kv_events_config": "The publisher of KV cache events",
    "weight_transfer_config": "Weight transfer",
}
# What each rank answers to the calls that would run the model.
WITHOUT_RUNNING = {
    "determine_available_memory": AMPLE,
    "extensible_kv_cache_unsupported_reason": "a rehearsal has no driver to map memory with",
    "compile_or_warm_up_model": None,
}


def places(config: Any) -> list[Place]:
    """Ranks of one stage hold the same shapes, unless whole experts are dealt out among them."""
    parallel = config.parallel_config
    last = (parallel.tensor_parallel_size - 1, parallel.data_parallel_size - 1)
    ends = sorted({(0, 0), last if parallel.enable_expert_parallel else (0, 0)})
    return [Place(stage, *end) for stage in range(parallel.pipeline_parallel_size) for end in ends]


class Ranks:
    """The first rank of each stage stays, to answer for the stage."""

    def __init__(self, run: Run, config: Any, forks: contextlib.ExitStack) -> None:
        self.run = run
        self.stages: list[Connection] = []
        for place in places(config):
            run.begin("load")
            preload(run.modules)
            with contextlib.ExitStack() as fork:
                pipe = fork.enter_context(forked(functools.partial(rank.serve, config, place, run.trial.every_expert)))
                self.record(place, self.answer(pipe))
                if place.tp_rank == place.dp_rank == 0:
                    self.stages.append(pipe)
                    forks.push(fork.pop_all())

    def answer(self, pipe: Connection) -> Any:
        while isinstance(message := receive(pipe), News):
            self.run.modules += message.modules
            self.run.skipped_experts |= message.skipped_experts
            if message.step:
                self.run.begin(message.step)
        return message

    def record(self, place: Place, loaded: Loaded) -> None:
        reply, found = self.run.reply, loaded.survey
        assert found
        reply["ranks"].append(
            Rank(
                stage=place.stage,
                tp_rank=place.tp_rank,
                dp_rank=place.dp_rank,
                weights_bytes=loaded.size.allocated,
                tensor_bytes=loaded.size.tensors,
                exact=loaded.unprocessed is None,
            )
        )
        self.run.details.loaded.append(loaded)
        for gap in loaded.gaps:
            gaps.note(gap)
        if place.tp_rank == place.dp_rank == 0:
            reply["widths"] = survey.joined(reply["widths"], found.widths) if reply["widths"] else found.widths
        if resolved := reply["resolved"]:
            resolved["attention_backends"] = sorted(found.attention_backends.union(resolved["attention_backends"]))
            resolved["expert_backends"] = sorted(found.expert_backends.union(resolved["expert_backends"]))

    def call(self, method: str, timeout: object = None, args: Any = (), kwargs: Any = None, **_: object) -> list[Any]:
        if method in WITHOUT_RUNNING:
            answer = WITHOUT_RUNNING[method]
            return [] if answer is None else [answer] * len(self.stages)
        if method == "initialize_from_config":
            return self.set_up_attention(args[0])
        return [self.ask(pipe, method, args, kwargs or {}) for pipe in self.stages]

    def ask(self, pipe: Connection, *call: Any) -> Any:
        pipe.send(call)
        return self.answer(pipe)

    def set_up_attention(self, plans: list[Any]) -> list[Any]:
        """The backends check the deployment as they set up their metadata, though some need a GPU to finish."""
        self.run.begin("attention")
        for pipe, plan in zip(self.stages, plans, strict=True):
            with self.run.optional("The attention backends were not set up to the end"):
                self.ask(pipe, "initialize_from_config", (plan,), {})
        return []


class Client:
    """What the API server holds in place of its connection to the engine's process."""

    def __init__(self, run: Run, config: Any, forks: contextlib.ExitStack) -> None:
        self.run = run
        self.resources = SimpleNamespace(engine_dead=False)
        self.engine_ranks_managed = [0]
        config, parallel = copy.copy(config), copy.copy(config.parallel_config)
        config.parallel_config = parallel
        if not getattr(config.model_config, "is_moe", True):  # dense replicas are separate engines
            parallel.data_parallel_size = parallel.data_parallel_size_local = 1
            parallel.data_parallel_rank = 0
        for name, what in CONNECTIONS.items():
            if getattr(config, name, None):
                setattr(config, name, None)
                run.skip(f"{what} was not started.")
        self.ranks = Ranks(run, config, forks)
        run.begin("cache")
        cache.overhear(self.record_cache)
        core = vllm("v1.engine.core")
        methods = {"collective_rpc": staticmethod(self.ranks.call)}
        methods |= dict.fromkeys(("_init_executor", "check_health", "shutdown"), returning(None))
        self.core = core.EngineCore(config, type("Forks", (core.Executor,), methods), False)
        if found := run.reply["cache"]:
            found["block_size"] = config.cache_config.block_size  # the engine has now taken it from the ranks
        run.begin("server")

    def record_cache(self, found: Cache, layers: list[Any]) -> None:
        self.run.reply["cache"] = found
        self.run.details.cache_layers = [list(map(repr, stage.values())) for stage in layers]

    async def get_supported_tasks_async(self) -> Any:
        return self.core.get_supported_tasks()

    async def add_lora_async(self, request: Any) -> Any:
        self.run.begin("lora")
        try:
            added = self.core.add_lora(request)
        except Fault as fault:
            self.run.end(fault)  # the server would keep only its text
        self.run.begin("server")
        return added

    async def reset_mm_cache_async(self) -> None:
        pass

    async def get_output_async(self) -> None:
        await asyncio.Event().wait()

    def shutdown(self, *_: object, **__: object) -> None:
        pass
