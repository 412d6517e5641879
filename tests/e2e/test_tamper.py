"""Each way of editing a ledger is named by `verify`, and none makes `check` admit."""

import base64
import hashlib
import shutil
import sqlite3
from contextlib import closing

from harness import ROOT, Case
from team import sql
from test_admission import FILES, OUT_OF_MEMORY, LaunchCase


def flip(column):
    other = f"CASE WHEN substr({column}, 21, 1) = x'41' THEN 'B' ELSE 'A' END"
    return f"{column} = CAST(substr({column}, 1, 20) || {other} || substr({column}, 22) AS BLOB)"


def erasing(record):
    return "; ".join(
        f"DELETE FROM {table} WHERE {column} = '{record}'"
        for table, column in (("records", "id"), ("entries", "item"), ("topics", "record"))
    )


class TamperingCase(LaunchCase):
    def setUp(self):
        super().setUp()
        self.served = self.launch()
        self.ledger = self.home / "ledger"
        self.asking = "check", self.folder, "--on", "h100", "--runtime", FILES

    def try_each(self, edits):
        saved = shutil.copy(self.ledger / "ledger.sqlite", self.home / "saved")
        for edit, saying in edits:
            with self.subTest(edit=edit):
                sql(self.ledger, edit)
                self.fails("verify", saying=saying)
                self.assertIn(self.run_program(*self.asking).returncode, (1, 10, 11))
            shutil.copy(saved, self.ledger / "ledger.sqlite")
        self.json("verify")

    def hiding(self, record):
        short = record[:12]
        return (
            (f"UPDATE records SET {flip('payload')} WHERE id = '{record}'", f"record {short} was changed"),
            (f"DELETE FROM records WHERE id = '{record}'", f"record {short} was deleted"),
            (f"UPDATE entries SET {flip('signature')} WHERE item = '{record}'", f"about {short}, was changed"),
            (f"UPDATE entries SET payload_type = 'x' WHERE item = '{record}'", f"about {short}, was changed"),
            (f"DELETE FROM entries WHERE item = '{record}'", f"record {short} is in no log"),
            (f"DELETE FROM topics WHERE record = '{record}'", f"an index entry of record {short}"),
            (f"UPDATE topics SET topic = CAST('z' || topic AS BLOB) WHERE record = '{record}'", "an index entry"),
            (erasing(record), "its head is signed for"),
            (
                f"UPDATE records SET number = -1 << 63 WHERE id = '{record}';"
                f"DELETE FROM topics WHERE record = '{record}'",
                "number was changed",
            ),
            ("ALTER TABLE topics RENAME TO kept; CREATE VIEW topics AS SELECT * FROM kept", "definition of topics"),
        )


