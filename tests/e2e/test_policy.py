"""Requirements, keys, retractions, waivers, exports and decisions."""

import base64
import itertools
import json
import shutil

from harness import codes, question
from mock_hub import MockHub
from signing import message_of
from test_admission import FILES, OUT_OF_MEMORY, LaunchCase

LATER = "2026-03-01"


def kind_of(line):
    """None for a line that is no record."""
    payload = json.loads(line).get("payload")
    return payload and json.loads(base64.b64decode(payload))["predicateType"].split(":")[2]


class PolicyCase(LaunchCase):
    def require(self, keys=(), **requirements):
        roles = ["probe", "author"] if "writers" in requirements else ["probe"]
        trusted = [{"name": "other", "roles": roles, "public_key": self.public}, *keys]
        self.file("loadline.yaml", {"keys": trusted, "require": requirements})

    def own_key(self, *roles):
        return {"name": "me", "roles": roles, "public_key": self.json("key", "show")["keys"][0]["public_key"]}

    def subject(self, *more):
        return self.folder, "--on", "h100", "--runtime", FILES, *more


class Requirements(PolicyCase):
    def test_each_turns_an_admission_into_an_obligation(self):
        self.launch()
        for code, met, unmet in (
            ("evidence-age", {"evidence_age": "59d"}, {"evidence_age": "58d"}),
            ("source-standing", {"source": "claimed"}, {"source": "established"}),
            ("kv-tokens", {"kv_tokens": 90000}, {"kv_tokens": 90001}),
            ("concurrency", {"concurrency": 21}, {"concurrency": 22}),
            ("writer:other", {"writers": []}, {"writers": [{"key": "other"}]}),
        ):
            self.require(**met)
            self.assert_admitted(self.ask("--at", LATER))
            self.require(**unmet)
            row = self.ask("--at", LATER)
            self.assertEqual((row["standing"], codes(row["obligations"])), ("calibration-required", [code]))
            self.assertIn(f"{code}: the policy requires", self.run_program("check", *self.subject(), exit=10).stdout)

    def test_a_seal_is_required_of_a_hub_revision_too(self):
        self.launch()
        self.require(seal=True)
        MockHub(self).publish(self.folder)
        self.assert_admitted(self.ask(model="org/tiny"))
        self.json("retract", self.records("shard-seal")[0]["id"])
        self.assertEqual(codes(self.ask(model="org/tiny")["obligations"]), ["seal"])

    def test_age_never_lifts_a_failure(self):
        self.launch("failed", OUT_OF_MEMORY)
        self.require(evidence_age="1d")
        self.assertEqual(self.ask()["standing"], "measured-incompatible")

    def test_the_policy_beside_a_file_holds_from_another_folder(self):
        self.launch()
        self.require(kv_tokens=10**9)
        (self.home / "deploy").mkdir()
        (self.home / "loadline.yaml").rename(self.home / "deploy/loadline.yaml")
        rows = self.file(
            "deploy/rows.yaml", {"deployments": [{"model": str(self.folder), "on": "h100", "runtime": FILES}]}
        )
        self.assertEqual(codes(self.check("--file", rows)["obligations"]), ["kv-tokens"])

    def test_a_mistake_in_the_policy_is_named(self):
        for text, saying in (
            ("keys: []\n\nrequires: {}", "line 3: unknown key 'requires'"),
            ("require:\n  seal: true\n  kv_token: 5", "line 3: unknown key 'kv_token'"),
            ("keys:\n- name: a\n- name: b\n  role: [probe]", "line 4: unknown key 'role'"),
            ('{\n\t"require": {"writers": [\n\t\t{"age": 1}]}}', "line 3: unknown key 'age'"),
            ("require: {evidence_age: 90}", "needs a unit"),
            ("require: {evidence_age: 3 months}", "not a length of time"),
            ("require: {source: proven}", "established"),
            ("require:\n  seal: 1", "line 2: 'seal'"),
            ("require:\n  concurrency:", "line 2: 'concurrency' has no value"),
            ("keys:\n\n- {name: a, roles: [boss], public_key: x}", "line 3: "),
            ("require: {writers: [a]}", "write each writer as in"),
            ({"keys": [self.own_key("probe")], "require": {"writers": [{"key": "me"}]}}, "signs no log heads"),
            ("require: {writers: [{key: nobody}]}", "'nobody' is not the name"),
        ):
            self.file("loadline.yaml", text)
            self.fails("list", saying=saying)


