"""A policy, a bundle, a ledger or a folder that has silently changed must not turn a gate green."""

import gzip
import json
import shutil

from harness import codes
from team import TeamCase
from test_admission import OUT_OF_MEMORY, alter
from test_policy import PolicyCase


class EmptyPolicy(PolicyCase):
    def test_it_is_an_error_however_it_came_to_be_empty(self):
        for content in (
            b"",
            b"\r\n \n",
            b"# require:\n#   seal: true\n",
            b"---\n",
            b"null",
            b"\xef\xbb\xbf",
            b"\xff\xfe",
            b"keys:\n",
        ):
            with self.subTest(content):
                (self.home / "loadline.yaml").write_bytes(content)
                self.fails("check", self.folder, "--on", "h100", saying="loadline.yaml: it is empty")
        for text, saying in (("keys: []\nrequire:\n", "line 2: 'require' has no value"), ("\0" * 99, "loadline.yaml")):
            self.file("loadline.yaml", text)
            self.fails("check", self.folder, "--on", "h100", saying=saying)
        self.file("loadline.yaml", "{}")
        self.check(self.folder, "--on", "h100")

    def test_a_link_to_a_policy_that_is_gone_is_an_error(self):
        (self.home / "loadline.yaml").symlink_to("elsewhere/policy.yaml")
        self.fails("check", self.folder, "--on", "h100", saying="loadline.yaml")


class Evidence(PolicyCase):
    def setUp(self):
        super().setUp()
        self.launch()
        self.json("export", *self.subject(), "--out", "evidence/served.intoto.jsonl")
        self.launch("failed", OUT_OF_MEMORY)
        self.failure = (self.home / "in.intoto.jsonl").read_text()

    def with_file(self, name, content, exit):
        path = self.file(f"evidence/{name}", "")
        path.write_bytes(content)
        done = self.run_program("check", *self.subject("--evidence", "evidence"), exit=exit)
        path.unlink()
        return done.stderr

    def test_a_failure_is_read_under_any_name(self):
        for name in ("failure.json", "failure", "x.intoto.jsonl.txt", "a/b/failure.log", ".failure", "README.md"):
            for encoding in ("utf-8", "utf-8-sig", "utf-16"):
                with self.subTest(name=name, encoding=encoding):
                    self.assertEqual(self.with_file(name, self.failure.encode(encoding), exit=10), "")
        self.assertIn("other text in front", self.with_file("ci.log", f"Starting\n{self.failure}".encode(), exit=1))

    def test_what_is_not_read_is_named(self):
        indented = json.dumps(json.loads(self.failure.splitlines()[0]), indent=2)
        for name, content in (
            ("failure.json", indented.encode()),
            ("failure.json.gz", gzip.compress(self.failure.encode())),
            ("cut.json", self.failure[:200].encode()),
            ("empty.json", b""),
            (".old/failure.jsonl", self.failure.encode()),
        ):
            self.assertIn(f"evidence/{name.split('/')[0]} was left out", self.with_file(name, content, exit=0))

    def test_a_repositorys_own_files_are_not(self):
        for name in ("README.md", ".gitkeep"):
            self.assertEqual(self.with_file(name, b'Each line has a "payload".', exit=0), "")


class Waivers(PolicyCase):
    def waived(self, folder):
        subject = folder, "--on", "h100", "--runtime", "vllm@0.19.0"
        self.json("waive", *subject, "--obligation", "engine-serves", "--reason", "x", "--expires", "7d", "--by", "ops")
        self.run_program("check", *subject, exit=0)
        return subject

    def test_it_lapses_when_an_unsealed_folders_weights_change(self):
        subject = self.waived(self.model("unsealed"))
        alter(self.home / "unsealed")
        self.run_program("check", *subject, exit=10)

    def test_also_where_nothing_was_ever_sealed(self):
        self.env["LOADLINE_LEDGER"] = self.home / "fresh"
        self.test_it_lapses_when_an_unsealed_folders_weights_change()

    def test_and_when_an_older_folder_takes_its_place(self):
        alter(self.model("older"))
        subject = self.waived(self.model("unsealed"))
        shutil.rmtree(self.home / "unsealed")
        (self.home / "older").rename(self.home / "unsealed")
        self.run_program("check", *subject, exit=10)

    def test_one_without_stamps_holds_until_a_file_changes(self):
        """Those of 0.1.0 have none, and neither has one that is made while the folder is out of reach."""
        folder = self.model("unsealed")
        self.json("census", folder, "--name", "chat")
        folder.rename(self.home / "away")
        subject = self.waived("chat")
        (self.home / "away").rename(folder)
        self.run_program("check", *subject, exit=0)
        alter(folder)
        self.run_program("check", *subject, exit=10)


class RestoredCache(PolicyCase, TeamCase):
    """A CI runner keeps its home folder, and each job puts back the ledger that an earlier job saved."""

    def setUp(self):
        super().setUp()
        self.launch()
        self.sync({})
        self.saved = shutil.copytree(self.home / "ledger", self.home / "saved")

    def restore(self):
        shutil.rmtree(self.home / "ledger")
        shutil.copytree(self.saved, self.home / "ledger")

    def test_losing_what_a_check_derives_costs_nothing(self):
        for job in range(3):
            self.check(self.model(f"m{job}", layers=job + 3), "--on", "t4", "--record")
            self.restore()
            self.assert_admitted(self.ask())
            self.assertIn("in step", self.run_program("sync", self.remote, exit=0).stdout)
            self.assert_admitted(self.ask())
            self.json("verify")

    def test_losing_a_failure_stops_sync_until_it_is_back(self):
        self.launch("failed", OUT_OF_MEMORY, flags=["enforce-eager=true"])
        self.restore()
        self.fails("sync", self.remote, saying="was put back to an earlier state")
        self.fails("check", *self.subject(), saying="rolled back")
        self.json("import", "in.intoto.jsonl")
        self.sync({})
        self.assertEqual(codes(self.ask()["obligations"]), [])

    def test_a_loss_that_was_not_noted_is_never_taken_for_harmless(self):
        self.check(self.model("other", layers=3), "--on", "t4")
        (notes,) = (self.home / ".local/state").rglob("*.commits")
        notes.write_text(notes.read_text()[:-1])
        self.restore()
        self.fails("check", *self.subject(), saying="rolled back")
