"""Gate runs: what is recorded of a project's own test, and what a witness makes of it."""

import hashlib
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import unittest
import xml.etree.ElementTree as xml

from harness import BIN
from test_witness import CONTROL_FAILED, WITNESS_FAILED, Suites

SMI = """#!/bin/sh
echo 'name, memory.total [MiB], driver_version, compute_cap'
echo 'NVIDIA H100 80GB HBM3, 81559 MiB, 580.82.07, 9.0'
"""
TEST = ("sh", "test.sh")
ALL = {"name": "unit", "command": "sh 'test.sh'", "device": "h100", "driver": "580.*", "model": "model.gguf"}
ALL |= {"output": "3 passed", "fail_first": True}
PIECES = {f"gate.{piece}" for piece in ("command", "device", "driver", "model", "output", "fail-first")}


@unittest.skipUnless(shutil.which("git"), "skipped: no git program")
class Project(Suites):
    """A checkout that ignores what the harness keeps in it, with an nvidia-smi of its own."""

    def setUp(self):
        super().setUp()
        self.file("bin/nvidia-smi", SMI).chmod(0o755)
        self.env["PATH"] = f"{self.home / 'bin'}:{self.env['PATH']}"
        self.file(".gitignore", ".config\n.local\nbin\nsuite.json\nloadline.yaml\nmodel*\n")
        self.git("init", "-q")
        self.first = self.commit("test.sh", 'echo 3 passed; exit "${STATUS:-0}"')

    def run_program(self, *words, exit=None, env=None, stdin=None):
        """The harness takes a high status for a crash, and a gate's may be any."""
        merged = {name: str(value) for name, value in (self.env | (env or {})).items()}
        command = [BIN / "loadline", *map(str, words)]
        done = subprocess.run(
            command, env=merged, cwd=self.home, input=stdin or "", capture_output=True, text=True, timeout=300
        )
        self.assertEqual(done.returncode, exit, f"{command}\n{done.stdout}\n{done.stderr}")
        return done

    def git(self, *words):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *words]
        return subprocess.run(command, cwd=self.home, env=self.env, check=True, capture_output=True, text=True).stdout

    def commit(self, name, text):
        self.file(name, text)
        self.git("add", ".gitignore", name)
        self.git("commit", "-qm", name)
        return self.git("rev-parse", "HEAD").strip()

    def gate(self, *flags, command=TEST, exit=0, env=None):
        result = self.json("gate", "--name", "unit", *flags, "--", *command, exit=exit, env=env)
        return result["run"] | {"id": result["id"]}

    def output(self, run):
        return self.run_program("show", "--carrier", run["output"], exit=0).stdout


