"""What launch records do to a standing. They are written by hand here; test_launch.py has the supervisor's own."""

import hashlib
import json
import os
import shutil

from harness import GIB, codes, question
from mock_hub import MockHub
from signing import IMAGE, SigningCase

FILES, OTHER = "f" * 64, "0" * 64
H100 = {"vendor": "nvidia", "name": "NVIDIA H100 80GB HBM3", "capability": "9.0", "total_bytes": "85017493504"}
H100 |= {"mig": "off"}
OUT_OF_MEMORY = {"kind": "out-of-memory", "detail": "CUDA out of memory"}


def memory(low, tokens, **more):
    return {"kv_bytes": {"low": str(low), "high": str(low + 1000)}, "kv_tokens": str(tokens)} | more


def alter(folder):
    """Other weights under the same header, with the modification time put back."""
    shard = next(folder.glob("*.safetensors"))
    before = shard.stat()
    with shard.open("r+b") as file:
        file.seek(-1, os.SEEK_END)
        file.write(b"\1")
    os.utime(shard, ns=(before.st_atime_ns, before.st_mtime_ns))
    return shard.name


class LaunchCase(SigningCase):
    def setUp(self):
        super().setUp()
        self.folder = self.model()
        self.json("seal", self.folder)

    def mint(self, kind, producer, /, **predicate):
        path = self.bundle(kind, producer, **predicate)
        self.trust("probe")
        return self.json("import", path)["records"][0]["id"]

    def launch(self, outcome="served", result=None, folder=None, **changes):
        folder = folder or self.folder
        layout = self.check(folder, "--on", "t4")["subject"]["checkpoint"]["layout"]
        shards = sorted(hashlib.sha256(path.read_bytes()).hexdigest() for path in folder.glob("*.safetensors"))
        listing = f"layout {layout}\n" + "".join(f"shard {digest}\n" for digest in shards)
        fields = {
            "outcome": outcome,
            "result": {"context": "4096", "ranks": [memory(60 * GIB, 90000)]} if result is None else result,
            "run": "first",
            "machine": "head",
            "engine": "vllm",
            "runtime": {"installed_files": FILES, "version": "0.19.0"},
            "devices": [H100],
            "model": "/models/x",
            "layout": layout,
            "content": hashlib.sha256(listing.encode()).hexdigest(),
        } | dict.fromkeys(("tp", "pp", "dp"), int(outcome != "worker"))
        return self.mint("engine-launch", "loadline-load", **fields | changes)

    def ask(self, *flags, on="h100", runtime=FILES, model=None):
        return self.check(model or self.folder, "--on", on, *(["--runtime", runtime] if runtime else []), *flags)

    def assert_owed(self, row, difference=None):
        self.assertEqual((row["standing"], row["kv"]), ("calibration-required", None))
        if difference:
            self.assertIn(difference, "; ".join(row["launches"][0]["differences"]))

    def assert_admitted(self, row):
        self.assertEqual(row["standing"], "admitted", row["launches"])


