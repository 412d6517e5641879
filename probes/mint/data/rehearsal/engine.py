"""Imports an engine once for a device, and rehearses any number of deployments on it, each in a fork.

    with tempfile.TemporaryDirectory() as scratch:
        engine = Engine(device, Path(scratch))
        replies = [engine.rehearse(request).reply for request in requests]

A process can imitate one device only, and must not have imported PyTorch or the engine before.
"""

import gc
import importlib
import importlib.metadata
import importlib.util
import os
import sys
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection
from pathlib import Path

from . import driver, fault, gaps, host
from .fault import Fault, Unimitated
from .processes import flush, forked, preload, receive
from .protocol import Device, Reply, Request, first_reply
from .run import Run, Trial

# The packages whose compiled parts may link to the driver.
KERNEL_PACKAGES = ("vllm", "sgl_kernel", "deep_gemm", "deep_ep", "pplx_kernels", "flash_attn", "tilelang", "humming")
# For each engine, the module with its `prepare(device)` and its `Start`. They import PyTorch.
STARTERS = {"vllm": ".server", "sglang": ".sglang_server"}


def installed_version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def kernel_libraries() -> list[Path]:
    specs = filter(None, map(importlib.util.find_spec, KERNEL_PACKAGES))
    folders = [folder for spec in specs for folder in spec.submodule_search_locations or ()]
    return [path for folder in folders for path in Path(folder).rglob("*.so")]


def confirmed(attempt: Callable[[Trial], Run]) -> Run:
    """A failure must not be owed to the experts that were left out, nor a refusal to the host that was assumed."""
    trial = Trial()
    run = attempt(trial)
    if run.skipped_experts and run.reply["outcome"] != "passed" and run.reply["step"] in ("load", "draft"):
        sampled, run = run, attempt(Trial(every_expert=True))
        trial = Trial(every_expert=run.reply["error"] != sampled.reply["error"])
    error = run.reply["error"]
    if error and run.reply["outcome"] == "rejected" and run.reply["step"] != "arguments":
        bare = attempt(trial._replace(bare_host=True)).reply
        if bare["outcome"] != "rejected":
            run.reply["outcome"], title = "inconclusive", fault.judge.title
            error["doubt"] = (
                f"It may depend on the host: without a CUDA compiler, {title} did not refuse the deployment."
            )
    return run


class Engine:
    def __init__(self, device: Device, scratch: Path, package: str = "vllm") -> None:
        """`scratch` is an empty folder that outlasts the engine."""
        if "torch" in sys.modules:
            raise Unimitated("PyTorch was imported before the GPU could be imitated")
        fault.judge = fault.ENGINES[package]
        self.device, self.package, self.version = device, package, installed_version(package)
        self.wanted: list[str] = []
        if not importlib.util.find_spec(package):
            raise Unimitated(f"{sys.executable} has no {fault.judge.title}")
        host.isolate(scratch)
        driver.load_stand_ins(scratch, kernel_libraries())
        gaps.refuse_network()
        gaps.watch_imports()
        gc.disable()  # importing makes little garbage, and looking for it takes a fifth of the time
        cuda = importlib.import_module("torch").version.cuda
        if not cuda:
            raise Unimitated("this PyTorch was not built for NVIDIA GPUs, and only those can be imitated")
        host.pose_compiler(scratch, cuda)
        host.pose_memory(device)
        self.starter = importlib.import_module(STARTERS[package], __package__)
        self.command = self.starter.prepare(device)
        gc.freeze()
        gc.enable()

    def rehearse(
        self,
        request: Request,
        on_step: Callable[[Reply], None] | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> Run:
        """`variables` are set for this case alone, so they miss whatever vLLM reads as it is imported."""
        if request["device"] != self.device:
            raise ValueError(f"this process imitates {self.device['name']}, and can imitate no other")
        return confirmed(lambda trial: self.attempt(request, trial, on_step, variables or {}))

    def attempt(
        self, request: Request, trial: Trial, on_step: Callable[[Reply], None] | None, variables: Mapping[str, str]
    ) -> Run:
        run = Run(first_reply(self.version), trial)

        def job(pipe: Connection) -> None:
            known = set(sys.modules)
            os.environ.update(variables)
            run.on_step = pipe.send
            self.starter.Start(self.command, request, run).rehearse()
            run.on_step = None
            run.modules += [name for name in list(sys.modules) if name not in known]
            flush()
            pipe.send(run)

        preload(self.wanted)
        gc.freeze()  # or each fork's collector copies every page
        try:
            with forked(job) as pipe:
                while not isinstance(message := receive(pipe), Run):
                    run.reply = message
                    if on_step:
                        on_step(message)
        except Fault as error:
            run.conclude(error)
            return run
        self.wanted = message.modules
        return message
