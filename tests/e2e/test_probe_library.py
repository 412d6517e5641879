"""`loadline-probe library` and `kernels` against a stand-in driver, and what the fold makes of them."""

import random

from harness import nvfp4, question
from mock_hub import MockHub
from probing import (
    FAKE,
    NEWER_PTX,
    NO_BINARY,
    NVFP4,
    OUT_OF_MEMORY,
    SHARED_LIBRARY,
    FakeDriverCase,
    built,
    findings,
    library_for,
    needs_kernels,
)

IMAGE = "sha256:" + "ab" * 32
NO_IMAGE = {"FAKE_cuModuleLoadData": NO_BINARY}
TARGETS = ("-gencode=arch=compute_90a,code=sm_90a", "-gencode=arch=compute_100f,code=[sm_100f,compute_100f]")


@needs_kernels
class Reading(FakeDriverCase):
    def test_targets_are_read_however_they_are_packed(self):
        for mode, magic in (("none", b".visible .entry"), ("speed", b"\x7fELF"), ("size", b"\x28\xb5\x2f\xfd")):
            with self.subTest(mode):
                every = () if mode == "none" else ("-Xfatbin=-compress-all",)
                content = built("-fatbin", f"--compress-mode={mode}", *every, *TARGETS)
                self.assertIn(magic, content)
                path = self.binary("code.fatbin", content)
                [record] = self.probe("library", path)
                self.assertEqual(
                    [(row["target"], row["images"], row["compressed"]) for row in record["targets"]],
                    [(target, 1, int(mode != "none")) for target in ("sm_90a", "sm_100f", "compute_100f")],
                )
                [scan] = self.probe("resources", path)
                self.assertEqual([entry["name"] for entry in scan["entries"]], ["lookup", "mix", "scale"])

    def test_a_file_that_cannot_be_parsed_gives_no_record(self):
        whole = library_for(121)
        at = whole.index(b"\x50\xed\x55\xba\x01\x00\x10\x00")
        cases = {
            "cut short": whole[: len(whole) // 2],
            "fat binary at byte": whole[: at + 8] + b"\xff" * 8 + whole[at + 16 :],
            "not a shared library": b"hello\n",
            "is empty": b"",
        }
        for saying, content in cases.items():
            self.probe_fails("library", self.binary("bad.so", content), saying=saying, env=NO_IMAGE)
        self.probe_fails("library", self.home, saying="not a file")

    def test_damage_anywhere_is_an_error_or_a_result_and_never_a_crash(self):
        chance = random.Random(4)
        for flags in (("-fatbin", "--compress-mode=none", *TARGETS), ("-cubin", "-arch=sm_90")):
            for _ in range(60):
                content = bytearray(built(*flags))
                for _ in range(8):
                    content[
                        chance.choice((chance.randrange(200), chance.randrange(4000), -chance.randrange(1500)))
                    ] ^= 0xFF
                done = self.run_program("resources", self.binary("bad", content), program="loadline-probe")
                self.assertIn(done.returncode, (0, 1))


@needs_kernels
class Loading(FakeDriverCase):
    def answer(self, content, env=None):
        return self.probe("library", self.binary("lib.so", content), env=env)[0]["answer"]

    def test_only_a_missing_image_is_a_no(self):
        self.assertEqual(self.answer(library_for(90)), "yes")
        self.assertEqual(self.answer(library_for(121), NO_IMAGE), "no")
        self.assertEqual(self.answer(library_for(121), self.no_lane), "no-lane")
        self.assertEqual(self.answer(library_for(121), self.busy), "not-run")
        self.assertEqual(self.answer(library_for(121), {"FAKE_cuModuleLoadData": OUT_OF_MEMORY}), "not-run")

    def test_code_that_a_library_keeps_elsewhere_is_no_ground_for_a_no(self):
        elsewhere = built("-fatbin", "--compress-mode=none", *TARGETS)
        self.assertEqual(self.answer(library_for(121) + elsewhere, NO_IMAGE), "ungrounded")

    def test_an_old_driver_is_no_fact_about_the_capability(self):
        self.assertEqual(self.answer(library_for(90), NO_IMAGE), "not-run")
        portable = built(*SHARED_LIBRARY, "-arch=compute_80")
        self.assertEqual(self.answer(portable, {"FAKE_cuModuleLoadData": NEWER_PTX}), "not-run")

    def test_a_library_without_kernels_is_ungrounded(self):
        self.assertEqual(self.answer((self.home / "driver/libcuda.so.1").read_bytes(), NO_IMAGE), "ungrounded")

    def row(self, records, on="h100-80gb"):
        return self.check(self.model(), "--on", on, "--runtime", records[0]["runtime"]["installed_files"])

    def test_a_core_library_decides_for_its_runtime_and_capability_alone(self):
        records = self.probe("library", "--python", self.runtime("a", _C=library_for(121)), env=NO_IMAGE)
        row = self.row(records)
        self.assertEqual(row["standing"], "measured-incompatible")
        self.assertEqual(findings(row, "library-loads")["vllm/_C.abi3.so"]["evidence"], [records[0]["id"]])
        other = self.row(records, "gb10")
        owed = findings(other, "library-loads")["vllm/_C.abi3.so"]
        self.assertEqual((other["standing"], owed["answer"], owed["evidence"]), ("calibration-required", "unknown", []))
        self.assertIn("loadline-probe library", owed["settle_with"])
        self.assertEqual(findings(self.check("model", "--on", "h100-80gb"), "library-loads"), {})
        rebuilt = self.probe("library", "--python", self.runtime("b", _C=library_for(90)))
        self.assertEqual(self.row(rebuilt)["standing"], "calibration-required")

    def test_a_stray_module_that_fits_does_not_hide_basic_kernels_that_do_not(self):
        stray = built("-fatbin", "-arch=compute_80")
        basic = built("-fatbin", "-arch=sm_121", "-Dscale=reshape_and_cache_flash_kernel")
        path = self.binary("mixed.fatbin", stray + basic)
        [core] = self.probe("library", path, "--role", "core", env=NO_IMAGE)
        self.assertEqual((core["answer"], core["modules"]["untried"]), ("no", 1))
        self.assertIn("basic kernels are built only for sm_121", core["detail"])
        self.assertEqual(self.probe("library", path, env=NO_IMAGE)[0]["answer"], "not-run")

    def test_an_optional_library_only_informs(self):
        row = self.row(self.probe("library", "--python", self.runtime("a", _flashmla_C=library_for(121)), env=NO_IMAGE))
        finding = findings(row, "library-loads")["vllm/_flashmla_C.abi3.so"]
        self.assertEqual(
            (row["standing"], finding["answer"], finding["decisive"]), ("calibration-required", "no", False)
        )

    def test_while_two_extensions_ship_the_one_with_the_basic_kernels_is_core(self):
        basic = built("-fatbin", "-arch=sm_121", "-Dscale=reshape_and_cache_flash_kernel")
        niche = built("-fatbin", "-arch=sm_121", "-Dscale=reshape_and_cache_nvfp4_kernel")
        for name, libraries, core in (
            ("early", {"_C": basic, "_C_stable_libtorch": niche}, [True, False]),
            ("late", {"_C": niche, "_C_stable_libtorch": basic}, [False, True]),
            ("alone", {"_C_stable_libtorch": niche}, [True]),
        ):
            records = self.probe("library", "--python", self.runtime(name, **libraries))
            self.assertEqual([record["core"] for record in records], core, name)

    def test_a_build_that_python_may_not_import_never_decides(self):
        python = self.runtime("a", _C=library_for(90))
        [package] = python.parents[1].glob("lib/*/site-packages/vllm")
        for name in ("_C.old.so", "build/vllm/_C.abi3.so"):
            self.binary(package / name, library_for(121))
        records = self.probe("library", "--python", python, env=NO_IMAGE)
        self.assertEqual([record["name"] for record in records if record["core"]], ["vllm/_C.abi3.so"])
        self.binary(package / "_C.cpython-39-x86_64-linux-gnu.so", library_for(121))
        records = self.probe("library", "--python", python, env=NO_IMAGE)
        self.assertEqual(self.row(records)["standing"], "calibration-required")

    def test_unknowns_and_conflicts_rule_nothing_out(self):
        path = self.binary("lib.so", library_for(121))
        steps = ((self.no_lane, "unknown", 10), (self.busy, "unknown", 10), (NO_IMAGE, "no", 20), ({}, "conflict", 10))
        for env, answer, exit_code in steps:
            self.probe("library", path, "--role", "core", "--image-config", IMAGE, env=env)
            row = self.json("check", self.model(), "--on", "h200", "--runtime", IMAGE, exit=exit_code)["rows"][0]
            self.assertEqual(findings(row, "library-loads")["lib.so"]["answer"], answer)

    def test_a_library_from_elsewhere_cannot_speak_for_a_runtime(self):
        stray = self.binary("vllm/_C.abi3.so", library_for(121))
        self.probe_fails("library", stray, "--python", self.runtime("a"), saying="not installed beside")
        done = self.run_program("library", "--", self.home / "docker", "run", "image", program="loadline-probe", exit=2)
        self.assertIn("--entrypoint /probe", done.stderr)


@needs_kernels
class Products(FakeDriverCase):
    UNSUPPORTED = 15

    def runs(self, *words, **env):
        records = self.probe("kernels", "--shape", "64x32", *words, env=env)
        return {record["format"]: record["runs"][0] for record in records}

    def test_a_product_that_computes_nothing_is_caught(self):
        runs = self.runs()
        self.assertEqual(list(runs), ["bf16", "fp8", "fp8-block", "int8", "nvfp4"])
        self.assertEqual({(run["answer"], run["detail"][:13]) for run in runs.values()}, {("no", "wrong numbers")})

    def test_a_library_s_path_may_be_long_and_have_spaces(self):
        path = self.binary(f"my CUDA é/{'x' * 250}/libcublasLt.so", FAKE.read_bytes())
        (self.home / "driver/libcublasLt.so.13").unlink()
        self.assertIn("wrong numbers", self.runs("--format", "bf16", "--cublaslt", path)["bf16"]["detail"])

    def test_formats_may_be_a_list(self):
        self.assertEqual(list(self.runs("--format", "int8, bf16", "--format", "fp8")), ["bf16", "fp8", "int8"])

    def test_the_toolkit_s_stub_is_named(self):
        self.assertIn("stubs folder", self.runs("--format", "bf16", FAKE_cuInit=34)["bf16"]["detail"])

    def test_faults_of_the_host_are_never_a_no(self):
        cases = (
            (self.no_lane, "no-lane"),
            (self.busy, "not-run"),
            ({"FAKE_cuMemAlloc": OUT_OF_MEMORY}, "not-run"),
            ({"FAKE_cublasLtCreate": 1}, "not-run"),
            ({"FAKE_cublasLtMatmul": 13}, "not-run"),
            ({"FAKE_cuCtxSynchronize": 700}, "not-run"),
            ({"FAKE_cuCtxSynchronize": 700, "FAKE_cublasLtMatmulAlgoGetHeuristic": self.UNSUPPORTED}, "not-run"),
            ({"FAKE_CUBLAS_VERSION": 120400}, "ungrounded"),
        )
        for env, answer in cases:
            self.assertEqual(self.runs("--format", "nvfp4", **env)["nvfp4"]["answer"], answer, env)

    def test_a_no_informs_for_its_shapes_and_capability_alone(self):
        shape = {"experts": 4, "linear": nvfp4, "quantization_config": NVFP4}
        model = self.model(**shape)
        records = self.probe("kernels", model, env={"FAKE_cublasLtMatmulAlgoGetHeuristic": self.UNSUPPORTED})
        shapes = [(run["outputs"], run["inputs"]) for run in records[0]["runs"]]
        self.assertEqual(shapes, [(512, 256), (256, 256), (1024, 256), (256, 512)])
        row = self.check(model, "--on", "h100-80gb")
        [finding] = findings(row, "dense-kernel").values()
        self.assertEqual((finding["answer"], finding["strength"], finding["decisive"]), ("no", "measured", False))
        self.assertEqual(question(row, "expert-kernel-path")["answer"], "unknown")
        self.assertEqual(row["standing"], "calibration-required")
        self.assertEqual(findings(self.check(model, "--on", "b200"), "dense-kernel"), {})
        wider = self.model("wider", hidden=1024, **shape)
        self.assertEqual(findings(self.check(wider, "--on", "h100-80gb"), "dense-kernel"), {})

    def test_a_model_is_a_folder_a_file_in_it_or_a_hub_id(self):
        folder = self.model()
        MockHub(self).publish(folder)
        for model in (folder, folder / "config.json", next(folder.glob("*.safetensors")), "org/tiny"):
            [record] = self.probe("kernels", model, "--format", "int8", env=self.no_lane)
            self.assertEqual([run["outputs"] for run in record["runs"]], [512, 256, 1024, 256])

    def test_bad_requests_name_their_fault(self):
        self.probe_fails("kernels", saying="MODEL or a --shape", exit=2)
        self.probe_fails("kernels", "--shape", "64", saying="OUTPUTSxINPUTS", exit=2)
        self.probe_fails("kernels", "--shape", "0x64", saying="sides from 1")
        self.probe_fails("kernels", "--shape", "64x64", "--gpu", "1", saying="there is no GPU 1", exit=2)
        self.probe_fails("kernels", "--shape", "64x64", "--cublaslt", "./absent.so", saying="absent.so")
        self.probe_fails("kernels", self.file("config.json", {}), saying="gives no sizes")
