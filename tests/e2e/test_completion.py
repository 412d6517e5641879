"""Completion: what the programs offer, and what bash and zsh make of it."""

import shutil
import unittest

from harness import BIN, Case
from helping import PROGRAMS, commands_of, flags_of
from shells import Shell

# What is typed, and the line after a Tab.
LINES = {
    "loadline cens": "loadline census",
    "loadline add ru": "loadline add runtime",
    "loadline --ledger x help ke": "loadline --ledger x help key",
    "loadline key new --repl": "loadline key new --replace",
    "loadline check m --on gb1": "loadline check m --on gb10",
    "loadline check m --on 2x8xrtx-509": "loadline check m --on 2x8xrtx-5090",
    "loadline check m --on=4xgb1": "loadline check m --on=4xgb10",
    "loadline check --on=t4 a:b@c --max-model-l": "loadline check --on=t4 a:b@c --max-model-len",
    "loadline check m --runtime vllm@0.35": "loadline check m --runtime vllm@0.35.0",
    "loadline check -- vllm ser": "loadline check -- vllm serve",
    "loadline check -- vllm serve m --enforce-e": "loadline check -- vllm serve m --enforce-eager",
    "loadline check --file dep": r"loadline check --file deploy\ ments.yaml",
    "loadline check --file=dep": r"loadline check --file=deploy\ ments.yaml",
    "loadline check --evidence ev": "loadline check --evidence evidence/",
    "loadline census evidence/": "loadline census evidence/node.jsonl",
    "loadline check m --at dep": "loadline check m --at dep",
    "loadline gate -- setsi": "loadline gate -- setsid",
    "loadline completion z": "loadline completion zsh",
}
if "loadline-probe" in PROGRAMS:
    LINES["loadline-probe library --role op"] = "loadline-probe library --role optional"
    LINES["loadline-load la"] = "loadline-load layer"


class Offers(Case):
    def offered(self, *words, program="loadline"):
        """The candidates, or else what the shell should look for."""
        kind, *lines = self.run_program("--complete", *words, program=program, exit=0).stdout.splitlines()
        return [line.split()[0] for line in lines] if kind == "words" else kind

    def test_every_command_and_every_flag_of_the_help_is_offered(self):
        for program in PROGRAMS:
            commands = commands_of(program)
            self.assertEqual(self.offered("", program=program), list(dict.fromkeys(c.split()[0] for c in commands)))
            for command in commands:
                self.assertEqual(self.offered(*command.split(), "--", program=program), flags_of(program, command))
        self.assertEqual(self.offered("key", ""), ["new", "show"])

    def test_values_follow_the_placeholder(self):
        devices = [device["name"] for device in self.json("devices")["devices"]]
        self.assertEqual(self.offered("plan", "m", "--on", ""), devices)
        self.assertEqual(self.offered("check", "--on", ""), ["local", *devices])
        self.assertEqual(self.offered("list", "--kind", "header"), ["header-census"])
        self.assertEqual(self.offered("--ledger", ""), "folders")
        self.assertEqual(self.offered("check", "--config", ""), "files")
        self.assertEqual(self.offered("retract", "--reason", ""), [])

    def test_operands_follow_the_usage_until_there_are_enough(self):
        self.assertEqual(self.offered("check", "--on", "t4", "-tp", "2", "--enforce-eager", ""), "files")
        self.assertEqual(self.offered("sync", ""), "folders")
        self.assertEqual(self.offered("import", "a.jsonl", ""), "files")
        self.assertEqual(self.offered("replay", ""), [])
        self.assertEqual(self.offered("census", "m", ""), flags_of("loadline", "census"))

    def test_vllm_s_flags_are_offered_only_where_they_are_taken(self):
        self.assertIn("--max-model-len", self.offered("plan", "--max-"))
        self.assertEqual(self.offered("census", "--max-"), [])
        self.assertEqual(self.offered("gate", "--", "make", "--max-"), [])
        self.assertEqual(self.offered("check", "--", "vllm", "serve", "m", "--jso"), [])

    def test_no_line_is_an_error_or_makes_a_file(self):
        for words in ([], ["nonsense", ""], ["--", ""], ["-", "-"], ["check", "--=", "--on="], ["add", "x", "y", ""]):
            self.offered(*words)
        self.assertEqual(list(self.home.iterdir()), [])

    def test_the_command_prints_the_script(self):
        script = self.run_program("completion", "zsh", exit=0).stdout
        self.assertEqual(self.json("completion", "zsh"), {"shell": "zsh", "script": script})
        self.fails("completion", "fish", saying="bash, zsh", exit=2)


class Shells(Case):
    def drive(self, name):
        for path in ("deploy ments.yaml", "evidence/node.jsonl", "evening.txt"):
            self.file(path, "")
        shell = Shell(self, name, BIN, f"source <(loadline completion {name})")
        # zsh takes back the slash after a folder unless more is typed.
        completed = {line: shell.complete(line).rstrip("/") for line in LINES}
        self.assertEqual(completed, {line: whole.rstrip("/") for line, whole in LINES.items()})
        self.assertEqual(shell.complete("loadline check --on a100-"), "loadline check --on a100-")
        self.assertRegex(shell.screen, r"(?s)a100-40gb.*a100-80gb")

    def test_bash(self):
        self.drive("bash")

    @unittest.skipUnless(shutil.which("zsh"), "skipped: zsh is absent")
    def test_zsh(self):
        self.drive("zsh")
