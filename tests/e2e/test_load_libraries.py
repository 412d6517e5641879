"""Holds the decoders to other people's: compressed-tensors, Transformers and PyTorch's dtypes. Skipped without them."""

import unittest

from loading import OnGpu, WithoutGpu
from stored_layers import FORMATS, LAYER, content, fused_layer, layer

try:
    import torch
    from compressed_tensors.compressors.nvfp4.helpers import unpack_fp4_from_uint8
    from compressed_tensors.compressors.pack_quantized.helpers import unpack_from_int32
    from compressed_tensors.entrypoints.convert.converters.autoawq import AutoAWQConverter
    from compressed_tensors.quantization import QuantizationArgs
    from compressed_tensors.quantization.lifecycle.forward import dequantize
    from transformers import GptOssConfig
    from transformers.integrations.mxfp4 import convert_moe_packed_tensors
    from transformers.models.gpt_oss.modeling_gpt_oss import GptOssMLP

    ABSENT = None
except ImportError as error:
    ABSENT = error.name

DTYPES = {"BF16": "bfloat16", "F16": "float16", "F32": "float32", "U8": "uint8", "I8": "int8", "I32": "int32"}
DTYPES |= {"I64": "int64", "F8_E4M3": "float8_e4m3fn", "F8_E8M0": "float8_e8m0fnu"}
SHAPE = {"hidden": 384, "width": 256, "experts": 4}


def tensors_under(tensors, module):
    return {
        t.name.removeprefix(f"{module}."): torch.frombuffer(
            bytearray(content(t)), dtype=getattr(torch, DTYPES[t.dtype])
        ).reshape(t.shape)
        for t in tensors
        if t.name.startswith(f"{module}.")
    }


def scaled(codes, scale, zero=None, global_scale=None, **how):
    return dequantize(
        codes.float(), scale.float(), zero, QuantizationArgs(**how), torch.float32, global_scale=global_scale
    )


def decode_fp4(parts):
    packed = parts.get("weight", parts.get("weight_packed")).view(torch.uint8)
    codes = unpack_fp4_from_uint8(packed, packed.shape[0], 2 * packed.shape[1], torch.float32)
    if "scale" in parts:
        return scaled(codes, parts["scale"], type="float", num_bits=4, strategy="group", group_size=32)
    divisor = parts["weight_global_scale"] if "weight_packed" in parts else 1 / parts["weight_scale_2"].reshape(1)
    return scaled(
        codes, parts["weight_scale"], None, divisor, type="float", num_bits=4, strategy="tensor_group", group_size=16
    )


def decode_int4(format, parts, n, k):
    """The library's integers are signed, so its codes and zeros are both 8 less than the stored ones."""
    if format == "awq":
        codes, zeros = AutoAWQConverter.reverse_awq_order(
            *AutoAWQConverter.unpack_awq(parts["qweight"], parts["qzeros"], 4), 4
        )
        codes, scales, zeros = (codes & 15).T - 8, parts["scales"].T, (zeros & 15).T - 8
    elif "gptq" in format:
        # It has no GPTQ reader. The unpacking is its own; the offset and the group index are applied here.
        codes, scales = unpack_from_int32(parts["qweight"], 4, (k, n), packed_dim=0).T, parts["scales"].T
        zeros = unpack_from_int32(parts["qzeros"], 4, parts["scales"].shape).T + (format != "gptq-v2")
        return (codes - zeros[:, parts["g_idx"]]) * scales[:, parts["g_idx"]].float()
    else:
        codes, scales = unpack_from_int32(parts["weight_packed"], 4, (n, k)), parts["weight_scale"]
        zeros = parts.get("weight_zero_point")
        zeros = None if zeros is None else unpack_from_int32(zeros, 4, scales.shape, packed_dim=0)
    return scaled(
        codes, scales, zeros, type="int", num_bits=4, strategy="group", group_size=32, symmetric=zeros is None
    )


def decode(format, parts, n, k):
    if "fp4" in format:
        return decode_fp4(parts)
    if "int4" in FORMATS[format].name:
        return decode_int4(format, parts, n, k)
    scale = parts.get("weight_scale", parts.get("weight_scale_inv"))
    if scale is None:
        return parts["weight"]
    how = {
        "fp8-block": {"strategy": "block", "block_structure": [128, 128]},
        "fp8-tensor": {"strategy": "tensor"},
        "mxfp8": {"strategy": "group", "group_size": 32},
    }.get(format, {"strategy": "channel"})
    scale = scale.view(torch.float8_e8m0fnu) if format == "mxfp8" else scale
    return scaled(parts["weight"], scale, type="int" if format == "int8" else "float", num_bits=8, **how)


class Libraries:
    def test_compressed_tensors_decodes_each_format_alike(self):
        for format in sorted(FORMATS.keys() - {"fp8-small-block"}):
            with self.subTest(format):
                model = layer(format, **SHAPE)
                _, sample = self.passes(model)
                x, expected = torch.tensor(sample["input"], dtype=torch.float64), 0
                sides = {"gate": ("width", "hidden"), "up": ("width", "hidden"), "down": ("hidden", "width")}
                for expert, share in zip(sample["experts"], sample["shares"], strict=True):
                    gate, up, down = (
                        decode(
                            format, tensors_under(model[1], f"{LAYER}.experts.{expert}.{name}_proj"), SHAPE[n], SHAPE[k]
                        ).double()
                        for name, (n, k) in sides.items()
                    )
                    expected += share * down @ (torch.nn.functional.silu(gate @ x) * (up @ x))
                self.assert_close(sample["output"], expected.tolist())

    def test_transformers_runs_gpt_oss_alike(self):
        """Its own decoder, router, biases and clamped activation."""
        model = fused_layer("gpt-oss", hidden=384, width=256)
        _, sample = self.passes(model)
        weights = tensors_under(model[1], LAYER)
        for name in ("experts.gate_up_proj", "experts.down_proj"):
            weights[name] = convert_moe_packed_tensors(weights.pop(f"{name}_blocks"), weights.pop(f"{name}_scales"))
        sizes = {key: value for key, value in model[0].items() if isinstance(value, int)}
        mlp = GptOssMLP(GptOssConfig(**sizes, experts_implementation="eager")).double()
        mlp.load_state_dict(weights)
        output, _ = mlp(torch.tensor([[sample["input"]]], dtype=torch.float64))
        self.assert_close(sample["output"], output.flatten().tolist())


needs_libraries = unittest.skipIf(ABSENT, f"skipped: this Python has no {ABSENT}")


@needs_libraries
class OfTheReference(Libraries, WithoutGpu):
    pass


@needs_libraries
class OfTheKernels(Libraries, OnGpu):
    pass
