"""Real logs, against their model-labelled table."""

import csv

from harness import GIB, SHARED, Case, needs_corpus

LOGS = SHARED / "corpus/logs"
CLASSES = {"free_memory_below_utilisation": "environment"}


def sizes(run, *figures):
    return {(rank[name]["low"], rank[name]["high"]) for rank in run["ranks"] for name in figures if name in rank}


@needs_corpus
class RealLogs(Case):
    def assert_sizes(self, intervals, printed):
        """Each labelled size has an interval as wide as its last place. Debug lines may give other ranks' too."""
        self.assertEqual(bool(intervals), bool(printed))
        for text in filter(None, printed.split(";")):
            low, high = min(intervals, key=lambda ends, size=float(text) * GIB: abs(ends[0] - size))
            self.assertAlmostEqual((low + high) / 2, float(text) * GIB, delta=2)
            self.assertAlmostEqual(high - low, GIB / 10 ** max(2, len(text.partition(".")[2])), delta=2)

    def test_each_reads_as_labelled(self):
        with (LOGS / "expected.tsv").open() as table:
            rows = list(csv.DictReader(table, delimiter="\t"))
        self.assertEqual({row["file"] for row in rows}, {path.name for path in LOGS.glob("*.log")})
        for row in rows:
            with self.subTest(row["file"]):
                run = self.json("add", "log", LOGS / row["file"])
                options = run["options"]
                read = {name: run[name] for name in ("engine", "version", "model", "kv_tokens", "outcome")}
                read |= {name: options[name] for name in ("tp", "pp", "ep", "dtype", "quantization", "kv_dtype")}
                read |= {"max_model_len": options["max_model_len"], "utilisation": options["utilization"]}
                read |= {"gpu_blocks": run["kv_blocks"]} if row["gpu_blocks"] else {}
                self.assertEqual({k: "" if v is None else str(v) for k, v in read.items()}, {k: row[k] for k in read})
                self.assert_sizes(sizes(run, "weights_bytes", "draft_weights_bytes"), row["weights_gib"])
                self.assert_sizes(sizes(run, "kv_bytes"), row["kv_gib"])
                for name, labels in (("weights_bytes", row["weights_gib"]), ("kv_bytes", row["kv_gib"])):
                    labelled = [float(text) if text else None for text in labels.split(";")]
                    self.assertIn(run[name] and round(run[name] / GIB, 4), labelled)
                self.assertEqual((run["strength"], len(run["runs"]), run["starts"]), ("reported", 1, 1))
                if run["failure"]:
                    self.assertEqual(run["failure"]["class"], CLASSES.get(run["outcome"], "subject"))
                elif run["outcome"] == "ready":
                    self.assertEqual(run["context"], int(row["max_model_len"]))

    def test_none_admits_or_refuses(self):
        model = self.model(heads=8, kv_heads=8)
        question = (model, "--on", "8xh100-80gb", "--runtime", "vllm@0.19.0")
        before = self.check(*question)
        for path in LOGS.glob("*.log"):
            self.run_program("add", "log", path, "--model", model, "--on", "8xh100-80gb", exit=0)
        after = self.check(*question)
        for field in ("standing", "causes", "questions", "kv"):
            self.assertEqual(after[field], before[field])
