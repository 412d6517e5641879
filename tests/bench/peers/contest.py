"""The tools, the checkpoints, and one deployment as each tool is asked about it."""

import argparse
import json
import math
import shlex
import sys
import tempfile
from pathlib import Path

import timing
from hub import Hub

VERSIONS = {"hf-mem": "0.5.6", "kvfit": "0.3.0", "vramscout": "0.7.0", "aiconfigurator": "0.12.0"}
# What a question may hold that a peer has no setting for. Such a question is not put to it.
UNSAYABLE = {
    "hf-mem": {"tp", "pp", "dcp", "float32", "fp8_weights", "expert_parallel", "other_count"},
    "kvfit": {"pp", "dcp", "float32", "fp8_weights", "other_count"},
    "vramscout": {"pp", "other_count"},
    "aiconfigurator": {"dcp", "float32", "other_count"},
}
# The total that nvidia-smi shows, which is what a peer would read or be told. A GB10 shows none, so it is CUDA's.
MIB = {"t4": 15360, "a10g": 23028, "l4": 23034, "rtx-4090": 24564, "rtx-a5000": 24564, "v100-32gb": 32768}
MIB |= {"l40s": 46068, "rtx-a6000": 49140, "h100-80gb": 81559, "rtx-pro-6000": 97887, "gb10": 122562, "h200": 143771}
QUIET = {f"HF_HUB_DISABLE_{name}": "1" for name in ("TELEMETRY", "UPDATE_CHECK", "XET", "PROGRESS_BARS")}


def install(environments):
    for name, version in VERSIONS.items():
        python = environments / name / "bin/python"
        if not list(python.parents[1].glob(f"lib/*/site-packages/{name.replace('-', '_')}-{version}.dist-info")):
            print(f"installing {name} {version}", file=sys.stderr)
            timing.run([sys.executable, "-m", "venv", python.parents[1]])
            timing.run([python, "-m", "pip", "install", "--only-binary", ":all:", f"{name}=={version}"])


def flags_of(case):
    parser = argparse.ArgumentParser()
    for name in ("--kv-cache-dtype", "--dtype", "--quantization"):
        parser.add_argument(name)
    parser.add_argument("--max-num-batched-tokens", type=int)
    parser.add_argument("--max-num-seqs", type=int, default=256)
    return parser.parse_known_args(shlex.split(case["flags"]))[0]


class Contest:
    def __init__(self, program, environments, scratch, standin):
        self.program, self.environments, self.scratch, self.standin = program, environments, scratch, standin
        self.hub = Hub(scratch, {})

    def folder(self, checkpoint):
        if checkpoint not in self.hub.parameters:
            config, tensors = self.standin.load(checkpoint)
            self.standin.write(config, tensors, self.scratch / checkpoint)
            self.hub.parameters[checkpoint] = sum(math.prod(shape) for _, _, shape in tensors)
        return self.scratch / checkpoint

    def new_home(self):
        """An environment with no ledger, keys or cache, and no program to find."""
        home = tempfile.mkdtemp(dir=self.scratch)
        return QUIET | {"HOME": home, "PATH": home, "HF_ENDPOINT": self.hub.url}

    def check(self, case, model):
        command = [self.program, "check", model, "--json", "--on", f"{case['count']}x{case['device'] or 'h200'}"]
        return command + (["--runtime", case["runtime"]] if case["runtime"] else []) + shlex.split(case["flags"])

    def row(self, case, env):
        done = timing.run(self.check(case, self.folder(case["checkpoint"])), env, exits=(10, 11, 21))
        return json.loads(done.output)["rows"][0]

    def question(self, case, row):
        """vLLM's defaults are filled in from Loadline's row, so that no peer is wrong for lack of them."""
        subject, flags, device = row["subject"], flags_of(case), case["device"] or "h200"
        return {key: subject[key] for key in ("tp", "pp", "dcp", "expert_parallel", "context", "utilization")} | {
            "folder": str(self.folder(case["checkpoint"])),
            "repository": f"org/{case['checkpoint']}",
            "device": device,
            "capacity": MIB[device] << 20,
            "batched_tokens": flags.max_num_batched_tokens or (8192 if MIB[device] > 70 << 10 else 2048),
            "sequences": flags.max_num_seqs,
            "fp8_cache": flags.kv_cache_dtype == "fp8",
            "fp8_weights": flags.quantization == "fp8",
            "float32": flags.dtype == "float32",
            "other_count": subject["tp"] * subject["pp"] != int(case["count"]),
        }

    def ask(self, peer, questions):
        file = self.scratch / f"{peer}.json"
        file.write_text(json.dumps(questions))
        return [self.environments / peer / "bin/python", "-I", Path(__file__).with_name("ask.py"), peer, file]


def can_say(peer, question):
    return not any(question[key] > 1 if key in ("tp", "pp", "dcp") else question[key] for key in UNSAYABLE[peer])


def print_table(head, rows):
    for cells in (head, None, *rows):
        print(f"| {' | '.join(cells)} |" if cells else "|---" * len(head) + "|")
    print()