class Tampering(TamperingCase):
    def test_a_conflict_cannot_be_hidden(self):
        self.try_each(self.hiding(self.launch("failed", OUT_OF_MEMORY)))

    def test_a_hidden_failure_passes_no_gate_on_refusals(self):
        self.json("retract", self.served)
        self.launch("worker", {})  # which keeps the runtime known
        failure = self.launch("failed", OUT_OF_MEMORY)
        self.run_program(*self.asking, "--fail-on", "refusal", exit=20)
        sql(self.ledger, f"DELETE FROM topics WHERE record = '{failure}'")
        self.fails(*self.asking, "--fail-on", "refusal", saying="damaged")

    def test_a_retraction_cannot_be_hidden(self):
        self.try_each(self.hiding(self.json("retract", self.served)["id"]))

    def test_nothing_is_admitted_beside_any_other_damage(self):
        self.run_program(*self.asking, exit=0)
        self.try_each(
            (
                (f"UPDATE records SET {flip('payload')} WHERE id = '{self.served}'", "no longer matches its id"),
                (f"UPDATE carriers SET {flip('zstd')}", "no longer matches its id"),
                ("INSERT INTO carriers VALUES ('" + "1" * 64 + "', x'00')", "is in no log"),
                (f"INSERT INTO topics VALUES (x'7a', '{self.served}')", "belong to no record"),
                ("UPDATE logs SET head = replace(head, 'time 20', 'time 21')", "not signed by the log's own key"),
                (f"UPDATE logs SET {flip('frontier')}", "frontier"),
                ("DELETE FROM logs", "a log was deleted"),
            )
        )

    def test_what_reading_the_folder_again_restores_is_named_and_then_whole(self):
        self.run_program(*self.asking, exit=0)
        for edit, saying in (
            ("DELETE FROM carriers", "was deleted"),
            ("UPDATE seen_paths SET manifest = fingerprint", "index entry of the path"),
        ):
            sql(self.ledger, edit)
            self.fails("verify", saying=saying)
            self.run_program(*self.asking, exit=0)
            self.json("verify")

    def test_a_rollback_admits_nothing_until_its_loss_is_accepted(self):
        earlier = shutil.copy(self.ledger / "ledger.sqlite", self.home / "earlier")
        self.json("retract", self.served)
        shutil.copy(earlier, self.ledger / "ledger.sqlite")
        self.json("rebuild")
        self.fails(*self.asking, saying="rolled back")
        self.assertEqual(self.json("rebuild", "--accept-loss")["shortened_logs"], 1)
        self.run_program(*self.asking, exit=0)

    def test_an_emptied_ledger_is_a_loss_and_a_removed_one_a_fresh_start(self):
        (self.ledger / "ledger.sqlite").write_bytes(b"")
        self.fails("verify", saying="rolled back")
        shutil.rmtree(self.ledger)
        self.json("seal", self.folder)
        self.json("verify")

    def test_a_write_does_not_sign_for_damage(self):
        sql(self.ledger, erasing(self.json("retract", self.served)["id"]))
        self.json("census", self.model("more", layers=1))
        self.fails(*self.asking, saying="has lost entry")
        self.fails("rebuild", saying="corrupt beyond its indexes")

    def test_a_damaged_ledger_is_only_salvaged(self):
        failure = self.launch("failed", OUT_OF_MEMORY)
        self.file(
            "loadline.yaml",
            {
                "keys": [{"name": "other", "roles": ["probe"], "public_key": self.public}],
                "require": {"kv_tokens": 10**9},
            },
        )
        sql(self.ledger, f"DELETE FROM topics WHERE record = '{failure}'")
        self.fails("export", *self.asking[1:], "--out", "x.jsonl", saying="damaged")
        self.fails("export", "--all", "--out", "x.jsonl", saying="--salvage")
        sql(self.ledger, f"DELETE FROM carriers; UPDATE records SET {flip('payload')} WHERE id = '{self.served}'")
        self.assertEqual(self.json("export", "--salvage", "--out", "x.jsonl")["damaged"], 3)
        saved = self.json("import", "x.jsonl", "--ledger", "new")["records"]
        self.assertEqual(
            [each["id"] for each in saved if each["kind"] in ("engine-launch", "header-census")], [failure]
        )

    def test_a_forged_row_for_a_path_admits_no_other_config(self):
        def remembered():
            self.check(self.folder, "--on", "t4")
            self.check(self.folder, "--on", "t4")
            with closing(sqlite3.connect(self.ledger / "ledger.sqlite")) as database:
                return database.execute("SELECT fingerprint, manifest FROM seen_paths").fetchone()

        manifest = remembered()[1]
        config = self.folder / "config.json"
        config.write_text(config.read_text().replace("4096", "8192"))
        self.json("seal", self.model("settled"))
        self.run_program(*self.asking, exit=10)
        with closing(sqlite3.connect(self.ledger / "ledger.sqlite")) as database:
            fingerprint = database.execute(
                "SELECT fingerprint FROM seen_paths WHERE path = ?", [bytes(self.folder)]
            ).fetchone()[0]
        digest = hashlib.sha256(f"{fingerprint} {manifest} {self.folder}".encode()).hexdigest()
        sql(
            self.ledger,
            f"UPDATE seen_paths SET manifest = '{manifest}', digest = '{digest}' WHERE fingerprint = '{fingerprint}'",
        )
        self.fails(*self.asking, saying="not as the ledger's index says")

    def test_rebuild_mends_the_indexes_and_changes_no_verdict(self):
        asking = *self.asking, "--json", "--at", "2030-01-01"
        before = self.run_program(*asking, exit=0).stdout
        sql(self.ledger, f"DELETE FROM topics; UPDATE logs SET {flip('frontier')}; UPDATE seen_paths SET digest = ''")
        self.json("rebuild")
        self.json("verify")
        self.assertEqual(self.run_program(*asking, exit=0).stdout, before)
        sql(self.ledger, "DROP TABLE topics; DROP TABLE seen_heads; DROP INDEX entries_by_item")
        self.fails("verify", saying="`loadline rebuild` makes it again")
        self.json("rebuild")
        self.json("verify")
        sql(self.ledger, "DELETE FROM topics; UPDATE topics_version SET version = 0")
        self.assertEqual(self.run_program(*asking, exit=0).stdout, before)

    def test_an_inclusion_proof_and_its_head_check_out_elsewhere(self):
        proof, note = self.json("show", self.served, "--proof")["proof"].split("\n\n", 1)
        index, *sides = proof.removeprefix("c2sp.org/tlog-proof@v1\nindex ").split("\n")
        body, signature = note.split("\n\n")
        (signed,) = self.json("show", self.served, "--envelope")["signatures"]
        entry = f"record {self.served} 28 application/vnd.in-toto+json 0  ".encode() + base64.b64decode(signed["sig"])
        self.assertEqual(int(index) + 1, int(body.split("\n")[1]))
        node = hashlib.sha256(b"\0" + entry).digest()
        for side in sides:  # the last leaf has neighbours on its left alone
            node = hashlib.sha256(b"\1" + base64.b64decode(side) + node).digest()
        self.assertEqual(base64.b64encode(node).decode(), body.split("\n")[2])
        (self.home / "body").write_text(body + "\n")
        (self.home / "signature").write_bytes(base64.b64decode(signature.split()[-1])[4:])
        verify = "pkeyutl -verify -rawin -pubin -inkey .config/loadline/author.pub -in body -sigfile signature"
        self.assertIn(b"Success", self.openssl(*verify.split()))