class Keys(PolicyCase):
    def test_a_new_key_is_private_and_its_line_is_policy(self):
        line = self.run_program("key", "new", "--role", "probe", "--out", "ci.key", exit=0).stdout
        self.assertEqual((self.home / "ci.key").stat().st_mode & 0o777, 0o600)
        self.file("loadline.yaml", f"keys:\n{line}")
        self.json("list")
        self.fails("key", "new", "--out", "ci.key", saying="never overwritten")
        self.fails("key", "new", saying="--replace")
        before = self.own_key()
        self.assertNotEqual(self.json("key", "new", "--replace")["keys"][0]["public_key"], before["public_key"])
        self.assertEqual(len(list((self.home / ".config/loadline").glob("author.key*"))), 2)

    def test_a_key_can_come_from_the_environment_however_its_lines_were_kept(self):
        public = self.json("key", "new", "--out", "ci.key")["keys"][0]["public_key"]
        pem = (self.home / "ci.key").read_text()
        for number, text in enumerate(
            (pem, pem.replace("\n", " "), pem.replace("\n", "\\n"), pem.replace("\n", "\r\n"))
        ):
            env = {
                "LOADLINE_AUTHOR_KEY": text,
                "HOME": self.home / "runner",
                "LOADLINE_LEDGER": self.home / str(number),
            }
            self.json("census", self.folder, env=env)
            self.assertEqual(self.json("verify", env=env)["logs"][0]["public_key"], public)
        self.assertFalse((self.home / "runner/.config").exists())
        errors = self.fails(
            "list", env={"LOADLINE_AUTHOR_KEY": "hunter2"}, saying="LOADLINE_AUTHOR_KEY: not an Ed25519"
        )
        self.assertNotIn("hunter2", errors)


