"""What a released version promised still holds. Its checks lie beside the checkout, and not in it."""

import subprocess
import sys
import unittest

from harness import BIN, SHARED

CHECKS = sorted((SHARED / "released").glob("*/check.py"))


@unittest.skipUnless(CHECKS, "skipped: ../shared/released is absent")
class Released(unittest.TestCase):
    def test_each_releases_commands_and_ledgers_still_work(self):
        for check in CHECKS:
            done = subprocess.run([sys.executable, "-B", check, BIN / "loadline"], capture_output=True, text=True)
            self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
