"""The rules of evidence that no other test pins down, and the list of mutations that shows each test can fail."""

import re
import sys
import unittest

from harness import GIB, ROOT, codes, question
from probing import NVFP4
from test_admission import FILES, H100, OTHER, LaunchCase

sys.path.insert(0, str(ROOT))

from tools.mutate import mutated
from tools.mutations import MUTATIONS

STOCK = "vllm@0.19.0"


class Rules(LaunchCase):
    def test_only_a_probe_key_mints_kv(self):
        self.launch()
        self.trust("probe", "author")
        self.assertEqual(self.ask()["kv"]["bytes"], 60 * GIB)
        self.trust("author", "maintainer")
        self.assertIsNone(self.ask()["kv"])

    def test_a_measured_no_to_a_weak_question_only_informs(self):
        folder = self.model("quantized", quantization_config=NVFP4)
        about = question(self.ask(model=folder), "module-file-present")["of"]
        reading = {"form": "reading", "question": "module-file-present", "answer": "no", "of": about}
        self.mint("runtime-reading", "loadline-probe", subject=FILES, installed_files=FILES, output=OTHER, **reading)
        verdict = self.ask(model=folder)
        asked = question(verdict, "module-file-present")
        self.assertEqual((asked["answer"], asked["strength"]), ("no", "measured"))
        self.assertEqual(verdict["standing"], "calibration-required")

    def test_offload_lowers_the_floor(self):
        large = self.model("large", layers=56, hidden=4096, heads=32, width=16384)
        self.assertIn("weights-exceed-capacity", codes(self.ask(on="l4", runtime=STOCK, model=large)["causes"]))
        self.assertEqual(self.ask("--cpu-offload-gb", "10", on="l4", runtime=STOCK, model=large)["causes"], [])

    def test_neither_the_residual_nor_a_forecast_is_kv(self):
        verdict = self.ask(runtime=STOCK)
        self.assertGreater(verdict["screen"]["pre_runtime_residual_bytes"], 60 * GIB)
        self.assertEqual(verdict["forecast"]["context_fits"], "likely")
        self.assert_owed(verdict)

    def test_part_of_a_checkpoint_has_no_census(self):
        folder = self.model("parts", shards=3, layers=3)
        next(folder.glob("model-00002*")).unlink()
        before = self.records("header-census")
        self.assertIn("model-00002", self.run_program("census", folder, exit=21).stdout)
        self.assertEqual(self.records("header-census"), before)

    def test_unified_memory_only_means_no_host_tier(self):
        verdict = self.ask("--cpu-offload-gb", "1", on="gb10", runtime=STOCK)
        self.assert_owed(verdict)
        self.assertIn("no-distinct-host-tier", codes(verdict["warnings"]))

    def test_a_rank_count_is_not_a_fabric(self):
        self.launch(devices=[H100, H100], tp=2)
        self.assert_admitted(self.ask("-tp", "2", on="2xh100"))
        self.assert_owed(self.ask("-tp", "2", on="2x1xh100"), "2 ranks on a host")


class Mutations(unittest.TestCase):
    def test_every_rule_has_one_that_still_applies_and_names_a_test(self):
        self.assertEqual({each.rule for each in MUTATIONS}, set(range(1, 15)))
        for each in MUTATIONS:
            self.assertNotEqual(mutated(each), (ROOT / each.file).read_text())
            program, *group, name = each.test.split(".")
            source = ROOT / (f"tests/e2e/{program}.py" if group else f"tests/unit/{program}.c")
            self.assertIn(f"def {name}(" if group else f" TEST({name})", source.read_text())

    def test_the_page_lists_every_rule(self):
        listed = re.findall(r"(?m)^(\d+)\. ", (ROOT / "docs/rules.md").read_text())
        self.assertEqual([int(number) for number in listed], sorted({each.rule for each in MUTATIONS}))
