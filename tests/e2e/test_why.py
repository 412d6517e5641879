"""`why`: the cause of a failed launch and the corrected command. The messages have the forms of real releases."""

import os
import re

import engine_logs as logs
from engine_logs import GIVING_UP, LOADING, SIZED, SIZING, exhausted, opening, said, uncaught, worker_fails
from harness import ROOT, SHARED, Case

SERVE = "vllm serve acme/lark-7b"
TOO_LONG = (
    "ValueError: To serve at least one request with the models's max seq len (131072), (16.0 GiB KV cache is needed, "
    "which is larger than the available KV cache memory (5.0 GiB). "
)
ESTIMATE = "Based on the available memory, the estimated maximum model length is 40960."
NO_CACHE = "ValueError: No available memory for the cache blocks."
BUSY = (
    "ValueError: Free memory on device cuda:1 ({}/80.0 GiB) on startup is less than desired GPU memory utilization "
    "(0.99, 79.2 GiB)."
)
OVER_LIMIT = (
    "ValueError: User-specified max_model_len (900000) is greater than the derived max_model_len "
    "(max_position_embeddings=2048.0 or model_max_length=None in model's config.json)."
)


def started(model="acme/lark-7b", **flags):
    arguments = {"model_tag": model, "model": model} | flags
    return said("APIServer", "vLLM API server version 0.19.0", f"non-default args: {arguments}")


def failed(error, before="", **flags):
    return started(**flags) + before + worker_fails(error) + GIVING_UP


class WhyCase(Case):
    def why(self, log, *words):
        return self.json("why", "-", *words, stdin=log)


