"""What the manual's commands run on: a folder like the checkout, and fixtures that are made when a command names them.

PATH is of our own making and every proxy is the mock Hub, so no command reaches a real docker, kubectl, ssh or host.
"""

import base64
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import engine_logs
import gguf_files
import stored_layers
import test_add_runtime
import test_admission
import test_contracts
import test_h100
import test_launch
from fake_runtime import FakeRuntime
from harness import BIN, GIB, ROOT, decoder, nvfp4, plain, write_checkpoint
from mock_hub import MockHub, oids
from probing import NVCC, FakeDriverCase, statements

REAL = "bash sh cat cp cut dirname env find grep head id ls mkdir mv nproc readlink rm sed sort tail tee touch tr uname"
REAL += " uniq wc xargs git openssl cmake ctest ninja"
STAND_INS = ("docker", "kubectl", "helm", "nvidia-smi", "make")
IMAGE_ID, REBUILT = test_add_runtime.CONFIG_ID, "d4" * 32
ROOMY = {"hidden": 512, "heads": 16, "kv_heads": 8, "layers": 2, "max_position_embeddings": 131072}
GIT = """[user]
name = Test
email = test@invalid
[protocol]
allow = never
[protocol "file"]
allow = always
[url "{home}/remotes/"]
insteadOf = git@HOST:
"""
# The programs are built already, so the project that CMake finds here links to them, and has only their targets' names.
PROJECT = """cmake_minimum_required(VERSION 3.22)
project(built NONE)
foreach(part bin tests tools)
  file(CREATE_LINK "{built}/${{part}}" "${{CMAKE_BINARY_DIR}}/${{part}}" SYMBOLIC)
endforeach()
foreach(name {targets})
  add_custom_target(${{name}})
endforeach()
install(SCRIPT "{built}/cmake_install.cmake")
"""
SMI = """Driver Version : 580.178.04
Attached GPUs : 1
GPU 00000000:01:00.0
    Product Name : NVIDIA H100 80GB HBM3
    FB Memory Usage
        Total : 81559 MiB
        Reserved : 480 MiB
        Used : 0 MiB
        Free : 81079 MiB
"""
PTX = ".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry {name}() {{ ret; }}\n"

PATIENCE = 90  # seconds for one command, where a tiny form takes about one
PLACEHOLDER = re.compile(r"(?<![\w$./-])[A-Z_]{2,}(?![\w=-])")
# What each stands for. A fixture gives those that are None.
WORDS = {"MODEL": "./model", "IMAGE": "serve:1", "IMAGE_ID": IMAGE_ID, "POD": "chat", "CHART": "./chart"}
WORDS |= {"HEAD": "127.0.0.1", "HOST": "HOST", "BUILD_FOLDER": "build/release", "DIR": "folder"}
WORDS |= dict.fromkeys(("ID", "DIGEST"))
FIXTURES = []


def given(pattern, page=None, *, each=False):
    """Runs before the first command that matches, or before each; on one page, or on all."""

    def register(make):
        FIXTURES.append((re.compile(pattern), page, each, make))
        return make

    return register


class AnyHub(MockHub):
    """Every repository holds the usual model, unless one was published with its id as the branch. It is no proxy."""

    def answer(self, role, target, headers):
        if not target.startswith("/"):
            self.strays.append(target)
            return 403, {}, b""
        if role == "hub" and (found := re.search(r"([^/]+/[^/]+)/(revision|tree|resolve)/", target)):
            target = target.replace(found[1], "org/tiny", 1)
            if found[1] in self.branches:
                target = target.replace("/revision/main", f"/revision/{self.branches[found[1]]}")
        return super().answer(role, target, headers)

    def oids_of(self, file):
        """Hashing a full-size model's hollow weights is slow, so they are listed with their path's digest."""
        size = file.stat().st_size
        if size < GIB:
            return super().oids_of(file)
        listed = oids(bytes(file), in_lfs=True)
        return listed | {"lfs": listed["lfs"] | {"size": size}}


