"""Takes real engines on this host's CPU to `admitted` and back. It takes minutes, so CI does not run it.

docs/launch.md says how to install what it needs. Each engine that is given is tried:

    python3 tests/real/launch.py --bin build/release/bin --vllm ENVIRONMENT --model FOLDER \
                                 --llama-server PATH --gguf FILE [--record FOLDER]
"""

import argparse
import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import decoder, question, write_checkpoint

SMALL = ("--enforce-eager", "--kv-cache-memory-bytes", "256M")
# Keeps vLLM's own sockets on loopback, and its usage report unsent.
QUIET = {"VLLM_NO_USAGE_STATS": "1", "VLLM_HOST_IP": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}


class Session:
    def __init__(self, folder, path):
        self.folder, self.kept = folder, []
        self.env = os.environ | QUIET | {"PATH": os.pathsep.join([*map(str, path), os.environ["PATH"]])}
        self.env |= {"XDG_CONFIG_HOME": str(folder / "keys"), "LOADLINE_LEDGER": str(folder / "ledger")}

    def run(self, *words, exit=0, env=None):
        words = list(map(str, words))
        done = subprocess.run(words, cwd=self.folder, env=self.env | (env or {}), capture_output=True, text=True)
        if exit is not None and done.returncode != exit:
            sys.exit(f"{shlex.join(words)} exited with {done.returncode}, not {exit}\n{done.stderr}{done.stdout}")
        return done.stdout

    def mint(self, program, verb, *words, keep=False, **how):
        """The first record, once it is imported."""
        print("$", shlex.join(map(str, (program, verb, *words))), flush=True)
        start = time.monotonic()
        record = json.loads(self.run(program, verb, "--json", *words, **how))["records"][0]
        print(f"  {time.monotonic() - start:.0f} s", record.get("outcome", ""), json.dumps(record.get("result", "")))
        self.run("loadline", "import", f"{verb}.intoto.jsonl")
        self.kept += (self.folder / f"{verb}.intoto.jsonl").read_text().splitlines() if keep else []
        return record

    def expect(self, standing, why, runtime, *command, on="cpu"):
        known = ("--runtime", runtime) if runtime else ()
        row = json.loads(self.run("loadline", "check", "--json", "--on", on, *known, "--", *command, exit=None))
        print(f"{row['standing']}: {why}", flush=True)
        if row["standing"] != standing:
            sys.exit(f"expected {standing}\n{json.dumps(row, indent=2)}")
        return row["rows"][0]

    def settle(self, why, runtime, *command, **how):
        """Runs the command that `check` prints."""
        row = self.expect("calibration-required", why, runtime, *command)
        return self.mint(*shlex.split(question(row, "engine-serves")["settle_with"]), **how)


def digest(record):
    return record.get("runtime", record)["installed_files"]


def alter(path):
    """Flips one bit of one weight."""
    with path.open("r+b") as file:
        file.seek(-2, os.SEEK_END)
        last = file.read(1)[0]
        file.seek(-2, os.SEEK_END)
        file.write(bytes([last ^ 1]))


def try_vllm(session, environment, model):
    def serve(folder, context, flags=SMALL):
        return ("vllm", "serve", folder, "--max-model-len", context, *flags)

    runtime = digest(session.mint("loadline-probe", "runtime", "--python", environment))
    session.settle("nothing has run", runtime, *serve(model, 2048), keep=True)
    row = session.expect("admitted", "it served", runtime, *serve(model, 2048))
    assert row["kv"]["tokens"] >= 2048, row["kv"]
    session.expect("calibration-required", "another context", runtime, *serve(model, 4096))

    copy = shutil.copytree(model, session.folder / "copy")
    session.run("loadline", "seal", copy)
    session.expect("admitted", "a sealed copy", runtime, *serve(copy, 2048))
    alter(copy / "model.safetensors")
    session.run("loadline", "seal", copy)
    session.expect("calibration-required", "one bit of the weights differs", runtime, *serve(copy, 2048))

    (session.folder / "overlay").mkdir()
    (session.folder / "overlay/patch.py").write_text("")
    overlay = {"PYTHONPATH": str(session.folder / "overlay")}
    patched = digest(session.mint("loadline-probe", "runtime", "--python", environment, env=overlay))
    session.expect("calibration-required", "one more file in the runtime", patched, *serve(model, 2048))

    starved = serve(model, 8192, ("--enforce-eager", "--kv-cache-memory-bytes", "32M"))
    session.settle("too small a cache, untried", runtime, *starved, exit=20, keep=True)
    session.expect("measured-incompatible", "the cache does not hold the context", runtime, *starved)

    shape = {"layers": 4, "experts": 4, "width": 128, "mlp_only_layers": [0], "head_dim": 64}
    experts = write_checkpoint(session.folder / "experts", *decoder(**shape))
    flags = ("--skip-tokenizer-init", "--kv-cache-memory-bytes", "256M")
    session.mint("loadline-load", "layer", experts, "--engine", "--python", environment, *flags)
    row = session.expect("calibration-required", "a cut-down launch", runtime, "vllm", "serve", experts, *flags)
    assert question(row, "expert-kernel-path")["answer"] == "yes" and row["kv"] is None, row
    return runtime


