"""A stand-in for the servers of vLLM, SGLang and llama.cpp. It prints what they print, and computes nothing.

FAKE_ENGINE holds words that choose how it behaves. It writes what it was started with to started.json, and each
request to requests.jsonl. With FAKE_USED it takes memory on the stand-in driver's GPUs, and with FAKE_REAL_BYTES on a
real one.
"""

import ctypes
import json
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from socketserver import TCPServer

WORDS = sys.argv[1:]
ACTS = os.environ.get("FAKE_ENGINE", "").split()
DIALECT = os.environ.get("FAKE_DIALECT", "sglang" if "sglang" in sys.argv[0] else "vllm")
USED = Path(os.environ.get("FAKE_USED", "/nonexistent"))
ERRORS = {
    "oom": "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.",
    "architecture": "ValueError: Model architectures ['NewForCausalLM'] are not supported for now.",
    "denied": "huggingface_hub.errors.GatedRepoError: 401 Client Error. Cannot access gated repo",
    "kernel": "NotImplementedError: No NvFp4 MoE backend supports the deployment configuration.",
    "flag": "vllm: error: unrecognized arguments: --enable-log-requests",
    "odd": "KeyError: 'rope'",
}


def flag(*names, otherwise=None):
    values = [WORDS[at + 1] for at, word in enumerate(WORDS) if word in names]
    return values[-1] if values else otherwise


MODEL = os.environ.get("FAKE_LOADS") or (WORDS[1] if WORDS[:1] == ["serve"] else flag("-m", "--model-path"))
RANKS = int(flag("-tp", otherwise=1))
CONTEXT = int(flag("--max-model-len", "--context-length", "-c", otherwise=4096))
HELD = CONTEXT // 2 if "holds-half" in ACTS else CONTEXT


def say(text, process="EngineCore", level="INFO"):
    print(f"\033[1;36m({process} pid=7)\033[0;0m {level} 01-31 09:30:00 [core.py:1] {text}", flush=True)


def fail_if(moment):
    for act in ACTS:
        if act.startswith(f"{moment}:"):
            print('Traceback (most recent call last):\n  File "vllm", line 3, in <module>', file=sys.stderr)
            print(ERRORS[act.partition(":")[2]], file=sys.stderr, flush=True)
            leave(1)


def take_real_memory(size):
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert driver.cuCtxSetCurrent(context) == 0
    assert driver.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(size)) == 0
    return driver


def use_gpus(mib):
    if mib > 0 and "FAKE_REAL_BYTES" in os.environ:
        take_real_memory(int(os.environ["FAKE_REAL_BYTES"]))
    if USED.exists() and "on-cpu" not in ACTS:
        used = [int(line) for line in USED.read_text().split()]
        first = int(os.environ.get("FAKE_FIRST_GPU", 0))
        USED.write_text("".join(f"{n + mib * (first <= at < first + RANKS)}\n" for at, n in enumerate(used)))


def leave(code):
    use_gpus(-30000)
    os._exit(code)


def download():
    root = Path.home() / ".cache/huggingface/hub" / f"models--{MODEL.replace('/', '--')}"
    commit = flag("--revision", otherwise="c" * 40)
    unwanted = shutil.ignore_patterns(os.environ.get("FAKE_SKIPS", ""))
    shutil.copytree(os.environ["FAKE_DOWNLOAD"], root / "snapshots" / commit, ignore=unwanted)
    (root / "refs").mkdir(exist_ok=True)
    (root / "refs/main").write_text(commit)


def start_vllm():
    device = "cuda" if USED.exists() and "on-cpu" not in ACTS else os.environ.get("FAKE_DEVICE", "cpu")
    say(f"vLLM API server version 0.19.0 with {' '.join(WORDS)}", "APIServer")
    say(
        f"Initializing a V1 LLM engine (v0.19.0) with config: model='{MODEL}', dtype=torch.bfloat16, "
        f"max_seq_len={CONTEXT}, tensor_parallel_size={RANKS}, pipeline_parallel_size=1, device_config={device}, seed=0"
    )
    fail_if("start")
    if "FAKE_DOWNLOAD" in os.environ:
        download()
    for rank in range(RANKS):
        worker = f"Worker_TP{rank}" if RANKS > 1 else "EngineCore"
        say("Model loading took 1.50 GiB memory and 1.0 seconds", worker)
        say(f"Available KV cache memory: {58 - rank}.00 GiB", worker)
    say("GPU KV cache size: 90,000 tokens")
    fail_if("sized")


