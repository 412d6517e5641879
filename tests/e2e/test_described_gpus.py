"""GPUs that are not one row of the catalog: described, mixed, sliced and unsupported ones."""

import json

from harness import GIB, codes
from test_admission import H100, LaunchCase
from test_pod_resources import CARD, Launched, deployment, one

MIB = 2**20
STOCK = ("--runtime", "vllm@0.19.0")
HEADER = "name, memory.total [MiB], compute_cap\n"
RTX_4090 = H100 | {"name": "NVIDIA GeForce RTX 4090", "capability": "8.9", "total_bytes": str(24100 * MIB)}
LLAMA_8B = {"layers": 32, "hidden": 4096, "heads": 32, "kv_heads": 8, "width": 14336, "vocabulary": 128256}


def device(row):
    return row["subject"]["device"]


def against(row):
    return [warning["code"] for warning in row["warnings"] if warning["would_refuse"]]


class Case(LaunchCase):
    def large(self, on, *flags, **how):
        """A model with 15 GiB of weights."""
        folder = self.home / "large"
        return self.check(
            folder if folder.exists() else self.model("large", **LLAMA_8B), "--on", on, *STOCK, *flags, **how
        )


class Described(Case):
    def test_a_description_gives_a_forecast_and_advice_but_no_refusal(self):
        self.file("8xcard.yaml", "device: Ours\ncapacity: 12 GB\ncapability: 8.6\n")
        row = self.large("8xcard.yaml")
        self.assertEqual((row["standing"], row["outlook"]["answer"]), ("calibration-required", "unlikely"))
        self.assertEqual((device(row)["strength"], device(row)["capacity_bytes"]["high"]), ("reported", 12 * GIB))
        self.assertEqual(against(row), ["weights-exceed-capacity"])
        row = self.large("2x./8xcard.yaml")
        self.assertEqual((row["subject"]["topology"]["devices_per_host"], row["outlook"]["answer"]), (2, "likely"))
        self.assertEqual(against(self.large("8xcard.yaml", "-tp", "2")), ["too-few-devices"])

    def test_plan_and_fix_find_how_many_it_takes(self):
        asked = (
            self.model("large", **LLAMA_8B),
            *STOCK,
            "--on",
            self.file("card.csv", HEADER + "Z1, 12288 MiB, 8.6\n").name,
        )
        for on in (
            self.json("plan", *asked)["plans"][0]["topology"],
            *(each["on"] for each in self.json("fix", *asked)["options"] if each["on"] != "card.csv"),
        ):
            self.assertRegex(on, r"2xcard\.csv$")
            self.assertEqual(self.large(on)["outlook"]["answer"], "likely")

    def test_no_launch_admits_a_described_gpu(self):
        self.launch()
        self.file("gpu.csv", HEADER + "NVIDIA H100 80GB HBM3, 81559 MiB, 9.0\n")
        self.assert_admitted(self.ask())
        self.assert_owed(self.ask(on="gpu.csv"))

    def test_a_missing_capability_comes_from_the_catalog_or_leaves_it_unsure(self):
        text = "name, memory.total [MiB]\n{}, 49140 MiB\n"
        row = self.large("-", stdin=text.format("NVIDIA GeForce RTX 4090"))
        self.assertEqual((device(row)["capability"], row["outlook"]["answer"]), ("8.9", "likely"))
        self.assertEqual(device(row)["capacity_bytes"]["high"], 49140 * MIB)
        self.assertEqual(self.large("-", stdin=text.format("NVIDIA Z1"))["outlook"]["answer"], "unsure")

    def test_a_recorded_card_can_be_named_until_it_is_retracted(self):
        self.assertIn("--on gpu.csv", self.large("z1")["unmodeled"][0]["text"])
        smi = self.json("add", "smi", self.file("a.csv", HEADER + "NVIDIA Z1, 40000 MiB, 12.0\n"))["id"]
        self.assertEqual(device(self.large("2xz1"))["evidence"], [smi])
        self.json("retract", smi)
        self.assertEqual(self.large("z1")["standing"], "modeling-required")
        self.json(
            "add",
            "facts",
            self.file("f.json", {"devices": [{"device": "Z 1", "capacity": "8 GiB", "capability": 8.6}]}),
        )
        self.assertEqual(against(self.large("z1")), ["weights-exceed-capacity"])

    def test_json_and_quoted_csv_are_told_apart(self):
        as_json = json.dumps({"device": "Z1", "capacity": "12288 MiB", "capability": "8.6"})
        for text in (as_json, '"name","memory.total [MiB]","compute_cap"\n"Z1","12288 MiB","8.6"\n'):
            self.assertEqual(device(self.large("-", stdin=text))["capacity_bytes"]["high"], 12 * GIB)

    def test_a_bad_description_names_its_fault(self):
        for text, saying in (
            ("device: x\ncapacity: 24\n", "needs a unit"),
            ("device: x\ncapacity: 24 MiB\n", "less than 1 GiB"),
            ("device: x\nmemory: 24 GB\n", "memory"),
            ("device: x\ncapacity: 24 GB\ncount: 0\n", "at least 1"),
            ("", "no reading"),
        ):
            self.fails("check", self.folder, "--on", self.file("bad.yaml", text), saying=saying)
        self.fails("check", self.folder, "--on", "absent.yaml", saying="absent.yaml")


