"""Rehearses in a real vLLM, and holds `check` to each result. It needs no GPU.

usage: rehearse.py BIN ENVIRONMENT [HUB_ID]

The cases are a pass and a rejection of an architecture that Loadline cannot load itself, the mended checkpoint, and a
Hub id if one is given. Each takes about as long as vLLM takes to start.
"""

import json
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
import servable
from harness import plain, question, size_of, write_checkpoint
from session import Session, Unexpected, digest

HIDDEN, LAYERS, VOCABULARY = 1024, 4, 8192
TOLERANCE = 0.02


def write_bloom(folder, **changes):
    """Gives the bytes of its tensors."""
    config = {"architectures": ["BloomForCausalLM"], "model_type": "bloom", "torch_dtype": "bfloat16"}
    config |= {"hidden_size": HIDDEN, "n_layer": LAYERS, "n_head": 8, "vocab_size": VOCABULARY} | changes
    norms, linears = ["word_embeddings_layernorm", "ln_f"], {}
    for layer in (f"h.{number}" for number in range(LAYERS)):
        norms += [f"{layer}.input_layernorm", f"{layer}.post_attention_layernorm"]
        linears |= {f"{layer}.self_attention.query_key_value": (3, 1), f"{layer}.self_attention.dense": (1, 1)}
        linears |= {f"{layer}.mlp.dense_h_to_4h": (4, 1), f"{layer}.mlp.dense_4h_to_h": (1, 4)}
    tensors = plain("word_embeddings", VOCABULARY, HIDDEN)
    tensors += [(f"{name}.{part}", "BF16", [HIDDEN]) for name in norms for part in ("weight", "bias")]
    for name, (outputs, inputs) in linears.items():
        tensors += [*plain(name, outputs * HIDDEN, inputs * HIDDEN), (f"{name}.bias", "BF16", [outputs * HIDDEN])]
    write_checkpoint(folder, config, tensors)
    (folder / "tokenizer.json").write_text(json.dumps(servable.byte_tokenizer()))
    (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "PreTrainedTokenizerFast"}))
    return sum(map(size_of, tensors))


def require(holds, what, row):
    if not holds:
        raise Unexpected(f"expected {what}\n{json.dumps(row, indent=2)}")


def rehearse(session, *command, exit=0):
    return session.mint("loadline-probe", "rehearse", "--on", session.device, "--", *command, exit=exit)


def try_own_model(session):
    folder = session.folder / "bloom"
    command = ("vllm", "serve", folder, "-tp", "2")
    write_bloom(folder, vocab_size=2 * VOCABULARY)
    record = rehearse(session, *command, exit=20)
    runtime, release = digest(record), f"vllm@{record['runtime']['version']}"
    session.expect("measured-incompatible", "its config does not match its embedding", runtime, *command)
    session.expect("measured-incompatible", "the installation speaks for its release", release, *command)

    stored = write_bloom(folder)
    row = session.expect("calibration-required", "the config is mended", runtime, *command)
    require(row["placement"] is None and question(row, "engine-loads")["settle_with"], "a rehearsal to be named", row)
    rehearse(session, *command)
    row = session.expect("calibration-required", "a pass verifies nothing", release, *command)
    weights = [rank["weights_bytes"] for rank in row["placement"]["ranks"]]
    require(len(weights) == 2 and abs(sum(weights) / stored - 1) < TOLERANCE, f"half of {stored} bytes per GPU", row)
    require(row["cache"]["bytes_per_token"] == 2 * LAYERS * HIDDEN, "half of the keys and values per GPU", row)
    require(row["outlook"]["answer"] == "likely" and row["kv"] is None, "a likely start, and no measured cache", row)


def try_hub(session, model):
    command = ("vllm", "serve", model)
    row = session.expect("calibration-required", "from its headers", digest(rehearse(session, *command)), *command)
    require(question(row, "engine-loads")["answer"] == "yes", "the pass to count", row)


def main(programs, environment, model=None):
    with tempfile.TemporaryDirectory() as folder:
        session = Session(Path(folder), [Path(programs).resolve(), Path(environment, "bin").resolve()], "2xh100-80gb")
        try_own_model(session)
        if model:
            try_hub(session, model)


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except Unexpected as error:
        sys.exit(str(error))
