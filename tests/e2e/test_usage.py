"""What must hold for every `loadline` command, and for each flag that several of them share."""

import collections
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import engine_logs
import test_h100
from harness import BIN, ROOT, Case
from team import sql
from test_add_runtime import CONFIG_ID, image

CONTRACT = ROOT / "examples/nemotron-h-loader"
SUBJECT = "model --on h100 --runtime serve:1"
# A use of each that works in the prepared folder, in an order that works. The word in <> is a file that it reads.
USES = {
    "check": f"{SUBJECT} --fail-on refusal",
    "fix": "--file <rows.yaml>",
    "explain": "--file <rows.yaml>",
    "report": "--file <rows.yaml>",
    "why": "<engine.log> --record",
    "plan": "<./model> --on h100",
    "census": "<./model>",
    "seal": "<./model>",
    "witness": "<suite.yaml>",
    "gate": "--name unit -- true",
    "devices": "",
    "add facts": "<facts.yaml>",
    "add runtime": "<image.json> --name prod",
    "add smi": "<smi.csv>",
    "add log": "<engine.log>",
    "declare": "<contract.yaml>",
    "import": "<h100.jsonl>",
    "list": "",
    "show": "{decision}",
    "export": "--all --out all.jsonl",
    "sync": "remote.git",
    "verify": "",
    "rebuild": "",
    "replay": "{decision}",
    "key new": "--role probe --replace",
    "key show": "<public.pem>",
    "resources": "sample.ptx --require 9.0",
    "pin": "sample.ptx --for 12.1 --from 9.0 --reason soon --expires 30d",
    "diff": "sample.ptx tight.ptx --for 9.0",
    "waive": f"{SUBJECT} --obligation engine-serves --reason soon --expires 7d --by me",
    "retract": "{decision}",
    "completion": "bash",
}
NEED_NO_ARGUMENT = {"explain", "devices", "list", "verify", "rebuild", "key new", "key show", "resources"}
NEED_RECORDS = {"show", "export", "verify", "rebuild", "replay", "resources", "pin", "diff", "retract"}
TAKE_A_FOLDER = {"plan", "census", "seal", "add runtime"}
WRITE_FILES = {"report": "--out", "export": "--out", "gate": "--out", "key new": "--out", "witness": "--junit"}
# One name with two meanings: plan's is a device to search on, and gate's is a file to hash.
OWN_PLACEHOLDER = {("plan", "--on"), ("gate", "--model")}
ONE_HELP = ("--at", "--evidence", "--reason", "--expires", "--env", "--assume", "--ledger", "--policy", "--json")


class UsageCase(Case):
    """The folder is prepared once, and copied for each test."""

    prepared = None

    def setUp(self):
        super().setUp()
        if not UsageCase.prepared:
            self.prepare()
            UsageCase.prepared = tempfile.TemporaryDirectory()
            shutil.copytree(self.home, UsageCase.prepared.name, dirs_exist_ok=True)
        shutil.copytree(UsageCase.prepared.name, self.home, dirs_exist_ok=True)

    def prepare(self):
        self.model()
        self.file("rows.yaml", {"deployments": [{"model": "./model", "on": "h100"}]})
        self.file("suite.yaml", {"witnesses": [{"model": "./model", "on": "3xh100", "expect": "refused-structurally"}]})
        self.file("image.json", [image()])
        self.file("smi.csv", "NVIDIA L4, 23034 MiB\n")
        self.file("engine.log", engine_logs.READY)
        shutil.copy(CONTRACT / "runtime.yaml", self.home / "facts.yaml")
        shutil.copy(CONTRACT / "contract.yaml", self.home)
        shutil.copy(test_h100.BUNDLE, self.home / "h100.jsonl")
        shutil.copy(test_h100.EXAMPLE / "loadline.yaml", self.home)
        subprocess.run(["git", "init", "--quiet", "--bare", self.home / "remote.git"], check=True)
        for words in ("add runtime image.json", "add facts facts.yaml", "import h100.jsonl"):
            self.json(*words.split())
        shutil.copy(self.home / ".config/loadline/author.pub", self.home / "public.pem")
        UsageCase.decision = self.json("check", *SUBJECT.split(), "--record", exit=10)["decision"][:8]

    def use(self, name, *more, file=None):
        """Its words, with further flags and with another file."""
        text = re.sub(r"<(.*)>", file or r"\1", USES[name]).format(decision=self.decision)
        return [*name.split(), *more, *text.split()]

    def each(self, holds, names=USES):
        for name in names:
            with self.subTest(name):
                holds(name)

    def reading(self):
        return [name for name, use in USES.items() if "<" in use]

    def error(self, *words, saying="", exit=1, **how):
        """One that is ours, and more than a word."""
        said = self.fails(*words, saying=saying, exit=exit, **how)
        self.assertRegex(said, r"(?m)^loadline: \S+ \S+")
        return said