class SavedAudit(TamperingCase):
    """A check relies on the signed page hashes that the last audit saved, and that each write keeps up to date."""

    def setUp(self):
        super().setUp()
        self.database = self.ledger / "ledger.sqlite"
        (self.hashes,) = (self.home / ".local/state/loadline").glob("*/pages")

    def edit_unannounced(self, script):
        """Puts back the header, whose count of writes gives every ordinary edit away."""
        header = self.database.read_bytes()[:100]
        sql(self.ledger, script)
        with self.database.open("r+b") as file:
            file.write(header)

    def audits(self, **how):
        """Whether a passing check reads the whole ledger, and so finds damage in a table that only `sync` uses."""
        with closing(sqlite3.connect(self.database)) as database:
            (page,) = database.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'seen_heads'").fetchone()
            (size,) = database.execute("PRAGMA page_size").fetchone()
        whole = self.database.read_bytes()
        self.database.write_bytes(whole[: (page - 1) * size] + b"\xff" + whole[(page - 1) * size + 1 :])
        code = self.run_program(*self.asking, **how).returncode
        with self.database.open("r+b") as file:
            file.seek((page - 1) * size)
            file.write(whole[(page - 1) * size :][:1])
        self.assertIn(code, (0, 1))
        return code == 1

    def assert_audits_once(self, **how):
        self.assertTrue(self.audits(**how))
        self.run_program(*self.asking, exit=0, **how)
        self.assertFalse(self.audits(**how))

    def assert_cannot_be_hidden(self, record, *flags):
        sql(self.ledger, "")  # drops the triggers, so that the edits leave the schema alone
        self.json("verify")
        code = self.run_program(*self.asking, *flags).returncode
        self.assertGreater(code, 1)
        saved = {path: path.read_bytes() for path in (self.database, self.hashes)}
        topics = f"DELETE FROM topics WHERE topic IN (SELECT topic FROM topics WHERE record = '{record}')"
        for edit in (*(edit for edit, _ in self.hiding(record)), topics):
            with self.subTest(edit=edit):
                self.edit_unannounced(edit)
                self.assertNotEqual(self.run_program(*self.asking, *flags).returncode, 0)
            for path, content in saved.items():
                path.write_bytes(content)
        self.edit_unannounced(f"DELETE FROM topics WHERE record = '{record}'")
        self.fails(*self.asking, *flags, saying="damaged")

    def test_writes_keep_it_so_that_no_check_audits(self):
        self.assertFalse(self.audits())
        self.json("census", self.model("more", layers=1))
        self.json("rebuild")
        self.assertFalse(self.audits())

    def test_a_failure_cannot_be_hidden(self):
        self.assert_cannot_be_hidden(self.launch("failed", OUT_OF_MEMORY))

    def test_a_retraction_cannot_be_hidden(self):
        self.launch("worker", {})  # which keeps the runtime known
        self.assert_cannot_be_hidden(self.json("retract", self.served)["id"])

    def test_a_new_meaning_of_a_name_cannot_be_hidden(self):
        self.json("census", self.folder, "--name", "chat")
        self.asking = "check", "chat", *self.asking[2:]
        self.run_program(*self.asking, exit=0)
        before = self.records("name-binding")
        self.json("census", self.model("other", layers=1), "--name", "chat")
        (binding,) = (each["id"] for each in self.records("name-binding") if each not in before)
        self.assert_cannot_be_hidden(binding)

    def test_the_end_of_a_waiver_cannot_be_hidden(self):
        self.asking = "check", self.folder, "--on", "2xh100", "--runtime", FILES
        terms = "--obligation", "engine-serves", "--reason", "a trial", "--expires", "7d", "--by", "ops"
        waiver = self.json("waive", *self.asking[1:], *terms)["id"]
        self.run_program(*self.asking, exit=0)
        self.assert_cannot_be_hidden(self.json("retract", waiver)["id"])

    def test_a_write_does_not_vouch_for_an_edit(self):
        self.launch("worker", {})
        retraction = self.json("retract", self.served)["id"]
        sql(self.ledger, "")
        self.json("verify")
        self.edit_unannounced(f"DELETE FROM topics WHERE record = '{retraction}'")
        self.json("census", self.model("more", layers=1))
        self.fails(*self.asking, saying="damaged")

    def test_a_planted_journal_is_not_taken_for_a_write(self):
        self.launch("worker", {})
        retraction = self.json("retract", self.served)["id"]
        whole, journal = self.database.read_bytes(), self.ledger / "ledger.sqlite-journal"
        with closing(sqlite3.connect(self.database, isolation_level=None)) as database:
            rows = database.execute("DELETE FROM topics WHERE record = ? RETURNING *", [retraction]).fetchall()
            database.executescript("PRAGMA synchronous = OFF; BEGIN")
            database.executemany("INSERT INTO topics VALUES (?, ?)", rows)
            undoing = journal.read_bytes()
        self.database.write_bytes(whole)
        journal.write_bytes(undoing)
        self.json("census", self.model("more", layers=1))
        self.fails(*self.asking, saying="an index entry")

    def test_older_hashes_vouch_for_no_rollback(self):
        earlier = {path: path.read_bytes() for path in (self.database, self.hashes)}
        self.json("retract", self.served)
        for path, content in earlier.items():
            path.write_bytes(content)
        self.fails(*self.asking, saying="rolled back")

    def test_older_pages_do_not_pass_among_newer_ones(self):
        self.launch("worker", {})
        pages, hashes = self.database.read_bytes(), self.hashes.read_bytes()
        retraction = self.json("retract", self.served)["id"]
        newer, signed = self.database.read_bytes(), self.hashes.read_bytes()
        with closing(sqlite3.connect(self.database)) as database:
            (page,) = database.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'topics'").fetchone()
        start, end = (page - 1) * 4096, page * 4096
        self.assertIn(retraction.encode(), newer[start:end])
        mixed = signed[: (page - 1) * 32] + hashes[(page - 1) * 32 : page * 32] + signed[page * 32 :]
        resealed = mixed[:4096] + hashlib.sha256(mixed[:4096]).digest() + mixed[-64:]
        for forged in (signed, hashes, mixed, resealed, resealed[:-64], b""):
            self.database.write_bytes(newer[:start] + pages[start:end] + newer[end:])
            self.hashes.write_bytes(forged)
            self.fails(*self.asking, saying="damaged")

    def test_it_is_made_again_after_another_program_wrote_or_it_was_lost(self):
        for spoil in (
            lambda: sql(self.ledger, "VACUUM"),
            self.hashes.unlink,
            lambda: self.hashes.write_bytes(self.hashes.read_bytes()[:-1]),
            lambda: self.hashes.write_bytes(bytes(32) + self.hashes.read_bytes()[32:]),
        ):
            spoil()
            self.assert_audits_once()

    def test_another_key_vouches_for_nothing(self):
        self.json("key", "new", "--out", "another.key")
        self.hashes.unlink()
        self.json("verify", env={"LOADLINE_AUTHOR_KEY": (self.home / "another.key").read_text()})
        self.assertTrue(self.hashes.exists())
        self.assert_audits_once()

    def test_without_a_state_folder_each_pass_audits(self):
        nowhere = {"XDG_STATE_HOME": self.file("plain", "")}
        self.run_program(*self.asking, exit=0, env=nowhere)
        self.assertTrue(self.audits(env=nowhere))

    def test_damage_that_verify_found_stops_every_pass(self):
        sql(self.ledger, "INSERT INTO seen_heads VALUES ('a remote', 'b', 'c')")
        self.run_program(*self.asking, exit=0)
        self.database.write_bytes(self.database.read_bytes().replace(b"a remote", b"z remote", 1))
        self.run_program(*self.asking, exit=0)
        self.fails("verify", saying="damaged")
        self.fails(*self.asking, saying="damaged")

    def test_an_export_verifies_what_it_reads(self):
        failure = self.launch("failed", OUT_OF_MEMORY)
        sql(self.ledger, "")
        self.json("verify")
        self.edit_unannounced(f"DELETE FROM records WHERE id = '{failure}'")
        self.fails("export", "--all", "--out", "x.jsonl", saying="damaged")

    def test_other_page_sizes_are_covered(self):
        for size in (1024, 16384):
            sql(self.ledger, f"PRAGMA page_size = {size}; VACUUM")
            self.json("census", self.model(f"more-{size}", layers=1))
            self.run_program(*self.asking, exit=0)
            self.json("verify")
        self.assert_cannot_be_hidden(self.launch("failed", OUT_OF_MEMORY))

    def test_a_write_ahead_log_is_refused(self):
        sql(self.ledger, "PRAGMA journal_mode = WAL")
        self.fails(*self.asking, saying="PRAGMA journal_mode = DELETE")
        sql(self.ledger, "PRAGMA journal_mode = DELETE")
        self.run_program(*self.asking, exit=0)


class Frozen(Case):
    """Each folder of tests/frozen was written by a released format, and is never written again."""

    def test_every_released_format_opens_whole(self):
        for folder in sorted((ROOT / "tests/frozen").glob("format-*")):
            copy = shutil.copytree(folder, self.home / folder.name)
            env = {"LOADLINE_LEDGER": copy, "LOADLINE_POLICY": copy / "loadline.yaml"}
            expected = [line.split() for line in (copy / "records.txt").read_text().splitlines()]
            self.assertEqual(self.json("verify", env=env)["untrusted"], 0)
            self.assertEqual([[each["id"], each["kind"]] for each in self.json("list", env=env)["records"]], expected)
            for record, _ in expected:
                self.json("show", record, env=env)
            standings = [
                self.json("replay", record, env=env)["verdict"]["standing"]
                for record, kind in expected
                if kind == "decision"
            ]
            self.assertEqual(standings, ["admitted"])
            empty = env | {"LOADLINE_LEDGER": self.home / f"{folder.name}-imported"}
            self.assertEqual(self.json("import", copy / "all.intoto.jsonl", env=empty)["added"], len(expected))
        self.assertTrue((self.home / "format-1").exists())