def try_two_nodes(session, runtime):
    """Both are on this host, and talk over loopback."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    model, threads = write_checkpoint(session.folder / "tiny", *decoder()), "VLLM_CPU_OMP_THREADS_BIND=nobind"
    serve = (threads, "vllm", "serve", model, "--skip-tokenizer-init", *SMALL, "-tp", 2)
    serve += ("--nnodes", 2, "--master-addr", "127.0.0.1", "--master-port", port)
    rank = (
        "loadline-load",
        "rank",
        "--run",
        "two",
        "--machine",
        "second",
        "--",
        *serve,
        "--node-rank",
        1,
        "--headless",
    )
    quietly = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, rank)), cwd=session.folder, env=session.env, **quietly) as worker:
        try:
            session.mint("loadline-load", "engine", "--run", "two", "--timeout", 400, "--", *serve)
        finally:
            worker.terminate()
    session.expect("calibration-required", "the second node's rank is owed", runtime, *serve, on="2x1xcpu")
    session.run("loadline", "import", "rank.intoto.jsonl")
    session.expect("admitted", "both nodes are recorded", runtime, *serve, on="2x1xcpu")


def try_llama_cpp(session, server, gguf):
    def serve(file, context, program="llama-server"):
        return (program, "-m", file, "-c", context, "-t", 1)

    runtime = digest(session.settle("nothing has run", None, *serve(gguf, 2048), keep=True))
    row = session.expect("admitted", "it served", runtime, *serve(gguf, 2048))
    assert row["kv"]["bytes"] > 0, row["kv"]
    session.expect("calibration-required", "another context", runtime, *serve(gguf, 4096))

    copy = Path(shutil.copy(gguf, session.folder))
    alter(copy)
    session.run("loadline", "seal", copy)
    session.expect("calibration-required", "one bit of the weights differs", runtime, *serve(copy, 2048))

    rebuilt = Path(shutil.copy(server, session.folder))
    rebuilt.write_bytes(rebuilt.read_bytes() + b"\0")
    libraries = {"LD_LIBRARY_PATH": f"{server.parent}:{server.parent.parent / 'lib'}"}
    other = digest(session.mint("loadline-load", "engine", "--", *serve(gguf, 512, rebuilt), env=libraries))
    session.expect("calibration-required", "one more byte in the server", other, *serve(gguf, 2048))

    with copy.open("r+b") as file:
        head = file.read(4096)
        file.seek(head.index(b"llama", head.index(b"general.architecture")))
        file.write(b"alpac")
    session.settle("an unknown architecture, untried", runtime, *serve(copy, 2048), exit=20)
    session.expect("measured-incompatible", "it does not know the architecture", runtime, *serve(copy, 2048))


def record(session, folder):
    """The bundle, and a policy that trusts its key, which is then thrown away."""
    key = (session.folder / "keys/loadline/probe.pub").read_text().splitlines()[1]
    (folder / "cpu.intoto.jsonl").write_text("".join(f"{line}\n" for line in dict.fromkeys(session.kept)))
    (folder / "loadline.yaml").write_text(f"keys:\n  - {{name: cpu, roles: [probe], public_key: {key}}}\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("bin", "vllm", "model", "llama-server", "gguf", "record"):
        parser.add_argument(f"--{name}", type=lambda text: Path(text).absolute(), required=name == "bin")
    given = parser.parse_args()
    engines = [(given.vllm, given.model), (given.llama_server, given.gguf)]
    if not any(map(all, engines)) or any(any(pair) and not all(pair) for pair in engines):
        parser.error("give --vllm with --model, --llama-server with --gguf, or both pairs")
    path = [given.bin, given.vllm and given.vllm / "bin", given.llama_server and given.llama_server.parent]
    with tempfile.TemporaryDirectory() as scratch:
        session = Session(Path(scratch), filter(None, path))
        session.mint("loadline-probe", "device", "--cpu", keep=True)
        if given.llama_server:
            try_llama_cpp(session, given.llama_server, given.gguf)
        if given.vllm:
            try_two_nodes(session, try_vllm(session, given.vllm, given.model))
        if given.record:
            record(session, given.record)
    print("Every standing was as expected.")


if __name__ == "__main__":
    main()
