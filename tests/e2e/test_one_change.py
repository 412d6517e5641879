"""A property of admission: after one random change, an admitted pod stays green only if that change is inert.

LOADLINE_SEED and LOADLINE_CHANGES choose other and more changes.
"""

import copy
import json
import os
import random
import re
import shutil
import tempfile
from pathlib import Path

import inert_samples
from harness import ROOT
from probing import needs_probe
from servable import TEMPLATE, write_adapter
from test_launch_subject import COMPANIONS, SubjectCase, spoil

RELEASE, IMAGE = "0.19.0", "sha256:" + "1" * 64
SEED, CHANGES = int(os.environ.get("LOADLINE_SEED", 13)), int(os.environ.get("LOADLINE_CHANGES", 240))
RAN = [("--enforce-eager",), ("--max-model-len", "2048"), ("--chat-template", "/templates/chat.jinja")]
RAN += [("--enable-lora",), ("--lora-modules", "sql=/adapters/sql")]
# Of the flags that any release has, these are inert too, with some value. The rest must all count.
ALSO_INERT = """host port uds hf-token download-dir disable-log-stats enable-ssl-refresh enable-log-deltas
use-tqdm-on-load fingerprint-value master-addr data-parallel-address data-parallel-rpc-port ssl-certfile ssl-ca-certs
ssl-keyfile allowed-local-media-path"""
DEFAULTS = "enable-prefix-caching enable-chunked-prefill"
# A copy that is known to be the launch's is judged by its content, whatever revision is asked for.
NOT_OPTIONS = "model revision config"
JUNK = ("abc", "-7", "1e99x", "/no/such")


def every_flag():
    """Each flag of each profiled release, with whether it is a switch."""
    law = (ROOT / "rules/data/vllm/extracted.laws").read_text().partition("\nlaw flags\n")[2].partition("\nlaw ")[0]
    return {name: form == "switch" for name, form in re.findall(r"([\w-]+)=(switch|value|list)", law)}


class Changes:
    """Each method makes one change to the pod or its files, and says whether it is inert."""

    def __init__(self, case, chance):
        self.case, self.chance = case, chance
        inert = {flag[0].removeprefix("--").removeprefix("no-") for flag in inert_samples.flags_of(RELEASE)}
        given = {flag[0].removeprefix("--") for flag in RAN}
        skipped = inert | given | set(ALSO_INERT.split()) | set(f"{DEFAULTS} {NOT_OPTIONS}".split())
        self.counting = sorted(item for item in every_flag().items() if item[0] not in skipped)

    def inert_flag(self, container, _):
        container["args"] += self.chance.choice(inert_samples.flags_of(RELEASE))
        return True

    def inert_flag_of_a_later_release(self, container, _):
        present = inert_samples.flags_of(RELEASE)
        container["args"] += self.chance.choice([flag for flag in inert_samples.LATER_FLAGS if flag not in present])
        return False

    def inert_flag_with_junk(self, container, _):
        typed = "port seed max-log-len uvicorn-log-level allowed-origins stream-interval override-generation-config"
        container["args"] += [
            f"--{self.chance.choice(typed.split())}={self.chance.choice([*JUNK, '$PORT', '$(PORT)'])}"
        ]
        return False

    def misspelt_flag(self, container, _):
        name, *values = self.chance.choice(inert_samples.flags_of(RELEASE))
        at = self.chance.randrange(3, len(name) + 1)
        container["args"] += [f"{name[:at]}q{name[at:]}", *values]
        return False

    def other_flag(self, container, _):
        name, switch = self.chance.choice(self.counting)
        container["args"] += [f"--{name}", *([] if switch else [self.chance.choice(["3", "0.5", "abc"])])]
        return False

    def dropped_flag(self, container, _):
        kept = self.chance.sample(RAN[:1] + RAN[2:], len(RAN) - 2)
        container["args"] = ["/models/chat", *RAN[1], *(word for flag in kept for word in flag)]
        return False

    def inert_variable(self, container, _):
        name, value = self.chance.choice(sorted(inert_samples.VARIABLES.items()))
        container["env"].append({"name": name, "value": value})
        return True

    def other_variable(self, container, _):
        names = """VLLM_PORT VLLM_LOGGING_LEVEL VLLM_LOG_STATS_INTERVAL VLLM_SERVER_DEV_MODE VLLM_LOGGING_CONFIG_PATH
        VLLM_ATTENTION_BACKEND VLLM_UNHEARD_OF VLLM_USE_MODELSCOPE NCCL_P2P_DISABLE PYTORCH_CUDA_ALLOC_CONF LD_PRELOAD
        PYTHONPATH PYTHONHOME TRITON_INTERPRET CUDA_LAUNCH_BLOCKING CUDA_VISIBLE_DEVICES VLLM_USE_DEEP_GEMM"""
        name = self.chance.choice(names.split())
        container["env"] = [each for each in container["env"] if each["name"] != name]
        container["env"].append({"name": name, "value": self.chance.choice(["abc", "/no/such"])})
        return False

    def dropped_variable(self, container, _):
        container["env"] = []
        return False

    def edited_file(self, *_):
        names = [f"model/{name}" for name in (*COMPANIONS, "model.safetensors")]
        names += ["adapter/adapter_config.json", "adapter/adapter_model.safetensors"]
        path = self.case.home / self.chance.choice(names)
        self.chance.choice([spoil, os.unlink])(path)
        return False

    def added_file(self, *_):
        read = ["modules.json", "added_tokens.json", "vocab.json", "processor_config.json", "chat_template.json"]
        name = self.chance.choice([*read, "README.md", "LICENSE", "training_args.bin"])
        self.case.file(f"model/{name}", "{}")
        return name not in read

    def edited_template(self, _, data):
        data["chat.jinja"] += self.chance.choice(JUNK)
        return False

    def added_mount(self, container, _):
        over = ["/models/chat/config.json", "/models/chat/tokenizer.json", "/models/chat/modules.json"]
        over += ["/adapters/sql/adapter_config.json", "/usr/local/lib/python3.12/dist-packages/vllm/envs.py"]
        path = self.chance.choice([*over, "/etc/motd", "/data/notes"])
        container["volumeMounts"].append({"name": "templates", "mountPath": path, "subPath": "chat.jinja"})
        return path not in over

    def dropped_mount(self, container, _):
        container["volumeMounts"].pop(self.chance.randrange(len(container["volumeMounts"])))
        return False


