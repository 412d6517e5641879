"""Runs every command that README.md and docs/ show, and follows every link. doc_pages.py says how a page is read."""

import collections
import functools
import re
import subprocess
import unittest
from pathlib import Path

import doc_scenes
from doc_pages import NEEDS, PAGES, Page, first_missing
from harness import BIN, EXIT, ROOT
from probing import needs_kernels

PROGRAM = re.compile(r"(?<![\w/.-])(loadline(?:-probe|-load)?|\./dev run) +([^|;&<>)]*)")
# A command that needs one of these still runs, on a stand-in for it. Only its output is not compared.
STOOD_IN = ("a GPU", "vLLM")
# It waits for the other hosts until it is stopped; test_launch.py does that.
ENDLESS = "--headless"
RUN_BY_CI = re.findall(r"\./dev \w+", (ROOT / ".ci/run").read_text())
FOLDERS = "|".join(
    re.escape(path.name) for path in ROOT.iterdir() if path.is_dir() and path.name not in ("build", ".git")
)


@functools.cache
def help_of(program, *command):
    return subprocess.run([BIN / program, *command, "--help"], capture_output=True, text=True, check=True).stdout


@functools.cache
def commands_of(program):
    return re.findall(r"(?m)^  (\w+(?: \w+)?)  ", help_of(program))


def split_name(program, words):
    """The command that the words begin with, and the rest of them. `add` and `key` alone name a group."""
    names = {part for name in commands_of(program) for part in (name, name.split()[0])}
    length = next((length for length in (2, 1) if " ".join(words[:length]) in names), 0)
    return words[:length], words[length:]


def uses_of_ours(text):
    """(program, command, arguments) of each program of ours that is built."""
    for program, rest in PROGRAM.findall(text.replace("\\\n", " ")):
        name = "loadline" if program == "./dev run" else program
        if (BIN / name).exists():
            yield name, *split_name(name, re.sub(r'"[^"]*"', "...", rest).split())


def is_only_a_name(command):
    """As `loadline export` is in a sentence: it lacks what its usage demands, or it would measure."""
    for program, name, words in uses_of_ours(command.text):
        usage = help_of(program, *name).splitlines()[0].partition(" ".join([program, *name]))[2]
        demands = re.sub(r"\[.*?\]", "", usage).strip() or " ".join(name) not in commands_of(program)
        if program != "loadline" or (demands and all(word.startswith("--") for word in words)):
            return True
    return command.text.startswith(("loadline-probe", "loadline-load"))


def way_of(command):
    """How a command is tested."""
    ours = bool(PROGRAM.search(command.text)) or command.text.startswith("docker")
    unfilled = set(doc_scenes.PLACEHOLDER.findall(re.sub(r'"[^"]*"', "", command.text))) - set(doc_scenes.WORDS)
    if command.needs and command.needs not in STOOD_IN:
        return f"needs {command.needs}"
    if ours and (command.is_synopsis or unfilled or (command.inline and is_only_a_name(command))):
        return "held to --help"
    if command.needs in STOOD_IN and ours and ENDLESS not in command.text:
        return f"needs {command.needs}, and runs on a stand-in"
    if command.needs:
        return f"needs {command.needs}"
    return "run by .ci/run" if command.text in RUN_BY_CI else "run"


def exit_of(command):
    """What the page says; else that of the standing shown; else 0, but that `check` leaves a launch owed."""
    if command.exit is not None:
        return command.exit
    shown = command.shown[0].strip().split("   ")[0].split(":")[0].lower().replace(" ", "-") if command.shown else ""
    gates = re.search(r"(loadline|dev run) check (?!.*--(fail-on refusal|help))", command.text)
    return EXIT.get(shown, EXIT["calibration-required"]) if gates else 0


class PageCase(doc_scenes.Scene):
    def hold_to_help(self, program, name, words, placeholders):
        """A flag that the help lacks may be the engine's, which the program itself is asked about."""
        described = help_of(program, *name)
        self.assertTrue(name or not words or words[0].startswith("-") or words[0] == "COMMAND", f"no command {words}")
        words = [word.strip("[]") for word in words[: words.index("--") if "--" in words else None]]
        for word in words:
            flag = re.match(r"--[\w-]+", word)
            if flag and flag[0] != "--version" and not re.search(rf"{flag[0]}\b(?!-)", described):
                self.assertNotIn("unknown option", self.run_program(*name, flag[0], program=program).stderr)
        for before, word in zip(["", *words], words, strict=False):
            if placeholders and re.fullmatch(r"[A-Z_=]+(\.\.\.)?", word):
                takes = re.search(rf"(?m)^  {re.escape(before)} ([A-Z]\S*)", described) if before[:2] == "--" else None
                self.assertIn(word.removesuffix("..."), takes[1] if takes else described, f"{before} {word}")

    def hold_span_to_help(self, text):
        """As `key new --out FILE`, which leaves the program's name out. Some program must have it."""
        errors = []
        for program in ("loadline", "loadline-probe", "loadline-load"):
            if not (BIN / program).exists():
                return
            name, words = split_name(program, text.split())
            try:
                if name:
                    return self.hold_to_help(program, name, words, placeholders=False)
            except AssertionError as error:
                errors.append(error)
        self.assertEqual(errors, [])

    def run_command(self, command, compared):
        text = re.sub(r" \[.*?\]", "", command.text) if command.is_synopsis else command.text
        for path in re.findall(r"(?<![\w.~/:)\"'-])/[\w./-]+", text):
            outside = Path(path).parts[1] not in ("models", "opt", "dev") and Path(*Path(path).parts[:2]).exists()
            self.assertFalse(outside, f"{path} is outside the scratch folder")
        self.assertNotIn(ENDLESS, text, "it would never end")
        done = self.shell(self.prepare(text))
        self.assertEqual(done.returncode, exit_of(command), f"\n{done.stdout}")
        missing = first_missing(command.shown, done.stdout.replace(f"{self.home}/", "")) if compared else None
        self.assertIsNone(missing, f"the page shows that line, and the command prints:\n{done.stdout}")
        self.assertEqual([*self.hub.strays], [], "it tried to reach another host")

    def try_command(self, command):
        way = way_of(command)
        for program, name, words in uses_of_ours(command.text):
            self.hold_to_help(program, name, words, placeholders=way == "held to --help")
        if way == "run" or way.endswith("stand-in"):
            self.run_command(command, compared=way == "run")

    def try_page(self, page):
        self.set_scene(page)
        for command in page.commands():
            with self.subTest(f"{command.place}: {command.text.splitlines()[0]}"):
                self.try_command(command)
        for line, text in page.spans():
            if re.match(r"[a-z]+ .*--\w", text):
                with self.subTest(f"{page.name}:{line}: {text}"):
                    self.hold_span_to_help(text)


