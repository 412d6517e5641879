"""Suites of witnesses: their expectations, their controls, and each form of their report."""

import json
import sqlite3
import xml.etree.ElementTree as xml

from harness import ROOT, Case
from signing import IMAGE
from test_admission import FILES, LaunchCase

EXAMPLE = ROOT / "examples/glm-5.3-on-gb10"
WITNESS_FAILED, CONTROL_FAILED = 30, 31
ADMITTED = {"standing": "admitted"}
OWED = {"standing": "calibration-required"}


class Suites(Case):
    defaults = None

    def suite(self, *witnesses, **more):
        return self.file("suite.json", {"defaults": self.defaults, "witnesses": witnesses, **more})

    def tried(self, *flags, exit=0, stdin=None, **witness):
        return self.json("witness", self.suite(witness), *flags, exit=exit, stdin=stdin)["witnesses"]

    def failures(self, *flags, **witness):
        return {
            each["what"]: each["text"] for each in self.tried(*flags, exit=WITNESS_FAILED, **witness)[0]["failures"]
        }

    def outcomes(self, *controls, exit=0, **witness):
        return [each["outcome"] for each in self.tried(exit=exit, controls=controls, **witness)[0]["controls"]]


class FoundingCase(Case):
    def test_the_shipped_suite_holds_and_each_control_goes_red(self):
        result = self.json("witness", EXAMPLE / "witnesses.yaml")
        outcomes = [control["outcome"] for witness in result["witnesses"] for control in witness["controls"]]
        self.assertEqual((result["passed"], len(result["witnesses"]), outcomes), (True, 4, ["red"] * 18))

    def test_it_goes_red_when_a_fact_moves_by_one_byte(self):
        self.file("facts.yaml", (EXAMPLE / "facts.yaml").read_text().replace("042_096", "042_097"))
        suite = self.file("witnesses.yaml", (EXAMPLE / "witnesses.yaml").read_text())
        text = self.run_program("witness", suite, exit=WITNESS_FAILED).stdout
        self.assertIn("screen.artifact_bytes_per_rank: expected 116,205,760,524, found 116,205,760,525", text)
        self.assertIn("FAILED: 2 of 4 witnesses hold", text)

    def test_controls_write_nothing(self):
        def contents():
            with sqlite3.connect(self.home / "ledger/ledger.sqlite") as ledger:
                return list(ledger.iterdump())

        self.json("check", "--file", EXAMPLE / "deployments.yaml", exit=10)
        before = contents()
        self.json("witness", EXAMPLE / "witnesses.yaml")
        self.assertEqual(contents(), before)