class Subjects(LaunchCase):
    def test_a_served_launch_admits_and_fills_kv_until_it_is_retracted(self):
        launch = self.launch()
        row = self.ask()
        self.assert_admitted(row)
        self.assertEqual((row["kv"]["bytes"], row["kv"]["tokens"], row["kv"]["evidence"]), (60 * GIB, 90000, [launch]))
        self.assertEqual([each["settle_with"] for each in row["questions"] if each["decisive"]], [None, None])
        text = self.run_program("check", self.folder, "--on", "h100", "--runtime", FILES, "--verbose", exit=0).stdout
        self.assertRegex(text, r"(?s)^ADMITTED: starts.*60\.00 GiB, 90,000 tokens")
        self.launch("worker", {})  # keeps the runtime known
        self.json("retract", launch)
        self.assert_owed(self.ask())

    def test_inert_options_aliases_and_defaults_are_the_same_subject(self):
        self.launch(flags=["port=8001", "max-num-batched-tokens=2048", "dtype=float16"], env=["VLLM_LOGGING_LEVEL=X"])
        same = ("--max-num-batched-tokens", "2K", "--dtype", "half")
        for more in (
            "--served-model-name x --port 9 --api-key secret",
            "--kv-cache-dtype auto --no-enforce-eager -tp 1 --env HF_HOME=/x",
            "--max-model-len 4K",
            "--gpu-memory-utilization 0.90 --assume vllm@0.19.0",
        ):
            self.assert_admitted(self.ask(*same, *more.split()))
        self.assert_admitted(self.ask(*same, "-tp", "1", on="8xh100"))

    def test_a_default_that_only_an_advisory_law_gives_admits_nothing(self):
        self.launch(flags=["gpu-memory-utilization=0.9", "max-model-len=4096"])
        self.assert_owed(self.ask("--max-model-len", "4096"), "--gpu-memory-utilization 0.9")
        self.assert_owed(self.ask("--gpu-memory-utilization", "0.9"), "--max-model-len 4096")
        self.assert_admitted(self.ask("--assume", "vllm@0.19.0"))
        self.assert_owed(self.ask("--assume", "vllm@0.35.0"), "--gpu-memory-utilization 0.9")

    def test_any_other_option_is_another_subject(self):
        self.launch(flags=["enforce-eager=true"], env=["VLLM_ATTENTION_BACKEND=FLASHINFER"])
        eager, backend = ["--enforce-eager"], ["--env", "VLLM_ATTENTION_BACKEND=FLASHINFER"]
        self.assert_admitted(self.ask(*eager, *backend))
        self.assert_owed(self.ask(*eager), "VLLM_ATTENTION_BACKEND=FLASHINFER")
        self.assert_owed(self.ask(*backend), "--enforce-eager")
        for more in ("--max-model-len 2048", "--kv-cache-dtype fp8", "--gpu-memory-utilization 0.5"):
            self.assert_owed(self.ask(*eager, *backend, *more.split()), f"no {more.split()[0]}")
        self.assert_owed(self.ask(*backend, "--", "vllm", "serve", "x", *eager, "--unheard-of"), "no --unheard-of")
        self.assert_owed(self.ask(*eager, *backend, "--env", "VLLM_UNHEARD_OF=1"), "no VLLM_UNHEARD_OF")

    def test_what_only_looks_inert_or_secret_counts(self):
        def transfer(role, password):
            return json.dumps({"kv_role": role, "extra": {"password": password}}, separators=",:", sort_keys=True)

        self.launch(flags=["long-prefill-token-threshold=64", "kv-transfer-config=" + transfer("kv_both", "[removed]")])
        same = ("--long-prefill-token-threshold", "64", "--kv-transfer-config", transfer("kv_both", "hunter2"))
        self.assert_admitted(self.ask(*same))
        self.assert_owed(self.ask(*same, "--reasoning-parser", "absent"), "no --reasoning-parser")
        self.assert_owed(self.ask(*same, "--long-prefill-token-threshold", "65"), "threshold 64")
        row = self.ask(*same, "--kv-transfer-config", transfer("kv_consumer", "hunter2"))
        self.assert_owed(row, "kv_both")
        self.assertRegex(question(row, "engine-serves")["settle_with"], "threshold 64 .*kv_consumer")
        self.assertNotIn("hunter2", json.dumps(row))
        self.launch(engine="sglang")
        for name, standing in (("SGLANG_LOG_MS", "admitted"), ("SGLANG_LOGITS_CHUNK", "calibration-required")):
            self.assertEqual(self.ask("--", f"{name}=1", "sglang", "serve")["standing"], standing)

    def test_a_false_that_vllm_may_drop_from_a_config_file_is_not_the_flag(self):
        self.launch(flags=["enable-prefix-caching=false"])
        harmless = self.file("harmless.yaml", "enforce-eager: false\nno-enable-prefix-caching: true\n")
        self.assert_admitted(self.ask("--config", harmless))
        row = self.ask("--config", self.file("doubtful.yaml", "enable-prefix-caching: false\n"))
        self.assert_owed(row, "--enable-prefix-caching false")
        self.assertRegex(question(row, "engine-serves")["settle_with"], "model --config FILE$")

    def test_the_verdict_says_which_files_were_compared_by_name_alone(self):
        self.launch(flags=["tokenizer=org/other"])
        row = self.ask("--tokenizer", "org/other")
        self.assert_admitted(row)
        self.assertIn("--tokenizer are those of the launch", " ".join(row["assumptions"]))

    def test_a_copy_needs_the_tokenizer_that_the_launch_had(self):
        self.launch(companions=[{"name": "merges.txt", "size": "3"}, {"name": "convert.py", "size": "1"}])
        self.assert_owed(self.ask(), "a merges.txt, which this copy lacks")
        self.file("model/merges.txt", "a")
        self.assert_owed(self.ask(), "another merges.txt")
        self.file("model/merges.txt", "a b")
        self.assert_admitted(self.ask())

    def test_a_launch_among_other_files_than_the_images_does_not_admit_the_image(self):
        self.launch(runtime={"installed_files": OTHER, "image_config": IMAGE})
        self.assert_admitted(self.ask(runtime=IMAGE))
        probed = {"installed_files": FILES, "image_config": IMAGE, "version": "0.19.0"}
        self.mint("runtime-reading", "loadline-probe", subject=IMAGE, form="identity", output=OTHER, **probed)
        self.assert_owed(self.ask(runtime=IMAGE), "other installed files")
        self.launch(runtime=probed)
        self.assert_admitted(self.ask(runtime=IMAGE))

    def test_other_devices_and_ranks_inherit_nothing(self):
        self.launch()
        self.assert_owed(self.ask(on="h200"), "NVIDIA H100")
        self.assert_owed(self.ask(on="2xh100"), "tp 1")
        self.launch(devices=[H100 | {"mig": "on"}], flags=["block-size=32"])
        self.launch(devices=[H100 | {"total_bytes": str(40 * GIB)}], flags=["block-size=32"])
        self.assert_owed(self.ask("--block-size", "32"))

    def test_a_probed_host_needs_the_very_capacity_and_not_the_name(self):
        self.launch()
        for name, total in (("twin", H100["total_bytes"]), ("smaller", "85017493503")):
            gpu = H100 | {"uuid": name, "total_bytes": total}
            self.mint("device", "loadline-probe", name=name, gpus=[gpu])
        self.assert_admitted(self.ask(on="twin"))
        self.assert_owed(self.ask(on="smaller"), "85,017,493,504 bytes")

    def test_only_the_launched_installation_is_admitted_and_it_is_named(self):
        self.launch()
        self.launch("worker", {}, runtime={"installed_files": FILES, "image_config": IMAGE})
        for runtime in (None, "vllm@0.19.0", IMAGE):
            self.assert_owed(self.ask(runtime=runtime), f"--runtime {FILES[:12]}")
        self.assertEqual(self.ask(runtime="vllm@0.19.0")["installations"], [FILES])
        command = question(self.ask(runtime=IMAGE), "engine-serves")["settle_with"]
        self.assertRegex(command, rf"^docker run .* -v {self.folder}:.* sha256:{IMAGE} engine --image-config sha256:")

    def test_content_is_the_shards_and_not_the_layout_or_the_path(self):
        self.launch()
        copy = shutil.copytree(self.folder, self.home / "copy")
        row = self.ask(model=copy)
        self.assert_owed(row, "digests are unknown")
        text = self.run_program("check", copy, "--on", "h100", "--runtime", FILES).stdout
        self.assertIn("`loadline seal` would tell", " ".join(text.split()))
        self.run_program(*question(row, "engine-serves")["settle_with"].split()[1:], exit=0)
        self.assert_admitted(self.ask(model=copy))
        alter(copy)
        self.assert_owed(self.ask(model=copy), "digests are unknown")
        self.json("seal", copy)
        self.assert_owed(self.ask(model=copy), "other weights")

    def test_content_covers_what_an_engine_may_load_in_place_of_the_shards(self):
        self.launch()
        seen = {self.json("seal", self.folder)["content"]}
        for text in "ab":
            for name in ("consolidated.safetensors", "params.json", "adapter_model.safetensors"):
                self.file(f"model/{name}", text)
                self.assert_owed(self.ask(), "digests are unknown")
                self.fails("seal", self.folder, "--check", saying=name)
                seen.add(self.json("seal", self.folder)["content"])
        self.assertEqual(len(seen), 7)
        self.assert_owed(self.ask(), "other weights")

    def test_a_folder_meets_the_hub_revision_with_the_same_files(self):
        self.launch()
        tuned = shutil.copytree(self.folder, self.home / "tuned")
        alter(tuned)
        hub = MockHub(self)
        hub.publish(self.folder)
        hub.publish(tuned, "tuned")
        self.assert_admitted(self.ask(model="org/tiny"))
        self.assert_owed(self.ask(model="org/tiny@tuned"), "other weights")

    def test_another_engine_on_a_processor(self):
        cpu = {"name": "A processor", "total_bytes": str(8 * GIB)}
        command = ["--on", "cpu", "--runtime", FILES, "--", "./llama-server", "-m", self.folder]
        device = cpu | {"vendor": "cpu", "mig": "off"}
        self.launch(engine="llama.cpp", devices=[device], flags=["ctx-size=4096", "port=1", "-xx=true"])
        self.assertIn("device --cpu", self.check(*command)["unmodeled"][0]["settle_with"])
        self.mint("device", "loadline-probe", name="cpu", gpus=[], cpu=cpu)
        self.assert_admitted(self.check(*command, "-c", "4096", "-xx", "--alias", "x"))
        row = self.check(*command, "-c", "512", "-xx")
        self.assert_owed(row, "--ctx-size 4096")
        expected = f"loadline-load engine -- ./llama-server --model {self.folder} --ctx-size 512 -xx"
        self.assertEqual(question(row, "engine-serves")["settle_with"], expected)
        self.assert_owed(self.ask(on="cpu"), "the engine llama.cpp")
        self.fails("check", *command, "--ctx-size=4096", saying="as the next word", exit=2)
        done = self.run_program("check", *command, "-c", "4096", "-xx", env={"LLAMA_ARG_N_PARALLEL": 4}, exit=0)
        self.assertIn("this shell sets LLAMA_ARG_N_PARALLEL", done.stderr)
        slots = {"engine": "llama.cpp", "devices": [device], "env": ["LLAMA_ARG_N_PARALLEL=4"]}
        self.launch(result={"context": "1024", "ranks": []}, flags=["ctx-size=4096"], **slots)
        self.assert_admitted(self.check("--env", "LLAMA_ARG_N_PARALLEL=4", *command, "-c", "4096"))

    def test_a_host_is_not_refused_for_gpus_that_were_hidden_from_its_probe(self):
        gpus = [H100 | {"uuid": "x"}]
        self.mint("device", "loadline-probe", name="whole", gpus=gpus)
        self.mint("device", "loadline-probe", name="masked", gpus=gpus, visible_devices="3")
        self.assertEqual(codes(self.ask("-tp", "2", on="whole", runtime=None)["causes"]), ["too-few-devices"])
        row = self.ask("-tp", "2", on="masked", runtime=None)
        self.assertEqual((row["causes"], "too-few-devices" in codes(row["warnings"])), ([], True))
        self.assertIn("the host masked?", self.ask(on="Masked", runtime=None)["unmodeled"][0]["text"])

    def test_a_gate_does_not_pass_a_runtime_without_the_engine(self):
        self.launch("worker", {}, runtime={"installed_files": FILES})
        command = ["check", self.folder, "--on", "h100", "--runtime", FILES, "--fail-on", "refusal"]
        self.assertIn("No vLLM was found", self.run_program(*command, exit=10).stdout)
        self.run_program(*command, "--", "python3", "-m", "sglang.launch_server", "--tp", "1", exit=0)

    def test_the_laws_of_the_cuda_build_refuse_nothing_on_a_processor(self):
        self.mint("device", "loadline-probe", name="cpu", gpus=[], cpu={"name": "x", "total_bytes": "1000"})
        self.assert_owed(self.ask("-tp", "2", on="cpu", runtime="vllm@0.19.0"))


