"""`loadline add log`: what it reads, from logs in every state, and what it keeps."""

import json

import engine_logs as logs
from engine_logs import GIVING_UP, LOADING, READY, REQUEST, SIZED, opening, said, trace, uncaught, worker_fails
from harness import GIB, Case
from signing import SigningCase

MIB = 2**20


def each_line(text, change):
    return "".join(change(line) + "\n" for line in text.split("\n")[:-1])


def figure(run, label, name):
    interval = next(rank for rank in run["ranks"] if rank["label"] == label)[name]
    return interval["low"], interval["high"]


def gist(run):
    return {name: value for name, value in run.items() if name not in ("id", "added", "log", "lines", "runs")}


class LogCase(Case):
    def read(self, log, *flags):
        path = self.home / "engine.log"
        path.write_bytes(log.encode() if isinstance(log, str) else log)
        return self.json("add", "log", path, *flags)

    def assert_fails(self, log, outcome, blame):
        run = self.read(log)
        self.assertEqual((run["outcome"], run["failure"] and run["failure"]["class"]), (outcome, blame), log[-600:])
        return run


class Figures(LogCase):
    def test_a_start_of_vllm(self):
        run = self.read(READY + REQUEST)
        expected = {"strength": "reported", "outcome": "ready", "stage": "served", "failure": None, "engine": "vllm"}
        expected |= {"version": "0.19.0", "model": "acme/lark-7b", "context": 4096, "kv_tokens": 200704}
        expected |= {"address": "http://0.0.0.0:8000", "expert_backend": "'MARLIN' NvFp4 MoE backend"}
        expected |= {"weights_bytes": 6.75 * GIB, "kv_bytes": 12.25 * GIB}
        self.assertEqual({name: run[name] for name in expected}, expected)
        options = {"tp": 2, "pp": 1, "dp": None, "utilization": 0.85, "dtype": "bfloat16", "quantization": "none"}
        options |= {"eager": False, "speculative": True, "max_num_seqs": None}
        self.assertEqual({name: run["options"][name] for name in options}, options)

    def test_a_size_is_as_wide_as_its_rounding(self):
        half = GIB // 200
        self.assertEqual(figure(self.read(READY), "TP1", "weights_bytes"), (6.5 * GIB - half, 6.5 * GIB + half))
        old = self.read("INFO 01-01 00:00:00 model_runner.py:1] Loading model weights took 2.5000 GB\n")
        self.assertEqual(figure(old, None, "weights_bytes"), (2.5 * GIB - GIB // 20000, 2.5 * GIB + GIB // 20000))
        self.assertEqual(figure(self.read(READY), "EngineCore", "kv_tokens"), (200704, 200704))

    def test_the_memory_profile_in_each_of_its_forms(self):
        startup = (
            "Free memory on device (23.0/23.5 GiB) on startup. Desired GPU memory utilization is (0.85, 20.0 GiB)."
        )
        for lines, expected in (
            (
                [
                    "can use total_gpu_memory (23.50GiB) x gpu_memory_utilization (0.85) = 20.00GiB",
                    "model weights take 6.00GiB; non_torch_memory takes 0.25GiB; PyTorch activation peak memory takes "
                    "1.50GiB; the rest of the memory reserved for KV Cache is 12.25GiB.",
                ],
                {"total": 23.5, "budget": 20, "weights": 6, "non_torch": 0.25, "activation": 1.5, "kv": 12.25},
            ),
            (
                [
                    "Estimated CUDA graph memory: 0.75 GiB total",
                    f"{startup} Actual usage is 6.25 GiB for consumed memory (weights + non-torch), 1.5 GiB for peak "
                    "activation, and 0.5 GiB for CUDAGraph memory.",
                ],
                {"free": 23, "total": 23.5, "budget": 20, "consumed": 6.25, "activation": 1.5}
                | {"graph": 0.5, "graph_estimate": 0.75},
            ),
        ):
            run = self.read(said("Worker_TP0", *lines))
            read = {name[:-6]: sum(figure(run, "TP0", name)) / 2 / GIB for name in run["ranks"][0] if name != "label"}
            self.assertEqual((read, run["options"]["utilization"], run["failure"]), (expected, 0.85, None))

    def test_less_than_nothing_is_zero_and_what_is_not_printed_is_null(self):
        run = self.read(opening() + said("Worker_TP0", "Available KV cache memory: -1.5 GiB"))
        self.assertEqual((run["kv_bytes"], run["weights_bytes"], run["kv_tokens"]), (0, None, None))

    def test_the_last_word_on_an_extensible_cache_and_the_context_that_it_holds(self):
        run = self.read(
            opening("0.34.0")
            + said("Worker_TP0", "Available KV cache memory: 12.25 GiB")
            + said("Worker_TP0", "Extended KV cache to 900 blocks (13.50 GiB).")
            + said(
                "EngineCore", "Auto-fit max_model_len: reduced from 4096 to 3000 to fit in available KV cache memory"
            )
            + said(
                "EngineCore", "GPU KV cache size: 3,000 tokens, Maximum concurrency for 3,000 tokens per request: 1x"
            )
            + logs.LISTENING
        )
        self.assertEqual((run["kv_bytes"], run["context"], run["options"]["max_model_len"]), (13.5 * GIB, 3000, 4096))

    def test_a_worker_is_one_rank_before_and_after_it_knows_which(self):
        early = "(Worker pid=50) DEBUG 03-04 10:00:00 [w.py:1] worker requested memory: 20.0GiB\n"
        run = self.read(opening() + early + LOADING)
        self.assertEqual([rank["label"] for rank in run["ranks"]], ["TP0", "TP1"])
        self.assertIn("budget_bytes", run["ranks"][0])

    def test_vllm_on_a_cpu(self):
        text = opening().replace("=cuda", "=cpu")
        text += said("Worker_TP0", "Explicitly set (0.25/23.54) GiB for KV cache on node 0.")
        run = self.read(text + said("EngineCore", "CPU KV cache size: 640 tokens"))
        self.assertEqual((run["device"], run["kv_bytes"], run["kv_tokens"]), ("cpu", GIB / 4, 640))

    def test_sglang_holds_no_more_than_its_pool_and_is_ready_only_after_its_warm_up(self):
        run = self.read(logs.SGLANG)
        self.assertEqual((run["engine"], run["outcome"], run["context"]), ("sglang", "ready", 20000))
        self.assertEqual((run["kv_bytes"], run["address"]), (11 * GIB, "http://127.0.0.1:30000"))
        self.assertEqual([rank["label"] for rank in run["ranks"]], ["TP0", "TP1"])
        self.assertEqual([run["options"][name] for name in ("dtype", "eager", "pp")], ["float16", True, 1])
        self.assertEqual(self.read(logs.SGLANG_SIZED)["outcome"], "truncated")

    def test_sglangs_several_pools_are_not_one_cache(self):
        pool = "[2026-03-04 10:00:03 TP0] KV Cache is allocated. #tokens: 900, KV size: 1.00 GB\n"
        run = self.read(logs.SGLANG + pool)
        self.assertEqual((run["kv_bytes"], sum(figure(run, "TP0", "kv_pools_bytes"))), (None, 2 * 12 * GIB))

    def test_llama_cpp_without_its_dry_run_and_its_draft(self):
        run = self.read(logs.LLAMA)
        expected = {"engine": "llama.cpp", "version": "7000", "outcome": "ready", "device": "NVIDIA GeForce RTX 4090"}
        expected |= {"weights_bytes": 4000.5 * MIB, "kv_bytes": 576 * MIB, "kv_tokens": 16384, "context": 4096}
        self.assertEqual({name: run[name] for name in expected}, expected)
        self.assertEqual(run["options"]["quantization"], "Q4_K - Medium")
        self.assertEqual(sum(figure(run, "CPU", "weights_bytes")), 2 * 300 * MIB)
        self.assertEqual(sum(figure(run, "CUDA0", "draft_weights_bytes")), 2 * 300 * MIB)
        self.assertEqual(self.read(logs.LLAMA_OPENING)["stage"], "begun")

    def test_a_printed_cache_is_not_ready_and_a_health_check_is_not_a_request(self):
        self.assertEqual([self.read(SIZED)[name] for name in ("outcome", "stage")], ["truncated", "sized"])
        for line in (REQUEST.replace("POST /v1/chat/completions", "GET /health"), REQUEST.replace("200 OK", "500")):
            self.assertEqual(self.read(READY + line)["stage"], "ready")


class Failures(LogCase):
    def test_each_kind_has_its_class(self):
        for error, outcome, blame in (
            ("AssertionError: 28 is not divisible by 8", "split_indivisible", "subject"),
            (
                "ValueError: The input size is not aligned with the quantized weight shape.",
                "quant_block_misaligned",
                "subject",
            ),
            (
                "ValueError: The quantization method awq is not supported for the current GPU. Minimum capability: 75.",
                "device_capability_too_low",
                "subject",
            ),
            (
                "NotImplementedError: No NvFp4 MoE backend supports the deployment configuration.",
                "no_kernel",
                "subject",
            ),
            (
                "ValueError: To serve at least one request with the model's max seq len (4096)",
                "max_model_len_above_kv_cache",
                "subject",
            ),
            ("ValueError: No available memory for the cache blocks.", "no_memory_for_kv_cache", "subject"),
            (logs.exhausted(), "cuda_oom", "subject"),
            (logs.exhausted(own="9.00 GiB"), "cuda_oom", "environment"),
            ("RuntimeError: CUDA error: out of memory", "cuda_oom", "unclassed"),
            ("OSError: [Errno 98] Address already in use", "port_in_use", "environment"),
            ("huggingface_hub.errors.GatedRepoError: 401 Client Error.", "download_denied", "environment"),
            ("RuntimeError: Found no NVIDIA driver on your system.", "no_driver", "environment"),
            ("OSError: [Errno 28] No space left on device", "disk_full", "environment"),
            ("socket.gaierror: [Errno -3] Temporary failure in name resolution", "network_unreachable", "environment"),
            ("RuntimeError: NCCL error: unhandled system error", "collective_failed", "unclassed"),
            ("KeyError: 'rope_type'", "failed", "unclassed"),
            ("AssertionError", "failed", "unclassed"),
        ):
            with self.subTest(error):
                text = opening() + worker_fails(error) + GIVING_UP
                failure = self.assert_fails(text, outcome, blame)["failure"]
                self.assertEqual(failure["text"], error)
                self.assertTrue(text.split("\n")[failure["line"] - 1].endswith(error))

    def test_the_traceback_says_what_does_not_divide(self):
        fault = worker_fails("AssertionError: 32000 is not divisible by 3", "layers/vocab_parallel_embedding.py")
        self.assert_fails(opening() + fault, "vocab_not_divisible_by_tp", "subject")

    def test_the_first_error_decides_and_not_the_loudest(self):
        busy = "ValueError: Free memory on device cuda:1 (9.0/23.5 GiB) on startup is less than desired GPU memory"
        busy += " utilization (0.85, 19.98 GiB)."
        loud = worker_fails(logs.exhausted(), process="Worker_TP0")
        text = opening() + worker_fails(busy) + LOADING + loud * 3 + GIVING_UP
        self.assert_fails(text, "free_memory_below_utilisation", "environment")

    def test_ranks_that_print_at_once_keep_their_own_tracebacks(self):
        first = worker_fails("AssertionError: 28 is not divisible by 8").splitlines(keepends=True)
        second = worker_fails("KeyError: 1", "vocab_parallel_embedding.py", process="Worker_TP0").splitlines(True)
        mixed = "".join(a + b for a, b in zip(first, second, strict=True))
        self.assert_fails(opening() + mixed, "split_indivisible", "subject")

    def test_memory_can_run_out_after_the_cache_is_sized(self):
        run = self.assert_fails(SIZED + worker_fails(logs.exhausted()), "cuda_oom_after_kv_allocation", "subject")
        self.assertEqual((run["kv_tokens"], run["context"]), (200704, None))

    def test_a_cache_sized_from_what_others_left_is_not_the_subjects(self):
        fault = worker_fails("ValueError: No available memory for the cache blocks.")
        for version in ("0.8.5", "0.34.0"):
            self.assert_fails(opening(version) + fault, "no_memory_for_kv_cache", "unclassed")
        alone = said(
            "Worker_TP1", "worker init memory snapshot: torch_peak=0.0GiB, free_memory=23.0GiB, total_memory=23.5GiB"
        )
        self.assert_fails(opening("0.34.0") + alone + fault, "no_memory_for_kv_cache", "subject")

    def test_a_cause_below_the_exceptions_line_or_further_down_its_chain(self):
        limit = "User-specified max_model_len (4096) is greater than the derived max_model_len"
        text = uncaught(f"pydantic_core.ValidationError: 1 validation error for ModelConfig\n  Value error, {limit}")
        self.assert_fails(text, "max_model_len_above_model_limit", "subject")
        handling = said("APIServer", "", "During handling of the above exception, another occurred:", "", level=None)
        unknown = "ValueError: It has model type `lark` but Transformers does not recognize this architecture."
        text = said("APIServer", *trace("KeyError: 'lark'"), level=None) + handling + uncaught(unknown)
        self.assert_fails(text, "architecture_unknown", "subject")
        text = said("APIServer", *trace(unknown), level=None) + handling + uncaught("PermissionError: [Errno 13]")
        self.assert_fails(text, "architecture_unknown", "unclassed")

    def test_what_the_engine_survives_is_no_failure(self):
        error = "RuntimeError: CUDA error: no kernel image is available for execution on the device"
        another = ["Traceback (most recent call last):", '  File "/app/proxy.py", line 1, in <module>', error, ""]
        for name, noise in {
            "warning": said("Worker_TP0", *trace(error), level="WARNING"),
            "quoted": said("Worker_TP0", f"This can cause {error}", level="WARNING"),
            "logged": said("Worker_TP0", *trace(error), level="ERROR") + said("Worker_TP0", "Falling back"),
            "ignored": said("Worker_TP0", "Exception ignored in: <function>", *trace(error), level=None),
            "another service's": "\n".join(another),
            "a prompt": said("APIServer", f"Received request 1: prompt: 'EngineCore failed to start. {error}'"),
        }.items():
            with self.subTest(name):
                self.assert_fails(opening() + noise, "truncated", None)
                self.assert_fails(opening() + noise + LOADING + logs.SIZING + logs.LISTENING, "ready", None)
                self.assert_fails(
                    opening() + noise + worker_fails("OSError: No space left on device"), "disk_full", "environment"
                )

    def test_an_error_that_may_not_have_ended_it_is_never_the_subjects(self):
        logged = said("Worker_TP0", *trace("RuntimeError: no kernel image is available"), level="ERROR")
        death = said("EngineCore", "Worker proc VllmWorker-0 died unexpectedly, shutting down executor.", level="ERROR")
        self.assert_fails(opening() + logged, "no_kernel", "unclassed")
        self.assert_fails(opening() + logged + death, "no_kernel", "unclassed")
        self.assert_fails(opening() + logged + LOADING + death + GIVING_UP, "process_died", "unclassed")

    def test_once_ready_a_bad_request_and_a_stop_are_no_failures_but_a_crash_is(self):
        death = said("EngineCore", "Worker proc VllmWorker-0 died unexpectedly, shutting down executor.", level="ERROR")
        self.assert_fails(READY + said("APIServer", *trace("ValueError: too long"), level="ERROR"), "ready", None)
        self.assert_fails(READY + said("APIServer", "Shutting down FastAPI HTTP server.") + death, "ready", None)
        self.assert_fails(READY + death + uncaught("KeyboardInterrupt"), "ready", None)
        crash = said("EngineCore", "EngineCore encountered a fatal error.", *trace(logs.exhausted()), level="ERROR")
        self.assert_fails(READY + crash, "cuda_oom_after_kv_allocation", "subject")
        self.assert_fails(READY + REQUEST + crash, "cuda_oom_after_kv_allocation", "unclassed")

    def test_ends_from_outside(self):
        self.assert_fails(SIZED + uncaught("KeyboardInterrupt") + GIVING_UP, "interrupted", "environment")
        self.assert_fails(
            SIZED + "run.sh: line 3:  41 Killed    vllm serve acme/lark-7b\n", "process_died", "unclassed"
        )
        journal = each_line(SIZED, lambda line: f"Mar 04 10:00:00 node vllm[1]: {line}")
        journal += "Mar 04 10:00:01 node kernel: Out of memory: Killed process 50 (VLLM::Worker_TP)\n"
        self.assert_fails(journal, "host_out_of_memory", "environment")
        compose = each_line(SIZED, lambda line: f"llm-1  | {line}")
        self.assert_fails(compose + "db-1 exited with code 1\n", "truncated", None)
        self.assert_fails(compose + "llm-1 exited with code 137\n", "process_died", "unclassed")

    def test_a_web_server_that_has_started_can_still_fail_to_bind(self):
        bind = "ERROR:    [Errno 98] error while attempting to bind on address ('0.0.0.0', 8000)\n"
        self.assertEqual(self.assert_fails(READY + bind, "port_in_use", "environment")["stage"], "sized")

    def test_sglang_and_the_oldest_vllm(self):
        failing = "\n".join(trace("RuntimeError: Not enough memory. Please try to increase --mem-fraction-static."))
        text = f"[2026-03-04 10:00:03 TP0] Scheduler hit an exception: {failing}\n"
        self.assert_fails(logs.SGLANG_OPENING + text, "no_memory_for_kv_cache", "unclassed")
        failing = "\n".join(trace("AssertionError: 28 is not divisible by 8"))
        text = f"ERROR 01-01 00:00:00 u.py:1] Exception in worker W while processing method load_model: , {failing}\n"
        self.assert_fails(text, "split_indivisible", "subject")

    def test_llama_cpps_adapter_is_named_and_not_its_model(self):
        first = "llama_adapter_lora_init: failed to apply lora adapter: expect general.type to be 'adapter'"
        for last in ("", "common_init_from_params: failed to create context with model 'lark.gguf'\n"):
            failure = self.json("add", "log", "-", stdin=f"{logs.LLAMA_OPENING}{first}\n{last}")["failure"]
            self.assertEqual((failure["text"], failure["class"]), (first, "unclassed"))

    def test_llama_cpp(self):
        exiting = "srv    load_model: failed to load model, 'lark.gguf'\nmain: exiting due to model loading error\n"
        for error, outcome, blame in (
            (
                "llama_model_load: error loading model: unknown model architecture: 'lark'",
                "architecture_unknown",
                "subject",
            ),
            ("gguf_init_from_file: failed to open GGUF file 'lark.gguf'", "model_not_found", "environment"),
            (
                "alloc_buffer: allocating 9.00 MiB on device 0: cudaMalloc failed: out of memory",
                "cuda_oom",
                "unclassed",
            ),
            (
                "ggml_aligned_malloc: insufficient memory (attempted to allocate 9.00 MB)",
                "host_out_of_memory",
                "environment",
            ),
        ):
            self.assert_fails(f"{logs.LLAMA_OPENING}{error}\n{exiting}", outcome, blame)
            self.assert_fails(
                logs.LLAMA.replace("print_info: no_alloc         = 0", f"{error}\nprint_info: no_alloc = 0"),
                "ready",
                None,
            )


class Forms(LogCase):
    def test_collectors_and_encodings_change_nothing(self):
        stamp = "2026-03-04T10:00:00.123456789Z"
        by_line = {
            "colours": lambda line: "\x1b[1;36m" + line.replace(") ", ")\x1b[0;0m ", 1) + "\x1b[K",
            "spelled colours": lambda line: "#033[1;36m" + line.replace(") ", ")#033[0;0m ", 1),
            "compose": lambda line: f"\x1b[32mllm-1  | \x1b[0m{stamp} {line}",
            "kubectl": lambda line: f"[pod/llm-0/engine] {stamp} {line}",
            "containerd": lambda line: f"{stamp} stdout F {line}",
            "journald": lambda line: f"Mar  4 10:00:00 node vllm[{len(line)}]: {line}",
            "ray": lambda line: f"(ServeReplica:llm pid=9, ip=192.0.2.1) {line}" if line.startswith("(") else line,
            "unknown": lambda line: f"serve\tStart it\t{stamp} {line}",
            "json-file": lambda line: json.dumps({"log": f"\x1b[0m{line}\n", "stream": "stdout", "time": stamp}),
            "json": lambda line: json.dumps({"message": line}),
            "padded": lambda line: line + "  ",
            "crlf": lambda line: line + "\r",
        }
        for text in (READY + REQUEST, SIZED + worker_fails(logs.exhausted()) + GIVING_UP, logs.SGLANG, logs.LLAMA):
            expected = gist(self.read(text))
            forms = {name: each_line(text, change) for name, change in by_line.items()}
            forms |= {name: text.encode(name) for name in ("utf-8-sig", "utf-16")}
            forms["cut utf-16"] = (text + "x").encode("utf-16")[:-1]
            forms["noise"] = b"\0" * 99 + text.encode().replace(b"\n", b" \xff\xc3\n", 1)
            for name, form in forms.items():
                with self.subTest(name, engine=expected["engine"]):
                    self.assertEqual(gist(self.read(form)), expected)

    def test_pythons_json_logging(self):
        def record(level, message, **more):
            return json.dumps(
                {"levelname": level, "processName": "Worker_TP1", "process": 7, "message": message} | more
            )

        text = record("INFO", "Model loading took 6.5 GiB memory and 1 seconds") + "\n"
        text += record("ERROR", "WorkerProc failed to start.", exc_info="\n".join(trace(logs.exhausted()))) + "\n"
        self.assertEqual(self.assert_fails(text, "cuda_oom", "subject")["ranks"][0]["label"], "TP1")

    def test_another_services_start_is_not_the_engines(self):
        other = 'INFO:     Application startup complete.\nINFO:  a - "POST /v1/completions HTTP/1.1" 200 OK\n'
        opened = SIZED + said("APIServer", "Starting vLLM server on http://0.0.0.0:8000")
        for text in (
            opening() + other + LOADING,
            SIZED + other,
            f"==> llm.out <==\n{opened}\n==> proxy.out <==\n{other}",
            each_line(opened, lambda line: f"llm  | {line}") + each_line(other, lambda line: f"web  | {line}"),
        ):
            self.assertEqual(self.read(text)["outcome"], "truncated")

    def test_interleaved_engines_are_runs_of_their_own(self):
        pairs = zip(logs.LLAMA.split("\n"), (READY + "\n" * 30).split("\n"), strict=False)
        runs = self.read("".join(f"a-1  | {a}\nb-1  | {b}\n" for a, b in pairs))["runs"]
        self.assertEqual([gist(run) for run in runs], [gist(self.read(logs.LLAMA)), gist(self.read(READY))])

    def test_restarts(self):
        failed = opening() + worker_fails(logs.exhausted()) + GIVING_UP
        answer = self.read(logs.SIZING + failed * 3 + READY + opening("0.19.1"))
        runs = [(run["outcome"], run["starts"]) for run in answer["runs"]]
        self.assertEqual(runs, [("truncated", 1), ("cuda_oom", 3), ("ready", 1), ("truncated", 1)])
        self.assertEqual((answer["outcome"], len(self.records("run-report"))), ("ready", 4))
        self.assertIn("3 times", self.run_program("add", "log", "engine.log", exit=0).stdout)

    def test_replicas_and_extra_api_servers_are_one_start(self):
        again = opening().replace("APIServer", "ApiServer_1").replace("EngineCore", "EngineCore_DP1")
        self.assertEqual(self.read(opening().replace("EngineCore", "EngineCore_DP0") + again + LOADING)["starts"], 1)
        self.assertEqual(len(self.records("run-report")), 1)

    def test_a_log_cut_anywhere_says_less_and_nothing_else(self):
        whole = self.read(READY)
        for text in [READY[:at] for at in range(90, len(READY), 37)] + [READY[at:] for at in range(0, 1300, 197)]:
            run = self.read(text)
            self.assertIsNone(run["failure"])
            for name in ("version", "model", "kv_bytes", "kv_tokens", "context", "address"):
                self.assertIn(run[name], (None, whole[name]), text)
            for name, value in run["options"].items():
                self.assertIn(value, (None, whole["options"][name]), text)

    def test_a_long_log(self):
        run = self.read(READY + REQUEST * 3000 + "x" * 200_000 + "\nHF_TOKEN=hunter2hunter2\n")
        self.assertEqual((run["stage"], run["kv_tokens"]), ("served", 200704))
        kept = self.run_program("show", "--carrier", run["log"], exit=0).stdout
        self.assertTrue(kept.endswith(REQUEST + "x" * 200_000 + "\nHF_TOKEN=[removed]\n"))


class Records(LogCase):
    def test_the_text_says_what_happened_and_why(self):
        text = self.run_program("add", "log", "-", stdin=SIZED + worker_fails(logs.exhausted()), exit=0).stdout
        for words in ("reported", "ran out of memory after the cache", "Tried to allocate", "weights 6.50-6.75 GiB"):
            self.assertIn(words, text)
        self.assertNotIn("measured", text)

    def test_adding_it_again_adds_nothing(self):
        first, second = self.read(READY), self.read(READY.replace("\n", "\r\n"))
        self.assertEqual((first["added"], second["added"], second["id"]), (True, False, first["id"]))
        self.assertEqual([record["strength"] for record in self.records()], ["reported"])

    def test_the_log_is_kept_without_its_secrets(self):
        args = logs.ARGS.replace("{", "{'api_key': ['hunter2hunter2'], 'hf_overrides': {'eos_token': 2}, ")
        run = self.read(opening(args=args) + worker_fails("OSError: hf_" + "a" * 30 + " at https://me:hunter2@host/"))
        kept = self.run_program("show", "--carrier", run["log"], exit=0).stdout
        self.assertIn("WorkerProc failed", kept)
        self.assertNotRegex(kept + json.dumps(self.json("show", run["id"])), "hunter2|a{30}")
        self.assertEqual(run["options"]["utilization"], 0.85)

    def test_it_never_admits_refuses_or_fills_kv(self):
        model = self.model()
        question = (model, "--on", "2xh100-80gb", "--runtime", "vllm@0.19.0", "--max-model-len", "4096")
        before = self.check(*question)
        for text in (READY + REQUEST, opening() + worker_fails("AssertionError: 3 is not divisible by 2")):
            stated = self.read(text, "--model", *question[:5])["stated"]
            self.assertEqual((stated["topology"], len(stated["layout"])), ("2xh100-80gb", 64))
            after = self.check(*question)
            for name in ("standing", "causes", "questions", "kv"):
                self.assertEqual(after[name], before[name])

    def test_what_cannot_be_read_or_cannot_be_true_records_nothing(self):
        self.fails("add", "log", "absent.log", saying="absent.log")
        self.fails("add", "log", "-", saying="standard input is empty")
        self.fails("add", "log", "-", stdin="INFO:     Application startup complete.\n", saying="no line of vLLM")
        (self.home / "log.gz").write_bytes(b"\x1f\x8b\x08\0")
        self.fails("add", "log", "log.gz", saying="compressed")
        self.fails("add", "log", "-", "--on", "1xh100-80gb", stdin=READY, saying="2 ranks", exit=2)
        heavy = opening() + said("Worker_TP0", "Model loading took 51.00 GiB")
        self.fails("add", "log", "-", "--on", "2xl4", stdin=heavy, saying="more than l4 has", exit=2)
        self.fails("add", "log", "-", "--runtime", "vllm@0.11.0", stdin=READY, saying="vllm 0.19.0", exit=2)
        self.fails("add", "log", "-", "--model", "./absent", stdin=READY, saying="--model")
        both = READY + READY.replace("lark-7b", "wren")
        self.fails("add", "log", "-", "--model", "m", stdin=both, saying="acme/wren", exit=2)
        self.assertEqual(self.records(), [])


class Showing(SigningCase, LogCase):
    def test_show_derives_the_run_again_and_says_where_the_log_reads_otherwise(self):
        run = self.read(READY)
        shown = self.json("show", run["id"])
        self.assertEqual((shown["run"]["derived_again"], shown["run"]["ranks"]), (True, run["ranks"]))
        self.assertIn("matches the record", self.run_program("show", run["id"], exit=0).stdout)
        altered = shown["statement"]["predicate"]["run"] | {"stage": "served"}
        for log, derived, words in (
            (run["log"], False, "READS THE STORED LOG DIFFERENTLY"),
            ("b" * 64, None, "not in this ledger"),
        ):
            known = {record["id"] for record in self.records()}
            own_key = ".config/loadline/author.key"
            self.json("import", self.bundle("run-report", "loadline", key=own_key, subject=log, run=altered, log=log))
            (added,) = {record["id"] for record in self.records()} - known
            self.assertIs(self.json("show", added)["run"]["derived_again"], derived)
            self.assertIn(words, self.run_program("show", added, exit=0).stdout)
