"""The forecast in `check` and `plan`, and what the ledger's own runs do to it."""

import hashlib
import re
import shlex
import subprocess

import test_admission
import test_contracts
from harness import BIN, GIB, ROOT, Case, codes
from test_admission import FILES, OUT_OF_MEMORY, memory

# Llama 3.1 8B, for which vLLM 0.19.0 printed 58.11 GiB on an H100 at a utilization of 0.95.
LLAMA_8B = {"layers": 32, "hidden": 4096, "heads": 32, "kv_heads": 8, "width": 14336, "vocabulary": 128256}
LLAMA_8B |= {"max_position_embeddings": 131072}
STOCK = ("--runtime", "vllm@0.19.0")


def width(forecast):
    return forecast["kv_bytes"]["high"] - forecast["kv_bytes"]["low"]


class Check(Case):
    def setUp(self):
        super().setUp()
        self.model(**LLAMA_8B)

    def forecast(self, flags="", on="h100"):
        return self.check("model", "--on", on, *STOCK, *flags.split())["forecast"]

    def test_it_is_labelled_and_is_neither_a_fact_nor_stored(self):
        self.json("census", "model")
        before = self.records()
        row = self.check("model", "--on", "h100", *STOCK, "--gpu-memory-utilization", "0.95")
        kv = row["forecast"]["kv_bytes"]
        self.assertTrue(kv["low"] < 58.11 * GIB < kv["high"] < kv["low"] + 2 * GIB)
        self.assertAlmostEqual(row["forecast"]["kv_tokens"]["mid"] * 128 * 1024 / kv["mid"], 1, places=3)
        self.assertEqual((row["kv"], self.records()), (None, before))
        text = self.run_program("check", "model", "--on", "h100", *STOCK, "--verbose").stdout
        self.assertRegex(text, r"estimate +KV [\d.]+-[\d.]+ GiB, context likely to fit.*\n +estimated from \d+ real")

    def test_each_call_follows_the_interval_and_none_changes_the_standing(self):
        longest = self.forecast("--max-model-len 1K", on="l4")["longest_context"]
        for context, call in (
            (longest["low"], "likely"),
            (longest["low"] + 1, "unsure"),
            (longest["high"], "unsure"),
            (longest["high"] + 1, "unlikely"),
        ):
            row = self.check("model", "--on", "l4", *STOCK, "--max-model-len", context)
            self.assertEqual((row["standing"], row["forecast"]["context_fits"]), ("calibration-required", call))
        self.run_program(
            "check", "model", "--on", "l4", *STOCK, "--max-model-len", context, "--fail-on=refusal", exit=0
        )
        text = self.run_program("check", "model", "--on", "l4", *STOCK, exit=21).stdout
        advised = re.search(r"up to ([\d,]+) tokens is likely", text)[1].replace(",", "")
        self.assertEqual(self.forecast(f"--max-model-len {advised}", on="l4")["context_fits"], "likely")

    def test_the_tightest_stage_decides(self):
        """The last stage samples, so it has less than the first, whose figure is the one shown."""
        forecast = self.forecast("-pp 2", on="2xh100")
        self.assertLess(forecast["kv_tokens"]["mid"] * 64 * 1024, forecast["kv_bytes"]["mid"] - GIB / 2)

    def test_a_given_size_is_the_size(self):
        for flags, size, call in (
            (f"--kv-cache-memory-bytes {20 * GIB}", 20 * GIB, "likely"),
            (f"--kv-cache-memory-bytes {64 * GIB}", 64 * GIB, "unlikely"),
            ("--num-gpu-blocks-override 512 --max-model-len 8192", GIB, "likely"),
            ("--num-gpu-blocks-override 511 --max-model-len 8192", GIB - 2**21, "unlikely"),
        ):
            forecast = self.forecast(flags)
            self.assertEqual((set(forecast["kv_bytes"].values()), forecast["context_fits"]), ({size}, call), flags)

    def test_what_no_run_had_is_named_and_widens_it(self):
        plain, odd = self.forecast(), self.forecast("--kv-transfer-config={}")
        self.assertEqual((plain["unseen"], odd["unseen"]), ([], ["a KV connector"]))
        self.assertGreater(width(odd), width(plain) + GIB // 2)
        self.assertEqual(self.check("model", "--on", "b200")["forecast"]["unseen"], ["this release", "this device"])

    def test_there_is_none_without_a_placement_a_device_or_a_start(self):
        novel = self.model("novel", architectures=["NovelForCausalLM"])
        self.assertIsNone(self.check(novel, "--on", "h100")["forecast"])
        for on, flags in (("unheard-of", ""), ("3xh100", ""), ("h100", "-tp 2"), ("t4", "")):
            self.assertIsNone(self.forecast(flags, on=on), on)

    def test_absurd_sizes_give_an_answer(self):
        for flag in ("max-num-batched-tokens", "num-gpu-blocks-override", "max-cudagraph-capture-size", "max-num-seqs"):
            for size in (0, 2**40):
                done = self.run_program("check", "model", "--on", "h100", *STOCK, f"--{flag}", size)
                self.assertIn(done.returncode, (2, 10), done.stderr)
        self.assertEqual(self.forecast(f"--max-num-batched-tokens {2**30}")["context_fits"], "unlikely")

    def test_plan_leads_with_the_smallest_that_is_likely(self):
        unsure = self.forecast("--max-model-len 1K", on="l4")["longest_context"]["low"] + 1
        plans = self.json("plan", "model", "--on", "l4", *STOCK, "--max-model-len", unsure)["plans"]
        calls = [(plan["topology"], plan["forecast"]["context_fits"]) for plan in plans]
        self.assertEqual(calls[:2], [("2xl4", "likely"), ("1xl4", "unsure")])
        row = self.check("--on", "2xl4", *STOCK, "--", *shlex.split(plans[0]["command"]))
        self.assertEqual(row["forecast"], plans[0]["forecast"])

        text = self.run_program("plan", "model", *STOCK, "--max-model-len", unsure, exit=0).stdout
        self.assertRegex(text, r"^Run .* on 1x.*\nIt is likely to start")
        text = self.run_program("plan", "model", "--on", "1xl4", *STOCK, "--max-model-len", unsure, exit=0).stdout
        self.assertRegex(text, r"^No plan (?s:.*)\n  1xl4 +unsure ")

    def test_plan_counts_the_concurrency(self):
        """31 requests of 2 GiB pass the floors on one H100 with a utilization of 0.97, and only those."""
        asked = ("plan", "model", "--on", "h100", *STOCK, "--max-model-len", "16K", "--gpu-memory-utilization", "0.97")
        self.assertEqual(self.json(*asked, "--concurrency", 29)["plans"][0]["devices"], 1)
        plans = self.json(*asked, "--concurrency", 31)["plans"]
        self.assertEqual(
            [(p["devices"], p["forecast"]["context_fits"]) for p in plans[:2]], [(2, "likely"), (1, "unlikely")]
        )


class Ledger(test_admission.LaunchCase):
    def report(self, kv, model="/models/big", on="rtx-a6000", weights=14.99, more=None, **figures):
        figures = {"kv_bytes": kv, "weights_bytes": weights} | figures
        rank = {name: dict.fromkeys(("low", "high"), str(int(gib * GIB))) for name, gib in figures.items()}
        run = {"engine": "vllm", "version": "0.19.0", "model": model, "options": {"context": "8192"}, "stage": "ready"}
        run |= {"ranks": [rank | {"label": ""}], "first_line": "1", "last_line": "9"} | (more or {})
        log = hashlib.sha256(repr(run).encode()).hexdigest()
        path = self.bundle("run-report", "loadline", run=run, log=log, **({"topology": on} if on else {}))
        self.trust("author")
        return self.json("import", path)["records"][0]["id"]

    def big(self):
        self.model("big", **LLAMA_8B)
        return self.check("big", "--on", "rtx-a6000", *STOCK, "--max-model-len", "8192")

    def test_a_report_refines_it_until_it_is_retracted_and_an_absurd_one_does_not(self):
        before = self.big()
        self.report(2.0)
        self.report(2.0, on="1xrtx-a6000")  # the same log does not confirm itself
        self.report(24.0, weights=8)  # another model of that name
        forecast = self.big()["forecast"]
        self.assertEqual(forecast | {"reported": []}, before["forecast"] | {"ledger_runs_left_out": 1})

        report = self.report(24.0)
        after = self.big()
        self.assertAlmostEqual(after["forecast"]["kv_bytes"]["mid"] / GIB, 24, delta=0.1)
        self.assertLess(width(after["forecast"]), width(forecast) / 2)
        self.assertEqual((after["forecast"]["runs"], after["forecast"]["ledger_runs"]), (forecast["runs"] + 1, 1))
        self.assertEqual(after | {"forecast": None}, before | {"forecast": None})
        self.json("retract", report)
        self.assertEqual(self.big()["forecast"], forecast)

    def test_a_logged_failure_of_the_same_deployment_is_shown_and_decides_nothing(self):
        failure = {"kind": "cuda_oom_after_kv_allocation", "blame": "subject", "text": "out of memory", "line": "9"}
        crashed = self.report(24.0, more={"stage": "sized", "failure": failure})
        ready = self.report(24.1)
        self.report(24.2, on="h100")
        self.report(24.3, more={"options": {"context": "4096"}})
        row = self.big()
        self.assertEqual([log["id"] for log in row["forecast"]["reported"]], [crashed, ready])
        text = self.run_program(
            "check", "big", "--on", "rtx-a6000", *STOCK, "--max-model-len", "8192", "--verbose", exit=10
        ).stdout
        self.assertRegex(text, f"reported +log {crashed[:12]}, with vllm 0.19.0: failed")

    def test_a_logged_failure_lowers_the_outlook_until_an_option_changes(self):
        self.assertEqual(self.big()["outlook"]["answer"], "likely")
        failure = {"kind": "cuda_oom_after_kv_allocation", "blame": "subject", "text": "out of memory", "line": "9"}
        crashed = self.report(24.0, more={"stage": "sized", "failure": failure})
        row = self.big()
        self.assertEqual((row["standing"], row["outlook"]["answer"]), ("calibration-required", "unlikely"))
        self.assertEqual((crashed[:12] in row["outlook"]["why"], row["outlook"]["max_context"]), (True, None))
        asked = ("big", "--on", "rtx-a6000", "--max-model-len", "8192")
        self.run_program("check", *asked, *STOCK, "--fail-on", "risk", exit=10)
        self.run_program("check", *asked, *STOCK, "--served-model-name", "x", "--fail-on", "risk", exit=10)
        for change in ("--max-num-seqs 64", "--enforce-eager", "--gpu-memory-utilization 0.8"):
            self.run_program("check", *asked, *STOCK, *change.split(), "--fail-on", "risk", exit=0)
        self.report(24.1)
        self.assertEqual(self.big()["outlook"]["answer"], "unsure")

    def test_another_model_s_report_gives_the_card_s_total(self):
        before = self.big()["forecast"]["kv_bytes"]
        self.report(30, model="org/other", total_bytes=44.4)
        self.assertAlmostEqual((before["mid"] - self.big()["forecast"]["kv_bytes"]["mid"]) / GIB, 2.7, delta=0.3)

    def test_a_report_needs_its_device_or_its_total(self):
        self.big()
        self.report(54, on=None)
        self.assertRegex(
            self.run_program("check", "big", "--on", "h100", *STOCK, "--verbose").stdout, r"given\s+its\s+--on"
        )
        self.report(54, on=None, total_bytes=79.19)
        self.assertEqual(self.check("big", "--on", "h100", *STOCK)["forecast"]["ledger_runs"], 1)

    def test_a_launch_leads_its_own_row_and_refines_its_neighbours(self):
        self.launch(result={"context": "4096", "ranks": [memory(60 * GIB, 90000)]})
        asked = ("check", self.folder, "--on", "h100", "--runtime", FILES)
        self.assertNotIn("\n  estimate", self.run_program(*asked, "--verbose", exit=0).stdout)
        row = self.ask("--max-model-len", "2048")
        self.assert_owed(row)
        self.assertAlmostEqual(row["forecast"]["kv_bytes"]["mid"] / GIB, 60, delta=0.1)

    def test_plan_leaves_out_what_was_measured_incompatible(self):
        self.launch("failed", OUT_OF_MEMORY)
        self.assertIsNone(self.ask()["forecast"])
        asked = ("plan", self.folder, "--runtime", FILES, "--on")
        self.assertEqual(self.json(*asked, "h100")["plans"][0]["devices"], 2)
        self.assertEqual(codes(self.json(*asked, "1xh100", exit=20)["refused"]), ["measured-incompatible"])


class Contracts(test_contracts.LoaderCase):
    def test_plan_proposes_nothing_that_a_loaders_contract_refuses(self):
        asked = ("plan", self.model(), "--on", "t4", "--runtime", "nemotron-loader", "--assume", "vllm@0.19.0")
        self.run_program(*asked, exit=0)
        terms = {"format": "safetensors", "architectures": "LlamaForCausalLM", "roles": {"all": "f16"}}
        self.declare(terms | {"tensors": {"lm_head.weight": "all"}, "unlisted": "ignored"})
        self.assertIn("lm_head.weight is BF16", self.run_program(*asked, exit=21).stdout)
        self.assertIn("lm_head.weight is BF16", self.run_program(*asked, "--load-format", "dummy", exit=10).stdout)


class PublishedError(Case):
    def test_the_docs_hold_what_the_refit_prints(self):
        printed = subprocess.run([BIN.parent / "tools/forecast-error"], check=True, capture_output=True, text=True)
        rows = [re.split(r"\s{2,}", line) for line in printed.stdout.splitlines()[-4:]]
        docs = (ROOT / "docs/accuracy.md").read_text()
        self.assertIn(f"each model in turn | {' | '.join(rows[0][1:])} |", docs)
        _, _, error, _, mean_width, covered = rows[0]
        self.assertTrue(float(error) <= 0.75 and float(mean_width) <= 3 and int(covered[:-1]) >= 85, rows[0])
