"""Reads each kind of text at two sizes, ten times apart, and compares processor time and memory.

usage: text.py LOADLINE

Exits 1 where either grows more than linearly, with a margin for noise.
"""

import json
import sys
import tempfile
from pathlib import Path

import timing

SCALE = 0.001 if timing.TINY else 1
MOST = 15
CHECK = ("check", "--on", "l4", "--runtime", "vllm@0.19.0", "--file")
ENGINE = {"image": "vllm/vllm-openai:v0.19.0", "args": ["org/m"], "resources": {"limits": {"nvidia.com/gpu": 1}}}


def pod(name, container):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": {"containers": [container]}}


def cluster(count):
    """One engine among many pods, each with a ConfigMap of its own."""
    objects = [pod("chat", ENGINE)]
    for name in (f"app-{number}" for number in range(count)):
        objects.append({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"A": "b"}})
        objects.append(pod(name, {"image": "app", "envFrom": [{"configMapRef": {"name": name}}]}))
    return "".join(f"---\n{json.dumps(each)}\n" for each in objects)


def script(count):
    text = 'A=$((1 + 2)); echo "$A" done\n' * count + "vllm serve org/m"
    return json.dumps(pod("chat", ENGINE | {"command": ["sh", "-c"], "args": [text]}))


def services(count):
    others = "".join(f"  app-{number}: {{image: app, environment: [A=b]}}\n" for number in range(count))
    return f"services:\n{others}  chat: {{image: vllm/vllm-openai:v0.19.0, command: org/m, gpus: [{{count: 1}}]}}\n"


def rows(count):
    return "deployments:\n" + "".join(f"  - {{model: org/m, args: --max-num-seqs {n + 1}}}\n" for n in range(count))


def log(count):
    line = "INFO 03-04 10:00:00 [a.py:1] request {} from http://host/a with api_key=hunter2\n"
    return "vLLM API server version 0.19.0\n" + "".join(map(line.format, range(count)))


def samples(count):
    return "index, name, memory.total [MiB]\n" + "0, NVIDIA L4, 23034 MiB\n" * count


def labels(count):
    return json.dumps({"Id": "a" * 64, "Config": {"Labels": {f"vllm.{n}": "text" for n in range(count)}}})


KINDS = (
    ("Kubernetes pods", cluster, 2000, CHECK),
    ("lines of a script", script, 3000, CHECK),
    ("Compose services", services, 5000, CHECK),
    ("deployments", rows, 1000, CHECK),
    ("lines of a log", log, 10000, ("add", "log")),
    ("nvidia-smi samples", samples, 20000, ("add", "smi")),
    ("labels of an image", labels, 20000, ("add", "runtime")),
)


def measure(command, text):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "input").write_text(text)
        return timing.run([*command, "input"], {"HOME": folder, "HF_HUB_OFFLINE": "1"}, exits=(0, 11), cwd=folder)


def main(program):
    held = True
    for name, write, count, words in KINDS:
        sizes = [max(1, int(count * SCALE)) * times for times in (1, 10)]
        small, large = (measure([program, *words], write(size)) for size in sizes)
        print(f"{sizes[1]:,} {name}: {large.processor:.2f} s of processor time, {large.peak_mib:.0f} MiB")
        held &= timing.meets(
            "  time, against a tenth of them", large.processor / max(small.processor, 0.001), most=MOST
        )
        held &= timing.meets("  memory", large.peak_mib / small.peak_mib, most=MOST)
    return 0 if held or timing.TINY else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()) if len(sys.argv) == 2 else __doc__)
