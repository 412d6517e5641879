"""`explain`: from a standing down to raw bytes, and what each code means."""

import hashlib
import re
import shlex
import subprocess

from harness import BIN, ROOT, Case, codes
from reviewing import CONTROLS, HOSTILE, REBUILT, TAG, ReviewCase
from signing import IMAGE
from test_admission import H100, OTHER, OUT_OF_MEMORY, alter

STOCK = ["--runtime", "vllm@0.19.0"]


def source(*folders):
    return "\n".join(path.read_text() for folder in folders for path in (ROOT / folder).rglob("*.c"))


def tried(row):
    return {change["text"]: change["standing"] for change in row["would_change"] if change["standing"]}


class Codes(Case):
    def test_every_code_that_the_source_can_give_is_described(self):
        def table(path, name):
            body = re.search(rf"{name}\[\w*\] = \{{(.*?)\}};", (ROOT / path).read_text(), re.DOTALL)[1]
            return set(re.findall(r'"([a-z-]+)"', body))

        text = source("rules", "deploy", "core", "cli")
        warnings = dict(re.findall(r'CODE\((\w+), "(.+)"\)', (ROOT / "rules/common/warning_codes.h").read_text()))
        self.assertEqual(set(warnings) - set(re.findall(r"LL_WARN_\w+", text)), set(), "no code gives these")
        wanted = {
            "standing": table("rules/verdict.c", "standings"),
            "cause": table("rules/common/cause.c", "names"),
            "question": table("receipts/reading.c", "ll_question_names"),
            "warning": set(warnings.values()),
            "obligation": set(re.findall(r'\brequire\(\s*row,\s*arena,\s*(?:ll_format\(arena, )?"([a-z-]+)', text)),
            "rule": {f"rule-{number}" for number in range(1, 15)},
        }
        listed = self.json("explain")["codes"]
        for kind, names in wanted.items():
            described = {term["code"] for term in listed if term["kind"] == kind}
            self.assertEqual(described, names, "cli/data/glossary.txt needs an entry for each code")
        for term in listed:
            self.assertTrue(term["means"] and (term["title"] or term["rules"]), term)
            self.assertTrue(all(rule["title"] for rule in term["rules"]), term)

    def test_each_law_of_the_glossary_exists_and_its_words_are_the_engines(self):
        engine, laws = source("rules/engine"), "".join(p.read_text() for p in (ROOT / "rules/data").rglob("*.laws"))
        cited = re.findall(r"^  law (\S+) ?(.*)", (ROOT / "cli/data/glossary.txt").read_text(), re.MULTILINE)
        self.assertGreater(len(cited), 40)
        for name, words in cited:
            self.assertTrue(name == "family" or f"\nlaw {name}\n" in laws, name)
            self.assertTrue(words.startswith("@") or words in engine, words)

    def test_a_code_a_law_and_a_slip(self):
        text = self.run_program("explain", "weights-exceed-capacity", exit=0).stdout
        self.assertRegex(text, r"(?s)cause.*what to do.*rule 7 +A memory error needs proof.*memory\.budget")
        self.assertEqual(self.json("explain", "writer:ci")["kind"], "obligation")
        self.assertIn("QKVParallelLinear", self.json("explain", "split.kv-heads")["sources"][0])
        self.fails("explain", "split-indivisable", saying="try split-indivisible", exit=2)
        self.fails("explain", self.model(), saying="a model needs --on", exit=2)
        self.assertFalse((self.home / "ledger").exists())