class Scene(test_admission.LaunchCase, FakeDriverCase):
    def setUp(self):
        FakeDriverCase.setUp(self)  # with no ledger and no key yet

    def set_scene(self, page):
        self.page, self.name, self.made = page, Path(page.name).stem, set()
        self.words = dict(WORDS)
        for entry in ("cli", "docs", "examples", "rules", "cmake", "tests", "tools", "README.md"):
            (self.home / entry).symlink_to(ROOT / entry)
        (self.home / "build").mkdir()
        (self.home / "build/release").mkdir()
        for part in ("bin", "tests", "tools"):
            (self.home / "build/release" / part).symlink_to(BIN.parent / part)
        self.make_path()
        self.file(".gitconfig", GIT.format(home=self.home))
        self.hub = AnyHub(self)
        self.hub.strays = []
        self.hub.publish(self.model("model", **ROOMY))
        self.env |= dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), self.hub.url) | {"no_proxy": "127.0.0.1"}
        self.env |= {"LOADLINE_TINY": 1, "LOADLINE_BIN": BIN, "PYTHONDONTWRITEBYTECODE": 1, "TMPDIR": self.home}
        self.env |= {"DESTDIR": self.home / "root", "GITHUB_STEP_SUMMARY": "summary.md", "GIT_CONFIG_NOSYSTEM": 1}
        self.gpus(4)

    def make_path(self):
        script = f"#!{sys.executable} -S\n{Path(__file__).with_name('doc_stand_in.py').read_text()}"
        for name in STAND_INS:
            self.file(f"path/{name}", script).chmod(0o755)
        real = {name: shutil.which(name) for name in REAL.split()} | {"python3": sys.executable}
        real |= {program.name: program for program in BIN.iterdir()}
        real |= {"ptxas": NVCC and Path(NVCC).with_name("ptxas")}
        for name, program in real.items():
            if program:
                (self.home / "path" / name).symlink_to(program)
        self.env |= {"PATH": self.home / "path", "STAND_INS": self.home / "kept", "CMAKE_GENERATOR": "Ninja"}

    def gpus(self, count):
        self.env |= {"FAKE_GPUS": ",".join(["90:80000"] * count), "FAKE_USED": self.file("used", "500\n" * count)}

    def prepare(self, command):
        """Makes what it names. Returns it as it is run: placeholders filled in, and /models and /opt moved here."""
        for pattern, page, each, make in FIXTURES:
            if page in (None, self.name) and (each or make not in self.made) and pattern.search(command):
                self.made.add(make)
                make(self)
        filled = PLACEHOLDER.sub(lambda word: self.words.get(word[0]) or word[0], command)
        return re.sub(r"(?<![\w.~/])/(models|opt)/", rf"{self.home}/\1/", filled)

    def need(self, make):
        if make not in self.made:
            self.made.add(make)
            make(self)

    def shell(self, script):
        """Both streams are in `stdout`."""
        env = {name: str(value) for name, value in self.env.items() if value is not None}
        command = [self.home / "path/bash", "-eo", "pipefail", "-c", script]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, env=env, cwd=self.home, text=True, start_new_session=True, **streams) as child:
            try:
                output = child.communicate(timeout=PATIENCE)[0]
            except BaseException:
                os.killpg(child.pid, signal.SIGTERM)
                raise
        return subprocess.CompletedProcess(command, child.returncode, output)

    def do(self, script):
        done = self.shell(script)
        self.assertEqual(done.returncode, 0, f"{script}\n{done.stdout}")
        return done.stdout

    def latest(self, kind):
        return self.records(kind)[-1]["id"]


def qwen3(layers, hidden, heads, width):
    """The config and tensors of a dense Qwen3."""
    head, kv_heads, vocabulary = 128, 8, 151936
    config, tensors = decoder(layers, hidden, heads, kv_heads, width, vocabulary, max_position_embeddings=40960)
    config |= {"architectures": ["Qwen3ForCausalLM"], "model_type": "qwen3", "head_dim": head, "rope_theta": 1000000}
    tensors = [tensor for tensor in tensors if "self_attn" not in tensor[0]]
    for attention in (f"model.layers.{n}.self_attn" for n in range(layers)):
        tensors += [(f"{attention}.{name}_norm.weight", "BF16", [head]) for name in "qk"]
        for name, count in (("q", heads), ("k", kv_heads), ("v", kv_heads)):
            tensors += plain(f"{attention}.{name}_proj", count * head, hidden)
        tensors += plain(f"{attention}.o_proj", hidden, heads * head)
    return config, tensors


