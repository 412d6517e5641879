"""usage: launch_hashing.py BUILD_FOLDER    Times what hashing the checkpoint adds to a stand-in engine's launch."""

import os
import statistics
import sys
import unittest
from pathlib import Path

import timing

if len(sys.argv) != 2:
    sys.exit(__doc__)
os.environ["LOADLINE_BIN"] = str(Path(sys.argv[1]).resolve() / "bin")
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import BIN
from probing import needs_probe
from test_launch import LaunchCase

ROUNDS, VOCABULARY = (1, 1024) if timing.TINY else (5, 4 * 2**20)


@needs_probe
class Hashing(LaunchCase):
    def seconds(self, *words, **env):
        merged = {name: str(value) for name, value in (self.env | env).items()}
        return statistics.median(timing.run(words, merged, cwd=self.home).seconds for _ in range(ROUNDS))

    def runTest(self):
        """The engine waits for twice as long as the hashing takes, as a real one waits for its imports and its GPU."""
        large = self.model("large", vocabulary=VOCABULARY, shards=2)
        self.json("seal", large)
        hashing = self.seconds(BIN / "loadline", "seal", large, "--check", "--full")
        launch = (BIN / "loadline-load", "engine", "--out", "-", "--", "vllm", "serve")
        small, whole = (self.seconds(*launch, model, FAKE_START_SECONDS=2 * hashing) for model in (self.folder, large))
        print(f"hashing alone {hashing:.2f} s; a launch {whole:.2f} s, and {small:.2f} s with nothing to hash")
        self.assertTrue(timing.meets("added time / time to hash", (whole - small) / hashing, most=0.25))


sys.exit(not unittest.TextTestRunner().run(Hashing()).wasSuccessful())
