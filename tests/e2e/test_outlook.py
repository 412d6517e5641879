"""The plain answer beside the standing, in JSON, in the default text, and as a gate."""

from harness import Case
from test_admission import FILES, OUT_OF_MEMORY, LaunchCase
from test_forecast import LLAMA_8B, STOCK

L4 = ("model", "--on", "l4", *STOCK)


class Outlook(Case):
    def setUp(self):
        super().setUp()
        self.model(**LLAMA_8B)

    def answers(self, *asked):
        """The outlook, once the text and the gate are seen to agree with it."""
        outlook = self.check(*asked)["outlook"]
        done = self.run_program("check", "--fail-on", "risk", *asked)
        self.assertEqual(done.returncode == 0, outlook["answer"] == "likely", done.stdout)
        self.assertEqual(": likely to start\n" in done.stdout, outlook["answer"] == "likely", done.stdout)
        self.assertLessEqual(len(done.stdout.splitlines()), 15, done.stdout)
        return outlook

    def test_one_longest_context_holds_whatever_length_was_asked(self):
        estimate = self.check(*L4)["forecast"]["longest_context"]
        lengths = {"likely": 1024, "unsure": estimate["high"], "unlikely": estimate["high"] + 1, "fails": 200000}
        outlooks = {answer: self.answers(*L4, "--max-model-len", length) for answer, length in lengths.items()}
        self.assertEqual([outlook["answer"] for outlook in outlooks.values()], list(lengths))
        (longest,) = {outlook["max_context"] for outlook in outlooks.values()}
        self.assertEqual(self.answers(*L4, "--max-model-len", longest)["requests"], 1)
        self.assertEqual(self.answers(*L4, "--max-model-len", longest + 128)["answer"], "unsure")
        self.assertEqual((outlooks["likely"]["requests"], outlooks["unsure"]["requests"]), (longest // 1024, 0))

    def test_replicas_add_their_requests(self):
        one, two = (self.answers("model", "--on", f"{n}xh100", "-dp", n, *STOCK)["requests"] for n in (1, 2))
        self.assertEqual((one, two), (3, 6))

    def test_a_fitted_context_shows_no_bound_as_if_it_were_the_context(self):
        longest = self.answers(*L4, "--max-model-len", "auto")["max_context"]
        heading = self.run_program("check", *L4, "--max-model-len", "auto").stdout.split("\n\n")[0]
        self.assertIn(f"at least {longest:,} tokens", heading)
        self.assertNotIn(", context", heading)

    def test_what_was_not_counted_or_is_against_it_is_never_likely_at_any_length(self):
        draft = '{"model": "org/draft", "num_speculative_tokens": 2}'
        for answer, saying, asked in (
            ("unsure", "draft", ("model", "--on", "h100", "--speculative-config", draft)),
            (
                "unsure",
                "SGLang",
                (
                    "--on",
                    "h100",
                    "--",
                    "python",
                    "-m",
                    "sglang.launch_server",
                    "--model-path",
                    "model",
                    "--enable-lora",
                ),
            ),
            ("unsure", "device", ("model", "--on", "no-such-card")),
            ("unlikely", "problem", ("--on", "h100", *STOCK, "--", "vllm", "serve", "model", "--no-such-flag")),
            ("unlikely", "KV cache size", (*L4, "--max-model-len", 1024, "--kv-cache-memory-bytes", 9_400_000_000)),
            ("fails", "cannot start", ("model", "--on", "3xh100", *STOCK)),
        ):
            outlook = self.answers(*asked)
            self.assertEqual((outlook["answer"], outlook["max_context"]), (answer, None), asked)
            self.assertIn(saying, outlook["why"])

    def test_what_the_short_text_leaves_out_is_named_and_verbose_has_it(self):
        asked = ("--on", "h100", *STOCK, "--", "vllm", "serve", "model", *(f"--plugin-{n}" for n in range(30)))
        self.answers(*asked)
        self.assertRegex(self.run_program("check", *asked).stdout, "--verbose also shows: flag-absent")
        self.assertIn("--plugin-29", self.run_program("check", "--verbose", *asked).stdout)

    def test_a_workload_that_was_not_read_is_unsure(self):
        service = {"apiVersion": "serving.kserve.io/v1beta1", "kind": "InferenceService", "metadata": {"name": "a"}}
        verdict = self.json("check", "--file", self.file("a.yaml", service), "--fail-on", "risk", exit=11)
        self.assertEqual(verdict["rows"][0]["outlook"]["answer"], "unsure")


class Launches(LaunchCase):
    def test_a_launch_outranks_the_estimate(self):
        self.launch()
        self.assertEqual(self.ask()["outlook"], {"answer": "starts", "max_context": 4096, "requests": 21, "why": None})
        self.run_program("check", self.folder, "--on", "h100", "--runtime", FILES, "--fail-on", "risk", exit=0)
        self.launch("failed", OUT_OF_MEMORY, flags=["enforce-eager=true"], run="second")
        self.assertEqual(self.ask("--enforce-eager")["outlook"]["answer"], "fails")