def start_sglang():
    print(f"[2026-01-31 09:30:00] server_args=ServerArgs(model_path='{MODEL}', device='cuda', tp_size=1)")
    print("[2026-01-31 09:30:01] KV Cache is allocated. #tokens: 3000, K size: 1.00 GB, V size: 1.00 GB")


def start_llama():
    print("build: 6000 (1234567) with cc for x86_64-linux-gnu")
    print(f"srv    load_model: loading model '{MODEL}'")
    for device in os.environ["FAKE_WEIGHTS_ON"].split():
        print(f"load_tensors: {device:>12} model buffer size =   136.40 MiB")
        print(f"llama_kv_cache: {device.removesuffix('_Mapped'):>10} KV buffer size =    45.00 MiB")


class Handler(BaseHTTPRequestHandler):
    def reply(self, body, status=200):
        text = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        if "chunked" in ACTS:
            self.send_header("Transfer-Encoding", "chunked")
            text = b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in (text[:1], text[1:], b""))
        self.end_headers()
        self.wfile.write(text)

    def do_GET(self):
        labels = 'block_size="16",kv_cache_size_tokens="90016",mamba_block_size="None"'
        root = {"root": os.environ.get("FAKE_ROOT", MODEL)}
        known = {
            "/health": "ok",
            "/v1/models": {
                "data": [{"id": flag("--served-model-name", otherwise=MODEL), "max_model_len": HELD} | root]
            },
            "/metrics": f"# TYPE gauge\nvllm:cache_config_info{{{labels}}} 1.0\n" if DIALECT == "vllm" else "",
            "/props": {"default_generation_settings": {"n_ctx": HELD}, "model_path": flag("-xx", otherwise=MODEL)},
            "/server_info": {"max_total_num_tokens": 3000},
        }
        self.reply(known[self.path]) if self.is_allowed() else self.reply({}, 401)

    def is_allowed(self):
        key = flag("--api-key")
        return not key or self.path == "/health" or self.headers["Authorization"] == f"Bearer {key}"

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with Path("requests.jsonl").open("a") as file:
            print(json.dumps(asked), file=file)
        fail_if("request")
        if not self.is_allowed() or asked["model"] != flag("--served-model-name", otherwise=MODEL):
            self.reply({}, 401)
        elif (self.path == "/v1/embeddings") != ("embeds" in ACTS):
            self.reply({"detail": "Not Found"}, 404)
        elif "embeds" in ACTS:
            self.reply({"data": [{"embedding": [0.5, 0.25]}]})
        else:
            self.reply({"choices": [{"text": ""}], "usage": {"completion_tokens": int("no-token" not in ACTS)}})
        fail_if("answered")

    def log_message(self, *_):
        pass


class Server(HTTPServer):
    server_bind = TCPServer.server_bind  # without looking the host's name up


def leave_strays():
    """One in the engine's group, and one that has left it and lost its parent. Neither heeds SIGTERM."""
    script = "trap '' TERM; sleep 600 & echo $! >> strays"
    subprocess.run(["sh", "-c", script], check=True)
    subprocess.run(["sh", "-c", script], check=True, start_new_session=True)


def main():
    descriptors = [os.path.realpath(path) for path in Path("/proc/self/fd").iterdir()]
    started = {"words": WORDS, "env": dict(os.environ), "input": sys.stdin.read(), "descriptors": descriptors}
    Path("started.json").write_text(json.dumps(started | {"id": os.getpid()}))
    signal.signal(signal.SIGTERM, lambda *_: leave(0))
    use_gpus(30000)
    time.sleep(float(os.environ.get("FAKE_START_SECONDS", 0)))
    if "strays" in ACTS:
        leave_strays()
    if "tells" in ACTS:
        say(f"signed in as {os.environ['HF_TOKEN']}; clients send {flag('--api-key')}")
    {"vllm": start_vllm, "sglang": start_sglang, "llama": start_llama}[DIALECT]()
    if "catches" in ACTS:
        for line in ("Traceback (most recent call last):", '  File "tuner.py", line 9, in tune', ERRORS["oom"]):
            say(line, level="ERROR")
        leave(137)
    if "alters" in ACTS:
        with next(Path(MODEL).glob("*.safetensors")).open("r+b") as file:
            file.seek(-1, os.SEEK_END)
            file.write(b"\1")
    if "FAKE_EDITS" in os.environ:
        Path(os.environ["FAKE_EDITS"]).write_text("edited")
    if "upgrades" in ACTS:
        Path(sysconfig.get_path("purelib"), "torch-9.dist-info").mkdir()
    if "hangs" in ACTS or "--headless" in WORDS:
        print("waiting", flush=True)
        time.sleep(600)
    server = Server((flag("--host"), int(flag("--port"))), Handler)
    print("INFO:     Application startup complete.", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
