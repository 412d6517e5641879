"""Rule 13 for launches: one vouches only for the flags, files and driver that it ran with, on a stand-in engine."""

import json
import os
import shutil

from harness import codes, question
from mock_hub import MockHub
from probing import needs_probe, statements
from servable import TEMPLATE, write_adapter
from test_launch import SITE, LaunchCase

COMPANIONS = {
    "tokenizer.json": '{"model": 1}',
    "tokenizer_config.json": '{"eos_token": "a"}',
    "special_tokens_map.json": '{"eos_token": "a"}',
    "generation_config.json": '{"temperature": 1}',
    "preprocessor_config.json": '{"size": 1}',
    "chat_template.jinja": TEMPLATE,
    "sparse_linear.pt": "weights",
    "additional_chat_templates/tools.jinja": TEMPLATE,
}


def spoil(path):
    """Another last byte, at the same size and modification time. Returns what it held."""
    held, before = path.read_bytes(), path.stat()
    path.write_bytes(held[:-1] + bytes([held[-1] ^ 1]))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    return held


class SubjectCase(LaunchCase):
    def setUp(self):
        super().setUp()
        for name, text in COMPANIONS.items():
            self.file(f"model/{name}", text)

    def pasted(self, launch, *words, env=(), on="node", model=None, ours=()):
        runtime = launch["runtime"]["installed_files"]
        return self.check(
            "--on", on, "--runtime", runtime, *ours, "--", *env, "vllm", "serve", model or self.folder, *words
        )

    def gate(self, launch, *flags, exit):
        runtime = launch["runtime"]["installed_files"]
        words = ("check", self.folder, "--on", "node", "--runtime", runtime, "--fail-on", "refusal", *flags)
        return self.json(*words, exit=exit)["rows"][0]

    def assert_admitted(self, row):
        self.assertEqual(row["standing"], "admitted", (row["launches"], row["warnings"]))

    def assert_differs(self, row, saying):
        self.assertEqual((row["standing"], row["kv"]), ("calibration-required", None))
        self.assertIn(saying, "; ".join(row["launches"][0]["differences"]))


