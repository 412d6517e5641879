"""`loadline-load engine`, `rank` and `layer --engine` on a stand-in engine, through to the standing."""

import base64
import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import venv
from pathlib import Path

import gguf_files
from harness import BIN, GIB, question
from mock_hub import MockHub
from probing import FakeDriverCase, needs_probe, statements

FAKE_ENGINE = Path(__file__).with_name("fake_engine.py")
SITE = f"lib/python{sys.version_info[0]}.{sys.version_info[1]}/site-packages"


def is_running(process):
    return Path(f"/proc/{process}").exists()


def carriers(bundle):
    lines = map(json.loads, bundle.splitlines())
    return {line["carrier"]: base64.b64decode(line["content"]).decode() for line in lines if "carrier" in line}


class LaunchCase(FakeDriverCase):
    """A host called node with idle GPUs, and a runtime whose `vllm` is the stand-in."""

    gpus = "90:80000"

    def setUp(self):
        super().setUp()
        self.folder = self.model()
        self.use(*[500] * len(self.gpus.split(",")))
        self.env |= {"FAKE_GPUS": self.gpus, "FAKE_USED": self.home / "used"}
        self.env["PATH"] = f"{self.install('venv')}:{self.env['PATH']}"
        self.probe("device", "--name", "node")

    def use(self, *mib):
        self.file("used", "".join(f"{each}\n" for each in mib))

    def install(self, name, version="0.19.0"):
        venv.create(self.home / name, symlinks=True)
        self.file(f"{name}/{SITE}/vllm/__init__.py", "")
        self.file(f"{name}/{SITE}/vllm-{version}.dist-info/METADATA", f"Name: vllm\nVersion: {version}\n")
        for module in ("vllm/entrypoints/cli/main.py", "sglang/launch_server.py"):
            self.file(f"{name}/{SITE}/{module}", FAKE_ENGINE.read_text())
        script = f"#!{self.home / name}/bin/python\nfrom vllm.entrypoints.cli.main import main\nmain()\n"
        self.file(f"{name}/bin/vllm", script).chmod(0o755)
        return self.home / name / "bin"

    def load(self, verb, *words, acts="", exit=0, env=None, **how):
        """The launch record, once it is imported."""
        env = {"FAKE_ENGINE": acts} | (env or {})
        self.done = self.run_program(verb, *words, program="loadline-load", exit=exit, env=env, **how)
        return self.take(verb)

    def take(self, verb):
        self.run_program("import", f"{verb}.intoto.jsonl", exit=0)
        self.bundle = (self.home / f"{verb}.intoto.jsonl").read_text()
        return statements(self.bundle)[0]["predicate"]

    def serve(self, *flags, ours=(), model=None, **how):
        return self.load("engine", *ours, "--", "vllm", "serve", model or self.folder, *flags, **how)

    def ask(self, launch, *flags, on="node", model=None):
        return self.check(model or self.folder, "--on", on, "--runtime", launch["runtime"]["installed_files"], *flags)

    def started(self):
        return json.loads((self.home / "started.json").read_text())

    def follow_report(self, exit=0):
        """Runs the `check` that the report ends with."""
        line = next(line for line in self.done.stdout.splitlines() if "$ loadline check" in line)
        words = shlex.split(line)[2:]
        words[2] = words[2].replace("Fake 90", "node")  # which no catalog has
        self.run_program(*words, exit=exit)

    def assert_inconclusive(self, launch, kind):
        self.assertEqual((launch["outcome"], launch["result"]["kind"]), ("inconclusive", kind), launch["result"])
        row = self.ask(launch)
        self.assertEqual((row["standing"], row["kv"]), ("calibration-required", None))

    def in_background(self, *words, acts):
        """Returns once the engine waits."""
        env = {name: str(value) for name, value in self.env.items()} | {"FAKE_ENGINE": acts}
        process = subprocess.Popen(
            [BIN / "loadline-load", *words],
            env=env,
            cwd=self.home,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        self.addCleanup(process.communicate)
        self.addCleanup(process.terminate)
        self.assertIn("waiting\n", iter(process.stderr.readline, ""))
        return process

    def assert_nothing_is_left(self):
        strays = (self.home / "strays").read_text().split()
        self.assertEqual(len(strays), 2)
        self.assertEqual([each for each in (*strays, self.started()["id"]) if is_running(each)], [])
        (self.home / "strays").unlink()


@needs_probe
class Serving(LaunchCase):
    def test_the_printed_command_admits_its_own_subject_and_no_other(self):
        digest = self.probe("runtime")[0]["installed_files"]
        asked = (self.folder, "--on", "node", "--runtime", digest, "--max-model-len", "2048")
        owed = question(self.check(*asked), "engine-serves")["settle_with"]
        launch = self.load(*shlex.split(owed)[1:], acts="strays", env={"http_proxy": "http://127.0.0.1:1"})
        self.assert_nothing_is_left()
        self.assertEqual(launch["runtime"]["installed_files"], digest)
        self.assertEqual(self.started()["words"][-4:-1], ["--host", "127.0.0.1", "--port"])
        self.assertEqual(launch["ending"], "was stopped, and exited with status 0")
        row = self.check(*asked)
        self.assertEqual((row["standing"], row["kv"]["tokens"]), ("admitted", 90016))
        self.assertAlmostEqual(row["kv"]["bytes"] / GIB, 58, delta=0.01)
        self.follow_report()
        self.assertEqual(self.ask(launch, "--max-model-len", "4096")["standing"], "calibration-required")

    def test_variables_of_the_shell_and_of_the_command_are_options(self):
        command = (
            f"env VLLM_ATTENTION_BACKEND=TRITON_ATTN vllm serve {self.folder} --served-model-name x --host 0.0.0.0"
        )
        launch = self.load("engine", "--", command, acts="chunked", env={"VLLM_USE_DEEP_GEMM": "1"})
        self.assertEqual(self.started()["env"]["VLLM_ATTENTION_BACKEND"], "TRITON_ATTN")
        self.assertEqual(self.started()["words"][-4:-2], ["--host", "127.0.0.1"])
        self.assertEqual(launch["env"], ["VLLM_ATTENTION_BACKEND=TRITON_ATTN", "VLLM_USE_DEEP_GEMM=1"])
        self.assertEqual(self.ask(launch)["standing"], "calibration-required")
        self.follow_report()

    def test_the_context_is_the_one_that_it_holds(self):
        launch = self.serve("--max-model-len", "4096", acts="holds-half")
        self.assertEqual(launch["result"]["context"], "2048")
        self.assertEqual(self.ask(launch, "--max-model-len", "4096")["standing"], "measured-incompatible")

    def test_an_embedding_is_an_answer(self):
        self.assertEqual(self.ask(self.serve(acts="embeds"))["standing"], "admitted")

    def test_a_launch_on_the_cpu_of_a_gpu_host_admits_the_cpu_alone(self):
        self.probe("device", "--cpu")
        self.assertEqual(self.serve(env={"VLLM_TARGET_DEVICE": "cpu"})["devices"][0]["vendor"], "nvidia")
        launch = self.serve(acts="on-cpu")
        self.assertEqual(self.ask(launch)["standing"], "calibration-required")
        self.assertEqual(self.ask(launch, on="cpu")["standing"], "admitted")

    def test_an_engine_that_took_no_gpu_and_names_no_cpu_admits_neither(self):
        self.assert_inconclusive(self.serve(acts="on-cpu", env={"FAKE_DEVICE": "xpu"}, exit=10), "device-unknown")

    def test_sglang_holds_no_more_than_its_pool(self):
        launch = self.load("engine", "--", "python", "-m", "sglang.launch_server", "--model-path", self.folder)
        self.assertEqual((launch["engine"], launch["result"]["context"]), ("sglang", "3000"))
        self.follow_report()

    def test_a_pool_that_another_process_cut_short_is_not_the_subjects(self):
        words = ("--", "python", "-m", "sglang.launch_server", "--model-path", self.folder, "--context-length", "4096")
        self.load("engine", *words)
        self.assertIn("less than the 4,096 tokens asked for", self.done.stdout)
        self.follow_report(exit=20)
        self.use(9000)
        self.assertEqual(self.load("engine", *words, exit=10)["result"]["kind"], "memory-shared")

    def test_llama_cpp_ran_where_its_weights_were(self):
        source = self.file("server.c", "#include <unistd.h>\nint main(int n, char **w) { execv(ENGINE, w); }\n")
        script = self.file("engine", f"#!{sys.executable}\n{FAKE_ENGINE.read_text()}")
        script.chmod(0o755)
        subprocess.run(["cc", f'-DENGINE="{script}"', source, "-o", self.home / "venv/bin/llama-server"], check=True)
        gguf_files.write_gguf(self.home / "tiny.gguf", *gguf_files.llama())

        def launch(devices, *flags, exit=0):
            env = {"FAKE_DIALECT": "llama", "FAKE_WEIGHTS_ON": devices}
            return self.load("engine", "--", "llama-server", "-m", "tiny.gguf", "-c", "512", *flags, env=env, exit=exit)

        on_cpu = launch("CPU_Mapped")
        self.assertEqual([device["vendor"] for device in on_cpu["devices"]], ["cpu"])
        self.file("venv/bin/libggml-cuda.so", "a backend")
        on_gpu = launch("CPU_Mapped CUDA0")
        self.assertEqual([device["name"] for device in on_gpu["devices"]], ["Fake 90"])
        self.assertNotEqual(on_gpu["runtime"], on_cpu["runtime"])
        self.follow_report()
        self.assertEqual(launch("CPU_Mapped Vulkan0", exit=10)["result"]["kind"], "device-unknown")
        self.assertIn("it loaded engine, and not", launch("CPU", "-xx", "engine", exit=10)["result"]["detail"])


@needs_probe
class Failures(LaunchCase):
    def test_a_printed_kv_size_and_then_no_memory_is_the_subjects_failure_on_an_idle_gpu(self):
        launch = self.serve(acts="sized:oom strays", exit=20)
        self.assert_nothing_is_left()
        self.assertEqual(launch["ending"], "exited with status 1")
        self.assertIn("Available KV cache memory: 58.00 GiB", carriers(self.bundle)[launch["log"]])
        row = self.ask(launch)
        self.assertEqual((row["standing"], row["kv"]), ("measured-incompatible", None))

    def test_the_same_failure_on_a_busy_gpu_says_nothing(self):
        self.use(9000)
        self.assert_inconclusive(self.serve(acts="sized:oom", exit=10), "memory-shared")
        self.assertIn("GPU 0 had 8.79 GiB in use before the launch", self.done.stdout)

    def test_a_lack_of_memory_that_it_may_have_survived_is_not_the_cause_of_its_end(self):
        self.assertEqual(self.serve(acts="catches", exit=10)["result"]["kind"], "cuda-oom-after-kv-allocation")

    def test_a_busy_gpu_excuses_only_a_lack_of_memory(self):
        self.use(9000)
        self.assertEqual(self.ask(self.serve(acts="start:architecture", exit=20))["standing"], "measured-incompatible")

    def test_the_environments_failure_and_an_unclassed_one_say_nothing(self):
        self.assert_inconclusive(self.serve(acts="start:denied", exit=10), "download-denied")
        self.assert_inconclusive(self.serve(acts="start:odd", exit=10), "unclassed")

    def test_ready_is_not_served(self):
        self.assert_inconclusive(self.serve(acts="no-token", exit=10), "request-failed")
        self.assertEqual(self.serve(acts="answered:odd", exit=10)["outcome"], "inconclusive")
        self.assertEqual(self.ask(self.serve(acts="request:oom", exit=20))["standing"], "measured-incompatible")

    def test_weights_that_change_during_the_launch_are_not_admitted(self):
        self.assert_inconclusive(self.serve(acts="alters", exit=10), "checkpoint-unknown")

    def test_nor_is_a_runtime_that_does(self):
        self.assert_inconclusive(self.serve(acts="upgrades", exit=10), "runtime-unknown")

    def test_a_failure_may_be_that_of_another_model_that_a_flag_names(self):
        launch = self.serve("--speculative-config", '{"model": "org/draft"}', acts="start:architecture", exit=10)
        self.assertEqual(launch["result"]["kind"], "other-model")

    def test_a_time_out_stops_everything_and_keeps_the_log(self):
        launch = self.serve(ours=("--timeout", "2"), acts="hangs strays", exit=10)
        self.assert_nothing_is_left()
        self.assert_inconclusive(launch, "timed-out")
        self.assertIn("waiting", carriers(self.bundle)[launch["log"]])

    def test_a_signal_stops_everything_and_still_writes_the_bundle(self):
        for number in (signal.SIGINT, signal.SIGTERM):
            process = self.in_background("engine", "--", "vllm", "serve", self.folder, acts="hangs strays")
            process.send_signal(number)
            self.assertEqual(process.wait(), 10)
            self.assert_nothing_is_left()
            self.assert_inconclusive(self.take("engine"), "interrupted")
            (self.home / "engine.intoto.jsonl").unlink()

    def test_a_busy_port_starts_nothing(self):
        with socket.create_server(("127.0.0.1", 0)) as other:
            launch = self.serve("--port", other.getsockname()[1], exit=10)
        self.assert_inconclusive(launch, "port-in-use")
        self.assertNotIn("ending", launch)
        self.assertFalse((self.home / "started.json").exists())

    def test_a_server_that_takes_the_port_later_is_never_asked(self):
        process = self.in_background("engine", "--", "vllm", "serve", self.folder, acts="hangs")
        with socket.create_server(("127.0.0.1", int(self.started()["words"][-1]))) as other:
            self.assertEqual(process.wait(), 10)
            other.setblocking(False)
            self.assertRaises(BlockingIOError, other.accept)
        self.assert_inconclusive(self.take("engine"), "port-in-use")

    def test_what_cannot_be_identified_or_reached_is_an_error_before_any_launch(self):
        self.file("shim/vllm", '#!/bin/sh\nexec vllm "$@"\n').chmod(0o755)
        self.file("vllm/__init__.py", "")
        os.truncate(self.model("cut") / "model.safetensors", 5000)
        serve = ("vllm", "serve", self.folder)
        for words, exit, saying in [
            ((), 2, "give the engine's command"),
            (("numactl", *serve), 2, "put numactl in front of loadline-load"),
            (("docker", "run", "vllm/vllm-openai"), 2, "inside the container"),
            ((*serve, "--uds", "socket"), 2, "leave out --uds"),
            ((*serve, "--port", "x"), 2, "--port takes a number"),
            ((*serve, "--headless"), 2, "rank --run ID"),
            ((*serve, "--load-format", "pt"), 2, "other weights than the safetensors"),
            (("python", "-m", "wrapper", *serve), 2, "give the engine's own module"),
            (("vllm", "serve", "org/tiny", "--download-dir", "d"), 2, "HF_HUB_CACHE"),
            (("vllm", "serve", "./absent"), 1, "neither a path here nor a Hub id"),
            (("vllm", "serve", "cut"), 1, "is damaged"),
            (("shim/vllm", *serve[1:]), 1, "cannot tell which Python"),
            (("python", "-m", "vllm.entrypoints.openai.api_server", "--model", self.folder), 1, "would import ./vllm"),
        ]:
            with self.subTest(saying):
                self.fails("engine", "--", *words, program="loadline-load", exit=exit, saying=saying)
        self.assertFalse((self.home / "started.json").exists() or (self.home / "engine.intoto.jsonl").exists())


@needs_probe
class Secrets(LaunchCase):
    def test_the_engines_secrets_are_used_and_never_shown(self):
        flags = ("--api-key", "opensesame", "--hf-token=correct-horse", "--hf-overrides", '{"num_key_value_heads": 2}')
        launch = self.serve(*flags, acts="tells", env={"HF_TOKEN": "correct-horse"})
        self.assertEqual(json.loads(carriers(self.bundle)[launch["reply"]])["usage"], {"completion_tokens": 1})
        kept = json.dumps([launch, carriers(self.bundle), self.done.stdout, self.done.stderr])
        self.assertIn("signed in as [removed]; clients send [removed]", carriers(self.bundle)[launch["log"]])
        self.assertNotIn("opensesame", kept)
        self.assertNotIn("correct-horse", kept)
        self.follow_report()

    def test_the_docker_form_keeps_the_key_from_the_engine(self):
        path, image = self.home / ".config/loadline/probe.key", "sha256:" + "1" * 64
        words = ("engine", "--image-config", image, "--key", "-", "--out", "-", "--", "vllm", "serve", self.folder)
        env = {name: str(value) for name, value in self.env.items()} | {"SIGNER": path.read_text(), "HOME": "/absent"}
        with path.open() as key, path.open() as spare:
            how = {"env": env, "cwd": self.home, "stdin": key, "pass_fds": [spare.fileno()]}
            done = subprocess.run([BIN / "loadline-load", *words], capture_output=True, text=True, check=True, **how)
        seen = json.dumps(self.started())
        self.assertNotIn(path.read_text().splitlines()[1], seen)
        self.assertNotIn("probe.key", seen)
        self.run_program("import", self.file("piped.jsonl", done.stdout), exit=0)
        self.assertEqual(self.check(self.folder, "--on", "node", "--runtime", image)["standing"], "admitted")


@needs_probe
class Downloads(LaunchCase):
    def test_a_hub_id_is_held_to_one_commit_and_hashed_once_it_is_here(self):
        commit = MockHub(self).publish(self.folder)
        launch = self.serve(model="org/tiny", env={"FAKE_DOWNLOAD": self.folder})
        self.assertEqual(self.started()["words"][2:4], ["--revision", commit])
        self.follow_report()
        shutil.rmtree(self.home / ".cache")
        self.assertEqual(self.ask(launch, model="org/tiny")["standing"], "admitted")

    def test_a_failure_before_the_download_binds_to_the_hubs_digests(self):
        MockHub(self).publish(self.folder)
        launch = self.serve("--tokenizer", "org/other", model="org/tiny", acts="start:architecture", exit=20)
        self.assertEqual(self.started()["words"][6:8], ["--tokenizer-revision", "main"])
        self.assertEqual(
            self.ask(launch, "--tokenizer", "org/other", model="org/tiny")["standing"], "measured-incompatible"
        )

    def test_a_failure_with_an_edited_config_in_the_cache_is_not_the_revisions(self):
        commit = MockHub(self).publish(self.folder)
        self.file(f".cache/huggingface/hub/models--org--tiny/snapshots/{commit}/config.json", {"edited": True})
        launch = self.serve(model="org/tiny", acts="start:architecture", exit=10)
        self.assertEqual(launch["result"]["kind"], "checkpoint-unknown")

    def test_either_of_mistrals_formats_stands_for_the_commit_if_it_is_the_hubs(self):
        shutil.copy(self.folder / "model.safetensors", self.folder / "consolidated.safetensors")
        self.file("model/params.json", {"dim": 256})
        self.file("model/tekken.json", {})
        MockHub(self).publish(self.folder)
        for skipped in ("model.safetensors", "consolidated*"):
            launch = self.serve(model="org/tiny", env={"FAKE_DOWNLOAD": self.folder, "FAKE_SKIPS": skipped})
            self.follow_report()
            shutil.rmtree(self.home / ".cache")
        local = self.serve()
        self.assertEqual((local["content"], local["companions"]), (launch["content"], launch["companions"]))
        self.assertEqual([file["name"] for file in local["companions"]], ["tekken.json"])
        other = shutil.copytree(self.folder, self.home / "other")
        with (other / "consolidated.safetensors").open("r+b") as file:
            file.write(b"\1")
        for skipped, saying in (("model.safetensors", "not the file that the Hub has"), ("*.safetensors", "not all")):
            launch = self.serve(model="org/tiny", env={"FAKE_DOWNLOAD": other, "FAKE_SKIPS": skipped}, exit=10)
            self.assertIn(saying, launch["result"]["detail"])
            shutil.rmtree(self.home / ".cache")

    def test_without_the_hub_only_a_sole_snapshot_is_known_to_be_the_one(self):
        self.assertEqual(self.serve(model="org/tiny", exit=10)["result"]["kind"], "checkpoint-unknown")
        self.assertEqual(self.serve(model="org/tiny", env={"FAKE_DOWNLOAD": self.folder})["outcome"], "served")
        shutil.copytree(self.folder, self.home / f".cache/huggingface/hub/models--org--two/snapshots/{'d' * 40}")
        launch = self.serve(model="org/two", env={"FAKE_DOWNLOAD": self.folder}, exit=10)
        self.assertIn("several snapshots", launch["result"]["detail"])


@needs_probe
class Ranks(LaunchCase):
    gpus = "90:80000,90:80000"

    def test_kv_is_per_rank_and_the_least_counts(self):
        launch = self.serve("-tp", "2")
        self.assertEqual([rank.get("rank") for rank in launch["result"]["ranks"]], ["TP0", "TP1", None])
        kv = self.ask(launch)["kv"]
        self.assertEqual((round(kv["bytes"] / GIB), kv["tokens"]), (57, 90016))

    def test_the_device_is_the_one_whose_memory_was_taken(self):
        launch = self.serve(env={"FAKE_GPUS": "90:80000,86:48000", "FAKE_FIRST_GPU": 1})
        self.assertEqual([device["name"] for device in launch["devices"]], ["Fake 86"])

    def test_only_the_visible_gpus_are_the_engines_or_can_excuse_its_failure(self):
        self.use(9000, 500)
        env = {"FAKE_GPUS": "90:80000,86:48000", "FAKE_FIRST_GPU": 1, "FAKE_HEEDS_VISIBLE": 1}
        for acts, exit in (("", 0), ("sized:oom", 20)):
            words = ("--", "CUDA_VISIBLE_DEVICES=1", "vllm", "serve", self.folder)
            launch = self.load("engine", *words, acts=acts, env=env, exit=exit)
            self.assertEqual([device["name"] for device in launch["devices"]], ["Fake 86"])
        self.assertEqual(self.started()["env"]["CUDA_VISIBLE_DEVICES"], "1")
        self.assertEqual(self.serve(acts="start:architecture", env=env, exit=10)["result"]["kind"], "device-unknown")

    def test_other_hosts_ranks_are_owed_until_a_worker_with_the_same_runtime_covers_them(self):
        launch = self.serve("-tp", "4", ours=("--run", "big"))
        self.assertIn("$ loadline-load rank --run big", self.done.stdout)
        owed = question(self.ask(launch, on="2xnode"), "engine-serves")["settle_with"]
        self.load(*shlex.split(owed)[1:])  # on the first host again
        self.load(*shlex.split(owed)[1:], "--machine", "third", "--python", self.install("newer", "0.20.0") / "python")
        self.assertEqual(self.ask(launch, on="2xnode")["standing"], "calibration-required")
        self.load(*shlex.split(owed)[1:], "--machine", "second")
        self.assertEqual(self.ask(launch, on="2xnode")["standing"], "admitted")

    def test_a_workers_command_is_supervised(self):
        flags = ("-tp", "4", "--nnodes", "2")
        launch = self.serve(*flags, ours=("--run", "big"))
        words = ("--run", "big", "--machine", "second", "--", "vllm", "serve", self.folder, *flags, "--headless")
        self.assertEqual(self.load("rank", *words, acts="start:odd", exit=10)["outcome"], "inconclusive")
        self.assertEqual(self.ask(launch, *flags, on="2xnode")["standing"], "calibration-required")
        process = self.in_background("rank", *words, acts="strays")
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(), 0)
        self.assert_nothing_is_left()
        self.assertEqual(self.take("rank")["content"], launch["content"])
        self.assertEqual(self.ask(launch, *flags, on="2xnode")["standing"], "admitted")

    def test_a_lack_of_memory_may_be_another_hosts(self):
        self.assertEqual(self.serve("-tp", "4", acts="sized:oom", exit=10)["result"]["kind"], "memory-shared")


