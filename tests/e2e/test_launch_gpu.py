"""The supervisor on a real GPU and driver, with a stand-in engine that takes real memory."""

import ctypes
import os

from fake_engine import take_real_memory
from harness import GIB
from probing import needs_probe
from test_launch import LaunchCase


@needs_probe
class RealDriver(LaunchCase):
    def setUp(self):
        super().setUp()
        self.env |= {name: os.environ.get(name) for name in ("LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES")}
        self.env |= {"FAKE_USED": None, "FAKE_DEVICE": "cuda", "FAKE_REAL_BYTES": 2 * GIB}
        [self.host] = self.probe("device", "--name", "real")
        if "no_lane" in self.host:
            self.skipTest(f"skipped: no usable GPU: {self.host['no_lane']}")

    def test_a_launch_is_of_the_gpu_that_it_used(self):
        launch = self.serve()
        self.assertEqual([each["total_bytes"] for each in launch["devices"]], [self.host["gpus"][0]["total_bytes"]])
        self.assertEqual(self.ask(launch, on="real")["standing"], "admitted")

    def test_an_engine_that_took_none_of_it_admits_no_gpu(self):
        done = self.run_program(
            "engine", "--", "vllm", "serve", self.folder, program="loadline-load", env={"FAKE_REAL_BYTES": None}
        )
        self.assertIn(done.returncode, (0, 10))
        self.assertEqual(self.ask(self.take("engine"), on="real")["standing"], "calibration-required")

    def test_running_out_of_memory_counts_only_on_an_idle_gpu(self):
        self.assertEqual(self.serve(acts="sized:oom", exit=20)["outcome"], "failed")
        driver = take_real_memory(4 * GIB)
        self.addCleanup(driver.cuDevicePrimaryCtxReset_v2, ctypes.c_int(0))
        self.assertEqual(self.serve(acts="sized:oom", exit=10)["outcome"], "inconclusive")
