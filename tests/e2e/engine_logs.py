"""Logs written for the tests, in the engines' message formats."""

ARGS = "{'model': 'acme/lark-7b', 'max_model_len': 4096, 'tensor_parallel_size': 2, 'gpu_memory_utilization': 0.85}"
CONFIG = (
    "model='acme/lark-7b', speculative_config=SpeculativeConfig(method='eagle', model='acme/chick'), revision=None, "
    "dtype=torch.bfloat16, max_seq_len=4096, tensor_parallel_size=2, pipeline_parallel_size=1, quantization=None, "
    "enforce_eager=False, kv_cache_dtype=auto, device_config=cuda, compilation_config={'dtype': 'x', 'sizes': [1, 2]}"
)
PIDS = {"APIServer": 1, "EngineCore": 40, "Worker_TP0": 50, "Worker_TP1": 51}


def said(process, *messages, level="INFO"):
    """With no level, as Python itself prints."""
    header = f"{level} 03-04 10:00:00 [file.py:12] " if level else ""
    return "".join(f"({process} pid={PIDS[process]}) {header}{message}\n" for message in messages)


def trace(error, *files, outermost=False):
    frames = ['  File "/usr/local/bin/vllm", line 8, in <module>'] if outermost else []
    for file in files or ["v1/worker/gpu_worker.py"]:
        frames += [f'  File "/opt/site-packages/vllm/{file}", line 7, in step', "    raise RuntimeError("]
    return ["Traceback (most recent call last):", *frames, *error.split("\n")]


def opening(version="0.19.0", args=ARGS):
    return said("APIServer", f"vLLM API server version {version}", f"non-default args: {args}") + said(
        "EngineCore", f"Initializing a V1 LLM engine (v{version}) with config: {CONFIG}"
    )


LOADING = (
    said("Worker_TP0", "Using 'MARLIN' NvFp4 MoE backend out of potential backends: ['MARLIN'].")
    + said("Worker_TP0", "\rLoading shards:  50% | 1/2\rLoading shards: 100% | 2/2", level=None)
    + said("Worker_TP1", "Model loading took 6.5 GiB memory and 3.100000 seconds")
    + said("Worker_TP0", "Model loading took 6.75 GiB memory and 3.200000 seconds")
)
SIZING = (
    said("Worker_TP0", "Available KV cache memory: 12.25 GiB")
    + said("EngineCore", "GPU KV cache size: 200,704 tokens")
    + said("EngineCore", "Maximum concurrency for 4,096 tokens per request: 49.00x")
)
LISTENING = said("APIServer", "Starting vLLM server on http://0.0.0.0:8000") + said(
    "APIServer", "INFO:     Application startup complete.", level=None
)
REQUEST = said("APIServer", 'INFO:     127.0.0.1:5000 - "POST /v1/chat/completions HTTP/1.1" 200 OK', level=None)
SIZED = opening() + LOADING + SIZING
READY = SIZED + LISTENING
GIVING_UP = said(
    "EngineCore",
    "EngineCore failed to start.",
    *trace("Exception: WorkerProc initialization failed due to an exception in a background process."),
    level="ERROR",
) + said(
    "APIServer",
    *trace("RuntimeError: Engine core initialization failed. See root cause above.", outermost=True),
    level=None,
)


def worker_fails(error, *files, process="Worker_TP1"):
    return said(process, "WorkerProc failed to start.", *trace(error, *files), level="ERROR")


def uncaught(error):
    return said("APIServer", *trace(error, outermost=True), level=None)


def exhausted(own="23.10 GiB"):
    return (
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 512.00 MiB. GPU 0 has a total capacity of "
        f"23.50 GiB of which 300.00 MiB is free. Including non-PyTorch memory, this process has {own} memory in use."
    )


SGLANG_OPENING = """\
[2026-03-04 10:00:00] server_args=ServerArgs(model_path='acme/lark-7b', context_length=32768, dtype='auto', \
quantization=None, mem_fraction_static=0.8, tp_size=2, api_key='hunter2hunter2', disable_cuda_graph=True, pp_size=1)
[2026-03-04 10:00:01 TP0] Load weight begin. avail mem=22.90 GB
[2026-03-04 10:00:02 TP1] Load weight end. type=Lark, dtype=torch.float16, avail mem=16.1 GB, mem usage=6.80 GB.
[2026-03-04 10:00:02 TP0] Load weight end. type=Lark, dtype=torch.float16, avail mem=16.1 GB, mem usage=6.81 GB.
"""
SGLANG_SIZED = f"""{SGLANG_OPENING}\
[2026-03-04 10:00:03 TP0] KV Cache is allocated. #tokens: 20000, K size: 5.50 GB, V size: 5.50 GB
[2026-03-04 10:00:04 TP0] max_total_num_tokens=20000, chunked_prefill_size=2048, max_prefill_tokens=16384, \
max_running_requests=64, context_len=32768, available_gpu_mem=3.00 GB
[2026-03-04 10:00:05] INFO:     Application startup complete.
[2026-03-04 10:00:05] INFO:     Uvicorn running on http://127.0.0.1:30000 (Press CTRL+C to quit)
"""
SGLANG = SGLANG_SIZED + "[2026-03-04 10:00:06] The server is fired up and ready to roll!\n"

LLAMA_OPENING = """\
ggml_cuda_init: found 1 CUDA devices:
  Device 0: NVIDIA GeForce RTX 4090, compute capability 8.9, VMM: yes
build: 7000 (0123abc) with cc for x86_64-linux-gnu
main: HTTP server is listening, hostname: 127.0.0.1, port: 8080, http threads: 4
srv    load_model: loading model 'lark.gguf'
"""
LLAMA = f"""{LLAMA_OPENING}\
print_info: no_alloc         = 1
llama_context: n_ctx         = 131072
llama_kv_cache:      CUDA0 KV buffer size =  9000.00 MiB
print_info: no_alloc         = 0
print_info: file type   = Q4_K - Medium
load_tensors:   CPU_Mapped model buffer size =   200.00 MiB
load_tensors:    CUDA_Host model buffer size =   100.00 MiB
load_tensors:        CUDA0 model buffer size =  4000.50 MiB
llama_context: n_ctx         = 16384
llama_context: n_ctx_seq     = 8192
llama_kv_cache:      CUDA0 KV buffer size =   512.00 MiB
llama_kv_cache:      CUDA0 KV buffer size =    64.00 MiB
srv    load_model: loading draft model 'chick.gguf'
print_info: file type   = Q8_0
load_tensors:        CUDA0 model buffer size =   300.00 MiB
llama_kv_cache:      CUDA0 KV buffer size =    32.00 MiB
srv    load_model: initializing slots, n_slots = 2
slot   load_model: id  0 | task -1 | new slot, n_ctx = 4096
main: server is listening on http://127.0.0.1:8080 - starting the main loop
"""
