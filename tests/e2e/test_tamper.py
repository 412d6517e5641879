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


class Tampering(LaunchCase):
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
            (f"DELETE FROM topics WHERE record = '{record}'", f"an index row of record {short}"),
            (f"UPDATE topics SET topic = CAST('z' || topic AS BLOB) WHERE record = '{record}'", "an index row"),
            (erasing(record), "its head is signed for"),
            (
                f"UPDATE records SET number = -1 << 63 WHERE id = '{record}';"
                f"DELETE FROM topics WHERE record = '{record}'",
                "number was changed",
            ),
            ("ALTER TABLE topics RENAME TO kept; CREATE VIEW topics AS SELECT * FROM kept", "definition of topics"),
        )

    def test_a_conflict_cannot_be_hidden(self):
        self.try_each(self.hiding(self.launch("failed", OUT_OF_MEMORY)))

    def test_a_hidden_failure_passes_no_gate_on_refusals(self):
        self.json("retract", self.served)
        self.launch("worker", {})  # which keeps the runtime known
        failure = self.launch("failed", OUT_OF_MEMORY)
        self.run_program(*self.asking, "--fail-on", "refusal", exit=20)
        sql(self.ledger, f"DELETE FROM topics WHERE record = '{failure}'")
        self.fails(*self.asking, "--fail-on", "refusal", saying="not whole")

    def test_a_retraction_cannot_be_hidden(self):
        self.try_each(self.hiding(self.json("retract", self.served)["id"]))

    def test_nothing_is_admitted_beside_any_other_damage(self):
        self.run_program(*self.asking, exit=0)
        self.try_each(
            (
                (f"UPDATE records SET {flip('payload')} WHERE id = '{self.served}'", "no longer matches its id"),
                (f"UPDATE carriers SET {flip('zstd')}", "no longer matches its id"),
                ("INSERT INTO carriers VALUES ('" + "1" * 64 + "', x'00')", "is in no log"),
                (f"INSERT INTO topics VALUES (x'7a', '{self.served}')", "follow from no record"),
                ("UPDATE logs SET head = replace(head, 'time 20', 'time 21')", "not signed by the log's own key"),
                (f"UPDATE logs SET {flip('frontier')}", "frontier"),
                ("DELETE FROM logs", "a log was deleted"),
            )
        )

    def test_what_reading_the_folder_again_restores_is_named_and_then_whole(self):
        self.run_program(*self.asking, exit=0)
        for edit, saying in (
            ("DELETE FROM carriers", "was deleted"),
            ("UPDATE seen_paths SET manifest = fingerprint", "index row of the path"),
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
        self.fails("export", *self.asking[1:], "--out", "x.jsonl", saying="not whole")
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
