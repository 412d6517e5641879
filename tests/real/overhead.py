"""Measures what a real vLLM takes beside the weights on one GPU, for the runs of rules/forecast/data/runs.txt.

usage: overhead.py CASES      with the Python of vLLM 0.26; each line of CASES is "[VARIABLE=VALUE]... MODEL FLAGS"

It prints a line of JSON for each case, with vLLM's own figures in GiB. Weights are random, so a model needs only its
config. Later cases start early, and wait with their imports done until the GPU is theirs.
"""

import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

AHEAD = 8
LONGEST_SECONDS = 110
GIB = 2**30


def measure(words):
    from vllm.engine.arg_utils import EngineArgs
    from vllm.usage.usage_lib import UsageContext
    from vllm.utils.argparse_utils import FlexibleArgumentParser
    from vllm.v1.core.single_type_kv_cache_manager import register_all_kvcache_specs
    from vllm.v1.executor.uniproc_executor import UniProcExecutor
    from vllm.v1.worker import gpu_model_runner, gpu_worker  # noqa: F401

    parser = EngineArgs.add_cli_args(FlexibleArgumentParser())
    arguments = EngineArgs.from_cli_args(parser.parse_args(["--load-format", "dummy", "--model", *words]))
    config = arguments.create_engine_config(UsageContext.OPENAI_API_SERVER)
    sys.stdin.read()
    executor = UniProcExecutor(config)
    register_all_kvcache_specs(config)
    executor.get_kv_cache_specs()
    cache = executor.determine_available_memory()[0]
    worker = executor.driver_worker.worker
    sizes = {
        "total": worker.init_snapshot.total_memory,
        "weights": worker.model_runner.model_memory_usage,
        "kv": cache,
        "peak": worker.peak_activation_memory,
        "outside": worker.non_torch_memory,
        "graphs": worker.cudagraph_memory_estimate,
    }
    return {name: round(size / GIB, 4) for name, size in sizes.items()} | {
        "utilization": config.cache_config.gpu_memory_utilization,
        "batch": config.scheduler_config.max_num_batched_tokens,
        "sequences": config.scheduler_config.max_num_seqs,
        "context": config.model_config.max_model_len,
        "new_runner": config.use_v2_model_runner,
    }


def start(case):
    words, env = shlex.split(case), os.environ | {"VLLM_LOGGING_LEVEL": "ERROR"}
    while "=" in words[0]:
        env.update([words.pop(0).split("=", 1)])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen([sys.executable, __file__, "--one", *words], env=env, text=True, **pipes)


def finish(process):
    try:
        said = process.communicate("", timeout=LONGEST_SECONDS)[0]
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
        return {"error": "it took too long"}
    return {"error": said[-600:]} if process.returncode else json.loads(said.splitlines()[-1])


def main(path):
    cases, processes = Path(path).read_text().splitlines(), []
    for index, case in enumerate(cases):
        processes += [start(later) for later in cases[len(processes) : index + AHEAD]]
        began = time.monotonic()
        print(json.dumps({"case": case} | finish(processes[index]) | {"seconds": int(time.monotonic() - began)}))
        sys.stdout.flush()


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        print(json.dumps(measure(sys.argv[2:])), flush=True)
        os._exit(0)  # vLLM's own shutdown takes seconds
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
