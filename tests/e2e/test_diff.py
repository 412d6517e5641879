"""`diff` of standings. test_probe_resources.py has the diff of kernel scans."""

from mock_hub import MockHub
from reviewing import CONTROLS, HOSTILE, REBUILT, TAG, ReviewCase, moment
from signing import IMAGE
from test_admission import alter


class DiffCase(ReviewCase):
    def diff(self, *words):
        """The two standings, and the changes by what they are about."""
        row = self.json("diff", *words)["rows"][0]
        changes = {(change["about"], change["key"]): (change["old"], change["new"]) for change in row["changes"]}
        return (row["old"]["standing"], row["new"]["standing"]), changes


class Times(DiffCase):
    def test_each_step_of_a_history_is_told_and_nothing_is_stored(self):
        start = moment()
        self.build()
        built = moment()
        launch = self.serve(observed_at=moment())
        served = moment()
        self.build(REBUILT)
        before = self.records()

        standings, changes = self.diff("--since", start, "--until", built, *self.subject())
        self.assertEqual(standings, ("modeling-required", "calibration-required"))
        self.assertIsNone(changes["unmodeled", "runtime"][1])

        standings, changes = self.diff("--since", built, "--until", served, *self.subject())
        self.assertEqual(standings, ("calibration-required", "admitted"))
        self.assertEqual(changes["record", launch], (None, "counts [measured]"))
        self.assertEqual(changes["obligation", "engine-serves"], ("owed", None))

        standings, changes = self.diff("--since", served, *self.subject())
        self.assertEqual(standings, ("admitted", "calibration-required"))
        self.assertEqual([text[8:20] for text in changes["name", TAG]], [IMAGE[:12], REBUILT[:12]])
        self.assertRegex(" / ".join(changes["record", launch]), r"^counts .* / did not count \(other-digest\)")
        self.assertRegex(" / ".join(changes["question", "engine-serves"]), r"^yes \[measured\].* / unknown")
        self.assertNotIn(("subject", "checkpoint"), changes)
        self.assertEqual(self.records(), before)

    def test_a_retraction_counts_from_when_it_was_made(self):
        self.build()
        launch, then = self.serve(), moment()
        self.assertIn("Nothing differs.", self.run_program("diff", "--since", then, *self.subject(), exit=0).stdout)
        self.json("retract", launch, "--reason", HOSTILE)
        text = self.run_program("diff", "--since", then, *self.subject(), exit=0).stdout
        self.assertRegex(text, r"(?s)^ADMITTED -> CALIBRATION REQUIRED.*retracted by your own author key")
        self.assertNotRegex(text, CONTROLS)
        self.assertNotRegex(text, r"(?m)^ *\$ echo")

    def test_a_key_that_was_retracted_since_still_counted_then(self):
        self.build()
        launch, then = self.serve(), moment()
        self.json("retract", "--key", self.public)
        standings, changes = self.diff("--since", then, *self.subject())
        self.assertEqual(standings, ("admitted", "calibration-required"))
        self.assertIn("with all from key", changes["record", launch][1])

    def test_a_folder_is_as_it_was_recorded_and_sealed_then(self):
        self.build()
        self.serve()
        then = moment()
        moment(), moment()  # a file's clock may be a tick behind
        alter(self.folder)
        standings, changes = self.diff("--since", then, *self.subject())
        self.assertEqual(standings, ("admitted", "calibration-required"))
        self.assertIn("unknown", changes["subject", "content"][1])
        self.model(layers=3)
        standings, changes = self.diff("--since", then, *self.subject())
        self.assertEqual((standings[0], ("subject", "checkpoint") in changes), ("admitted", True))

    def test_a_branch_means_the_commit_that_it_meant_then(self):
        hub, words = MockHub(self), ["org/tiny", "--on", "2xh100", "--runtime", "vllm@0.19.0"]
        first = hub.publish(self.folder)
        self.check(*words)
        then = moment()
        second = hub.publish(self.model("odd", hidden=192, heads=3, kv_heads=3))
        standings, changes = self.diff("--since", then, *words)
        self.assertEqual(standings, ("calibration-required", "refused-structurally"))
        self.assertEqual(changes["name", "org/tiny@main"], (f"commit {first}", f"commit {second}"))
        passed = self.json("explain", *words)["rows"][0]["passed_over"]
        self.assertEqual([(entry["kind"], entry["why"]) for entry in passed], [("name-binding", "renamed")])


class Subjects(DiffCase):
    def test_other_arguments_are_laid_over_the_first(self):
        self.build()
        launch = self.serve()
        standings, changes = self.diff(*self.subject(), "--versus", "--enforce-eager --api-key s3cret --env VLLM_X=1")
        self.assertEqual(standings, ("admitted", "calibration-required"))
        self.assertEqual(
            (changes["option", "--enforce-eager"], changes["option", "VLLM_X"]), ((None, "true"), (None, "1"))
        )
        self.assertIn("other-options", changes["record", launch][1])
        self.assertNotIn("s3cret", str(changes))
        standings, changes = self.diff(*self.subject(), "--versus", "--on 3xh100 --assume=vllm@0.19.0")
        self.assertEqual((standings[1], changes["cause", "split-indivisible"][0]), ("refused-structurally", None))
        _, changes = self.diff(*self.subject(), "--versus", self.model("other", layers=3))
        self.assertIn("/other, layout", changes["subject", "checkpoint"][1])
        _, changes = self.diff(*self.subject(), "--versus", "-- vllm serve x --dtype half")
        self.assertIsNone(changes["option", "--dtype"][0])

    def test_the_rows_of_two_files_are_paired_by_name(self):
        def file(name, **rows):
            listed = [{"name": key, "on": on} for key, on in rows.items()]
            return self.file(name, {"defaults": {"model": "model", "runtime": "vllm@0.19.0"}, "deployments": listed})

        old, new = file("old.yaml", a="h100", b="2xh100", c="t4"), file("new.yaml", b="3xh100", a="h100", d="t4")
        rows = self.json("diff", "--file", old, "--versus", f"--file {new}")["rows"]
        seen = [(row["name"], row["standing_changed"], bool(row["old"]), bool(row["new"])) for row in rows]
        wanted = [("a", False, True, True), ("b", True, True, True), ("c", True, True, False), ("d", True, False, True)]
        self.assertEqual((seen, rows[0]["changes"]), (wanted, []))

    def test_the_forms_cannot_be_mixed(self):
        for words, saying in (
            (self.subject(), "something to compare with"),
            (["one"], "needs OLD NEW"),
            (["a", "b", "--since", "7d"], "for kernel scans"),
            (self.subject("--since", "7d", "--versus", "x"), "not both"),
            (self.subject("--until", "7d"), "--since TIME"),
            (self.subject("--since", "1d", "--until", "7d"), "--since is after"),
            (self.subject("--since", "lately"), "--since takes a time"),
            (self.subject("--versus", "--runtim x"), "--versus: "),
            (self.subject("--versus", "--on"), "--on needs a value"),
        ):
            self.fails("diff", *words, saying=saying, exit=2)
