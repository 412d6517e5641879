"""Which failures will recur anywhere, and which may be the host's. The messages have the forms of real releases."""

import engine_logs as logs
import test_logs
from engine_logs import GIVING_UP, SIZED, opening, said, uncaught, worker_fails

PARSER = "KeyError: 'invalid tool call parser: hermez (chose from { hermes,mistral })'"


def raised(error, file, function="check", code="raise ValueError("):
    """Uncaught, before the engine has logged a line."""
    return (
        'Traceback (most recent call last):\n  File "/opt/env/bin/vllm", line 5, in <module>\n    sys.exit(main())\n'
        f'  File "/opt/env/site-packages/{file}", line 9, in {function}\n    {code}\n    ^^^^\n{error}\n'
    )


def invalid(config, *details):
    heading = f"pydantic_core._pydantic_core.ValidationError: 1 validation error for {config}"
    return uncaught("\n".join([heading, *details, "    For further information visit https://errors.pydantic.dev/2"]))


class Causes(test_logs.LogCase):
    def test_argparse_ends_it_before_any_log_line(self):
        usage = "usage: main.py [-h] [-v] {chat,complete,serve,bench} ...\n"
        for log, engine in (
            ("vllm: error: unrecognized arguments: --disable-log-requests", "vllm"),
            ("vllm serve: error: argument --dtype: invalid choice: 'bf16' (choose from auto, half)", "vllm"),
            ("vllm serve: error: ambiguous option: --max could match --max-loras, --max-logprobs", "vllm"),
            ("api_server.py: error: argument --port: invalid int value: 'abc'", "vllm"),
            ("python -m vllm.entrypoints.openai.api_server: error: unrecognized arguments: --task", "vllm"),
            (usage + "main.py: error: unrecognized arguments: --task", "vllm"),
            ("sglang serve: error: --disable-cuda-graph was removed", "sglang"),
            ("error: invalid argument: --bogus", "llama.cpp"),
        ):
            with self.subTest(log):
                run = self.assert_fails(log + "\n", "bad_arguments", "subject")
                self.assertEqual((run["engine"], run["failure"]["text"]), (engine, log.split("\n")[-1]))

    def test_errors_that_name_the_subject(self):
        for outcome, *errors in (
            ("parser_unknown", PARSER, "KeyError: \"Reasoning parser 'r2' not found. Available parsers: qwen3\""),
            (
                "tensors_mismatch",
                "ValueError: There is no module or parameter named 'embed_tokens' in Qwen3ForCausalLM.",
                "ValueError: Following weights were not initialized from checkpoint: {'lm_head.weight'}",
                "AssertionError: Attempted to load weight (torch.Size([8])) into parameter (torch.Size([4]))",
                "KeyError: 'layers.0.mlp.experts.w2_weight_packed'",
            ),
            (
                "options_rejected",
                "TypeError: Error: --enable-auto-tool-choice requires --tool-call-parser",
                "ValueError: Async scheduling is not yet compatible with pipeline_parallel_size > 1.",
                "ValueError: attention_backend and attention_config.backend are mutually exclusive",
            ),
            (
                "lora_rank_too_high",
                "ValueError: Call to add_lora method failed: LoRA rank 64 is greater than max_lora_rank 16.",
            ),
            ("state_cache_too_small", "ValueError: max_num_seqs (1024) exceeds available Mamba cache blocks (600)."),
            (
                "quant_block_misaligned",
                "RuntimeError: size_n = 2736 is not divisible by tile_n_size = 64",
                "RuntimeError: BLOCK_SIZE_K // group_size must be one of [1, 2, 4, 8]",
                "NotImplementedError: ('Intermediate size padding for w1 and w3, for %s NvFp4 backend, but this is not",
            ),
            (
                "no_kernel",
                "ValueError: moe_backend='marlin' is not supported for unquantized MoE.",
                "NotImplementedError: Found VLLM_USE_FLASHINFER_MOE_FP8=1, but no FlashInfer FP8 MoE backend supports",
                "ValueError: --linear-backend=torch was requested but no 'torch' kernel exists for NVFP4 layers.",
            ),
            (
                "kernel_exceeds_device",
                "triton.runtime.errors.OutOfResources: out of resource: shared memory, Required: 98304",
                "triton.runtime.autotuner.OutOfResources: out of resource: shared memory, Required: 98304",
            ),
            (
                "device_capability_too_low",
                "RuntimeError: ('Quantization scheme is not supported for ', 'the current GPU. Min capability: 80. ')",
            ),
            ("remote_code_not_trusted", "ValueError: Please pass the argument `trust_remote_code=True` to allow it."),
        ):
            for error in errors:
                with self.subTest(error):
                    for log in (opening() + worker_fails(error) + GIVING_UP, uncaught(error)):
                        blame = "unclassed" if outcome == "state_cache_too_small" and "v0.19" not in log else "subject"
                        self.assertEqual(self.assert_fails(log, outcome, blame)["failure"]["text"], error)

    def test_errors_that_may_be_the_hosts(self):
        for error, outcome, blame in (
            ("RuntimeError: CUDA driver error: invalid device ordinal", "collective_failed", "unclassed"),
            ("RuntimeError: CUDA error: invalid device ordinal", "too_few_devices", "environment"),
            ("FileNotFoundError: [Errno 2] No such file or directory: 'a.yaml'", "file_not_found", "environment"),
            (
                "ValueError: The template (a.jinja) appears path-like, but doesn't exist!",
                "file_not_found",
                "environment",
            ),
            ("ModuleNotFoundError: No module named 'lmcache'", "package_missing", "unclassed"),
            (
                "ImportError: libcudart.so.12: cannot open shared object file: No such file or directory",
                "package_missing",
                "unclassed",
            ),
            ("safetensors.SafetensorError: Error while deserializing header", "checkpoint_unreadable", "unclassed"),
            (
                "ValueError: Selected backend FLASHINFER is not valid for this configuration. Reason: ['ImportError']",
                "package_missing",
                "unclassed",
            ),
            ("RuntimeError: it broke with model='a', trust_remote_code=True", "failed", "unclassed"),
        ):
            with self.subTest(error):
                self.assert_fails(opening() + worker_fails(error) + GIVING_UP, outcome, blame)
        unopened = "error while handling argument \"--grammar-file\": error: failed to open file 'a'\n"
        self.assert_fails(unopened, "file_not_found", "environment")

    def test_a_plugin_that_did_not_load_may_have_had_the_name(self):
        lost = [
            "Failed to load module 'mine' from /p/mine.py.",
            *logs.trace("ModuleNotFoundError: No module named 'x'"),
        ]
        lost = said("APIServer", *lost, level="ERROR")
        self.assert_fails(lost + uncaught(PARSER), "parser_unknown", "unclassed")
        self.assert_fails(lost + uncaught("AssertionError: 28 is not divisible by 8"), "split_indivisible", "subject")

    def test_where_it_was_raised_says_what_its_words_do_not(self):
        shapes = "assert param_data.shape == loaded_weight.shape"
        run = self.assert_fails(
            raised("AssertionError", "vllm/model_executor/layers/linear.py", "weight_loader", shapes),
            "tensors_mismatch",
            "subject",
        )
        self.assertEqual(run["failure"]["text"], f"AssertionError: {shapes}")
        blocks = raised("AssertionError", "vllm/ops/causal_conv1d.py", code="assert num_cache_lines >= batch")
        self.assert_fails(SIZED + blocks, "state_cache_too_small", "subject")
        full, loader = "RuntimeError: CUDA error: out of memory", "vllm/model_executor/models/utils.py"
        self.assert_fails(raised(full, loader, code="held = held.pin_memory()"), "host_out_of_memory", "environment")
        self.assert_fails(raised(full, loader), "cuda_oom", "unclassed")
        modes = "ValueError: Cannot use more than one data parallel mode."
        for file in ("vllm/entrypoints/cli/serve.py", "vllm/engine/arg_utils.py", "sglang/srt/server_args.py"):
            self.assert_fails(raised(modes, file), "options_rejected", "subject")
        self.assert_fails(raised(modes, "vllm/v1/executor.py"), "failed", "unclassed")
        self.assert_fails(raised(modes, "vllm/engine/arg_utils.py", code="n = int(word)"), "failed", "unclassed")
        self.assert_fails(raised("ValueError: No GPUs on this node", "vllm/config/parallel.py"), "failed", "unclassed")

    def test_pydantics_error_is_quoted_and_not_its_heading(self):
        kind = " [type=value_error, input_value=ArgsKwargs((), {}), input_type=ArgsKwargs]"
        for config, message, outcome, blame in (
            (
                "VllmConfig",
                "Assertion failed, In Mamba cache align mode, block_size is 2096",
                "options_rejected",
                "subject",
            ),
            ("LoRAConfig", "Value error, max_cpu_loras (1) must be >= max_loras (4).", "options_rejected", "subject"),
            ("ParallelConfig", "Value error, No Ray cluster answers.", "failed", "unclassed"),
            ("ModelConfig", "Value error, some library's own complaint", "failed", "unclassed"),
            ("ModelConfig", "Value error, Invalid repository ID or local directory", "model_not_found", "environment"),
        ):
            with self.subTest(message):
                run = self.assert_fails(invalid(config, f"  {message}{kind}"), outcome, blame)
                self.assertEqual(run["failure"]["text"], message + kind)
        wrong = "Input should be less than or equal to 1 [type=less_than_equal, input_value=9.0, input_type=float]"
        run = self.assert_fails(
            invalid("CacheConfig", "gpu_memory_utilization", f"  {wrong}"), "options_rejected", "subject"
        )
        self.assertEqual(run["failure"]["text"], f"gpu_memory_utilization: {wrong}")

    def test_sglangs_state_cache_may_be_small_because_of_another_process(self):
        for error in (
            "Not enough GPU memory for hybrid (mamba/linear-attention) state cache. Computed max_mamba_cache_size=0",
            "Hybrid (mamba/linear-attention) state cache is too small to serve any requests.",
        ):
            failing = "\n".join(logs.trace(f"RuntimeError: {error}"))
            log = f"{logs.SGLANG_OPENING}[2026-03-04 10:00:03 TP0] Scheduler hit an exception: {failing}\n"
            self.assert_fails(log, "state_cache_too_small", "unclassed")


class SglangFields(test_logs.LogCase):
    def test_a_log_that_ends_after_its_pool_has_the_pools_tokens(self):
        early = logs.SGLANG_SIZED[: logs.SGLANG_SIZED.index("[2026-03-04 10:00:04")]
        self.assertEqual(self.read(early)["kv_tokens"], 20000)
        self.assertEqual(self.read(logs.SGLANG.replace("#tokens: 20000", "#tokens: 9000"))["kv_tokens"], 20000)

    def test_the_banner_gives_the_version_and_the_summary_the_context(self):
        log = "SGLang Version 0.5.11+05fb6a52\n" + logs.SGLANG.replace("context_length=32768", "context_length=None")
        run = self.read(log)
        self.assertEqual(
            (run["version"], run["options"]["max_model_len"], run["context"]), ("0.5.11+05fb6a52", 32768, 20000)
        )
        self.assertEqual(len(run["runs"]), 1)
