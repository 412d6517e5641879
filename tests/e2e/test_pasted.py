"""What stands in front of the engine in a pasted command. No command is run."""

from harness import Case, codes

IMAGE = "vllm/vllm-openai:v0.19.0"
ON = ("--on", "2xh100", "--runtime", "vllm@0.19.0")
SET = {"VLLM_A": "1"}


class Pasted(Case):
    def setUp(self):
        super().setUp()
        self.model()

    def row(self, command, *flags):
        return self.check(*ON, *flags, "--", command)

    def refuses(self, command, saying):
        self.fails("check", *ON, "--", command, saying=saying, exit=2)

    def test_a_tag_that_is_not_taken_for_the_runtime_is_pointed_out(self):
        def said(image, *flags):
            row = self.check("--on", "h100", *flags, "--", f"docker run --gpus all {image} --model model")
            return [warning["text"] for warning in row["warnings"] if warning["code"] == "image-not-named"]

        [text] = said(IMAGE)
        self.assertIn("--runtime vllm@0.19.0", text)
        self.assertEqual(said(IMAGE, "--runtime", "vllm@0.19.0"), [])
        self.assertEqual(said("vllm/vllm-openai:latest"), [])
        plan = self.json("plan", "--on", "h100", "--", f"docker run --gpus all {IMAGE} --model model")
        self.assertIn("image-not-named", codes(plan["warnings"]))

    def test_a_command_that_the_shell_replaces_is_an_open_value(self):
        for port in (
            "`free-port`",
            "`cat port`",
            '"`cat port`"',
            "$(shuf -i 1-9 -n 1)",
            "$(cat p | cut -c $((1 + 2)))",
        ):
            for flag in (f"--port {port}", f"--port={port}"):
                with self.subTest(flag):
                    row = self.row(f"vllm serve model {flag} -tp 2")
                    self.assertEqual((codes(row["warnings"]), row["subject"]["tp"]), ([], 2))
        self.assertIn("flag-value-invalid", codes(self.row("vllm serve model --port 80`")["warnings"]))
        self.assertEqual(self.row("vllm serve model --enforce-eager `\n -tp 2 `\n --port 1")["subject"]["tp"], 2)

    def test_no_shell_replaces_a_command_in_a_pods_arguments(self):
        def pod(**container):
            container |= {"name": "c", "image": IMAGE, "resources": {"limits": {"nvidia.com/gpu": 1}}}
            notes = {"loadline/model": str(self.home / "model")}
            content = {"kind": "Pod", "metadata": {"name": "p", "annotations": notes}}
            container["volumeMounts"] = [{"name": "m", "mountPath": "/m"}]
            spec = {"containers": [container], "volumes": [{"name": "m", "hostPath": {"path": "/m"}}]}
            file = self.file("pod.json", content | {"apiVersion": "v1", "spec": spec})
            return self.run_program("check", *ON, "--fail-on", "refusal", "--file", file)

        for port in ("`free-port`", "$(cat port)"):
            with self.subTest(port):
                literal = pod(args=["/m", "--port", port])
                self.assertEqual(literal.returncode, 1)
                self.assertRegex(literal.stdout + literal.stderr, "--port|cat port")
                shell = pod(command=["sh", "-c", f"vllm serve /m --port {port}"])
                self.assertEqual(shell.returncode, 0, shell.stdout + shell.stderr)

    def test_the_engine_gets_the_variables_that_it_would(self):
        self.file("a.env", "# one\nVLLM_A=1\nDB=hunter2\nHF_TOKEN\n")
        self.file("sub/b.sh", "N=1\nexport VLLM_A=$N DB=hunter2\n")
        self.file("venv/bin/activate", "echo '\n")
        for front, env in (
            ("docker run --env-file a.env", SET),
            ("cd sub && docker run --rm -e VLLM_A=2 --env-file=../a.env", {"VLLM_A": "2"}),
            ("docker run --env=VLLM_A=1 -e HF_TOKEN --gpus all", SET),
            ("docker run --user $(id -u):$(id -g) -ieVLLM_A=1", SET),
            ("VLLM_A=1 docker run", {}),
            (f"docker pull {IMAGE}\nVLLM_A=1 docker run -e VLLM_A", SET),
            ("source sub/b.sh && vllm serve", SET),
            ("VLLM_A=1 VLLM_B='x y' nohup /opt/bin/vllm serve", SET | {"VLLM_B": "x y"}),
            ("cd sub; . ./b.sh; cd ..; vllm serve", SET),
            ("source a.env && vllm serve", {}),
            ("set -a\nsource a.env\nvllm serve", SET),
            ("source venv/bin/activate && conda activate x && VLLM_A=1 vllm serve", SET),
            ("VLLM_A=1 python prepare.py && vllm serve", {}),
            ("VLLM_A=1 sudo vllm serve", {}),
            ("VLLM_A=1 \\\r\n  sudo -E vllm serve", SET),
            ('$env:VLLM_A="1"\nvllm serve', SET),
        ):
            with self.subTest(front):
                command = f"{front} model" if front.endswith("serve") else f"{front} {IMAGE} --model model"
                self.assertEqual(self.row(command)["subject"]["env"], env)

    def test_what_cannot_be_followed_says_what_to_give(self):
        bare = f"docker run -e VLLM_A {IMAGE} model"
        for command, saying in (
            (bare, "--env VLLM_A=VALUE"),
            ("VLLM_A=$B vllm serve model", "--env VLLM_A=VALUE"),
            (f"docker run --env-file none.env {IMAGE} model", "--env-file none.env"),
            ("source none.sh && vllm serve model", "variables from none.sh"),
            ("export $(cat a.env | xargs) && vllm serve model", "with --env"),
            ("uv run --env-file a.env vllm serve model", "--env-file does"),
            ("cd $DIR && vllm serve ./model", "only your shell knows; give MODEL"),
            ("cd none && vllm serve model", "none/model"),
            (f"docker run -v weights:/m {IMAGE} /m", "--mount /m=MODEL"),
        ):
            with self.subTest(command):
                self.refuses(command, saying)
        self.assertEqual(self.row(bare, "--env", "VLLM_A=1")["subject"]["env"], SET)
        rows = {"deployments": [{"command": bare, "env": SET}]}
        self.assertEqual(self.check(*ON, "--file", self.file("rows.yaml", rows))["subject"]["env"], SET)

    def test_paths_are_those_that_the_engine_would_see(self):
        self.model("big/model")
        self.file("big/c.yaml", {"max-num-seqs": 7})
        big = str(self.home / "big/model")
        for command, *flags in (
            ["cd big && vllm serve ./model --config c.yaml"],
            ["true;cd big&&vllm serve model --config c.yaml;echo done"],
            ["bash -c 'cd big; exec vllm serve model --config c.yaml'"],
            [f"docker run -v $PWD/big:/m:ro {IMAGE} --model /m/model --config /m/c.yaml"],
            [f"docker run -v {big}:{big} {IMAGE} {big} --max-num-seqs 7"],
            [f"docker run --mount type=bind,src=$(pwd)/big,dst=/m -w /m {IMAGE} model --config c.yaml"],
            [f"docker run -v ./big:/m --entrypoint sh {IMAGE} -c 'cd /m && vllm serve model --config c.yaml'"],
            [f"docker run {IMAGE} /m --max-num-seqs 7", "--mount", "/m=big/model"],
            ["cd $DIR && vllm serve . --max-num-seqs 7", big],
        ):
            with self.subTest(command):
                subject = self.row(command, *flags)["subject"]
                self.assertEqual((subject["checkpoint"]["name"], subject["options"]["max-num-seqs"]), (big, "7"))
        rows = self.file("big/rows.yaml", {"deployments": [{"command": "cd model\nvllm serve ."}]})
        self.assertEqual(self.check(*ON, "--file", rows)["subject"]["checkpoint"]["name"], big)

    def test_a_container_has_only_the_gpus_that_it_is_given(self):
        for options, code in (
            ("--gpus 1", 10),
            ("--gpus device=0", 10),
            ("--device nvidia.com/gpu=1", 10),
            ("--runtime nvidia -e NVIDIA_VISIBLE_DEVICES=0", 10),
            ("--gpus=2", 0),
            ("--gpus '\"device=0,1\"'", 0),
            ("--gpus all,capabilities=compute", 0),
        ):
            command = f"docker run {options} {IMAGE} model -tp 2"
            self.run_program("check", *ON, "--fail-on", "refusal", "--", command, exit=code)

    def test_punctuation_in_a_quoted_value_is_meant(self):
        folder, template = "./a \N{EN DASH} copy", "{% if a -%}You\N{RIGHT SINGLE QUOTATION MARK}re{% endif %}"
        self.model(folder)
        options = self.row(f"vllm serve '{folder}' --chat-template '{template}'")["subject"]["options"]
        self.assertEqual((options["model"], options["chat-template"]), (folder, template))
        self.refuses("vllm serve model '\N{EN DASH}dtype half'", "type --dtype half")

    def test_a_switch_that_once_took_a_value_only_warns(self):
        for said, meant in (("=False", "false"), (" false", "false"), (" True", "true")):
            row = self.row(f"vllm serve --enable-chunked-prefill{said} model")
            self.assertEqual(row["subject"]["options"], {"enable-chunked-prefill": meant, "model": "model"})
            self.assertIn("flag-absent", codes(each for each in row["warnings"] if each["would_refuse"]))

    def test_llama_cpp_may_take_its_model_from_a_variable(self):
        for command in (
            "LLAMA_ARG_MODEL=model llama-server",
            "LLAMA_ARG_MODEL=other llama-server -m model",
            "docker run -v ./model:/m -e LLAMA_ARG_MODEL=/m ggml-org/llama.cpp:server",
        ):
            subject = self.check("--on", "h100", "--", command)["subject"]
            self.assertEqual(subject["checkpoint"]["name"], str(self.home / "model"))
