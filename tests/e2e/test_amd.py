"""vLLM's ROCm build on AMD GPUs."""

import json

from following import stand_in
from harness import GIB, ROOT, Case, codes
from test_pod_resources import Launched, deployment, objections, one

MIB = 2**20
FP8 = {
    "quant_method": "fp8",
    "activation_scheme": "dynamic",
    "ignored_layers": ["q_proj", "k_proj", "v_proj", "o_proj"],
}


def fp8(name, outputs, inputs):
    return [(f"{name}.weight", "F8_E4M3", [outputs, inputs]), (f"{name}.weight_scale", "F32", [])]


def weights(row):
    return row["placement"]["ranks"][0]


def smi(name="AMD Instinct MI300X VF", target="gfx942", size=196592):
    return {"gpu": 0, "asic": {"market_name": name, "target_graphics_version": target}, "vram": {"size": size}}


class Amd(Case):
    def on(self, device, *flags, release="0.30.0", model=None):
        return self.check(model or self.home / "model", "--on", device, "--runtime", f"vllm@{release}", *flags)

    def setUp(self):
        super().setUp()
        self.model()


class Devices(Amd):
    def test_spellings_find_a_target_and_no_capability(self):
        for typed, name, target in (
            ("AMD Instinct MI300X OAM", "mi300x", "gfx942"),
            ("2x7900xtx", "rx-7900-xtx", "gfx1100"),
            ("AMD Radeon AI PRO R9700", "r9700", "gfx1201"),
            ("Ryzen AI Max+ 395", "strix-halo", "gfx1151"),
        ):
            row = self.on(typed)
            found = [row["subject"]["device"][key] for key in ("name", "vendor", "target", "capability")]
            self.assertEqual(found, [name, "amd", target, None])
            self.assertEqual(row["outlook"]["answer"], "likely")

    def test_no_cuda_program_is_suggested(self):
        experts = self.model("experts", experts=4)
        for device in ("mi300x", "gfx942", "Radeon Pro W7900"):
            self.assertNotRegex(json.dumps(self.on(device, model=experts)), "loadline-(probe|load)|nvidia-smi")
        words = ("rehearse", "--on", "mi300x", "--", "vllm", "serve", experts)
        self.fails(*words, program="loadline-probe", exit=2, saying="cannot imitate an AMD GPU")

    def test_vendors_do_not_mix(self):
        self.fails("check", self.home / "model", "--on", "4090+mi300x", saying="either CUDA or ROCm")
        self.assertEqual(objections(self.on("mi300x", release="0.30.0+cu129")), ["device-kernels-absent"])
        self.assertEqual(objections(self.on("h100", release="0.30.0+rocm700")), ["device-kernels-absent"])
        self.assertEqual(objections(self.on("mi300x", "--driver", "470.1", release="0.30.0+rocm700")), [])

    def test_each_form_of_amd_smi_is_read(self):
        for output in ([smi()], {"gpu_data": [smi(size={"value": 196592, "unit": "MB"})]}, [smi(size="196592 MB")]):
            path = self.file("gpu.json", output)
            device = self.on(path)["subject"]["device"]
            self.assertEqual((device["name"], device["capacity_bytes"]["high"]), ("mi300x", 196592 * MIB))
        self.fails("add", "smi", self.file("gpu.json", [smi(size="N/A")]), saying="no memory size")
        self.fails("add", "smi", self.file("gpu.json", [smi(target="9.4")]), saying="not an AMD target")
        (gpu,) = self.json("add", "smi", self.file("gpu.json", [smi("Radeon Pro W7900", "gfx1100", 49136)]))["gpus"]
        self.assertEqual((gpu["target"], gpu["capability"]), ("gfx1100", None))
        self.assertEqual(self.on("Radeon Pro W7900")["subject"]["device"]["target"], "gfx1100")

    def test_a_carve_out_is_not_the_memory_of_strix_halo(self):
        device = self.on(self.file("gpu.json", [smi("AMD Radeon Graphics", "gfx1151", 512)]))["subject"]["device"]
        self.assertEqual((device["name"], device["capacity_bytes"]["high"]), ("strix-halo", 128 * GIB))

    def test_a_file_must_give_an_amd_gpu_its_target(self):
        card = {"device": "Radeon Pro W7900", "capacity": "48 GB"}
        self.assertEqual(self.on(self.file("a.yaml", card | {"target": "gfx1100"}))["outlook"]["answer"], "likely")
        for wrong in (card, card | {"capability": 11.0}):
            self.assertIn("target", self.on(self.file("a.yaml", wrong))["unmodeled"][0]["text"])


