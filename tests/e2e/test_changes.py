"""A container that changes its model's files or its image's code is not the subject that a launch measured."""

import json

from harness import codes
from test_admission import FILES, H100, LaunchCase
from test_deployed import MOUNT, deployment, script, stream, thing, variables

DIGEST = "b" * 64
IMAGE = f"vllm/vllm-openai@sha256:{DIGEST}"
ADMITTED, ERROR, NOT_ADMITTED = 0, 1, 10
VOLUMES = [
    {"name": "data", "persistentVolumeClaim": {"claimName": "data"}},
    {"name": "scratch", "emptyDir": {}},
    {"name": "files", "configMap": {"name": "files"}},
]


def mounts(*paths, name="data", **more):
    return {"volumeMounts": [{"name": name, "mountPath": path} | more for path in paths]}


def after_start(text):
    return {"lifecycle": {"postStart": {"exec": {"command": ["sh", "-c", text]}}}}


def before_start(text, mounted):
    return {"initContainers": [{"name": "init", "image": "busybox", "command": ["sh", "-c", text]} | mounted]}


class Measured(LaunchCase):
    def setUp(self):
        super().setUp()
        self.launch(runtime={"installed_files": FILES, "image_manifest": DIGEST, "version": "0.19.0"})


class Pods(Measured):
    def gate(self, text="vllm serve /m", *flags, around=None, notes=None, mapping=MOUNT, **more):
        engine = script(text, image=IMAGE, gpus=1, **more)
        if not any(each["mountPath"].startswith(("/m", "/all")) for each in engine["volumeMounts"]):
            engine["volumeMounts"] = [*engine["volumeMounts"], {"name": "model", "mountPath": "/m"}]
        ours = deployment(engine, volumes=VOLUMES, notes=notes, **around or {})
        files = thing("ConfigMap", "files", data={"config.json": "{}"})
        return self.run_program("check", "--file", "-", *mapping, *flags, stdin=stream(ours, files))

    def expect(self, exit, saying, *words, **how):
        with self.subTest(words=words, how=how):
            done = self.gate(*words, **how)
            self.assertEqual(done.returncode, exit, done.stdout + done.stderr)
            self.assertIn(saying, " ".join((done.stdout + done.stderr).split()))

    def test_the_usual_mounts_and_hooks_change_nothing(self):
        for how in (
            mounts("/m", "/root/.cache/huggingface", "/etc/vllm", "/var/log/vllm", "/models", "/opt/models"),
            mounts("/usr/local/nvidia") | {"env": variables(LD_LIBRARY_PATH="/usr/local/nvidia/lib64")},
            mounts("/tmp", name="scratch") | {"env": variables(HOME="/tmp")},
            after_start("until curl localhost/health; do sleep 1; done; echo ok > /m/.ready"),
            mounts("/m") | {"around": before_start("cp -r /source/* /to; touch /to/done", mounts("/to"))},
        ):
            self.expect(ADMITTED, "ADMITTED", **how)
        self.expect(
            ADMITTED, "ADMITTED", "test -f /m/config.json; . /opt/venv/bin/activate; /opt/venv/bin/vllm serve /m"
        )

    def test_a_file_of_the_model_is_replaced(self):
        self.expect(ERROR, "own config.json", **mounts("/m/config.json", name="files", subPath="config.json"))
        self.expect(ERROR, "own config.json", **mounts("/m", name="files"))
        self.expect(ERROR, "own model.safetensors", **mounts("/m//./model.safetensors"))
        self.expect(NOT_ADMITTED, "/m/tokenizer.json changes", **mounts("/m/tokenizer.json"))
        above = ("--mount", "/all=.")
        self.expect(ERROR, "hides that part", "vllm serve /all/model", mapping=above, **mounts("/all", "/all/model"))
        self.expect(ADMITTED, "ADMITTED", "vllm serve /all/model", mapping=above, **mounts("/all"))
        for text in ("sed -i s/a/b/ /m/config.json", "cp /etc/config.json /m/", "cd /m; echo {} >config.json"):
            self.expect(NOT_ADMITTED, "Writing to /m/config.json", f"{text}; vllm serve /m")
            self.expect(NOT_ADMITTED, "Writing to /m/config.json", **after_start(text))
        init = before_start("cp /x/a.jinja /v/chat/chat_template.jinja", mounts("/v"))
        self.expect(NOT_ADMITTED, "Writing to /m/chat_template.jinja", around=init, **mounts("/m", subPath="chat"))
        self.expect(ADMITTED, "ADMITTED", around=init, **mounts("/m", subPath="other"))

    def test_a_name_is_not_the_folder_of_that_name_here(self):
        self.expect(NOT_ADMITTED, "no mount gives the container", "vllm serve model")
        self.expect(ADMITTED, "ADMITTED", "vllm serve model", mapping=("--mount", "model=model"))

    def test_the_images_code_is_replaced(self):
        env = mounts("/env")
        for text, how in (
            ("/env/bin/vllm serve /m", env),
            ("cd /env && bin/python -m vllm.entrypoints.openai.api_server --model /m", env),
            ("source /env/bin/activate; vllm serve /m", env),
            ("conda activate /env; vllm serve /m", env),
            ("conda run -p /env vllm serve /m", env),
            ("PYTHONHOME=/env vllm serve /m", env),
            ("echo x > /usr/lib/python3/dist-packages/a.pth; vllm serve /m", {}),
            ("vllm serve /m", env | {"env": variables(LD_PRELOAD="/lib/a.so /env/b.so")}),
            ("vllm serve /m", mounts("/usr/local/bin/vllm", subPath="vllm")),
            ("vllm serve /m", mounts("/usr/local/lib/python3.12")),
            ("vllm serve /m", after_start("pip install -U transformers")),
        ):
            self.expect(ERROR, "the image's code", text, **how)
            self.expect(NOT_ADMITTED, "the image's code", text, "--runtime", DIGEST, **how)

    def test_the_images_code_may_be_replaced(self):
        env, home = mounts("/env"), mounts("/home/a", name="scratch") | {"env": variables(HOME="/home/a")}
        for text, how in (
            ("export PATH=/env/bin:$PATH; vllm serve /m", env),
            ("vllm serve /m", env | {"env": variables(LD_LIBRARY_PATH="/usr/lib:/env/lib")}),
            ("python3 -m vllm.entrypoints.openai.api_server --model /m", env | {"workingDir": "/env"}),
            ("python3 /env/patch.py; vllm serve /m", env),
            ("vllm serve /m", env | after_start("/env/setup.sh")),
            ("apt-get install -y libnccl2; vllm serve /m", {}),
            ("vllm serve /m", mounts("/root/.local")),
            ("vllm serve /m", home | {"around": before_start("pip install --user x", mounts("/h", name="scratch"))}),
        ):
            self.expect(NOT_ADMITTED, "the image's", text, **how)
            self.expect(ADMITTED, "ADMITTED", text, notes={"runtime": DIGEST}, **how)

    def test_a_change_is_part_of_the_decision_and_no_waiver_covers_it(self):
        change = mounts("/m/tokenizer.json")
        decision = json.loads(self.gate("vllm serve /m", "--record", "--json", **change).stdout)["decision"]
        self.assertEqual(self.json("replay", decision)["verdict"]["standing"], "calibration-required")
        other = "vllm serve /m --max-model-len 2K"
        waiver = ("--obligation", "engine-serves", "--reason", "x", "--expires", "1d", "--by", "me")
        self.json("waive", "model", "--on", "h100", "--runtime", DIGEST, "--max-model-len", "2K", *waiver)
        self.expect(ADMITTED, "waived", other)
        self.expect(NOT_ADMITTED, "changes the model's folder", other, **change)

    def test_shells_nest_eight_deep(self):
        def nested(depth):
            steps = {f"S{n}": f'sh -c "$S{n + 1}"' for n in range(1, depth)} | {f"S{depth}": "vllm serve /m"}
            return steps["S1"], variables(**steps)

        for depth, exit, saying in ((8, ADMITTED, "ADMITTED"), (9, ERROR, "limit of 8 shells")):
            text, env = nested(depth)
            self.expect(exit, saying, text, env=env)


