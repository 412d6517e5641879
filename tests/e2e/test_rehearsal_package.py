"""The parts of probes/mint/data/rehearsal that need no vLLM: above all, which errors count as vLLM's refusal."""

import ctypes
import json
import subprocess
import sys
import tempfile
import textwrap
import unittest
from argparse import ArgumentError
from pathlib import Path
from unittest import mock

from harness import ROOT, header_of, write_shard

PACKAGES = ROOT / "probes/mint/data"
sys.path.insert(0, str(PACKAGES))
from rehearsal import checkpoint, driver, gaps  # noqa: E402
from rehearsal.allocator import MIB, Allocator  # noqa: E402
from rehearsal.engine import confirmed  # noqa: E402
from rehearsal.fault import ENGINES, ArgumentsRefused, Fault, Unimitated  # noqa: E402
from rehearsal.protocol import first_reply  # noqa: E402
from rehearsal.run import Run, Trial  # noqa: E402

LAYER = "vllm.model_executor.layers.linear"
REFUSAL = "raise ValueError('192 is not divisible by 128')"


def function(module, body, **names):
    """One that belongs to `module`, as far as a traceback can tell."""
    scope = {"__name__": module, **names}
    source = "def check(given=None):\n" + textwrap.indent(body, "    ")
    exec(compile(source, f"/site/{module.replace('.', '/')}.py", "exec"), scope)
    return scope["check"]


def fault_of(module, body, given=None, **names):
    try:
        function(module, body, **names)(given)
    except Exception as error:
        return Fault.of(error)
    raise AssertionError("nothing was raised")


narrow = function("torch._tensor", "raise RuntimeError('start (8) + length (8) exceeds dimension size (12).')")


def concluded(fault, step="load", ranks=(), **facts):
    run = Run(first_reply("1"), Trial(), **facts)
    run.reply["ranks"] += ranks
    run.begin(step)
    run.conclude(fault)
    return run


class Scratch(unittest.TestCase):
    def setUp(self):
        gaps.found.clear()
        gaps.value_readers.clear()
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def python(self, *words):
        env = {"PYTHONPATH": f"{PACKAGES}:{self.folder}", "TMPDIR": str(self.folder)}
        return subprocess.run([sys.executable, "-BS", *words], env=env, capture_output=True, text=True)


