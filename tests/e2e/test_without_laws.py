"""The gate where no release's laws bind: other engines, unknown releases and architectures, unknown options."""

import json

from fake_runtime import FakeRuntime
from harness import Case, codes, decoder, write_checkpoint

# 131 GiB in bfloat16.
LARGE = {"layers": 80, "hidden": 8192, "heads": 64, "kv_heads": 8, "width": 28672, "vocabulary": 128256}
SMALL = {"layers": 32, "hidden": 4096, "heads": 32, "kv_heads": 8, "width": 14336, "vocabulary": 128256}
STOCK = "--runtime", "vllm@0.19.0"
SGLANG = "--", "python3", "-m", "sglang.launch_server", "--model-path"
TOO_HEAVY = "weights-exceed-capacity"
GIB = 1 << 30


class GateCase(Case):
    def setUp(self):
        super().setUp()
        self.model("large", **LARGE)
        self.model("small", **SMALL)

    def assert_objects(self, code, *words):
        """It advises: the gate is red, and the row is not refused."""
        row = self.json("check", "--fail-on", "refusal", *words, exit=10)["rows"][0]
        self.assertIn(code, codes(row["warnings"]))
        return row

    def assert_passes(self, *words):
        return self.json("check", "--fail-on", "refusal", *words)["rows"][0]


