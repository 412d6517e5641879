"""What a script, a volume, a variable or Docker does before the engine starts is examined, or said not to be."""

import json
import shutil
import tempfile

from harness import codes
from mock_hub import MockHub
from probing import needs_probe
from test_admission import H100
from test_changes import DIGEST, IMAGE, VOLUMES, Measured, after_start, before_start, mounts
from test_deployed import MOUNT, deployment, script, stream, thing, variables
from test_launch_subject import SubjectCase

ALTERED, UNVERIFIED = "subject-altered", "files-unverified"
SCRATCH = mounts("/m", name="scratch")


class Case(Measured):
    def expect(self, row, admitted, code=None):
        """`code` is the only warning of these kinds that it has."""
        kinds = {ALTERED, UNVERIFIED, "volume-empty", "too-few-devices", "gpus-not-requested"}
        self.assertEqual(kinds & set(codes(row["warnings"])), {code} - {None}, row["warnings"])
        self.assertEqual(row["standing"] == "admitted", admitted, row["warnings"])


class Pods(Case):
    def gate(self, text="vllm serve /m", *flags, around=None, mapping=MOUNT, **more):
        ours = deployment(script(text, image=IMAGE, gpus=1, **more), volumes=VOLUMES, **around or {})
        return self.run_program("check", "--json", "--file", "-", *mapping, *flags, stdin=stream(ours))

    def row(self, *words, **how):
        done = self.gate(*words, **how)
        self.assertTrue(done.stdout, done.stderr)
        return json.loads(done.stdout)["rows"][0]

    FILLS = (
        "hf download org/other --local-dir /m",
        "huggingface-cli download --local-dir=/m org/other",
        "git clone https://huggingface.co/org/other /m",
        "aws s3 sync s3://b/other /m --exclude x",
        "aws s3 cp --recursive s3://b/other /m/",
        "gsutil -m cp -r 'gs://b/other/*' /m",
        "rclone copy b:other /m",
        "cp /new/* /m/",
        "cp -r /new/. /m/",
        "rsync -a /new/ /m",
        "tar xf x -C /m",
        "cd /m; curl -L https://a.example/x.tgz | tar -xz",
        "unzip x -d /m",
        "rm -rf /m/*; cp /new/* /m",
    )

    def test_a_lasting_volume_is_rewritten(self):
        for text in (*self.FILLS, "rm -rf /m", "rm /m/*.safetensors", "mv /m /old"):
            with self.subTest(text):
                self.expect(self.row(f"{text} && vllm serve /m", **mounts("/m")), False, ALTERED)
        above = {"mapping": ("--mount", "/all/chat=model")} | mounts("/all")
        for text in ("aws s3 sync s3://b /all", "rm -rf /all/*", "cp -r /new/chat /all/"):
            with self.subTest(text):
                self.expect(self.row(f"{text}; vllm serve /all/chat", **above), False, ALTERED)
        init = before_start("hf download org/other --local-dir /v", mounts("/v"))
        self.expect(self.row(around=init, **mounts("/m")), False, ALTERED)

    def test_a_script_that_never_reaches_the_engine_is_an_error(self):
        for text in ("exit 1;", "false &&", "sleep infinity;", "tail -f /dev/null\n"):
            done = self.gate(f"{text} vllm serve /m", **mounts("/m"))
            self.assertEqual((done.returncode, "never gets past" in done.stderr), (1, True), text)
        for text in (
            "sleep infinity &",
            "sleep 5;",
            "ls /m || exit 1;",
            "ls /x &&\n exit 1;",
            "(exit 1);",
            "(exit 1;);",
            "false && ls;",
            "if [ -f /x ]; then exit 1; fi;",
            "die() { exit 1; };",
        ):
            self.assertEqual(self.row(f"{text} vllm serve /m", **mounts("/m"))["standing"], "admitted", text)

    def test_installing_another_package_does_not_hide_the_images_release(self):
        for package, exit in (("hf_transfer", 10), ("vllm==0.19.0", 0)):
            text = f"pip install {package} && vllm serve /m --attention-backend FLASH_ATTN"
            ours = stream(
                deployment(script(text, image="vllm/vllm-openai:v0.10.0", gpus=1, **mounts("/m")), volumes=VOLUMES)
            )
            flags = ("--runtime", "vllm@0.19.0", "--fail-on", "refusal")
            self.run_program("check", "--file", "-", *MOUNT, *flags, stdin=ours, exit=exit)

    def test_its_source_may_be_described(self):
        row = self.row("aws s3 sync s3://b/chat /m; vllm serve /m", "--mount", "s3://b/chat=model", **mounts("/m"))
        self.expect(row, True, UNVERIFIED)

    def test_an_empty_volume_is_filled_on_the_users_word(self):
        for text in (*self.FILLS, "python3 /fetch.py", "fetch-model"):
            with self.subTest(text):
                self.expect(self.row(f"{text} && vllm serve /m", **SCRATCH), True, UNVERIFIED)
                init = before_start(text, SCRATCH)
                self.expect(self.row(around=init, **SCRATCH), True, UNVERIFIED)

    def test_an_empty_volume_holds_no_model(self):
        for text in ("vllm serve /m", "mkdir -p /m; ls /m; exec vllm serve /m"):
            self.expect(self.row(text, **SCRATCH), False, "volume-empty")
            self.assertEqual(self.gate(text, "--fail-on", "refusal", **SCRATCH).returncode, 10)

    def test_a_download_is_held_against_the_repository_that_is_judged(self):
        hub = MockHub(self)
        hub.publish(self.folder)
        for source, altered in (("org/tiny", False), ("org/other", True), ("org/tiny --revision v2", True)):
            text = f"hf download {source} --local-dir /m && vllm serve /m"
            for volume in (SCRATCH, mounts("/m")):
                row = self.row(text, mapping=("--mount", "/m=org/tiny"), **volume)
                self.assertEqual({ALTERED, UNVERIFIED} & set(codes(row["warnings"])), {ALTERED} if altered else set())

    def test_a_model_is_fetched_file_by_file(self):
        fetch = "wget -P /m https://a.example/config.json; aws s3 cp s3://b/model.safetensors /m/"
        self.expect(self.row(f"{fetch}; vllm serve /m", **SCRATCH), True, UNVERIFIED)
        self.expect(self.row(f"{fetch}; vllm serve /m", **mounts("/m")), False, ALTERED)
        for text in (f"{fetch}; sed -i s/a/b/ /m/config.json", f"aws s3 sync s3://b /m; {fetch}"):
            self.assertIn(ALTERED, codes(self.row(f"{text}; vllm serve /m", **SCRATCH)["warnings"]))

    def test_what_leaves_the_model_alone_gets_no_word(self):
        for text in (
            "ls -l /m; du -sh /m; mkdir -p /m; chmod -R a+r /m; sha256sum /m/config.json; find /m -name x",
            "cp /etc/notes.txt /m; rm -rf /m/.cache /m/*.lock /tmp/*; cp -r /m /backup",
            "aws s3 sync /m s3://b/backup; hf download org/other; hf download org/lora --local-dir /m2",
        ):
            with self.subTest(text):
                self.expect(self.row(f"{text}; vllm serve /m; rm -rf /m", **mounts("/m")), True)

    def test_an_unknown_program_that_is_given_the_model(self):
        for text in ("convert --out=/m", "cd /m; git -C . pull", "python3 -c \"open('/m/config.json', 'w')\""):
            with self.subTest(text):
                self.expect(self.row(f"{text}; vllm serve /m", **mounts("/m")), True, UNVERIFIED)

    def test_a_file_that_a_flag_names(self):
        serve = "vllm serve /m --enable-lora --lora-modules sql=/a/sql --chat-template /a/t.jinja"
        for text, code in (
            ("echo x > /a/sql/adapter_config.json", ALTERED),
            ("rm -r /a/sql", ALTERED),
            ("cp /x/t.jinja /a/", ALTERED),
            ("wget -P /a https://a.example/t.jinja", ALTERED),
            ("merge /a/sql", UNVERIFIED),
            ("cp /x/other.jinja /a", None),
        ):
            with self.subTest(text):
                self.expect(self.row(f"{text}; {serve}", **mounts("/m", "/a")), False, code)

    def test_the_images_code(self):
        install = "python3 -c 'import os; os.system(\"pip install x\")'"
        for text in (install, "unzip x -d /usr/local/lib/python3.12/dist-packages"):
            self.assertIn("changes the image's code", self.gate(f"{text}; vllm serve /m").stderr)
            self.assertIn("changes the image's code", self.gate(**after_start(text)).stderr)
        asked = "cp a.py $(python3 -c 'import vllm; print(vllm.__path__[0])')/; vllm serve /m"
        self.expect(self.row(asked), False, ALTERED)

    def test_gpus_are_numbered_from_zero(self):
        self.expect(self.row(env=variables(CUDA_VISIBLE_DEVICES="3")), False, "too-few-devices")
        self.expect(self.row(env=variables(CUDA_VISIBLE_DEVICES="0,1")), True)
        self.expect(self.row(env=variables(CUDA_VISIBLE_DEVICES="3"), securityContext={"privileged": True}), True)

    def test_other_variables_are_named_without_their_values(self):
        done = self.gate(env=variables(DB_URL="hunter2", TEAM="a"))
        (row,) = json.loads(done.stdout)["rows"]
        self.assertIn("not to read DB_URL or TEAM", " ".join(row["assumptions"]))
        self.assertEqual((row["standing"], row["subject"]["env"]), ("admitted", {}))
        self.assertNotIn("hunter2", done.stdout)
        many = self.row(env=variables(**{f"V{n}": "" for n in range(99)}))
        self.assertIn("V31 or any of its other variables", " ".join(many["assumptions"]))

    def test_a_path_without_the_program(self):
        for path in ("/nope", "/opt/bin:$PATH", "/opt/bin:$(PATH)"):
            self.expect(self.row(env=variables(PATH=path)), False, ALTERED)
        self.expect(self.row(env=variables(PATH="/opt/bin:/usr/local/bin")), True)
        self.expect(self.row("export PATH=/opt/bin:$PATH; vllm serve /m"), True)
        self.expect(self.row("/usr/local/bin/vllm serve /m", env=variables(PATH="/nope")), True)

    def test_a_decision_about_such_a_row_replays(self):
        done = self.gate("tar xf x -C /m; vllm serve /m", "--record", env=variables(TEAM="a"), **SCRATCH)
        self.assertEqual(self.json("replay", json.loads(done.stdout)["decision"])["verdict"]["standing"], "admitted")


