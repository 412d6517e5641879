"""Follows every fix, plan and length that Loadline suggests, and requires `check` to call each likely (rule 14).

usage: following.py LOADLINE FOLDER...

Each FOLDER holds checkpoints, or listings of them: a config.json beside a tensors.tsv, which may be compressed. Every
checkpoint is asked about on every GPU of the catalog. Exits 1 if any advice fails.
"""

import collections
import itertools
import json
import lzma
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import ROOT

sys.path.insert(0, str(ROOT / "tools"))
from oracle import listing

# These are dealt out in turn. Their counts have no common factor, so that all combinations come up.
COUNTS = (1, 2, 3, 8)
RUNTIMES = ("vllm@0.19.0", "vllm@0.35.0", "vllm@0.10.2", "vllm@0.28.0", None)
FLAGS = (
    [],
    ["--max-model-len", "32768"],
    ["--max-model-len", "100000", "--gpu-memory-utilization", "0.5"],
    ["--dtype", "bfloat16", "--max-model-len", "8192", "--disable-log-requests"],
    ["-tp", "1", "--max-model-len", "auto"],
    ["-tp", "4", "--enable-expert-parallel", "--kv-cache-dtype", "fp8"],
    ["--kv-cache-memory-bytes", "200G", "--quantization", "awq"],
)
LIKELY = ("likely", "starts")


def stand_in(source, scratch):
    if not any(source.glob("tensors.tsv*")):
        return source
    folder = scratch / source.name
    folder.mkdir()
    for path in source.glob("*config.json"):
        shutil.copy(path, folder)
    packed = source / "tensors.tsv.xz"
    tensors = listing.expand(lzma.decompress(packed.read_bytes()).decode()) if packed.exists() else listing.read(source)
    listing.write_standin(folder / "model.safetensors", tensors)
    return folder


class Follower:
    def __init__(self, program, scratch):
        self.program, self.scratch = program, scratch
        self.counts, self.failures = collections.Counter(), []
        self.turn = itertools.count()

    def ask(self, *words):
        env = {"HOME": str(self.scratch), "PATH": os.environ["PATH"], "HF_HUB_OFFLINE": "1"}
        command = [self.program, *map(str, words), "--json"]
        done = subprocess.run(command, env=env, cwd=self.scratch, capture_output=True, text=True)
        if words[0] == "plan" and done.returncode == 1 and "cannot plan" in done.stderr:
            self.counts["checkpoints that plan declines"] += 1
            return {"plans": []}
        if done.returncode not in (0, 10, 11, 20, 21):
            raise RuntimeError(f"{command} exited with {done.returncode}: {done.stderr}")
        return json.loads(done.stdout)

    def rows(self, command, deployments):
        given = [{key: value for key, value in each.items() if value} for each in deployments]
        (self.scratch / "rows.yaml").write_text(json.dumps({"deployments": given}))
        return self.ask(command, "--file", "rows.yaml")["rows"] if given else []

    def fixes_and_lengths(self, model, devices):
        asked = [
            {
                "model": str(model),
                "on": f"{COUNTS[turn % len(COUNTS)]}x{device}",
                "runtime": RUNTIMES[turn % len(RUNTIMES)],
                "args": FLAGS[turn % len(FLAGS)],
            }
            for device, turn in zip(devices, self.turn, strict=False)
        ]
        for each, row in zip(asked, self.rows("fix", asked), strict=True):
            self.counts["deployments"] += 1
            self.counts["with a fix" if row["options"] else "with none" if row["why_none"] else "likely as asked"] += 1
            if length := row["outlook"]["max_context"]:
                yield "lengths", each | {"args": [*each["args"], "--max-model-len", str(length)]}
            for option in row["options"]:
                moved = each | {"on": option["on"], "env": option["env_changes"]}
                yield "fixes, by their flags", moved | {"args": option["flags"]}
                if not {None, "true"} & set(option["changes"].values()):
                    words = [word for name, value in option["changes"].items() for word in (f"--{name}", value)]
                    yield "fixes, by their changes", moved | {"args": each["args"] + words}
                command = {"on": option["on"], "runtime": each["runtime"], "command": option["command"]}
                yield "fixes, by their commands", command
                if option["outlook"]["answer"] not in LIKELY or option["outlook"]["max_context"] < 2048:
                    self.failures.append(f"a fix of no use: {each} {option}")

    def plans(self, model):
        runtime = RUNTIMES[next(self.turn) % len(RUNTIMES)]
        for plan in self.ask("plan", model, *(["--runtime", runtime] if runtime else []))["plans"]:
            if plan["outlook"]["answer"] in LIKELY:
                yield "plans", {"on": plan["topology"], "runtime": runtime, "command": plan["command"]}
            else:
                self.counts["plans marked as not likely"] += 1

    def follow(self, model, devices):
        advice = [*self.fixes_and_lengths(model, devices), *self.plans(model)]
        for (kind, followed), row in zip(advice, self.rows("check", [each for _, each in advice]), strict=True):
            self.counts[kind] += 1
            if row["outlook"]["answer"] not in LIKELY:
                self.counts[f"{kind} that fail"] += 1
                self.failures.append(f"{kind}: {json.dumps(followed)} is {row['outlook']}")


def main(program, folders, scratch):
    follower = Follower(Path(program).resolve(), scratch)
    devices = [device["name"] for device in follower.ask("devices")["devices"]]
    for source in sorted(path.parent for folder in folders for path in Path(folder).resolve().glob("*/config.json")):
        reported = len(follower.failures)
        try:
            follower.follow(stand_in(source, scratch), devices)
        except RuntimeError as error:
            follower.failures.append(str(error))
        follower.counts["checkpoints"] += 1
        for failure in follower.failures[reported:]:
            print(failure, flush=True)
    for name, count in sorted(follower.counts.items()):
        print(f"{count:8,} {name}")
    return bool(follower.failures) or not follower.counts["deployments"]


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(main(sys.argv[1], sys.argv[2:], Path(temporary)))
