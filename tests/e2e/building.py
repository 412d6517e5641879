"""What the build under test was configured with."""

import re
import unittest

from harness import BIN

BUILD = BIN.resolve().parent


def setting(name):
    """From CMake's cache, or ""."""
    found = re.search(rf"^{name}:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)
    return found[1] if found else ""


needs_release = unittest.skipIf(setting("LOADLINE_SANITIZE") == "ON", "skipped: a sanitizer build is never shipped")