class Retractions(PolicyCase):
    def test_all_from_a_key_or_a_version(self):
        def made_by(version, context):
            producer = {"name": "loadline-load", "version": version}
            self.launch(flags=[f"block-size={context}"], producer=producer)

        def admitted():
            return [self.ask("--block-size", size)["standing"] == "admitted" for size in (16, 32)]

        made_by("0.0.8", 16)
        made_by("0.0.9", 32)
        self.assertEqual(self.json("retract", "--producer", "loadline-probe@0.0.8")["records"], 0)
        self.assertEqual(admitted(), [True, True])
        self.assertEqual(self.json("retract", "--producer", "loadline-load@0.0.8")["records"], 1)
        self.assertEqual(admitted(), [False, True])
        self.json("retract", "--key", "other", "--reason", "leaked")
        made_by("0.0.9", 16)
        self.assertEqual(admitted(), [False, False])

    def test_it_takes_the_signer_or_a_maintainer(self):
        launch = self.launch()
        self.require([self.own_key("author")])
        for words in ([launch], ["--key", "other"]):
            self.fails("retract", *words, saying="no maintainer role")
        self.json("retract", self.records("shard-seal")[0]["id"])
        self.json("seal", self.folder)
        self.require([self.own_key("author", "maintainer")])
        self.json("retract", launch)
        self.assertNotEqual(self.ask()["standing"], "admitted")
        self.require([self.own_key("author")])
        self.assertEqual(self.ask()["launches"][0]["id"], launch)
        self.assertIn("retraction-ignored", codes(self.ask()["warnings"]))

    def test_what_counts_only_for_its_author_says_so(self):
        failure = self.launch("failed", OUT_OF_MEMORY)
        self.launch()
        self.assertIn("counts for nobody else", self.run_program("retract", failure, exit=0).stderr)
        self.assertIn("unlisted-key", codes(self.ask()["warnings"]))
        self.require([self.own_key("author", "maintainer")])
        self.assertNotIn("unlisted-key", codes(self.ask()["warnings"]))

    def test_signing_anothers_record_gives_no_right_to_retract_it(self):
        failure = self.launch("failed", OUT_OF_MEMORY)
        envelope, probe = self.json("show", failure, "--envelope"), self.public
        retraction = self.bundle("retraction", "loadline", key="second.key", subject=failure).read_text()
        second, self.public = {"name": "second", "public_key": self.public}, probe
        (self.home / "message").write_bytes(message_of(base64.b64decode(envelope["payload"])))
        signature = self.openssl("pkeyutl", "-sign", "-rawin", "-inkey", "second.key", "-in", "message")
        envelope["signatures"].append({"sig": base64.b64encode(signature).decode()})
        for role in ("author", "probe"):
            self.require([second | {"roles": [role]}, self.own_key("author")])
            self.json("import", self.file("both.jsonl", f"{json.dumps(envelope)}\n{retraction}"))
            self.assertEqual(self.ask()["standing"], "measured-incompatible")
        self.fails(
            "retract",
            failure,
            env={"LOADLINE_PROBE_KEY": (self.home / "second.key").read_text()},
            saying="signed it too",
        )
        self.json("retract", failure, env={"LOADLINE_PROBE_KEY": (self.home / "other.key").read_text()})
        self.assertEqual(self.ask()["standing"], "modeling-required")

    def test_the_same_retraction_by_a_lesser_key_does_not_stand_in(self):
        self.launch(producer={"name": "loadline-load", "version": "0.0.8"})
        lesser = {"HOME": self.home / "lesser", "LOADLINE_LEDGER": self.home / "ledger"}
        key = self.json("key", "new", env=lesser)["keys"][0]["public_key"]
        self.require([{"name": "lesser", "roles": ["author"], "public_key": key}])
        for env, standing in ((lesser, "admitted"), ({}, "modeling-required")):
            self.json("retract", "--producer", "loadline-load@0.0.8", env=env)
            self.assertEqual(self.ask()["standing"], standing)

    def test_a_retracted_key_can_no_longer_hide_a_failure(self):
        failure = self.launch("failed", OUT_OF_MEMORY)
        probe = self.public
        path = self.bundle("retraction", "loadline", key="stolen.key", subject=failure)
        stolen, self.public = {"name": "stolen", "roles": ["maintainer"], "public_key": self.public}, probe
        self.require([stolen])
        self.json("import", path)
        self.assertEqual(self.ask()["standing"], "modeling-required")
        self.json("retract", "--key", "stolen")
        self.assertEqual(self.ask()["standing"], "measured-incompatible")


