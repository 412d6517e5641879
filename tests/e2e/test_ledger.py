"""Records in the ledger: where it is, what goes in, whose word counts, and what tampering does."""

import base64
import hashlib
import json
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from harness import Case, codes
from signing import IMAGE, SigningCase, message_of

RUNTIME = {"runtimes": [{"name": "prod", "image_config": IMAGE}]}


class LedgerCase(Case):
    def sql(self, script):
        with closing(sqlite3.connect(self.home / "ledger/ledger.sqlite")) as database:
            database.executescript(script)


class Storage(LedgerCase):
    def test_the_ledger_is_found_in_order_and_holds_no_key(self):
        unset = {"LOADLINE_LEDGER": None}
        self.json("census", self.model(), env=unset)
        self.assertEqual([path.name for path in (self.home / ".local/share/loadline").iterdir()], ["ledger.sqlite"])
        (self.home / ".loadline").mkdir()
        self.assertEqual(self.json("list", env=unset)["records"], [])
        self.assertEqual(len(self.json("--ledger", ".local/share/loadline", "list")["records"]), 2)
        self.assertEqual((self.home / ".config/loadline/author.key").stat().st_mode & 0o777, 0o600)

    def test_an_unchanged_checkpoint_adds_nothing_and_a_copy_shares_its_census(self):
        self.json("census", self.model())
        before = self.records()
        self.json("census", self.model())
        self.assertEqual(self.records(), before)
        self.json("census", self.model("copy"))
        self.assertEqual([len(self.records(kind)) for kind in ("checkpoint-manifest", "header-census")], [2, 1])

    def test_show_derives_the_census_again_when_the_files_are_gone(self):
        census = self.json("census", self.model(shards=2, experts=4), "--name", "tiny")
        shutil.rmtree(self.home / "model")
        self.assertEqual(self.json("show", census["manifest"][:8])["census"], census)
        self.assertEqual(self.json("show", census["id"])["census"]["classes"], census["classes"])
        for name in ("tiny", census["manifest"][:12]):
            self.assertEqual(self.check(name, "--on", "t4")["subject"]["checkpoint"]["layout"], census["layout"])
        self.fails("show", "ffffffff", saying="no record ffffffff")

    def test_tables_are_append_only_and_tampering_is_noticed(self):
        census = self.json("census", self.model())
        for table, column in (("records", "payload"), ("entries", "signature"), ("carriers", "zstd")):
            for statement in (f"DELETE FROM {table}", f"UPDATE {table} SET {column} = x'00'"):
                self.assertRaisesRegex(sqlite3.IntegrityError, "append-only", self.sql, statement)
        self.sql("DROP TRIGGER carriers_hold; UPDATE carriers SET zstd = x'00'")
        self.fails("show", census["id"], saying="no longer matches its id")
        self.sql("DROP TRIGGER records_hold; UPDATE records SET payload = CAST(replace(payload, '256', '128') AS BLOB)")
        self.fails("list", saying="no longer matches its id")

    def test_other_files_are_refused_and_left_alone(self):
        self.json("list")
        self.sql("PRAGMA user_version = 99")
        self.fails("list", saying="ledger format 99")
        self.sql("PRAGMA application_id = 0")
        self.fails("list", saying="not a Loadline ledger")
        path = self.file("ledger/ledger.sqlite", "notes " * 100)
        self.fails("list", saying="not a database")
        self.assertEqual(path.read_text(), "notes " * 100)

    def test_first_runs_at_once_agree_on_one_key_and_one_record(self):
        self.model()
        with ThreadPoolExecutor(6) as pool:
            ids = set(pool.map(lambda _: self.json("census", "model")["id"], range(6)))
        self.assertEqual((len(ids), [record["trusted"] for record in self.records()]), (1, [True, True]))

    def test_records_from_a_lost_key_do_not_count(self):
        self.json("add", "facts", self.file("facts.json", RUNTIME))
        shutil.rmtree(self.home / ".config")
        row = self.check(self.model(), "--on", "t4", "--runtime", "prod")
        self.assertEqual((row["standing"], codes(row["warnings"])), ("modeling-required", ["untrusted-records"]))