class Checks(Amd):
    def test_rows_are_padded_but_never_in_the_minimum(self):
        for model, variable, rows in (
            (self.model("fp8", linear=fp8, quantization_config=FP8), "VLLM_ROCM_FP8_PADDING", 2 * 256),
            (self.model("experts", experts=4), "VLLM_ROCM_MOE_PADDING", 2 * 4 * (2 * 512 + 256)),
        ):
            padded = weights(self.on("mi300x", model=model))
            bare = weights(self.on("mi300x", "--env", f"{variable}=0", model=model))
            self.assertEqual(padded["weights_bytes"] - bare["weights_bytes"], 256 * rows)
            self.assertEqual(padded["floor_bytes"], bare["floor_bytes"])
        self.assertEqual(weights(self.on("mi300x", "--env", "VLLM_ROCM_USE_AITER=1", model=model)), bare)

    def test_the_allowed_methods_follow_the_release(self):
        asked = ("--quantization", "experts_int8")
        self.assertEqual(codes(self.on("mi300x", *asked)["causes"]), ["quantization-unsupported"])
        self.assertEqual(self.on("mi300x", *asked, release="0.36.0")["causes"], [])

    def test_fp8_goes_by_the_target_and_not_by_its_number(self):
        model = self.model("fp8", linear=fp8, quantization_config=FP8)
        for device, found in (("mi300x", 0), ("r9700", 0), ("mi250", 1), ("7900xtx", 1)):
            self.assertEqual(objections(self.on(device, model=model)), ["quantization-unsupported"] * found)
        patched = self.on("7900xtx", model=model, release="0.30.0+ours")
        self.assertEqual((objections(patched), patched["outlook"]["answer"]), ([], "unsure"))

    def test_named_backends(self):
        self.assertEqual(self.on("mi300x", "--attention-backend", "TRITON_ATTN")["outlook"]["answer"], "likely")
        self.assertEqual(self.on("mi300x", "--attention-backend", "ROCM_AITER_FA")["outlook"]["answer"], "unsure")
        for device, backend in (("mi300x", "FLASHINFER"), ("r9700", "ROCM_AITER_FA")):
            self.assertEqual(objections(self.on(device, "--attention-backend", backend)), ["attention-kernel-absent"])
        row = self.on("mi300x", "--moe-backend", "marlin", model=self.model("experts", experts=4))
        self.assertEqual(objections(row), ["option-unsupported"])

    def test_the_variables_that_hide_gpus(self):
        self.assertEqual(objections(self.on("2xmi300x", "--env", "ROCR_VISIBLE_DEVICES=1")), ["too-few-devices"])
        both = ("--env", "HIP_VISIBLE_DEVICES=0", "--env", "CUDA_VISIBLE_DEVICES=1")
        self.assertEqual(objections(self.on("mi300x", *both)), ["option-unsupported"])

    def test_the_estimate_is_wider_than_on_a_like_nvidia_gpu(self):
        def width(described):
            path = self.file("a.yaml", {"device": "Ours", "capacity": "24560 MiB"} | described)
            span = self.on(path)["forecast"]["kv_bytes"]
            return span["high"] - span["low"]

        self.assertGreater(width({"target": "gfx1100"}), 2 * width({"capability": 8.9}))

    def test_fix_offers_fp8_only_where_the_target_has_it(self):
        large = self.model("large", layers=32, hidden=4096, heads=32, kv_heads=8, width=14336, vocabulary=128256)
        for target, offered in (("gfx942", True), ("gfx1100", False)):
            path = self.file("a.yaml", {"device": "Ours", "capacity": "16384 MiB", "target": target})
            done = self.run_program("fix", large, "--on", path, "--runtime", "vllm@0.30.0")
            self.assertEqual("fp8" in done.stdout, offered, done.stdout)