class Help(Case):
    def flags_of(self, name):
        text = self.run_program(*name.split(), "--help", exit=0).stdout
        found = re.findall(r"(?m)^  (--[\w-]+)(?: (\S+))?(?:  +|\n {3,})(.*(?:\n {3,}.*)*)", text)
        return {flag: (placeholder, " ".join(about.split())) for flag, placeholder, about in found}

    def test_the_table_here_and_the_manual_have_every_command(self):
        names = re.findall(r"(?m)^  (\w+(?: \w+)?)  ", self.run_program("--help", exit=0).stdout)
        self.assertCountEqual(names, USES)
        page = (ROOT / "docs/commands.md").read_text()
        self.assertEqual([name for name in names if not re.search(rf"(?m)^\|.*`{name}[ `]", page)], [])

    def test_each_says_more_than_its_summary_and_makes_nothing(self):
        overview = " ".join(self.run_program("--help", exit=0).stdout.split())
        for name in USES:
            with self.subTest(name):
                done = self.run_program(*name.split(), "--help", exit=0)
                usage, about = done.stdout.split("\n\n")[:2]
                self.assertRegex(usage, rf"^usage: loadline {name}\b")
                self.assertNotIn(" ".join(about.split()), overview)
                self.assertLessEqual(max(map(len, done.stdout.splitlines())), 120)
                self.assertEqual(done.stderr, "")
        self.assertEqual(list(self.home.iterdir()), [])

    def test_a_flag_has_one_placeholder_and_a_shared_idea_one_help(self):
        placeholders, helps = collections.defaultdict(set), collections.defaultdict(set)
        for name in USES:
            for flag, (placeholder, about) in self.flags_of(name).items():
                self.assertGreaterEqual(len(about.split()), 3, f"{name} {flag}")
                helps[flag].add(about)
                if (name, flag) not in OWN_PLACEHOLDER and not placeholder.islower():
                    placeholders[flag].add(placeholder)
        self.assertEqual({flag: seen for flag, seen in placeholders.items() if len(seen) > 1}, {})
        self.assertEqual({flag: helps[flag] for flag in ONE_HELP if len(helps[flag]) != 1}, {})


