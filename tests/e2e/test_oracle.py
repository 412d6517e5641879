"""`check` against what real vLLM and SGLang releases did with the same checkpoints (tests/oracle, docs/accuracy.md)."""

import contextlib
import copy
import io
import sys
import tempfile
import unittest
from pathlib import Path

from harness import BIN, ROOT

sys.path.insert(0, str(ROOT))
from tools.oracle import answers, differences, listing, suite
from tools.oracle.compare import check, compare
from tools.oracle.differences import Kind
from tools.oracle.draw import draw

SUITE = ROOT / "tests/oracle"


def known_disagreements():
    """(release, aspect, case) for each line, as `python -m tools.oracle compare` prints them."""
    lines = (SUITE / "disagreements.tsv").read_text().splitlines()
    return {tuple(line.split("\t")[:3]) for line in lines if not line.startswith("#")}


class RecordedOutcomes(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        cls.scratch = Path(scratch.name)

    def rows(self, release, cases, engine="vllm"):
        return check(BIN / "loadline", SUITE, release, cases, self.scratch, engine)

    def test_every_release_agrees_but_where_it_is_excused(self):
        found, tried = {}, set()
        for engine, release in ((name, each) for name in suite.CASES for each in suite.releases(SUITE, name)):
            outcomes = [each for each in suite.read_outcomes(SUITE, release, engine) if not each.failure]
            cases = [each.case for each in outcomes]
            tried.update(cases)
            for outcome, row in zip(outcomes, self.rows(release, cases, engine), strict=True):
                for aspect, text in compare(outcome, row, engine).faults.items():
                    found[release, aspect, str(outcome.case)] = text
        excused = known_disagreements()
        self.assertEqual({key: text for key, text in found.items() if key not in excused}, {})
        self.assertEqual(excused - set(found), set(), "these now agree")
        self.assertEqual(tried, {case for engine in suite.CASES for case in suite.read_cases(SUITE, engine)})

    def test_no_floor_is_excused(self):
        self.assertNotIn("floor", {aspect for _, aspect, _ in known_disagreements()})

    def test_each_kind_of_disagreement_is_noticed(self):
        case = suite.Case("qwen3", "h100-80gb", "-tp 2 -pp 2")
        (outcome,) = [each for each in suite.read_outcomes(SUITE, "0.19.0") if each.case == case]
        (row,) = self.rows("0.19.0", [case])
        spoilers = {
            "floor": lambda r: r["placement"]["ranks"][-1].update(floor_bytes=outcome.tensors[-1][-1] + 1),
            "weights": lambda r: r["placement"]["ranks"][0].update(weights_bytes=outcome.weights[0][0] * 997 // 1000),
            "cache": lambda r: r["cache"].update(context_bytes=outcome.context_bytes + 1),
            "verdict": lambda r: r["causes"].append({"code": "split-indivisible", "text": ""}),
        }
        for aspect, spoil in spoilers.items():
            spoiled = copy.deepcopy(row)
            spoil(spoiled)
            self.assertEqual(list(compare(outcome, spoiled).faults), [aspect])
        self.assertEqual(list(compare(suite.Outcome(case, refusal="an assertion"), row).faults), ["verdict"])


class RandomDeployments(unittest.TestCase):
    answers = answers.read(SUITE / "random/answers.jsonl")

    def kinds(self, chosen):
        return {each.answer.case.seed: each.kind for each in differences.results(BIN / "loadline", SUITE, chosen)}

    def test_a_sample_agrees(self):
        # Every eleventh reaches each release and GPU. The others once disagreed.
        once = {86, 152, 230, 242, 250, 269, 311, 324, 440, 480}
        kinds = self.kinds([each for each in self.answers if each.case.seed % 11 == 0 or each.case.seed in once])
        self.assertGreater(len(kinds), 40)
        differing = {seed: kind for seed, kind in kinds.items() if kind not in (Kind.CLEAR, Kind.CAUGHT)}
        self.assertEqual(differing, {99: Kind.MISSED})

    def test_the_seeds_still_give_the_saved_cases(self):
        for answer in self.answers[::50]:
            self.assertEqual(draw(SUITE, answer.case.seed), answer.case)

    def test_a_wrong_answer_misses_a_target(self):
        rejected, passed = self.answers[:2]
        swapped = [rejected._replace(outcome="passed"), passed._replace(outcome="rejected")]
        refused, missed = differences.results(BIN / "loadline", SUITE, swapped)
        self.assertEqual((refused.kind, missed.kind), (Kind.REFUSED, Kind.MISSED))
        caught = missed._replace(kind=Kind.CAUGHT)
        for found, met in (
            ([caught] * 450 + [missed] * 50, True),
            ([caught] * 449 + [missed] * 51, False),
            ([caught] * 499, False),
            ([caught] * 500 + [refused], False),
        ):
            with contextlib.redirect_stdout(io.StringIO()):
                self.assertEqual(differences.report([], found), met)


class Listings(unittest.TestCase):
    def test_layers_and_experts_fold_into_ranges_and_back(self):
        names = [f"layers.{layer}.experts.{expert}.w1" for layer in (0, 1, 2, 7) for expert in range(3)]
        tensors = [listing.Tensor(name, "BF16", (4, 2)) for name in names]
        text = listing.compact(tensors)
        self.assertEqual(text, "layers.{0-2,7}.experts.{0-2}.w1\tBF16\t[4,2]\n")
        self.assertEqual(listing.expand(text), tensors)
