"""Records from hosts whose clocks are wrong."""

import json

from harness import codes
from mock_hub import MockHub
from team import TOOLS, TeamCase
from test_add_runtime import RuntimeCase, image
from test_admission import H100
from test_gate import Project
from test_policy import LATER, PolicyCase

MINUTE, YEAR = 60, 365 * 86400
OLD, NEW = "a1" * 32, "e5" * 32


def clock(case, seconds):
    """The environment in which the time of day is off by so much."""
    options = case.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0"
    return {"LD_PRELOAD": TOOLS / "libfaults.so", "CLOCK_OFFSET": seconds, "ASAN_OPTIONS": options}


class Names(RuntimeCase):
    def adding(self, digest):
        return "add", "runtime", self.file("inspect.json", [image(digest)])

    def test_a_tag_that_a_slow_clock_cannot_move_is_an_error(self):
        self.json(*self.adding(NEW), env=clock(self, -60 * MINUTE))
        self.json(*self.adding(OLD))
        before = self.records()
        for digest in (NEW, "f6" * 32):  # by that clock, the first is what the tag means already
            errors = self.fails(*self.adding(digest), env=clock(self, -5 * MINUTE), saying="'serve:1' cannot take")
        self.assertEqual(self.records(), before)
        self.json(*self.adding(OLD), env=clock(self, -5 * MINUTE))
        self.json("retract", errors.split("retract ")[1][:12])
        self.json(*self.adding(NEW), env=clock(self, -4 * MINUTE))
        self.assertEqual(self.meaning("serve:1")["image_config"], NEW)

    def test_so_is_a_checkpoints_name(self):
        self.json("census", self.model(), "--name", "chat")
        naming = "census", self.model("other", layers=1), "--name", "chat"
        self.fails(*naming, env=clock(self, -5 * MINUTE), saying="'chat' cannot take its new meaning")

    def test_a_hub_branch_is_still_judged_as_the_hub_has_it(self):
        hub = MockHub(self)
        hub.publish(self.model())
        self.json("census", "org/tiny")
        commit = hub.publish(self.model("other", layers=1))
        done = self.run_program("census", "org/tiny", "--json", env=clock(self, -5 * MINUTE), exit=0)
        self.assertEqual(json.loads(done.stdout)["revision"], commit)
        self.assertIn("'org/tiny@main' cannot take its new meaning", done.stderr)

    def test_a_name_that_a_fast_clock_moved_is_warned_of(self):
        asking = "chat", "--on", "h100", "--runtime", "serve:1"
        for digest, layers, env in ((OLD, 1, {}), (NEW, 2, clock(self, YEAR))):
            self.json(*self.adding(digest), env=env)
            self.json("census", self.model(digest, layers=layers), "--name", "chat", env=env)
        self.assertEqual(codes(self.check(*asking)["warnings"]).count("name-changes-later"), 2)
        self.assertNotIn("name-changes-later", codes(self.check(*asking, env=clock(self, 2 * YEAR))["warnings"]))


class Arrivals(PolicyCase):
    def arrive(self, when, driver):
        gpus = [H100 | {"uuid": "GPU-0"}]
        path = self.bundle("device", "loadline-probe", name="box", gpus=gpus, driver=driver, observed_at=when)
        self.trust("probe")
        return self.run_program("import", path, exit=0).stderr

    def test_import_says_when_a_hosts_record_changes_nothing(self):
        self.assertEqual(self.arrive("2026-01-01T12:00:00Z", "570.1"), "")
        self.assertEqual(self.arrive("2026-01-01T11:50:00Z", "570.1"), "")
        self.assertRegex(self.arrive("2026-01-01T11:55:00Z", "470.1"), "does not change what 'box' means.*retract")
        self.assertRegex(self.arrive("2126-01-01T00:00:00Z", "470.1"), "'box' means.*ahead of this machine's clock")
        self.assertEqual(self.arrive("2026-01-01T12:05:00Z", "470.1"), "")


class Shared(TeamCase):
    def test_sync_says_when_a_tags_record_changes_nothing(self):
        ann, bob = {"LOADLINE_LEDGER": self.home / "ann"}, {"LOADLINE_LEDGER": self.home / "bob"}
        self.json("add", "runtime", self.file("old.json", [image(OLD)]), env=ann)
        self.json("add", "runtime", self.file("new.json", [image(NEW)]), env=bob | clock(self, -5 * MINUTE))
        self.sync(bob)
        self.assertIn("does not change what 'serve:1' means", self.run_program("sync", self.remote, env=ann).stderr)
        self.assertEqual(self.run_program("sync", self.remote, env=self.person("new"), exit=0).stderr, "")

    def test_a_head_from_the_future_meets_no_age_and_the_next_sync_mends_it(self):
        writer = self.person("writer")
        key = self.json("key", "new", env=writer)["keys"][0]["public_key"]
        keys = [*self.policy["keys"], {"name": "ops", "roles": ["author"], "public_key": key}]
        self.file("loadline.yaml", {"keys": keys, "require": {"writers": [{"key": "ops", "head_age": "1h"}]}})
        for offset, owed in ((10 * YEAR, True), (0, False)):
            self.sync(writer | clock(self, offset))
            self.sync({}, "--pull")
            texts = {each["code"]: each["text"] for each in self.check(self.model(), "--on", "h100")["obligations"]}
            self.assertEqual("in the future" in texts.get("writer:ops", ""), owed)
            self.assertEqual("writer:ops" in texts, owed)


class Launches(PolicyCase):
    def owed(self, age):
        self.require(evidence_age=age)
        return [each["text"] for each in self.ask("--at", LATER)["obligations"]]

    def test_one_from_the_future_meets_no_age_and_hides_no_other(self):
        self.launch(observed_at="2036-01-01T00:00:00Z")
        self.assertRegex(self.owed("90d")[0], "dated 2036-01-01.*in the future")
        self.launch()
        self.assertEqual(self.owed("90d"), [])
        self.assertRegex(self.owed("30d")[0], "the last was at 2026-01-01")

    def test_a_few_minutes_of_skew_are_allowed(self):
        self.launch(observed_at=f"{LATER}T00:16:00Z")
        self.assertEqual(len(self.owed("1h")), 1)
        self.launch(observed_at=f"{LATER}T00:14:00Z")
        self.assertEqual(self.owed("1h"), [])

    def test_a_recent_launch_of_another_subject_is_no_help(self):
        self.launch()
        self.launch(observed_at=f"{LATER}T00:00:00Z", flags=["enforce-eager=true"])
        self.assertEqual(len(self.owed("30d")), 1)


class Gates(Project):
    def test_a_pass_from_the_future_does_not_count_and_a_failure_does(self):
        self.gate(env=clock(self, 10 * YEAR))
        self.assertIn("dated in the future", json.dumps(self.tried(gate="unit", exit=30)))
        self.gate(env=clock(self, 5 * MINUTE))
        self.tried(gate="unit")
        self.gate(env=clock(self, 10 * YEAR) | {"STATUS": 1}, exit=1)
        self.assertIn("gate.agreement", self.failures(gate="unit"))