class Trails(ReviewCase):
    def explain(self, *words):
        return self.json("explain", *(words or self.subject()))["rows"][0]

    def passed(self, row):
        return {entry["id"]: (entry["why"], entry["text"]) for entry in row["passed_over"]}

    def test_a_refusal_names_its_own_law_release_and_source(self):
        row = self.explain(self.folder, "--on", "3xh100", *STOCK)
        laws = {reason["text"]: [law["name"] for law in reason["laws"]] for reason in row["because"]}
        self.assertEqual(laws["The 4 attention heads do not divide by tp 3."], ["split.heads"])
        self.assertIn(["split.kv-heads"], laws.values())
        law = row["because"][0]["laws"][0]
        self.assertEqual((law["release"], law["checked"]), ("0.19.0", True))
        self.assertIn("vllm/config/model.py:verify_with_parallel_config", law["sources"])
        self.assertIn("For split-indivisible: use", row["would_change"][0]["text"])

    def test_a_byte_refusal_shows_the_floor_and_the_ceiling_that_check_used(self):
        words = [self.model("large", layers=8, hidden=8192, heads=64, width=65536), "--on", "t4", *STOCK]
        cause, reason = self.check(*words)["causes"][0], self.explain(*words)["because"][0]
        self.assertEqual(
            [figure["low"] for figure in reason["figures"]], [cause["floor_bytes"], cause["ceiling_bytes"]]
        )
        self.assertEqual((reason["rules"][0]["number"], reason["strength"]), (7, "cited"))
        self.assertEqual([law["name"] for law in reason["laws"]], ["memory.budget", "family.llama"])

    def test_every_printed_command_runs_and_the_raw_bytes_are_the_files_own(self):
        self.build()
        launch = self.serve()
        words = self.subject("--ledger", self.env.pop("LOADLINE_LEDGER"))
        text = self.run_program("explain", *words, exit=0).stdout
        self.assertRegex(text, rf"{launch[:12]} +engine-launch \[measured\].*\n.*2026-01-01T.*signed by other")
        self.assertRegex(text, r"name-binding \[reported\].*\n.*signed by your own author key")
        raws = []
        for command in re.findall(r"\$ (loadline show .*)", text):
            words = shlex.split(command, comments=True)
            done = subprocess.run([BIN / words[0], *words[1:]], env=self.env, capture_output=True, check=True)
            if "--carrier" in words:
                self.assertEqual(hashlib.sha256(done.stdout).hexdigest(), words[3])
                raws.append(done.stdout)
        self.assertIn((self.folder / "config.json").read_bytes(), raws)

    def test_a_rebuilt_image_shows_what_its_tag_meant_and_what_that_digest_would_get(self):
        self.build()
        launch = self.serve()
        self.assertEqual(
            tried(self.explain()), {f"If engine-launch {launch[:12]} were retracted": "calibration-required"}
        )
        self.build(REBUILT)
        row = self.explain()
        self.assertEqual((row["standing"], codes(row["because"])), ("calibration-required", ["engine-serves"]))
        self.assertEqual(self.passed(row)[launch][0], "other-digest")
        self.assertRegex(row["passed_over"][0]["text"], f"{TAG} meant runtime {IMAGE[:12]} from")
        self.assertEqual(tried(row), {f"With --runtime {IMAGE[:12]}": "admitted"})

    def test_a_contract_stays_with_the_digest_that_it_was_declared_for(self):
        self.build()
        terms = {
            "format": "safetensors",
            "architectures": ["llama"],
            "roles": {"any": ["f32"]},
            "tensors": {"a": "any"},
        }
        contract = self.json("declare", self.file("terms.yaml", terms), "--runtime", TAG)["id"]
        self.build(REBUILT)
        why = ("other-digest", f"it declares the loader of runtime {IMAGE[:12]}")
        self.assertEqual(self.passed(self.explain())[contract], why)

    def test_other_devices_options_and_files_are_each_named(self):
        self.build()
        eager, wide = self.serve(flags=["enforce-eager=true"]), self.serve(devices=[H100, H100], tp=2)
        row = self.explain()
        self.assertEqual(self.passed(row)[eager], ("other-options", "it served, but had --enforce-eager"))
        self.assertEqual(self.passed(row)[wide], ("other-device", "it served, but had tp 2"))
        alter(self.folder)
        seal = self.records("shard-seal")[0]["id"]
        self.assertIn("files have changed", self.passed(self.explain())[seal][1])

    def test_readings_that_lose_to_stronger_ones_or_stay_with_an_old_digest(self):
        reading = {"question": "architecture-registered", "of": "LlamaForCausalLM", "image_config": IMAGE}
        self.build()
        self.json("add", "facts", self.file("said.yaml", {"readings": [reading | {"answer": "yes"}]}))
        probe = self.mint("runtime-reading", "loadline-probe", form="reading", output=OTHER, answer="no", **reading)
        row = self.explain()
        self.assertEqual((row["standing"], row["because"][0]["evidence"]), ("measured-incompatible", [probe]))
        self.assertEqual(
            [(entry["kind"], entry["why"]) for entry in row["passed_over"]], [("transcription", "outranked")]
        )
        self.build(REBUILT)
        self.assertEqual(self.passed(self.explain())[probe][0], "other-digest")

    def test_a_conflict_says_what_each_retraction_would_give_and_then_who_retracted(self):
        self.build()
        good, bad = self.serve()[:12], self.serve("failed", OUT_OF_MEMORY)
        row, before = self.explain(), self.records()
        self.assertEqual(row["because"][0]["rules"][0]["number"], 9)
        outcomes = {good: "measured-incompatible", bad[:12]: "admitted"}
        self.assertEqual(tried(row), {f"If engine-launch {id} were retracted": to for id, to in outcomes.items()})
        self.explain()
        self.assertEqual(self.records(), before)
        self.json("retract", bad, "--reason", "a neighbour held the card")
        row = self.explain()
        self.assertRegex(self.passed(row)[bad][1], "^retracted by your own author key at .*: a neighbour held the card")
        self.assertEqual(tried(row)[f"Had engine-launch {bad[:12]} not been retracted"], "calibration-required")

    def test_an_unknown_key_is_told_from_one_without_the_role(self):
        self.build()
        launch = self.serve()
        self.policy("author")
        self.assertEqual(
            self.passed(self.explain())[launch], ("untrusted", "signed by other, which lacks the probe role")
        )
        (self.home / "loadline.yaml").unlink()
        row = self.explain()
        record = next(record for record in row["records"] if record["id"] == launch)
        self.assertEqual((row["standing"], record["strength"], record["signer"]), ("calibration-required", None, None))
        self.assertEqual(tried(row), {f"If engine-launch {launch[:12]} were trusted": "admitted"})

    def test_old_launches_and_waivers_are_expired(self):
        self.build()
        waiver = self.waive(self.check(*self.subject()), "the release manager", "2026-02-01T00:00:00Z")
        self.assertEqual(self.passed(self.explain())[waiver][0], "expired")
        launch = self.serve(observed_at="2099-01-01T00:00:00Z")
        self.policy("probe", require={"evidence_age": "30d"})
        row = self.explain(*self.subject("--at", "2099-01-02"))
        self.assertEqual(tried(row)["After 2099-01-31T00:00:00.000Z, with no new launch"], "calibration-required")
        row = self.explain(*self.subject("--at", "2099-03-01"))
        self.assertEqual((codes(row["because"]), self.passed(row)[launch][0]), (["evidence-age"], "expired"))

    def test_a_row_is_not_told_of_another_rows_records(self):
        self.build()
        self.json("retract", self.serve())
        rows = [{"model": str(self.folder), "runtime": TAG}, {"model": str(self.model("other", layers=3))}]
        path = self.file("rows.yaml", {"defaults": {"on": "h100"}, "deployments": rows})
        self.assertEqual([len(row["passed_over"]) for row in self.json("explain", "--file", path)["rows"]], [1, 0])

    def test_hostile_text_stays_text_in_a_terminal_and_whole_in_json(self):
        self.folder = self.model(HOSTILE.replace("/", "_"))
        self.build()
        self.json("retract", self.serve(), "--reason", HOSTILE)
        text = self.run_program("explain", *self.subject(), exit=0).stdout
        self.assertIn(r"\u009b31m\u202egnp\u000a$", text)
        self.assertNotRegex(text, r"(?m)^ *\$ echo")
        for command in ("explain", "check", "list"):
            self.assertNotRegex(
                self.run_program(command, *([] if command == "list" else self.subject())).stdout, CONTROLS
            )
        self.assertNotRegex(self.fails("explain", HOSTILE, saying="is not a known code", exit=2), CONTROLS)
        row = self.explain()
        self.assertTrue(row["passed_over"][0]["text"].endswith(HOSTILE))
        word = re.search(r"vllm serve (\$'[^']*')", row["would_change"][0]["command"])[1]
        self.assertIn(word, text)
        self.assertEqual(subprocess.check_output(["bash", "-c", f"printf %s {word}"]), bytes(self.folder))

    def test_an_engines_words_cannot_pose_as_a_command_however_they_wrap(self):
        self.build()
        detail = "x\n$ echo" + "".join(f" {'y' * length} $ echo" for length in range(80, 110))
        self.serve("failed", {"kind": "other", "detail": detail})
        for command in ("check", "explain"):
            text = self.run_program(command, *self.subject()).stdout
            self.assertEqual((text.count("echo"), re.findall(r"(?m)^ *\$ echo", text)), (31, []))