# On any page.


@given(r"Qwen/Qwen3-(8|32)B\b|manifests/")
def real_models(scene):
    """With the shapes of the published ones, so that the figures shown are theirs."""
    for name, shape in (("Qwen3-8B", (36, 4096, 32, 12288)), ("Qwen3-32B", (64, 5120, 64, 25600))):
        scene.hub.publish(write_checkpoint(scene.home / "published" / name, *qwen3(*shape)), f"Qwen/{name}")


@given(r"\./dev|cmake|ctest")
def project(scene):
    built = re.findall(
        r"(?m)^.*/CMakeFiles/([\w-]+)\.dir$", (BIN.parent / "CMakeFiles/TargetDirectories.txt").read_text()
    )
    targets = {name for name in built if not re.fullmatch(r"test|package.*|install.*|list_.*|\w+_cache", name)}
    scene.file("CMakeLists.txt", PROJECT.format(built=BIN.parent, targets=" ".join(targets)))
    shutil.copy(ROOT / "dev", scene.home)
    scene.do("cmake -S . -B build/release")


@given(r"docker|serve:\d|IMAGE")
def images(scene):
    scene.file("kept/image.json", [test_add_runtime.image()])
    scene.file("kept/rebuilt.json", [test_add_runtime.image(REBUILT) | {"RepoTags": ["serve:2"]}])


@given(r"(--runtime|show) (serve:\d|prod)\b")
def recorded_runtimes(scene):
    scene.need(images)
    scene.json("add", "runtime", "kept/image.json", "--name", "prod")
    scene.json("add", "runtime", "kept/rebuilt.json")


@given(r"venv|--python|python3$|loadline-load (engine|rank)|--engine|/loadline-load|loadline-probe runtime|vllm-clone")
def runtime(scene):
    """An imitation of vLLM, which answers the probe and serves."""
    scene.venv = FakeRuntime(scene.home / "venv")
    scene.venv.write("vllm/entrypoints/cli/main.py", test_launch.FAKE_ENGINE.read_text())
    script = f"#!{scene.venv.python}\nfrom vllm.entrypoints.cli.main import main\nmain()\n"
    scene.file("path/vllm", script).chmod(0o755)


@given(r"--python python3")
def activated(scene):
    scene.env["PATH"] = f"{scene.venv.python.parent}:{scene.env['PATH']}"


@given(r"^(cd .*)?python3 |^tests/", each=True)
def deactivated(scene):
    scene.env["PATH"] = scene.home / "path"


@given(r"loadline-load engine .*serve \w+/")
def download(scene):
    scene.env["FAKE_DOWNLOAD"] = scene.home / "model"
    scene.hub.commits["c" * 40], scene.hub.branches["main"] = scene.home / "model", "c" * 40


@given(r"/models/x\b")
def mounted_model(scene):
    scene.env["FAKE_DOWNLOAD"] = None
    scene.model("models/x", **ROOMY)


@given(r"probe\.key\b(?<!--out probe\.key)(?<!=probe\.key)|job/loadline-probe >")
def probe_key(scene):
    if not (scene.home / ".config/loadline/probe.key").exists():
        scene.json("key", "new", "--role", "probe")


@given(r"\.gguf|-GGUF")
def gguf(scene):
    for path in ("model.gguf", "models/smollm2-135m-q8_0.gguf", "hub-gguf/name-Q4_K_M.gguf", "hub-gguf/name-Q8_0.gguf"):
        (scene.home / path).parent.mkdir(exist_ok=True)
        gguf_files.write_gguf(scene.home / path, *gguf_files.llama())
    scene.hub.publish(scene.home / "hub-gguf", "org/name-GGUF")


