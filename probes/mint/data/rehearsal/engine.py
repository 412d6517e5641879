"""One deployment: vLLM's own argument parsing and cache planning, over ranks forked from this process."""

import contextlib
import gc
import importlib
import json
import multiprocessing
import shlex
import sys
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

from . import pose
from .fault import Fault
from .rank import Rank
from .suite import Case, Outcome

FORK = multiprocessing.get_context("fork")
AMPLE = 1 << 42


def vllm(name: str) -> Any:
    return importlib.import_module(f"vllm.{name}")


def preload(modules: list[str]) -> None:
    """What one rank had to import, the later forks inherit."""
    for name in modules:
        with contextlib.suppress(Exception):
            importlib.import_module(name)


class Engine:
    """Imports vLLM once. Each case then runs in a fork, because vLLM keeps a deployment's state in globals."""

    def __init__(self, device: str) -> None:
        pose.become_device(device)
        vllm("v1.engine.core")
        vllm("v1.worker.gpu_worker")
        self.wanted: list[str] = []
        self.arguments = vllm("engine.arg_utils")
        utilities = vllm("utils" if hasattr(vllm("utils"), "FlexibleArgumentParser") else "utils.argparse_utils")
        self.parser = self.arguments.EngineArgs.add_cli_args(utilities.FlexibleArgumentParser())
        vllm("model_executor.layers.quantization").get_quantization_config("fp8")
        # A stand-in has no tokenizer or image processor. Neither decides what weights are built.
        pose.replace(type(vllm("multimodal").MULTIMODAL_REGISTRY), supports_multimodal_inputs=False)

    def measure(self, case: Case, folder: Path, details: Path | None) -> Outcome:
        architecture = json.loads((folder / "config.json").read_text())["architectures"][0]
        with contextlib.suppress(Exception):  # the fork meets the same error, and reports it
            vllm("model_executor.models.registry").ModelRegistry.models[architecture].load_model_cls()
        gc.freeze()

        def job(pipe: Connection) -> None:
            pipe.send(self.deploy(case, folder, details))
            pipe.send(self.wanted)

        try:
            with forked(job) as pipe:
                outcome: Outcome = receive(pipe)
                preload(receive(pipe))
                return outcome
        except Fault as fault:
            return Outcome(case, refusal=fault.text) if fault.is_refusal else Outcome(case, failure=fault.text)

    def configure(self, case: Case, folder: Path) -> Any:
        words = ["--model", str(folder), "--skip-tokenizer-init", *shlex.split(case.flags)]
        arguments = self.arguments.EngineArgs.from_cli_args(self.parser.parse_args(words))
        if hasattr(arguments, "swap_space"):
            arguments.swap_space = 0  # older releases would hold it to this host's memory
        return arguments.create_engine_config(vllm("usage.usage_lib").UsageContext.OPENAI_API_SERVER)

    def deploy(self, case: Case, folder: Path, details: Path | None) -> Outcome:
        config, outcome = self.configure(case, folder), Outcome(case)
        tp, dp = case.size("-tp"), case.size("-dp")
        last = (tp - 1, dp - 1) if "--enable-expert-parallel" in case.flags else (0, 0)
        report = []
        with contextlib.ExitStack() as ranks:
            stages = []
            for stage in range(case.size("-pp")):
                outcome.weights.append([])
                outcome.tensors.append([])
                for rank, replica in sorted({(0, 0), last}):
                    pipe = ranks.enter_context(forked(serve(config, stage * tp + rank, replica)))
                    weights, unprocessed, held = receive(pipe)
                    self.wanted = receive(pipe)
                    outcome.weights[-1].append(weights.allocated)
                    outcome.tensors[-1].append(weights.tensors)
                    outcome.unprocessed = outcome.unprocessed or unprocessed
                    report += [f"# stage {stage}, tp rank {rank}, dp rank {replica}: {weights}", *held]
                    if (rank, replica) == (0, 0):
                        stages.append(pipe)
            outcome.context_bytes = context_bytes(config, stages, report)
        if details:
            details.write_text("\n".join(report) + "\n")
        return outcome


@contextlib.contextmanager
def forked(job: Callable[[Connection], None]) -> Iterator[Connection]:
    ours, theirs = FORK.Pipe()

    def child() -> None:
        try:
            job(theirs)
        except Exception as error:
            theirs.send(Fault.of(error))

    process = FORK.Process(target=child)
    process.start()
    theirs.close()
    try:
        yield ours
    finally:
        process.kill()
        process.join()
        ours.close()


def receive(pipe: Connection) -> Any:
    try:
        answer = pipe.recv()
    except EOFError:
        raise Fault("the process ended without an answer", False) from None
    if isinstance(answer, Fault):
        raise answer
    return answer


def serve(config: Any, rank: int, replica: int) -> Callable[[Connection], None]:
    def job(pipe: Connection) -> None:
        inherited = set(sys.modules)
        worker = Rank(config, rank, replica)
        pipe.send(worker.load())
        pipe.send([name for name in sys.modules if name not in inherited])
        while True:
            pipe.send(worker.call(*pipe.recv()))

    return job


class Planned(Exception):
    """Stops the engine's start-up once it would allocate the cache."""


def demand(plan: Any, *args: Any) -> int:
    """Runs vLLM's cache planning and overhears what its capacity check asks of the neediest rank."""
    module, asked = sys.modules[plan.__module__], []
    name = "_max_memory_usage_bytes_from_groups"
    name = name if hasattr(module, name) else "max_memory_usage_bytes"
    measure = getattr(module, name)

    def overhear(*measured: Any) -> int:
        asked.append(int(measure(*measured)))
        return asked[-1]

    with mock.patch.object(module, name, overhear):
        plan(*args)
    return max(asked)


def context_bytes(config: Any, stages: list[Connection], report: list[str]) -> int:
    """The cache that one request of full length needs, by the engine's own start-up sequence."""
    core, found = vllm("v1.engine.core"), list[int]()

    def collective_rpc(_self: Any, method: str, args: tuple[Any, ...] = (), **_: object) -> list[Any]:
        if method == "determine_available_memory":
            return [AMPLE] * len(stages)
        for pipe in stages:
            pipe.send((method, args))
        return [receive(pipe) for pipe in stages]

    def search(vllm_config: Any, specs: Any, available: Any, *rest: Any) -> None:
        every_stage = isinstance(available, list)
        for stage in specs if every_stage else [specs]:
            layers = list(map(repr, stage.values()))
            report.extend(f"# cache: {layers.count(spec)} x {spec}" for spec in dict.fromkeys(layers))
        found.append(demand(plan, vllm_config, specs, available, *rest))
        if every_stage or len(found) == len(stages):
            raise Planned

    name = "get_kv_cache_configs" if hasattr(core, "get_kv_cache_configs") else "get_kv_cache_config"
    plan = getattr(core, name)
    setattr(core, name, search)
    methods = {"collective_rpc": collective_rpc, "_init_executor": pose.returning(None), "check_health": None}
    executor = type("Forks", (core.Executor,), methods)(config)
    with contextlib.suppress(Planned):
        core.EngineCore._initialize_kv_caches(SimpleNamespace(model_executor=executor, vllm_config=config), config)
    return max(found)