class Remedies(WhyCase):
    def test_each_error_gets_the_change_that_its_figures_call_for(self):
        tp, pp = "tensor-parallel-size", "pipeline-parallel-size"
        for error, flags, changes in (
            (TOO_LONG + ESTIMATE, {}, {"max-model-len": "38912"}),
            (TOO_LONG, {}, {"max-model-len": "38912"}),
            (
                "ValueError: The model's max seq len (32768) is larger than the maximum number of tokens that can be "
                "stored in KV cache (9000).",
                {},
                {"max-model-len": "8192"},
            ),
            (NO_CACHE, {"kv_cache_memory_bytes": 1000}, {"kv-cache-memory-bytes": None}),
            (OVER_LIMIT, {}, {"max-model-len": "2048"}),
            (BUSY.format(60.0), {}, {"gpu-memory-utilization": "0.71"}),
            (BUSY.format(79.1), {}, {"gpu-memory-utilization": "0.95"}),
            (
                "ValueError: max_num_seqs (1024) exceeds available Mamba cache blocks (600).",
                {},
                {"max-num-seqs": "512"},
            ),
            ("AssertionError: 151936 is not divisible by 5", {"tensor_parallel_size": 5}, {tp: "4"}),
            (
                "ValueError: Total number of attention heads (28) must be divisible by tensor parallel size (8).",
                {"tensor_parallel_size": 8},
                {tp: "4", pp: "2"},
            ),
            ("AssertionError: 32 is not divisible by 3", {"tensor_parallel_size": 3}, {tp: "1", pp: "3"}),
            (
                "RuntimeError: size_n = 2736 is not divisible by tile_n_size = 64",
                {"tensor_parallel_size": 8},
                {tp: "2", pp: "4"},
            ),
            (
                "ValueError: The output_size of gate's and up's weight = 192 is not divisible by weight quantization "
                "block_n = 128.",
                {"tensor_parallel_size": 8},
                {"enable-expert-parallel": "true"},
            ),
            (
                "ValueError: Bfloat16 is only supported on GPUs with compute capability of 8.0.",
                {},
                {"dtype": "float16"},
            ),
            (
                "ValueError: type fp8e4nv not supported in this architecture",
                {"kv_cache_dtype": "fp8"},
                {"kv-cache-dtype": None},
            ),
            (
                "ValueError: torch.bfloat16 is not supported for quantization method awq. "
                "Supported dtypes: [torch.float16]",
                {},
                {"dtype": "float16"},
            ),
            (
                "ValueError: Quantization method specified in the model config (gptq) does not match the quantization "
                "method specified in the `quantization` argument (awq).",
                {"quantization": "awq"},
                {"quantization": None},
            ),
            (
                "ValueError: Selected backend FLASHINFER is not valid for this configuration. Reason: ['head_size']",
                {"attention_backend": "FLASHINFER"},
                {"attention-backend": None},
            ),
            (
                "ValueError: Unknown attention backend: 'FLASH'. Valid options are: FLASH_ATTN, TRITON_ATTN",
                {"attention_backend": "FLASH"},
                {"attention-backend": None},
            ),
            (
                "RuntimeError: Qwen3-VL does not support AttentionBackendEnum.FLASHINFER backend now.",
                {},
                {"mm-encoder-attn-backend": "TORCH_SDPA"},
            ),
            (
                "triton.runtime.errors.OutOfResources: out of resource: shared memory, Required: 102400, Hardware "
                "limit: 101376.",
                {"kv_cache_dtype": "fp8"},
                {"kv-cache-dtype": None},
            ),
            (
                "NotImplementedError: Pipeline parallelism is not supported for this model.",
                {"pipeline_parallel_size": 2},
                {tp: "2", pp: None},
            ),
            (
                "ValueError: Chunked MM input disabled but max_tokens_per_mm_item (2496) is larger than "
                "max_num_batched_tokens (2048).",
                {},
                {"max-num-batched-tokens": "4096"},
            ),
            (
                "KeyError: 'invalid tool call parser: hermez (chose from { hermes,mistral })'",
                {"tool_call_parser": "hermez"},
                {"tool-call-parser": "hermes"},
            ),
            (
                "KeyError: 'invalid tool call parser: deepseek_v31 (chose from { deepseek_v3,mistral })'",
                {"tool_call_parser": "deepseek_v31", "enable_auto_tool_choice": True},
                {"tool-call-parser": None, "enable-auto-tool-choice": None},
            ),
            ("ValueError: Please pass the argument `trust_remote_code=True`", {}, {"trust-remote-code": "true"}),
            ("ValueError: LoRA rank 48 is greater than max_lora_rank 16.", {}, {"max-lora-rank": "64"}),
            (
                "ValueError: World size (4) is larger than the number of available GPUs (2) in this node.",
                {"tensor_parallel_size": 4},
                {tp: "2"},
            ),
            ("OSError: [Errno 98] Address already in use", {"port": 9000}, {"port": "9001"}),
            (exhausted(), {}, {tp: "2"}),
        ):
            with self.subTest(error):
                answer = self.why(failed(error, **flags))
                self.assertEqual(answer["changes"], changes)
                self.assertTrue(answer["command"].startswith(SERVE))
                for flag, value in changes.items():
                    self.assertEqual(f"--{flag}" in answer["command"].split(), value is not None)

    def test_no_command_where_no_flag_would_help(self):
        for error, advice in (
            (BUSY.format(3.0), "nvidia-smi"),
            (exhausted(own="9.00 GiB"), "nvidia-smi"),
            ("huggingface_hub.errors.GatedRepoError: 401 Client Error.", "HF_TOKEN"),
            ("RuntimeError: Found no NVIDIA driver on your system.", "--gpus all"),
            ("ValueError: Model architectures ['LarkForCausalLM'] are not supported for now.", "Upgrade"),
            ("RuntimeError: Insufficient space in /dev/shm", "--ipc=host"),
        ):
            with self.subTest(error):
                answer = self.why(failed(error))
                self.assertEqual((answer["command"], answer["changes"]), (None, {}))
                self.assertIn("No change of", answer["advice"])
                self.assertIn(advice, answer["advice"])

    def test_a_change_that_the_command_has_already_is_not_offered(self):
        error = "ValueError: Please pass the argument `trust_remote_code=True`"
        self.assertIsNone(self.why(failed(error, trust_remote_code=True))["command"])

    def test_the_rank_with_the_least_free_memory_decides(self):
        log = started() + worker_fails(BUSY.format(60.0), process="Worker_TP0") + worker_fails(BUSY.format(40.0))
        self.assertEqual(self.why(log + GIVING_UP)["changes"], {"gpu-memory-utilization": "0.46"})

    def test_running_out_of_memory_is_answered_by_how_far_it_got(self):
        warming = "RuntimeError: CUDA out of memory occurred when warming up sampler with 1024 dummy requests."
        late = self.why(SIZED + worker_fails(exhausted()) + worker_fails(warming) + GIVING_UP)
        self.assertEqual(late["changes"], {"gpu-memory-utilization": "0.78", "max-num-seqs": "256"})
        fixed_size = self.why(failed(exhausted(), LOADING + SIZING, kv_cache_memory_bytes=10 * 2**30))
        self.assertEqual(fixed_size["changes"], {"kv-cache-memory-bytes": str(8 * 2**30)})
        profiling = self.why(failed(exhausted(), LOADING, max_num_seqs=8, max_num_batched_tokens=8192))
        self.assertEqual(profiling["changes"], {"max-num-batched-tokens": "4096", "enforce-eager": "true"})
        # A GPU of this size has a smaller batch by default.
        self.assertNotIn("max-num-batched-tokens", self.why(failed(exhausted(), LOADING))["changes"])

    def test_a_cache_that_is_far_short_needs_more_than_memory_flags(self):
        def short_by(gib):
            return self.why(failed(NO_CACHE, LOADING + said("Worker_TP0", f"Available KV cache memory: -{gib} GiB")))

        self.assertEqual(short_by(0.2)["changes"]["gpu-memory-utilization"], "0.95")
        self.assertEqual(short_by(5.0)["changes"], {"tensor-parallel-size": "2"})

    def test_a_variable_goes_in_front(self):
        log = started() + worker_fails("RuntimeError: CUDA driver error: invalid device ordinal", "symm_mem.py")
        self.assertEqual(self.why(log + GIVING_UP)["command"], f"VLLM_ALLREDUCE_USE_SYMM_MEM=0 {SERVE}")

    def test_sglang_and_llama_cpp(self):
        error = "\n".join(logs.trace(exhausted()))
        answer = self.why(f"{logs.SGLANG_SIZED}[2026-03-04 10:00:05 TP0] Scheduler hit an exception: {error}\n")
        self.assertEqual(
            answer["command"],
            "python3 -m sglang.launch_server --model-path acme/lark-7b --context-length 32768 "
            "--mem-fraction-static 0.73 --tp-size 2 --disable-cuda-graph",
        )
        self.assertIn("does not show the whole command", answer["notes"][0])
        self.assertIn("If you gave --api-key", answer["notes"][1])
        full = (
            "ggml_backend_cuda_buffer_type_alloc_buffer: allocating 40000.00 MiB on device 0: cudaMalloc failed: "
            "out of memory\nmain: exiting due to model loading error\n"
        )
        weights = self.why(f"{logs.LLAMA_OPENING}print_info: n_layer = 80\n{full}")
        self.assertEqual(weights["command"], "llama-server --model lark.gguf --n-gpu-layers 40")
        cache = self.why(f"{logs.LLAMA_OPENING}llama_context: n_ctx = 131072\n{full}")
        self.assertEqual(cache["command"], "llama-server --model lark.gguf --ctx-size 32768")

    def test_every_kind_is_explained(self):
        kinds = re.findall(r'^    [A-Z]+\(\w+, "(\w+)"', (ROOT / "receipts/run.c").read_text(), re.MULTILINE)
        terms = {term["code"]: term for term in self.json("explain")["codes"] if term["kind"] == "failure"}
        self.assertEqual(sorted(terms), sorted(kinds))
        self.assertTrue(all(term["means"] and term["advice"] for term in terms.values()))
        self.assertIn("--max-num-seqs", self.run_program("explain", "cuda_oom_after_kv_allocation", exit=0).stdout)