class Runs(Project):
    def test_it_passes_the_streams_on_and_records_the_rest(self):
        model = self.file("model.gguf", "weights")
        words = ("gate", "--model", model, "--", "sh", "-c", "cat; echo aside >&2; exit 3")
        done = self.run_program(*words, stdin="in\x1b[0m\n", exit=3)
        self.assertEqual(done.stdout, "in\x1b[0m\n")
        self.assertRegex(done.stderr, rf"(?s)^aside\n.*exited with status 3.*{self.first[:7]}, clean.*H100")
        (record,) = self.records()
        run = self.json("show", record["id"])["statement"]["predicate"]
        self.assertEqual((record["kind"], record["subject"]["name"]), ("gate-run", run["command"]))
        self.assertEqual(run["command"], "sh -c 'cat; echo aside >&2; exit 3'")
        self.assertEqual(run["ending"], {"how": "exited", "status": 3})
        self.assertEqual(run["source"], {"commit": self.first, "dirty_count": 0, "dirty": []})
        cards = [{"name": "NVIDIA H100 80GB HBM3", "capability": "9.0"}]
        self.assertEqual(run["host"], {"cards": cards, "driver": "580.82.07"})
        self.assertEqual(run["model"]["sha256"], hashlib.sha256(b"weights").hexdigest())
        self.assertEqual(sorted(self.output(run).splitlines()), ["aside", "in\x1b[0m"])

    def test_no_exit_status_is_invented(self):
        self.assertEqual(
            self.gate(command=("sh", "-c", "kill -9 $$"), exit=137)["ending"], {"how": "signalled", "signal": 9}
        )
        slow = ("sh", "-c", "trap 'exit 0' TERM; echo begun; sleep 60 & wait")
        run = self.gate("--timeout", "1s", command=slow, exit=124)
        self.assertEqual((run["ending"], self.output(run)), ({"how": "timed-out"}, "begun\n"))
        words = [BIN / "loadline", "gate", "--json", "--", *slow]
        with subprocess.Popen(words, cwd=self.home, env=self.env, stdout=-1, stderr=-1, text=True) as gate:
            self.assertEqual(gate.stderr.readline(), "begun\n")  # while it still runs
            gate.terminate()
            self.assertEqual(
                (json.load(gate.stdout)["run"]["ending"], gate.wait()), ({"how": "lost"}, 128 + signal.SIGTERM)
            )

    def test_what_cannot_start_is_not_recorded_and_bad_flags_run_nothing(self):
        self.fails("gate", "--", "./absent", saying="nothing was recorded", exit=127)
        self.fails("gate", "--", "./test.sh", saying="nothing was recorded", exit=126)
        self.fails("gate", saying="needs a command", exit=2)
        for flag, value, code in (("--timeout", "0", 2), ("--model", "absent", 1), ("--out", "test.sh/x", 1)):
            self.fails("gate", flag, value, "--", *TEST, saying=flag, exit=code)
        self.assertEqual(self.records(), [])

    def test_the_command_gets_no_key_and_the_record_no_secret(self):
        self.gate()
        key = (self.home / ".config/loadline/author.key").read_text()
        env = {"LOADLINE_AUTHOR_KEY": key, "LOADLINE_PROBE_KEY": key, "HF_TOKEN": "plain-looking"}
        script = (
            'env | grep -c "^LOADLINE_.*KEY"; printf %.5s "$HF_TOKEN"; echo x >&2; sleep 0.1; echo "${HF_TOKEN#?????}"'
        )
        run = self.gate(command=("sh", "-c", script, "--api-key", "hunter22"), env=env)
        self.assertEqual(sorted(self.output(run).splitlines()), ["0", "[removed]", "x"])
        self.assertNotIn("hunter22", json.dumps(run))

    def test_a_long_output_keeps_both_ends_even_if_its_reader_leaves(self):
        words = [BIN / "loadline", "gate", "--", "seq", "400000"]
        with subprocess.Popen(words, cwd=self.home, env=self.env, stdout=-1, stderr=subprocess.DEVNULL) as gate:
            gate.stdout.close()
        run = self.json("show", self.records()[0]["id"])["statement"]["predicate"]
        head, tail = self.output(run).split(f"\n[{int(run['omitted_bytes']):,} bytes left out]\n")
        whole = "".join(f"{number + 1}\n" for number in range(400000))
        self.assertEqual((gate.returncode, len(head) + int(run["omitted_bytes"]) + len(tail)), (0, len(whole)))
        self.assertTrue(whole.startswith(head) and whole.endswith(f"\n{tail}") and tail)

    def test_dirt_is_named_and_what_is_unknown_says_why(self):
        self.file("new.c", "")
        edit = ("sh", "-c", "echo >> test.sh; echo > product; echo more >> model.gguf")
        run = self.gate("--model", self.file("model.gguf", "weights"), command=edit, env={"CUDA_VISIBLE_DEVICES": ""})
        self.assertEqual((run["source"]["dirty"], list(run["model"])), (["new.c", "test.sh"], ["path"]))
        self.assertEqual((run["host"]["cards"], run["host"]["unknown"]), ([], "CUDA_VISIBLE_DEVICES hid every card"))
        self.commit("new.c", "")
        self.assertIn("HEAD moved", self.gate(command=("git", "checkout", "-q", self.first))["source"]["unknown"])
        shutil.rmtree(self.home / ".git")
        self.file("bin/nvidia-smi", "#!/bin/sh\nexit 9")
        run = self.gate()
        self.assertEqual(run["source"], {"unknown": "this is not in a git checkout"})
        self.assertEqual(run["host"], {"cards": [], "unknown": "nvidia-smi exited with status 9"})
        self.assertEqual(list(self.failures(gate={"name": "unit", "device": "any"})), ["gate.commit", "gate.device"])

    def test_a_folder_has_its_seals_identity_and_no_standing_moves(self):
        folder = self.model()
        hashed = self.gate("--model", folder)["model"]["sha256"]
        self.assertEqual(hashed, self.json("seal", folder)["content"])
        ask = ("check", folder, "--on", "h100", "--at", "2200-01-01")
        before = self.json(*ask, exit=10)
        run = self.gate("--model", folder, command=("echo", "GPU KV cache size: 90,000 tokens"))
        self.assertEqual((run["model"]["sha256"], self.json(*ask, exit=10)), (hashed, before))


