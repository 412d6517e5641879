"""The tensors that a quantizer saves in place of a plain listing's linear weights."""

import fnmatch
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from .listing import Tensor

Config = dict[str, Any]
Parts = dict[str, tuple[str, tuple[int, ...]]]
Layout = Callable[[int, int], Parts]

# No published quantizer touches these, whether or not its config says so.
KEPT = re.compile(
    r"embed|lm_head|\.gate$|router|shared_expert_gate|conv1d|eh_proj|weights_proj|in_proj_(a|b|ba)$"
    r"|vis(ual|ion)|audio|projector|mtp\.fc"
)


def cdiv(a: int, b: int) -> int:
    return -(-a // b)


def fp8_block(block: list[int], scale: str, n: int, k: int) -> Parts:
    return {"weight": ("F8_E4M3", (n, k)), scale: ("F32", (cdiv(n, block[0]), cdiv(k, block[1])))}


def fp8_tensor(static: bool, n: int, k: int) -> Parts:
    parts: Parts = {"weight": ("F8_E4M3", (n, k)), "weight_scale": ("F32", ())}
    return parts | ({"input_scale": ("F32", ())} if static else {})


def per_channel(dtype: str, scale_dtype: str, n: int, k: int) -> Parts:
    return {"weight": (dtype, (n, k)), "weight_scale": (scale_dtype, (n, 1))}


def nvfp4(names: tuple[str, ...], scalar: tuple[int, ...], n: int, k: int) -> Parts:
    parts: Parts = {names[0]: ("U8", (n, k // 2)), "weight_scale": ("F8_E4M3", (n, k // 16))}
    return parts | dict.fromkeys(names[1:], ("F32", scalar))


def group_count(size: int | None, k: int) -> int:
    return cdiv(k, size) if size and size > 0 else 1


def gptq(config: Config, n: int, k: int) -> Parts:
    pack, groups = 32 // config["bits"], group_count(config["group_size"], k)
    return {
        "qweight": ("I32", (k // pack, n)),
        "qzeros": ("I32", (groups, n // pack)),
        "scales": ("F16", (groups, n)),
        "g_idx": ("I32", (k,)),
    }


def awq(config: Config, n: int, k: int) -> Parts:
    groups = group_count(config["group_size"], k)
    return {"qweight": ("I32", (k, n // 8)), "qzeros": ("I32", (groups, n // 8)), "scales": ("F16", (groups, n))}


def packed_integers(weights: Config, n: int, k: int) -> Parts:
    return {
        "weight_packed": ("I32", (n, k * weights["num_bits"] // 32)),
        "weight_scale": ("BF16", (n, group_count(weights.get("group_size"), k))),
        "weight_shape": ("I64", (2,)),
    }


def packed_mxfp4(n: int, k: int) -> Parts:
    return {"weight_packed": ("U8", (n, k // 2)), "weight_scale": ("U8", (n, k // 32))}


def compressed_tensors(config: Config) -> Layout:
    (group,) = config["config_groups"].values()
    weights = group["weights"]
    if config["format"] == "nvfp4-pack-quantized":
        inputs = ("input_global_scale",) if group.get("input_activations") else ()
        return partial(nvfp4, ("weight_packed", "weight_global_scale", *inputs), (1,))
    if config["format"] == "mxfp4-pack-quantized":
        return packed_mxfp4
    if config["format"] == "pack-quantized":
        return partial(packed_integers, weights)
    if weights["strategy"] == "block":
        return partial(fp8_block, weights["block_structure"], "weight_scale")
    if weights["strategy"] == "channel":
        return partial(per_channel, "I8" if weights["type"] == "int" else "F8_E4M3", "BF16")
    raise ValueError(f"no layout for compressed-tensors format {config['format']}")


MODELOPT: dict[str, Layout] = {
    "FP8": partial(fp8_tensor, True),
    "NVFP4": partial(nvfp4, ("weight", "weight_scale_2", "input_scale"), ()),
    "W4A16_NVFP4": partial(nvfp4, ("weight", "weight_scale_2"), ()),
}


def uniform_layout(config: Config) -> Layout:
    if config.get("quant_algo") in MODELOPT:
        return MODELOPT[config["quant_algo"]]
    match config.get("quant_method"):
        case "fp8" if config.get("weight_block_size"):
            return partial(fp8_block, config["weight_block_size"], "weight_scale_inv")
        case "fp8":
            return partial(fp8_tensor, config.get("activation_scheme") == "static")
        case "fbgemm_fp8":
            return partial(per_channel, "F8_E4M3", "F32")
        case "gptq":
            return partial(gptq, config)
        case "awq":
            return partial(awq, config)
        case "compressed-tensors":
            return compressed_tensors(config)
    raise ValueError(f"no layout for quantization {config.get('quant_method') or config.get('quant_algo')}")


def exclusions(config: Config) -> re.Pattern[str]:
    keys = ("ignore", "exclude_modules", "modules_to_not_convert", "ignored_layers")
    entries = [entry for key in keys for entry in config.get(key) or []]
    patterns = [
        entry[3:] if entry.startswith("re:") else fnmatch.translate(entry) if "*" in entry else re.escape(entry) + r"\b"
        for entry in entries
    ]
    return re.compile("|".join(patterns) or "(?!)")


def chooser(config: Config) -> Callable[[str], Layout | None]:
    """Gives a module's layout, or None where it stays as it is."""
    if config.get("quant_algo") == "MIXED_PRECISION":
        layers = {name: MODELOPT[entry["quant_algo"]] for name, entry in config["quantized_layers"].items()}
        return lambda module: layers.get(module) or layers.get(re.sub(r"\.\d+\.\w+$", "", module))
    layout, excluded = uniform_layout(config), exclusions(config)
    return lambda module: None if KEPT.search(module) or excluded.match(module) else layout


def naming_routers(config: Config, tensors: list[Tensor]) -> Config:
    """FP8 and AWQ configs take no patterns, so they list each router that was left alone."""
    if config["quant_method"] not in ("fp8", "awq"):
        return config
    routers = [tensor.name.removesuffix(".weight") for tensor in tensors if tensor.name.endswith(".gate.weight")]
    return config | {"modules_to_not_convert": ["lm_head", *routers]}


def mxfp4_experts(tensor: Tensor) -> Iterator[Tensor]:
    if not re.search(r"experts\.(gate_up|down)_proj$", tensor.name):
        yield tensor
        return
    experts, k, n = tensor.shape
    yield Tensor(tensor.name + "_blocks", "U8", (experts, n, k // 32, 16))
    yield Tensor(tensor.name + "_scales", "U8", (experts, n, k // 32))


def unstack_experts(tensor: Tensor, hidden: int) -> list[Tensor]:
    """Quantizers save stacked experts as one linear layer each."""
    found = re.fullmatch(r"(.*experts)\.(gate_up|down)_proj(\.weight)?", tensor.name)
    if not found or len(tensor.shape) != 3:
        return [tensor]
    experts, rows, columns = tensor.shape
    width = rows * columns // hidden
    shapes = {"down": (hidden, width)} if found[2] == "down" else dict.fromkeys(("gate", "up"), (width // 2, hidden))
    return [
        Tensor(f"{found[1]}.{expert}.{part}_proj.weight", tensor.dtype, shape)
        for expert in range(experts)
        for part, shape in shapes.items()
    ]


def quantize(tensors: list[Tensor], config: Config, hidden: int) -> list[Tensor]:
    if config.get("quant_method") == "mxfp4":
        return [part for tensor in tensors for part in mxfp4_experts(tensor)]
    layout_of = chooser(config)
    saved = []
    for tensor in tensors:
        pieces = unstack_experts(tensor, hidden)
        module = pieces[0].name.removesuffix(".weight")
        layout = layout_of(module) if module != pieces[0].name and len(pieces[0].shape) == 2 else None
        if not layout:
            saved.append(tensor)
            continue
        for piece in pieces:
            stem = piece.name.removesuffix("weight")
            saved += [Tensor(stem + suffix, *part) for suffix, part in layout(*piece.shape).items()]
    return saved