class Expectations(Suites):
    def setUp(self):
        super().setUp()
        self.defaults = {"model": str(self.model()), "on": "2xh100-80gb", "runtime": "vllm@0.19.0"}

    def test_each_kind_holds_where_it_is_true(self):
        row = self.check(self.defaults["model"], "--on", "2xh100-80gb", "--runtime", "vllm@0.19.0")
        floor = row["placement"]["ranks"][1]["floor_bytes"]
        figures = {"placement.ranks.1.floor_bytes": f"{floor:,}", "subject.utilization": 0.9, "kv": None}
        figures |= {"subject.device.capability": 9.0, "screen.budget_bytes": {"at_least": "70 GiB", "at_most": 2**37}}
        answers = {"engine-serves": "unknown", "architecture-registered": {"answer": True, "strength": "cited"}}
        self.tried(expect=OWED | {"causes": [], "unmodeled": [], "answers": answers, "figures": figures})
        self.tried(
            on="3xh100", expect={"standing": ["admitted", "refused-structurally"], "causes": "split-indivisible"}
        )

    def test_each_kind_fails_by_name_where_it_is_not(self):
        answers = {"engine-serves": "yes", "expert-kernel-path": "unknown"}
        answers["architecture-registered"] = {"answer": "yes", "strength": "measured"}
        figures = {"subject.tp": 2, "subject.pp": {"at_least": 2}, "subject.dp": {"at_most": 0}, "subject.dcp": None}
        expect = OWED | {"causes": [], "warnings": ["x"], "unmodeled": ["device"], "obligations": ["y"]}
        failures = self.failures(on="3xh100", expect=expect | {"answers": answers, "figures": figures})
        self.assertEqual(
            set(failures), {*expect, *(f"answers.{q}" for q in answers), *(f"figures.{f}" for f in figures)}
        )
        self.assertIn("did not expect split-indivisible", failures["causes"])
        self.assertIn("does not apply", failures["answers.expert-kernel-path"])

    def test_a_path_that_leads_nowhere_is_never_green(self):
        paths = {"screen.budget": "has no 'budget'", "kv.bytes": "kv is null", "placement.ranks.2": "has 2 items"}
        failures = self.failures(expect={"figures": dict.fromkeys(paths)})
        for path, text in paths.items():
            self.assertIn(text, failures[f"figures.{path}"])
        self.assertIn("found null", self.failures(expect={"figures": {"kv": {"at_most": 5}}})["figures.kv"])

    def test_a_law_that_would_refuse_is_red_unless_it_is_expected(self):
        row = {"on": "3xh100", "runtime": "vllm@0.19.1.dev3"}
        self.assertIn("split-indivisible would refuse", self.failures(expect=OWED, **row)["warnings"])
        self.tried(expect=OWED | {"warnings": ["laws-advisory", "split-indivisible"]}, **row)
        self.assertIn("warnings", self.failures(expect={"causes": []}, **row))
        tagged = row | {"runtime": "vllm/vllm-openai:v0.19.0"}
        self.assertIn("warnings", self.failures(expect={"standing": "modeling-required"}, **tagged))

    def test_a_row_that_could_not_be_judged_must_be_expected(self):
        self.assertIn("h1000", self.failures(on="h1000", expect={"causes": []})["standing"])
        self.tried(on="h1000", expect={"causes": [], "unmodeled": "device"})
        self.tried("--on", "h100", on="h1000", expect={"causes": []})

    def test_rows_of_one_model_keep_their_own_overrides(self):
        def limit(tokens, **row):
            return {"expect": {"figures": {"subject.context": tokens}}, **row}

        longer = {"hf-overrides": {"max_position_embeddings": 8192}}
        self.json("witness", self.suite(limit(8192, options=longer), limit(4096), limit(8192, options=longer)))

    def test_rows_that_share_work_are_judged_as_each_is_alone(self):
        changes = [
            {"args": f"-tp {tp} -pp {pp}", "on": on} for tp, pp, on in ((2, 1, "2xt4"), (1, 2, "2xl4"), (3, 1, "4xt4"))
        ]
        changes += [{"args": "--max-model-len 8192"}, {"runtime": "vllm@0.35.0"}, {"runtime": None}, {}]
        changes += [{"args": "--max-model-len 8192", "env": "VLLM_ALLOW_LONG_MAX_MODEL_LEN=1"}]

        def rows(*chosen):
            path = self.file("rows.json", {"deployments": [self.defaults | change for change in chosen]})
            return json.loads(self.run_program("check", "--json", "--file", path).stdout)["rows"]

        self.assertEqual(rows(*changes), [rows(change)[0] for change in changes])

    def test_a_suite_that_could_not_fail_or_is_mistyped_is_an_error_with_its_line(self):
        head = "witnesses:\n  - name: a\n"
        good = head + "    expect: {causes: []}\n"
        for text, saying in (
            ("", "it is empty"),
            ("witnesses: []", "lists no witnesses"),
            ("deployments: [{}]", "a file of deployments"),
            ("witnesses: [a]", "expected a mapping"),
            (head, "line 2: witness 'a': it has no 'expect'"),
            (head + "    gate: x\n    on: t4", "it has no 'expect'"),
            (head + "    expect: {}", "line 3: witness 'a': expect: it expects nothing"),
            (head + "    expect:\n      standing:", "expected a name"),
            (
                head + "    expect:\n      causes: []\n      standng: admitted",
                "line 5: witness 'a': expect: unknown key",
            ),
            (head + "    expect: {standing: []}", "could not fail"),
            (head + "    expect: {standing: fine}", "'fine'"),
            (head + "    expect: {causes: [too-big]}", "'too-big'"),
            (head + "    expect: {answers: {}}", "at least one entry"),
            (head + "    expect: {answers: {engine-serves: maybe}}", "'maybe'"),
            (head + "    expect: {figures: {kv: {}}}", "at_least or at_most"),
            (head + "    expect: {figures: {forecast.runs: 3}}", "is an estimate"),
            (head + "    gate: {name: x, device: }", "'device' must be text"),
            (good + "    control: []", "line 4: witness 'a': unknown key 'control'"),
            (good + "    controls:\n      - name: b", "line 5: witness 'a': control 1: it changes nothing"),
            (good + "    controls: [{model: other}]", "unknown key 'model'"),
            (good + "    controls: [{drop: launch}]", "engine-launch"),
            (good + "    controls: [{revision: main}]", "asks the Hub nothing"),
            (good + "    controls: [{add_bytes: {weights: 1}}]", "unknown key 'weights'"),
            (good + "    controls: [{changed: a.c}]", "with a gate"),
            (good + "    row: b", "'file' names no file"),
            (good + "  - name: a\n    gate: x", "line 4: witness 'a': another witness has this name"),
            (good + "  - {name: b, model: m, expect: {causes: []}}", "line 2: witness 'a': no model is named"),
        ):
            with self.subTest(text):
                self.fails("witness", self.file("bad.yaml", text), saying=saying)