class Witnesses(Project):
    def setUp(self):
        super().setUp()
        self.weights = self.file("model.gguf", "weights")

    def test_each_missing_piece_is_named(self):
        always = {"gate.run", "gate.exit-status", "gate.commit"}
        self.assertEqual(set(self.failures(gate="unit")), always)
        self.assertEqual(set(self.failures(gate=ALL)), always | PIECES)
        self.file("bin/nvidia-smi", SMI.replace("H100 80GB HBM3", "L4").replace("580.", "535."))
        self.file("stray.c", "")
        self.gate("--model", "test.sh", command=("false",), exit=1)
        self.assertEqual(set(self.failures(gate=ALL)), PIECES | {"gate.exit-status", "gate.clean-tree"})

    def test_a_whole_gate_holds_with_its_fail_first_run_and_its_controls(self):
        red = self.gate("--fail-first", "--model", self.weights, env={"STATUS": 1}, exit=1)
        self.assertIn("but with --fail-first", self.failures(gate="unit")["gate.run"])
        fixed = self.commit("fix.c", "")
        green = self.gate("--model", self.weights)
        controls = [{"drop": "gate-run"}, {"drop": red["id"]}, {"changed": "fix.c"}, {"at": "2020-01-01"}]
        gate = self.tried(gate=ALL, controls=controls)[0]["gate"]
        self.assertEqual(
            [gate[key] for key in ("run", "fail_first", "commit", "commit_is")], [green["id"], red["id"], fixed, "same"]
        )
        self.assertEqual(self.json("witness", "suite.json")["basis"]["records"]["count"], 2)
        self.file("model.gguf", "weighty")
        self.assertEqual(list(self.failures(gate=ALL)), ["gate.model"])

    def test_only_an_earlier_failure_of_the_same_test_is_a_fail_first_run(self):
        self.file("undone.c", "")
        self.gate("--fail-first")
        self.gate(env={"STATUS": 1}, exit=1)
        self.gate("--fail-first", env={"STATUS": 127}, exit=127)
        self.gate("--fail-first", command=("false",), exit=1)
        os.remove(self.home / "undone.c")
        self.gate()
        self.file("undone.c", "")
        self.gate("--fail-first", env={"STATUS": 1}, exit=1)
        os.remove(self.home / "undone.c")
        demand = {"name": "unit", "fail_first": True}
        self.assertEqual(list(self.failures(gate=demand)), ["gate.fail-first"])
        self.gate()
        self.tried(gate=demand)

    def test_an_ancestors_run_is_its_own_and_counts_only_as_far_as_the_policy_says(self):
        self.gate()
        self.commit("docs/deep/a.txt", "")
        self.commit("README.md", "")
        self.assertIn("changed: README.md, docs/deep/a.txt", self.failures(gate="unit")["gate.commit"])
        self.file("loadline.yaml", {"gates": {"may_differ": ["docs/", "*.md"]}})
        text = self.run_program("witness", self.suite({"gate": "unit"}), exit=0).stdout
        self.assertIn(f"of the ancestor {self.first[:7]} exited with status 0; changed since: README.md, docs/", text)
        controls = ({"changed": "docs.c"}, {"changed": "docs/b"})
        self.assertEqual(self.outcomes(*controls, gate="unit", exit=CONTROL_FAILED), ["red", "stayed-green"])
        self.git("mv", "test.sh", "docs/test.sh")
        self.assertRegex(self.failures(gate="unit")["gate.commit"], "changed: test.sh$")
        self.git("commit", "-qm", "move")
        self.assertRegex(self.failures(gate="unit")["gate.commit"], "changed: test.sh$")
        self.file("loadline.yaml", "gates:\n  may_difer: [docs]")
        self.fails("witness", "suite.json", saying="line 2: unknown key 'may_difer'")

    def test_a_descendants_run_does_not_count(self):
        self.file("loadline.yaml", {"gates": {"may_differ": ["*"]}})
        self.commit("later.c", "")
        self.gate()
        self.git("checkout", "-q", self.first)
        self.assertIn("is no ancestor", self.failures(gate="unit")["gate.commit"])

    def test_output_is_found_as_whole_words(self):
        self.gate(command=("printf", r"\033[32m3 passed\033[0m, 10 failed\nPASS: parity\n"))
        self.tried(gate={"name": "unit", "output": "3 passed"})
        for words, saying in (("0 failed", "lacks"), ("10 fail", "lacks"), ("PASS: parity", "looks like a secret")):
            self.assertIn(saying, self.failures(gate={"name": "unit", "output": words})["gate.output"])

    def test_the_same_command_in_another_folder_is_another_test(self):
        self.commit("sub/test.sh", "true")
        command = [BIN / "loadline", "gate", "--name", "unit", "--", *TEST]
        env = {name: str(value) for name, value in self.env.items()}
        subprocess.run(command, cwd=self.home / "sub", env=env, check=True, capture_output=True)
        demand = {"name": "unit", "command": TEST}
        self.assertIn("it ran in sub", self.failures(gate=demand)["gate.folder"])
        self.assertIn("expected .", self.failures(gate={"name": "unit", "folder": "."})["gate.folder"])
        self.tried(gate=demand | {"folder": "sub"})
        self.file("sub/suite.json", {"witnesses": [{"gate": demand}]})
        self.file("conftest.py", "")
        self.assertIn("untracked here: conftest.py", self.run_program("witness", "sub/suite.json", exit=0).stdout)

    def test_a_later_time_out_needs_another_pass(self):
        self.gate()
        hung = self.gate("--timeout", "1s", command=("sleep", "30"), exit=124)["id"]
        self.assertIn(f"{hung[:12]} timed out", self.failures(gate="unit")["gate.agreement"])
        self.gate()
        self.tried(gate="unit")

    def test_a_pass_does_not_outvote_a_failure_of_the_same_code(self):
        self.gate(env={"STATUS": 143}, exit=143)
        self.gate()
        self.tried(gate="unit")
        flake = self.gate(env={"STATUS": 1}, exit=1)["id"]
        self.gate()
        self.assertIn(flake[:12], self.failures(gate="unit")["gate.agreement"])
        self.json("retract", flake)
        self.tried(gate="unit")

    def test_a_failed_run_of_this_commit_is_shown_with_its_log_as_text(self):
        self.gate()
        self.commit("test.sh", r"seq 30; printf '::error::<x> \377\033[1m\r::y\n'; exit 2")
        subprocess.run(
            [BIN / "loadline", "gate", "--name", "unit", "--", *TEST], cwd=self.home, env=self.env, capture_output=True
        )
        self.assertEqual(self.failures(gate="unit"), {"gate.exit-status": "it exited with status 2"})

        def report(form):
            return self.run_program("witness", "suite.json", "--format", form, exit=WITNESS_FAILED).stdout

        self.assertIn("| 30\n          | ::error::<x> \\u00ff\\u001b[1m\n          | ::y\n", report("text"))
        self.assertIn("| ::error::<x> \\u00ff\\u001b[1m\n", xml.fromstring(report("junit")).find(".//failure").text)
        self.assertEqual(len(report("github").splitlines()), 2)

    def test_a_bundle_counts_on_a_fresh_runner_from_a_trusted_key_alone(self):
        (self.home / "evidence").mkdir()
        for _ in range(2):
            self.assertEqual(self.gate("--out", "evidence/unit.intoto.jsonl")["source"]["dirty"], [])
        bundle = (self.home / "evidence/unit.intoto.jsonl").read_text().splitlines()
        shutil.rmtree(self.home / ".config")
        self.assertIn("2 untrusted", self.failures(gate="unit")["gate.run"])
        key = next(json.loads(line)["public_key"] for line in bundle if "public_key" in line)
        self.file("loadline.yaml", {"keys": [{"name": "runner", "roles": ["author"], "public_key": key}]})
        self.tried("--evidence", "evidence", gate={"name": "unit", "output": "3 passed"})
        self.file("evidence/unit.intoto.jsonl", "".join(f"{line}\n" for line in bundle if '"carrier"' not in line))
        self.assertEqual(list(self.failures("--evidence", "evidence", gate="unit")), ["gate.output"])

    def test_a_failure_that_the_index_hides_is_found_by_the_audit(self):
        hidden = self.gate(env={"STATUS": 1}, exit=1)["id"]
        self.gate()
        with sqlite3.connect(self.home / "ledger/ledger.sqlite") as ledger:
            self.assertTrue(ledger.execute("DELETE FROM topics WHERE record = ?", [hidden]).rowcount)
        self.fails("witness", self.suite({"gate": "unit"}), saying="nothing passes on a damaged ledger")
