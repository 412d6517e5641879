"""Each stored format and way of routing, held to its definition as written out here. On a GPU too, if there is one."""

import math
import operator
import struct

from loading import OnGpu, WithoutGpu
from stored_layers import EVERY_FORMAT, LAYER, SIGMOID, Tensor, content, fused_layer, layer

E2M1 = [sign * value for sign in (1, -1) for value in (0, 0.5, 1, 1.5, 2, 3, 4, 6)]
AWQ_PLACES = (0, 4, 1, 5, 2, 6, 3, 7)


def e4m3(byte):
    exponent, mantissa = byte >> 3 & 15, byte & 7
    return (-1) ** (byte >> 7) * ((1 + mantissa / 8) * 2 ** (exponent - 7) if exponent else mantissa / 8 * 2**-6)


def numbers(tensor):
    data = content(tensor)
    if tensor.dtype == "BF16":
        return [struct.unpack("<f", b"\0\0" + data[i : i + 2])[0] for i in range(0, len(data), 2)]
    if tensor.dtype in ("U8", "F8_E8M0", "F8_E4M3"):
        return [e4m3(byte) if tensor.dtype == "F8_E4M3" else 2.0 ** (byte - 127) for byte in data]
    code = {"F16": "e", "F32": "f", "I8": "b", "I32": "i"}[tensor.dtype]
    return [value for (value,) in struct.iter_unpack(f"<{code}", data)]


def nibbles(tensor):
    return [nibble for byte in content(tensor) for nibble in (byte & 15, byte >> 4)] if tensor else None