class Mixed(Case):
    def test_the_smallest_memory_and_the_lowest_capability_decide(self):
        row = self.large("2x5070+2x3090")
        self.assertEqual((device(row)["capacity_bytes"]["high"], device(row)["capability"]), (12 * GIB, "8.6"))
        self.assertEqual(row["subject"]["topology"]["devices_per_host"], 4)
        self.assertRegex(row["assumptions"][0], "smallest memory .rtx-5070.*lowest compute capability .rtx-3090")
        self.assertEqual(codes(self.large("4090+3050-6gb")["causes"]), ["weights-exceed-capacity"])
        pasted = self.large("-", stdin=HEADER + "NVIDIA GeForce RTX 4090, 24564 MiB, 8.9\nTesla T4, 15360 MiB, 7.5\n")
        self.assertEqual((device(pasted)["capacity_bytes"]["high"], device(pasted)["capability"]), (15360 * MIB, "7.5"))

    def test_a_small_card_refuses_nothing_that_could_avoid_it(self):
        self.assertEqual(self.large("4090+3060", "-tp", "1")["outlook"]["answer"], "likely")
        self.assertEqual(self.large("3060+4090", "-tp", "1", "--env", "CUDA_VISIBLE_DEVICES=1")["causes"], [])
        staged = self.large("4090+3050-6gb", "-pp", "2")
        self.assertEqual((staged["causes"], against(staged)), ([], ["weights-exceed-capacity"]))

    def test_a_launch_on_uniform_cards_does_not_admit_them(self):
        self.launch(devices=[RTX_4090] * 2, tp=2)
        self.assert_admitted(self.ask(on="4090+4090"))
        self.assert_owed(self.ask(on="4090+6000-ada"))
        other = RTX_4090 | {"name": "NVIDIA L4", "total_bytes": str(22600 * MIB), "uuid": "b"}
        self.mint("device", "loadline-probe", name="desk", gpus=[RTX_4090 | {"uuid": "a"}, other])
        self.assert_owed(self.ask(on="desk"))


class Names(Case):
    def test_unsupported_hardware_is_told_so_and_is_not_sent_to_the_probe(self):
        for on, maker in (
            ("M3 Max", "Apple"),
            ("gaudi3", "Intel"),
            ("tpu-v6e", "Google"),
            ("trn2.48xlarge", "AWS"),
            ("Ascend 910B", "Huawei"),
        ):
            (gap,) = self.check(self.folder, "--on", on)["unmodeled"]
            self.assertIn(f"does not support {maker}", gap["text"])
            self.assertIsNone(gap["settle_with"])

    def test_cards_that_share_a_name_are_told_apart(self):
        self.assertIn("rtx-4060-ti-8gb or rtx-4060-ti-16gb", self.large("4060 Ti")["unmodeled"][0]["text"])
        self.assertIn("taken as the rtx-3060-12gb", self.large("3060")["assumptions"][0])
        self.launch(
            devices=[H100 | {"name": "NVIDIA GeForce RTX 3060", "capability": "8.6", "total_bytes": str(7900 * MIB)}]
        )
        self.assert_admitted(self.ask(on="rtx-3060-8gb"))
        self.assert_owed(self.ask(on="3060"))

    def test_a_host_keeps_a_name_that_the_catalog_gained_later(self):
        self.mint("device", "loadline-probe", name="h20", gpus=[H100 | {"uuid": str(i)} for i in range(4)])
        row = self.large("h20", "-tp", "4")
        self.assertEqual((device(row)["host"], row["causes"]), ("h20", []))

    def test_a_slice_is_judged_on_its_own_memory_and_launches(self):
        for on in ("h100-1g.10gb", "nvidia.com/mig-1g.10gb", "1g.10gb+me"):
            self.assertEqual(codes(self.large(on)["causes"]), ["weights-exceed-capacity"])
        self.assertEqual(against(self.large("2xh100-3g.40gb")), ["too-few-devices"])
        self.launch()
        self.assert_owed(self.ask(on="h100-7g.80gb"))
        self.launch(
            devices=[H100 | {"name": "NVIDIA H100 80GB HBM3 MIG 1g.10gb", "mig": "on", "total_bytes": str(9984 * MIB)}]
        )
        self.assert_admitted(self.ask(on="h100-1g.10gb"))
        self.assert_owed(self.ask(on="1g.10gb"))


class Pods(Launched):
    def test_a_pod_is_judged_on_its_slice_and_not_on_the_launch_of_the_whole_card(self):
        for labels, on, name in (
            (CARD, None, "h100-80gb-mig-1g.10gb"),
            (None, None, "mig-1g.10gb"),
            (None, "8xh100", "h100-80gb-mig-1g.10gb"),
        ):
            pod = deployment(one(resources={"limits": {"nvidia.com/mig-1g.10gb": 1}}), nodeSelector=labels)
            (row,) = json.loads(self.gate(pod, on=on).stdout)["rows"]
            self.assertEqual((device(row)["name"], row["standing"]), (name, "calibration-required"))

    def test_a_pod_that_asks_for_another_makers_gpu_is_told_so(self):
        pod = deployment(one(resources={"limits": {"amd.com/gpu": 1}}), nodeSelector=None)
        self.assert_red(pod, saying="does not name an AMD GPU")
