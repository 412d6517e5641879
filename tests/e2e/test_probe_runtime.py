"""`loadline-probe runtime` against imitations of vLLM, and what `check` makes of its readings."""

import base64
import json
import shlex

from fake_runtime import HANDLER, LAYERS, REGISTRY, SELECTOR, FakeRuntime
from harness import Case, question
from mock_hub import MockHub
from probing import needs_probe

FP8 = {"quant_method": "fp8", "activation_scheme": "dynamic"}
DECISIVE = ("architecture-registered", "config-accepted", "expert-kernel-path")
CONFIG_ID, MANIFEST = "sha256:" + "a1" * 32, "sha256:" + "b2" * 32
IMAGE = {
    "Id": CONFIG_ID,
    "RepoTags": ["serve:1"],
    "RepoDigests": [f"serve@{MANIFEST}"],
    "Config": {"Entrypoint": ["vllm", "serve"]},
}


@needs_probe
class RuntimeProbe(Case):
    def runtime(self, name="venv", **how):
        return FakeRuntime(self.home / name, **how)

    def moe(self, name="model", architecture="MixtralForCausalLM", quantization=FP8, **more):
        return self.model(name, experts=4, architectures=[architecture], quantization_config=quantization, **more)

    def probe(self, *words, gpu=90, env=None):
        """Imports the bundle, and returns the runtime's id."""
        report = self.json("runtime", *words, program="loadline-probe", env={"FAKE_GPU": gpu, **(env or {})})
        self.readings = {(r["question"], r["of"]): r for r in report["records"] if r["form"] == "reading"}
        self.identity = report["records"][0]
        self.run_program("import", report["bundle"], exit=0)
        return self.identity["subject"]["sha256"]

    def answers(self, model, runtime, *flags, on="h100-80gb"):
        self.row = self.check(model, "--on", on, "--runtime", runtime, *flags)
        return tuple(question(self.row, name)["answer"] for name in DECISIVE)

    def test_each_question_gets_its_own_measured_answer(self):
        model = self.moe()
        runtime = self.probe(model, "--python", self.runtime().python)
        self.assertEqual(self.answers(model, runtime), ("yes", "yes", "yes"))
        self.assertEqual(self.row["standing"], "calibration-required")
        informing = [question(self.row, name) for name in ("module-file-present", "handler-registered", "dense-helper")]
        self.assertEqual({(q["answer"], q["strength"], q["decisive"]) for q in informing}, {("yes", "measured", False)})
        self.assertEqual(len({q["evidence"][0] for q in informing}), 3)
        self.assertEqual(self.readings["expert-kernel-path", "fp8, tp 1"]["detail"], "Fp8MoEMethod (TRITON)")
        self.assertEqual(self.readings["dense-helper", "nvfp4"]["answer"], "ungrounded")

    def test_the_selector_s_refusal_rules_out_that_subject_and_no_other(self):
        model, python = self.moe(), self.runtime().python
        runtime = self.probe(model, "--python", python, gpu=80)
        self.assertEqual(self.answers(model, runtime, on="a100-80gb")[2], "no")
        self.assertEqual(self.row["standing"], "measured-incompatible")
        other = self.probe("--python", self.runtime("other", changes={"vllm/more.py": ""}).python, gpu=80)
        for subject in (
            (model, runtime, "--on", "h100-80gb"),
            (model, runtime, "--on", "2xa100-80gb"),
            (model, runtime, "--on", "a100-80gb", "--moe-backend", "triton"),
            (model, runtime, "--on", "a100-80gb", "--env", "VLLM_TEST_FORCE_FP8_MARLIN=1"),
            (model, runtime, "--on", "a100-80gb", "--kernel-config.enable_flashinfer_autotune", "false"),
            (model, runtime, "--on", "a100-80gb", "--load-format", "bitsandbytes"),
            (model, runtime, "--on", "a100-80gb", "--enable-dbo"),
            (model, other, "--on", "a100-80gb"),
            (self.moe("gelu", hidden_act="gelu"), runtime, "--on", "a100-80gb"),
        ):
            with self.subTest(subject=subject):
                self.assertEqual(self.answers(*subject[:2], *subject[4:], on=subject[3])[2], "unknown")
                self.assertEqual(self.row["standing"], "calibration-required")

    def test_the_command_that_is_owed_settles_the_question(self):
        model, python = self.moe(), self.runtime().python
        runtime = self.probe("--python", python)
        for flags, expected in (
            (["--enable-expert-parallel", "--env", "VLLM_USE_DEEP_GEMM=0", "--port", "1"], "no"),
            (["--enable-expert-parallel", "--moe-backend", "triton", "--hf-overrides", '{"a": 1}'], "yes"),
        ):
            self.assertEqual(self.answers(model, runtime, *flags, on="2xh100")[2], "unknown")
            owed = shlex.split(question(self.row, "expert-kernel-path")["settle_with"])[2:]
            owed[owed.index("--python") + 1] = python
            self.probe(*owed)
            self.assertEqual(self.answers(model, runtime, *flags, on="2xh100")[2], expected)

    def test_spellings_of_one_option_share_an_answer(self):
        model = self.moe()
        flags = ("--dtype", "half", "--hf-overrides.b", "x", "--hf-overrides.a.c", "1")
        runtime = self.probe(model, "--python", self.runtime().python, *flags)
        same = ("--dtype", "float16", "--hf-overrides", '{"a": {"c": 1}, "b": "x"}', "--load-format", "runai_streamer")
        self.assertEqual(self.answers(model, runtime, *same), ("yes", "yes", "yes"))

    def test_a_list_that_may_lack_a_plug_in_s_names_decides_nothing(self):
        novel, failing = (
            self.moe("novel", "NovelForCausalLM"),
            "def load_general_plugins(): print('Failed to load plugin x')",
        )
        limited = self.probe(novel, "--python", self.runtime().python, "--env", "VLLM_PLUGINS=")
        broken = self.probe(novel, "--python", self.runtime("broken", changes={"vllm/plugins.py": failing}).python)
        for runtime, flags in ((limited, ["--model-impl", "vllm"]), (broken, ["--model-impl", "vllm"]), (broken, [])):
            self.answers(novel, runtime, *flags)
            self.assertEqual(self.row["standing"], "calibration-required")

    def test_a_hub_id_is_asked_about_by_its_configs(self):
        folder = self.moe()
        MockHub(self).publish(folder)
        runtime = self.probe("org/tiny", "--python", self.runtime().folder)
        self.assertEqual(self.answers(folder, runtime), ("yes", "yes", "yes"))

    def test_a_variable_in_the_probe_s_own_environment_narrows_its_answer(self):
        model = self.moe()
        runtime = self.probe(model, "--python", self.runtime().python, gpu=80, env={"VLLM_DISABLED_KERNELS": "X"})
        self.assertEqual(self.answers(model, runtime, on="a100-80gb")[2], "unknown")
        self.assertEqual(self.answers(model, runtime, "--env", "VLLM_DISABLED_KERNELS=X", on="a100-80gb")[2], "no")

    def test_a_variable_that_only_the_runtime_has_narrows_its_answer_too(self):
        pod = ("env", "VLLM_DISABLED_KERNELS=X", "VLLM_PORT_8000_TCP=tcp://service", "VLLM_API_KEY=opensesame")
        model, command = self.moe(), ("--", *pod, self.runtime().python)
        runtime = self.probe(model, *command, gpu=80)
        self.assertEqual(self.answers(model, runtime, on="a100-80gb")[2], "unknown")
        self.assertEqual(self.answers(model, runtime, "--env", "VLLM_DISABLED_KERNELS=X", on="a100-80gb")[2], "no")
        report = self.run_program("runtime", model, *command, program="loadline-probe").stdout
        self.assertRegex(report, r"--env\s+VLLM_DISABLED_KERNELS=X\n")

    def test_a_refused_config_is_incompatible_even_without_a_gpu(self):
        python = self.runtime().python
        for name, config in (("method", {"quant_method": "exotic"}), ("scheme", FP8 | {"activation_scheme": "odd"})):
            model = self.moe(name, quantization=config)
            self.assertEqual(self.answers(model, self.probe(model, "--python", python, gpu=None))[1], "no")
            self.assertEqual(self.row["standing"], "measured-incompatible")

    def test_a_config_s_answer_that_asked_about_the_gpu_binds_to_that_gpu(self):
        asking = """
            from vllm.platforms import current_platform
            class Fp8Config:
                def from_config(_):
                    current_platform.is_cuda()
                    raise ValueError("not on this device")
        """
        model, python = self.moe(), self.runtime(changes={HANDLER: asking}).python
        self.assertEqual(self.answers(model, self.probe(model, "--python", python, gpu=None))[1], "unknown")
        runtime = self.probe(model, "--python", python, gpu=89)
        self.assertEqual([self.answers(model, runtime, on=on)[1] for on in ("l4", "h100")], ["no", "unknown"])
        accepting = self.runtime("accepting", changes={HANDLER: asking.replace("raise", "return")}).python
        runtime = self.probe(model, "--python", accepting, gpu=89)
        self.assertEqual([self.answers(model, runtime, on=on)[1] for on in ("l4", "h100")], ["yes", "unknown"])

    def test_what_is_not_the_runtime_s_own_refusal_is_never_a_no(self):
        def selector(body):
            return {SELECTOR: f"def select_fp8_moe_backend(config):\n {body}"}

        builder = "vllm/model_executor/model_loader/utils.py"
        cases = {
            "no vllm": ({"vllm": None}, "not-run", 0),
            "no torch": ({"torch.py": None}, "not-run", 2),
            "an import error": ({"vllm/__init__.py": "import libcudart_13"}, "not-run", 0),
            "a plug-in that fails": ({"vllm/plugins.py": "raise ValueError('plug-in')"}, "yes", None),
            "a crash": ({"vllm/__init__.py": "import os; os.abort()"}, "not-run", 0),
            "an exit": (selector("raise SystemExit(1)"), "not-run", 2),
            "a module that moved": ({builder: None}, "ungrounded", 2),
            "a symbol that is gone": ({builder: ""}, "ungrounded", 2),
            "a changed signature": ({SELECTOR: "def select_fp8_moe_backend(): pass"}, "not-run", 2),
            "an accident": (selector("int('x')"), "not-run", 2),
            "a busy GPU": (selector("raise RuntimeError('CUDA out of memory')"), "not-run", 2),
            "a passed-on error": (selector("try: import x\n except ImportError: raise ValueError"), "not-run", 2),
            "a refusal elsewhere": ({SELECTOR: "def __getattr__(_):\n raise ValueError('attention')"}, "not-run", 2),
        }
        model = self.moe()
        for number, (name, (changes, outcome, answered)) in enumerate(cases.items()):
            with self.subTest(name):
                runtime = self.probe(model, "--python", self.runtime(f"venv{number}", changes=changes).python)
                self.assertEqual(self.readings["expert-kernel-path", "fp8, tp 1"]["answer"], outcome)
                expected = ("yes",) * answered + ("unknown",) * (3 - answered) if answered is not None else None
                self.assertEqual(self.answers(model, runtime), expected or ("unknown", "yes", "yes"))
                self.assertEqual(self.row["standing"], "calibration-required")

    def test_without_a_gpu_the_rest_is_still_answered(self):
        model = self.moe()
        runtime = self.probe(model, "--python", self.runtime().python, gpu=None)
        self.assertEqual(self.answers(model, runtime), ("yes", "yes", "unknown"))
        self.assertEqual(self.readings["expert-kernel-path", "fp8, tp 1"]["answer"], "no-lane")
        self.assertEqual(self.readings["dense-helper", "fp8"]["answer"], "no-lane")

    def test_pytorch_alone_has_an_ungrounded_helper(self):
        self.probe("--python", self.runtime(changes={"vllm": None}).python)
        self.assertEqual(self.readings["dense-helper", "nvfp4"]["answer"], "ungrounded")
        self.assertEqual(self.readings["architecture-registered", "*"]["detail"], "this Python has no vllm")

    def test_a_time_limit_keeps_what_was_answered(self):
        model, python = self.moe(), self.runtime(changes={SELECTOR: "import time; time.sleep(600)"}).python
        self.assertEqual(
            self.answers(model, self.probe(model, "--python", python, "--timeout", 8))[1:], ("yes", "unknown")
        )
        self.assertIn("time limit", self.readings["expert-kernel-path", "fp8, tp 1"]["detail"])

    def test_an_unregistered_architecture_decides_only_without_a_fallback(self):
        python = self.runtime().python
        runtime = self.probe("--python", python)
        novel, portable, driverless = (
            self.moe(n, n) for n in ("NovelForCausalLM", "PortableModel", "DriverlessForCausalLM")
        )
        own_code = self.moe("own", "NovelForCausalLM", auto_map={"AutoModel": "modeling.Novel"})

        def standing(model, *flags):
            self.assertEqual(self.answers(model, runtime, *flags)[0], "no")
            return self.row["standing"]

        self.assertEqual(standing(novel), "calibration-required")
        self.assertEqual(standing(novel, "--model-impl", "vllm"), "measured-incompatible")
        relative = self.moe("relative", "MixtralForSequenceClassification")
        self.assertEqual(standing(relative, "--model-impl", "vllm"), "calibration-required")
        for model in (novel, portable, driverless, own_code):
            self.probe(model, "--python", python)
        self.assertEqual(standing(novel), "measured-incompatible")
        self.assertEqual(set(map(standing, (portable, driverless, own_code))), {"calibration-required"})

    def test_the_registry_answers_for_a_checkpoint_that_came_later(self):
        only_llama = {REGISTRY: "class ModelRegistry: get_supported_archs = lambda: ['LlamaForCausalLM']"}
        runtime = self.probe("--python", self.runtime(changes=only_llama).python)
        self.assertEqual(self.answers(self.moe("llama", "LlamaForCausalLM"), runtime), ("yes", "unknown", "unknown"))
        self.assertEqual(self.answers(self.moe(), runtime)[0], "no")
        self.assertEqual(self.row["standing"], "measured-incompatible")

    def test_a_missing_handler_or_module_only_informs(self):
        runtime = self.probe("--python", self.runtime(changes={f"{LAYERS}/quantization/auto_awq.py": ""}).python)
        self.answers(self.moe(quantization={"quant_method": "awq", "bits": 4, "group_size": 128}), runtime)
        found = [question(self.row, name)["answer"] for name in ("module-file-present", "handler-registered")]
        self.assertEqual((found, self.row["standing"]), (["yes", "no"], "calibration-required"))

    def test_a_checkpoint_s_code_is_never_run_even_from_its_own_folder(self):
        model = self.moe(".", auto_map={"AutoConfig": "json.Config"})
        for name in ("json", "base64", "torch", "__future__"):
            self.file(f"{name}.py", "open('code-was-run', 'w')")
        runtime = self.probe(model, "--python", self.runtime().python, "--trust-remote-code")
        self.assertEqual(self.answers(model, runtime), ("yes", "yes", "yes"))
        self.assertFalse((self.home / "code-was-run").exists())

    def test_the_output_is_kept_without_secrets(self):
        talker = "import os; print('started with', os.environ['HF_TOKEN']); raise OSError('api_key=opensesame')"
        self.probe("--python", self.runtime(changes={"vllm/plugins.py": talker}).python, env={"HF_TOKEN": "hunter2222"})
        lines = map(json.loads, (self.home / "runtime.intoto.jsonl").read_text().splitlines())
        kept = b"".join(base64.b64decode(line.get("content") or line.get("payload", "")) for line in lines).decode()
        self.assertIn("started with [removed]", kept)
        self.assertNotRegex(kept, "hunter2222|opensesame")

    def test_the_probe_and_add_runtime_agree_on_the_installed_files(self):
        odd = {
            "torch_x/a b/é.txt": "1",
            "torch_x/k.py": "",
            "torch_x.py": "",
            "torch-2.dist-info/RECORD": "x",
            "boot.pth": "torch_x\nimport os",
        }
        venv = self.runtime(changes=odd)
        (venv.packages / "torch_x/loop").symlink_to(venv.packages / "torch_x")
        (venv.packages / "dangling").symlink_to("nowhere")
        runtime = self.probe("--python", venv.python)
        self.assertEqual(self.identity["overlays"], ["boot.pth"])
        self.assertEqual(list(venv.packages.rglob("__pycache__")), [])
        self.assertEqual(self.json("add", "runtime", venv.folder)["id"], f"sha256:{runtime}")
        overlay = self.file("overlay/sitecustomize.py", "").parent
        self.assertNotEqual(self.probe("--python", venv.python, env={"PYTHONPATH": overlay}), runtime)
        self.assertIn("sitecustomize.py", self.identity["overlays"])

    def test_a_probe_of_an_image_links_its_digests_unless_code_is_mounted_over_it(self):
        model, docker = self.moe(), self.runtime().as_image(IMAGE)
        self.assertEqual(f"sha256:{self.probe(model, '--', docker, 'run', '-i', 'serve:1', 'python3')}", CONFIG_ID)
        files = self.identity["installed_files"]
        self.assertEqual(self.answers(model, f"serve@{MANIFEST}"), ("yes", "yes", "yes"))
        self.assertEqual(self.row["subject"]["runtime"]["digests"]["installed_files"], files)
        mounted = ("-v", "/patch.py:/usr/lib/python3/site-packages/vllm/envs.py")
        self.assertEqual(self.probe("--", docker, "run", "-i", *mounted, "serve:1", "python3"), files)

    def test_the_command_that_is_owed_for_an_image_runs_it_and_links_its_digests(self):
        model, docker = self.moe(), self.runtime().as_image(IMAGE)
        self.json("add", "runtime", self.file("image.json", [IMAGE]))
        self.assertEqual(self.answers(model, "serve:1"), ("unknown",) * 3)
        owed = shlex.split(question(self.row, "expert-kernel-path")["settle_with"])
        self.assertEqual(owed[-3:], ["--entrypoint", "python3", CONFIG_ID])
        self.probe(*(docker if word == "docker" else word for word in owed[2:]))
        self.assertEqual(self.answers(model, "serve:1"), ("yes",) * 3)
        digests = self.row["subject"]["runtime"]["digests"]
        self.assertEqual(digests["installed_files"], self.identity["installed_files"])
        self.assertEqual(self.answers(model, MANIFEST), ("yes",) * 3)

    def test_a_mount_where_the_code_turns_out_to_be_unlinks_the_image(self):
        docker = self.runtime("app").as_image(IMAGE)
        for mount, linked in ((f"/src:{self.home}/app/", False), (f"/src:{self.home}/apple", True)):
            runtime = self.probe("--", docker, "run", "-i", "-v", mount, "serve:1", "python3")
            self.assertEqual(f"sha256:{runtime}" == CONFIG_ID, linked)

    def test_variables_from_a_file_narrow_an_image_s_answer(self):
        model, docker = self.moe(), self.runtime().as_image(IMAGE)
        variables = self.file("engine.env", "# tuning\nVLLM_DISABLED_KERNELS=X\n")
        self.probe(model, "--", docker, "run", "-i", "--env-file", variables, "serve:1", "python3", gpu=80)
        self.assertEqual(self.answers(model, CONFIG_ID, on="a100-80gb")[2], "unknown")
        self.assertEqual(self.answers(model, CONFIG_ID, "--env", "VLLM_DISABLED_KERNELS=X", on="a100-80gb")[2], "no")

    def test_list_shows_a_name_whose_evidence_is_of_an_older_image(self):
        model, docker = self.moe(), self.runtime().as_image(IMAGE)
        self.probe(model, "--", docker, "run", "-i", "serve:1", "python3")
        self.json("add", "runtime", self.file("old.json", [IMAGE]))
        self.assertEqual(self.json("list")["superseded"], [])
        self.json("add", "runtime", self.file("new.json", [IMAGE | {"Id": "c3" * 32, "RepoDigests": []}]))
        [moved] = self.json("list")["superseded"]
        self.assertEqual((moved["name"], len(moved["evidence"]), moved["records_now"]), ("serve:1", 9, 0))
        self.assertEqual(self.answers(model, "serve:1"), ("unknown",) * 3)
        self.assertEqual(self.answers(model, CONFIG_ID), ("yes",) * 3)

    def test_where_no_runtime_answers_nothing_is_written(self):
        for words, saying, code in (
            (["--python", "/no/python"], "cannot run /no/python", 1),
            (["--", "sh", "-c", "echo no such container >&2; exit 3"], "status 3 before it answered: no such", 1),
            (["--", self.home / "docker", "run", "image", "python3"], "needs -i", 2),
            (["--", self.home / "docker", "run", "-it", "image", "python3"], "without -t", 2),
            (["--", self.home / "vllm", "serve", "model"], "not vllm serve", 2),
            (["--timeout", "soon"], "whole seconds", 2),
            ([self.file("empty/README", "").parent], "no config.json", 1),
        ):
            self.fails("runtime", *words, program="loadline-probe", saying=saying, exit=code)
        self.assertFalse((self.home / "runtime.intoto.jsonl").exists())