@given(r"helm|compose\.yaml|deployments\.yaml")
def deployments(scene):
    container = {"name": "vllm", "image": "serve:1", "command": ["vllm", "serve", "Qwen/Qwen3-32B"]}
    spec = {"nodeSelector": {"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3"}}
    spec["containers"] = [container | {"resources": {"limits": {"nvidia.com/gpu": 1}}}]
    scene.file("kept/chart.yaml", {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "chat"}, "spec": spec})
    scene.file(
        "compose.yaml", {"services": {"chat": {"image": "serve:1", "entrypoint": container["command"], "gpus": 1}}}
    )
    scene.file("deployments.yaml", {"deployments": [{"model": "./model", "on": "2xh100"}]})
    scene.need(recorded_runtimes)


@given(r"evidence\b")
def evidence(scene):
    scene.need(recorded_runtimes)
    scene.json("export", "--all", "--out", "evidence/runtimes.intoto.jsonl")


@given(r"kubectl logs deploy")
def engine_log(scene):
    failure = "WorkerProc failed to start.", "Traceback (most recent call last):", engine_logs.exhausted()
    scene.file("kept/engine.log", engine_logs.SIZED + engine_logs.said("Worker_TP1", *failure, level="ERROR"))


@given(r"nvidia-smi|loadline gate")
def smi(scene):
    scene.file("kept/smi.txt", SMI)
    columns = "name, memory.total [MiB], driver_version, compute_cap"
    scene.file("kept/smi.csv", f"{columns}\nNVIDIA H100 80GB HBM3, 81559 MiB, 580.178.04, 9.0\n")


@given(r"\.ptx")
def kernels(scene):
    for path in ("tight.ptx", "base/k.ptx", "build/k.ptx"):
        scene.file(path, PTX.format(name=re.sub(r"\W", "_", path)))


@given(r"git@HOST:")
def remote(scene):
    scene.do("git init -q --bare remotes/team/evidence.git")


@given(r"(show|retract) ID|LAYOUT|loadline (list|verify|rebuild)")
def census(scene):
    scene.json("census", "model")
    scene.words["ID"] = scene.latest("header-census")


@given(r"(replay|--decision) ID", each=True)
def decision(scene):
    scene.words["ID"] = scene.latest("decision")


@given(r"--carrier DIGEST")
def carrier(scene):
    scene.need(smi)
    record = scene.json("show", scene.json("add", "smi", "kept/smi.txt")["id"])
    scene.words["DIGEST"] = record["statement"]["predicate"]["output"]


def h100(scene):
    """A ledger of its own with what was measured on a real card, and the model that it was asked about."""
    scene.env |= {"LOADLINE_LEDGER": scene.home / "h100", "LOADLINE_POLICY": test_h100.EXAMPLE / "loadline.yaml"}
    scene.json("import", test_h100.BUNDLE)


def h100_model(scene):
    write_checkpoint(scene.home / "model", test_h100.CONFIG, decoder(linear=nvfp4, **test_h100.SHAPE)[1])


# On one page.


@given("manifests/", "gating")
def manifests(scene):
    scene.file("manifests/chat.yaml", scene.page.fenced("yaml")[0])


@given("", "auditing")
def chat(scene):
    scene.model("model")
    for name, digest in (("image.json", IMAGE_ID), ("rebuilt.json", REBUILT)):
        scene.file(name, [test_add_runtime.image(digest) | {"RepoTags": ["chat-server:1"]}])
    scene.env["IMAGE_ID"] = f"sha256:{IMAGE_ID}"


@given(r"witnesses\.yaml --evidence", "witness")
def suite(scene):
    """The page's own, with the launch and the gate run that it expects."""
    scene.file("witnesses.yaml", scene.page.fenced("yaml")[0])
    result = {"context": "131072", "ranks": [test_admission.memory(60 * GIB, 300_000)]}
    scene.launch(result=result, folder=scene.home / "model", runtime={"image_config": IMAGE_ID, "version": "0.19.0"})
    scene.need(smi)
    scene.file(".gitignore", "*")
    scene.do("git init -q; git commit -q --allow-empty -m first; loadline gate --name parity -- make parity")
    scene.json("export", "--all", "--out", "evidence/all.intoto.jsonl")


