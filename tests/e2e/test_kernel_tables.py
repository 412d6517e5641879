"""tools/profiles/kernels.py, on a tiny made-up source tree."""

import os
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from harness import ROOT

sys.path.insert(0, str(ROOT))
from tools.profiles import kernels
from tools.profiles.source import Release

FILES = {
    kernels.CHOICES: "MoEBackend = Literal['auto', 'new', 'vague', 'other']",
    f"{kernels.ORACLES}/unquantized.py": """
def map_unquantized_backend(name):
    return {'new': AMoeBackend.NEW, 'vague': AMoeBackend.VAGUE}[name]
def backend_to_kernel_cls(backend):
    return [NewExperts] if backend == AMoeBackend.NEW else [VagueExperts]
""",
    f"{kernels.EXPERTS}/experts.py": """
class VagueExperts:
    @staticmethod
    def _supports_current_device():
        return not probe() and probe().major > 8
class NewExperts(VagueExperts):
    @staticmethod
    def _supports_current_device():
        return has_library() and current_platform.has_device_capability((9, 0))
    @staticmethod
    def _supports_activation(activation):
        return activation in [MoEActivation.SILU, MoEActivation.GELU_TANH]
    @staticmethod
    def _supports_parallel_config(parallel):
        return parallel.dp_size == 1
""",
}


class KernelTables(unittest.TestCase):
    def test_only_what_a_kernel_surely_refuses_is_listed(self):
        with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, XDG_CACHE_HOME=folder):
            for name, code in FILES.items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_text(code)
            table = kernels.expert_backends(Release("1.0", Path(folder)))
        self.assertEqual(table, {"plain": "", "plain.vague": "", "plain.new": "no-75,no-80,no-89,no-ungated,no-dp-ep"})
