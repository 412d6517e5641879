"""For tests of `loadline-load layer`. Set LOADLINE_PROBE_UNDER=compute-sanitizer to run it under that on a GPU."""

import base64
import json
import math
import os
import shutil

from harness import BIN, Case
from probing import FakeDriverCase, needs_kernels, needs_probe
from stored_layers import layer, write

WITHOUT_GPU = BIN.parent / "tests/device/load_without_gpu"
EXACT = BIN.parent / "tests/device/load_exactly"


class Loading:
    program, before = "loadline-load", ()

    def stored(self, model, name="model", shards=1):
        shutil.rmtree(self.home / name, ignore_errors=True)
        return write(self.home / name, *model, shards)

    def load(self, model, *flags, **how):
        """The record of a layer, or of a path or a name."""
        where = self.stored(model) if isinstance(model, tuple) else model
        words = (*self.before, "layer", where, *flags, "--out", "layer.jsonl")
        return self.json(*words, program=self.program, **how)["records"][0]

    def load_fails(self, model, *flags, **how):
        where = self.stored(model) if isinstance(model, tuple) else model
        self.fails("layer", where, *flags, "--out", "never.jsonl", program=self.program, **how)
        self.assertFalse((self.home / "never.jsonl").exists())

    def carrier(self, digest):
        lines = map(json.loads, (self.home / "layer.jsonl").read_text().splitlines())
        return base64.b64decode(next(line["content"] for line in lines if line.get("carrier") == digest))

    def passes(self, model):
        """The record, and its sample."""
        record = self.load(model)
        self.assertEqual(record["answer"], "yes", record["detail"])
        return record, json.loads(self.carrier(record["sample"]))

    def assert_close(self, found, expected, limit=1e-5):
        self.assertLess(math.dist(found, expected) / math.hypot(*expected), limit)


@needs_probe
class WithoutGpu(Loading, FakeDriverCase):
    """A stand-in driver, and the CPU reference in place of the kernels."""

    program = WITHOUT_GPU


@needs_kernels
class OnGpu(Loading, Case):
    obstacle = None

    def setUp(self):
        super().setUp()
        self.env |= {name: os.environ.get(name) for name in ("LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES")}
        if OnGpu.obstacle is None:
            record = self.load(layer("bf16", experts=0))
            OnGpu.obstacle = record["detail"] if record["answer"] == "no-lane" else ""
        if OnGpu.obstacle:
            self.skipTest(f"skipped: no usable GPU: {OnGpu.obstacle}")
        if under := os.environ.get("LOADLINE_PROBE_UNDER", "").split():
            self.program = shutil.which(under[0])
            self.before = (*under[1:], "--error-exitcode=98", f"--log-file={self.home}/sanitizer.log", EXACT)
