"""`loadline-probe device`, and probed hosts in `check --on`, against a stand-in driver."""

import re
import shutil
import subprocess

from harness import BIN, codes
from probing import FakeDriverCase, needs_probe, statements

MIB = 2**20


@needs_probe
class Program(FakeDriverCase):
    def test_it_needs_only_the_c_library(self):
        dynamic = subprocess.run(["readelf", "-d", BIN / "loadline-probe"], capture_output=True, text=True, check=True)
        needed = set(re.findall(r"NEEDED.*\[(?:lib)?([a-z]+)", dynamic.stdout))
        self.assertIn("c", needed)
        self.assertLessEqual(needed, {"c", "m", "ld", "dl", "rt", "pthread", "asan", "ubsan"})

    def test_loadline_links_none_of_the_minting_code(self):
        def defined(path):
            listing = subprocess.run(["nm", "--defined-only", path], capture_output=True, text=True, check=True)
            return set(re.findall(r" [Tt] (ll_\w+)", listing.stdout))

        minting = defined(BIN.parent / "libll_mint.a") | defined(BIN.parent / "libll_kernels.a")
        self.assertLessEqual({"ll_mint_record", "ll_host_mint"}, minting & defined(BIN / "loadline-probe"))
        self.assertIn("ll_host_decode", defined(BIN / "loadline"))
        self.assertEqual(minting & defined(BIN / "loadline"), set())

    def test_standard_output_can_carry_the_bundle_alone(self):
        done = self.run_program("device", "--name", "a", "--out", "-", program="loadline-probe", exit=0)
        self.assertEqual([s["predicate"]["name"] for s in statements(done.stdout)], ["a"])
        self.assertIn("83,886,080,000 bytes", done.stderr)
        self.run_program("import", "-", stdin=done.stdout, exit=0)

    def test_the_bundle_never_replaces_what_is_not_a_file(self):
        (self.home / "link").symlink_to("elsewhere")
        self.fails("device", "--out", "link", program="loadline-probe", saying="not a plain file", exit=2)
        self.fails("device", "--out", "absent/out", program="loadline-probe", saying="absent/out")

    def test_a_key_counts_only_in_the_probe_role(self):
        self.json("census", self.model())
        author = self.home / ".config/loadline/author.key"
        self.run_program("device", "--key", author, program="loadline-probe", exit=0)
        self.fails("import", "device.intoto.jsonl", saying="probe role")
        self.assertEqual(self.records("device"), [])


@needs_probe
class Device(FakeDriverCase):
    def test_each_gpu_is_recorded_with_its_peers(self):
        [host] = self.probe("device", env={"FAKE_GPUS": "121:100,121:100,86:50", "FAKE_MIG": 1, "FAKE_UNIFIED": 1})
        self.assertEqual((host["driver"], host["cuda"]), ("570.1", "12.8"))
        self.assertEqual([gpu["peers"] for gpu in host["gpus"]], [[1], [0], []])
        self.assertEqual(
            host["gpus"][2],
            {
                "name": "Fake 86",
                "uuid": "a2a2a2a2-a2a2-a2a2-a2a2-a2a2a2a2a2a2",
                "capability": "8.6",
                "total_bytes": str(50 * MIB),
                "free_bytes": str(25 * MIB),
                "unified_memory": True,
                "mig": "on",
                "peers": [],
            },
        )

    def test_what_cannot_be_read_is_unknown_and_not_zero(self):
        [host] = self.probe("device", "--name", "a", env=self.busy | {"FAKE_nvmlInit": 9})
        self.assertNotIn("driver", host)
        self.assertNotIn("free_bytes", host["gpus"][0])
        self.assertEqual(host["gpus"][0]["mig"], "unknown")
        row = self.check(self.model(), "--on", "a")
        self.assertEqual(row["standing"], "calibration-required")
        self.assertIn("device-in-use", codes(row["warnings"]))

    def test_a_host_without_a_lane_refuses_nothing(self):
        [host] = self.probe("device", "--name", "a", env=self.no_lane)
        self.assertIn("could not start the driver", host["no_lane"])
        row = self.check(self.model(), "--on", "a", "-tp", "2")
        self.assertEqual((row["standing"], row["causes"]), ("modeling-required", []))
        self.assertIn("no usable GPU", row["unmodeled"][0]["text"])