@needs_probe
class Property(SubjectCase):
    def setUp(self):
        super().setUp()
        volume = tempfile.TemporaryDirectory(dir="/dev/shm")  # another mount than the root, as a container's volume is
        self.addCleanup(volume.cleanup)
        for name in ("model", "adapter"):
            (self.home / name).mkdir(exist_ok=True)
            shutil.move(self.home / name, volume.name)
            (self.home / name).symlink_to(Path(volume.name, name))
        write_adapter(self.home / "adapter", self.model("base", head_dim=64))
        self.file("chat.jinja", TEMPLATE)
        here = {"/templates/chat.jinja": "chat.jinja", "sql=/adapters/sql": "sql=adapter"}
        flags = [here.get(word, word) for flag in RAN for word in flag]
        self.serve(*flags, ours=("--image-config", IMAGE), env={"VLLM_USE_DEEP_GEMM": "0"})
        self.json("add", "runtime", IMAGE, "--name", "vllm/vllm-openai:v0.19.0")
        for name in ("model", "adapter"):
            shutil.copytree(self.home / name, self.home / "kept" / name)

    def restore_files(self):
        for name in ("model", "adapter"):
            folder = (self.home / name).resolve()
            shutil.rmtree(folder)
            shutil.copytree(self.home / "kept" / name, folder)
        self.json("seal", self.folder)

    def is_green(self, container, data):
        volumes = [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in ("models", "adapters")]
        volumes.append({"name": "templates", "configMap": {"name": "templates"}})
        objects = [
            {"kind": "ConfigMap", "metadata": {"name": "templates"}, "data": data},
            {"kind": "Pod", "metadata": {"name": "chat"}, "spec": {"containers": [container], "volumes": volumes}},
        ]
        self.file("pod.yaml", "\n---\n".join(json.dumps({"apiVersion": "v1"} | each) for each in objects))
        mounts = ("--mount", "/models/chat=model", "--mount", "/adapters/sql=adapter")
        self.done = self.run_program("check", "--file", "pod.yaml", "--on", "node", *mounts)
        return self.done.returncode == 0

    def test_only_an_inert_change_stays_green(self):
        pod = {
            "name": "vllm",
            "image": "vllm/vllm-openai:v0.19.0",
            "args": ["/models/chat", *(word for flag in RAN for word in flag)],
            "env": [{"name": "VLLM_USE_DEEP_GEMM", "value": "0"}],
            "resources": {"limits": {"nvidia.com/gpu": 1}},
            "volumeMounts": [{"name": name, "mountPath": f"/{name}"} for name in ("models", "adapters", "templates")],
        }
        self.assertTrue(self.is_green(pod, {"chat.jinja": TEMPLATE}), self.done.stdout + self.done.stderr)
        chance = random.Random(SEED)
        changes = Changes(self, chance)
        kinds = [name for name in vars(Changes) if not name.startswith("_")] + ["other_flag"] * 5
        for number in range(CHANGES):
            kind, container, data = kinds[number % len(kinds)], copy.deepcopy(pod), {"chat.jinja": TEMPLATE}
            inert = getattr(changes, kind)(container, data)
            with self.subTest(
                kind, number=number, pod={key: value for key, value in container.items() if value != pod[key]}
            ):
                self.assertEqual(self.is_green(container, data), inert, self.done.stdout + self.done.stderr)
            if kind.endswith("_file"):
                self.restore_files()
                self.assertTrue(self.is_green(pod, {"chat.jinja": TEMPLATE}))
