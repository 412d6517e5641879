"""The weights and cache with LoRA, drafts and pooling, against saved answers of the real vLLM."""

import json
import sys

import drafts
from harness import ROOT, Case, decoder, plain, write_checkpoint

sys.path.insert(0, str(ROOT))
from tools.oracle import listing

SHAPE = {"hidden": 2048, "heads": 16, "kv_heads": 4, "width": 4096, "vocabulary": 16000}


def listed(name):
    folder = ROOT / "tests/oracle/models" / name
    return json.loads((folder / "config.json").read_text()), listing.read(folder)


def checkpoints():
    config, tensors = decoder(layers=8, **SHAPE)
    qwen, stored = listed("qwen3")
    body = [tensor for tensor in stored if "lm_head" not in tensor.name]
    return {
        "plain": (config, tensors),
        "tied": (config | {"tie_word_embeddings": True}, tensors[:-1]),
        "classifier": (
            config | {"architectures": ["LlamaForSequenceClassification"]},
            tensors[:-1] + plain("score", 2, 2048),
        ),
        "qwen3-tied": (qwen | {"tie_word_embeddings": True}, body),
        "qwen3-body": (
            qwen | {"architectures": ["Qwen3Model"]},
            [(name.removeprefix("model."), *rest) for name, *rest in body],
        ),
        "small": decoder(hidden=512, heads=8, vocabulary=16000),
        "eagle": drafts.eagle(**SHAPE),
        "eagle3": drafts.eagle3(draft_vocabulary=4000, **SHAPE),
        "eagle3-wide": drafts.eagle3(draft_vocabulary=4000, **SHAPE | {"vocabulary": 20011, "kv_heads": 8}),
        "speculator": drafts.in_speculators_format(draft_vocabulary=4000, **SHAPE),
        "dflash": drafts.dflash(**SHAPE),
        "medusa": drafts.medusa(2048, 16000),
    }


class RehearsedMemory(Case):
    def folder(self, name):
        path = self.home / name
        return str(path if path.exists() else write_checkpoint(path, *(self.made.get(name) or listed(name))))

    def spelled_out(self, word):
        method, _, draft = word.partition(":")
        if draft:
            config = {"model": self.folder(draft), "method": method, "num_speculative_tokens": 3}
            return ["--speculative-config", json.dumps(config)]
        return ["--enable-lora", "--max-loras", "8", "--max-lora-rank", "64"] if word == "LORA" else [word]

    def test_weights_are_within_a_quarter_percent_and_the_cache_is_equal(self):
        self.made = checkpoints()
        lines = (ROOT / "tests/e2e/rehearsed_memory.tsv").read_text().splitlines()
        for release, gpus, weights, cache, command in (line.split("\t") for line in lines if line[0] != "#"):
            with self.subTest(command, release=release):
                model, *words = command.split()
                flags = [flag for word in words for flag in self.spelled_out(word)]
                where = ["--on", f"{gpus}xh100-80gb", "--runtime", f"vllm@{release}"]
                row = self.check(*where, "--", "vllm", "serve", self.folder(model), "--max-model-len", "4096", *flags)
                rank = row["placement"]["ranks"][-1]
                self.assertEqual((row["causes"], [each for each in row["warnings"] if each["would_refuse"]]), ([], []))
                self.assertAlmostEqual(rank["weights_bytes"] / int(weights), 1, delta=0.0025)
                self.assertLessEqual(rank["floor_bytes"], int(weights))
                self.assertEqual(row["cache"]["context_bytes"], int(cache))