class Waivers(PolicyCase):
    def waive(self, *subject, code="engine-serves"):
        return (
            "waive",
            *subject,
            "--obligation",
            code,
            "--reason",
            "the GPU is booked",
            "--expires",
            "7d",
            "--by",
            "ops",
        )

    def test_it_turns_the_exit_green_and_never_the_standing(self):
        subject = self.folder, "--on", "h100", "--runtime", "vllm@0.19.0"
        waiver = self.json(*self.waive(*subject))["id"]
        text = self.run_program("check", *subject, "--port", "1", exit=0).stdout
        self.assertRegex(text, r"(?s)^CALIBRATION REQUIRED.*waived +engine-serves, by ops until .*the GPU is booked")
        verdict = self.json("check", *subject)
        self.assertEqual(
            (verdict["standing"], verdict["rows"][0]["obligations"][0]["waiver"]["id"]),
            ("calibration-required", waiver),
        )
        for other in (["--max-model-len", "99"], ["--at", "2099-01-01"], ["--at", LATER]):
            self.run_program("check", *subject, *other, exit=10)
        self.run_program("check", *subject[:4], "vllm@0.20.0", exit=10)
        self.run_program("check", self.folder, "--on", "h200", *subject[3:], exit=10)
        self.json("retract", waiver)
        self.run_program("check", *subject, exit=10)

    def test_it_covers_one_obligation_and_no_failure(self):
        self.launch("worker", {})
        self.require(kv_tokens=1)
        self.json(*self.waive(*self.subject()))
        self.run_program("check", *self.subject(), exit=10)
        self.json(*self.waive(*self.subject(), code="kv-tokens"))
        self.run_program("check", *self.subject(), exit=0)
        self.launch("failed", OUT_OF_MEMORY)
        self.run_program("check", *self.subject(), exit=20)
        self.launch()
        self.run_program("check", *self.subject(), exit=10)
        self.fails(*self.waive(*self.subject()), saying="retract the wrong one")

    def test_what_cannot_be_waived_and_who_cannot_waive(self):
        self.launch("worker", {})
        self.fails(*self.waive(self.folder, "--on", "3xh100"), saying="it is refused-structurally")
        self.fails(*self.waive(*self.subject(), code="seal"), saying="it still needs: engine-serves")
        self.json(*self.waive(*self.subject("--max-model-len", "9999")))
        self.run_program("check", *self.subject("--max-model-len", "9999"), exit=10)
        self.json(*self.waive(*self.subject()))
        self.require([self.own_key("author")])
        self.run_program("check", *self.subject(), exit=10)
        self.fails(*self.waive(*self.subject()), saying="takes a maintainer")


