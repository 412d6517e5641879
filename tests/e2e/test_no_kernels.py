"""loadline-probe and loadline-load as a build without nvcc makes them."""

from harness import BIN
from probing import needs_probe, statements
from test_launch import LaunchCase

PROBE, LOAD = (BIN.parent / f"tests/device/{name}_without_kernels" for name in ("probe", "load"))


@needs_probe
class NoKernels(LaunchCase):
    def record(self, program, verb, *words):
        self.run_program(verb, "--out", "made.jsonl", *words, program=program, exit=0)
        return statements((self.home / "made.jsonl").read_text())[0]["predicate"]

    def test_they_record_the_same_host_and_runtime(self):
        for words, field in ((("device", "--name", "a"), "gpus"), (("runtime",), "installed_files")):
            ours, theirs = (self.record(program, *words) for program in (PROBE, "loadline-probe"))
            self.assertTrue(ours[field])
            self.assertEqual(ours | {"observed_at": None}, theirs | {"observed_at": None})

    def test_a_launch_admits(self):
        self.run_program("engine", "--", "vllm", "serve", self.folder, program=LOAD, exit=0)
        self.assertEqual(self.ask(self.take("engine"))["standing"], "admitted")

    def test_what_needs_kernels_is_listed_and_refuses_without_a_record(self):
        for program, verb in ((PROBE, "kernels"), (LOAD, "layer")):
            self.assertIn(f"  {verb} ", self.run_program("--help", program=program, exit=0).stdout)
            self.fails(verb, self.folder, "--out", "never.jsonl", program=program, saying="this build has no kernels")
            self.assertFalse((self.home / "never.jsonl").exists())
