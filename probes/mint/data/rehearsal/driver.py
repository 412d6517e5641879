"""Stand-ins for NVIDIA's driver libraries, written without a compiler. Every function in them returns an error.

vLLM's compiled operators link to libcuda, and must load to say what they support. The dynamic loader answers a name
with a library that is already loaded under it, so once these are loaded nothing in the process reaches a real GPU.
"""

import ctypes
import os
import platform
import re
import struct
from collections.abc import Iterable
from pathlib import Path

from .fault import Unimitated

CUDA_ERROR_STUB_LIBRARY = 34
NVML_ERROR_DRIVER_NOT_LOADED = 9
# Looked up by name as a library starts, so no import table lists them.
CUDA_ENTRIES = ("cuInit", "cuDriverGetVersion", "cuGetProcAddress", "cuGetProcAddress_v2")
NVML_ENTRIES = ("nvmlInit", "nvmlInit_v2", "nvmlInitWithFlags", "nvmlShutdown")

HEADER, SEGMENT, SECTION = struct.Struct("<16sHHIQQQIHHHHHH"), struct.Struct("<IIQQQQQQ"), struct.Struct("<IIQQQQIIQQ")
SYMBOL, TAG = struct.Struct("<IBBHQQ"), struct.Struct("<qQ")
PAGE = 1 << 16  # the largest that either machine uses
ET_DYN, SHT_DYNSYM, GLOBAL_FUNCTION = 3, 11, 0x12
PT_LOAD, PT_DYNAMIC, PT_GNU_STACK, READ_EXECUTE, READ_WRITE = 1, 2, 0x6474E551, 5, 6
DT_HASH, DT_STRTAB, DT_SYMTAB, DT_STRSZ, DT_SYMENT, DT_SONAME = 4, 5, 6, 10, 11, 14


def returning_code(status: int) -> tuple[int, bytes]:
    """This machine's ELF number, and its instructions for `return status`."""
    if platform.machine() == "x86_64":
        return 62, struct.pack("<BIB2x", 0xB8, status, 0xC3)
    if platform.machine() == "aarch64":
        return 183, struct.pack("<II", 0x52800000 | status << 5, 0xD65F03C0)
    raise Unimitated(f"a GPU cannot be imitated on {platform.machine()}")


def library(soname: str, functions: Iterable[str], status: int) -> bytes:
    machine, code = returning_code(status)
    code_at = HEADER.size + 4 * SEGMENT.size
    strings, symbols = b"\0" + soname.encode() + b"\0", bytes(SYMBOL.size)
    for name in sorted(set(functions)):
        symbols += SYMBOL.pack(len(strings), GLOBAL_FUNCTION, 0, 1, code_at, len(code))
        strings += name.encode() + b"\0"
    count = len(symbols) // SYMBOL.size
    chain = struct.pack(f"<{count + 3}I", 1, count, count - 1, 0, *range(count - 1))  # one bucket holds them all
    symbols_at = code_at + len(code)
    chain_at = symbols_at + len(symbols)
    strings_at = chain_at + len(chain)
    end = strings_at + len(strings)
    tags = {DT_SONAME: 1, DT_HASH: chain_at, DT_SYMTAB: symbols_at, DT_SYMENT: SYMBOL.size, DT_STRTAB: strings_at}
    dynamic = b"".join(TAG.pack(*tag) for tag in (*tags.items(), (DT_STRSZ, len(strings)), (0, 0)))
    dynamic_at = -(-end // PAGE) * PAGE
    writable = (READ_WRITE, dynamic_at, dynamic_at, dynamic_at, len(dynamic), len(dynamic))
    parts = [
        HEADER.pack(b"\x7fELF\2\1\1", ET_DYN, machine, 1, 0, HEADER.size, 0, 0, HEADER.size, SEGMENT.size, 4, 0, 0, 0),
        SEGMENT.pack(PT_LOAD, READ_EXECUTE, 0, 0, 0, end, end, PAGE),
        SEGMENT.pack(PT_LOAD, *writable, PAGE),
        SEGMENT.pack(PT_DYNAMIC, *writable, 8),
        SEGMENT.pack(PT_GNU_STACK, READ_WRITE, 0, 0, 0, 0, 0, 16),
    ]
    return b"".join([*parts, code, symbols, chain, strings]).ljust(dynamic_at, b"\0") + dynamic


def driver_functions(path: Path) -> set[str]:
    """The names of the driver's functions among a shared library's dynamic symbols."""
    with path.open("rb") as file:
        header = file.read(HEADER.size)
        if len(header) < HEADER.size or not header.startswith(b"\x7fELF\2\1"):
            return set()
        fields = HEADER.unpack(header)
        file.seek(fields[6])
        sections = list(SECTION.iter_unpack(file.read(fields[12] * SECTION.size)))
        for _, kind, _, _, _, _, link, *_ in sections:
            if kind == SHT_DYNSYM:
                file.seek(sections[link][4])
                return {name.decode() for name in re.findall(rb"(?<=\0)cu[A-Z]\w+", file.read(sections[link][5]))}
    return set()


def load_stand_ins(folder: Path, users: Iterable[Path]) -> None:
    """`users` are the libraries that may link to the driver. Child processes find the stand-ins too."""
    cuda = set(CUDA_ENTRIES).union(*map(driver_functions, users))
    for stem, functions, status in (
        ("libcuda", cuda, CUDA_ERROR_STUB_LIBRARY),
        ("libnvidia-ml", set(NVML_ENTRIES), NVML_ERROR_DRIVER_NOT_LOADED),
    ):
        for name in (f"{stem}.so.1", f"{stem}.so"):
            (folder / name).write_bytes(library(name, functions, status))
            ctypes.CDLL(str(folder / name), mode=ctypes.RTLD_GLOBAL)
    os.environ["LD_LIBRARY_PATH"] = ":".join(filter(None, [str(folder), os.environ.get("LD_LIBRARY_PATH")]))
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)  # the request says which GPUs there are
    os.putenv("CUDA_VISIBLE_DEVICES", "")  # for a real driver that is opened by its path: Python does not see this