class Carrying(PolicyCase):
    def setUp(self):
        super().setUp()
        self.failure = self.launch("failed", OUT_OF_MEMORY)
        self.served = self.launch()
        self.json("retract", self.failure)
        self.unrelated = self.launch(
            folder=self.model("another", layers=3), model="/models/y", runtime={"installed_files": "1" * 64}
        )
        self.require([self.own_key("author", "maintainer")])
        self.reviewer = {"HOME": self.home / "reviewer", "LOADLINE_LEDGER": self.home / "empty"}

    def test_an_export_gives_the_same_verdict_in_an_empty_ledger_with_no_hub(self):
        MockHub(self).publish(self.folder)
        subject = "org/tiny", *self.subject("--at", "2099-01-01")[1:]
        self.run_program("export", *subject, "--out", "loadline.yaml", exit=2)
        self.json("export", *subject, "--out", "evidence/x.intoto.jsonl")
        here = self.json("check", *subject)
        offline = self.reviewer | {"HF_HUB_OFFLINE": "1"}
        fresh = self.json("check", *subject, "--evidence", "evidence", env=offline)
        self.assertFalse((self.home / "empty").exists())
        ids = [record["id"] for record in self.json("import", "evidence/x.intoto.jsonl", env=offline)["records"]]
        self.assertEqual([each in ids for each in (self.served, self.failure, self.unrelated)], [True, True, False])
        for there in (fresh, self.json("check", *subject, env=offline)):
            self.assertEqual((there["standing"], there["basis"]), ("admitted", here["basis"]))
            self.assertEqual(there["rows"][0]["kv"], here["rows"][0]["kv"])

    def test_a_job_with_no_home_judges_by_a_bundle(self):
        self.json("export", *self.subject(), "--out", "x.jsonl")
        homeless = {"HOME": "/proc/none"}
        self.run_program(
            "check", self.model("new", layers=1), "--on", "t4", "--evidence", "x.jsonl", env=homeless, exit=10
        )

    def test_any_order_of_import_gives_the_same_bytes(self):
        self.json("export", "--all", "--out", "all.jsonl")
        lines = (self.home / "all.jsonl").read_text().splitlines(keepends=True)
        late = [line for line in lines if kind_of(line) in ("engine-launch", "retraction")]
        self.assertEqual(len(late), 4)
        first = self.file("first.jsonl", "".join(line for line in lines if line not in late))
        verdicts = set()
        for number, order in enumerate(list(itertools.permutations(late))[::3]):
            env = self.reviewer | {"LOADLINE_LEDGER": self.home / f"order{number}"}
            files = [first, self.file("late.jsonl", "".join(order))]
            self.json("import", *files[:: 1 if number % 2 else -1], env=env)
            verdicts.add(self.run_program("check", *self.subject("--at", LATER, "--json"), env=env, exit=0).stdout)
        self.assertEqual(len(verdicts), 1)

    def test_one_folder_that_two_ledgers_observed_gives_the_same_bytes(self):
        second = {"LOADLINE_LEDGER": self.home / "second"}
        self.json("census", self.folder, env=second)
        for source, target in (({}, second), (second, {})):
            self.json("export", "--all", "--out", "all.jsonl", env=source)
            self.json("import", "all.jsonl", env=target)
        asking = "check", *self.subject("--at", LATER, "--json")
        self.assertEqual(
            len({self.run_program(*asking, env=env, exit=0).stdout for env in ({}, second, {}, second)}), 1
        )

    def test_a_decision_replays_after_everything_has_changed(self):
        verdict = self.json("check", *self.subject("--record", "--api-key", "hunter2hunter2"))
        decision = verdict.pop("decision")
        self.json("export", "--decision", decision, "--out", "decision.jsonl")
        self.assertNotIn("hunter2", json.dumps(self.json("show", decision)))
        self.json("retract", self.served)
        self.launch("failed", {"kind": "later"})
        self.require([self.own_key("author", "maintainer")], concurrency=99)
        shutil.rmtree(self.folder)
        self.json("import", "decision.jsonl", env=self.reviewer)
        for env, from_logs in (({}, True), (self.reviewer, False)):
            replayed = self.json("replay", decision[:12], env=env)
            self.assertEqual(
                [replayed[key] for key in ("from_logs", "same_rules", "same_policy")], [from_logs, True, False]
            )
            self.assertEqual(question(replayed["verdict"]["rows"][0], "engine-serves")["evidence"], [self.served])
            self.assertEqual(replayed["verdict"]["basis"], verdict["basis"])
        self.assertIn(self.served, self.json("replay", decision)["retracted_since"])

    def test_a_decision_is_confirmed_only_by_the_readers_own_keys(self):
        decision = self.json("check", *self.subject("--record"))["decision"]
        self.assertTrue(self.json("replay", decision)["confirmed"])
        self.require([self.own_key("author")])  # whose retraction of the failure then counts for nothing
        replayed = self.json("replay", decision, exit=10)
        self.assertEqual(replayed["under_your_keys"], ["deployment 1 was admitted and is calibration-required"])
        self.file("loadline.yaml", {"keys": [self.own_key("author", "maintainer")]})
        self.assertIn(self.served, self.json("replay", decision, exit=10)["untrusted"])
        self.assertRegex(self.run_program("replay", decision, exit=10).stdout, "^NOT CONFIRMED")

    def test_a_decision_that_its_evidence_does_not_bear_out_fails(self):
        decision = self.json("check", *self.subject("--record"))["decision"]
        self.json("export", "--decision", decision, "--out", "decision.jsonl")
        lines = (self.home / "decision.jsonl").read_text().splitlines(keepends=True)
        kept = [line for line in lines if kind_of(line) != "retraction"]
        self.json("import", self.file("part.jsonl", "".join(kept)), env=self.reviewer)
        self.fails(
            "replay", decision, env=self.reviewer, saying="deployment 1 was admitted and is calibration-required"
        )
        self.fails("replay", self.served, saying="list --kind decision")
