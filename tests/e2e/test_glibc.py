"""The measuring programs are mounted into vLLM's images, so they must start on Ubuntu 22.04 wherever they are built."""

import re
import shutil
import subprocess
import unittest

from harness import BIN

UBUNTU_22_04 = (2, 35)
# A build on glibc 2.38 or 2.39 would bind these to a newer version.
RENEWED = {"fmod", "fmodf", "exp10"}
RENAMED = r"(?:__isoc99_)?((?:str|wcs)to(?:u?ll?|[iu]max)(?:_l)?|v?[fs]?w?scanf)"
PROGRAMS = [BIN / "loadline-probe", BIN / "loadline-load"]


def listing(option, program):
    return subprocess.run(["readelf", "--wide", option, program], capture_output=True, text=True, check=True).stdout


@unittest.skipUnless(PROGRAMS[0].exists() and shutil.which("readelf"), "skipped: no CUDA programs, or no readelf")
class Symbols(unittest.TestCase):
    def setUp(self):
        if "libasan" in listing("--dynamic", PROGRAMS[0]):
            self.skipTest("skipped: a sanitizer's library stands between the programs and glibc")

    def test_they_need_no_glibc_newer_than_ubuntu_22_04s(self):
        for program in PROGRAMS:
            needed = set(re.findall(r"Name: GLIBC_(\S+)", listing("--version-info", program)))
            self.assertEqual({name for name in needed if not name[0].isdigit()}, set())
            self.assertLessEqual(max(tuple(map(int, name.split("."))) for name in needed), UBUNTU_22_04)

    def test_nor_would_they_if_they_were_built_on_a_newer_one(self):
        for program in PROGRAMS:
            symbols = listing("--syms", program)
            imported = set(re.findall(r" UND (\w+)", symbols))
            renamed = {found[1] for name in imported if (found := re.fullmatch(RENAMED, name))}
            self.assertIn("strtoul", renamed)
            self.assertEqual(renamed - set(re.findall(r" \d+ __isoc23_(\w+)", symbols)), set())
            self.assertEqual(imported & RENEWED, set())
