"""The manual pages, as groff sets them, say all that --help says."""

import contextlib
import fcntl
import os
import pty
import re
import shutil
import struct
import subprocess
import termios
import unittest

from harness import BIN, Case
from helping import PROGRAMS, commands_of, flags_of, help_of


def squeezed(text):
    return re.sub(r"[\s`]", "", text)


@unittest.skipUnless(shutil.which("groff"), "skipped: groff is absent")
class Manual(Case):
    def pages(self, program):
        self.run_program("--manual", f"man/{program}", program=program, exit=0)
        return {path.stem: path for path in (self.home / "man" / program).iterdir()}

    def render(self, page):
        done = subprocess.run(["groff", "-t", "-man", "-ww", "-Tutf8", "-P-cbou", page], capture_output=True, text=True)
        self.assertEqual((done.returncode, done.stderr), (0, ""), page.name)
        return done.stdout

    def test_each_command_has_a_page_with_every_line_of_its_help(self):
        self.assertIn("add facts", commands_of("loadline"))
        for program in PROGRAMS:
            pages = self.pages(program)
            names = {command: f"{program}-{command.replace(' ', '-')}" for command in commands_of(program)}
            self.assertEqual(set(pages), {program, *names.values()})
            overview = self.render(pages[program])
            for command, name in names.items():
                with self.subTest(name):
                    self.assertIn(f"{name}(1)", squeezed(overview))
                    text = self.render(pages[name])
                    for flag in flags_of(program, command):
                        self.assertRegex(text, rf"\n +{flag}\s")
                    for line in help_of(program, command).removeprefix("usage:").splitlines():
                        self.assertIn(squeezed(line), squeezed(text))

    def test_an_example_can_be_pasted(self):
        text = self.render(self.pages("loadline")["loadline"])
        self.assertRegex(text, r"\n +loadline check --on h100 -- vllm serve Qwen/Qwen3-32B\n")

    def test_a_folder_that_cannot_be_made_is_an_error(self):
        self.fails("--manual", self.file("taken", "") / "man", saying="taken")
        self.fails("--manual", saying="needs the folder", exit=2)


class Help(Case):
    def on_terminal(self, columns, *words):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        shown = b""
        with subprocess.Popen([BIN / "loadline", *words], stdout=theirs, env=self.env), contextlib.suppress(OSError):
            os.close(theirs)
            while part := os.read(ours, 4096):
                shown += part
        return shown.decode().replace("\r", "")

    def test_help_is_filled_to_a_narrow_terminal_and_loses_nothing(self):
        for command in ("", "check", "gate"):
            wide, narrow = help_of("loadline", command), self.on_terminal(80, *command.split(), "--help")
            self.assertEqual(narrow.split(), wide.split())
            self.assertEqual(narrow.count("\n\n"), wide.count("\n\n"))
            self.assertLessEqual(max(map(len, narrow.split("\n\n", 1)[1].splitlines())), 80)
            self.assertEqual(self.on_terminal(200, *command.split(), "--help"), wide)

    def test_help_that_names_a_page_or_an_example_says_where_they_are_installed(self):
        for program in PROGRAMS:
            for command in commands_of(program):
                text = help_of(program, command)
                self.assertEqual("share/doc/loadline" in text, "docs/" in text or "examples/" in text, command)

    def test_help_for_a_group_keeps_to_it_and_help_for_no_command_lists_all(self):
        self.assertEqual(re.findall(r"^  (\w+ \w+)", help_of("loadline", "key"), re.M), ["key new", "key show"])
        self.assertEqual(help_of("loadline", "nonsense"), help_of("loadline"))
