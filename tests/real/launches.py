"""Launches a real vLLM with each of several commands, and prints what happened as lines of JSON.

usage: launches.py CASES AT_ONCE      each line of CASES has the words after `vllm serve`

Launches that share the GPU need `--kv-cache-memory-bytes`, since they would disturb each other's memory profile.
"""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

FIRST_PORT = 18000
LONGEST_SECONDS = 230


def serves(port, words):
    route, body = ("embeddings", {"input": "a"}) if "pooling" in words else ("completions", {"prompt": "a"})
    url, headers = f"http://127.0.0.1:{port}/v1/{route}", {"Content-Type": "application/json"}
    try:
        with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers), timeout=90):
            return True
    except OSError:
        return False


def launch(port, case):
    words, outcome, deadline = shlex.split(case), "timeout", time.monotonic() + LONGEST_SECONDS
    with tempfile.TemporaryFile("w+") as log:
        command = ["vllm", "serve", *words, "--host", "127.0.0.1", "--port", str(port)]
        engine = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
        while outcome == "timeout" and time.monotonic() < deadline:
            time.sleep(1)
            outcome = "failed" if engine.poll() is not None else "served" if serves(port, words) else outcome
        if outcome != "failed":
            os.killpg(engine.pid, signal.SIGKILL)
        engine.wait()
        log.seek(0)
        text = log.read()
    patterns = {
        "weights_gib": r"Model loading took ([\d.]+) GiB",
        "kv_gib": r"Available KV cache memory: ([\d.]+) GiB",
        "longest": r"estimated maximum model length is (\d+)",
    }
    result = {name: float(found[1]) for name, pattern in patterns.items() if (found := re.search(pattern, text))}
    if outcome != "served":
        result["error"] = (re.findall(r"\b\w*(?:Error|Exception|error)[:,] .*", text) or [text[-300:]])[0][:300]
    print(json.dumps({"case": case, "outcome": outcome} | result), flush=True)


def main(path, at_once):
    cases = Path(path).read_text().splitlines()
    with ThreadPoolExecutor(int(at_once)) as pool:
        list(pool.map(launch, range(FIRST_PORT, FIRST_PORT + len(cases)), cases))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 3 else __doc__)