@needs_probe
class Flags(SubjectCase):
    def test_only_a_flag_that_the_release_has_with_a_value_that_it_takes_is_inert(self):
        launch = self.serve()
        self.assert_admitted(self.pasted(launch, "--port", "9", "--enable-log-requests", "--enable-log-outputs"))
        for words in (
            "--disable-log-requests",
            "--tool-call-parsers hermes",
            "--log-levl debug",
            "--log-level DEBUG",
            "--port abc",
            "--port 65536",
            "--headless",
            "--node-rank 1",
            "--generation-config /no/such",
            "--uvicorn-log-level loud",
            "--allowed-origins *",
            "--enable-log-outputs",
            "--no-disable-log-stats",
            "--seed -1",
            "--otlp-traces-endpoint grpc://collector",
            "--ssl-certfile /no/such",
            "--allowed-local-media-path /no/such",
            "--no-enable-lora-bias",
            "--port abc --port 8000",
            "--host 0.0.0.0:8000",
            "--ssl-certfile /tmp",
        ):
            with self.subTest(words):
                self.assertEqual(self.pasted(launch, *words.split())["standing"], "calibration-required")

    def test_a_misspelt_flag_or_a_port_that_is_no_number_fails_the_gate(self):
        gate = ("check", "--on", "node", "--fail-on", "refusal", "--runtime")
        for words, code in (
            ("--tool-call-parsers hermes", "flag-absent"),
            ("--log-levl debug", "flag-absent"),
            ("--ssl-foo 1", "flag-absent"),
            ("--device-memory-utilization 0.8", "flag-absent"),
            ("--port abc --port 80", "flag-value-invalid"),
        ):
            row = self.json(*gate, "vllm@0.19.0", "--", "vllm", "serve", self.folder, *words.split(), exit=10)["rows"][
                0
            ]
            self.assertIn(code, codes(row["warnings"]), words)
        serve = (*gate, "vllm@0.31.0", "--driver", "580.65", "--", "vllm", "serve", self.folder)
        self.run_program(*serve, "--device-memory-utilization", "0.8", "--port", "$PORT", exit=0)
        for flag in ("--api-key", "--served-model-name", "--host", "--no-host"):
            self.fails(*serve, flag, exit=2, saying="needs a value")
        sglang = ("check", "--on", "node", "--", "sglang", "serve", self.folder)
        self.fails(*sglang, "--enable-metrics", "true", exit=2, saying="is a switch")

    def test_what_a_launch_inherited_or_imported_is_said(self):
        flags = ("--middleware", "mine.check")
        row = self.pasted(self.serve(*flags, env={"TRITON_INTERPRET": "1"}), *flags)
        for said in (
            "TRITON_INTERPRET, and the deployment is taken to inherit",
            "--middleware names was compared only by that name",
        ):
            self.assertIn(said, " ".join(row["assumptions"]))

    def test_the_models_own_tokenizer_is_the_default(self):
        self.assert_admitted(self.pasted(self.serve(), "--tokenizer", self.folder))

    def test_a_default_is_inert_only_where_the_release_has_the_flag(self):
        self.assert_differs(self.pasted(self.serve(), "--swap-space", "4"), "no --swap-space")

    def test_a_launch_does_not_contradict_an_objection_to_a_flag_that_it_did_not_have(self):
        row = self.pasted(self.serve(), "--disable-log-requests", ours=("--assume", "vllm@0.19.0"))
        self.assertEqual((row["standing"], codes(row["warnings"])), ("calibration-required", ["flag-absent"]))

    def test_variables_are_inert_by_their_value_too(self):
        launch = self.serve(env={"VLLM_ENABLE_CUDA_COMPATIBILITY": "0", "VLLM_CHAT_PORT_8000_TCP_PROTO": "tcp"})
        self.assert_admitted(self.pasted(launch, env=["VLLM_VERSION=v0.19.0", "VLLM_LOGGING_LEVEL=debug"]))
        for variable in (
            "VLLM_PORT=tcp://127.0.0.1:8000",
            "VLLM_LOGGING_LEVEL=loud",
            "VLLM_CONFIGURE_LOGGING=no",
            "VLLM_LOGGING_CONFIG_PATH=/no/such",
            "VLLM_ENGINE_READY_TIMEOUT_S=1",
            "VLLM_USE_MODELSCOPE=True",
            "VLLM_ENABLE_CUDA_COMPATIBILITY=1",
            "PYTHONPATH=/patches",
            "TRITON_INTERPRET=1",
            "VLLM_DP_MASTER_PORT=tcp://127.0.0.1:8000",
            "HF_HUB_DOWNLOAD_TIMEOUT=10m",
        ):
            self.assert_differs(self.pasted(launch, env=[variable]), f"no {variable.partition('=')[0]}")
        self.assertIn("not to read COLOUR", " ".join(self.pasted(launch, env=["COLOUR=red"])["assumptions"]))

    def test_a_level_that_vllm_would_exit_on_reaches_it(self):
        for level, passed in (("loud", "loud"), ("ERROR", None)):
            self.serve(env={"VLLM_LOGGING_LEVEL": level})
            self.assertEqual(self.started()["env"].get("VLLM_LOGGING_LEVEL"), passed)

    def test_a_librarys_variable_counts_where_a_command_gives_it(self):
        words = ("--", "OMP_NUM_THREADS=2", "vllm", "serve", self.folder)
        launch = self.load("engine", *words, env={"TORCH_CUDA_ARCH_LIST": "9.0"})
        self.follow_report()
        self.assert_differs(self.pasted(launch), "OMP_NUM_THREADS=2")
        self.assert_admitted(self.pasted(launch, env=["OMP_NUM_THREADS=2", "TORCH_CUDA_ARCH_LIST=9.0"]))
        self.assert_differs(self.pasted(launch, env=["OMP_NUM_THREADS=2", "TORCH_CUDA_ARCH_LIST=7.0"]), "no TORCH")

    def test_a_default_that_is_written_out_is_the_same_on_either_side(self):
        written = ("--enable-prefix-caching", "--enable-chunked-prefill", "--dtype", "bfloat16")
        launch = self.serve()
        self.assert_admitted(self.pasted(launch, *written))
        for other in ("--no-enable-prefix-caching", "--no-enable-chunked-prefill", "--dtype=float16"):
            self.assertEqual(self.pasted(launch, other)["standing"], "calibration-required")
        self.assert_admitted(self.pasted(self.serve("--enforce-eager", *written), "--enforce-eager"))

    def test_an_unknown_flag_is_the_subjects_failure_and_not_that_of_the_command_without_it(self):
        launch = self.serve("--enable-log-requests", acts="start:flag", exit=20)
        self.assertEqual(self.pasted(launch, "--enable-log-requests")["standing"], "measured-incompatible")
        self.gate(launch, exit=0)


