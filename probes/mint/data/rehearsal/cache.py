"""Runs vLLM's cache planning, and overhears what its capacity check asks of each stage."""

import sys
from collections.abc import Callable
from typing import Any
from unittest import mock

from .fault import Unimitated
from .host import AMPLE
from .patching import vllm
from .protocol import Cache, StageCache

PLANNERS = ("plan_kv_cache", "get_kv_cache_configs", "get_kv_cache_config")
MEASURES = ("_max_memory_usage_bytes_from_groups", "max_memory_usage_bytes")
SPARE_BLOCKS = 16  # for each sequence, so that no check of state slots fails on a size that we chose
FAR = 1 << 36  # tokens: so many that whole blocks do not distort a slope


def first_of(module: Any, names: tuple[str, ...]) -> str:
    for name in names:
        if hasattr(module, name):
            return name
    raise Unimitated("this release plans its KV cache in a way that the rehearsal does not follow")


def contexts_up_to(context: int) -> list[int]:
    steps = (base << shift for shift in range(context.bit_length()) for base in (128, 192))
    return sorted({1, context, *(step for step in steps if step < context)})


def stage_cache(config: Any, need: Callable[[], int]) -> StageCache:
    model = config.model_config
    context = model.max_model_len

    def need_at(tokens: int) -> int:
        with mock.patch.object(model, "max_model_len", tokens):
            return int(need())

    slope = round((need_at(2 * FAR) - need_at(FAR)) / FAR)
    needs = [[tokens, need_at(tokens)] for tokens in contexts_up_to(context)]
    return StageCache(bytes_per_token=slope, context_bytes=needs[-1][1], needs=needs)


def block_count(plan: Any) -> int:
    return int((plan[0] if isinstance(plan, list | tuple) else plan).num_blocks)


def overhear(report: Callable[[Cache, list[Any]], None]) -> None:
    """How much memory is left is not the rehearsal's to say. The engine gets what the flags fix, or else enough."""
    core = vllm("v1.engine.core")
    planner = first_of(core, PLANNERS)
    plan = getattr(core, planner)
    module = sys.modules[plan.__module__]
    measurer = first_of(module, MEASURES)
    measure = getattr(module, measurer)
    stages: list[StageCache] = []
    layers: list[Any] = []

    def planning(config: Any, specs: Any, available: Any, *rest: Any) -> Any:
        together = isinstance(available, list)  # older releases plan each stage alone
        asked: dict[tuple[int, ...], tuple[Any, ...]] = {}

        def plan_with(size: int) -> Any:
            with mock.patch.object(module, "logger"):  # or the log would give these sizes as the GPU's
                return plan(config, specs, [size] * len(available) if together else size, *rest)

        def measuring(*args: Any) -> Any:
            asked[tuple(map(id, args))] = args
            return measure(*args)

        if not any(specs):
            return plan(config, specs, available, *rest)
        with mock.patch.object(module, measurer, measuring):
            blocks = block_count(plan_with(AMPLE))
        stages.extend(stage_cache(config, lambda: measure(*args)) for args in asked.values())  # noqa: B023
        layers.extend(specs if together else [specs])
        neediest = max(stages, key=lambda stage: stage["context_bytes"])
        report(Cache(**neediest, block_size=config.cache_config.block_size, stages=stages), layers)
        spare = SPARE_BLOCKS * config.scheduler_config.max_num_seqs * (AMPLE // blocks)
        return plan_with(
            getattr(config.cache_config, "kv_cache_memory_bytes", None) or 2 * neediest["context_bytes"] + spare
        )

    setattr(core, planner, planning)
