"""usage: ask.py PEER QUESTIONS    Runs in a peer's own environment, and prints its answers to a JSON file of questions.

An answer has what the peer gave of `weights`, `token` and `cache` (bytes on a rank) and `starts`, or else an `error`.
Each peer is imported only when it is asked, and this file imports little else, because it is timed with the peer.
"""

import contextlib
import io
import json
import sys
from pathlib import Path

GIB = 2**30


def config_of(question):
    return json.loads(Path(question["folder"], "config.json").read_text())


def shards_of(question):
    return Path(question["folder"]).glob("*.safetensors")


def hf_mem(question):
    """The steps of its command, with headers from the disk."""
    from hf_mem import safetensors

    tensors, config = {}, config_of(question)
    for path in shards_of(question):
        with path.open("rb") as shard:
            tensors |= json.loads(shard.read(int.from_bytes(shard.read(8), "little")))
    metadata = safetensors.parse_safetensors_metadata({"Transformer": tensors})
    config |= config.get("text_config", {})
    dtype = safetensors.resolve_kv_cache_dtype(config, "fp8" if question["fp8_cache"] else "bfloat16", metadata, "")
    return {"weights": metadata.bytes_count, "token": safetensors.compute_safetensors_kv_cache_size(config, dtype, 1)}


def kvfit(question):
    """The steps of its command, with the config and the shards' sizes from the disk."""
    from kvfit import estimate_cache, hardware, planner

    config, tp = config_of(question), question["tp"]
    if question["context"] > config.get("text_config", config).get("max_position_embeddings", sys.maxsize):
        return {"starts": False}
    width = 1 if question["fp8_cache"] else 2
    one_token, layout = (
        planner.plan_topologies(
            estimate_cache(config, context_tokens=context, kv_bytes=width),
            weight_bytes=sum(path.stat().st_size for path in shards_of(question)),
            hardware=hardware.parse_hardware(f"custom:{question['capacity'] / GIB}"),
            gpus=tp,
            utilization=question["utilization"],
            tensor_parallel=tp,
        )[0]
        for context in (1, question["context"])
    )
    if layout.verdict == "unsupported":
        return {"starts": False}
    return {
        "weights": layout.weights_per_rank_bytes,
        "token": one_token.kv_per_sequence_per_rank_bytes,
        "cache": layout.budget_per_rank_bytes - layout.weights_per_rank_bytes,
        "starts": layout.verdict == "fits",
    }


def vramscout_arguments(question, model):
    words = [model, "--json", "--engine", "vllm", "--vram-gib", question["capacity"] / GIB]
    words += ["--tp", question["tp"], "--dcp", question["dcp"], "--context", question["context"]]
    words += ["--gpu-memory-utilization", question["utilization"], "--prefill-chunk", question["batched_tokens"]]
    words += ["--kv-dtype", "fp8" if question["fp8_cache"] else "fp32" if question["float32"] else "bf16"]
    words += ["--dtype", "fp8" if question["fp8_weights"] else "fp32" if question["float32"] else "auto"]
    return list(map(str, words))


def vramscout(question):
    """Its command, through the mock Hub: from a folder it reads no sizes, and takes no model with experts."""
    from vramscout.cli import main

    def plan(context):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            main(vramscout_arguments(question | {"context": context}, question["repository"]))
        return json.loads(printed.getvalue())

    def cache_of(parts):
        others = ("Model weights / rank", "CUDA / runtime", "Prefill scratch", "Safety reserve")
        return sum(gib for name, gib in parts.items() if name not in others) * GIB

    whole = plan(question["context"])
    if "error" in whole:
        return {"starts": False} if whole["error"].startswith("TP=") else whole
    return {
        "weights": whole["parts_gib"]["Model weights / rank"] * GIB,
        "token": cache_of(plan(1)["parts_gib"]),
        "cache": whole["spare_gib"] * GIB + cache_of(whole["parts_gib"]),
        "starts": whole["fits"],
    }


def aiconfigurator(question):
    """Its SDK's estimate of the cache. A card that it has no data for is the nearest that it has, resized."""
    from aiconfigurator_core.sdk import estimate_kv_cache

    systems = {"h100-80gb": "h100_sxm", "h200": "h200_sxm", "rtx-pro-6000": "rtx_pro_6000_server", "gb10": "b200_sxm"}
    tp, spread = question["tp"], question["expert_parallel"]
    try:
        found = estimate_kv_cache(
            question["folder"],
            systems.get(question["device"], "l40s"),
            "vllm",
            "current",
            max_num_tokens=question["batched_tokens"],
            max_batch_size=question["sequences"],
            memory_fraction_kind="of_total",
            memory_fraction_value=question["utilization"],
            tp_size=tp,
            pp_size=question["pp"],
            moe_tp_size=1 if spread else tp,
            moe_ep_size=tp if spread else 1,
            gemm_quant_mode="fp8" if question["fp8_weights"] else None,
            kvcache_quant_mode="fp8" if question["fp8_cache"] else "bfloat16",
            gpu_memory_capacity_bytes_override=question["capacity"],
        )
    except ValueError as error:
        if any(words in str(error) for words in ("no KV budget", "divisible", "Invalid quantized MoE")):
            return {"starts": False}
        raise
    return {
        "weights": found["memory_breakdown"]["weights_bytes"],
        "token": found["kv_size_per_token_bytes"],
        "cache": found["total_kv_size_bytes"],
        "starts": found["total_kv_size_tokens"] >= question["context"],
    }


def answer(peer, question):
    try:
        return peer(question)
    except (ValueError, RuntimeError) as error:  # how they say that they do not know a model
        return {"error": str(error)}


if __name__ == "__main__":
    asked = {"hf-mem": hf_mem, "kvfit": kvfit, "vramscout": vramscout, "aiconfigurator": aiconfigurator}[sys.argv[1]]
    print(json.dumps([answer(asked, question) for question in json.loads(Path(sys.argv[2]).read_text())]))
