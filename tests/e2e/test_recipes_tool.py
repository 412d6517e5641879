"""tools/check_recipes.py, on a checkout of one made-up recipe."""

import importlib.util
import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from harness import BIN, ROOT

GUIDE = """
## On an H100
```bash
export TP=2
vllm serve acme/small -tp $TP \\
  --hf-overrides '{
    "max_position_embeddings": 4096}'

VLLM_NOVEL=1 vllm serve acme/other
vllm serve acme/small --tensor-parallel-size 3
```
## On a TPU
```bash
vllm serve acme/small
```
"""
CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "hidden_size": 512,
    "intermediate_size": 1024,
    "num_attention_heads": 8,
    "num_hidden_layers": 2,
    "vocab_size": 1024,
}


@unittest.skipUnless(importlib.util.find_spec("yaml"), "skipped: PyYAML is absent")
class RecipesTool(unittest.TestCase):
    def test_it_counts_the_commands_and_names_each_exception(self):
        recipe = {
            "meta": {"tasks": ["text"], "hardware": {"b200": "verified"}},
            "model": {"model_id": "acme/small", "min_vllm_version": "0.35.0"},
            "variants": {"default": {}},
            "guide": GUIDE,
        }
        with tempfile.TemporaryDirectory() as folder:
            for name, content in (("models/acme/small.yaml", recipe), ("here/acme--small/config.json", CONFIG)):
                Path(folder, name).parent.mkdir(parents=True)
                Path(folder, name).write_text(json.dumps(content))
            tool = [sys.executable, "-B", "-m", "tools.check_recipes"]
            done = subprocess.run(
                [*tool, BIN / "loadline", folder, "--models", Path(folder, "here")],
                cwd=ROOT,
                capture_output=True,
                text=True,
                check=False,
            )
        self.assertEqual((done.returncode, done.stderr), (1, ""))
        self.assertIn("4 commands, of which 3 serve", done.stdout)
        self.assertIn("2 of those (66.7%)", done.stdout)
        self.assertIn("the effect of VLLM_NOVEL", done.stdout)
        self.assertIn("warned against: models/acme/small.yaml, 1x3xh100-80gb, vLLM 0.35.0", done.stdout)
        self.assertIn("2 have a model here: 1 pass, 1 warned against", done.stdout)