@needs_probe
class KServe(SubjectCase):
    def test_its_storage_is_a_mount(self):
        volume = tempfile.TemporaryDirectory(dir="/dev/shm")  # a file system of its own, as a launch's volume is
        self.addCleanup(volume.cleanup)
        model, image = shutil.copytree(self.folder, f"{volume.name}/m"), "sha256:" + "1" * 64
        self.serve(ours=("--image-config", image), model=model)
        self.json("add", "runtime", image, "--name", "chat:1")
        ours = script("vllm serve /mnt/models", image="chat:1", gpus=1, volumeMounts=[])
        runtime = thing("ServingRuntime", "r", spec={"containers": [ours]})
        for predictor in (
            {"model": {"runtime": "r", "storageUri": "pvc://models/chat"}},
            {"model": {"runtime": "r", "storage": {"path": "chat"}}},
            {"containers": [ours | {"env": variables(STORAGE_URI="s3://b/chat")}]},
        ):
            text = stream(runtime, thing("InferenceService", "chat", spec={"predictor": predictor}))
            ask = ("--on", "node", "--mount", f"/mnt/models={model}")
            self.assertNotIn("volume", self.run_program("check", "--file", "-", *ask, stdin=text, exit=0).stdout)


class Pasted(Case):
    ASK = ("--on", "h100", "--runtime", DIGEST)
    RUN = "docker run -v ./model:/m"

    def docker(self, options, rest="/m", on="h100"):
        return self.check("--on", on, "--runtime", DIGEST, "--", f"{self.RUN} {options} {IMAGE} {rest}")

    def test_a_second_engine(self):
        first = "vllm serve model"
        for command in (
            *(f"{first}{joint} vllm serve org/huge --port 9" for joint in (" &", " &&", " &\n", "\n", ";", " ||")),
            f"{first} --served-model-name a& python -m sglang.launch_server --model-path org/huge",
            f"bash -c '{first}' & bash -c 'vllm serve org/huge'",
            f"{self.RUN} -d {IMAGE} /m && docker run {IMAGE} org/huge",
        ):
            self.fails("check", *self.ASK, "--", command, saying="check each", exit=2)
        for rest in ("& sleep 9; vllm bench serve --model model", "| tee log", "& pgrep -f 'vllm serve model'"):
            self.expect(self.check(*self.ASK, "--", f"{first} {rest}"), True)

    def test_what_stands_in_front(self):
        for front in ("pip install -U transformers &&", "uvx", "rm -rf model;", "echo {} > model/config.json;"):
            with self.subTest(front):
                self.expect(self.check(*self.ASK, "--", f"{front} vllm serve model"), False, ALTERED)
        self.expect(self.check(*self.ASK, "--", "convert ./model && vllm serve model"), True, UNVERIFIED)
        self.expect(self.check(*self.ASK, "--", "ls model && nohup vllm serve model > log 2>&1 &"), True)

    def test_what_stands_in_front_of_a_container_or_in_it(self):
        for text in ("tar xf x -C /m", "echo x > /m/config.json"):
            self.expect(self.docker("--gpus all --entrypoint sh", f"-c '{text} && vllm serve /m'"), False, ALTERED)
        self.expect(self.docker("--gpus all -e PATH=/nope"), False, ALTERED)
        for front, code in (("pip install x", None), ("cp /new/* model/", ALTERED)):
            command = f"{front} && {self.RUN} --gpus all {IMAGE} /m"
            self.expect(self.check("--on", "h100", "--runtime", DIGEST, "--", command), not code, code)

    def test_dockers_gpus(self):
        self.expect(self.docker(""), True, "gpus-not-requested")
        for options in ("--gpus 1", "--gpus device=3", "--runtime nvidia", "-e NVIDIA_VISIBLE_DEVICES=all"):
            self.expect(self.docker(options), True)
        for options in ("--gpus 4", "--gpus 1 -e CUDA_VISIBLE_DEVICES=1", "--gpus device=3 -e CUDA_VISIBLE_DEVICES=3"):
            self.expect(self.docker(options), False, "too-few-devices")
        self.launch(runtime={"image_manifest": DIGEST, "version": "0.19.0"}, devices=[H100, H100], tp=2)
        self.expect(self.docker("--gpus 2", "/m -tp 2", on="2xh100"), True)

    def test_a_variable_after_a_first_value(self):
        for rest in ("--api-key x $EXTRA_ARGS", "--served-model-name x ${EXTRA_ARGS}", "--api-key $KEY $(cat more)"):
            self.fails("check", *self.ASK, "--", f"vllm serve model {rest}", saying="may hold any flags", exit=2)
        for rest in ("--api-key $KEY", "--served-model-name x y", "--served-model-name 'a $b'"):
            self.expect(self.check(*self.ASK, "--", f"vllm serve model {rest}"), True)
