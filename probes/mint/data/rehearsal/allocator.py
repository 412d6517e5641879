"""Counts the live device storages: their own bytes, and the blocks that PyTorch's CUDA allocator would give them.

Each block is taken from a fresh segment. The real allocator also reuses freed ones, which this leaves out.
"""

import re
from typing import NamedTuple

MIB = 1 << 20


class Bytes(NamedTuple):
    tensors: int
    allocated: int


def round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


class Allocator:
    def __init__(self) -> None:
        self.live: dict[int, Bytes] = {}
        self.readings: list[Bytes] = []
        self.max_split: int | None = None

    def configure(self, settings: str) -> None:
        found = re.search(r"max_split_size_mb:(\d+)", settings)
        self.max_split = int(found[1]) * MIB if found else None

    def block(self, size: int) -> int:
        size = round_up(size, 512)
        if size < 10 * MIB:  # these share segments
            return size
        segment = round_up(size, 2 * MIB)
        splits = segment - size > MIB and (self.max_split is None or size < self.max_split)
        return size if splits else segment

    def add(self, key: int, size: int) -> None:
        self.live[key] = Bytes(size, self.block(size))

    def read(self, *_: object, **__: object) -> int:
        held = list(self.live.values())
        self.readings.append(Bytes(sum(each.tensors for each in held), sum(each.allocated for each in held)))
        return self.readings[-1].allocated
