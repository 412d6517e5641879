"""Tensor listings: their compact text form, and the sparse checkpoints that stand in for them.

A line is `NAME DTYPE SHAPE`. In a name, `{0-3,7}` stands for each of those numbers.
"""

import gzip
import itertools
import json
import lzma
import math
import re
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

WIDTH = {"I64": 8, "F32": 4, "I32": 4, "BF16": 2, "F16": 2, "I8": 1, "U8": 1, "F8_E4M3": 1, "F8_E8M0": 1}
NUMBER = re.compile(r"(?<=\.)(\d+)(?=\.)")
RANGES = re.compile(r"\{([\d,-]+)\}")


class Tensor(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return WIDTH[self.dtype] * math.prod(self.shape)


def spell_ranges(numbers: Iterable[int]) -> str:
    runs = itertools.groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
    spans = [[number for _, number in run] for _, run in runs]
    text = ",".join(f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0]) for span in spans)
    return text if text.isdigit() else "{" + text + "}"


def read_ranges(text: str) -> list[str]:
    spans = [span.split("-") for span in text.split(",")]
    return [str(number) for span in spans for number in range(int(span[0]), int(span[-1]) + 1)]


def fold_last_number(tensors: Iterable[Tensor]) -> list[Tensor]:
    groups: dict[tuple[str, str, str, tuple[int, ...]], list[int]] = {}
    for name, dtype, shape in tensors:
        found = list(NUMBER.finditer(name))
        if found:
            groups.setdefault((name[: found[-1].start()], name[found[-1].end() :], dtype, shape), []).append(
                int(found[-1][0])
            )
        else:
            groups[name, "", dtype, shape] = []
    return [
        Tensor(head + (spell_ranges(numbers) if numbers else "") + tail, dtype, shape)
        for (head, tail, dtype, shape), numbers in groups.items()
    ]


def compact(tensors: Iterable[Tensor]) -> str:
    """Folds experts, then layers."""
    folded = fold_last_number(fold_last_number(tensors))
    return "".join(f"{name}\t{dtype}\t[{','.join(map(str, shape))}]\n" for name, dtype, shape in sorted(folded))


def expand(text: str) -> list[Tensor]:
    tensors = []
    for line in text.splitlines():
        pattern, dtype, dimensions = line.split("\t")
        shape = tuple(json.loads(dimensions))
        parts = [read_ranges(part) if i % 2 else [part] for i, part in enumerate(RANGES.split(pattern))]
        tensors += [Tensor("".join(choice), dtype, shape) for choice in itertools.product(*parts)]
    return tensors


def read(folder: Path) -> list[Tensor]:
    plain = folder / "tensors.tsv"
    if plain.exists():
        return expand(plain.read_text())
    packed = next(folder.glob("tensors.tsv.*"))
    return expand((gzip.decompress if packed.suffix == ".gz" else lzma.decompress)(packed.read_bytes()).decode())


def write_standin(path: Path, tensors: Iterable[Tensor]) -> None:
    """A safetensors file with a true header over a hole."""
    header = {}
    end = 0
    for tensor in sorted(tensors, key=lambda t: (-WIDTH[t.dtype], t.name)):
        begin, end = end, end + tensor.size
        header[tensor.name] = {"dtype": tensor.dtype, "shape": tensor.shape, "data_offsets": [begin, end]}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as out:
        out.write(struct.pack("<Q", len(text)) + text)
        out.truncate(8 + len(text) + end)