class Facts(LedgerCase):
    def test_yaml_and_json_say_the_same(self):
        self.assertEqual(self.json("add", "facts", self.file("facts.json", RUNTIME))["added"], 1)
        text = f"\ufeff---\r\nruntimes:\r\n- {{image_config: {IMAGE}, name: prod}}  # in use\r\n"
        (self.home / "wide.yaml").write_bytes(text.encode("utf-16-le"))
        self.assertEqual(self.json("add", "facts", "wide.yaml")["added"], 0)
        self.assertEqual(self.json("add", "facts", "-", stdin=text)["added"], 0)

    def test_a_name_means_what_the_file_now_says(self):
        for image in (IMAGE, "b" * 64, IMAGE):
            self.json("add", "facts", self.file("facts.json", {"runtimes": [{"name": "prod", "image_config": image}]}))
            row = self.check(self.model(), "--on", "t4", "--runtime", "prod")
            self.assertEqual(row["subject"]["runtime"]["digests"], {"image_config": image})

    def test_a_retraction_ends_a_conflict(self):
        facts = [{"name": "org/x", "revision": "abcdef1", "safetensors_bytes": size} for size in (10, 20)]
        wrong = self.json("add", "facts", self.file("facts.json", {"checkpoints": facts}))["records"][0]["id"]
        self.assertIsNone(self.check("org/x", "--on", "t4")["screen"])
        retraction = self.json("retract", wrong, "--reason", "mistyped")["id"]
        self.assertEqual(self.check("org/x", "--on", "t4")["screen"]["artifact_bytes_per_rank"], 20)
        self.assertEqual([record["retracted"] for record in self.records("transcription")], [True, False])
        self.fails("retract", retraction, saying="cannot be undone")

    def test_a_reported_no_is_shown_and_refuses_nothing(self):
        reading = {
            "question": "architecture-registered",
            "of": "LlamaForCausalLM",
            "answer": False,
            "image_config": IMAGE,
        }
        self.json("add", "facts", self.file("facts.json", RUNTIME | {"readings": [reading]}))
        text = self.run_program("check", self.model(), "--on", "t4", "--runtime", "prod", exit=10).stdout
        self.assertIn("denies that the runtime registers LlamaForCausalLM", text)

    def test_a_wrong_file_names_its_fault_and_stores_nothing(self):
        checkpoint = {"name": "org/x", "revision": "abcdef1"}
        for facts, saying in (
            (
                RUNTIME | {"devices": [{"device": "gb10", "capacity": "121 GiB", "strength": "measured"}]},
                "always counts as reported",
            ),
            (RUNTIME | {"devices": [{"device": "gb10", "capacity": 121}]}, "devices, item 1: 'capacity' needs a unit"),
            (RUNTIME | {"devices": [{"device": "gb11", "capacity": "1 GiB"}]}, "not in the device catalog"),
            ({"checkpoints": [checkpoint | {"kv_bytes": 1}]}, "unknown key 'kv_bytes'"),
            ({"checkpoints": [checkpoint | {"revision": "main"}]}, "not a commit id"),
            ({"checkpoints": [checkpoint | {"safetensors_bytes": -1}]}, "whole number"),
            ({"checkpoints": [checkpoint | {"classes": {"experts": 1}}]}, "unknown class 'experts'"),
            ({"runtimes": [{"name": "vllm:latest"}]}, "needs a digest"),
            ({"payloadType": "application/vnd.in-toto+json"}, "loadline import"),
            ("runtimes: []\nruntimes: []", "line 2: the key 'runtimes' is repeated"),
            ("a: [", "line 2"),
            ("a: &a [*a]", "nested too deeply"),
            ({"runtimes": RUNTIME["runtimes"] * 2}, "have one name"),
            (RUNTIME | {"source": "https://me:sesame@example.org"}, "a token or a password"),
            ({}, "no facts"),
        ):
            self.fails("add", "facts", self.file("facts.yaml", facts), saying=saying)
        self.assertEqual(self.records(), [])