class Commands(WhyCase):
    ENDING = uncaught(OVER_LIMIT)

    def command(self, beginning, *words):
        return self.why(beginning + self.ENDING, *words)["command"]

    def test_pythons_values_become_flags(self):
        arguments = (
            "{'model': 'acme/lark-7b', 'served_model_name': ['a', 'b'], 'enable_prefix_caching': False, "
            "'limit_mm_per_prompt': {'image': 0}, 'allowed_origins': ['https://a'], 'chat_template': \"it's.jinja\", "
            "'lora_modules': [LoRAModulePath(name='x', path='/x', base_model_name=None)], "
            "'attention_config': AttentionConfig(backend=<Backend.FLASHINFER: 'vllm.a.B'>, version=None), "
            "'middleware': <object at 0x7f>, 'max_model_len': 900000}"
        )
        answer = self.why(said("APIServer", f"non-default args: {arguments}") + self.ENDING)
        self.assertEqual(
            answer["command"],
            f"{SERVE} --served-model-name a b --no-enable-prefix-caching --limit-mm-per-prompt '{{\"image\":0}}' "
            "--allowed-origins '[\"https://a\"]' --chat-template 'it'\\''s.jinja' --lora-modules x=/x "
            '--attention-config \'{"backend":"FLASHINFER"}\' --max-model-len 2048',
        )
        self.assertIn("If you gave --middleware", answer["notes"][0])

    def test_a_namespace_loses_its_defaults(self):
        dump = (
            "INFO 11-18 17:10:46 api_server.py:586] args: Namespace(subparser='serve', model_tag='acme/lark-7b', "
            "config='', host=None, port=8001, allowed_origins=['*'], config_format=<ConfigFormat.AUTO: 'auto'>, "
            "api_key=None, max_prompt_adapter_token=0, tensor_parallel_size=2, swap_space=4, "
            "gpu_memory_utilization=0.9, enforce_eager=True, enable_lora=False, "
            "dispatch_function=<function serve at 0x7f2b>)\n"
        )
        self.assertEqual(
            self.command(dump), f"{SERVE} --port 8001 --tensor-parallel-size 2 --enforce-eager --max-model-len 2048"
        )

    def test_the_config_line_gives_the_main_settings(self):
        answer = self.why(opening().splitlines(keepends=True)[-1] + self.ENDING)
        self.assertEqual(answer["command"], f"{SERVE} --max-model-len 2048 --tensor-parallel-size 2")
        self.assertIn("does not show the whole command", answer["notes"][0])

    def test_an_echoed_command_and_the_users_own(self):
        rejected = "vllm: error: unrecognized arguments: --disable-log-requests --gone 3\n"
        flags = "-tp 2 --disable-log-requests --gone 3"
        echo = f"+ exec {SERVE} \\\n  {flags} > out.log\nusage: vllm serve [-h]\n"
        self.assertEqual(self.why(echo + rejected)["command"], f"{SERVE} -tp 2")
        docker = "docker run --gpus all vllm/vllm-openai:v0.19.0 acme/lark-7b"
        self.assertEqual(self.why(rejected, "--", f"{docker} {flags}")["command"], f"{docker} -tp 2")
        alone = self.why(rejected)
        self.assertEqual((alone["command"], alone["changes"]), (None, {"disable-log-requests": None, "gone": None}))
        self.fails("why", "-", "--", "llama-server", stdin=started(), saying="the command starts llama.cpp", exit=2)

    def test_no_secret_is_printed_and_the_logs_words_are_quoted(self):
        token = "hf_" + "a1B2" * 9
        log = started(api_key=["hunter2hunter2"], hf_token=token, chat_template="$(id); x")
        log += uncaught(f"{OVER_LIMIT} Bearer {token}")
        for words in ([], ["--json"]):
            text = self.run_program("why", "-", *words, stdin=log, exit=0).stdout
            self.assertNotIn("hunter2", text)
            self.assertNotIn(token, text)
            self.assertIn("API_KEY", text)
            self.assertIn("--chat-template '$(id); x'", text)