class Outcomes(LaunchCase):
    def test_only_the_subjects_own_failure_rules_it_out(self):
        self.launch("inconclusive", {"kind": "port-in-use"})
        row = self.ask()
        self.assert_owed(row)
        self.assertIn("port-in-use", question(row, "engine-serves")["detail"])
        self.launch("failed", OUT_OF_MEMORY)
        self.assertEqual([self.ask()[key] for key in ("standing", "kv")], ["measured-incompatible", None])
        self.assert_owed(self.ask("--max-model-len", "1024"))

    def test_a_failure_and_a_success_conflict_until_one_is_retracted(self):
        failed, served = self.launch("failed", OUT_OF_MEMORY), self.launch()
        row = self.ask()
        self.assert_owed(row)
        asked = question(row, "engine-serves")
        self.assertEqual((asked["answer"], asked["evidence"]), ("conflict", sorted([failed, served])))
        self.assertIn(f"launch {failed[:12]} did not (out-of-memory", asked["detail"])
        self.json("retract", failed)
        self.assert_admitted(self.ask())

    def test_the_context_that_is_held_counts_and_not_the_one_asked_for(self):
        for asked, result, standing in (
            (1000, {"context": "999"}, "measured-incompatible"),
            (2000, {}, "calibration-required"),
            (3000, {"context": "3000"}, "admitted"),
        ):
            self.launch(result=result | {"ranks": []}, flags=[f"max-model-len={asked}"])
            row = self.ask("--max-model-len", asked)
            self.assertEqual((row["standing"], row["kv"]), (standing, None))

    def test_kv_is_the_least_of_the_ranks_and_never_their_sum(self):
        ranks = [memory(7 * GIB, 700, rank="TP0"), memory(5 * GIB, 500, rank="TP1")]
        self.launch(result={"context": "4096", "ranks": ranks}, devices=[H100, H100], tp=2)
        kv = self.ask(on="2xh100")["kv"]
        self.assertEqual((kv["bytes"], kv["bytes_high"], kv["tokens"]), (5 * GIB, 5 * GIB + 1000, 500))
        self.assertEqual([(rank["rank"], rank["tokens"]) for rank in kv["ranks"]], [("TP0", 700), ("TP1", 500)])

    def test_a_served_launch_turns_a_cited_cause_into_a_contradiction(self):
        flags, context = ["--assume", "vllm@0.19.0", "--max-model-len", "9999"], {"context": "9999", "ranks": []}
        self.launch("worker", {})
        self.assertEqual(codes(self.ask(*flags)["causes"]), ["context-above-model-limit"])
        self.launch(result=context, flags=["max-model-len=9999"])
        for row in (self.ask(*flags), self.ask(*flags[2:])):
            self.assert_admitted(row)
            self.assertEqual((row["causes"], codes(row["warnings"]).count("contradicted")), ([], 1))

    def test_a_probes_no_and_a_served_launch_conflict(self):
        self.launch()
        reading = {"form": "reading", "question": "architecture-registered", "answer": "no", "of": "LlamaForCausalLM"}
        self.mint("runtime-reading", "loadline-probe", subject=FILES, installed_files=FILES, output=OTHER, **reading)
        row = self.ask()
        self.assertEqual(row["standing"], "calibration-required")
        self.assertEqual(question(row, "architecture-registered")["answer"], "conflict")

    def test_a_cut_down_launch_answers_the_expert_path_and_nothing_else(self):
        self.folder = self.model("sparse", experts=4)
        self.json("seal", self.folder)
        shapes = question(self.ask(runtime=None), "expert-kernel-path")["of"]
        reading = {"question": "expert-kernel-path", "answer": "yes", "of": shapes, "installed_files": FILES}
        reading |= {"vendor": "nvidia", "capability": "9.0"}
        self.launch("cut-down", reading)
        row = self.ask()
        self.assert_owed(row)
        self.assertEqual(question(row, "expert-kernel-path")["answer"], "yes")
        self.assertEqual(question(self.ask(on="2xh100"), "expert-kernel-path")["answer"], "unknown")
        with self.assertRaisesRegex(AssertionError, "answers only expert-kernel-path"):
            self.launch("cut-down", reading | {"question": "engine-serves"})

    def test_other_hosts_are_owed_until_their_workers_match(self):
        self.launch(devices=[H100], pp=2)
        self.assert_owed(self.ask("-pp", "2", on="2xh100"), "1 rank on a host")
        for unlike in (
            {"run": "second", "machine": "b"},
            {},
            {"machine": "c", "runtime": {"installed_files": OTHER}},
            {"machine": "d", "content": OTHER},
            {"machine": "e", "devices": [H100 | {"capability": "8.0"}]},
            {"machine": "g", "tp": 2, "pp": 1, "dp": 1},
            {"machine": "f", "observed_at": "2025-12-01T00:00:00Z"},
        ):
            self.launch("worker", {}, **unlike)
        row = self.ask("-pp", "2", on="2x1xh100")
        self.assert_owed(row)
        self.assertRegex(question(row, "engine-serves")["settle_with"], "^loadline-load rank --run first ")
        worker = self.launch("worker", {}, machine="b", content=None)
        row = self.ask("-pp", "2", on="2x1xh100")
        self.assertIn("was given no MODEL", " ".join(row["assumptions"]))
        self.assert_admitted(row)
        self.assertIn(worker, question(row, "engine-serves")["evidence"])


