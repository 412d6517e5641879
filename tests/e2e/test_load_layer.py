"""`loadline-load layer`: what it reads, its bounds, its record, and what that does to a verdict."""

import gzip
import hashlib
import json
import re
import subprocess
import time

from harness import BIN, SHARED, needs_corpus, write_checkpoint
from loading import WithoutGpu
from mock_hub import MockHub
from probing import OUT_OF_MEMORY, findings
from stored_layers import LAYER, Tensor, content, fused_layer, layer


def size_of(model):
    return sum(len(content(tensor)) for tensor in model[1])


def changed(model, suffix, **how):
    return model[0], [tensor._replace(**how) if tensor.name.endswith(suffix) else tensor for tensor in model[1]]


def without(model, part):
    return model[0], [tensor for tensor in model[1] if part not in tensor.name]


def configured(model, **quantization):
    return model[0] | {"quantization_config": model[0]["quantization_config"] | quantization}, model[1]


class Record(WithoutGpu):
    def assert_digests(self, record, model):
        listed = b"".join(self.carrier(tensors["sha256"]) for tensors in record["tensors"]).decode().splitlines()
        self.assertCountEqual(listed, [f"{hashlib.sha256(content(t)).hexdigest()}  {t.name}" for t in model[1]])

    def test_the_program_is_one_file(self):
        dynamic = subprocess.run(["readelf", "-d", BIN / "loadline-load"], capture_output=True, text=True, check=True)
        needed = set(re.findall(r"\[(?:lib)?(ld|[\w+]+)[^\]]*\]", dynamic.stdout))
        self.assertLessEqual(needed, {"c", "m", "ld", "asan", "ubsan"})

    def test_it_holds_each_tensors_dtype_shape_device_and_digest(self):
        # Tensors longer than one read, in several shards, at odd offsets.
        model = layer("fp8-tensor", hidden=1100, width=1001, experts=2)
        record = self.load(self.stored(model, shards=3), "--gpu", 1, env={"FAKE_GPUS": "90:80000,86:9000"})
        self.assertEqual((record["answer"], record["capability"], record["bytes"]), ("yes", "8.6", str(size_of(model))))
        self.assert_digests(record, model)
        found = {t["name"]: (t["dtype"], t["shape"], t["count"], t["device"]) for t in record["tensors"]}
        self.assertEqual(found[f"{LAYER}.experts.#.down_proj.weight"], ("F8_E4M3", [1100, 1001], 2, 1))
        self.assertEqual(found[f"{LAYER}.gate.weight"], ("BF16", [2, 1100], 1, 1))

    def test_from_the_hub_it_fetches_the_layer_and_no_other_weight(self):
        hub, model = MockHub(self), layer("awq")
        others = [t._replace(name=t.name.replace(".0.mlp", ".1.mlp")) for t in model[1]]
        mixed = [*model[1][:20], Tensor("lm_head.weight", "BF16", [64, 96]), *model[1][20:], *others]
        folder = self.stored((model[0] | {"num_hidden_layers": 2}, mixed), shards=3)
        commit = hub.publish(folder)
        record = self.load("org/tiny")
        self.assertEqual((record["answer"], record["checkpoint"]["commit"]), ("yes", commit))
        self.assert_digests(record, model)
        ranges = [re.findall(r"\d+", headers["Range"]) for role, _, headers in hub.requests if role == "cdn"]
        headers = sum(8 + int.from_bytes(path.read_bytes()[:8], "little") for path in folder.glob("*.safetensors"))
        self.assertEqual(sum(int(last) + 1 - int(first) for first, last in ranges), headers + size_of(model))
        self.assertLess(len(ranges), 10)

    def test_a_download_that_fails_or_stalls_records_nothing(self):
        hub = MockHub(self)
        hub.publish(self.stored(layer("bf16")))

        def at_the_weights(answer):
            hub.requests.clear()
            hub.intercept = lambda _: answer() if sum(role == "cdn" for role, _, _ in hub.requests) > 2 else None

        at_the_weights(lambda: (403, {}, b"expired"))
        self.load_fails("org/tiny", saying="HTTP 403")
        at_the_weights(lambda: time.sleep(4))
        self.load_fails("org/tiny", "--timeout", 1, saying="out of time, so nothing was recorded")

    def test_the_bound_on_bytes_is_exact(self):
        model = layer("nvfp4")
        self.load_fails(model, "--max-bytes", size_of(model) - 1, saying=f"--max-bytes {size_of(model)} would allow")
        self.load_fails(model, "--max-bytes", "1KiB", saying="over the limit of 1")
        self.assertEqual(self.load(model, "--max-bytes", size_of(model))["answer"], "yes")

    def test_wrong_usage(self):
        for flags, saying in (
            (["--layer", "first"], "--layer"),
            (["--max-bytes", "much"], "--max-bytes"),
            (["--timeout", "0"], "--timeout"),
            (["--gpu", "1"], "there is no GPU 1"),
            (["--python", "python3"], "only with --engine"),
            (["-tp", "2"], "only with --engine"),
            (["--engine", "--layer", "0"], "does not go with --engine"),
        ):
            self.load_fails(layer("bf16"), *flags, saying=saying, exit=2)

    def test_each_fault_of_a_kernel_is_a_no(self):
        folder = self.stored(layer("nvfp4"))
        for fault, check, saying in (
            ("unwritten", "as-configured", "4 outputs unwritten"),
            ("nan", "as-configured", "4 outputs unwritten, infinite or NaN"),
            ("wrong", "every-expert", "differ from the CPU's"),
            ("misrouted", "top-4", "went to other experts"),
            ("last-expert", "every-expert", "differ from the CPU's"),
            ("whole-width", "partial-width", "differ from the CPU's"),
            ("uncounted", "invalid-expert", "rejected 0 expert ids, not 2"),
        ):
            with self.subTest(fault):
                record = self.load(folder, env={"FAKE_FAULT": fault})
                self.assertEqual(record["answer"], "no")
                self.assertIn(saying, next(c["detail"] for c in record["checks"] if c["name"] == check))

    def test_what_the_host_could_not_do_is_an_unknown(self):
        folder = self.stored(layer("nvfp4"))
        for env, answer, saying in (
            (self.no_lane, "no-lane", "start the driver"),
            (self.busy, "not-run", "open a context"),
            ({"FAKE_cuMemAlloc": OUT_OF_MEMORY}, "not-run", "it needs 20"),
            ({"FAKE_FAULT": "launch"}, "not-run", "could not launch our kernels"),
        ):
            record = self.load(folder, env=env)
            self.assertEqual((record["answer"], "checks" in record), (answer, False))
            self.assertIn(saying, record["detail"])
        self.load_fails(folder, env={"FAKE_cuMemcpyHtoDAsync": 1}, saying="could not copy to the GPU")

    def test_a_layer_that_our_kernels_cannot_run_is_an_error_that_says_why(self):
        fp4, gptq, bf16 = layer("nvfp4"), layer("gptq"), layer("bf16")
        renumbered = bf16[0], [t._replace(name=t.name.replace("experts.0.", "experts.9.")) for t in bf16[1]]
        for model, saying in (
            (
                (bf16[0], [*bf16[1], Tensor(f"{LAYER}.experts.0.up_proj.weight.absmax", "U8", [4])]),
                "absmax belongs to no format",
            ),
            (changed(layer("fp8-tensor"), "_proj.weight", dtype="U8"), "which is U8"),
            (configured(gptq, bits=8), "not 4-bit integers"),
            (configured(gptq, checkpoint_format="marlin"), "in a packing other than"),
            (configured(layer("awq"), version="gemv"), "in a packing other than"),
            (without(fp4, "scale_2"), "with no global scale"),
            (without(layer("fp8-block"), "scale"), "with no scales"),
            (without(fp4, "down_proj"), "lacks the weights of a projection"),
            (without(fp4, "3.up_proj"), "is not there for each of 9 experts"),
            (renumbered, "not numbered from 0 on"),
            (changed(fp4, "3.up_proj.weight", shape=[64, 32]), "differ in dtype or shape"),
            (changed(fp4, "up_proj.weight_scale", shape=[63, 6]), "weight_scale does not fit"),
            (changed(gptq, "up_proj.qzeros", shape=[3, 7]), "qzeros does not fit"),
            (changed(gptq, "up_proj.g_idx", shape=[95], fixed=b""), "g_idx does not fit"),
            (changed(fused_layer("gpt-oss"), "down_proj_bias", shape=[9, 95]), "bias does not fit"),
            (changed(bf16, "up_proj.weight", shape=[32, 96]), "do not fit together"),
            (changed(bf16, "up_proj.weight", shape=[0, 96]), "is not a matrix"),
            (layer("bf16", hidden_act="xielu"), "xielu"),
            (layer("bf16", active=10), "uses 10 experts per token, out of 9"),
            ((None, bf16[1]), "no config.json"),
        ):
            with self.subTest(saying):
                self.load_fails(model, saying=saying)
        self.load_fails(bf16, "--layer", 1, saying="no decoder layer 1")
        shard = self.stored(bf16) / "model.safetensors"
        shard.write_bytes(shard.read_bytes()[:-1])
        self.load_fails(shard.parent, saying="model.safetensors is truncated")

    @needs_corpus
    def test_every_checkpoint_of_the_corpus_has_a_plan(self):
        for listing in sorted((SHARED / "corpus/checkpoints").iterdir()):
            with self.subTest(listing.name):
                with gzip.open(listing / "tensors.tsv.gz", "rt") as lines:
                    rows = [line.rstrip("\n").split("\t") for line in lines if "layers.3." in line]
                config = json.loads((listing / "config.json").read_text())
                folder = write_checkpoint(self.home / listing.name, config, [(n, d, json.loads(s)) for n, d, s in rows])
                record = self.load(folder, env=self.no_lane)
                self.assertEqual(record["layer"], 3)
                self.assertNotIn("at random", record.get("routing", ""))