class Signatures(LedgerCase, SigningCase):
    def test_openssl_verifies_our_records_and_their_ids(self):
        record = self.json("census", self.model())["id"]
        envelope = self.json("show", record, "--envelope")
        payload = base64.b64decode(envelope["payload"])
        self.assertEqual(hashlib.sha256(payload).hexdigest(), record)
        self.assertEqual(json.dumps(json.loads(payload), sort_keys=True, separators=(",", ":")).encode(), payload)
        (self.home / "message").write_bytes(message_of(payload))
        (self.home / "signature").write_bytes(base64.b64decode(envelope["signatures"][0]["sig"]))
        verify = "pkeyutl -verify -rawin -pubin -inkey .config/loadline/author.pub -in message -sigfile signature"
        self.assertIn(b"Success", self.openssl(*verify.split()))

    def test_import_prints_the_line_that_would_trust_a_key(self):
        path = self.bundle("name-binding", "loadline", name="prod", names="runtime", image_config=IMAGE)
        line = self.fails("import", path, saying="is not trusted").splitlines()[-1]
        self.assertEqual(self.records(), [])
        self.file("loadline.yaml", f"keys:\n{line}\n")
        self.assertEqual([self.json("import", path)["added"] for _ in range(2)], [1, 0])
        self.assertEqual(
            self.check(self.model(), "--on", "t4", "--runtime", "prod")["standing"], "calibration-required"
        )
        (self.home / "loadline.yaml").unlink()
        self.assertEqual(self.check("model", "--on", "t4", "--runtime", "prod")["standing"], "modeling-required")

    def test_kernel_and_kv_records_need_their_producer_and_the_probe_role(self):
        self.json("census", self.model())
        before = self.records()
        for kind, producer in (
            ("kernel-probe", "loadline-probe"),
            ("kernel-resource", "loadline-probe"),
            ("engine-launch", "loadline-load"),
        ):
            path = self.bundle(kind, producer)
            self.trust("author", "builder")
            self.fails("import", path, saying="only from a key with the probe role")
            self.trust("probe")
            self.fails("import", self.bundle(kind, "loadline"), saying=f"only {producer} may make")
            path = self.bundle(kind, producer, key=".config/loadline/author.key")
            self.fails("import", path, saying="only from a key with the probe role")
            for what in ("facts", "runtime", "smi"):
                self.run_program("add", what, path, exit=1)
        self.assertEqual(self.records(), before)

    def test_only_the_signer_or_a_maintainer_retracts(self):
        mine = self.json("census", self.model())["manifest"]
        path = self.bundle("retraction", "loadline", subject=mine)
        for roles, retracted in ((["author"], False), (["author", "maintainer"], True)):
            self.trust(*roles)
            self.json("import", path)
            self.assertEqual(self.json("show", mine)["retracted"], retracted)

    def test_a_census_that_does_not_follow_from_its_headers_is_refused(self):
        census = self.json("census", self.model())
        predicate = self.json("show", census["id"])["statement"]["predicate"]
        del predicate["producer"]
        predicate["groups"][0]["shape"][0] = "999999999"
        path = self.bundle("header-census", "loadline", subject=census["layout"], **predicate)
        self.trust("author")
        self.fails("import", path, saying="does not say what its kept headers say")

    def test_two_layouts_for_one_commit_are_a_conflict(self):
        commit = "c" * 40
        for layers in (1, 2):
            layout = self.json("census", self.model(layers=layers))["layout"]
            place = {"origin": "hub", "location": "org/x", "commit": commit, "shards": [], "damage": []}
            path = self.bundle(
                "checkpoint-manifest", "loadline", subject=layout, named=f"org/x@{commit}", layout=layout, **place
            )
            self.trust("author")
            self.json("import", path)
            row = self.check(f"org/x@{commit}", "--on", "3xt4")
            self.assertEqual(row["standing"], "refused-structurally" if layers == 1 else "calibration-required")
        self.assertEqual([row["questions"][0][key] for key in ("answer", "strength")], ["conflict", "measured"])

    def test_a_later_versions_key_in_a_record_is_passed_over(self):
        path = self.bundle("transcription", "loadline", about="runtime", fact={"image_config": IMAGE, "later": 1})
        self.trust("author")
        self.assertEqual(self.json("import", path)["added"], 1)

    def test_a_changed_payload_is_refused(self):
        path = self.bundle("future-kind", "loadline")
        self.trust("author")
        envelope = json.loads(path.read_text().splitlines()[0])
        envelope["payload"] = base64.b64encode(base64.b64decode(envelope["payload"]).replace(b"2026", b"2027")).decode()
        self.fails("import", self.file("changed.jsonl", envelope), saying="changed after signing")

    def test_an_unknown_kind_is_kept_with_every_signature_and_never_folded(self):
        for key in ("one.key", "two.key"):
            path = self.bundle("future-kind", "loadline", key=key)
            self.trust("probe")
            self.json("import", path)
        (record,) = self.records("unknown")
        self.assertEqual(
            (record["strength"], len(self.json("show", record["id"], "--envelope")["signatures"])), (None, 2)
        )
        self.assertEqual(self.json("check", self.model(), "--on", "t4", exit=10)["basis"]["records"]["count"], 2)