def int4_weight(format, parts, n, k):
    codes = nibbles(parts.get("qweight") or parts["weight_packed"])
    scales = numbers(parts.get("scales") or parts["weight_scale"])
    zeros = nibbles(parts.get("qzeros") or parts.get("weight_zero_point"))
    index, size = (
        parts.get("g_idx") or parts.get("weight_g_idx"),
        EVERY_FORMAT[format].quantization.get("group_size", 32),
    )
    groups = numbers(index) if index else [j // size for j in range(k)]

    def weight(i, j):
        group = groups[j]
        if format.startswith("awq"):
            place = i // 8 * 8 + AWQ_PLACES[i % 8]
            return (codes[j * n + place] - zeros[group * n + place]) * scales[group * n + i]
        if format.startswith("gptq"):
            zero = zeros[group * n + i] + (format != "gptq-v2") if zeros else 8
            return (codes[(j // 8 * n + i) * 8 + j % 8] - zero) * scales[group * n + i]
        zero = zeros[(i // 8 * (k // 32) + group) * 8 + i % 8] if zeros else 8
        return (codes[i * k + j] - zero) * scales[i * (k // 32) + group]

    return weight


def weight_of(format, parts, n, k):
    """W[i, j] as a function."""
    if "int4" in EVERY_FORMAT[format].name:
        return int4_weight(format, parts, n, k)
    stored = parts.get("weight") or parts["weight_packed"]
    codes = [E2M1[code] for code in nibbles(stored)] if "fp4" in format else numbers(stored)
    scale = parts.get("weight_scale") or parts.get("weight_scale_inv") or parts.get("scale")
    scales = numbers(scale) if scale else [1]
    factor = numbers(parts["weight_scale_2"])[0] if "weight_scale_2" in parts else 1
    factor /= numbers(parts["weight_global_scale"])[0] if "weight_global_scale" in parts else 1
    blocks = {"nvfp4": (1, 16), "nvfp4-packed": (1, 16), "mxfp4": (1, 32), "mxfp8": (1, 32), "int8": (1, k)}
    blocks |= {"fp8-channel": (1, k), "fp8-block": (128, 128), "fp8-small-block": (24, 24)}
    rows, columns = blocks.get(format, (n, k))
    return lambda i, j: codes[i * k + j] * scales[i // rows * math.ceil(k / columns) + j // columns] * factor


def parts_of(tensors, module):
    return {t.name.removeprefix(f"{module}."): t for t in tensors if t.name.startswith(f"{module}.")}


def times(weight, n, x):
    return [sum(weight(i, j) * value for j, value in enumerate(x)) for i in range(n)]


def sigmoid(x):
    return (1 + math.tanh(x / 2)) / 2


def silu(gate, up):
    return gate * sigmoid(gate) * up


def mix(sample, expert):
    outputs = [
        [share * y for y in expert(number)] for number, share in zip(sample["experts"], sample["shares"], strict=True)
    ]
    return [sum(column) for column in zip(*outputs, strict=True)]


def expected_output(format, model, sample, activation=silu):
    config, tensors = model
    width = config["intermediate_size"]

    def expert(number):
        def project(module, n, x):
            mlp = f"{LAYER}.experts.{number}" if "num_local_experts" in config else LAYER
            parts = parts_of(tensors, f"{mlp}.{module}")
            sums = times(weight_of(format, parts, n, len(x)), n, x) if parts else []
            return list(map(operator.add, sums, numbers(parts["bias"]))) if "bias" in parts else sums

        x = sample["input"]
        both = project("gate_proj", width, x) + project("up_proj", width, x) + project("gate_up_proj", 2 * width, x)
        return project("down_proj", len(x), list(map(activation, both[:width], both[-width:])))

    return mix(sample, expert)


def expected_fused(style, model, sample):
    named = {tensor.name.removeprefix(f"{LAYER}.experts."): tensor for tensor in model[1]}
    width, oss = model[0]["intermediate_size"], style in ("gpt-oss", "bf16")

    def project(module, number, n, x):
        k = len(x)
        if style == "gpt-oss":
            scales = numbers(named[f"{module}_scales"])
            flat = [E2M1[code] * scales[at // 32] for at, code in enumerate(nibbles(named[f"{module}_blocks"]))]
        else:
            flat = numbers(named[module])
        steps = (k, 1) if style in ("gpt-oss", "rows") else (1, n)
        sums = times(lambda i, j: flat[number * n * k + i * steps[0] + j * steps[1]], n, x)
        biases = numbers(named[f"{module}_bias"])[number * n :] if oss else [0] * n
        return [value + bias for value, bias in zip(sums, biases, strict=False)]

    def clamped(gate, up):
        return min(gate, 7) * sigmoid(1.702 * min(gate, 7)) * (max(-7, min(up, 7)) + 1)

    def expert(number):
        both = project("gate_up_proj", number, 2 * width, sample["input"])
        hidden = map(clamped, both[::2], both[1::2]) if oss else map(silu, both[:width], both[width:])
        return project("down_proj", number, len(sample["input"]), list(hidden))

    return mix(sample, expert)


def expected_route(model, x):
    """Each chosen expert's share."""
    config, tensors = model
    count, scoring = config["num_local_experts"], config.get("scoring_func", "softmax")
    parts = parts_of(tensors, f"{LAYER}.gate") | parts_of(tensors, f"{LAYER}.router")
    bias, correction = (
        numbers(parts[name]) if name in parts else [0] * count for name in ("bias", "e_score_correction_bias")
    )
    logits = [a + b for a, b in zip(times(weight_of("bf16", parts, count, len(x)), count, x), bias, strict=True)]
    score = {
        "softmax": lambda logit: math.exp(logit) / sum(map(math.exp, logits)),
        "sigmoid": sigmoid,
        "sqrtsoftplus": lambda logit: math.log1p(math.exp(logit)) ** 0.5,
    }[scoring]
    keys = [score(logit) + more for logit, more in zip(logits, correction, strict=True)]
    size, counted = count // config.get("n_group", 1), 1 if scoring == "softmax" else 2
    groups = sorted(range(0, count, size), key=lambda first: -sum(sorted(keys[first : first + size])[-counted:]))
    eligible = [first + i for first in groups[: config.get("topk_group", 1)] for i in range(size)]
    chosen = sorted(eligible, key=lambda expert: -keys[expert])[: config["num_experts_per_tok"]]
    total = sum(score(logits[expert]) for expert in chosen) if config.get("norm_topk_prob", True) else 1
    return {expert: score(logits[expert]) / total * config.get("routed_scaling_factor", 1) for expert in chosen}


class Formats:
    def test_each_format_means_what_its_definition_says(self):
        for format in EVERY_FORMAT:
            with self.subTest(format):
                # Past one block of 128 each way, and ending inside the next.
                model = layer(format, **({"hidden": 160, "width": 144, "experts": 2} if format == "fp8-block" else {}))
                record, sample = self.passes(model)
                self.assertEqual(record["format"], EVERY_FORMAT[format].name)
                self.assert_close(sample["output"], expected_output(format, model, sample))

    def test_rows_longer_than_the_reference_takes_at_once(self):
        for format in EVERY_FORMAT:
            with self.subTest(format):
                model = layer(format, hidden=1120, width=32, experts=0)
                _, sample = self.passes(model)
                self.assert_close(sample["output"], expected_output(format, model, sample))

    def test_integers_in_other_shapes_and_with_other_parts(self):
        def scales_as(dtype):
            return lambda t: [t._replace(dtype=dtype) if "scale" in t.name else t]

        def with_bias(t):
            module, _, suffix = t.name.rpartition(".")
            outputs = {"scales": t.shape[-1], "weight_scale": t.shape[0]}.get(suffix)
            return [t, Tensor(f"{module}.bias", "F16", [outputs], 0.5, True)] if outputs else [t]

        def without(suffix):
            return lambda t: [] if t.name.endswith(suffix) else [t]

        def kept(t):
            return [t]

        every = ("gptq", "gptq-reordered", "awq", "int4-zeros")
        cases = [
            ("bf16 scales", every, {}, scales_as("BF16")),
            ("fp32 scales", every, {}, scales_as("F32")),
            ("biases", every, {"experts": 3}, with_bias),
            ("no zeros", ["gptq"], {}, without("qzeros")),
            ("no group index", ["gptq", "gptq-odd"], {}, without("g_idx")),
            ("fused gate and up", every, {"modules": ["gate_up_proj"]}, kept),
            ("inputs that end inside a run", every[:3], {"hidden": 104}, kept),
            ("outputs that end inside a tile", every[:3], {"width": 72}, kept),
            ("more rows than one job of the reference", every, {"hidden": 32, "width": 544}, kept),
        ]
        for name, formats, shape, change in cases:
            for format in formats:
                with self.subTest(name, format=format):
                    config, tensors = layer(format, **{"experts": 0} | shape)
                    model = config, [changed for tensor in tensors for changed in change(tensor)]
                    _, sample = self.passes(model)
                    self.assert_close(sample["output"], expected_output(format, model, sample))

    def test_experts_that_share_a_tensor(self):
        for style in ("gpt-oss", "bf16", "rows", "columns"):
            # A square down, and a square gate and up, leave the other to tell which way they are stored.
            for width in (32, 64):
                with self.subTest(style, width=width):
                    model = fused_layer(style, hidden=64, width=width, experts=5)
                    _, sample = self.passes(model)
                    self.assert_close(sample["output"], expected_fused(style, model, sample))
                    self.assertEqual(set(sample["experts"]), set(expected_route(model, sample["input"])))

    def test_dense_layers_and_their_activations(self):
        def gelu_tanh(gate, up):
            return gate / 2 * (1 + math.tanh((2 / math.pi) ** 0.5 * (gate + 0.044715 * gate**3))) * up

        cases = [
            ("gptq-reordered", {"modules": ["gate_up_proj"]}, silu),
            ("nvfp4", {"modules": ["gate_up_proj"], "width": 48}, silu),
            ("bf16", {"hidden": 37, "width": 21, "model_type": "gemma2", "hidden_act": "gelu"}, gelu_tanh),
            ("fp16", {"hidden_act": "gelu"}, lambda gate, up: gate / 2 * (1 + math.erf(gate / 2**0.5)) * up),
            ("bf16", {"modules": ["up_proj"], "hidden_act": "relu2"}, lambda gate, _: max(gate, 0) ** 2),
            ("mxfp4", {"swiglu_limit": 0.25}, lambda gate, up: silu(min(gate, 0.25), max(-0.25, min(up, 0.25)))),
        ]
        for format, how, activation in cases:
            with self.subTest(format, **how):
                model = layer(format, experts=0, **how)
                record, sample = self.passes(model)
                self.assertEqual([check["name"] for check in record["checks"]], ["as-configured", "partial-width"])
                self.assert_close(sample["output"], expected_output(format, model, sample, activation))

    def test_routing(self):
        grouped = {"n_group": 8, "topk_group": 2}
        for how in (
            {},
            {"norm_topk_prob": False} | grouped,
            SIGMOID,
            SIGMOID | grouped,
            {"scoring_func": "sqrtsoftplus"},
        ):
            with self.subTest(**how):
                model = layer("bf16", hidden=32, width=8, experts=32, active=6, **how)
                record, sample = self.passes(model)
                if not record["checks"][0]["ties"]:
                    expected = expected_route(model, sample["input"])
                    self.assertEqual(set(sample["experts"]), set(expected))
                    self.assert_close(sample["shares"], [expected[expert] for expert in sample["experts"]])
                active = {check["name"]: check["active"] for check in record["checks"]}
                self.assertEqual([active[f"top-{top}"] for top in (4, 6, 8)], [4, 6, 8])

    def test_weights_that_allow_no_comparison_are_an_unknown(self):
        def spoil(format, suffix, pattern, saying):
            config, tensors = layer(format)
            for at, tensor in enumerate(tensors):
                if tensor.name.endswith(suffix):
                    tensors[at] = tensor._replace(fixed=pattern * (len(content(tensor)) // len(pattern)))
            record = self.load((config, tensors))
            self.assertEqual(record["answer"], "not-run", record["detail"])
            self.assertIn(saying, record["detail"])

        spoil("nvfp4", "8.up_proj.weight_scale", b"\x7f", "holds NaN")
        spoil("fp8-tensor", "8.down_proj.weight", b"\xff", "holds NaN")
        spoil("bf16", "gate.weight", b"\xc0\x7f", "holds NaN")
        spoil("gptq", "8.down_proj.g_idx", struct.pack("<i", -5), "group index out of range")
        spoil("int4-reordered", "8.up_proj.weight_g_idx", struct.pack("<i", 3), "group index out of range")
        spoil("bf16", "weight", b"\0", "every output zero")

    def test_the_drivers_bytes_are_the_sum_of_every_term(self):
        """Each term is an allocation of its own, so the sum is short if one is dropped."""
        if self.before:
            self.skipTest("skipped: the sanitizer takes memory of its own")
        for model, terms in ((layer("nvfp4", hidden=1024, width=512, experts=3), 10), (layer("bf16", experts=0), 9)):
            resident = self.load(model)["resident"]
            self.assertEqual(resident["driver_bytes"], resident["derived_bytes"])
            self.assertEqual(sum(map(int, resident["terms"].values())), int(resident["driver_bytes"]))
            self.assertEqual(len(resident["terms"]), terms)

    def test_a_router_that_cannot_be_run_leaves_the_experts_to_a_lot(self):
        config, tensors = layer("bf16")
        record, _ = self.passes((config, [*tensors, Tensor(f"{LAYER}.gate.tid2eid", "I32", [4, 2])]))
        self.assertEqual(
            record["routing"], f"at random, since Loadline's kernels do not route with {LAYER}.gate.tid2eid"
        )


class OfTheReference(Formats, WithoutGpu):
    pass


class OfTheKernels(Formats, OnGpu):
    def test_rows_that_take_several_rounds_and_end_inside_one(self):
        shape = {"hidden": 2336, "width": 672}
        models = {format: layer(format, **shape, experts=4, active=3) for format in EVERY_FORMAT}
        models |= {"gpt-oss": fused_layer("gpt-oss", **shape), "dense": layer("nvfp4", 672, 4640, experts=0)}
        models["many"] = layer("bf16", 64, 32, experts=520, active=10, **SIGMOID, n_group=13, topk_group=5)
        models["many awq"] = layer("awq", 64, 32, experts=40, active=35)
        for name, model in models.items():
            with self.subTest(name):
                self.passes(model)

    def test_activations_beyond_fp16_are_an_unknown(self):
        config, tensors = layer("nvfp4", experts=0)
        for size in (1, 1e-9):
            record = self.load((config, [t._replace(size=size) if t.name.endswith("_2") else t for t in tensors]))
            self.assertEqual(record["answer"], "not-run")
            self.assertIn("beyond the range", record["detail"])