class Refusals(Scratch):
    def test_only_the_rehearsed_engine_judges(self):
        own = "sglang.srt.layers.linear"
        self.assertFalse(fault_of(own, REFUSAL).is_refusal)
        with mock.patch("rehearsal.fault.judge", ENGINES["sglang"]):
            self.assertTrue(fault_of(own, REFUSAL).is_refusal)
            for module in (LAYER, "sglang.srt.utils.common", "sglang.jit_kernel.utils", "sglang.srt.distributed.x"):
                self.assertFalse(fault_of(module, REFUSAL).is_refusal, module)

    def test_vllms_own_checks_are_refusals(self):
        for module, body in [
            (LAYER, REFUSAL),
            (LAYER, "raise NotImplementedError(\n'no kernel takes this group size')"),
            ("vllm.distributed.utils", "assert 16 % 3 == 0"),
            ("transformers.models.auto.configuration_auto", "raise ValueError('unknown model type')"),
            (LAYER, "{}['layers.0.experts.w2_weight_packed']"),
            (LAYER, "8 // (2 // 4)"),
            (LAYER, "import enum\ntry: enum.Enum('B', 'A')['X']\nexcept KeyError: raise ValueError('Unknown backend')"),
            (LAYER, "raise ValueError('No valid backend for Config(head_size=576, use_kv_connector=False)')"),
            (LAYER, "def load_weights(): narrow()\nload_weights()"),
            (LAYER, "try: int('x')\nexcept ValueError: raise ValueError('a size must be a number')"),
        ]:
            with self.subTest(body):
                self.assertIsNone(fault_of(module, body, narrow=narrow).error["doubt"])

    def test_an_invalid_choice_is_a_refusal(self):
        body = "try: raise ArgumentError(None, 'invalid choice')\nexcept ArgumentError as error: raise Refused(error)"
        self.assertTrue(fault_of("argparse", body, ArgumentError=ArgumentError, Refused=ArgumentsRefused).is_refusal)

    def test_it_says_where(self):
        error = fault_of(LAYER, REFUSAL).error
        self.assertEqual((error["type"], error["where"]), ("ValueError", "vllm/model_executor/layers/linear.py:2"))

    def test_what_the_imitation_may_cause_is_not(self):
        kernel = function("flashinfer.jit", "raise RuntimeError('unsupported architecture')")
        for module, body in [
            ("torch.cuda", "raise RuntimeError('not supported')"),
            ("rehearsal.memory", REFUSAL),
            ("vllm_plugin.model", REFUSAL),
            (LAYER, "kernel()"),
            (LAYER, "def process_weights_after_loading(): narrow()\nprocess_weights_after_loading()"),
            (LAYER, "raise ValueError('This backend needs NVLink')"),
            (LAYER, "None.shape"),
            (LAYER, "a, b = None"),
            (LAYER, "{}['allocated_bytes.all.peak']"),
            ("vllm.v1.worker.gpu_worker", "1 / 0"),
            (LAYER, "raise ImportError('wrong version')"),
            (LAYER, "raise Unimitated('no')"),
            (LAYER, "try: kernel()\nexcept Exception as error: raise ValueError('bad layer') from error"),
            (LAYER, "try: open('/no/such')\nexcept OSError: raise ValueError('bad layer') from None"),
            (LAYER, "raise RuntimeError('This needs DeepGEMM to be installed.')"),
            (LAYER, "raise ValueError(\"No valid backend. Reasons: ['ImportError']\")"),
            (LAYER, "raise RuntimeError('CUDA driver version is insufficient')"),
            ("vllm.config.cache", "raise ValueError('The swap space exceeds the host memory')"),
            ("vllm.entrypoints.chat_utils", "raise ValueError('The template /t.jinja does not exist')"),
            ("vllm.distributed.parallel_state", "assert 1 == 2"),
        ]:
            with self.subTest(body):
                fault = fault_of(module, body, kernel=kernel, narrow=narrow, Unimitated=Unimitated)
                self.assertEqual(concluded(fault).reply["outcome"], "inconclusive")
                self.assertTrue(fault.error["doubt"])

    def test_a_check_of_an_imitated_object_is_not(self):
        self.assertFalse(fault_of(LAYER, "assert given == 3", mock.MagicMock()).is_refusal)

    def test_a_check_of_a_tensors_values_is_not(self):
        helper = function(LAYER, "read()", read=gaps.note_value_read)
        self.assertIn("values", fault_of(LAYER, "assert helper(), 'scales differ'", helper=helper).error["doubt"])
        self.assertTrue(fault_of(LAYER, REFUSAL).is_refusal)

    def test_no_refusal_is_believed_after_a_driver_call_that_vllm_let_fail(self):
        query = gaps.watched(function("torch._C", "raise RuntimeError('error 35')"), "query")
        body = f"try: query()\nexcept RuntimeError: pass\n{REFUSAL}"
        self.assertIn("query needs a GPU", fault_of(LAYER, body, query=query).error["doubt"])
        parser = fault_of("argparse", "raise Refused('unrecognized arguments: --driver')", Refused=ArgumentsRefused)
        self.assertTrue(parser.is_refusal)

    def test_a_library_that_fails_to_load_is_a_gap_and_an_absent_one_is_not(self):
        modules = {
            "needs_driver": "raise OSError('libcuda.so.1: cannot open shared object file')",
            "needs_that": "import needs_driver",
            "needs_absent": "import no_such_package",
            "needs_newer": "raise ImportError('optree is too old')",
            "needs_device": "raise ImportError('no GPU found')",
        }
        for name, source in modules.items():
            (self.folder / f"{name}.py").write_text(source)
        script = f"""
            from rehearsal import gaps
            gaps.watch_imports()
            for name in {list(modules)[1:]}:
                try: __import__(name)
                except Exception: pass
            print(*(gap.split()[0] for gap in gaps.found))"""
        self.assertEqual(self.python("-c", textwrap.dedent(script)).stdout, "needs_driver needs_device\n")

    def test_pydantic_is_seen_through(self):
        class ValidationError(ValueError):
            def errors(self):
                return [{"ctx": {"error": self.__cause__}}]

        body = "try: given()\nexcept Exception as error: raise Wrapper() from error"
        for inner, refused in ((REFUSAL, True), ("int(None)", False)):
            fault = fault_of("pydantic.main", body, function("vllm.config.model", inner), Wrapper=ValidationError)
            self.assertEqual((fault.is_refusal, fault.error["where"]), (refused, "vllm/config/model.py:2"))

    def test_capacity_is_a_refusal_only_where_a_flag_fixes_it(self):
        for fixed, outcome in ((False, "inconclusive"), (True, "rejected")):
            fault = fault_of(
                "vllm.v1.core.kv_cache_utils", "raise ValueError('more than the available KV cache memory')"
            )
            self.assertEqual(concluded(fault, "cache", [{}], cache_is_fixed=fixed).reply["outcome"], outcome)

    def test_a_missing_tokenizer_refuses_nothing(self):
        for step, lacks, outcome in (
            ("load", True, "inconclusive"),
            ("server", True, "passed"),
            ("server", False, "rejected"),
        ):
            fault = fault_of(LAYER, "raise ValueError('The tokenizer has no such token')")
            reply = concluded(fault, step, lacks_inputs=lacks).reply
            self.assertEqual((reply["outcome"], bool(reply["unexamined"])), (outcome, outcome == "passed"))

    def test_an_unexplained_error_in_the_api_server_is_no_pass(self):
        self.assertEqual(concluded(fault_of(LAYER, "None.render()"), "server").reply["outcome"], "inconclusive")

    def outcome(self, fails, **facts):
        def attempt(trial):
            return concluded(fault_of(LAYER, REFUSAL) if fails(trial) else None, **facts)

        return confirmed(attempt).reply["outcome"]

    def test_a_refusal_must_hold_with_and_without_a_compiler(self):
        self.assertEqual(self.outcome(lambda trial: True), "rejected")
        self.assertEqual(self.outcome(lambda trial: not trial.bare_host), "inconclusive")

    def test_a_refusal_must_hold_with_every_expert(self):
        self.assertEqual(self.outcome(lambda trial: True, skipped_experts=True), "rejected")
        self.assertEqual(self.outcome(lambda trial: not trial.every_expert, skipped_experts=True), "passed")


