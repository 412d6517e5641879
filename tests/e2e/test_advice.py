"""What the text of `check`, `fix` and `plan` tells its reader to do next."""

from harness import Case
from test_deployed import MOUNT, STOCK, container, deployment, stream
from test_forecast import LLAMA_8B


class Advice(Case):
    def setUp(self):
        super().setUp()
        self.model(**LLAMA_8B)

    def text(self, *words, **how):
        done = self.run_program(*words, **how)
        return " ".join((done.stdout + done.stderr).split())

    def test_a_fix_says_that_it_runs_on_fewer_gpus(self):
        pod = stream(deployment(container("/m", "-tp", 2, gpus=1)))
        text = self.text("fix", "--file", "-", *STOCK, *MOUNT, stdin=pod)
        self.assertIn("It runs on 1 GPU instead of the 2 that the command asks for.", text)
        self.assertIn(" on 1xh100-80gb", text)

    def test_the_last_line_says_whether_the_gate_passed(self):
        for on, gate, result in (("h100", "risk", "passed"), ("t4", "risk", "failed"), ("t4", "refusal", "failed")):
            lines = self.run_program("check", "model", "--on", on, "--fail-on", gate).stdout.splitlines()
            self.assertEqual(lines[-1], f"The gate {result} (--fail-on {gate}).")
            self.assertLessEqual(len(lines), 15)

    def test_a_four_bit_version_is_suggested_and_not_taken_for_the_model(self):
        self.assertIn("--as awq", self.text("fix", "model", "--on", "t4", "--gpu-memory-utilization", 0.8))
        self.assertNotIn("--as awq", self.text("fix", "model", "--on", "h100"))
        self.assertIn("$ vllm serve YOUR_AWQ_CHECKPOINT", self.text("plan", "model", "--on", "l4", "--as", "awq"))

    def test_a_rebuilt_card_is_named_only_if_it_would_hold_the_weights(self):
        asked = "check", "model", "--on", "4090", "--gpu-memory-utilization"
        self.assertIn("A rebuilt", self.text(*asked, 0.5))
        self.assertNotIn("A rebuilt", self.text(*asked, 0.2))

    def test_a_stray_word_after_a_secret_is_not_shown(self):
        for command in (["model"], ["--", "vllm", "serve", "model"]):
            text = self.text("check", "--on", "h100", *command, "--api-key=first", "second", exit=2)
            self.assertIn("--api-key", text)
            self.assertNotIn("second", text)

    def test_a_plan_for_llama_cpp_names_a_next_step(self):
        command = "llama-server", "-m", "model"
        self.assertIn("loadline check --on", self.text("plan", "--", *command, exit=1))
