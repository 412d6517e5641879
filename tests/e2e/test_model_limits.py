"""Each stated limit on a checkpoint is refused by name, in less memory than reading the input would take."""

import itertools
import json
import os
import resource
import struct
import subprocess

from gguf_files import write_gguf
from harness import BIN, Case, header_of, write_checkpoint, write_shard
from mock_hub import MockHub

INDEX = "model.safetensors.index.json"
MIB = 2**20


def write_sparse(path, start, size):
    path.write_bytes(start)
    os.truncate(path, size)


class Limits(Case):
    @classmethod
    def setUpClass(cls):
        cls.sanitized = b"__asan_init" in (BIN / "loadline").read_bytes()

    def cap(self):
        """Of address space, which AddressSanitizer takes terabytes of. Each thread's stack counts too."""
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
        if not self.sanitized:
            resource.setrlimit(resource.RLIMIT_AS, (256 * MIB, 256 * MIB))

    def refused(self, model, saying, exit=1):
        env = {name: value for name, value in self.env.items() if value} | {"MALLOC_ARENA_MAX": "1"}
        done = subprocess.run(
            [BIN / "loadline", "census", model],
            env=env,
            capture_output=True,
            text=True,
            preexec_fn=self.cap,
            timeout=300,
        )
        self.assertIn(saying, " ".join((done.stderr + done.stdout).split()))
        self.assertEqual(done.returncode, exit)

    def test_sizes(self):
        for name, limit in (("config.json", 64), ("hf_quant_config.json", 64), (INDEX, 512)):
            folder = self.model(name)
            write_sparse(folder / name, b"{", limit * MIB + 1)
            self.refused(folder, f"{name} of {folder} is larger than the limit of {limit}")

    def test_headers_alone_and_together(self):
        folder = write_checkpoint(self.home / "m", {}, [])
        write_sparse(folder / "model.safetensors", struct.pack("<Q", 10**8 + 1), 2**40)
        self.refused(folder, "does not begin with a safetensors header", exit=21)
        (folder / "model.safetensors").unlink()
        for number in range(11):
            write_sparse(folder / f"{number}.safetensors", struct.pack("<Q", 10**8), 2**30)
        self.refused(folder, "more than the limit of 1.00 GiB")

    def test_nesting(self):
        self.refused(self.file(self.model("a") / "config.json", "[" * MIB), "limit of 2048 levels")
        self.refused(self.file(self.model("b") / INDEX, '{"a":' + "[" * MIB), "nesting that is too deep", exit=21)
        text = b'{"t":{"x":' + b"[" * MIB
        (self.model("c") / "model.safetensors").write_bytes(struct.pack("<Q", len(text)) + text)
        self.refused(self.home / "c", "nesting that is too deep", exit=21)

    def test_shards(self):
        index = self.file(self.model("a") / INDEX, {"weight_map": {n: f"{n}.safetensors" for n in range(10_001)}})
        self.refused(index, "limit of 10,000 shards")
        folder = self.model("b")
        (folder / "model.safetensors").rename(folder / f"m-1-of-{10**18}.safetensors")
        self.refused(folder, "limit of 10,000 shards")

    def test_tensors(self):
        shard = self.home / "m.safetensors"
        for tensors, saying in (
            ([("n" * 1025, "U8", [1])], "limit of 1024 bytes"),
            ([("t", "U8", [1] * 9)], "limit of 8 dimensions"),
            ([(f"t{n}", "U8", []) for n in range(100_001)], "limit of 100,000 different names"),
        ):
            write_shard(shard, header_of(tensors))
            self.refused(shard, saying)

    def test_gguf(self):
        path = self.home / "m.gguf"
        for counts, saying in (((2**20 + 1, 0), "1,048,576 tensors"), ((0, 2**16 + 1), "65,536 keys")):
            write_sparse(path, b"GGUF" + struct.pack("<IQQ", 3, *counts), 2**30)
            self.refused(path, f"limit of {saying}")
        for value in (
            (8, struct.pack("<Q", 2**29)),
            (9, struct.pack("<IQ", 8, 2**26)),
            (9, struct.pack("<IQ", 4, 2**26)),
        ):
            os.truncate(write_gguf(path, {"a": value}, []), 2**30)
            self.refused(path, "its header is longer than the limit of 256")

    def test_the_hubs_replies(self):
        hub, cursor = MockHub(self), itertools.count()
        hub.publish(self.model())

        def endless(entries):
            body = json.dumps([{"type": "file", "path": f"d/{n}", "size": 1} for n in range(entries)]).encode()
            return lambda: (200, {"Link": f"</api/models/org/tiny/tree/?cursor={next(cursor)}>; rel=next"}, body)

        for answer, saying in (
            (endless(0), "limit of 1,000 pages"),
            (endless(5000), "limit of 200,000 files"),
            (lambda: (200, {}, bytes(32 * MIB + 1)), "the reply is larger than the limit of 32"),
            (lambda: (200, {}, b"[" * MIB), "limit of 2048 levels"),
        ):
            hub.intercept = lambda path, answer=answer: answer() if "/tree/" in path else None
            self.refused("org/tiny", saying)