class EveryCommand(UsageCase):
    def test_the_result_is_text_on_standard_output(self):
        def holds(name):
            done = self.run_program(*self.use(name), exit=0)
            self.assertRegex(done.stderr if name == "gate" else done.stdout, r"\S.*\n\Z")

        self.each(holds)

    def test_with_json_it_is_one_object(self):
        def holds(name):
            text = self.run_program(*self.use(name, "--json"), exit=0).stdout
            self.assertIsInstance(json.loads(text), dict)
            self.assertTrue(text.startswith("{\n  ") and text.endswith("}\n"), text)

        self.each(holds)

    def test_wrong_usage_points_to_its_help(self):
        def holds(name):
            pointer = f"See `loadline {name} --help`."
            self.assertIn("did you mean --json?", self.error(*self.use(name, "--jsno"), saying=pointer, exit=2))
            self.assertIn("needs a value: DIR", self.error(*name.split(), "--ledger", saying=pointer, exit=2))
            if name not in NEED_NO_ARGUMENT:
                self.error(*name.split(), saying=pointer, exit=2)
            if name not in ("import", "resources"):
                self.error(*self.use(name, "one", "two"), saying=pointer, exit=2)

        self.each(holds)

    def test_a_file_that_is_missing_empty_or_a_folder_is_named(self):
        self.file("empty", "")
        (self.home / "folder").mkdir()

        def holds(name):
            for file in ("absent", "empty", "folder"):
                self.error(*self.use(name, file=f"./{file}"), saying=file)

        self.each(holds, self.reading())

    def test_a_dash_is_standard_input(self):
        def holds(name):
            text = (self.home / re.search(r"<(.*)>", USES[name])[1]).read_text()
            self.run_program(*self.use(name, file="-"), stdin=text, exit=0)

        self.each(holds, [name for name in self.reading() if name not in TAKE_A_FOLDER - {"add runtime"}])

    def test_an_empty_ledger_says_where_to_go_on(self):
        def holds(name):
            said = self.error(*self.use(name, "--ledger", f"fresh/{name}"))
            self.assertRegex(said, r"`loadline[ -]|--ledger")

        self.each(holds, sorted(NEED_RECORDS))

    def test_no_gate_passes_on_a_ledger_that_is_not_whole(self):
        gates = [self.use(name) for name in ("check", "witness", "resources")]
        gates.append(["diff", "tight.ptx", "sample.ptx", "--for", "9.0", "--ratchet"])
        for words in gates:
            self.run_program(*words, exit=0)
        sql(self.home / "ledger", f"DELETE FROM topics WHERE record LIKE '{self.decision}%'")
        for words in gates:
            self.error(*words, saying="damaged")

    def test_a_ledger_that_is_a_file_is_named(self):
        names = [name for name in USES if name not in ("devices", "key new", "key show", "completion")]
        self.each(lambda name: self.error(*self.use(name, "--ledger", "smi.csv"), saying="smi.csv"), names)

    def test_a_result_that_cannot_be_written_is_no_success(self):
        def holds(name):
            reader, writer = os.pipe()
            os.close(reader)
            with Path("/dev/full").open("w") as full:
                for stream, codes in ((writer, (-signal.SIGPIPE, 1)), (full, (1,))):
                    command = [BIN / "loadline", *self.use(name, "--json")]
                    done = subprocess.run(command, env=self.env, cwd=self.home, stdout=stream, stderr=subprocess.PIPE)
                    self.assertIn(done.returncode, codes, done.stderr)
            os.close(writer)
            self.assertIn(b"cannot write", done.stderr)

        self.each(holds, [name for name in USES if name not in ("waive", "retract")])

    def test_a_read_only_ledger_is_read_and_never_written(self):
        """By permissions, which bind root only once it has given up overriding them."""
        before = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []
        if before and (
            not shutil.which("setpriv") or subprocess.run([*before, "true"], capture_output=True).returncode
        ):
            self.skipTest("skipped: root cannot give up its right to write")
        self.json("census", "./model")
        (self.home / "model/config.json").touch()  # as a new checkout does: the same files have to be read again
        for path in (*(self.home / "ledger").iterdir(), self.home / "ledger"):
            path.chmod(0o555)
        self.addCleanup((self.home / "ledger").chmod, 0o755)
        writing = ("why", "seal", "gate", "add runtime", "add smi", "add log", "declare", "pin", "waive", "retract")

        def holds(name):
            words = self.use(name) if name != "gate" else ["gate", "--", "touch", "ran"]
            command = [*before, BIN / "loadline", *words]
            done = subprocess.run(command, env=self.env, cwd=self.home, capture_output=True, text=True)
            self.assertEqual(done.returncode, int(name in writing), done.stderr)
            if name in writing:
                self.assertRegex(done.stderr, r"ledger.*read-?only|read-?only.*ledger")

        self.each(holds, [name for name in USES if name not in ("sync", "rebuild", "add facts", "import")])
        self.assertFalse((self.home / "ran").exists())