@given("nemotron-q8_0.gguf", "contracts")
def nemotron(scene):
    gguf_files.write_gguf(scene.home / "nemotron-q8_0.gguf", *test_contracts.nemotron(token_embd="Q8_0"))


@given("gpu-host", "teams")
def team(scene):
    [key] = scene.json("key", "new", "--out", "gpu-host.key")["keys"]
    [own] = scene.json("key", "show", "--role", "author")["keys"]
    keys = [("gpu-host", ["probe", "author"], key), ("ops", ["author", "maintainer"], own)]
    keys = [{"name": name, "roles": roles, "public_key": key["public_key"]} for name, roles, key in keys]
    scene.file("loadline.yaml", {"keys": keys})


@given("loadline export", "teams")
def another_day(scene):
    """Without the waiver of the section before."""
    scene.json("retract", scene.latest("waiver"))


@given(r"sample\.ptx", "probe")
def h100_scans(scene):
    h100(scene)


@given(r"base/k\.ptx", "probe")
def own_scans(scene):
    scene.env |= {"LOADLINE_LEDGER": scene.home / "ledger", "LOADLINE_POLICY": None}


@given(r"check model", "probe")
def h100_host(scene):
    h100(scene)
    h100_model(scene)


@given("wrong-core|/opt/runtime", "probe")
def runtimes_with_libraries(scene):
    for folder in ("wrong-core", "opt/runtime"):
        FakeRuntime(scene.home / folder).write("vllm/_C.abi3.so", PTX.format(name="only"))
    scene.need(runtime)
    scene.venv.write("vllm/_C.abi3.so", PTX.format(name="only"))


@given("--runtime DIGEST", "launch")
def launched(scene):
    [launch, *_] = statements((scene.home / "engine.intoto.jsonl").read_text())
    scene.words["DIGEST"] = launch["predicate"]["runtime"]["installed_files"]


@given("sha256:ID", "launch")
def image_id(scene):
    scene.words["ID"] = IMAGE_ID


@given("-tp 16", "launch")
def eight_gpus(scene):
    scene.gpus(8)


@given("glm-layer", "probe")
def layer(scene):
    """With the CPU reference in place of the kernels."""
    stored_layers.write(scene.home / "models/glm-layer", *stored_layers.layer("nvfp4"))
    (scene.home / "path/loadline-load").unlink()
    (scene.home / "path/loadline-load").symlink_to(BIN.parent / "tests/device/load_without_gpu")


@given("Qwen3-30B-A3B-FP8", "runtimes")
def experts(scene):
    scene.model("Qwen3-30B-A3B-FP8", experts=4)


@given("runtime config.json", "runtimes")
def oci_config(scene):
    scene.file("config.json", {"architecture": "amd64", "os": "linux", "config": {}, "rootfs": {"type": "layers"}})


@given(r"runtime [0-9a-f]{8}\b", "runtimes")
def known_runtime(scene):
    digest = re.search(r"runtime ([0-9a-f]{8}) ", scene.page.text)[1].ljust(64, "0")
    scene.json("add", "runtime", scene.file("known.json", [test_add_runtime.image(digest) | {"RepoTags": []}]))


@given("provenance.jsonl", "runtimes")
def provenance(scene):
    payload = json.dumps(test_add_runtime.Provenance.statement(None)).encode()
    envelope = {"payloadType": test_add_runtime.PAYLOAD_TYPE, "payload": base64.b64encode(payload).decode()}
    scene.file("provenance.jsonl", envelope | {"signatures": [{"sig": base64.b64encode(bytes(64)).decode()}]})


@given("vllm-clone", "runtimes")
def clone(scene):
    shutil.copytree(scene.venv.packages / "vllm", scene.home / "vllm-clone/vllm")
    scene.do("cd vllm-clone; git init -q; git add .; git commit -qm first; git tag v0.19.0")
    scene.do("loadline-probe runtime --python venv && loadline import runtime.intoto.jsonl")
    scene.json("add", "runtime", "venv", "--name", "prod")