class Verdict(WithoutGpu):
    def finding(self, folder, device="h100-80gb", of="layer 0"):
        return findings(self.check(folder, "--on", device), "format-executes")[of]

    def imported(self, *words, **how):
        record = self.load(*words, **how)
        self.run_program("import", "layer.jsonl", exit=0)
        return record

    def test_the_command_that_it_names_settles_it_for_that_form_and_capability_alone(self):
        folder = self.stored(layer("nvfp4"))
        before = self.check(folder, "--on", "h100-80gb")
        asked = findings(before, "format-executes")["layer 0"]
        self.assertEqual((asked["answer"], asked["decisive"]), ("unknown", False))
        self.assertEqual(asked["settle_with"], f"loadline-load layer {folder} --layer 0")
        record = self.imported(*asked["settle_with"].split()[2:])
        after = self.check(folder, "--on", "h100-80gb")
        answered = findings(after, "format-executes")["layer 0"]
        self.assertEqual((answered["answer"], answered["strength"]), ("yes", "measured"))
        self.assertEqual((answered["evidence"], answered["settle_with"]), ([record["id"]], None))
        for row in (before, after):
            row["questions"] = [entry for entry in row["questions"] if entry["question"] != "format-executes"]
        self.assertEqual(before, after)

        tuned = changed(layer("nvfp4", vocab_size=7), "scale_2", size=1e-3)
        self.assertEqual(self.finding(self.stored(tuned, "tuned"), "h200")["answer"], "yes")
        self.assertEqual(self.finding(folder, "b200")["answer"], "unknown")
        for other in (
            layer("nvfp4-packed"),
            layer("nvfp4", width=32),
            layer("nvfp4", active=3),
            layer("nvfp4", hidden_act="gelu"),
        ):
            self.assertEqual(self.finding(self.stored(other, "other"))["answer"], "unknown")

    def test_a_no_only_informs_and_conflicts_with_a_yes(self):
        folder = self.stored(layer("nvfp4"))
        standing = self.check(folder, "--on", "h100-80gb")["standing"]
        self.imported(folder, env=self.busy)
        self.assertIn("could not run, so the answer is unknown", self.finding(folder)["detail"])
        wrong = self.imported(folder, env={"FAKE_FAULT": "nan"})
        self.assertEqual(self.finding(folder)["answer"], "no")
        self.assertEqual(self.check(folder, "--on", "h100-80gb")["standing"], standing)
        self.imported(folder)
        self.assertEqual(self.finding(folder)["answer"], "conflict")
        self.run_program("retract", wrong["id"], "--reason", "a fault", exit=0)
        self.assertEqual(self.finding(folder)["answer"], "yes")

    def test_the_usual_layer_is_a_quantized_one_and_any_other_answers_for_itself(self):
        first = layer("bf16")[1]
        later = [t._replace(name=t.name.replace(".0.mlp", f".{n}.mlp")) for n in (1, 2) for t in layer("nvfp4")[1]]
        folder = self.stored((layer("nvfp4")[0] | {"num_hidden_layers": 3}, first + later))
        self.assertEqual(self.load(folder)["layer"], 1)
        self.assertEqual(self.imported(folder, "--layer", 0)["format"], "bf16")
        self.assertEqual([self.finding(folder, of=f"layer {n}")["answer"] for n in (0, 1)], ["yes", "unknown"])
        self.imported(folder, "--layer", 2)
        row = self.check(folder, "--on", "h100-80gb")
        self.assertEqual(
            {of: f["answer"] for of, f in findings(row, "format-executes").items()},
            {"layer 0": "yes", "layer 1": "yes"},
        )

    def test_no_person_can_transcribe_it(self):
        fact = {"question": "format-executes", "answer": "yes", "of": "layer 0"}
        self.fails(
            "add", "facts", self.file("facts.json", {"readings": [fact]}), saying="not a question that a reading"
        )
