"""Rehearses the architectures whose memory `loadline check` cannot work out, with a real vLLM and no GPU.

usage: PYTHON architectures.py LOADLINE [REGEX]

PYTHON has vLLM and transformers 5. Each architecture that both know gets a sparse checkpoint from its default config,
cut to a few layers. Exits 1 unless 30 of them give figures.
"""

import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from probes.mint.data.rehearsal.engine import Engine
from probes.mint.data.rehearsal.fault import Fault
from probes.mint.data.rehearsal.processes import forked, receive
from tools.oracle import listing

H100 = {"name": "NVIDIA H100 80GB HBM3", "capability": 90, "total_bytes": 85017493504, "unified": False}
LAYERS, ENOUGH = 4, 30


def write_checkpoint(architecture, folder):
    import transformers

    from tools.oracle.architecture import list_tensors

    kind = getattr(transformers, architecture).config_class
    config = kind()
    with contextlib.suppress(Exception):  # some configs list their layers, and keep them all
        if config.get_text_config() is config:
            config = kind(num_hidden_layers=LAYERS)
    config.architectures, config.dtype = [architecture], "bfloat16"
    folder.mkdir()
    (folder / "config.json").write_text(config.to_json_string(use_diff=False))
    tensors = list_tensors(config.to_dict())
    listing.write_standin(folder / "model.safetensors", tensors)
    return sum(tensor.size for tensor in tensors)


def is_placed(program, release, folder):
    command = [program, "check", folder, "--on", "h100-80gb", "--runtime", f"vllm@{release}", "--json"]
    env = os.environ | {"LOADLINE_LEDGER": str(folder.with_name("ledger"))}
    output = subprocess.run(command, env=env, capture_output=True, text=True).stdout
    return bool(json.loads(output)["rows"][0].get("placement"))


@contextlib.contextmanager
def silenced():
    with open(os.devnull, "w") as sink:
        saved = [os.dup(descriptor) for descriptor in (1, 2)]
        for descriptor in (1, 2):
            os.dup2(sink.fileno(), descriptor)
        yield
        for descriptor, copy in enumerate(saved, 1):
            os.dup2(copy, descriptor)
            os.close(copy)


def rehearse(engine, program, architecture, folder):
    """Its outcome and the rest of its line, or None where `check` has figures of its own."""
    try:
        with forked(lambda pipe: pipe.send(write_checkpoint(architecture, folder))) as pipe:
            stored = receive(pipe)
    except Fault as fault:
        return "no checkpoint", str(fault)[:120]
    if is_placed(program, engine.version, folder):
        return None
    request = {"arguments": [str(folder)], "device": H100, "hosts": 1, "devices_per_host": 1, "driver": None}
    reply = engine.rehearse(request).reply
    if error := reply["error"]:
        return reply["outcome"], f"{reply['step']}: {error['where']}: {error['type']}: {error['text'][:120]}"
    weights, cache = reply["ranks"][0]["weights_bytes"], reply["cache"]
    figures = f"weights {weights / 2**30:.3f} GiB ({weights / stored:.1%} of the checkpoint), "
    return "passed", figures + (f"KV cache {cache['bytes_per_token']} bytes per token" if cache else "no KV cache")


def main(program, only=""):
    outcomes = []
    with tempfile.TemporaryDirectory() as host, tempfile.TemporaryDirectory() as models:
        engine = Engine(H100, Path(host))
        import transformers
        import vllm

        for architecture in sorted(set(vllm.ModelRegistry.get_supported_archs()) & set(dir(transformers))):
            with silenced():
                line = re.search(only, architecture) and rehearse(
                    engine, program, architecture, Path(models, architecture)
                )
            if line:
                outcomes.append(line[0])
                print(architecture, *line, sep="\t", flush=True)
    print(f"vLLM {engine.version}:", ", ".join(f"{outcomes.count(each)} {each}" for each in sorted(set(outcomes))))
    return 0 if outcomes.count("passed") >= ENOUGH else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) in (2, 3) else __doc__)