class Checking(WhyCase):
    def test_without_the_model_or_the_gpu_it_is_marked_as_not_checked(self):
        for words, reason, on in (([], "does not name the GPU", "2xGPU"), (["--on", "l4"], "not at hand", "2xl4")):
            answer = self.why(failed(OVER_LIMIT, tensor_parallel_size=2), *words)
            self.assertIsNone(answer["outlook"])
            self.assertIn(reason, answer["not_checked"])
            self.assertEqual(answer["check"], f"loadline check --on {on} --runtime vllm@0.19.0 -- {answer['command']}")

    def test_with_both_it_is_checked_and_nothing_is_stored(self):
        model = self.model()
        answer = self.why(failed(OVER_LIMIT, api_key=["hunter2"]), "--on", "l4", "--model", model)
        self.assertEqual(answer["command"], f'{SERVE} --api-key "${{API_KEY:?}}" --max-model-len 2048')
        self.assertEqual(answer["outlook"]["answer"], "likely")
        self.assertEqual(os.listdir(self.home), ["model"])

    def test_a_change_that_is_not_enough_is_taken_further(self):
        model = str(self.model(max_position_embeddings=1024))
        answer = self.why(failed(OVER_LIMIT, model=model, max_model_len=900000), "--on", "l4")
        self.assertEqual((answer["changes"], answer["outlook"]["answer"]), ({"max-model-len": "1024"}, "likely"))

    def test_record_stores_it(self):
        answer = self.why(failed(OVER_LIMIT), "--record")
        self.assertEqual([record["id"] for record in self.records("run-report")], [answer["record"]])


