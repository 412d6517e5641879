"""Times census, check and plan, as ratios within one run.

usage: census.py LOADLINE [CHECKPOINT_FOLDER]

Without a folder it writes a sparse checkpoint of about 230,000 tensors. Exits 1 where a target is missed.
"""

import json
import os
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
import harness

ROUNDS = 11
MIB = 2**20


def generate(folder):
    config, tensors = harness.decoder(
        75, 6144, 64, 8, 2048, 154880, experts=256, linear=harness.nvfp4, max_position_embeddings=131072
    )
    ignored = ["lm_head", "*self_attn*", "*.mlp.gate"]
    config["quantization_config"] = {"quant_method": "modelopt", "quant_algo": "NVFP4", "ignore": ignored}
    harness.write_checkpoint(folder, config, tensors, shards=47)


def texts_of(folder):
    texts = [path.read_bytes() for path in folder.glob("*.index.json")]
    for path in folder.glob("*.safetensors"):
        with path.open("rb") as shard:
            texts.append(shard.read(struct.unpack("<Q", shard.read(8))[0]))
    return texts


def time_python(texts):
    start = time.perf_counter()
    for text in texts:
        json.loads(text)
    return time.perf_counter() - start


def run(command, home, ledger):
    """Seconds and peak bytes of one whole process."""
    env = {"HOME": str(home), "LOADLINE_LEDGER": str(home / ledger)}
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, env, file_actions=quiet), 0)
    seconds = time.perf_counter() - start
    if os.waitstatus_to_exitcode(status) not in (0, 10):
        sys.exit(f"{command} exited with {os.waitstatus_to_exitcode(status)}")
    return seconds, usage.ru_maxrss * 1024


def main(program, folder, scratch):
    census, plan = [program, "census", str(folder)], [program, "plan", str(folder), "--max-model-len", "32K"]
    check = [program, "check", str(folder), "--on", "8xh200", "--max-model-len", "32K"]
    # A child starts with its parent's peak, so memory is read before this process holds the headers.
    peak = run(census, scratch, "memory")[1]
    texts = texts_of(folder)
    times = {name: [] for name in ("json.loads", "first census", "first check", "repeated check", "plan")}
    for number in range(ROUNDS):
        times["json.loads"].append(time_python(texts))
        times["first census"].append(run(census, scratch, f"census-{number}")[0])
        for name, command in (("first check", check), ("repeated check", check), ("plan", plan)):
            times[name].append(run(command, scratch, f"check-{number}")[0])
    median = {name: statistics.median(seconds) for name, seconds in times.items()}

    print(f"{sum(map(len, texts)) / 1e6:.1f} MB of headers and index; medians of {ROUNDS} rounds")
    for name, seconds in median.items():
        print(f"  {name:16} {seconds * 1000:8.1f} ms")
    results = [
        ("json.loads / first census", median["json.loads"] / median["first census"], 3, None),
        ("first census, peak MiB", peak / MIB, None, 128),
        ("repeated check / first check", median["repeated check"] / median["first check"], None, 0.1),
        ("plan / repeated check", median["plan"] / median["repeated check"], None, 10),
    ]
    missed = False
    for name, value, least, most in results:
        held = value >= least if least else value <= most
        missed |= not held
        bound = f"at least {least}" if least else f"at most {most}"
        print(f"  {name:30} {value:7.3f}   {bound}: {'met' if held else 'MISSED'}")
    return missed


if __name__ == "__main__":
    if len(sys.argv) == 3 and sys.argv[1] == "--generate":
        generate(Path(sys.argv[2]))
    elif len(sys.argv) in (2, 3):
        with tempfile.TemporaryDirectory() as temporary:
            model = Path(sys.argv[2] if len(sys.argv) == 3 else f"{temporary}/model").resolve()
            if len(sys.argv) == 2:
                subprocess.run([sys.executable, "-B", __file__, "--generate", model], check=True)
            sys.exit(main(os.path.abspath(sys.argv[1]), model, Path(temporary)))
    else:
        sys.exit(__doc__)
