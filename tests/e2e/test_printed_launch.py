"""The commands that `check` prints are run by a shell, with a stand-in for docker, and must admit their own subject."""

import json
import shutil
import signal
import subprocess
import sys

from harness import BIN, question
from mock_hub import MockHub
from probing import needs_probe
from test_launch import LaunchCase

IMAGE = "sha256:" + "1" * 64
# It keeps its arguments, and runs the entry point on this machine, with the image's variables.
DOCKER = """
import json, os, sys
words = sys.argv[1:]
json.dump(words, open("docker.json", "w"))
os.execvpe("loadline-load", ["loadline-load", *words[words.index("--entrypoint") + 3 :]], os.environ | {variables})
"""


@needs_probe
class Printed(LaunchCase):
    gpus = "90:80000,90:80000"

    def shell(self, line, **env):
        merged = {name: str(value) for name, value in (self.env | env).items()}
        merged["PATH"] = f"{BIN}:{merged['PATH']}"
        return {"args": ["sh", "-c", line], "env": merged, "cwd": self.home, "text": True}

    def in_image(self, *asked, variables=None, **env):
        """Records the image, runs what is printed for it, and returns docker's arguments."""
        variables = variables or {}
        settings = {"Env": [f"{name}={value}" for name, value in variables.items()]}
        inspected = [{"Id": IMAGE, "RepoTags": ["chat:1"], "Config": settings}]
        self.json("add", "runtime", self.file("inspected.json", inspected))
        mock = self.file("mock-docker", f"#!{sys.executable}\n{DOCKER.format(variables=variables)}")
        mock.chmod(0o755)
        asked = (*asked, "--on", "node", "-tp", "1", "--runtime", "chat:1")
        line = question(self.check(*asked, env=env), "engine-serves")["settle_with"]
        self.assertTrue(line.startswith("docker run "))
        done = subprocess.run(**self.shell(f"{mock}{line.removeprefix('docker')}", **env), capture_output=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.run_program("import", "engine.intoto.jsonl", env=env, exit=0)
        self.assertEqual(self.check(*asked, env=env)["standing"], "admitted")
        return json.loads((self.home / "docker.json").read_text())

    def test_an_images_own_variables_are_part_of_the_image(self):
        self.in_image(self.folder, variables={"VLLM_ENABLE_CUDA_COMPATIBILITY": "0", "VLLM_USE_V1": "1", "NCCL_X": "1"})
        asked = (self.folder, "--on", "node", "-tp", "1", "--runtime", "chat:1")
        self.assertEqual(self.check(*asked, "--env", "VLLM_USE_V1=1")["standing"], "admitted")
        self.assertEqual(self.check(*asked, "--env", "VLLM_USE_V1=0")["standing"], "calibration-required")

    def test_the_key_is_made_where_there_is_none(self):
        key = (self.home / ".config/loadline/probe.pub").read_text().splitlines()[1]
        self.env["XDG_CONFIG_HOME"] = self.home / "keys"
        self.file("loadline.yaml", {"keys": [{"name": "host", "roles": ["probe"], "public_key": key}]})
        self.in_image(self.folder)
        self.assertTrue((self.home / "keys/loadline/probe.key").exists())

    def test_what_a_flag_names_is_mounted(self):
        template = self.file("chat.jinja", "{{ 1 }}")
        words = self.in_image(self.folder, "--chat-template", "chat.jinja")
        self.assertIn(f"{template}:{template}:ro", words)
        self.assertEqual(words[-2:], ["--chat-template", str(template)])

    def test_a_folder_that_a_flag_names_is_mounted_before_any_launch(self):
        self.file("words/tokenizer.json", "{}")
        self.assertIn(f"{self.home}/words:{self.home}/words:ro", self.in_image(self.folder, "--tokenizer", "./words"))

    def test_a_pods_launch_mounts_what_its_volumes_hold_and_nothing_else(self):
        self.json("add", "runtime", self.file("inspected.json", [{"Id": IMAGE, "RepoTags": ["chat:1"]}]))
        container = {
            "image": "chat:1",
            "command": ["vllm", "serve", "/baked", "--chat-template", "/t/chat.jinja"],
            "resources": {"limits": {"nvidia.com/gpu": 1}},
            "volumeMounts": [{"name": "t", "mountPath": "/t"}],
        }
        spec = {"containers": [container], "volumes": [{"name": "t", "configMap": {"name": "t"}}]}
        objects = [{"kind": "ConfigMap", "data": {"chat.jinja": "{{ 1 }}"}}, {"kind": "Pod", "spec": spec}]
        items = [each | {"apiVersion": "v1", "metadata": {"name": "t"}} for each in objects]
        pod = self.file("pod.json", {"apiVersion": "v1", "kind": "List", "items": items})
        row = self.check("--file", pod, "--on", "node", "--mount", "/baked=model")
        line = question(row, "engine-serves")["settle_with"]
        self.assertIn('--mount type=bind,src="$PWD"/chat.jinja,dst=/t/chat.jinja,ro ', line)
        self.assertIn("vllm serve /baked --chat-template /t/chat.jinja", line)
        self.assertNotIn(str(self.folder), line)

    def test_a_snapshot_brings_the_whole_cache_whose_blobs_it_links_to(self):
        snapshot = shutil.copytree(self.folder, self.home / f"cache/models--org--tiny/snapshots/{'c' * 40}")
        self.assertIn(f"{self.home}/cache:{self.home}/cache:ro", self.in_image(snapshot))

    def test_a_hub_id_gets_the_users_own_cache_and_mirror(self):
        MockHub(self).publish(self.folder)
        words = self.in_image("org/tiny", HF_HOME=self.home / ".cache/huggingface", FAKE_DOWNLOAD=self.folder)
        self.assertIn(f"{self.home}/.cache/huggingface/hub:/huggingface/hub", words)
        self.assertLessEqual({"HF_HOME=/huggingface", "HF_ENDPOINT", "HF_TOKEN"}, set(words))
        self.assertNotIn("/root", " ".join(words))

    def test_several_hosts_are_joined_without_ray(self):
        asked = (self.folder, "--on", "2xnode", "--runtime", self.probe("runtime")[0]["installed_files"])
        owed = question(self.check(*asked), "engine-serves")
        head, worker = (owed[key].replace("HEAD_ADDRESS", "127.0.0.1") for key in ("settle_with", "on_other_hosts"))
        self.assertRegex(worker, r"^loadline-load rank --run \w+ -- .* -tp 4 --nnodes 2 .* --node-rank 1 --headless$")
        self.assertIn(owed["on_other_hosts"], self.run_program("check", *asked).stdout)
        subprocess.run(**self.shell(head), capture_output=True, check=True)
        self.take("engine")
        self.assertEqual(self.check(*asked)["standing"], "calibration-required")
        process = self.in_background("rank", "--machine", "second", *worker.split()[2:], acts="")
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(), 0)
        self.take("rank")
        self.assertIn("joined as they were in the launch", " ".join(self.check(*asked)["assumptions"]))
        self.assertEqual(self.check(*asked)["standing"], "admitted")

    def test_a_release_without_that_flag_starts_ray(self):
        owed = question(self.check(self.folder, "--on", "2xnode", "--runtime", "vllm@0.11.0"), "engine-serves")
        self.assertRegex(owed["settle_with"], "^ray start --head && .* --distributed-executor-backend ray$")
        self.assertRegex(owed["on_other_hosts"], "rank --run .* -- ray start --block --address HEAD_ADDRESS:6379$")
