"""Turns the rehearsal of a case into its recorded outcome."""

import contextlib
import shlex
from pathlib import Path

from probes.mint.data.rehearsal.engine import Engine
from probes.mint.data.rehearsal.patching import replace, vllm
from probes.mint.data.rehearsal.protocol import Device, Error, Request
from probes.mint.data.rehearsal.run import Run

from .listing import Tensor, fold_last_number
from .suite import CAPABILITY, Case, Outcome

# Capacity is not the oracle's question. Batch defaults do depend on it, so each device keeps its size class.
GIB = {"t4": 15, "a10g": 22, "l4": 22, "a100-80gb": 80, "h100-80gb": 80, "h200": 140, "b200": 178, "rtx-pro-6000": 95}
DEVICES = 64
LONGEST = 200
# These are about the packages beside vLLM, a flag's spelling or a stand-in's tensors, not about the deployment.
BESIDE_THE_POINT = (
    "Transformers does not recognize",
    "trust_remote_code",
    "Input should be",
    "ArgumentsRefused",
    "Tried to load weights",
)


def engine_for(device: str, scratch: Path, package: str = "vllm") -> Engine:
    facts = Device(
        name=f"NVIDIA {device.upper()}", capability=CAPABILITY[device], total_bytes=GIB[device] << 30, unified=False
    )
    engine = Engine(facts, scratch, package)
    if package != "vllm":
        return engine
    with contextlib.suppress(ImportError):  # the official image has DeepGEMM, and older wheels do not
        replace(vllm("model_executor.layers.sparse_attn_indexer"), has_deep_gemm=True)
    return engine


def text_of(error: Error) -> str:
    return f"{error['where'].partition(':')[0]}: {error['type']}: {error['text']}"[:LONGEST]


def describe(run: Run) -> str:
    lines = []
    for rank, loaded in zip(run.reply["ranks"], run.details.loaded, strict=True):
        tensors = (Tensor(name, f"{dtype} {size} bytes each", shape) for name, dtype, shape, size in loaded.held)
        lines += [f"# {rank}", *(f"{name} {list(shape)} {kind}" for name, kind, shape in fold_last_number(tensors))]
    for layers in run.details.cache_layers:
        lines += [f"# cache: {layers.count(spec)} x {spec}" for spec in dict.fromkeys(layers)]
    return "\n".join(lines) + "\n"


def outcome_of(case: Case, run: Run) -> Outcome:
    reply = run.reply
    if error := reply["error"]:
        aside = any(part in f"{error['type']} {error['text']}" for part in BESIDE_THE_POINT)
        refused = reply["outcome"] == "rejected" and not aside
        return Outcome(case, refusal=text_of(error)) if refused else Outcome(case, failure=text_of(error))
    ranks = list(zip(reply["ranks"], run.details.loaded, strict=True))
    stages = [[loaded.size for rank, loaded in ranks if rank["stage"] == stage] for stage in range(case.size("-pp"))]
    return Outcome(
        case,
        weights=[[size.rounded for size in stage] for stage in stages],
        tensors=[[size.tensors for size in stage] for stage in stages],
        context_bytes=reply["cache"]["context_bytes"] if reply["cache"] else None,
        unprocessed=next((text_of(loaded.unprocessed.error) for _, loaded in ranks if loaded.unprocessed), None),
    )


def measure_case(engine: Engine, case: Case, folder: Path, details: Path | None) -> Outcome:
    words = [*(["--model-path"] if engine.package == "sglang" else []), str(folder), *shlex.split(case.flags)]
    run = engine.rehearse(
        Request(arguments=words, device=engine.device, hosts=1, devices_per_host=DEVICES, driver=None)
    )
    if details:
        details.write_text(describe(run))
    return outcome_of(case, run)