class Commands(PageCase):
    """A test for each page."""


def add_test_of(page):
    def test(self):
        self.try_page(page)

    measures = re.search(
        r"loadline-(probe|load)\b", "\n".join(each.text for each in page.commands() if not each.inline)
    )
    setattr(Commands, f"test_{Path(page.name).stem.lower()}", needs_kernels(test) if measures else test)


for each in PAGES:
    add_test_of(Page.read(each))


class Marks(unittest.TestCase):
    def test_most_commands_are_really_run(self):
        ways = collections.Counter(way_of(command) for path in PAGES for command in Page.read(path).commands())
        print("".join(f"\n{count:4} {way}" for way, count in ways.most_common()))
        self.assertGreater(ways["run"], 2 * sum(ways[f"needs {kind}"] for kind in NEEDS))

    def test_what_needs_a_gpu_says_so(self):
        """Else the stand-in driver would pass it off as a command for any machine."""
        unmarked = [
            f"{command.place}: {command.text}"
            for path in PAGES
            for command in Page.read(path).commands()
            if way_of(command) == "run"
            and re.search(r"loadline-load |loadline-probe (device(?!.*--cpu)|kernels|library)|--gpus", command.text)
        ]
        self.assertEqual(unmarked, [])


def expanded(pattern):
    """With the shell's braces."""
    found = re.search(r"\{([^{}]*)\}", pattern)
    if not found:
        return [pattern]
    return [each for part in found[1].split(",") for each in expanded(pattern.replace(found[0], part, 1))]


def broken_links(page):
    for line, target in page.links():
        name, _, anchor = target.partition("#")
        path = ((ROOT / page.name).parent / name).resolve() if name else ROOT / page.name
        if "://" not in target and not (path.exists() and (not anchor or anchor in Page.read(path).anchors())):
            yield f"{page.name}:{line}: {target}"


def missing_paths(page):
    """In spans, and in the commands that are not run. A word in capitals stands for any name."""
    texts = [(f"{page.name}:{line}", text) for line, text in page.spans()]
    for place, text in texts + [(command.place, command.text) for command in page.commands() if command.needs]:
        for named in re.findall(rf"(?:^| )((?:{FOLDERS})/[\w./*{{}},-]*)", text):
            patterns = expanded(re.sub(r"\b[A-Z]{2,}\b", "*", named).rstrip("/.,"))
            if not text.startswith("loadline") and not all(any(ROOT.glob(pattern)) for pattern in patterns):
                yield f"{place}: {named}"


class References(unittest.TestCase):
    def test_every_link_leads_to_a_file_and_a_heading(self):
        self.assertEqual([link for path in PAGES for link in broken_links(Page.read(path))], [])

    def test_every_path_in_the_repository_exists(self):
        self.assertEqual([named for path in PAGES for named in missing_paths(Page.read(path))], [])

    def test_the_readme_links_to_every_page(self):
        linked = {target.partition("#")[0] for _, target in Page.read(ROOT / "README.md").links()}
        self.assertEqual([path.name for path in PAGES[1:] if f"docs/{path.name}" not in linked], [])


class WrongPages(PageCase):
    """The checks above can fail."""

    def test_each_kind_of_wrong_command_is_caught(self):
        self.set_scene(Page("docs/wrong.md", ""))
        for block, saying in (
            ("loadline check MODEL --on 3xh100", "21 != 10"),
            ("loadline devices  # exit 3", "0 != 3"),
            ("$ loadline devices\n    h100-81gb ...", "the page shows that line"),
            ("$ loadline devices\n    Only the high end can refuse.\n    device ...", "the page shows that line"),
            ("loadline list [--sort KEY]", "unknown option"),
            ("loadline list [--kind TYPE]", "--kind TYPE"),
            ("loadline lsit  # needs the network", "no command"),
            ("loadline devices  # needs luck", "may need only"),
            ("ssh -V", "command not found"),
            ("ls /usr", "outside the scratch folder"),
        ):
            with self.subTest(block), self.assertRaisesRegex(AssertionError, re.escape(saying)):
                self.try_command(*Page("docs/wrong.md", f"Text.\n\n    {block}\n").commands())

    def test_each_kind_of_wrong_reference_is_caught(self):
        page = Page("docs/fix.md", "[a](absent.md) [b](fix.md#absent) [c](fix.md#fix) `cli/{gate,absent}/` `cli/`")
        self.assertEqual(list(broken_links(page)), ["docs/fix.md:1: absent.md", "docs/fix.md:1: fix.md#absent"])
        self.assertEqual(list(missing_paths(page)), ["docs/fix.md:1: cli/{gate,absent}/"])
