"""The device catalog against what real cards report."""

import csv
import unittest

from harness import GIB, SHARED
from test_admission import H100, LaunchCase

MIB = 2**20
READINGS = SHARED / "field" / "devices.tsv"


class Catalog(LaunchCase):
    def launch_on(self, name, capability, mebibytes):
        self.launch(devices=[H100 | {"name": name, "capability": capability, "total_bytes": str(mebibytes * MIB)}])

    def test_a_launch_on_a_card_with_a_large_reserve_counts(self):
        for row, name, capability, mebibytes in (
            ("t4", "Tesla T4", "7.5", 14912),
            ("a10g", "NVIDIA A10G", "8.6", 22589),
            ("rtx-3090", "NVIDIA GeForce RTX 3090", "8.6", 24121),
            ("gb10", "NVIDIA GB10", "12.1", 122502),
            ("h200", "NVIDIA H200", "9.0", 143070),
            ("h100-80gb", "NVIDIA H100 PCIe", "9.0", 81000),
            ("l40s", "NVIDIA L40S", "8.9", 45400),
        ):
            with self.subTest(row):
                self.launch_on(name, capability, mebibytes)
                self.assert_admitted(self.ask(on=row))

    def test_a_launch_on_a_rebuilt_card_does_not_count_for_the_stock_one(self):
        self.launch_on("NVIDIA GeForce RTX 4090", "8.9", 48500)
        self.assert_owed(self.ask(on="rtx-4090"))
        self.assertIn("A rebuilt rtx-4090 with 48 GiB", self.run_program("devices", "4090", exit=0).stdout)

    @unittest.skipUnless(READINGS.is_file(), "skipped: ../shared/field/devices.tsv is absent")
    def test_every_reading_lies_a_margin_above_its_rows_low_end(self):
        rows = {row["name"]: row["capacity_bytes"] for row in self.json("devices")["devices"]}
        totals = []
        for reading in csv.DictReader(READINGS.read_text().splitlines(), delimiter="\t"):
            for column, unit in (("cuda_total_mib", MIB), ("torch_total_gib", GIB)):
                if reading[column] and reading["catalog_row"] in rows:
                    totals += [(reading["catalog_row"], float(end) * unit) for end in reading[column].split("-")]
        self.assertGreater(len(totals), 20)
        for name, total in totals:
            self.assertTrue(rows[name]["low"] <= 0.99 * total and total <= rows[name]["high"], (name, total))
