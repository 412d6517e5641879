"""Holds GGUF figures to the `gguf` library and to llama.cpp's server, where those are installed.

LOADLINE_LLAMA_SERVER names the server, and LOADLINE_GGUF_FILES any real models to try as well, separated by colons.
"""

import collections
import importlib.util
import os
import re
import socket
import subprocess
import unittest

from gguf_families import FAMILIES
from gguf_files import write_gguf
from harness import Case

SERVER = os.environ.get("LOADLINE_LLAMA_SERVER")
MIB = 2**20


class Peers(Case):
    def models(self):
        real = [name for name in os.environ.get("LOADLINE_GGUF_FILES", "").split(":") if name]
        return [write_gguf(self.home / f"{name}.gguf", *files) for name, (files, _) in FAMILIES.items()] + real

    def start_up_log(self, path):
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            port = free.getsockname()[1]
        flags = f"--host 127.0.0.1 --port {port} -t 1 -np 1 -lv 4 -fit off --no-warmup".split()
        command, log = ["timeout", "60", SERVER, "-m", path, *flags], ""
        with subprocess.Popen(command, env=self.env, stderr=subprocess.PIPE, text=True, errors="replace") as server:
            for line in server.stderr:
                log += line
                if "is listening" in line:
                    break
            server.terminate()
        self.assertIn("is listening", log)
        return log

    @unittest.skipUnless(importlib.util.find_spec("gguf"), "skipped: the gguf library is not installed")
    def test_the_library_finds_the_same_tensors(self):
        import gguf

        every_type = self.home / "every-type.gguf"
        writer = gguf.GGUFWriter(every_type, "llama")
        for kind, (elements, size) in gguf.GGML_QUANT_SIZES.items():
            if kind.name != "Q8_1":  # in no file; the library still has the 40 bytes of its older layout
                writer.add_tensor_info(kind.name, [3, 2 * elements], None, 6 * size, raw_dtype=kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        writer.close()
        os.truncate(every_type, MIB)
        for path in [every_type, *self.models()]:
            tensors, types = gguf.GGUFReader(path).tensors, collections.Counter()
            for tensor in tensors:
                types[tensor.tensor_type.name] += tensor.n_bytes
            census = self.json("census", path)
            self.assertEqual((census["tensors"], census["types"]), (len(tensors), dict(types)), path)

    @unittest.skipUnless(SERVER, "skipped: LOADLINE_LLAMA_SERVER is not set")
    def test_the_server_prints_the_same_sizes(self):
        for path in self.models():
            log, census = self.start_up_log(path), self.json("census", path)
            size, unit = re.search(r"file size += +([\d.]+) (\w)iB", log).groups()
            caches = re.findall(r"(?:kv_cache|recurrent): size = +([\d.]+) MiB", log)
            self.assertAlmostEqual(census["payload_bytes"] / {"M": MIB, "G": 2**30}[unit], float(size), 2, path)
            self.assertAlmostEqual(census["cache"]["context_bytes"] / MIB, sum(map(float, caches)), None, path, 0.01)