class Controls(Suites, LaunchCase):
    def setUp(self):
        super().setUp()
        self.id = self.launch()
        self.defaults = {"model": str(self.folder), "on": "h100", "runtime": FILES}

    def test_each_mutation_takes_admission_away_and_leaves_no_trace(self):
        owed = {"then": OWED | {"figures": {"kv": None}}}
        controls = [{"digest": "another"}, {"revision": "another"}, {"capability": 10.0}, {"vendor": "amd"}]
        controls += [{"options": {"enforce-eager": True}}, {"env": {"VLLM_USE_V1": 0}}, {"on": "h200"}]
        controls = [control | owed for control in [*controls, {"drop": "shard-seal"}]]
        controls += [{"drop": self.id[:12]}, {"drop": "engine-launch"}]
        controls += [{"drop": "header-census", "then": {"unmodeled": ["checkpoint"]}}]
        witnesses = [{"expect": ADMITTED, "controls": controls}] * 2
        for witness in self.json("witness", self.suite(*witnesses))["witnesses"]:
            self.assertEqual([each["outcome"] for each in witness["controls"]], ["red"] * len(controls))

    def test_a_control_that_proves_nothing_fails_the_suite(self):
        cases = (
            ({"add_bytes": {"artifact": 1}}, "stayed-green"),
            ({"args": "--port 9"}, "stayed-green"),
            ({"capability": 9.0}, "changed-nothing"),
            ({"add_bytes": {"artifact": 0}}, "changed-nothing"),
            ({"drop": "waiver"}, "not-applied"),
            ({"drop": "abcdef012345"}, "not-applied"),
            ({"drop": {"kind": "shard-seal", "subject": "/elsewhere"}}, "not-applied"),
            ({"add_bytes": {"payload": 1}}, "not-applied"),
            ({"add_bytes": {"artifact": "-100000000000000"}}, "not-applied"),
            ({"revision": "abcdef0"}, "not-applied"),
            ({"options": {"revision": "abcdef0"}}, "not-applied"),
            ({"readings": {"dense-helper": "yes"}}, "not-applied"),
            ({"on": "local"}, "not-applied"),
            ({"on": "h1000"}, "not-applied"),
            ({"runtime": "typo"}, "not-applied"),
            ({"runtime": "typo", "then": {"unmodeled": "runtime"}}, "red"),
            ({"assume": "nonsense"}, "not-applied"),
            ({"digest": "another", "then": {"standing": "refused-structurally"}}, "red-otherwise"),
        )
        controls, outcomes = zip(*cases, strict=True)
        self.assertEqual(self.outcomes(*controls, expect=ADMITTED, exit=CONTROL_FAILED), list(outcomes))
        stock = {"runtime": "vllm@0.19.0", "expect": OWED, "exit": CONTROL_FAILED}
        self.assertEqual(self.outcomes({"digest": "another"}, **stock), ["not-applied"])

    def test_a_failed_witness_gets_no_credit_for_its_controls(self):
        self.assertEqual(self.outcomes({"digest": "another"}, expect=OWED, exit=WITNESS_FAILED), ["skipped"])

    def test_a_probed_host_is_changed_too(self):
        from_launch = {"name": "NVIDIA H100 80GB HBM3", "capability": "9.0", "total_bytes": "85017493504", "mig": "off"}
        self.mint("device", "loadline-probe", name="node", gpus=[from_launch | {"uuid": "GPU-1", "vendor": "nvidia"}])
        less = {"set_bytes": {"capacity": 1000}, "then": {"figures": {"subject.device.capacity_bytes.high": 1000}}}
        self.assertEqual(
            self.outcomes({"capability": 8.0} | {"then": OWED}, less, on="node", expect=ADMITTED), ["red"] * 2
        )

    def test_evidence_expires_under_a_later_moment(self):
        policy = json.loads((self.home / "loadline.yaml").read_text())
        self.file("loadline.yaml", policy | {"require": {"evidence_age": "36500d"}})
        self.assertEqual(self.outcomes({"at": "2200-01-01", "then": OWED}, expect=ADMITTED), ["red"])