class Pods(Launched):
    def pod(self, labels, resource="amd.com/gpu"):
        return deployment(one(resources={"limits": {resource: 1}}), nodeSelector=labels)

    def test_labels_name_the_card(self):
        for labels, name in (
            ({"amd.com/gpu.product-name": "AMD_Instinct_MI300X_OAM", "amd.com/gpu.vram": "192G"}, "mi300x"),
            ({"amd.com/gpu.device-id": "74a5"}, "mi325x"),
        ):
            (row,) = json.loads(self.gate(self.pod(labels)).stdout)["rows"]
            self.assertEqual(row["subject"]["device"]["name"], name)

    def test_a_partition_does_not_pass_as_the_card(self):
        for pod in (
            self.pod(None, "amd.com/cpx_nps4"),
            self.pod({"amd.com/compute-memory-partition": "cpx_nps4"}),
            self.pod({"amd.com/gpu.product-name": "AMD_Instinct_MI300X", "amd.com/gpu.vram": "24G"}),
        ):
            self.assert_red(pod, on="mi300x", saying="amd-smi")
        part = self.file("part.json", [smi(size=24560)])
        (row,) = json.loads(self.gate(self.pod(None, "amd.com/cpx_nps4"), on=str(part)).stdout)["rows"]
        self.assertEqual(row["subject"]["device"]["capacity_bytes"]["high"], 24560 * MIB)


class Fixes(Amd):
    def test_a_variable_that_a_fix_adds_is_in_its_command(self):
        model = stand_in(ROOT / "tests/oracle/models/deepseek-v3.2", self.home)
        asked = "--on", "mi300x", "--runtime", "vllm@0.26.0", "--"
        best = self.json("fix", *asked, "vllm", "serve", model)["options"][0]
        self.assertEqual(best["env_changes"], {"VLLM_ROCM_USE_AITER": "1"})
        self.assertEqual(self.check("--on", best["on"], *asked[2:], best["command"])["outlook"]["answer"], "likely")


class Options(Amd):
    def test_a_variable_that_is_not_followed_is_not_likely(self):
        experts = self.model("experts", experts=4)
        for variable, answer in (
            ("VLLM_ROCM_USE_AITER_RMSNORM=1", "likely"),
            ("VLLM_ROCM_SHUFFLE_KV_CACHE_LAYOUT=0", "likely"),
            ("VLLM_ROCM_SHUFFLE_KV_CACHE_LAYOUT=1", "unsure"),
            ("VLLM_USE_FLASHINFER_MOE_FP16=1", "unsure"),
            ("VLLM_ROCM_QUICK_REDUCE_QUANTIZATION=INT4", "likely"),
            ("VLLM_ROCM_QUICK_REDUCE_QUANTIZATION=int4", "unlikely"),
            ("VLLM_ROCM_MOE_PADDING=false", "unlikely"),
        ):
            self.assertEqual(self.on("mi300x", "--env", variable, model=experts)["outlook"]["answer"], answer, variable)

    def test_old_releases_lack_sleep_mode_and_larger_blocks_for_aiter(self):
        latent = stand_in(ROOT / "tests/oracle/models/deepseek-v2", self.home)
        for model, flags in ((None, ["--enable-sleep-mode"]), (latent, ["--env", "VLLM_ROCM_USE_AITER=1"])):
            self.assertNotEqual(objections(self.on("mi300x", *flags, release="0.11.0", model=model)), [], flags)
            self.assertEqual(objections(self.on("mi300x", *flags, release="0.11.1", model=model)), [], flags)
            self.assertEqual(objections(self.on("h100", *flags, release="0.11.0", model=model)), [], flags)

    def test_an_image_for_another_target(self):
        for tag, expected in (("mi30x", []), ("mi35x", ["device-kernels-absent"])):
            image = f"lmsysorg/sglang:v0.5.10-rocm700-{tag}"
            command = "python3", "-m", "sglang.launch_server", "--model-path", self.home / "model"
            row = self.check("--on", "mi300x", "--runtime", image, "--trust-tags", "--", *command)
            self.assertEqual(list(objections(row)), expected)

    def test_compose_that_asks_for_nvidias_driver(self):
        reserved = {"resources": {"reservations": {"devices": [{"driver": "nvidia", "count": 1}]}}}
        service = {"image": "vllm/vllm-openai-rocm:v0.19.0", "command": [str(self.home / "model")], "deploy": reserved}
        file = self.file("compose.yaml", {"services": {"engine": service}})
        self.fails("check", "--file", file, "--on", "mi300x", saying="GPUs of nvidia")
