"""Times loading a layer and one token through it, beside PyTorch. Usage: layer.py BUILD_FOLDER [SCRATCH_FOLDER]

It needs a GPU, PyTorch, safetensors and 16 GB of disk. With a scratch folder, the layers and bundles stay there.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from stored_layers import GLM, LAYER, fused_layer, layer, write

try:
    import torch
    from safetensors.torch import load_file
except ImportError:
    torch = None

ROUNDS = 3
LOAD_RATIO = 3
BANDWIDTH_SHARES = {"nvfp4": 0.5, "gptq": 0.4, "awq": 0.4}  # the least, of a plain read in the same run
OTHERS = (
    "nvfp4-packed",
    "mxfp4",
    "fp8-block",
    "fp8-channel",
    "fp8-tensor",
    "gptq",
    "gptq-reordered",
    "awq",
    "int4-zeros",
    "bf16",
    "fp16",
)


def models():
    """Only the first is whole. With 24 experts, ten times an H100's L2 cache still lies between two uses of one."""
    yield "nvfp4", layer("nvfp4", **GLM)
    yield "gpt-oss", fused_layer("gpt-oss", hidden=2880, width=2880, experts=32)
    yield from ((format, layer(format, **GLM | {"experts": 24})) for format in OTHERS)


def output_of(*command):
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def load(build, folder):
    command = (build / "bin/loadline-load", "layer", folder, "--json", "--out", f"{folder}.intoto.jsonl")
    [record] = output_of(*command)["records"]
    if record["answer"] != "yes":
        sys.exit(f"{folder.name}: {record['answer']}: {record['detail']}")
    return record


def load_with_safetensors(folder):
    torch.cuda.empty_cache()
    torch.cuda.synchronize()
    start = time.perf_counter()
    weights = load_file(folder / "model.safetensors", device="cuda")
    torch.cuda.synchronize()
    return time.perf_counter() - start, weights


def graph_microseconds(work):
    """Replayed as a graph, so that Python's own time is left out."""
    work()
    graph, times = torch.cuda.CUDAGraph(), []
    with torch.cuda.graph(graph):
        work()
    for _ in range(9):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        times.append(1000 * start.elapsed_time(end))
    return statistics.median(times)


def pytorch_microseconds(weights):
    """One token through eight experts: decoding NVFP4 as it goes, and on bf16 copies decoded beforehand."""
    e2m1 = [sign * value for sign in (1, -1) for value in (0, 0.5, 1, 1.5, 2, 3, 4, 6)]
    pairs = torch.tensor([[e2m1[byte & 15], e2m1[byte >> 4]] for byte in range(256)], device="cuda").bfloat16()
    x = torch.randn(GLM["hidden"], device="cuda").bfloat16()
    modules = [[f"{LAYER}.experts.{e}.{name}_proj" for name in ("gate", "up", "down")] for e in range(GLM["active"])]

    def decode(module):
        scales = (weights[f"{module}.weight_scale"].float() * weights[f"{module}.weight_scale_2"]).bfloat16()
        codes = pairs.view(torch.int32).flatten()[weights[f"{module}.weight"].int()].view(torch.bfloat16)
        return (codes.view(*scales.shape, 16) * scales[..., None]).flatten(1)

    def forward(matrix):
        silu = torch.nn.functional.silu
        return sum(matrix(down) @ (silu(matrix(gate) @ x) * (matrix(up) @ x)) for gate, up, down in modules)

    decoded = {module: decode(module) for expert in modules for module in expert}
    return graph_microseconds(lambda: forward(decode)), graph_microseconds(lambda: forward(decoded.get))


def compare_loads(build, folder):
    """The ratio, and PyTorch's tensors."""
    ours, theirs = [], []
    for _ in range(ROUNDS):
        weights = None
        ours.append(load(build, folder))
        seconds, weights = load_with_safetensors(folder)
        theirs.append(seconds)
    size = int(ours[0]["bytes"])
    times = {step: [record["milliseconds"][step] / 1000 for record in ours] for step in ours[0]["milliseconds"]}
    times = {
        "safetensors": theirs,
        "ours": list(map(sum, zip(times.pop("headers"), times.pop("load"), strict=True))),
        **times,
    }
    print(f"file to device, {size:,} bytes from the page cache, medians of {ROUNDS} alternating runs")
    for name, each in times.items():
        middle = statistics.median(each)
        print(f"  {name:12} {middle:6.3f} s {size / middle / 1e9:5.1f} GB/s, from {min(each):.3f} to {max(each):.3f} s")
    ratio = statistics.median(theirs) / statistics.median(times["ours"])
    print(f"  ratio {ratio:.1f} (at least {LOAD_RATIO})")
    print(f"  the checks take {statistics.median(times['checks']) / statistics.median(times['ours']):.1f} times ours")
    return ratio, weights


def run(build, scratch):
    with ProcessPoolExecutor() as pool:
        folders = [write(scratch / name, *model, each=pool.map) for name, model in models()]
    os.sync()
    ratio, weights = compare_loads(build, folders[0])
    figures = [output_of(build / "tests/device/layer_forward", folder) for folder in folders]
    ceiling = figures[0]["read_bytes"] / figures[0]["read_us"]
    print(f"one token through its experts; a plain read makes {ceiling / 1000:,.0f} GB/s")
    too_slow = ratio < LOAD_RATIO
    for folder, found in zip(folders, figures, strict=True):
        rate, error = found["token_bytes"] / found["experts_us"], max(c["error"] for c in load(build, folder)["checks"])
        least = BANDWIDTH_SHARES.get(folder.name, 0)
        too_slow |= rate < least * ceiling
        print(
            f"  {folder.name:15} {found['token_bytes'] / 1e6:6.1f} MB {found['experts_us']:7.1f} us"
            f" {rate / 1000:6,.0f} GB/s"
            f" {rate / ceiling:4.0%}   routing {found['routing_us']:4.1f} us   error {error:.1e}"
            + (f"   (at least {least:.0%})" if least else "")
        )
    for name, microseconds in zip(("decoding NVFP4", "on bf16 copies"), pytorch_microseconds(weights), strict=True):
        print(f"  PyTorch, {name}: {microseconds:.0f} us, {microseconds / figures[0]['experts_us']:.1f} times ours")
    return too_slow


def main():
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    if not torch or not torch.cuda.is_available():
        print("skipped: this Python has no PyTorch with a usable GPU, or no safetensors")
        return 0
    with tempfile.TemporaryDirectory() as folder:
        os.environ.setdefault("XDG_CONFIG_HOME", folder)
        return run(Path(sys.argv[1]), Path(sys.argv[2] if len(sys.argv) == 3 else folder))


if __name__ == "__main__":
    sys.exit(main())