def deployment(name, image=IMAGE, tp=2, gpus=2, mounted="/models"):
    container = {"name": "vllm", "image": f"vllm/vllm-openai@sha256:{image}"}
    container |= {"args": ["/models/x", "-tp", str(tp)], "resources": {"limits": {"nvidia.com/gpu": gpus}}}
    container["volumeMounts"] = [{"name": "m", "mountPath": mounted}]
    spec = {"template": {"spec": {"containers": [container], "volumes": [{"name": "m", "hostPath": {"path": "/m"}}]}}}
    return json.dumps({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})


class Files(Suites):
    def setUp(self):
        super().setUp()
        self.model()
        self.json("add", "facts", self.file("f.json", {"runtimes": [{"image_manifest": IMAGE, "version": "0.19.0"}]}))
        self.defaults = {"on": "h100", "runtime": "vllm@0.19.0"}

    def holding(self, *documents, exit, **witness):
        told = self.tried(
            name="all", file="-", model="model", expect=OWED, stdin="\n---\n".join(documents), exit=exit, **witness
        )
        return {each["name"]: each["holds"] for each in told}

    def test_a_new_image_or_a_bad_split_goes_red_whatever_the_defaults_say(self):
        good = deployment("a")
        self.assertEqual(self.holding(good, exit=0), {"all: Deployment/a": True})
        for bad in (deployment("b", image="b" * 64), deployment("b", tp=4), deployment("b", tp=3, gpus=3)):
            self.assertEqual(
                self.holding(good, bad, exit=WITNESS_FAILED), {"all: Deployment/a": True, "all: Deployment/b": False}
            )
            self.holding(good, bad, row="Deployment/a", exit=0)

    def test_a_warning_from_reading_the_file_is_a_note_in_json(self):
        lost = deployment("a", mounted="/data")
        (told,) = self.tried(file="-", model="model", expect=OWED, stdin=lost, exit=WITNESS_FAILED)
        self.assertEqual([note["code"] for note in told["notes"]], ["volume-empty"])

    def test_a_container_that_is_not_read_holds_no_witness(self):
        other = deployment("b").replace("vllm/vllm-openai", "corp/server").replace('"-tp"', '"-n"')
        suite = self.suite({"file": "-", "model": "model", "expect": OWED})
        both = f"{deployment('a')}\n---\n{other}"
        self.fails("witness", suite, stdin=both, saying="Deployment/b': it asks for a GPU")
        picked = self.suite({"file": "-", "row": "Deployment/a", "model": "model", "expect": OWED})
        self.run_program("witness", picked, stdin=both, exit=0)

    def test_witnesses_share_a_file_and_controls_change_its_rows(self):
        self.file("deploy/pods.yaml", deployment("a"))
        row = {"file": "deploy/pods.yaml", "model": "model"}
        first = row | {"args": "-tp 1", "expect": {"figures": {"subject.tp": 1}}}
        second = row | {"expect": OWED, "controls": [{"args": "-tp 4", "then": {"causes": ["too-few-devices"]}}]}
        self.json("witness", self.suite(first, second, row | {"expect": {"figures": {"subject.tp": 2}}}))
        gone = self.suite(row | {"row": "Deployment/b", "expect": OWED})
        self.fails("witness", gone, saying="has no deployment 'Deployment/b', only: Deployment/a")


