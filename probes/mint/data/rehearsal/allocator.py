"""Counts the live device storages: their own bytes, and the blocks that PyTorch's CUDA allocator would give them.

That allocator hands out the smallest free block that fits, whole if too little of it would be left, so what a model
takes depends on what was freed while it loaded.
"""

import bisect
import re
from dataclasses import dataclass
from typing import NamedTuple

MIB = 1 << 20
UNIT = 512
SMALL = MIB  # up to here, blocks come from a pool that wastes nothing
SHARED_SEGMENT = 20 * MIB  # for blocks under half its size


class Bytes(NamedTuple):
    tensors: int
    rounded: int  # as if no block were reused, which depends on the tensors alone
    allocated: int


@dataclass(eq=False)
class Block:
    address: int
    size: int
    before: "Block | None" = None  # its neighbours in the segment
    after: "Block | None" = None
    is_free: bool = False


def round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


def order(block: Block) -> tuple[int, int]:
    return block.size, block.address


class Allocator:
    def __init__(self) -> None:
        self.live: dict[int, Bytes] = {}
        self.readings: list[Bytes] = []
        self.blocks: dict[int, Block] = {}
        self.pool: list[Block] = []  # the free blocks, in order
        self.freed: list[Block] = []
        self.end = 0
        self.count = 0  # of allocations so far
        self.max_split = float("inf")
        self.expandable = False  # its segments grow, and nothing is wasted

    def configure(self, settings: str) -> None:
        found = re.search(r"max_split_size_mb:\s*(\d+)", settings)
        self.max_split = int(found[1]) * MIB if found else float("inf")
        self.expandable |= bool(re.search(r"expandable_segments:\s*True", settings))

    def reuse(self, size: int) -> Block | None:
        at = bisect.bisect_left(self.pool, (size, 0), key=order)
        too_large = self.max_split if size < self.max_split else size + SHARED_SEGMENT
        return self.pool.pop(at) if at < len(self.pool) and self.pool[at].size < too_large else None

    def segment(self, size: int) -> Block:
        block = Block(self.end, SHARED_SEGMENT if size < SHARED_SEGMENT // 2 else round_up(size, 2 * MIB))
        self.end += block.size
        return block

    def splits(self, block: int, size: int) -> bool:
        return size < self.max_split and block - size > SMALL

    def take(self, size: int) -> Block:
        block = self.reuse(size) or self.segment(size)
        block.is_free = False
        if self.splits(block.size, size):
            rest = Block(block.address + size, block.size - size, block, block.after, is_free=True)
            if block.after:
                block.after.before = rest
            block.size, block.after = size, rest
            bisect.insort(self.pool, rest, key=order)
        return block

    def add(self, key: int, size: int) -> None:
        self.settle()
        self.count += 1
        rounded = allocated = round_up(size, UNIT)
        if rounded >= SHARED_SEGMENT // 2 and not self.splits(round_up(rounded, 2 * MIB), rounded):
            rounded = round_up(rounded, 2 * MIB)
        if allocated > SMALL and not self.expandable:
            self.blocks[key] = self.take(allocated)
            allocated = self.blocks[key].size
        self.live[key] = Bytes(size, rounded, allocated)

    def keep(self, name: str, size: int) -> None:
        """For what a library allocates at its first use and never frees. It is not among the model's tensors."""
        key = -abs(hash(name))
        if key not in self.live:
            self.add(key, size)
            self.live[key] = Bytes(0, 0, self.live[key].allocated)

    def remove(self, key: int) -> None:
        """Python's collector may call this in the middle of any other method, so the pool changes later."""
        self.live.pop(key, None)
        if block := self.blocks.pop(key, None):
            self.freed.append(block)

    def settle(self) -> None:
        while self.freed:
            self.give_back(self.freed.pop())

    def give_back(self, block: Block) -> None:
        if (before := block.before) and before.is_free:
            self.pool.remove(before)
            block.address, block.size, block.before = before.address, block.size + before.size, before.before
        if (after := block.after) and after.is_free:
            self.pool.remove(after)
            block.size, block.after = block.size + after.size, after.after
        if block.before:
            block.before.after = block
        if block.after:
            block.after.before = block
        block.is_free = True
        bisect.insort(self.pool, block, key=order)

    def empty_cache(self) -> None:
        self.settle()
        self.pool = [block for block in self.pool if block.before or block.after]

    def read(self, *_: object, **__: object) -> int:
        self.readings.append(Bytes(*map(sum, zip(Bytes(0, 0, 0), *self.live.values(), strict=True))))
        return self.readings[-1].allocated