@needs_probe
class Devices(SubjectCase):
    gpus = "90:80000,90:80000"

    def test_hiding_a_gpu_is_red_after_a_launch_as_before_it(self):
        launch = self.serve("-tp", "2")
        self.assert_admitted(self.pasted(launch, "-tp", "2", env=["CUDA_VISIBLE_DEVICES=1,0"]))
        for visible in ("0", "0,0", "0,-1", "", "1,2"):
            row = self.gate(launch, "--env", f"CUDA_VISIBLE_DEVICES={visible}", exit=10)
            self.assertEqual((row["kv"], "too-few-devices" in codes(row["warnings"])), (None, True))

    def test_a_launch_vouches_for_an_older_driver_only_as_far_as_its_runtime_allows(self):
        self.file(f"venv/{SITE}/nvidia_cuda_runtime_cu12-12.4.127.dist-info/METADATA", "")
        launch = self.serve("-tp", "2")
        self.assertEqual((launch["driver"], launch["runtime_cuda"]), ("570.1", "12.4"))
        for driver, standing, gate in (("580.1", 0, 0), ("550.1", 0, 0), ("535.1", 10, 0), ("470.1", 10, 10)):
            self.probe("device", "--name", "node", env={"FAKE_DRIVER": driver})
            row = self.gate(launch, exit=gate)
            self.assertEqual(row["standing"], "calibration-required" if standing else "admitted", driver)
            self.assertEqual("driver-too-old" in codes(row["warnings"]), bool(gate))
        self.serve("-tp", "2", env={"FAKE_DRIVER": "470.1"})
        self.assert_admitted(self.gate(launch, exit=0))