class Reports(Suites):
    NAME = 'a <b> & "c", 100%: é\n::error::d\x1b[0m\u009b\uffff]]>'
    SPELLED = r"d\u001b[0m\u009b\uffff]]>"

    def setUp(self):
        super().setUp()
        self.defaults = {"model": str(self.model()), "on": "t4"}
        green = {"name": "green", "expect": OWED, "controls": [{"on": "0xt4"}, {"name": self.NAME, "on": "l4"}]}
        red = {"name": self.NAME, "expect": {"standing": "admitted", "causes": "too-few-devices"}}
        self.suite(green, red | {"controls": [{"on": "l4"}]})
        self.path = self.file("a,b.json", json.dumps(json.loads((self.home / "suite.json").read_text()), indent=1))

    def report(self, *flags):
        return self.run_program("witness", self.path.name, *flags, exit=WITNESS_FAILED).stdout

    def test_json_keeps_a_name_whole_and_text_keeps_it_on_its_line(self):
        self.assertEqual(json.loads(self.report("--format", "json"))["witnesses"][1]["name"], self.NAME)
        self.assertIn(
            f'\nFAILED  a <b> & "c", 100%: é\\u000a::error::{self.SPELLED} (calibration-required)\n', self.report()
        )

    def test_junit_is_well_formed_and_counts_controls(self):
        self.assertIn("FAILED: 1 of 2", self.report("--junit", "out.xml"))
        self.assertEqual(self.report("--format", "junit"), (self.home / "out.xml").read_text())
        suite = xml.parse(self.home / "out.xml").getroot()[0]
        self.assertEqual([suite.get(key) for key in ("tests", "failures", "skipped")], ["5", "2", "1"])
        self.assertEqual(
            [[each.tag for each in case] for case in suite], [[], [], ["failure"], ["failure"], ["skipped"]]
        )
        self.assertEqual(suite[3].get("name"), f'a <b> & "c", 100%: é\n::error::{self.SPELLED}')

    def test_an_error_replaces_an_earlier_junit_report(self):
        self.report("--junit", "out.xml")
        self.fails("witness", "<gone>.yaml", "--junit", "out.xml", saying="<gone>.yaml")
        self.assertIn("<gone>.yaml", xml.parse(self.home / "out.xml").find(".//error").get("message"))

    def test_each_failure_is_one_annotation_on_its_line(self):
        control, witness, tally = self.report("--format", "github").splitlines()
        lines = [number + 1 for number, line in enumerate(self.path.read_text().splitlines()) if "100%" in line]
        self.assertTrue(control.startswith(f"::error file=a%2Cb.json,line={lines[0] - 1},title=green::control 'a <b>"))
        self.assertIn("100%25: é%0A::error", control)
        title = f'a <b> & "c"%2C 100%25%3A é%0A%3A%3Aerror%3A%3A{self.SPELLED}'
        self.assertTrue(witness.startswith(f"::error file=a%2Cb.json,line={lines[1] - 1},title={title}::standing: "))
        self.assertIn("%0Acauses: expected too-few-devices", witness)
        self.assertTrue(tally.startswith("FAILED"))

    def test_wrong_usage(self):
        for flags in (["--format", "tap"], ["--json", "--format", "junit"], ["--junit", "-"], ["--at", "soon"]):
            self.fails("witness", self.path, *flags, saying=flags[0], exit=2)