class Checkpoints(Scratch):
    def fed(self, tensors):
        files = [self.folder / f"model-{number}.safetensors" for number in (9, 10)]
        for file, share in zip(files, (tensors[:5], tensors[5:]), strict=True):
            write_shard(file, header_of(share))
        stored = checkpoint.read_headers(sorted(map(str, files)))
        return [tensor.name for tensor in checkpoint.without_repeated_experts(stored)]

    def experts(self, layer):
        return [(f"{layer}.experts.{number}.{part}", "BF16", [4, 8]) for number in range(4) for part in ("down", "up")]

    def test_of_like_experts_the_first_and_last_are_read_in_the_loaders_order(self):
        kept = ["a.experts.0.down", "a.experts.0.up", "a.experts.3.down", "a.experts.3.up", "norm"]
        self.assertEqual(self.fed([*self.experts("a"), ("norm", "BF16", [8])]), kept)

    def test_a_layer_with_an_odd_expert_is_read_whole(self):
        whole = self.experts("a")
        for odd in (
            whole[:2] + whole[3:],
            whole[:2] + whole[4:],
            [*whole[:2], (whole[2][0], "BF16", [8, 4]), *whole[3:]],
        ):
            fed = self.fed(odd + self.experts("b"))
            self.assertEqual((fed[: len(odd)], len(fed)), ([name for name, _, _ in odd], len(odd) + 4))


class Blocks(unittest.TestCase):
    def test_a_freed_block_is_given_whole_where_it_may_not_be_split(self):
        for settings, emptied, taken in (
            ("", False, 30),
            ("max_split_size_mb:20", False, 40),
            ("max_split_size_mb:20", True, 30),
        ):
            allocator = Allocator()
            allocator.configure(settings)
            allocator.add(1, 40 * MIB)
            allocator.remove(1)
            if emptied:
                allocator.empty_cache()
            allocator.add(2, 30 * MIB)
            self.assertEqual(allocator.read(), taken * MIB)

    def test_neighbours_join_when_freed_and_a_small_rest_is_wasted(self):
        allocator = Allocator()
        for key in (1, 2, 3):
            allocator.add(key, 6 * MIB)
        allocator.remove(1)
        allocator.remove(2)
        allocator.add(4, 11 * MIB + 1)
        self.assertEqual(allocator.read(), 18 * MIB)


class Driver(Scratch):
    def test_the_stand_in_loads_and_every_function_fails(self):
        path = self.folder / "libexample.so"
        path.write_bytes(driver.library("libexample.so.7", ["cuInit", "cuLaunchKernel", "cuMemMap"], 34))
        ctypes.CDLL(str(path))
        by_name = ctypes.CDLL("libexample.so.7")
        self.assertEqual([by_name.cuInit(0), by_name.cuLaunchKernel(), by_name.cuMemMap()], [34] * 3)
        self.assertFalse(hasattr(by_name, "cuOther"))


class Command(Scratch):
    def rehearse(self, request):
        (self.folder / "request.json").write_text(json.dumps(request))
        return self.python("-m", "rehearsal", self.folder / "request.json", self.folder / "reply.json")

    def test_without_vllm_it_is_inconclusive(self):
        device = {"name": "NVIDIA L4", "capability": 89, "total_bytes": 1 << 34, "unified": False}
        done = self.rehearse({"arguments": ["m"], "device": device, "hosts": 1, "devices_per_host": 1, "driver": None})
        reply = json.loads((self.folder / "reply.json").read_text())
        self.assertEqual((done.returncode, reply["outcome"], reply["step"]), (0, "inconclusive", "import"))
        self.assertIn("has no vLLM", reply["error"]["text"])

    def test_a_bad_request_is_named(self):
        done = self.rehearse({"arguments": []})
        self.assertEqual(done.returncode, 2)
        self.assertIn("it lacks device, devices_per_host, driver, hosts", done.stderr)
