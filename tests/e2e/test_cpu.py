"""The launches that real engines made on a real CPU (examples/cpu). It needs neither them nor the weights."""

import json
import struct

from harness import ROOT, Case, decoder, header_of, question
from mock_hub import MockHub
from probing import statements

EXAMPLE = ROOT / "examples/cpu"
BUNDLE = EXAMPLE / "cpu.intoto.jsonl"
SHAPE = {"layers": 30, "hidden": 576, "heads": 9, "kv_heads": 3, "width": 1536, "vocabulary": 49152}
SERVED = ("--max-model-len", "2048", "--enforce-eager", "--kv-cache-memory-bytes", "256M")
STARVED = ("--max-model-len", "8192", "--enforce-eager", "--kv-cache-memory-bytes", "32M")


def launch(engine, outcome):
    predicates = (statement["predicate"] for statement in statements(BUNDLE.read_text()))
    return next(each for each in predicates if (each.get("engine"), each.get("outcome")) == (engine, outcome))


class SmolHub(MockHub):
    """Lists SmolLM2-135M-Instruct's config and its shard, of which it has only the header and the digest."""

    def __init__(self, case, shard):
        super().__init__(case)
        tensors = sorted(tensor for tensor in decoder(**SHAPE)[1] if tensor[0] != "lm_head.weight")
        header = json.dumps({"__metadata__": {"format": "pt"}} | header_of(tensors), separators=(",", ":")).encode()
        header += b" " * (-len(header) % 8)
        self.head, self.shard = struct.pack("<Q", len(header)) + header, shard
        self.publish(EXAMPLE)

    def page(self, path, folder, start):
        config = {"type": "file", "path": "config.json", "size": (folder / "config.json").stat().st_size}
        shard = {"type": "file", "path": self.shard["name"], "size": int(self.shard["size"])}
        return 200, {}, json.dumps([config, shard | {"lfs": {"oid": self.shard["sha256"]}}]).encode()

    def content(self, file, wanted):
        if file.name != self.shard["name"]:
            return super().content(file, wanted)
        first, last = map(int, wanted.removeprefix("bytes=").split("-"))
        return 206, {"Content-Range": f"bytes {first}-{last}/{self.shard['size']}"}, self.head[first : last + 1]


class RealLaunches(Case):
    def setUp(self):
        super().setUp()
        self.file("loadline.yaml", (EXAMPLE / "loadline.yaml").read_text())
        self.run_program("import", BUNDLE, exit=0)
        self.served = launch("vllm", "served")

    def ask(self, *flags):
        return self.check("org/tiny", "--on", "cpu", "--runtime", self.served["runtime"]["installed_files"], *flags)

    def test_a_launch_from_a_folder_decides_for_the_hub_revision_with_the_same_files(self):
        SmolHub(self, self.served["seal"]["shards"][0])
        row = self.ask(*SERVED)
        token_bytes, block = 2 * SHAPE["layers"] * SHAPE["kv_heads"] * 64 * 2, 128
        self.assertEqual((row["standing"], row["kv"]["tokens"]), ("admitted", 2**28 // token_bytes // block * block))
        self.assertEqual(self.ask(*SERVED, "--max-model-len", "4096")["standing"], "calibration-required")
        row = self.ask(*STARVED)
        self.assertEqual((row["standing"], question(row, "engine-serves")["answer"]), ("measured-incompatible", "no"))

    def test_other_weights_in_the_same_layout_inherit_nothing(self):
        SmolHub(self, self.served["seal"]["shards"][0] | {"sha256": "0" * 64})
        self.assertEqual([self.ask(*flags)["standing"] for flags in (SERVED, STARVED)], ["calibration-required"] * 2)

    def test_llama_cpps_cache_is_that_of_its_context(self):
        result = launch("llama.cpp", "served")["result"]
        kv, needed = result["ranks"][0]["kv_bytes"], int(result["context"]) * 2 * SHAPE["layers"] * 3 * 64 * 2
        self.assertTrue(int(kv["low"]) <= needed <= int(kv["high"]), kv)
