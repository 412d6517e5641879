"""Writes sparse GGUF files: true headers over zeros. A tensor is (name, type, dimensions), innermost first."""

import math
import struct
from pathlib import Path

# Each type's number, and the elements and bytes of its blocks.
TYPES = {
    "F32": (0, 1, 4),
    "F16": (1, 1, 2),
    "Q5_0": (6, 32, 22),
    "Q8_0": (8, 32, 34),
    "Q4_K": (12, 256, 144),
    "Q6_K": (14, 256, 210),
    "IQ3_XXS": (18, 256, 98),
    "BF16": (30, 1, 2),
    "MXFP4": (39, 32, 17),
    "F8_E4M3": (43, 1, 1),
    "FUTURE": (139, 1, 1),
}
VALUES = {bool: (7, "?"), int: (4, "I"), float: (6, "f"), str: (8, None), list: (9, None)}
WIDTH, HEADS, HEAD, VOCABULARY = 256, 4, 64, 512


def size_of(tensor):
    _, elements, size = TYPES[tensor[1]]
    return math.prod(tensor[2]) // elements * size


def value_of(value):
    """The type's number and the bytes. A pair of those is taken as it is."""
    if isinstance(value, tuple):
        return value
    number, form = VALUES[type(value)]
    if form:
        return number, struct.pack(f"<{form}", value)
    if isinstance(value, str):
        return number, struct.pack("<Q", len(value.encode())) + value.encode()
    items = [value_of(item) for item in value]
    return number, struct.pack("<IQ", items[0][0], len(items)) + b"".join(item[1] for item in items)


def write_gguf(path, metadata, tensors, version=3, offsets=None):
    """`metadata` is a dict or its items. `offsets` overrides those of some tensors, by name."""
    pairs = list(metadata.items()) if isinstance(metadata, dict) else metadata
    stated = dict(pairs).get("general.alignment")
    alignment = stated if stated and isinstance(stated, int) else 32
    header, end = bytearray(b"GGUF" + struct.pack("<IQQ", version, len(tensors), len(pairs))), 0
    for key, value in pairs:
        number, content = value_of(value)
        header += value_of(key)[1] + struct.pack("<I", number) + content
    for tensor in tensors:
        name, kind, sizes = tensor
        header += value_of(name)[1] + struct.pack(f"<I{len(sizes)}Q", len(sizes), *sizes)
        header += struct.pack("<IQ", TYPES[kind][0], (offsets or {}).get(name, end))
        end += size_of(tensor) + -size_of(tensor) % alignment
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as out:
        out.write(header)
        out.truncate(len(header) + -len(header) % alignment + end)
    return path


def write_split(stem, metadata, tensors, parts):
    """The first part holds the metadata alone, as `gguf-split --no-tensor-first-split` leaves it."""
    paths = []
    for part in range(parts):
        split = {
            "split.no": (2, struct.pack("<H", part)),
            "split.count": (2, struct.pack("<H", parts)),
            "split.tensors.count": (5, struct.pack("<i", len(tensors))),
        }
        held = tensors[part - 1 :: parts - 1] if part else []
        paths.append(write_gguf(f"{stem}-{part + 1:05}-of-{parts:05}.gguf", split if part else metadata | split, held))
    return paths


def matrices(kind, **shapes):
    return [(f"{name}.weight", kind, shape) for name, shape in shapes.items()]


def vectors(size, *names):
    return [(name if "." in name else f"{name}.weight", "F32", [size]) for name in names]


def attention(kind="F16", kv_heads=2, head=HEAD):
    wide, narrow = [WIDTH, HEADS * head], [WIDTH, kv_heads * head]
    return matrices(kind, attn_q=wide, attn_k=narrow, attn_v=narrow, attn_output=wide[::-1])


def mlp(kind="F16", suffix="", *experts):
    up, down = [WIDTH, 512, *experts], [512, WIDTH, *experts]
    return matrices(kind, **{f"ffn_gate{suffix}": up, f"ffn_up{suffix}": up, f"ffn_down{suffix}": down})


def model(architecture, layers, sizes=None, kind="F16"):
    """The metadata and tensors of a model whose layers hold these tensors."""
    usual = {
        "block_count": len(layers),
        "context_length": 4096,
        "embedding_length": WIDTH,
        "feed_forward_length": 512,
        "vocab_size": VOCABULARY,
        "attention.head_count": HEADS,
        "attention.head_count_kv": 2,
        "attention.layer_norm_rms_epsilon": 1e-5,
    }
    metadata = {f"{architecture}.{key}": value for key, value in (usual | (sizes or {})).items()}
    tensors = matrices(kind, token_embd=[WIDTH, VOCABULARY]) + vectors(WIDTH, "output_norm")
    for number, layer in enumerate(layers):
        tensors += [(f"blk.{number}.{name}", *rest) for name, *rest in vectors(WIDTH, "attn_norm") + layer]
    return {"general.architecture": architecture, "tokenizer.ggml.model": "none"} | metadata, tensors


def llama(kind="Q8_0"):
    return model("llama", [attention(kind) + vectors(WIDTH, "ffn_norm") + mlp(kind)] * 2, kind=kind)
