"""Runs the scripts in examples/ci on the stand-in driver and engine."""

import re
import shutil
import subprocess
import textwrap

import test_launch
from harness import BIN, ROOT
from mock_hub import MockHub
from probing import needs_probe

REBUILT, PULLED = "d4" * 32, "0" * 64


class ShellCase(test_launch.LaunchCase):
    gpus = "90:80000,90:80000,90:80000,90:80000"

    def shell(self, script, *words, **more):
        env = {name: str(value) for name, value in (self.env | more).items() if value is not None}
        env["PATH"] = f"{BIN}:{env['PATH']}"
        command = ["bash", "-eo", "pipefail", "-c", script, "script", *map(str, words)]
        return subprocess.run(command, env=env, cwd=self.home, input="", capture_output=True, text=True, timeout=300)

    def assert_exit(self, done, code):
        self.assertEqual(done.returncode, code, f"{done.args}\n{done.stdout}\n{done.stderr}")


def script_of(name):
    """The last literal block of an example."""
    blocks = re.findall(r"(?m)^( *).* \|\n((?:\1  .*\n)+)", (ROOT / "examples/ci" / name).read_text())
    return textwrap.dedent(blocks[-1][1])


@needs_probe
class Examples(ShellCase):
    """One launch of the example pod's command is in evidence/, and every script starts with no ledger and no key."""

    gpus = "90:80000,90:80000"
    arguments = ("-tp", "2", "--max-model-len", "4096")

    def setUp(self):
        super().setUp()
        self.serve(*self.arguments, ours=["--image-manifest", f"sha256:{PULLED}"])
        (self.home / "evidence").mkdir()
        shutil.move(self.home / "engine.intoto.jsonl", self.home / "evidence")
        self.run_program("key", "new", "--role", "author", "--out", "ci.key", exit=0)
        lines = self.run_program("key", "show", exit=0).stdout
        lines += self.run_program("key", "show", "ci.key", "--role", "author", exit=0).stdout
        self.file("loadline.yaml", "keys:\n" + "".join(re.findall(r"(?m)^ *- \{.*\n", lines)))
        self.fresh = {"LOADLINE_LEDGER": self.home / "fresh/ledger", "XDG_CONFIG_HOME": self.home / "fresh"}

    def probe_node(self):
        key = (self.home / ".config/loadline/probe.key").read_text()
        done = self.shell(
            script_of("probe-node.yaml"), NODE="n1", REPORT="report", LOADLINE_PROBE_KEY=key, **self.fresh
        )
        self.assert_exit(done, 0)
        self.file("evidence/n1.intoto.jsonl", done.stdout + done.stderr)

    def test_the_workflow_passes_the_example_pod_on_a_probed_node_until_its_image_is_bumped(self):
        self.probe_node()
        MockHub(self).publish(self.folder)
        pod = (ROOT / "examples/ci/gated-pod.yaml").read_text().replace("Qwen/Qwen3-32B", "org/tiny")
        pod = pod.replace("nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3", "kubernetes.io/hostname: n1")
        self.file("venv/bin/helm", '#!/bin/sh\ncat "$3"\n').chmod(0o755)
        for chart, code in ((pod, 0), (pod.replace(PULLED, REBUILT), 11), (pod.replace('"2"', '"4"'), 21)):
            self.file("chart", chart)
            for threshold in ("risk", "unadmitted"):
                self.assert_exit(self.shell(script_of("github-actions.yml"), FAIL_ON=threshold, **self.fresh), code)

    def test_the_init_container_passes_only_what_was_launched(self):
        copy = shutil.copytree(self.folder, self.home / "volume")
        for digest, more, code in ((PULLED, (), 0), (PULLED, ("--enforce-eager",), 10), (REBUILT, (), 11)):
            env = self.fresh | {"IMAGE": f"vllm/vllm-openai@sha256:{digest}", "EVIDENCE": "evidence"}
            self.assert_exit(self.shell(script_of("gated-pod.yaml"), copy, *self.arguments, *more, **env), code)

    def test_the_gitlab_job_records_its_decision_and_keeps_its_status(self):
        self.assert_exit(self.shell("git init -q --bare remote.git; loadline sync remote.git"), 0)
        service = {"image": f"vllm/vllm-openai@sha256:{PULLED}", "command": ["/m", *self.arguments], "gpus": "all"}
        service |= {"volumes": ["./model:/m"], "labels": {"loadline/on": "node"}}
        env = self.fresh | {"EVIDENCE_REMOTE": "remote.git", "LOADLINE_AUTHOR_KEY": (self.home / "ci.key").read_text()}
        for change, code in (({}, 0), ({"image": "vllm/vllm-openai:next"}, 11)):
            self.file("compose.yaml", {"services": {"chat": service | change}})
            self.assert_exit(self.shell(script_of("gitlab-ci.yml"), **env), code)
            shutil.rmtree(self.home / "fresh")
        self.run_program("sync", "remote.git", exit=0)
        self.assertEqual(len(self.records("decision")), 2)