class Seals(LaunchCase):
    def test_a_check_hashes_only_after_drift_and_names_what_differs(self):
        first = self.json("seal", self.folder, "--check")
        self.assertFalse(first["hashed"])
        self.assertTrue(self.json("seal", self.folder, "--check", "--full")["hashed"])
        (self.folder / "model.safetensors").touch()
        touched = self.json("seal", self.folder, "--check")
        self.assertEqual((touched["hashed"], touched["content"]), (True, first["content"]))
        self.assertFalse(self.json("seal", self.folder, "--check")["hashed"])
        name = alter(self.folder)
        for _ in range(2):
            self.fails("seal", self.folder, "--check", saying=f"{name} differs")
        self.assertIn(first["id"], [record["id"] for record in self.records("shard-seal")])

    def test_a_changed_config_or_no_seal_fails_the_check(self):
        config = self.folder / "config.json"
        config.write_text(config.read_text().replace("4096", "8192"))
        self.fails("seal", self.folder, "--check", saying="the config differs")
        self.fails("seal", self.model("other"), "--check", saying="has no seal")
        self.fails("seal", "org/tiny", saying="org/tiny")

    def test_a_cached_snapshot_is_held_to_the_hubs_digests(self):
        commit = MockHub(self).publish(self.folder)
        self.json("census", "org/tiny")
        snapshot = shutil.copytree(self.folder, self.home / f"models--org--tiny/snapshots/{commit}")
        self.assertEqual(self.json("seal", snapshot)["equal_to_hub"], 1)
        alter(snapshot)
        self.fails("seal", snapshot, saying="is not the file that the Hub has")