@needs_probe
class Hosts(FakeDriverCase):
    def subject(self, on, *words):
        return self.check(self.home / "model", "--on", on, *words)["subject"]

    def setUp(self):
        super().setUp()
        self.model(heads=8, kv_heads=8, hidden=512)

    def test_exact_capacity_decides(self):
        model = self.model("large", vocabulary=2**18)
        [small] = self.probe("device", "--name", "small", env={"FAKE_GPUS": "90:256"})
        row = self.check(model, "--on", "small", "--runtime", "vllm@0.19.0")
        device = row["subject"]["device"]
        self.assertEqual(device["capacity_bytes"], {"low": 256 * MIB, "high": 256 * MIB})
        self.assertEqual((device["strength"], device["host"]), ("measured", "small"))
        self.assertEqual(codes(row["causes"]), ["weights-exceed-capacity"])
        self.assertIn(small["id"], row["causes"][0]["evidence"])

    def test_a_count_before_a_host_is_of_hosts(self):
        self.probe("device", "--name", "box2", env={"FAKE_GPUS": "90:800,90:800,90:700,90:900"})
        for on, hosts, each in (("box2", 1, 4), ("2xbox2", 2, 4), ("2x1xbox2", 2, 1)):
            subject = self.subject(on)
            topology = subject["topology"]
            self.assertEqual(
                (topology["hosts"], topology["devices_per_host"], subject["tp"]), (hosts, each, hosts * each)
            )
        self.assertEqual(self.subject("box2")["device"]["capacity_bytes"], {"low": 700 * MIB, "high": 900 * MIB})
        self.assertEqual(self.subject("1x2xbox2")["device"]["capacity_bytes"], {"low": 800 * MIB, "high": 800 * MIB})
        self.assertEqual(codes(self.check("model", "--on", "box2", "-tp", "8")["causes"]), ["too-few-devices"])
        self.assertIn("has 4 GPUs, not 8", self.check("model", "--on", "1x8xbox2")["unmodeled"][0]["text"])

    def test_plan_proposes_topologies_of_a_host_that_check_takes(self):
        self.probe("device", "--name", "box", env={"FAKE_GPUS": ",".join(["90:24000"] * 4)})
        model = self.model("large", layers=48, hidden=4096, heads=32, kv_heads=8, width=20480)
        printed = self.run_program("plan", model, "--on", "box", exit=0).stdout
        self.assertRegex(printed, r"^Run .* on 1x2xbox ")
        self.assertEqual(self.check(model, "--on", "1x2xbox")["causes"], [])
        self.assertEqual(codes(self.check(model, "--on", "1x1xbox")["causes"]), ["weights-exceed-capacity"])

    def test_a_probed_host_keeps_the_name_of_an_instance_type(self):
        self.probe("device", "--name", "g6.xlarge", env={"FAKE_GPUS": "90:24000"})
        model = self.model()
        self.assertEqual(self.json("plan", model, "--on", "g6.xlarge")["plans"][0]["topology"], "1x1xg6.xlarge")
        self.assertIn("g6.xlarge", self.run_program("check", model, "--on", "2xg6.xlarge", exit=10).stdout)

    def test_a_host_that_is_not_imported_yet_may_have_any_count(self):
        row = self.check("model", "--on", "2xnode", "-tp", "8")
        self.assertEqual(row["standing"], "modeling-required")
        self.assertIn("device --name node", row["unmodeled"][0]["settle_with"])

    def test_mixed_capabilities_are_judged_by_the_lowest(self):
        self.probe("device", "--name", "desk", env={"FAKE_GPUS": "90:800,61:800"})
        self.assertEqual(self.subject("desk")["device"]["capability"], "6.1")
        self.assertEqual(self.subject("1x1xdesk")["device"]["capability"], "9.0")

    def test_a_name_means_what_it_did_at_the_time(self):
        [before] = self.probe("device", "--name", "a", env={"FAKE_GPUS": "80:400"})
        self.probe("device", "--name", "a")
        self.assertEqual(self.subject("a")["device"]["capability"], "9.0")
        for moment in (before["observed_at"], "2001-01-01"):
            self.assertEqual(self.subject("a", "--at", moment)["device"]["capability"], "8.0")

    def test_a_host_cannot_take_a_catalog_name(self):
        self.probe("device", "--name", "h200", env={"FAKE_GPUS": "80:400"})
        self.assertEqual(self.subject("h200")["device"]["strength"], "cited")

    def test_local_is_probed_every_time_and_stored_once(self):
        first, again = self.subject("local")["device"], self.subject("local")["device"]
        self.assertEqual((first["capacity_bytes"]["high"], first["strength"]), (80000 * MIB, "measured"))
        self.assertEqual(again["evidence"], [record["id"] for record in self.records("device")])
        self.assertEqual(first, again)
        self.assertEqual(self.check("model", "--on", "local", env=self.no_lane)["standing"], "modeling-required")

    def test_local_without_the_probe_says_so(self):
        alone = shutil.copy(BIN / "loadline", self.home)
        self.fails("check", "model", "--on", "local", program=alone, env={"PATH": self.home}, saying="neither beside")