class Weights(GateCase):
    def test_a_runtime_that_names_no_profiled_release(self):
        self.json(
            "add",
            "facts",
            self.file("facts.json", {"runtimes": [{"name": "nameless", "image_config": "sha256:" + "b" * 64}]}),
        )
        for runtime in ("vllm@latest", "vllm@nightly", "vllm@0.1.dev1+g8d09804c8", "vllm@0.99.0", "nameless"):
            with self.subTest(runtime):
                self.assert_objects(TOO_HEAVY, "large", "--on", "rtx-4090", "--runtime", runtime)
                self.assert_objects("split-indivisible", "small", "--on", "3xh100", "--runtime", runtime)
                self.assert_passes("large", "--on", "4xh100", "--runtime", runtime)

    def test_latest_has_the_figures_of_the_newest_release(self):
        row = self.assert_passes("small", "--on", "h100", "--runtime", "vllm@latest")
        self.assertEqual((row["placement"]["binding"], codes(row["warnings"])), (False, ["laws-advisory"]))

    def test_an_architecture_without_a_law(self):
        self.model("novel", architectures=["NovelForCausalLM"], **LARGE)
        for runtime in ((), STOCK, ("--runtime", "vllm@latest")):
            with self.subTest(runtime):
                self.assert_objects(TOO_HEAVY, "novel", "--on", "h100", *runtime)
                self.assert_passes("novel", "--on", "2xh100", *runtime)
        self.assert_objects(TOO_HEAVY, "novel", "--on", "2xh100", *STOCK, "--gpu-memory-utilization", "0.5")
        self.assert_objects(TOO_HEAVY, "novel", "--on", "2xh100", *STOCK, "-dp", "2", "-tp", "1")

    def test_tensors_that_no_law_places_are_still_weighed(self):
        config, tensors = decoder(**LARGE)
        renamed = [(name.replace("_proj", "_matrix"), *rest) for name, *rest in tensors]
        write_checkpoint(self.home / "renamed", config, renamed)
        self.assert_objects(TOO_HEAVY, "renamed", "--on", "h100", *STOCK)

    def test_sglang_is_weighed_after_what_its_flags_can_save(self):
        self.model("large", architectures=["NovelForCausalLM"], **LARGE)
        for on, *flags in (
            ("h100",),
            ("8xh100",),
            ("2xh100", "--dp-size", "2"),
            ("h100", "--cpu-offload-gb", "10"),
            ("l40s", "--quantization", "fp8"),
            ("l4", "--torchao-config", "int4wo-128"),
            ("h100", "--no-such-flag"),
            ("h100", "--json-model-override-args", '{"rope_theta": 1}'),
        ):
            with self.subTest(flags):
                self.assert_objects(TOO_HEAVY, "--on", on, *SGLANG, "large", *flags)
        for on, *flags in (
            ("2xh100", "--tp", "2"),
            ("2xh100", "--pp-size", "2"),
            ("l40s", "--tp", "4", "--nnodes", "4"),
            ("h100", "--cpu-offload-gb", "60"),
            ("h100", "--quantization", "fp8"),
            ("l40s", "--load-format", "bitsandbytes"),
        ):
            with self.subTest(flags):
                self.assertNotIn(TOO_HEAVY, codes(self.assert_passes("--on", on, *SGLANG, "large", *flags)["warnings"]))

    def test_a_saving_that_cannot_be_bounded_is_named(self):
        self.model("large", architectures=["NovelForCausalLM"], **LARGE)
        for flags in (["--kt-weight-path", "/w"], ["--json-model-override-args", '{"num_hidden_layers": 2}']):
            row = self.assert_passes("--on", "l4", *SGLANG, "large", *flags)
            self.assertIn(flags[0], next(w["text"] for w in row["warnings"] if w["code"] == "exceeds-devices"))

    def test_what_may_never_reach_the_gpu_is_not_counted(self):
        config, tensors = decoder(**SMALL)
        huge = [100 * GIB // 2 // 4096, 4096]
        for name in ("visual.blocks.0.mlp.fc1", "mtp.fc", "model.embed_tokens_per_layer", "talker.head"):
            tensors.append((f"{name}.weight", "BF16", huge))
        write_checkpoint(self.home / "extras", config, tensors)
        self.assert_passes("--on", "l4", *SGLANG, "extras")
        config, tensors = decoder(**SMALL)
        write_checkpoint(self.home / "wide", config, [(name, "F32", shape) for name, _, shape in tensors])
        self.assert_passes("--on", "l4", *SGLANG, "wide")

    def test_a_config_that_is_not_the_tensors(self):
        config, tensors = decoder(**SMALL)
        write_checkpoint(self.home / "mixed", config | {"hidden_size": 2048}, tensors)
        self.assert_objects("config-contradicts-weights", "mixed", "--on", "h100", *STOCK)
        self.assert_passes("mixed", "--on", "h100", *STOCK, "--load-format", "dummy")


class Options(GateCase):
    def test_what_only_adds_memory_leaves_a_refusal_standing(self):
        draft = json.dumps({"model": "acme/draft", "num_speculative_tokens": 2})
        for flags in (["--enable-lora"], ["--speculative-config", draft], ["--kv-cache-dtype-skip-layers", "0"]):
            with self.subTest(flags):
                self.assertEqual(codes(self.check("large", "--on", "l4", *STOCK, *flags)["causes"]), [TOO_HEAVY])
                long = ["--max-model-len", "1M", "--env", "VLLM_ALLOW_LONG_MAX_MODEL_LEN=1"]
                causes = self.check("small", "--on", "l4", *STOCK, *flags, *long)["causes"]
                self.assertEqual(codes(causes), ["context-exceeds-capacity"])

    def test_adapter_slots_count_in_the_weights_and_those_of_the_layers_in_the_floor(self):
        plain = self.check("small", "--on", "l40s", *STOCK)
        lora = self.check("small", "--on", "l40s", *STOCK, "--enable-lora", "--max-loras=16", "--max-lora-rank=256")
        before, after = (row["placement"]["ranks"][0] for row in (plain, lora))
        layer = 2 * (4096 + 4096) + 2 * (4096 + 1024) + 3 * (4096 + 14336)
        slots = {"floor_bytes": 32 * layer, "weights_bytes": 32 * layer + 2 * (128256 + 4096)}
        after["weights_bytes"] -= 56 * 2048  # the indices of a batch
        self.assertEqual(after, {name: before[name] + 16 * 256 * 2 * slots[name] for name in slots})
        less = plain["forecast"]["kv_bytes"]["mid"] - lora["forecast"]["kv_bytes"]["mid"]
        self.assertAlmostEqual(less / (after["weights_bytes"] - before["weights_bytes"]), 1, delta=0.02)

    def test_a_draft_of_unknown_size_is_likely_only_with_room_for_a_second_model(self):
        def fits(on, **draft):
            flags = "--speculative-config", json.dumps(draft | {"model": "acme/draft", "num_speculative_tokens": 2})
            return self.check("small", "--on", on, *STOCK, *flags)["forecast"]["context_fits"]

        self.assertEqual(
            [fits("rtx-5090"), fits("h100"), fits("rtx-5090", method="eagle3")], ["unsure", "likely", "likely"]
        )

    def test_an_unknown_option_never_turns_the_gate_green(self):
        for command in ("vllm serve large --no-such-flag", "VLLM_NO_SUCH_VARIABLE=1 vllm serve large"):
            for runtime in ((), STOCK, ("--runtime", "vllm@0.1.dev1")):
                with self.subTest(command, runtime=runtime):
                    row = self.assert_objects(TOO_HEAVY, "--on", "l4", *runtime, "--", command)
                    self.assertIn("option-not-modelled", codes(row["warnings"]))

    def test_a_flag_that_the_release_behind_the_figures_lacks(self):
        serve = "--on", "h100", "--", "vllm", "serve", "small"
        for runtime in ((), ("--runtime", "vllm@latest"), ("--runtime", "vllm@0.27.1rc1.dev3+gabcdef1")):
            self.assert_objects("flag-absent", *runtime, *serve, "--disable-log-requests")
        self.assert_objects("flag-absent", *serve, "--max-model-length", "100")
        self.assert_passes("--runtime", "vllm@0.10.2", *serve, "--disable-log-requests")
        self.assert_passes("--runtime", "vllm@0.27.1rc1.dev3+gabcdef1", *serve, "--a-flag-of-this-fork")


class Engines(GateCase):
    def test_a_command_of_another_engine_than_its_runtimes_is_an_error(self):
        for runtime, command, engine in (
            ("vllm@0.19.0", "sglang serve small", "SGLang"),
            ("vllm@0.19.0", "llama-server -m small", "llama.cpp"),
            ("sglang@0.5.0", "vllm serve small", "vLLM"),
        ):
            saying = f"the runtime is {runtime}, but the command starts {engine}"
            self.fails("check", "--on", "h100", "--runtime", runtime, "--", command, saying=saying, exit=2)
            rows = [{"on": "h100", "runtime": runtime, "command": command}]
            done = self.run_program(
                "check", "--fail-on", "refusal", "--file", self.file("d.json", {"deployments": rows})
            )
            self.assertEqual((done.returncode, saying in done.stderr), (1, True))

    def test_the_command_outranks_a_runtime_that_was_given_for_a_whole_file(self):
        def file(command, on, **defaults):
            return "--file", self.file(
                "d.json", {"defaults": defaults, "deployments": [{"on": on, "command": command}]}
            )

        self.assertEqual(codes(self.check(*STOCK, *file("sglang serve large", "l4"))["causes"]), [TOO_HEAVY])
        words = *STOCK, *file("sglang serve small --tp 2", "2xh100")
        row = self.assert_passes(*words)
        self.assertEqual((row["subject"]["runtime"], "engine-differs" in codes(row["warnings"])), (None, True))
        self.assertIn("h100-80gb, sglang, tp 2", self.run_program("check", *words).stdout)
        row = self.check(*file("vllm serve large", "l4", runtime="sglang@0.5.0"))
        self.assertEqual((codes(row["causes"]), "engine-differs" in codes(row["warnings"])), ([TOO_HEAVY], True))

    def test_a_pods_runtime_may_be_meant_for_only_one_of_its_engines(self):
        def pod(key, *engines):
            notes = {key: "vllm@0.19.0", "loadline/on": "h100", "loadline/model": "small"}
            containers = [
                {
                    "name": name,
                    "image": "ours",
                    "command": [name, "serve", "/m"],
                    "resources": {"limits": {"nvidia.com/gpu": 1}},
                }
                for name in engines
            ]
            document = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p", "annotations": notes}}
            return (
                "check",
                "--fail-on",
                "refusal",
                "--file",
                self.file("p.json", document | {"spec": {"containers": containers}}),
            )

        rows = self.json(*pod("loadline/runtime", "vllm", "sglang"))["rows"]
        self.assertEqual(["engine-differs" in codes(row["warnings"]) for row in rows], [False, True])
        self.fails(*pod("loadline/runtime", "sglang"), saying="the command starts SGLang")
        done = self.run_program(*pod("loadline/runtime.sglang", "vllm", "sglang"), exit=11)
        self.assertIn("the command starts SGLang", done.stdout)

    def test_plan_does_not_put_one_engines_command_to_anothers_laws(self):
        self.fails("plan", "--on", "h100", *STOCK, *SGLANG, "small", saying="the flags are SGLang's", exit=2)

    def test_a_release_of_sglang_is_a_runtime(self):
        words = "--on", "h100", "--runtime", "sglang@v0.5.0", *SGLANG, "small"
        self.assertEqual(self.assert_passes(*words)["subject"]["runtime"]["version"], "0.5.0")
        self.assertIn("sglang 0.5.0, tp 1", self.run_program("check", *words).stdout)
        row = self.check("small", "--on", "3xh100", "--runtime", "sglang@0.5.0", "--enforce-eager")
        self.assertEqual(row["standing"], "modeling-required")

    def test_a_release_of_sglang_needs_no_command(self):
        self.assert_objects(TOO_HEAVY, "large", "--on", "2xh100", "--runtime", "sglang@0.5.0", "-tp", "1")
        row = self.assert_passes("large", "--on", "2xh100", "--runtime", "sglang@0.5.0", "--max-model-len", "1K")
        self.assertRegex(row["questions"][-1]["settle_with"], "sglang.* --context-length 1024 --tp-size 2")

    def test_sglang_serve_takes_the_model_first(self):
        row = self.check("--on", "h100", "--", "sglang", "serve", "large", "--port", "1")
        self.assertEqual(codes(row["causes"]), [TOO_HEAVY])
        self.assert_passes("--on", "4xh100", "--", "sglang serve large --tp 4")
        self.fails("check", "--on", "h100", *SGLANG[:-1], "large", saying="unexpected word", exit=2)

    def test_the_flags_that_sglang_removed(self):
        command = "--on", "h100", "--", "sglang", "serve", "small", "--disable-cuda-graph"
        self.assert_objects("flag-absent", "--runtime", "sglang@1.0.1", *command)
        self.assertIn("flag-absent", codes(self.assert_passes(*command)["warnings"]))
        self.assertNotIn("flag-absent", codes(self.assert_passes("--runtime", "sglang@0.5.10", *command)["warnings"]))

    def test_only_an_official_image_or_its_mirror_claims_a_release(self):
        for image, claims in (
            ("vllm/vllm-openai", True),
            ("registry.example.com/hub/vllm/vllm-openai", True),
            ("registry.example.com:5000/vllm-openai", True),
            ("lmcache/vllm-openai", False),
            ("registry.example.com/lmcache/vllm-openai", False),
        ):
            row = self.check("small", "--on", "h100", "--runtime", f"{image}:v0.19.0")
            self.assertEqual(row["placement"] is not None, claims, image)


class Hooks(Case):
    def test_a_path_file_is_a_hook_unless_it_only_starts_a_known_tool(self):
        tools = {
            "a1_coverage.pth": r"""import sys; exec('import os\nif os.getenv("C"):\n import coverage')""",
            "cov.pth": r"import os, sys; exec('if \'C\' in os.environ:\n from pytest_cov.embed import init\n init()')",
            "_numba_cuda_redirector.pth": "import _numba_cuda_redirector",
            "shim.pth": "import os; os.environ.get('S') and __import__('_distutils_hack').add_shim(); ",
            "__editable__.app-1.pth": "import __editable___app_1_finder; __editable___app_1_finder.install()",
        }
        hooks = {
            "__editable__.vllm-1.pth": "import __editable___vllm_1_finder; __editable___vllm_1_finder.install()",
            "_virtualenv.pth": "import vllm_patch",
            "b_coverage.pth": "import coverage, patcher",
            "c_coverage.pth": "import coverage\nimport os; os.environ['VLLM_USE_V1'] = '0'",
            "d_coverage.pth": "import coverage; __import__(name)",
            "host.pth": "import site; site.addsitedir('/opt/packages')",
        }
        venv = FakeRuntime(self.home / "venv")
        for name, text in (tools | hooks).items():
            venv.write(name, text)
        source = self.json("add", "runtime", venv.folder)["source"]
        self.assertEqual(source["hooks"], sorted(hooks))
        self.assertLessEqual(set(tools), set(source["stock_hooks"]))