@needs_probe
class Files(SubjectCase):
    def test_each_file_beside_the_weights_is_bound_by_its_digest(self):
        launch = self.serve()
        for name in COMPANIONS:
            held = spoil(self.folder / name)
            self.assert_differs(self.ask(launch), f"another {name}")
            (self.folder / name).unlink()
            self.assert_differs(self.ask(launch), f"a {name}, which this copy lacks")
            (self.folder / name).write_bytes(held)
        for name in ("modules.json", "added_tokens.json", "1_Pooling/config.json"):
            added = self.file(f"model/{name}", "{}")
            self.assert_differs(self.ask(launch), f"no {name}")
            added.unlink()
        for name in ("README.md", "trainer_state.json", "convert.py"):
            self.file(f"model/{name}", "unread")
        self.assert_admitted(self.ask(launch))

    def test_the_models_own_code_is_bound_where_it_runs(self):
        code = self.file("model/modeling.py", "a = 1")
        launch = self.serve("--trust-remote-code")
        spoil(code)
        self.assert_differs(self.ask(launch, "--trust-remote-code"), "another modeling.py")

    def test_white_space_in_the_config_is_the_same_checkpoint(self):
        launch, config = self.serve(), self.folder / "config.json"
        values = json.loads(config.read_text())
        for text in (config.read_text() + "\n", json.dumps(values, indent=2).replace("\n", "\r\n")):
            config.write_text(text)
            self.assert_admitted(self.ask(launch))
        config.write_text(json.dumps(values | {"model_type": "llama "}))
        self.assert_differs(self.ask(launch), "another revision")

    def test_a_hub_commit_needs_the_same_files_by_gits_digest_or_by_lfs(self):
        launch, hub = self.serve(), MockHub(self)
        for number, in_lfs in enumerate([(".safetensors",), (".safetensors", "tokenizer.json")]):
            hub.in_lfs = in_lfs
            same, other = (shutil.copytree(self.folder, self.home / f"{name}{number}") for name in ("same", "other"))
            spoil(other / "tokenizer.json")
            hub.publish(same, same.name)
            hub.publish(other, other.name)
            self.assert_admitted(self.ask(launch, model=f"org/tiny@{same.name}"))
            self.assert_differs(self.ask(launch, model=f"org/tiny@{other.name}"), "another tokenizer.json")

    def test_a_download_stands_for_the_commit_though_the_engine_fetched_only_some_of_it(self):
        MockHub(self).publish(self.folder)
        launch = self.serve(model="org/tiny", env={"FAKE_DOWNLOAD": self.folder, "FAKE_SKIPS": "special*"})
        self.assert_admitted(self.ask(launch, model="org/tiny"))

    def test_what_a_flag_names_is_bound_by_content_and_not_by_path(self):
        template = self.file("chat.jinja", TEMPLATE)
        adapter = write_adapter(self.home / "adapter", self.model("base", head_dim=64))
        draft = self.model("draft", layers=1)

        def flags(top):
            drafting = json.dumps({"model": f"{top}/draft", "num_speculative_tokens": 2})
            lora = ("--enable-lora", "--lora-modules", f"sql={top}/adapter")
            return ("--chat-template", f"{top}/chat.jinja", *lora, "--speculative-config", drafting)

        launch = self.serve(*flags(self.home))
        for path in (template, adapter / "adapter_model.safetensors", draft / "model.safetensors"):
            held = spoil(path)
            self.assert_differs(self.pasted(launch, *flags(self.home)), "another ")
            path.write_bytes(held)
        (self.home / "moved").mkdir()
        for path in (template, adapter, draft):
            path.rename(self.home / "moved" / path.name)
        self.assert_admitted(self.pasted(launch, *flags("moved")))
        self.assert_differs(self.pasted(launch, *flags(self.home)), "which is not here")

    def test_a_plugin_in_a_json_flag_and_a_pickled_draft_are_bound(self):
        named = [self.file("plugin.py", "a = 1"), self.file("draft/weights.bin", "pickled")]
        flags = ("--structured-outputs-config", '{"reasoning_parser_plugin": "plugin.py"}', "--spec-model", "./draft")
        launch = self.serve(*flags)
        self.assert_admitted(self.pasted(launch, *flags))
        for path in named:
            held = spoil(path)
            self.assert_differs(self.pasted(launch, *flags), "another ")
            path.write_bytes(held)

    def test_a_draft_on_the_hub_is_bound_by_its_commits_files(self):
        hub, drafting = MockHub(self), ("--speculative-config", '{"model": "org/tiny"}')
        hub.publish(self.model("draft", layers=1))
        launch = self.serve(*drafting)
        self.assert_admitted(self.pasted(launch, *drafting))
        hub.publish(self.model("retrained", layers=3))
        self.assert_differs(self.pasted(launch, *drafting), "another config.json in org/tiny")

    def test_a_file_that_changes_during_the_launch_voids_it(self):
        launch = self.serve(env={"FAKE_EDITS": self.folder / "tokenizer.json"}, exit=10)
        self.assertIn("changed while the engine ran", launch["result"]["detail"])

    def test_a_failure_is_lifted_by_mending_the_adapter(self):
        adapter = write_adapter(self.home / "adapter", self.model("base", head_dim=64))
        flags = ("--enable-lora", "--lora-modules", json.dumps({"name": "sql", "path": str(adapter)}))
        launch = self.serve(*flags, acts="start:architecture", exit=20)
        self.assertEqual(self.pasted(launch, *flags)["standing"], "measured-incompatible")
        write_adapter(adapter, self.home / "base", rank=4)
        self.assert_differs(self.pasted(launch, *flags), "another adapter_model.safetensors")

    def test_a_decision_replays_with_the_files_as_they_were(self):
        launch = self.serve()
        asked = (self.folder, "--on", "node", "--runtime", launch["runtime"]["installed_files"])
        decision = self.json("check", *asked, "--record")["decision"]
        spoil(self.folder / "tokenizer.json")
        self.assertEqual(self.run_program("replay", decision, exit=0).stdout.count("ADMITTED"), 1)


