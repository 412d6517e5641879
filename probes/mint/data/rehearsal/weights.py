"""Gives the engine's loaders tensors of the right names, types and shapes, in place of the weights."""

import importlib
from collections.abc import Callable, Iterator
from typing import Any

from . import checkpoint, memory
from .patching import replace_everywhere, returning

torch: Any = importlib.import_module("torch")

TYPES = {
    "BOOL": "bool",
    "F64": "float64",
    "F32": "float32",
    "F16": "float16",
    "BF16": "bfloat16",
    "C64": "complex64",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "F8_E8M0": "float8_e8m0fnu",
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}
SAFETENSORS_READERS = (
    "safetensors",
    "multi_thread_safetensors",
    "buffered_multi_thread_safetensors",
    "runai_safetensors",
    "fastsafetensors",
    "instanttensor",
)
PICKLE_READERS = ("pt", "multi_thread_pt")


def tensor_of(stored: checkpoint.Stored) -> Any:
    """Where the file has no data it holds ones, since a scale of zero would be divided by."""
    dtype = getattr(torch, TYPES[stored.dtype])
    data = checkpoint.read_data(stored) if stored.size <= memory.SMALL * dtype.itemsize else b""
    if data.strip(b"\0"):
        return torch.frombuffer(bytearray(data), dtype=dtype).reshape(stored.shape)
    return torch.ones(stored.shape, dtype=dtype, device=memory.HOST)


def replace_readers(package: str, every_expert: bool, on_skipping: Callable[[], None]) -> None:
    def from_headers(files: list[str], *_: object, **__: object) -> Iterator[tuple[str, Any]]:
        for file in files:  # the library's own check of the header against the file's size
            importlib.import_module("safetensors").safe_open(file, "numpy")
        stored = checkpoint.read_headers(files)
        fed = stored if every_expert else checkpoint.without_repeated_experts(stored)
        if len(fed) < len(stored):
            on_skipping()
        for each in fed:
            yield each.name, tensor_of(each)

    def from_pickles(files: list[str], *_: object, **__: object) -> Iterator[tuple[str, Any]]:
        for file in files:
            yield from torch.load(file, map_location="cpu", mmap=True, weights_only=True).items()

    readers = dict.fromkeys(SAFETENSORS_READERS, from_headers) | dict.fromkeys(PICKLE_READERS, from_pickles)
    replace_everywhere(
        package,
        initialize_dummy_weights=returning(None),
        **{f"{name}_weights_iterator": reader for name, reader in readers.items()},
    )
