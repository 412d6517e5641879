"""Reads the files that vLLM's loader has selected: their headers, and the data of small tensors only."""

import json
import re
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

EXPERT = re.compile(r"(.*\bexperts)\.(\d+)\.(.*)")


class Stored(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int, ...]
    file: str
    offset: int
    size: int


def read_header(file: str) -> list[Stored]:
    with Path(file).open("rb") as stream:
        (length,) = struct.unpack("<Q", stream.read(8))
        header = json.loads(stream.read(length))
    header.pop("__metadata__", None)
    return [
        Stored(name, entry["dtype"], tuple(entry["shape"]), file, 8 + length + begin, end - begin)
        for name, entry in sorted(header.items())
        for begin, end in [entry["data_offsets"]]
    ]


def read_headers(files: Iterable[str]) -> list[Stored]:
    """In the order of vLLM's loader."""

    def natural(file: str) -> list[str]:
        return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", Path(file).name)]

    return [tensor for file in sorted(files, key=natural) for tensor in read_header(file)]


def read_data(tensor: Stored) -> bytes:
    with Path(tensor.file).open("rb") as stream:
        stream.seek(tensor.offset)
        return stream.read(tensor.size)


def without_repeated_experts(tensors: list[Stored]) -> list[Stored]:
    """Keeps a layer's first and last expert where all are alike and none is absent, and else every one.

    The experts of a layer fill one parameter, which exists before they do, and those two reach the first and last rank.
    """
    layers: dict[str, dict[int, list[tuple[str, str, tuple[int, ...]]]]] = {}
    places = [EXPERT.fullmatch(tensor.name) for tensor in tensors]
    for tensor, place in zip(tensors, places, strict=True):
        if place:
            layers.setdefault(place[1], {}).setdefault(int(place[2]), []).append((place[3], tensor.dtype, tensor.shape))
    last = {
        layer: len(experts) - 1
        for layer, experts in layers.items()
        if max(experts) == len(experts) - 1 and len({tuple(sorted(parts)) for parts in experts.values()}) == 1
    }
    return [
        tensor
        for tensor, place in zip(tensors, places, strict=True)
        if not place or place[1] not in last or int(place[2]) in (0, last[place[1]])
    ]
