"""Reads what the forecast needs from vLLM's resolved config and from the model that it built."""

import re
from typing import Any, NamedTuple

from .protocol import Resolved, Widths

TOWER = re.compile(r"vis(ion|ual)|image|audio|speech|\bvpm\b|\bapm\b")
USUAL_TOKEN_PATCHES = 4
LARGEST_MERGED_IMAGE = 16384  # tokens, in the preprocessors of the towers that take any resolution


class Survey(NamedTuple):
    widths: Widths
    attention_backends: set[str]
    expert_backends: set[str]


def resolved(config: Any) -> Resolved:
    model, parallel, cache = config.model_config, config.parallel_config, config.cache_config
    limit = getattr(getattr(model, "model_arch_config", None), "derived_max_model_len_and_key", (None,))[0]
    return Resolved(
        architecture=model.architecture,
        context=model.max_model_len,
        context_limit=model.get_and_verify_max_len(None) if limit != float("inf") else None,
        batched_tokens=config.scheduler_config.max_num_batched_tokens,
        sequences=config.scheduler_config.max_num_seqs,
        dtype=str(model.dtype).removeprefix("torch."),
        element_bytes=model.dtype.itemsize,
        quantization=model.quantization,
        kv_dtype=cache.cache_dtype,
        utilization=getattr(cache, "resolved_gpu_memory_utilization", cache.gpu_memory_utilization),
        kv_cache_bytes=getattr(cache, "kv_cache_memory_bytes", None),
        eager=bool(model.enforce_eager),
        tp=parallel.tensor_parallel_size,
        pp=parallel.pipeline_parallel_size,
        dp=parallel.data_parallel_size,
        runner=model.runner_type,
        attention_backends=[],
        expert_backends=[],
    )


def is_a(module: Any, name: str) -> bool:
    return any(kind.__name__ == name for kind in type(module).__mro__)


def count(holder: Any, name: str) -> int:
    value = getattr(holder, name, 0)
    return value if isinstance(value, int) else 0


def read_images(widths: Widths, config: Any) -> None:
    vision = getattr(config, "vision_config", None)
    merged, pooled = count(vision, "spatial_merge_size"), count(vision, "pooling_kernel_size")
    side, tokens = (
        count(vision, "image_size") // max(1, count(vision, "patch_size")),
        count(config, "mm_tokens_per_image"),
    )
    widths["token_patches"] = max(merged, pooled) ** 2 or (tokens and side * side // tokens) or USUAL_TOKEN_PATCHES
    widths["image_tokens"] = LARGEST_MERGED_IMAGE if merged else 0


def read_tower(widths: Widths, modules: list[Any]) -> None:
    """A tower's blocks are its repeated part, and their widest layer is a down projection."""
    sizes = [
        (
            count(each, "input_size") or count(each, "in_features"),
            count(each, "output_size") or count(each, "out_features"),
        )
        for each in modules
    ]
    repeated = [size for size in set(sizes) if size[0] > size[1] > 0 and sizes.count(size) > 2]
    widths["vision_width"], widths["vision_hidden"] = max(repeated, default=(0, 0))


def expert_backend(method: Any) -> str:
    """Each quantization keeps its choice under a name of its own."""
    method = getattr(method, "old_quant_method", method)
    choices = [
        value.name for name, value in vars(method).items() if name.endswith("backend") and hasattr(value, "name")
    ]
    return str(choices[0]) if choices else type(method).__name__


def survey(config: Any, model: Any) -> Survey:
    """Of one pipeline stage."""
    settings, parallel = config.model_config, config.parallel_config
    towers = tuple(f"{name}." for name in getattr(model, "_tower_model_names", None) or ())
    tower, language = list[Any](), list[Any]()
    for path, module in model.named_modules():
        (tower if path.startswith(towers) or TOWER.search(path) else language).append(module)
    routed = [each for each in language if hasattr(each, "moe_config") and hasattr(each, "quant_method")]
    experts = [each.moe_config for each in routed]
    latent = [each for each in language if is_a(each, "MLAAttention")]
    widths = Widths(
        hidden=settings.get_hidden_size(),
        vocabulary=settings.get_vocab_size(),
        width=max((each.input_size for each in language if is_a(each, "RowParallelLinear")), default=0),
        active_experts=max((each.experts_per_token for each in experts), default=0),
        expert_hidden=max((each.hidden_dim for each in experts), default=0),
        expert_width=max(
            (count(each, "intermediate_size_per_partition") * each.tp_size for each in experts), default=0
        ),
        latent_row=parallel.tensor_parallel_size
        * max((each.num_heads * (each.qk_nope_head_dim + each.v_head_dim) for each in latent), default=0),
        vision_hidden=0,
        vision_width=0,
        token_patches=0,
        image_tokens=0,
        indexer=any("Indexer" in type(each).__name__ for each in language),
        recurrent=any(is_a(each, "MambaBase") for each in language),
        stage_layers=[settings.get_num_layers(parallel)],
    )
    read_tower(widths, tower)
    if widths["vision_width"]:
        read_images(widths, settings.hf_config)
    backends = {each.get_attn_backend() for each in language if is_a(each, "AttentionLayerBase")}
    return Survey(widths, set(map(backend_name, backends)), {expert_backend(each.quant_method) for each in routed})


def backend_name(backend: Any) -> str:
    try:
        return str(backend.get_name())
    except NotImplementedError:
        return str(backend.__name__)


def joined(first: Widths, second: Widths) -> Widths:
    """Of two successive stages."""
    ours: Any = first
    theirs: Any = second
    both: Any = {key: ours[key] + theirs[key] if key == "stage_layers" else max(ours[key], theirs[key]) for key in ours}
    return both  # type: ignore[no-any-return]
