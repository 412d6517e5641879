"""The steps of launch.py on a GPU. Each launch is the command that `check` prints, unless a step says otherwise."""

import json
from concurrent.futures import ThreadPoolExecutor

import inert_samples
from servable import TEMPLATE, write_adapter, write_model
from session import Unexpected, digest

MIB = 2**20
QUICK = ("--enforce-eager", "--max-model-len", 4096)
# FlashInfer would compile its kernels first.
SAMPLER = "VLLM_USE_FLASHINFER_SAMPLER=0"
HYBRID = ("--language-model-only", "--gdn-prefill-backend", "triton")


def require(held, text):
    if not held:
        raise Unexpected(text)


class Trial:
    def __init__(self, session, environment):
        self.session = session
        self.gpu = session.mint("loadline-probe", "device", "--name", "gpu-host", keep=True)["gpus"][0]
        session.device = self.gpu["name"]  # the catalog's row, as a user who has not probed would ask
        session.env |= {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(session.folder / "hub")}
        probed = session.mint("loadline-probe", "runtime", "--python", environment)
        self.runtime, self.release = digest(probed), probed["version"]
        self.dense = self.model("dense", "qwen3")

    def model(self, name, family, **how):
        return write_model(self.session.folder / name, family, **how)

    def expect(self, standing, why, model, *flags, env=()):
        return self.session.expect(standing, why, self.runtime, SAMPLER, *env, "vllm", "serve", model, *flags)

    def settle(self, model, *flags, **how):
        command = (SAMPLER, "vllm", "serve", model, *flags)
        return self.session.settle("it has not run", self.runtime, *command, keep=True, **how)

    def admit(self, model, *flags):
        self.settle(model, *flags)
        row = self.expect("admitted", "it served", model, *flags)
        require(row["kv"]["tokens"] >= 4096, f"too small a cache: {row['kv']}")
        return row

    def rule_out(self, kind, model, *flags):
        found = self.settle(model, *flags, exit=20)["result"]["kind"]
        require(found.startswith(kind), f"the failure was {found}, not {kind}")
        self.expect("measured-incompatible", found, model, *flags)


def early_failures(trial):
    """None of these is about memory, so they can share the GPU."""
    share = ("--gpu-memory-utilization", 0.2)
    misnamed = trial.model("misnamed", "qwen3", rename=lambda name: name.removeprefix("model."))
    cases = [
        ("bad-arguments", trial.dense, *QUICK, "--disable-log-requests"),
        ("parser-unknown", trial.dense, *QUICK, *share, "--enable-auto-tool-choice", "--tool-call-parser", "absent"),
        ("tensors-mismatch", misnamed, *QUICK, *share),
    ]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda case: trial.rule_out(*case), cases))


def dense(trial):
    tokens = trial.admit(trial.dense, *QUICK)["kv"]["tokens"]
    trial.expect("calibration-required", "another context", trial.dense, *QUICK, "--max-model-len", 8192)
    flags = [word for flag in inert_samples.flags_of(trial.release) for word in flag]
    flags += ["--enable-log-outputs", "--dtype", "bfloat16", "--enable-prefix-caching", "--enable-chunked-prefill"]
    env = [f"{name}={value}" for name, value in inert_samples.VARIABLES.items()]
    trial.expect("admitted", "inert settings and defaults", trial.dense, *QUICK, *flags, env=env)
    command = (SAMPLER, *env, "vllm", "serve", trial.dense, *QUICK, *flags)
    ranks = trial.session.mint("loadline-load", "engine", "--", *command, keep=True)["result"]["ranks"]
    require(int(ranks[0]["kv_tokens"]) == tokens, f"with the inert settings it has {ranks}, and had {tokens} tokens")


def experts(trial):
    trial.admit(trial.model("experts", "qwen3-moe"), *QUICK)


def hybrid(trial):
    trial.admit(trial.model("hybrid", "qwen3.5"), *QUICK, *HYBRID)


def memory_failures(trial):
    """Each asks for the most that `check` cannot refuse, which leaves nothing for the engine's own needs."""
    model, small = trial.model("long", "qwen3", max_position_embeddings=2**22), ("--gpu-memory-utilization", 0.05)
    row = trial.expect("calibration-required", "for its figures", model, *QUICK, *small)
    weights, total = row["placement"]["ranks"][0]["weights_bytes"], int(trial.gpu["total_bytes"])
    longest = (int(total * 0.05) - weights - 32 * MIB) // row["cache"]["bytes_per_token"]
    trial.rule_out("max-model-len-above-kv-cache", model, "--enforce-eager", *small, "--max-model-len", longest)
    trial.rule_out("cuda-oom", trial.dense, *QUICK, "--kv-cache-memory-bytes", total - weights - 32 * MIB)


def named_files(trial):
    """A Hub id in the cache, with a template, an adapter and a draft model. It is launched by that id."""
    folder, commit = trial.session.folder, "c" * 40
    trial.model(f"hub/models--org--dense/snapshots/{commit}", "qwen3")
    (folder / "hub/models--org--dense/refs").mkdir()
    (folder / "hub/models--org--dense/refs/main").write_text(commit)
    (folder / "chat.jinja").write_text(TEMPLATE)
    adapter, draft = write_adapter(folder / "adapter", trial.dense), trial.model("draft", "qwen3")
    flags = (*QUICK, "--chat-template", "chat.jinja", "--enable-lora", "--lora-modules", f"sql={adapter}")
    flags += ("--speculative-config", json.dumps({"model": str(draft), "num_speculative_tokens": 2}))
    trial.session.mint("loadline-load", "engine", "--", SAMPLER, "vllm", "serve", "org/dense", *flags, keep=True)
    trial.expect("admitted", "it served", "org/dense", *flags)
    for path in (folder / "chat.jinja", adapter / "adapter_model.safetensors", draft / "tokenizer.json"):
        before = path.read_bytes()
        path.write_bytes(before[:-1] + b"\1")
        trial.expect("calibration-required", f"one byte of {path.name} differs", "org/dense", *flags)
        path.write_bytes(before)
    trial.expect("admitted", "each is as it was", "org/dense", *flags)


STEPS = {
    step.__name__.replace("_", "-"): step
    for step in (early_failures, dense, experts, hybrid, memory_failures, named_files)
}


def try_steps(session, environment, names):
    """A step that fails does not stop the rest, since a GPU's time is dear."""
    trial, failed = Trial(session, environment), []
    for name in names:
        try:
            STEPS[name](trial)
        except Unexpected as error:
            print(f"{name} FAILED: {error}", flush=True)
            failed.append(name)
    require(not failed, f"failed: {', '.join(failed)}")
