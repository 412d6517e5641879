"""For tests of loadline-probe: device code built by nvcc, a stand-in driver, and stand-in runtimes."""

import base64
import functools
import json
import shutil
import subprocess
import sys
import tempfile
import unittest
import venv
from pathlib import Path

from building import setting
from harness import BIN, ROOT, Case

NVCC = shutil.which("nvcc") or shutil.which("nvcc", path="/usr/local/cuda/bin")
WITH_KERNELS = setting("LOADLINE_WITH_KERNELS") == "ON"
SAMPLE = ROOT / "examples/h100/sample.cu"
FAKE = BIN.parent / "tests/device/libfake_nvidia.so"
SHARED_LIBRARY = ("-shared", "-Xcompiler=-fPIC", "-cudart=none")
NO_BINARY, OUT_OF_MEMORY, UNAVAILABLE, NO_DEVICE, NEWER_PTX = 209, 2, 46, 100, 222
NVFP4 = {"quant_method": "modelopt", "quant_algo": "NVFP4", "group_size": 16, "ignore": ["lm_head", "*self_attn*"]}

needs_probe = unittest.skipUnless((BIN / "loadline-probe").exists(), "skipped: the measuring programs were not built")
needs_kernels = unittest.skipUnless(WITH_KERNELS and NVCC, "skipped: built without nvcc")


@functools.cache
def built(*flags):
    """The sample kernels, as nvcc builds them with these flags."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([NVCC, *flags, SAMPLE, "-o", f"{folder}/out"], check=True, capture_output=True)
        return Path(folder, "out").read_bytes()


def library_for(target):
    return built(*SHARED_LIBRARY, f"-gencode=arch=compute_{target},code=sm_{target}")


def statements(bundle):
    lines = map(json.loads, bundle.splitlines())
    return [json.loads(base64.b64decode(line["payload"])) for line in lines if "payload" in line]


def findings(row, name):
    return {entry["of"]: entry for entry in row["questions"] if entry["question"] == name}


class ProbeCase(Case):
    def binary(self, name, content):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    def probe(self, *words, **how):
        """The records, once they are imported."""
        records = self.json(*words, "--out", "out.jsonl", program="loadline-probe", **how)["records"]
        self.run_program("import", "out.jsonl", exit=0)
        return records

    def probe_fails(self, *words, **how):
        self.fails(*words, "--out", "never.jsonl", program="loadline-probe", **how)
        self.assertFalse((self.home / "never.jsonl").exists())

    def runtime(self, name, **libraries):
        """The Python of a virtual environment whose vllm package holds just these libraries."""
        venv.create(self.home / name, symlinks=True)
        package = f"{name}/lib/python{sys.version_info[0]}.{sys.version_info[1]}/site-packages/vllm"
        self.file(f"{package}/__init__.py", "")
        for stem, content in libraries.items():
            self.binary(f"{package}/{stem}.abi3.so", content)
        return self.home / name / "bin/python"


class FakeDriverCase(ProbeCase):
    """One GPU of compute capability 9.0 and 80,000 MiB, unless a test's environment says otherwise."""

    def setUp(self):
        super().setUp()
        (self.home / "driver").mkdir()
        for name in ("libcuda.so.1", "libnvidia-ml.so.1", "libcublasLt.so.13"):
            (self.home / "driver" / name).symlink_to(FAKE)
        self.env |= {"LD_LIBRARY_PATH": self.home / "driver", "FAKE_GPUS": "90:80000"}
        self.no_lane = {"FAKE_cuInit": NO_DEVICE}
        self.busy = {"FAKE_cuDevicePrimaryCtxRetain": UNAVAILABLE}
