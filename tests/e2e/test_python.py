"""`import loadline` answers as the command does, however long its process has lived."""

import locale
import os
import re
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

from building import BUILD, needs_release
from doc_pages import Page
from harness import ROOT, codes
from mock_hub import MockHub
from team import sql
from test_admission import FILES, OUT_OF_MEMORY, LaunchCase

AT = "2100-01-01T00:00:00Z"
POD = """
apiVersion: v1
kind: Pod
metadata: {name: chat}
spec:
  containers:
    - name: vllm
      image: vllm/vllm-openai:v0.19.0
      args: [--model, /models/chat, --tensor-parallel-size, "3"]
      resources: {limits: {nvidia.com/gpu: 3}}
"""


@needs_release
class Python(LaunchCase):
    def setUp(self):
        super().setUp()
        with mock.patch.object(sys, "path", [str(BUILD / "python"), *sys.path]):
            self.api = __import__("loadline")
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.home)
        self.use_variables()

    def use_variables(self):
        patch = mock.patch.dict(os.environ, {name: value for name, value in self.env.items() if value}, clear=True)
        patch.start()
        self.addCleanup(patch.stop)

    def admitted(self):
        return self.api.check(self.folder, on="h100", runtime=FILES)

    def test_each_function_gives_the_commands_json_and_exit_code_even_under_a_decimal_comma(self):
        self.addCleanup(locale.setlocale, locale.LC_ALL, locale.setlocale(locale.LC_ALL))
        with mock.patch.dict(os.environ, LOCPATH=str(BUILD / "tests/locales")):
            locale.setlocale(locale.LC_ALL, "de_DE")
        flags = ["--gpu-memory-utilization", 0.92, "--max-model-len", 2048]
        verdict = self.api.check(self.folder, on="2xh100", runtime="vllm@0.19.0", flags=flags, at=AT)
        asked = [self.folder, "--runtime", "vllm@0.19.0", *flags, "--at", AT]
        self.assertEqual(verdict.json, self.json("check", *asked, "--on", "2xh100", exit=10))
        self.assertEqual((verdict.standing, verdict.exit_code, bool(verdict)), ("calibration-required", 10, False))
        plan = self.api.plan(self.folder, runtime="vllm@0.19.0", flags=flags, at=AT, concurrency=4)
        self.assertEqual(plan.json, self.json("plan", *asked, "--concurrency", 4))
        self.file("prices.csv", "h200,0.25")
        for prices in ({"h200": 0.25}, self.home / "prices.csv"):
            self.assertEqual(self.api.plan(self.folder, prices=prices).json["plans"][0]["cost"]["per_hour"], 0.25)
        self.assertEqual(self.api.census(self.folder).json, self.json("census", self.folder))
        self.assertEqual(self.api.census(self.folder, as_="awq").json, self.json("census", self.folder, "--as", "awq"))
        self.assertEqual(self.api.plan(self.folder, on="l4", as_="fp8").json["estimate"]["as"], "fp8")
        (row,) = self.api.check(self.folder, on="l4", as_="nvfp4").json["rows"]
        self.assertEqual(row["subject"]["checkpoint"]["estimate"]["as"], "nvfp4")

    def test_flags_commands_files_and_texts_all_reach_the_rules(self):
        ways = [
            {"model": self.folder, "flags": "-tp 3"},
            {"model": self.folder, "flags": "--enforce-eager \\\n  -tp 3"},
            {"texts": {Path("pod.yaml"): POD}, "mounts": {Path("/models/chat"): self.folder}},
            {"command": f"vllm serve {self.folder} \\\n  -tp 3"},
            {"command": ["vllm", "serve", self.folder, "-tp", 3]},
            {"files": self.file("pod.yaml", POD), "mounts": {"/models/chat": self.folder}},
            {"texts": {"pod.yaml": "\ufeff" + POD.replace("\n", "\r\n")}, "mounts": {"/models/chat": self.folder}},
        ]
        for way in ways:
            verdict = self.api.check(on="3xh100", runtime="vllm@0.19.0", fail_on="refusal", **way)
            self.assertEqual(verdict.exit_code, 21, way)
            self.assertIn("split-indivisible", codes(verdict.json["rows"][0]["causes"]))
        self.assertTrue(self.api.check(self.folder, on="h100", fail_on="refusal"))

    def test_nothing_to_judge_is_no_pass(self):
        verdict = self.api.check(texts={"a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"})
        self.assertEqual((verdict.standing, verdict.exit_code, bool(verdict)), (None, 3, False))

    def test_a_failure_is_an_exception_of_its_kind(self):
        api = self.api
        for kind, saying, ask in (
            (api.UsageError, "no topology", lambda: api.check(self.folder)),
            (api.UsageError, "--max-modle-len", lambda: api.check(self.folder, on="t4", flags="--max-modle-len 1")),
            (api.UsageError, "concurrency", lambda: api.plan(self.folder, concurrency=0)),
            (api.UsageError, "UTF-8", lambda: api.census(os.fsdecode(b"caf\xe9"))),
            (api.UsageError, "'texts' takes no bytes", lambda: api.check(texts={"a.yaml": b"{}"})),
            (api.UsageError, "'env'", lambda: api.check(self.folder, on="t4", env=["A=1"])),
            (api.UsageError, "'flags'", lambda: api.check(self.folder, on="t4", flags=["-tp", None])),
            (api.UsageError, "list of words", lambda: api.check(self.folder, on="t4", flags=None)),
            (api.UsageError, "timeout", lambda: api.census(self.folder, timeout="5")),
            (api.NotFoundError, "./absent", lambda: api.census("./absent")),
            (api.InvalidInputError, "bad.yaml", lambda: api.check(texts={"bad.yaml": "a: ["})),
            (api.UnreachableError, "HF_HUB_OFFLINE", lambda: api.census("org/name")),
        ):
            with self.assertRaisesRegex(kind, saying):
                ask()

    def test_an_open_ledger_sees_what_other_processes_record(self):
        self.assertFalse(self.admitted())
        self.launch()
        self.assertEqual(self.admitted().standing, "admitted")
        failure = self.launch("failed", OUT_OF_MEMORY, run="second")
        self.assertFalse(self.admitted())
        self.json("retract", failure)
        self.assertTrue(self.admitted())

    def test_a_changed_policy_or_a_replaced_ledger_counts_at_once(self):
        self.launch()
        self.assertTrue(self.admitted())
        policy = self.home / "loadline.yaml"
        trusting = policy.read_text()
        policy.write_text("{}")
        self.assertFalse(self.admitted())
        policy.write_text(trusting)
        self.assertTrue(self.admitted())
        shutil.rmtree(self.home / "ledger")
        self.assertEqual(self.admitted().standing, "modeling-required")

    def test_a_failure_that_is_hidden_while_the_ledger_is_open_passes_nothing(self):
        self.launch()
        self.assertTrue(self.admitted())
        failure = self.launch("failed", OUT_OF_MEMORY, run="second")
        sql(self.home / "ledger", f"DELETE FROM topics WHERE record = '{failure}'")
        with self.assertRaisesRegex(self.api.LoadlineError, "loadline verify"):
            self.admitted()

    def test_a_ledger_that_is_copied_over_the_open_one_counts_at_once(self):
        self.launch()
        database = self.home / "ledger/ledger.sqlite"
        sql(database.parent, "")  # drops the triggers, so that each later edit is one write
        shutil.copytree(database.parent, self.home / "other")
        with mock.patch.dict(self.env, LOADLINE_LEDGER=str(self.home / "other")):
            self.launch("failed", OUT_OF_MEMORY, run="second")
        other = (self.home / "other/ledger.sqlite").read_bytes()
        while database.read_bytes()[24:28] < other[24:28]:  # SQLite's count of writes
            sql(database.parent, "PRAGMA user_version = 1")
        self.assertEqual(database.read_bytes()[24:40], other[24:40])
        self.assertTrue(self.admitted())
        database.write_bytes(other)
        self.assertFalse(self.admitted())

    def test_another_release_may_change_the_format_of_an_open_ledger(self):
        self.launch()
        self.assertTrue(self.admitted())
        sql(self.home / "ledger", "DELETE FROM topics; UPDATE topics_version SET version = 1000")
        self.assertTrue(self.admitted())
        sql(self.home / "ledger", "PRAGMA user_version = 1000")
        self.assertRaisesRegex(self.api.InvalidInputError, "format 1000", self.admitted)

    def test_other_threads_run_while_it_waits_for_the_hub(self):
        hub = MockHub(self)  # which is served by threads of this very process
        hub.publish(self.folder)
        self.use_variables()
        with ThreadPoolExecutor(4) as pool:
            standings = pool.map(lambda _: self.api.check("org/tiny", on="t4").standing, range(8))
            self.assertEqual(set(standings), {"calibration-required"})

    def test_a_path_that_is_missing_is_not_taken_for_the_hubs_model(self):
        MockHub(self).publish(self.folder)
        self.use_variables()
        self.assertTrue(self.api.check("org/tiny", on="t4", fail_on="refusal"))
        for ask in (self.api.census, self.api.plan, lambda model: self.api.check(model, on="t4")):
            with self.assertRaisesRegex(self.api.NotFoundError, "./org/tiny"):
                ask(Path("./org/tiny"))

    def test_a_tilde_in_the_ledgers_path_is_the_home_folder(self):
        self.api.census(self.folder, ledger="~/other")
        self.assertTrue((Path.home() / "other/ledger.sqlite").exists())

    def test_a_fork_waits_for_the_call_of_another_thread(self):
        hub, asked, released = MockHub(self), threading.Event(), threading.Event()
        hub.publish(self.folder)
        hub.intercept = lambda _: asked.set() or (released.wait() and None)
        self.use_variables()
        os.register_at_fork(before=released.set)  # which runs ahead of the package's own hook
        with ThreadPoolExecutor(1) as pool:
            call = pool.submit(self.api.census, "org/tiny")
            asked.wait()
            if not (child := os.fork()):
                try:
                    os.environ["HF_HUB_OFFLINE"] = "1"
                    os._exit(self.api.census("org/tiny").exit_code)
                finally:
                    os._exit(1)
            self.assertEqual(os.waitpid(child, 0)[1], 0)
            self.assertTrue(call.result())

    def test_a_timeout_ends_the_wait_for_a_hub_that_never_answers(self):
        hub, released = MockHub(self), threading.Event()
        self.addCleanup(released.set)
        hub.intercept = lambda _: released.wait() and None
        self.env["HF_HUB_DOWNLOAD_TIMEOUT"] = "3600"
        self.use_variables()
        with self.assertRaises(self.api.UnreachableError):
            self.api.census("org/tiny", timeout=0.2)

    def test_the_manuals_example_prints_what_its_comments_say(self):
        (example,) = Page.read(ROOT / "docs/library.md").fenced("python")
        env = self.env | {"PYTHONPATH": str(BUILD / "python")}
        printed = subprocess.check_output([sys.executable, "-B", "-c", example], env=env, text=True)
        self.assertEqual(printed.splitlines(), re.findall(r"print\(.*  # (.*)", example))

    def test_eight_threads_with_a_session_each_get_the_same_answers(self):
        """The benchmark in a short form, which fails on any error or difference."""
        command = [sys.executable, "-B", ROOT / "tests/bench/library.py", BUILD]
        self.assertIn(
            "on 8 threads", subprocess.check_output(command, env=self.env | {"LOADLINE_TINY": "1"}, text=True)
        )

    def test_a_notice_goes_to_the_logger(self):
        self.file("loadline.yml", "{}")
        with self.assertLogs("loadline") as logs:
            self.api.census(self.folder)
        self.assertIn("loadline.yml is not read", logs.output[0])
