"""`check` as a command: its spellings, files, exit codes and usage errors."""

from harness import Case, codes, question

LLAMA_8B = {
    "layers": 32,
    "hidden": 4096,
    "heads": 32,
    "kv_heads": 8,
    "width": 14336,
    "vocabulary": 128256,
    "max_position_embeddings": 131072,
}
STOCK = "--runtime", "vllm@0.19.0"


class Check(Case):
    def setUp(self):
        super().setUp()
        self.model(**LLAMA_8B)

    def test_every_way_of_asking_gives_one_answer(self):
        flags = ["-tp", "2", "--max-model-len", "8K", "--kv-cache-dtype", "fp8"]
        self.file("serve.yaml", "model: model\ntensor_parallel_size: 4\nmax-model-len: 8192\nkv-cache-dtype: fp8\n")
        self.file("sub/serve.yaml", "tensor-parallel-size: 2\nmax-model-len: 8K\nkv-cache-dtype: fp8\n")
        rows = [{"args": flags}, {"args": "--config serve.yaml"}, {"command": f"vllm serve ../model {' '.join(flags)}"}]
        self.file(
            "sub/rows.yaml", {"defaults": {"model": "../model", "on": "2xl4", "runtime": STOCK[1]}, "deployments": rows}
        )
        first, *others = [
            self.check("model", "--on", "2xl4", *STOCK, *flags),
            self.check("--on", "2xl4", *STOCK, "--", "vllm", "serve", "model", *flags, "--port", "80"),
            self.check("--on", "2xl4", *STOCK, "--", "vllm serve -tp 2 --config serve.yaml"),
            *self.json("check", "--file", "sub/rows.yaml", exit=10)["rows"],
        ]
        self.assertEqual((first["subject"]["context"], first["cache"]["bytes_per_token"]), (8192, 32768))
        for row in others:
            self.assertEqual(
                [row[key] for key in ("placement", "cache", "screen")],
                [first[key] for key in ("placement", "cache", "screen")],
            )

    def test_variables_and_overrides_change_a_law(self):
        long, allow = ["--on", "h200", *STOCK], "VLLM_ALLOW_LONG_MAX_MODEL_LEN=1"
        serve = ["vllm", "serve", "model", "--max-model-len", "200k"]
        self.assertEqual(codes(self.check(*long, "--", *serve)["causes"]), ["context-above-model-limit"])
        self.assertEqual(self.check(*long, "--", allow, *serve)["causes"], [])
        self.assertEqual(self.check(*long, "--env", allow, "--", *serve)["causes"], [])
        self.assertEqual(
            self.check(*long, "--", *serve, "--hf-overrides", '{"max_position_embeddings": 262144}')["causes"], []
        )
        rows = [{"on": "h200", "command": serve, "env": {"VLLM_ALLOW_LONG_MAX_MODEL_LEN": 1}}]
        self.assertEqual(self.check("--file", self.file("rows.yaml", {"deployments": rows}))["causes"], [])

    def test_a_pasted_command_is_judged_as_it_would_run(self):
        for command in (
            ["vllm", "serve", "model"],
            ["bash", "-c", "vllm serve model"],
            ["docker", "run", "--runtime", "nvidia", "-e", "A=1", "vllm/vllm-openai:v0.19.0", "--model", "model"],
        ):
            row = self.check("--on", "3xh200", *STOCK, "--", *command)
            self.assertEqual(
                (row["subject"]["tp"], row["causes"], codes(row["warnings"])[0]), (1, [], "devices-unused")
            )
        self.fails("check", "--on", "t4", "--", "vllm", "serve", "model", "--json", saying="put --json before", exit=2)

    def test_the_launch_that_is_owed_is_the_one_that_was_judged(self):
        flags = ["--download-dir", "/my dir", "--served-model-name", "a", "b", "-cc.pass_config.fuse", "true"]
        owed = question(self.check("model", "--on", "2x2xh200", *STOCK, *flags), "engine-serves")["settle_with"]
        self.assertIn("-tp 4 --download-dir '/my dir' --served-model-name a b --", owed)
        self.assertTrue(owed.endswith(".pass_config.fuse true --nnodes 2 --master-addr HEAD_ADDRESS"))

    def test_hidden_devices_fail_a_refusal_gate(self):
        gate = "check", "model", "--on", "2xh200", "--fail-on", "refusal", "--env"
        self.run_program(*gate, "CUDA_VISIBLE_DEVICES=0,1", exit=0)
        self.run_program(*gate, "CUDA_VISIBLE_DEVICES=0", exit=10)

    def test_secrets_are_never_printed(self):
        names = ("HF_TOKEN", "DB_PASS", "VLLM_API_KEYS", "VLLM_REDIS_PASSWORD")
        command = " ".join(f"{name}=sesame" for name in names)
        command += " HF_ENDPOINT=https://me:sesame@hub OTEL_HEADERS=Authorization=sesame vllm serve model"
        command += """ --api-key sesame --hf-token sesame --model-loader-extra-config '{"s3_secret": "sesame"}'"""
        for form in ([], ["--json"]):
            self.assertNotIn("sesame", self.run_program("check", *form, "--on", "h200", "--", command, exit=10).stdout)

    def test_a_refusal_gate_also_fails_on_an_advisory_law(self):
        gate = "check", "model", "--fail-on", "refusal"
        self.run_program(*gate, "--on", "h200", "--runtime", "vllm@0.19.0+patched", exit=0)
        self.run_program(*gate, "--on", "3xh200", "--runtime", "vllm@0.19.0+patched", exit=10)
        self.run_program(*gate, "--on", "3xh200", *STOCK, exit=21)

    def test_laws_bind_a_recorded_runtime_only_by_a_printed_assumption(self):
        self.json(
            "add",
            "facts",
            self.file("f.json", {"runtimes": [{"name": "prod", "image_config": "a" * 64, "version": "0.19.0"}]}),
        )
        claimed = self.check("model", "--on", "3xh200", "--runtime", "prod")
        self.assertEqual((claimed["causes"], claimed["placement"]["binding"]), ([], False))
        self.assertIn("split-indivisible", codes(claimed["warnings"]))
        assumed = self.check("model", "--on", "3xh200", "--runtime", "prod", "--assume", STOCK[1])
        self.assertIn("split-indivisible", codes(assumed["causes"]))
        self.assertIn("--assume", assumed["assumptions"][0])

    def test_a_reported_capacity_moves_the_screen_and_never_refuses(self):
        self.json("add", "facts", self.file("f.json", {"devices": [{"device": "h200", "capacity": "10 GiB"}]}))
        row = self.check("model", "--on", "h200", *STOCK)
        self.assertEqual(
            (row["screen"]["advisory"], row["screen"]["strength"], row["causes"]), ("payload-over", "reported", [])
        )

    def test_one_hosts_part_of_a_larger_launch_is_not_too_few_devices(self):
        self.assertEqual(codes(self.check("model", "--on", "4xh200", "-tp", "8")["causes"]), ["too-few-devices"])
        self.assertEqual(self.check("model", "--on", "4xh200", "-tp", "8", "--nnodes", "2")["causes"], [])
        self.assertEqual(
            self.check("model", "--on", "4xh200", "-dp", "8", "--data-parallel-size-local", "4")["causes"], []
        )

    def test_a_verdict_names_what_it_depends_on(self):
        ask = "check", "model", "--on", "h200", "--at", "2030-01-01"
        first = self.json(*ask, exit=10)
        self.assertEqual(self.json(*ask, exit=10), first)
        self.assertEqual((first["basis"]["at"], first["basis"]["policy"]), ("2030-01-01T00:00:00.000Z", None))
        self.json("add", "facts", self.file("f.json", {"devices": [{"device": "t4", "capacity": "15 GiB"}]}))
        self.assertEqual(self.json(*ask, exit=10), first)
        self.json("add", "facts", self.file("f.json", {"devices": [{"device": "H200", "capacity": "139 GiB"}]}))
        self.file("loadline.yaml", "keys: []")
        later = self.json(*ask, exit=10)["basis"]
        self.assertTrue(
            later["policy"]
            and later["records"] != first["basis"]["records"]
            and later["rules"] == first["basis"]["rules"]
        )

    def test_wrong_usage_exits_2(self):
        for words, saying in (
            ("", "no command given"),
            ("chekc", "try: check"),
            ("add", "add facts"),
            ("check model", "--on"),
            ("check --on t4", "no model"),
            ("check model --on", "--on needs a value"),
            ("check --on t4 vllm serve model", "goes after --"),
            ("rehearse --on t4", "try: loadline-probe rehearse"),
            ("check model other --on t4", "unexpected argument 'other'"),
            ("check model --on t4 --jsno", "did you mean --json"),
            ("check model --on t4 --max-modle-len 8", "did you mean --max-model-len"),
            ("check model --on t4 --dtype int8", "unknown dtype"),
            ("check model --on t4 --fail-on never", "refusal"),
            ("check model --on t4 --env X", "NAME=VALUE"),
            ("check model --on t4 --at noon", "not a time"),
            ("check model --on t4 --runtime vllm@", "names no version"),
            ("plan model --concurrency 0", "--concurrency"),
            ("census", "needs MODEL"),
        ):
            with self.subTest(words):
                self.fails(*words.split(), saying=saying, exit=2)

    def test_evaluating_nothing_or_a_wrong_file_is_an_error(self):
        good = {"model": "model", "on": "t4"}
        for content, saying in (
            ("# nothing\n", "there is nothing to check"),
            ({"deployments": []}, "there is nothing to check"),
            ({"deployment": [good]}, "unknown key 'deployment'"),
            ({"deployments": [good, {"model": "model"}]}, "deployment 2: no topology"),
            ({"deployments": [good | {"options": {"tensor-paralel-size": 2}}]}, "did you mean --tensor-parallel-size"),
            ({"deployments": [good, good | {"model": "./absent"}]}, "deployment 2: cannot open"),
        ):
            self.fails("check", "--file", self.file("rows.yaml", content), "--fail-on", "refusal", saying=saying)

    def test_every_command_has_help(self):
        listing = self.run_program("--help", exit=0).stdout
        commands = [line[2:16].strip() for line in listing.splitlines() if line.startswith("  ") and line[2] != " "]
        self.assertLessEqual({"check", "plan", "census", "add facts", "list", "show", "import"}, set(commands))
        for command in commands:
            self.assertIn(f"usage: loadline {command}", self.run_program(*command.split(), "--help", exit=0).stdout)