class SharedFlags(UsageCase):
    def writing(self, name, path):
        use = [word for word in self.use(name) if word not in ("--out", "all.jsonl", "--replace")]
        return [*name.split(), WRITE_FILES[name], path, *use[len(name.split()) :]]

    def test_a_file_to_write_gets_its_folder_and_replaces_nothing_precious(self):
        precious = ("ledger/ledger.sqlite", "loadline.yaml", ".config/loadline/author.key", "model/model.safetensors")

        def holds(name):
            self.run_program(*self.writing(name, f"new/{name}/file"), exit=0)
            self.assertGreater((self.home / "new" / name / "file").stat().st_size, 100)
            self.error(*self.writing(name, "model"), saying="model is not a plain file", exit=2)
            for path in precious:
                self.error(*self.writing(name, path), saying="is there already", exit=1 if name == "key new" else 2)

        self.each(holds, WRITE_FILES)

    def test_a_dash_is_standard_output_where_that_is_free(self):
        for name, start in (("report", "#"), ("export", "{"), ("key new", "-----BEGIN PRIVATE KEY")):
            self.assertTrue(self.run_program(*self.writing(name, "-"), exit=0).stdout.startswith(start), name)
        for name in ("gate", "witness"):
            self.error(*self.writing(name, "-"), saying="takes a plain file", exit=2)
        self.assertFalse((self.home / "-").exists())

    def test_a_piped_key_is_the_one_whose_line_is_printed(self):
        made = self.run_program("key", "new", "--out", "-", exit=0)
        self.assertIn(self.json("key", "show", "-", stdin=made.stdout)["keys"][0]["public_key"], made.stderr)
        self.error("key", "new", "--out", "x.key", "--replace", saying="only one of --out and --replace", exit=2)

    def test_a_reason_is_text_and_keeps_no_secret(self):
        token = "hf_" + "aB3" * 12

        def holds(name):
            def having(flag, value):
                words = self.use(name)
                at = words.index(flag) if flag in words else len(words)
                return [*words[:at], flag, value, *words[at + 2 :]]

            record = self.json(*having("--reason", f"see {token}"))["id"]
            self.assertRegex(self.json("show", record)["statement"]["predicate"]["reason"], r"^see hf_\[removed\]$")
            self.error(*having("--reason", os.fsdecode(b"\xff")), saying="--reason is not UTF-8", exit=2)
            if name != "retract":
                self.error(*having("--reason", " "), saying="needs --reason", exit=2)
                self.error(*having("--expires", "2001-01-01"), saying="--expires: 2001-01-01 is not", exit=2)

        self.each(holds, ("pin", "waive", "retract"))

    def test_a_timeout_is_seconds_or_a_length_of_time(self):
        def holds(name):
            for value in ("90", "2m"):
                self.run_program(*self.use(name, "--timeout", value), exit=0)
            self.error(*self.use(name, "--timeout", "soon"), saying="--timeout takes", exit=2)

        self.each(holds, ("gate", "sync"))

    def test_a_moment_is_a_date_or_a_time(self):
        def holds(name):
            self.run_program(*self.use(name, "--at", "2999-01-01T09:30:00Z"), exit=0)
            self.error(*self.use(name, "--at", "soon"), saying="--at: 'soon' is not a time", exit=2)

        self.each(holds, ("check", "explain", "report", "plan", "witness", "resources"))

    def test_evidence_serves_whatever_reads_and_makes_no_ledger(self):
        self.json("export", "--all", "--out", "evidence/all.jsonl")
        shutil.rmtree(self.home / "ledger")
        names = (
            "check",
            "explain",
            "report",
            "plan",
            "witness",
            "list",
            "show",
            "export",
            "replay",
            "resources",
            "diff",
        )
        self.each(lambda name: self.json(*self.use(name, "--evidence", "evidence")), names)
        self.assertFalse((self.home / "ledger").exists())


class Looking(UsageCase):
    def test_show_takes_a_runtime_by_digest_or_by_name(self):
        shown = self.json("show", "serve:1")
        self.assertEqual((shown["id"], shown["names"]), (f"sha256:{CONFIG_ID}", ["serve:1"]))
        self.assertIn("runtime-identity", [record["kind"] for record in shown["records"]])
        self.assertEqual(self.json("show", CONFIG_ID[:12])["id"], shown["id"])
        self.assertRegex(self.run_program("show", shown["id"], exit=0).stdout, r"names +serve:1\n +source +claimed")
        probed = self.json("show", test_h100.runtime_with("vllm/_C.abi3.so", "no")[:12])
        self.assertEqual({record["strength"] for record in probed["records"]}, {"measured"})
        self.error("show", "serve:1", "--proof", saying="is a runtime", exit=2)
        self.error("show", "serve:2", saying="No runtime or checkpoint")

    def test_show_takes_a_checkpoints_name_and_one_form(self):
        census = self.json("census", "model", "--name", "tiny")
        self.assertEqual(self.json("show", "tiny")["census"]["payload_bytes"], census["payload_bytes"])
        self.error("show", self.decision, "--proof", "--envelope", saying="only one of", exit=2)

    def test_a_list_that_is_printed_in_pieces_is_the_same_json(self):
        for words in ((), ("--kind", "decision"), ("--kind", "waiver")):
            text = self.run_program("list", "--json", *words, exit=0).stdout
            self.assertEqual(text, json.dumps(json.loads(text), indent=2) + "\n")
        self.assertEqual(len(self.records()), self.json("verify")["records"])
