"""Times census, check and plan, as ratios within one run.

usage: census.py LOADLINE [CHECKPOINT_FOLDER]

Without a folder it writes a sparse checkpoint of about 230,000 tensors. Exits 1 where a target is missed.
"""

import json
import os
import statistics
import struct
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import timing

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
import harness

ROUNDS, LAYERS = (1, 1) if timing.TINY else (11, 75)


def generate(folder, layers=LAYERS, experts=256, shards=47):
    """Writes a sparse NVFP4 checkpoint as wide as GLM-5.3, and gives the number of its tensors."""
    config, tensors = harness.decoder(
        layers, 6144, 64, 8, 2048, 154880, experts=experts, linear=harness.nvfp4, max_position_embeddings=131072
    )
    ignored = ["lm_head", "*self_attn*", "*.mlp.gate"]
    config["quantization_config"] = {"quant_method": "modelopt", "quant_algo": "NVFP4", "ignore": ignored}
    harness.write_checkpoint(folder, config, tensors, shards=shards)
    return len(tensors)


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
    return timing.run(command, {"HOME": str(home), "LOADLINE_LEDGER": str(home / ledger)}, exits=(0, 10))


def main(program, folder, scratch):
    census, plan = [program, "census", str(folder)], [program, "plan", str(folder), "--max-model-len", "32K"]
    check = [program, "check", str(folder), "--on", "8xh200", "--max-model-len", "32K"]
    # A child starts with its parent's peak, so memory is read before this process holds the headers.
    peak = run(census, scratch, "memory").peak_mib
    texts = texts_of(folder)
    times = {name: [] for name in ("json.loads", "first census", "first check", "repeated check", "plan")}
    for number in range(ROUNDS):
        times["json.loads"].append(time_python(texts))
        times["first census"].append(run(census, scratch, f"census-{number}").seconds)
        for name, command in (("first check", check), ("repeated check", check), ("plan", plan)):
            times[name].append(run(command, scratch, f"check-{number}").seconds)
    median = {name: statistics.median(seconds) for name, seconds in times.items()}

    print(f"{sum(map(len, texts)) / 1e6:.1f} MB of headers and index; medians of {ROUNDS} rounds")
    for name, seconds in median.items():
        print(f"  {name:16} {seconds * 1000:8.1f} ms")
    held = timing.meets("json.loads / first census", median["json.loads"] / median["first census"], least=3)
    held &= timing.meets("first census, peak MiB", peak, most=128)
    held &= timing.meets("repeated check / first check", median["repeated check"] / median["first check"], most=0.1)
    held &= timing.meets("plan / repeated check", median["plan"] / median["repeated check"], most=10)
    return not held


def on_checkpoint(benchmark, usage):
    """Calls it with the program and the folder that the command line names, and a scratch folder."""
    if len(sys.argv) not in (2, 3):
        sys.exit(usage)
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(sys.argv[2] if len(sys.argv) == 3 else f"{scratch}/model").resolve()
        if len(sys.argv) == 2:
            with ProcessPoolExecutor(1) as apart:  # which keeps this process's peak low
                apart.submit(generate, model).result()
        return benchmark(os.path.abspath(sys.argv[1]), model, Path(scratch))


if __name__ == "__main__":
    sys.exit(on_checkpoint(main, __doc__))