class Pasted(Measured):
    ASK = ("--on", "h100", "--runtime", DIGEST)

    def test_a_pasted_container_is_held_to_the_same(self):
        self.file("t.json", "{}")
        run = "docker run --gpus all -v ./model:/m"
        for command, altered in (
            (f"{run} -v ./cache:/root/.cache/huggingface {IMAGE} /m", False),
            (f"{run} -v ./model/config.json:/m/config.json {IMAGE} /m", False),
            (f"{run} -v ./t.json:/m/tokenizer.json {IMAGE} /m", True),
            (f"{run} -v ./vllm:/usr/local/lib/python3.12/dist-packages/vllm {IMAGE} /m", True),
            (f"{run} -v env:/env -e PATH=/env/bin {IMAGE} /m", True),
            (f"{run} -v env:/env --entrypoint /env/bin/vllm {IMAGE} serve /m", True),
            (f"{run} -v env:/env --entrypoint bash {IMAGE} -c 'source /env/bin/activate && vllm serve /m'", True),
            (f"{run} --entrypoint bash {IMAGE} -c 'pip install x && vllm serve /m'", True),
            (f"{run} --volumes-from other {IMAGE} /m", True),
            (f"docker run --gpus all {IMAGE} model", True),
            ("docker compose -f a.yaml run --rm -T -v ./model:/w/m -w /w llm vllm serve ./m", True),
        ):
            with self.subTest(command):
                row = self.check(*self.ASK, "--", command)
                self.assertEqual(row["standing"], "calibration-required" if altered else "admitted")
                self.assertEqual("subject-altered" in codes(row["warnings"]), altered)
        for beside in ((), ("model",)):
            command = f"{run} -v ./t.json:/m/config.json {IMAGE} /m"
            self.fails("check", *beside, *self.ASK, "--", command, saying="own config.json")

    def test_too_few_gpus_stay_red_after_a_launch(self):
        self.launch(runtime={"image_manifest": DIGEST, "version": "0.19.0"}, devices=[H100, H100], tp=2)
        for gpus, exit in ((2, ADMITTED), (1, NOT_ADMITTED)):
            command = f"docker run --gpus {gpus} -v ./model:/m {IMAGE} /m -tp 2"
            ask = ("--on", "2xh100", "--runtime", DIGEST, "--fail-on", "refusal")
            self.run_program("check", *ask, "--", command, exit=exit)

    def test_a_containers_path_is_not_looked_for_here(self):
        self.file("c.yaml", {"max-num-seqs": 7})
        for front in (
            f"docker run {IMAGE}",
            "docker exec -it llm vllm serve",
            "docker-compose run llm vllm serve",
            "docker compose exec llm vllm serve",
            "kubectl exec -it chat -c vllm -- vllm serve",
        ):
            with self.subTest(front):
                for path in (self.folder, "./model"):
                    self.fails("check", *self.ASK, "--", f"{front} {path}", saying="inside the container", exit=2)
                self.fails("check", "model", *self.ASK, "--", f"{front} /m --config c.yaml", saying="-v", exit=2)
        row = self.check(*self.ASK, *MOUNT, "--", "docker exec -w / -e VLLM_A=1 llm vllm serve ./m")
        self.assertEqual(
            (row["subject"]["checkpoint"]["name"], row["subject"]["env"]), (str(self.folder), {"VLLM_A": "1"})
        )
