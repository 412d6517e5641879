"""Checkpoints of one layer, with random weights, in each format that `loadline-load layer` runs."""

import json
import math
import os
import random
import struct
from functools import partial
from typing import NamedTuple

from harness import WIDTH, header_of, size_of, write_checkpoint

LAYER = "model.layers.0.mlp"


class Tensor(NamedTuple):
    name: str
    dtype: str
    shape: list
    size: float = 0  # about how large its numbers are; 0 is any code but NaN
    signed: bool = False
    fixed: bytes = b""


def top_byte(tensor, byte):
    """The most significant byte of a number, from a random one."""
    sign, power = byte & 0x80 if tensor.signed else 0, round(math.log2(tensor.size or 1))
    if not tensor.size:
        return byte - (byte & 0x7F == 0x7F)
    if tensor.dtype == "F8_E4M3":  # with a few subnormal numbers
        return byte if byte < 8 else (power + 5 << 3) + byte % 32
    if WIDTH[tensor.dtype] == 1:
        return 126 + power + byte % 3
    return sign | ((power + 14 << 2) + byte % 8 if tensor.dtype == "F16" else (power + 126) // 2)


def content(tensor):
    """Its bytes, which follow from its name."""
    if tensor.fixed:
        return tensor.fixed
    data = random.Random(tensor.name).randbytes(size_of(tensor))
    if not tensor.size and tensor.dtype != "F8_E4M3":
        return data
    step, data = WIDTH[tensor.dtype], bytearray(data)
    data[step - 1 :: step] = data[step - 1 :: step].translate(bytes(top_byte(tensor, byte) for byte in range(256)))
    return bytes(data)


def up(count, block):
    return -(-count // block)


# A matrix of n outputs and k inputs, as tensors named by their suffix. Its weights are about 1 / sqrt(k).
def floats(dtype, n, k):
    return [Tensor("weight", dtype, [n, k], k**-0.5, True)]


def modelopt(n, k):
    scales = [Tensor("weight_scale", "F8_E4M3", [n, k // 16], 64), Tensor("weight_scale_2", "F32", [], k**-0.5 / 256)]
    return [Tensor("weight", "U8", [n, k // 2]), *scales, Tensor("input_scale", "F32", [], 1)]


def packed_nvfp4(n, k):
    scales = [
        Tensor("weight_scale", "F8_E4M3", [n, k // 16], 64),
        Tensor("weight_global_scale", "F32", [1], k**0.5 * 256),
    ]
    return [Tensor("weight_packed", "U8", [n, k // 2]), *scales]


def mxfp4(n, k):
    return [Tensor("weight", "I8", [n, k // 2]), Tensor("scale", "F8_E8M0", [n, k // 32], k**-0.5 / 4)]


def scaled(codes, suffix, dtype, shape_of, n, k):
    return [Tensor("weight", codes, [n, k]), Tensor(suffix, dtype, shape_of(n, k), k**-0.5 / 100)]


def int4_grid(n, k, group):
    return [Tensor("qzeros", "I32", [up(k, group), n // 8]), Tensor("scales", "F16", [up(k, group), n], k**-0.5 / 6)]


def group_index(name, group, shuffled, k):
    groups = [i // group for i in range(k)]
    if shuffled:
        random.Random(k).shuffle(groups)
    return Tensor(name, "I32", [k], fixed=struct.pack(f"<{k}i", *groups))


def gptq(group, shuffled, n, k):
    return [Tensor("qweight", "I32", [k // 8, n]), *int4_grid(n, k, group), group_index("g_idx", group, shuffled, k)]


def awq(group, n, k):
    return [Tensor("qweight", "I32", [k, n // 8]), *int4_grid(n, k, group)]


def packed_int4(asymmetric, n, k):
    parts = [Tensor("weight_packed", "I32", [n, k // 8]), Tensor("weight_scale", "F16", [n, k // 32], k**-0.5 / 6)]
    parts += [Tensor("weight_zero_point", "I32", [up(n, 8), k // 32])] * asymmetric
    return [*parts, Tensor("weight_shape", "I64", [2], fixed=struct.pack("<2q", n, k))]


def reordered_int4(n, k):
    return [*packed_int4(True, n, k), group_index("weight_g_idx", 32, True, k)]


def compressed(**weights):
    return {"quant_method": "compressed-tensors", "config_groups": {"group_0": {"weights": weights}}}


def fp8_block(side):
    matrix = partial(scaled, "F8_E4M3", "weight_scale_inv", "F32", lambda n, k: [up(n, side), up(k, side)])
    return Format("fp8-block", matrix, {"quant_method": "fp8", "weight_block_size": [side, side]})


class Format(NamedTuple):
    name: str  # as the record has it
    matrix: object
    quantization: dict | None = None


GPTQ = {"quant_method": "gptq", "bits": 4, "group_size": 32}
AWQ = {"quant_method": "awq", "bits": 4, "group_size": 32, "zero_point": True, "version": "gemm"}
INT4 = {"type": "int", "num_bits": 4, "strategy": "group", "group_size": 32}
FORMATS = {
    "nvfp4": Format("nvfp4 (ModelOpt)", modelopt, {"quant_method": "modelopt", "quant_algo": "NVFP4"}),
    "nvfp4-packed": Format(
        "nvfp4 (compressed-tensors)",
        packed_nvfp4,
        compressed(type="float", num_bits=4, strategy="tensor_group", group_size=16),
    ),
    "mxfp4": Format("mxfp4", mxfp4, {"quant_method": "mxfp4"}),
    "fp8-block": fp8_block(128),
    "fp8-small-block": fp8_block(24),
    "fp8-channel": Format(
        "fp8-channel",
        partial(scaled, "F8_E4M3", "weight_scale", "BF16", lambda n, k: [n, 1]),
        compressed(type="float", num_bits=8, strategy="channel"),
    ),
    "fp8-tensor": Format(
        "fp8-tensor", partial(scaled, "F8_E4M3", "weight_scale", "F32", lambda n, k: []), {"quant_method": "fp8"}
    ),
    "mxfp8": Format(
        "mxfp8",
        partial(scaled, "F8_E4M3", "weight_scale", "U8", lambda n, k: [n, k // 32]),
        compressed(type="float", num_bits=8, strategy="group", group_size=32),
    ),
    "int8": Format(
        "int8",
        partial(scaled, "I8", "weight_scale", "BF16", lambda n, k: [n, 1]),
        compressed(type="int", num_bits=8, strategy="channel"),
    ),
    "gptq": Format("int4 (GPTQ)", partial(gptq, 32, False), GPTQ),
    "gptq-reordered": Format("int4 (GPTQ)", partial(gptq, 32, True), GPTQ | {"desc_act": True}),
    "gptq-v2": Format(
        "int4 (GPTQ)", partial(gptq, 64, False), GPTQ | {"group_size": 64, "checkpoint_format": "gptq_v2"}
    ),
    "awq": Format("int4 (AWQ)", partial(awq, 32), AWQ),
    "int4": Format("int4 (compressed-tensors)", partial(packed_int4, False), compressed(**INT4)),
    "int4-zeros": Format("int4 (compressed-tensors)", partial(packed_int4, True), compressed(**INT4, symmetric=False)),
    "bf16": Format("bf16", partial(floats, "BF16")),
    "fp16": Format("fp16", partial(floats, "F16")),
    "fp32": Format("fp32", partial(floats, "F32")),
}
# With the other ways in which 4-bit integers fall into groups.
EVERY_FORMAT = FORMATS | {
    "gptq-odd": Format("int4 (GPTQ)", partial(gptq, 20, False), GPTQ | {"group_size": 20}),
    "gptq-one-group": Format("int4 (GPTQ)", lambda n, k: gptq(k, False, n, k), GPTQ | {"group_size": -1}),
    "awq-128": Format("int4 (AWQ)", partial(awq, 128), AWQ | {"group_size": 128}),
    "awq-odd": Format("int4 (AWQ)", partial(awq, 40), AWQ | {"group_size": 40}),
    "int4-reordered": Format(
        "int4 (compressed-tensors)", reordered_int4, compressed(**INT4, symmetric=False, actorder="group")
    ),
}
SIGMOID = {"scoring_func": "sigmoid", "routed_scaling_factor": 2.5, "norm_topk_prob": True}
GLM = {"hidden": 6144, "width": 2048, "experts": 256, "active": 8, "hidden_act": "silu", **SIGMOID}


def under(module, tensors):
    return [tensor._replace(name=f"{module}.{tensor.name}") for tensor in tensors]


def base_config(hidden, width, experts, active, model_type):
    config = {"model_type": model_type, "num_hidden_layers": 1, "hidden_size": hidden, "intermediate_size": width}
    return config | ({"num_local_experts": experts, "num_experts_per_tok": active} if experts else {})


def layer(format, hidden=96, width=64, experts=9, active=2, modules=("gate_proj", "up_proj"), **more):
    """The config and the tensors. With no experts it is a dense MLP."""
    _, matrix, quantization = EVERY_FORMAT[format]
    config = base_config(hidden, width, experts, active, "qwen3_moe" if experts else "llama")
    tensors = under(f"{LAYER}.gate", floats("BF16", experts, hidden)) if experts else []
    if more.get("scoring_func", "softmax") != "softmax":
        tensors.append(Tensor(f"{LAYER}.gate.e_score_correction_bias", "F32", [experts], 0.05, True))
    for mlp in [f"{LAYER}.experts.{number}" for number in range(experts)] or [LAYER]:
        for module in modules:
            tensors += under(f"{mlp}.{module}", matrix(width * (1 + (module == "gate_up_proj")), hidden))
        tensors += under(f"{mlp}.down_proj", matrix(hidden, width))
    return config | {"quantization_config": quantization} | more, tensors


def fused_layer(style, hidden=96, width=64, experts=9, active=4):
    """All experts in one tensor: as `gpt-oss`, as its `bf16` copy, or as bf16 `rows` or `columns` without biases."""
    oss = style in ("gpt-oss", "bf16")
    config = base_config(hidden, width, experts, active, "gpt_oss" if oss else "qwen3_vl_moe")
    tensors = under(f"{LAYER}.router", floats("BF16", experts, hidden))
    tensors += [Tensor(f"{LAYER}.router.bias", "BF16", [experts], 0.5, True)] * oss
    # Gates large enough that the clamp matters.
    for module, n, k, size in (("gate_up_proj", 2 * width, hidden, 4), ("down_proj", hidden, width, 1)):
        name = f"{LAYER}.experts.{module}"
        if style == "gpt-oss":
            tensors.append(Tensor(f"{name}_blocks", "U8", [experts, n, k // 32, 16]))
            tensors.append(Tensor(f"{name}_scales", "U8", [experts, n, k // 32], size * k**-0.5 / 3))
        else:
            tensors.append(
                Tensor(name, "BF16", [experts, *((n, k) if style == "rows" else (k, n))], size * k**-0.5, True)
            )
        tensors += [Tensor(f"{name}_bias", "BF16", [experts, n], 0.5, True)] * oss
    return config | ({"quantization_config": {"quant_method": "mxfp4"}} if style == "gpt-oss" else {}), tensors


def fill(path, offset, tensor):
    with open(path, "r+b") as out:
        os.pwrite(out.fileno(), content(tensor), offset)


def write(folder, config, tensors, shards=1, each=map):
    """`each` may be a pool's map."""
    write_checkpoint(folder, config, tensors, shards)
    paths, offsets = [], []
    for number, path in enumerate(sorted(folder.glob("*.safetensors"))):
        header = header_of(tensors[number * len(tensors) // shards : (number + 1) * len(tensors) // shards])
        start = 8 + len(json.dumps(header))
        paths += [path] * len(header)
        offsets += [start + entry["data_offsets"][0] for entry in header.values()]
    list(each(fill, paths, offsets, tensors))
    return folder