@needs_probe
class CutDown(LaunchCase):
    def cut(self, folder, *flags, **how):
        launch = self.load("layer", folder, "--engine", *flags, **how)
        words = self.started()["words"]
        self.overrides = json.loads(words[words.index("--hf-overrides") + 1])
        return launch

    def answer(self, launch, folder, *flags):
        return question(self.ask(launch, *flags, model=folder), "expert-kernel-path")["answer"]

    def test_it_answers_for_the_whole_model_under_these_options_and_never_admits(self):
        kinds = ["full_attention"] * 6
        folder = self.model("moe", layers=6, experts=4, mlp_only_layers=[0], layer_types=kinds)
        launch = self.cut(folder, "--dtype", "float16")
        self.assertEqual(self.overrides, {"num_hidden_layers": 2, "layer_types": kinds[:2]})
        self.assertEqual(self.answer(launch, folder, "--dtype", "float16"), "yes")
        self.assertEqual(self.answer(launch, folder), "unknown")
        row = self.ask(launch, "--dtype", "float16", model=folder)
        self.assertEqual((row["standing"], row["kv"]), ("calibration-required", None))

    def test_the_cut_reaches_quantized_experts_and_attention_inside_a_text_config(self):
        text = {"num_hidden_layers": 8, "num_experts": 4, "layer_types": ["linear_attention", "full_attention"] * 4}
        self.file("hybrid/config.json", {"text_config": text})
        self.cut("hybrid", "--hf-overrides", '{"text_config": {"top_k": 1}}')
        cut = {"top_k": 1, "num_hidden_layers": 2, "layer_types": text["layer_types"][:2]}
        self.assertEqual(self.overrides, {"text_config": cut})
        ignored = {"quant_method": "modelopt", "quant_algo": "NVFP4", "ignore": ["model.layers.0*", "model.layers.1.*"]}
        self.cut(self.model("late", layers=4, experts=4, quantization_config=ignored))
        self.assertEqual(self.overrides, {"num_hidden_layers": 3})

    def test_only_a_failure_of_the_experts_kernel_is_a_no(self):
        folder = self.model("moe", experts=4)
        for acts in ("start:architecture", "sized:oom"):
            self.assertEqual(self.answer(self.cut(folder, acts=acts, exit=10), folder), "unknown")
        launch = self.cut(folder, acts="start:kernel", exit=20)
        self.assertEqual(self.ask(launch, model=folder)["standing"], "measured-incompatible")

    def test_a_dense_model_has_nothing_to_try(self):
        self.fails("layer", self.folder, "--engine", program="loadline-load", saying="no routed experts")
