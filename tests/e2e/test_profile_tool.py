"""tools/profiles, on a tiny made-up source tree."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

LAW = """law block
  about Tokens in a block.
  source cache.py:block_size
  read 0.1.0
{markers}  at 0.1.0 16
"""

REGISTRY = "model_executor/models/registry.py"
MODELS = """
class Base(nn.Module, SupportsPP): ...
class Staged(Base): ...
class Whole(nn.Module): ...
class Foreign(Elsewhere): ...
"""

CAPABILITY = """
from typing import NamedTuple
class DeviceCapability(NamedTuple):
    major: int
    minor: int
"""
PLATFORM = """
from vllm.v1.attention.backends.registry import AttentionBackendEnum
def _get_backend_priorities(use_mla):
    return [AttentionBackendEnum.FAST]
"""
BACKEND_NAMES = """
from enum import Enum
class AttentionBackendEnum(Enum):
    FAST = "vllm.v1.attention.backends.fast.Fast"
"""
BACKEND = """
import importlib
from vllm.platforms import current_platform
class Fast:
    supports_compute_capability = staticmethod(lambda capability: capability.major >= 8)
    supports_head_size = staticmethod(lambda size: size <= 256)
    supports_kv_cache_dtype = staticmethod(lambda name: name == "auto" or current_platform.is_device_capability(90))
    supports_sink = staticmethod(lambda: importlib.util.find_spec("optional"))
"""


class ProfileTool(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.home = Path(folder.name)
        (self.home / "data" / "vllm").mkdir(parents=True)

    def write(self, release, name, text):
        path = self.home / "src" / release / "vllm" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def tool(self, command):
        return subprocess.run(
            [sys.executable, "-B", "-m", "tools.profiles", "--data", self.home / "data", command, self.home / "src"],
            cwd=ROOT,
            env={**os.environ, "XDG_CACHE_HOME": str(self.home)},
            capture_output=True,
            text=True,
        )

    def bind(self, markers=""):
        self.write("0.1.0", "cache.py", "def block_size():\n    return 16\n")
        self.write("0.2.0", "cache.py", 'def other(): ...\ndef block_size():\n    """Reworded."""\n    return (16)\n')
        self.write("0.3.0", "cache.py", "def block_size(device):\n    return 16\n")
        self.write("0.10.0", "cache.py", "def block_size():\n    return 64\n")
        self.write("0.11.0", "cache.py", "def moved(): ...\n")
        path = self.home / "data" / "some.laws"
        path.write_text(LAW.format(markers=markers) + "  binds 0.11.0\n")
        done = self.tool("bind")
        return done, [line.strip() for line in path.read_text().splitlines() if "binds" in line]

    def test_a_law_binds_where_its_code_is_unchanged(self):
        done, binds = self.bind()
        self.assertEqual(binds, ["binds 0.1.0-0.2.0"])
        self.assertEqual(done.stdout, "block only advises in 0.3.0-0.11.0\n")

    def test_a_marker_carries_it_over_other_changes(self):
        self.assertEqual(self.bind("  marker 16 return 16\n")[1], ["binds 0.1.0-0.3.0"])

    def test_code_that_has_gone_satisfies_no_marker(self):
        self.assertEqual(self.bind("  marker * !return 64\n")[1], ["binds 0.1.0-0.3.0"])

    def test_a_marker_must_hold_where_the_law_was_read(self):
        done, _ = self.bind("  marker 16 return 32\n")
        self.assertEqual(done.returncode, 1)
        self.assertIn("marker return 32 fails in 0.1.0", done.stderr)

    def test_lists_are_extracted_as_a_base_and_its_changes(self):
        for release, names in ("0.1.0", ["Staged", "Whole"]), ("0.2.0", ["Staged", "Foreign"]):
            self.write(release, REGISTRY, f"MODELS = { {name: ('tiny', name) for name in names} }")
            self.write(release, "model_executor/models/tiny.py", MODELS)
        self.write(
            "0.2.0",
            "engine/arg_utils.py",
            "class EngineArgs:\n  quick: bool | None = None\n  size: int = 1\n"
            "  def add(p):\n    p.add_argument('--quick', **k)\n    p.add_argument('--size', '-s', **k)\n",
        )
        self.assertEqual(self.tool("extract").stderr, "")
        laws = {}
        for block in (self.home / "data" / "vllm" / "extracted.laws").read_text().split("\nlaw ")[1:]:
            name, *lines = block.splitlines()
            laws[name] = [line.strip() for line in lines if line.startswith(("  at", "  binds"))]
        self.assertEqual(
            laws["architectures"],
            ["at 0.1.0 Staged=tiny Whole=tiny", "at 0.2.0 +Foreign=tiny -Whole", "binds 0.1.0-0.2.0"],
        )
        self.assertEqual(laws["architectures.without-pp"], ["at 0.1.0 Whole", "binds 0.1.0"])
        self.assertEqual(laws["flags"], ["at 0.2.0 quick=switch size=value", "binds 0.2.0"])
        self.assertEqual(laws["quant.methods"], [])

    def test_an_empty_folder_is_an_error(self):
        self.assertIn("holds no VERSION/vllm folder", self.tool("extract").stderr)

    def test_a_backend_is_asked_what_it_supports(self):
        self.write("0.20.0", "envs.py", 'VLLM_MAIN_CUDA_VERSION: str = "13.0"\nVLLM_ENABLE_CUDA_COMPATIBILITY = 0\n')
        self.write("0.20.0", "config/cache.py", "CacheDType = Literal['auto', 'fp8']\n")
        self.write("0.20.0", "platforms/interface.py", CAPABILITY)
        self.write("0.20.0", "platforms/cuda.py", PLATFORM)
        self.write("0.20.0", "v1/attention/backends/registry.py", BACKEND_NAMES)
        self.write("0.20.0", "v1/attention/backends/fast.py", BACKEND)
        done = self.tool("attention")
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        laws = (self.home / "data/vllm/backends.laws").read_text()
        for words in ("always=FAST", "FAST=gpu:70,75/head!8-256/gpu!90&cache:fp8/?sinks:1\n", "wheel=13.0\n"):
            self.assertIn(f"at 0.20.0 {words}", laws)