class Logs(WhyCase):
    def test_logs_that_show_no_failure(self):
        self.assertIn("did not fail", self.why(logs.READY)["summary"])
        self.assertIn("may be cut short", self.why(SIZED)["summary"])
        self.fails("why", "-", stdin="", saying="is empty")
        self.fails("why", "-", stdin="FileNotFoundError: a.csv\n", saying="has no line of vLLM")

    def test_a_pasted_error_is_enough(self):
        answer = self.why(TOO_LONG + ESTIMATE, "--model", "acme/lark-7b")
        self.assertEqual(answer["command"], f"{SERVE} --max-model-len 38912")
        self.assertIn("taken to be vLLM", answer["notes"][0])

    def test_a_failure_counts_unless_that_model_then_started(self):
        recovered = self.why(failed(OVER_LIMIT) + logs.READY)
        self.assertEqual(recovered["outcome"], "ready")
        self.assertIn("Another start", recovered["notes"][0])
        self.assertEqual(self.why(failed(OVER_LIMIT, model="acme/wren") + logs.READY)["model"], "acme/wren")

    def test_the_other_ways_lead_here(self):
        path = self.file("a.log", failed(OVER_LIMIT))
        text = self.run_program("why", path, exit=0).stdout
        self.assertIn("line 7 ", text)
        self.assertEqual(self.run_program("explain", path, exit=0).stdout, text)
        self.assertIn(f"loadline why {path}", self.run_program("add", "log", path, exit=0).stdout)
        self.fails("log", path, saying="why", exit=2)

    def test_the_real_logs(self):
        if not (SHARED / "corpus/logs").is_dir():
            self.skipTest("no corpus")
        expected = {
            "codellama-34b-tp2-fail-free-memory": {"gpu-memory-utilization": "0.72"},
            "gemma4-fail-architecture": {},
            "gpt-oss-20b-fail-oom-warmup": {"gpu-memory-utilization": "0.9", "max-num-seqs": "256"},
            "phi2-fail-max-model-len": {"max-model-len": "2048"},
            "qwen3-14b-tp5-fail-vocab": {"tensor-parallel-size": "4"},
        }
        for name, changes in expected.items():
            self.assertEqual(self.json("why", SHARED / f"corpus/logs/vllm-0.19.0-{name}.log")["changes"], changes)