@needs_probe
class Models(SubjectCase):
    def test_the_engine_must_say_that_it_loaded_this_model(self):
        for env in ({"FAKE_LOADS": "Qwen/Qwen3-0.6B"}, {"FAKE_ROOT": "Qwen/Qwen3-0.6B"}):
            launch = self.serve(env=env, exit=10)
            self.assertIn("it loaded Qwen/Qwen3-0.6B, and not", launch["result"]["detail"])
        launch = self.serve(env={"FAKE_LOADS": "Qwen/Qwen3-0.6B"}, acts="start:architecture", exit=10)
        self.assertEqual(self.ask(launch)["standing"], "calibration-required")

    def test_a_bare_model_that_vllm_would_ignore_is_an_error(self):
        module = ("python", "-m", "vllm.entrypoints.openai.api_server", self.folder)
        self.fails("engine", "--", *module, program="loadline-load", exit=2, saying="write --model")
        self.fails("check", "--on", "t4", "--", *module, exit=2, saying="write --model")
        run = ("check", "--on", "t4", "--", "docker", "run", "-v", f"{self.folder}:/m")
        self.fails(*run, "vllm/vllm-openai:v0.11.0", "/m", exit=2, saying="write --model")
        self.run_program(*run, "vllm/vllm-openai:v0.11.1", "/m", exit=10)
        self.fails("check", "--on", "t4", "--", "vllm", "serve", "a", "--model", "b", exit=2, saying="two models")


@needs_probe
class Images(SubjectCase):
    def setUp(self):
        super().setUp()
        for name, digit in (("chat:1", "1"), ("chat:2", "2")):
            self.json("add", "runtime", self.file("image.json", [{"Id": "sha256:" + digit * 64, "RepoTags": [name]}]))
        self.serve(ours=("--image-config", "sha256:" + "1" * 64))

    def test_a_pasted_image_must_be_the_runtime(self):
        for image, exit in (("chat:1", 0), ("chat:2", 10), ("vllm/vllm-openai:v0.20.0", 10), ("unrecorded:1", 0)):
            run = ("docker", "run", "-v", f"{self.folder}:/m", "--entrypoint", "vllm", image, "serve", "/m")
            done = self.run_program("check", "--on", "node", "--runtime", "chat:1", "--", *run, exit=exit)
            self.assertEqual("no record of the command's image" in done.stdout, image == "unrecorded:1")

    def test_a_card_that_the_catalog_lacks_is_not_admitted_by_a_launch_on_another(self):
        container = {"name": "vllm", "image": "chat:1", "command": ["vllm", "serve", "/m"]}
        container |= {"resources": {"limits": {"nvidia.com/gpu": 1}}}
        for labels, exit in (({}, 0), ({"nvidia.com/gpu.product": "NVIDIA-Unheard-Of"}, 10)):
            spec = {"containers": [container], "nodeSelector": labels}
            pod = self.file("pod.yaml", {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec})
            self.run_program("check", "--file", pod, "--on", "node", "--mount", "/m=model", exit=exit)


@needs_probe
class Failures(SubjectCase):
    def test_the_gate_stays_red_while_a_failure_may_be_this_subjects(self):
        launch = self.serve(acts="start:architecture", exit=20)
        self.gate(launch, "--dtype", "bfloat16", exit=20)
        self.assertIn("launch-failed", codes(self.gate(launch, "--gpu-memory-utilization", "0.9", exit=10)["warnings"]))
        self.gate(launch, "--gpu-memory-utilization", "0.8", exit=0)
        (self.folder / "model.safetensors").touch()
        row = self.gate(launch, exit=10)
        self.assertIn("launch-failed", codes(row["warnings"]))
        self.run_program(*question(row, "engine-serves")["settle_with"].split()[1:], exit=0)
        self.gate(launch, exit=20)
        self.serve()
        self.assertIn("measurements-disagree", codes(self.gate(launch, exit=10)["warnings"]))

    def test_a_second_launch_keeps_the_first_ones_failure(self):
        bundle, serve = self.home / "engine.intoto.jsonl", ("engine", "--", "vllm", "serve", self.folder)
        self.run_program(*serve, program="loadline-load", env={"FAKE_ENGINE": "start:architecture"}, exit=20)
        self.run_program(*serve, program="loadline-load", exit=0)
        self.assertEqual(
            [each["predicate"]["outcome"] for each in statements(bundle.read_text())], ["served", "failed"]
        )
        before = bundle.read_text()
        done = self.run_program(*serve, program="loadline-load", env={"XDG_CONFIG_HOME": self.home / "other"}, exit=0)
        self.assertIn("is kept as", done.stderr)
        self.assertEqual((self.home / "earlier-1-engine.intoto.jsonl").read_text(), before)
