"""loadline-probe on a real GPU. Set LOADLINE_PROBE_UNDER=compute-sanitizer to run it under that."""

import os
import shutil
import subprocess
import sys

from harness import BIN
from probing import ProbeCase, built, findings, library_for, needs_kernels

TORCH_CAPACITY = "import torch; print(torch.cuda.mem_get_info()[1], torch.cuda.get_device_properties(0).total_memory)"


@needs_kernels
class Gpu(ProbeCase):
    def setUp(self):
        super().setUp()
        self.env |= {name: os.environ.get(name) for name in ("LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES")}
        self.under = None
        [host] = self.probe("device", "--name", "here")
        if "no_lane" in host:
            self.skipTest(f"skipped: no usable GPU: {host['no_lane']}")
        self.gpu = host["gpus"][0]
        self.own = int(self.gpu["capability"].replace(".", ""))
        self.under = os.environ.get("LOADLINE_PROBE_UNDER")

    def run_program(self, *words, program="loadline", **how):
        if program == "loadline-probe" and self.under:
            # A module that does not load is an API error, and here that is the measurement.
            flags = ("--error-exitcode=98", "--report-api-errors=no", f"--log-file={self.home}/sanitizer.log")
            words, program = (*flags, BIN / program, *words), shutil.which(self.under)
        return super().run_program(*words, program=program, **how)

    def test_capacity_is_what_pytorch_reports(self):
        torch = subprocess.run([sys.executable, "-c", TORCH_CAPACITY], capture_output=True, text=True, check=False)
        if torch.returncode:
            self.skipTest("skipped: this Python has no PyTorch with CUDA")
        [host] = self.probe("device")
        self.assertEqual(torch.stdout.split(), [host["gpus"][0]["total_bytes"]] * 2)
        device = self.check(self.model(), "--on", "1x1xlocal")["subject"]["device"]
        self.assertEqual(device["capacity_bytes"]["high"], int(self.gpu["total_bytes"]))

    def test_a_library_for_another_gpu_does_not_load(self):
        foreign = library_for(90 if self.own >= 100 else 121)
        for name, libraries, standing in (
            ("core", {"_C": foreign}, "measured-incompatible"),
            ("optional", {"_C": library_for(self.own), "_flashmla_C": foreign}, "calibration-required"),
        ):
            records = self.probe("library", "--python", self.runtime(name, **libraries))
            self.assertEqual([record["answer"] for record in records], ["yes", "no"][-len(libraries) :])
            runtime = records[0]["runtime"]["installed_files"]
            self.assertEqual(self.check(self.model(), "--on", "1x1xhere", "--runtime", runtime)["standing"], standing)

    def test_portable_ptx_loads_and_does_not_stand_for_a_core_librarys_basic_kernels(self):
        foreign = 90 if self.own >= 100 else 121
        basic = built("-fatbin", f"-gencode=arch=compute_{foreign},code=sm_{foreign}", "-Dscale=reshape_and_cache")
        path = self.binary("mixed.fatbin", built("-fatbin", "-arch=compute_75") + basic)
        self.assertEqual(self.probe("library", path)[0]["answer"], "yes")
        self.assertEqual(self.probe("library", path, "--role", "core")[0]["answer"], "no")

    def test_the_driver_agrees_with_the_cubin(self):
        [scan] = self.probe("resources", self.binary("k.cubin", built("-cubin", f"-arch=sm_{self.own}", "-DTIGHT")))
        self.assertEqual(len(scan["entries"]), 3)
        for entry in scan["entries"]:
            self.assertEqual(
                (entry["driver_registers"], entry["local_bytes"]), (entry["registers"], entry["stack_bytes"])
            )

    def test_products_run_at_a_checkpoints_shapes(self):
        if self.own < 80:
            self.skipTest("skipped: this GPU has no bf16")
        model = self.model()
        self.probe("kernels", model)
        [finding] = findings(self.check(model, "--on", "1x1xhere"), "dense-kernel").values()
        self.assertEqual((finding["answer"], finding["decisive"]), ("yes", False))
