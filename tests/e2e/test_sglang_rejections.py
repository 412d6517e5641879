"""Commands that SGLang exits on, though it has each of their flags."""

import shlex

from test_sglang import MOE, SMALL, SGLangCase, block_fp8, objections, words


class Values(SGLangCase):
    def test_numbers_are_read_as_the_release_reads_them(self):
        for release, flags, taken in (
            ("0.5.9", "--context-length 32k", False),
            ("0.5.10", "--context-length 32k", True),
            ("1.0.1", "--context-length 32K", False),
            ("1.0.1", "--port http", False),
            ("1.0.1", "--watchdog-timeout 1e3 --chunked-prefill-size -1", True),
            ("1.0.1", "--watchdog-timeout 5m", False),
            ("1.0.1", "--schedule-policy fifo", False),
        ):
            expected = [] if taken else ["flag-value-invalid"]
            self.assertEqual(objections(self.row(release=release, flags=flags)), expected, (release, flags))
        self.assertEqual(
            self.row(flags="--context-length 32Ki")["cache"], self.row(flags="--context-length 32768")["cache"]
        )

    def test_fix_writes_a_number_that_it_takes(self):
        for flags in ("--max-model-len 32K", "--context-length 32K"):
            self.assertIn("--context-length 32768", self.fixed("small", "h100", "0.5.10", flags)["command"])

    def test_spellings_that_no_release_takes(self):
        for flags, saying in (
            ("--context_length 8192", "write --context-length"),
            ("--served-model-name a b", "one value"),
            ("--log-level", "needs a value"),
            ("--skip-server-warmup true", "is a switch"),
        ):
            self.fails("check", *words("small", "h100", None, flags), saying=saying, exit=2)
        self.assertEqual(self.row(flags="--served-model-name 'a b'")["outlook"]["answer"], "likely")


class Conflicts(SGLangCase):
    def test_each_fails_a_gate_and_its_fix_holds(self):
        self.model("moe", **MOE)
        for flags, taken_by in (
            ("--served-model-name qwen3:8b", "0.5.5"),
            ("--moe-dense-tp-size 2", "0.5.13"),
            ("--dp 2 --enable-dp-attention --max-running-requests 1", None),
            ("--page-size 64 --chunked-prefill-size 5000", None),
            ("--enable-priority-scheduling --schedule-policy lpm", None),
            ("--context-length -1", None),
        ):
            subject = "moe", "2xh100", "0.5.10", f"--tp 2 {flags}"
            self.assertEqual(objections(self.row(*subject)), ["option-unsupported"], flags)
            command = shlex.split(self.fixed(*subject)["command"])
            row = self.check("--on", "2xh100", "--runtime", "sglang@0.5.10", "--", *command)
            self.assertEqual(row["outlook"]["answer"], "likely", flags)
            if taken_by:
                self.assertEqual(objections(self.row("moe", "2xh100", taken_by, subject[3])), [], flags)

    def test_another_method_than_the_checkpoints_is_not_likely(self):
        quant = {"quant_method": "fp8", "weight_block_size": [128, 128], "activation_scheme": "dynamic"}
        self.model("fp8", **SMALL, linear=block_fp8, quantization_config=quant)
        for method, answer in (("fp8", "likely"), ("w8a8_fp8", "unsure"), ("modelopt_fp8", "unsure")):
            self.assertEqual(self.row("fp8", flags=f"--quantization {method}")["outlook"]["answer"], answer, method)

    def test_a_fraction_that_only_aiter_makes_too_small_refuses_nothing(self):
        row = self.row(on="r9700", flags="--mem-fraction-static 0.5")
        self.assertEqual((row["causes"], objections(row)), ([], ["weights-exceed-capacity"]))
        self.assertEqual(self.row(on="r9700", flags="--mem-fraction-static 0.4")["outlook"]["answer"], "fails")

    def test_what_depends_on_the_hosts_is_unsure(self):
        for on, flags, answer in (
            ("h100", "--base-gpu-id 1", "unsure"),
            ("2x1xh100", "--tp 2 --nnodes 2", "unsure"),
            ("2x1xh100", "--tp 2 --nnodes 2 --dist-init-addr head:20000", "likely"),
        ):
            self.assertEqual(self.row(on=on, flags=flags)["outlook"]["answer"], answer, flags)
