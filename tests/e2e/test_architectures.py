"""The CUDA programs carry code for every architecture from sm_75 to sm_121, as cuobjdump lists it."""

import collections
import os
import re
import shutil
import subprocess
import unittest
from pathlib import Path

from building import needs_release, setting
from harness import BIN
from probing import needs_kernels

NVCC = setting("CUDAToolkit_NVCC_EXECUTABLE")
CUOBJDUMP = shutil.which("cuobjdump", path=f"{Path(NVCC).parent}:{os.environ['PATH']}")


def numbers(*command, pattern):
    listing = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return collections.Counter(int(number) for number in re.findall(pattern, listing))


@needs_release
@needs_kernels
@unittest.skipIf(setting("CMAKE_CUDA_ARCHITECTURES"), "skipped: this build names its own CUDA architectures")
@unittest.skipUnless(CUOBJDUMP, "skipped: cuobjdump is absent")
class Architectures(unittest.TestCase):
    def test_every_module_has_machine_code_for_each_and_ptx_at_both_ends(self):
        wanted = [number for number in numbers(NVCC, "--list-gpu-code", pattern=r"sm_(\d+)") if 75 <= number <= 121]
        self.assertLessEqual({80, 86, 89, 90, 100, 120, 121}, set(wanted))
        for program in ("loadline-probe", "loadline-load"):
            with self.subTest(program):
                cubins = numbers(CUOBJDUMP, "--list-elf", BIN / program, pattern=r"\.sm_(\d+)\.cubin")
                ptx = numbers(CUOBJDUMP, "--list-ptx", BIN / program, pattern=r"\.sm_(\d+)\.ptx")
                modules = cubins[121]
                self.assertGreater(modules, 0)
                self.assertEqual(cubins, dict.fromkeys(wanted, modules))
                self.assertEqual(ptx, dict.fromkeys((min(wanted), 121), modules))
