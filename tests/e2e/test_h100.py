"""The bundle that loadline-probe signed on a real H100 (examples/h100). It needs neither a GPU nor nvcc."""

import base64
import json

from harness import ROOT, Case, codes, decoder, nvfp4, question, write_checkpoint
from probing import findings, statements

EXAMPLE = ROOT / "examples/h100"
BUNDLE = EXAMPLE / "h100-node.intoto.jsonl"
CONFIG = json.loads((EXAMPLE / "config.json").read_text())
SHAPE = {"hidden": 4096, "heads": 32, "kv_heads": 4, "width": 1536, "experts": 8}
# torch.cuda.mem_get_info() and get_device_properties() on the same card.
PYTORCH_TOTAL = 85_017_493_504


def runtime_with(library, answer):
    [digest] = [
        predicate["runtime"]["installed_files"]
        for predicate in (statement["predicate"] for statement in statements(BUNDLE.read_text()))
        if predicate.get("probe") == "library" and (predicate["name"], predicate["answer"]) == (library, answer)
    ]
    return digest


class Trust(Case):
    def test_it_counts_only_from_its_key_in_the_probe_role(self):
        policy = (EXAMPLE / "loadline.yaml").read_text()
        self.fails("import", BUNDLE, saying="roles: [probe], public_key: MCow")
        self.file("loadline.yaml", policy.replace("[probe]", "[author]"))
        self.fails("import", BUNDLE, saying="only from a key with the probe role")
        self.assertEqual(self.records(), [])

    def test_several_files_are_imported_together_or_not_at_all(self):
        lines, policy = BUNDLE.read_text().splitlines(), ("--policy", EXAMPLE / "loadline.yaml")
        first, rest = self.file("first.jsonl", lines[0]), self.file("rest.jsonl", "\n".join(lines[1:]))
        self.fails("import", first, self.file("cut.jsonl", lines[0][:-9]), *policy, saying="cut.jsonl: line 1")
        self.fails("import", first, self.file("inspect.json", "[\n{}\n]"), *policy, saying="`loadline add` takes")
        self.assertEqual(self.json("import", first, rest, *policy)["added"], len(statements(BUNDLE.read_text())))

    def test_a_changed_figure_is_refused(self):
        envelope = json.loads(BUNDLE.read_text().splitlines()[0])
        payload = base64.b64decode(envelope["payload"]).replace(str(PYTORCH_TOTAL).encode(), b"95017493504")
        changed = self.file("changed.jsonl", envelope | {"payload": base64.b64encode(payload).decode()})
        self.fails("import", changed, "--policy", EXAMPLE / "loadline.yaml", saying="changed after signing")

    def test_add_takes_in_no_measurement(self):
        measured = statements(BUNDLE.read_text())[1]
        for path in (BUNDLE, self.file("statement.json", measured), self.file("fields.json", measured["predicate"])):
            for what in ("facts", "runtime", "smi"):
                self.fails("add", what, path, "--policy", EXAMPLE / "loadline.yaml", saying=path.name)
        self.assertEqual(self.records(), [])


class Imported(Case):
    def setUp(self):
        super().setUp()
        self.env["LOADLINE_POLICY"] = EXAMPLE / "loadline.yaml"
        self.json("import", BUNDLE)
        self.nvfp4 = write_checkpoint(self.home / "nvfp4", CONFIG, decoder(linear=nvfp4, **SHAPE)[1])

    def row(self, *words, on="h100-node"):
        return self.check(self.nvfp4, "--on", on, *words)

    def test_the_exact_capacity_replaces_the_catalogs_interval(self):
        probed, cited = self.row()["subject"]["device"], self.row(on="h100-80gb")["subject"]["device"]
        self.assertEqual(probed["capacity_bytes"], {"low": PYTORCH_TOTAL, "high": PYTORCH_TOTAL})
        self.assertEqual((probed["name"], probed["strength"]), ("h100-80gb", "measured"))
        self.assertTrue(cited["capacity_bytes"]["low"] <= PYTORCH_TOTAL < cited["capacity_bytes"]["high"])

    def test_it_refuses_what_only_the_catalogs_high_end_would_hold(self):
        config, tensors = decoder(hidden=4096, heads=32, kv_heads=8, vocabulary=5_215_232)
        model = write_checkpoint(self.home / "snug", config, tensors)
        flags = ("--runtime", "vllm@0.19.0", "--gpu-memory-utilization", "1.0")
        self.assertEqual(self.check(model, "--on", "h100-80gb", *flags)["causes"], [])
        self.assertEqual(codes(self.check(model, "--on", "h100-node", *flags)["causes"]), ["weights-exceed-capacity"])

    def test_neither_a_dense_no_nor_a_dense_yes_settles_the_expert_path(self):
        def fp8(name, outputs, inputs):
            return [(f"{name}.weight", "F8_E4M3", [outputs, inputs]), (f"{name}.weight_scale", "F32", [])]

        quantization = CONFIG["quantization_config"] | {"quant_algo": "FP8"}
        config = CONFIG | {"quantization_config": quantization}
        sibling = write_checkpoint(self.home / "fp8", config, decoder(linear=fp8, **SHAPE)[1])
        for model, name, answer in ((self.nvfp4, "nvfp4", "no"), (sibling, "fp8", "yes")):
            row = self.check(model, "--on", "h100-node")
            [(of, dense)] = findings(row, "dense-kernel").items()
            self.assertEqual(of, f"{name} products through cuBLASLt 13.1.0")
            self.assertEqual((dense["answer"], dense["strength"], dense["decisive"]), (answer, "measured", False))
            self.assertEqual(question(row, "expert-kernel-path")["answer"], "unknown")
            self.assertEqual(row["standing"], "calibration-required")

    def test_a_yes_at_only_some_of_a_checkpoint_s_shapes_is_left_out(self):
        model = self.model(hidden=4096, heads=32, kv_heads=8, width=12288)
        self.assertEqual(findings(self.check(model, "--on", "h100-node"), "dense-kernel"), {})

    def test_a_library_for_sm_121_decides_only_as_the_core_one(self):
        core, optional = runtime_with("vllm/_C.abi3.so", "no"), runtime_with("vllm/_flashmla_C.abi3.so", "no")
        self.assertEqual(self.row("--runtime", core)["standing"], "measured-incompatible")
        self.assertEqual(self.row("--runtime", core, on="h200")["standing"], "measured-incompatible")
        self.assertEqual(self.row("--runtime", core, on="gb10")["standing"], "calibration-required")
        row = self.row("--runtime", optional)
        self.assertEqual(row["standing"], "calibration-required")
        self.assertEqual([finding["answer"] for finding in findings(row, "library-loads").values()], ["yes", "no"])

    def test_pytorch_loads_and_its_missing_helper_is_ungrounded(self):
        row = self.row("--runtime", runtime_with("torch/lib/libtorch_cuda.so", "yes"))
        self.assertEqual(question(row, "library-loads")["answer"], "yes")
        self.assertEqual(question(row, "dense-helper")["answer"], "unknown")
        self.assertIn("ungrounded", question(row, "dense-helper")["detail"])
        self.assertEqual(row["standing"], "calibration-required")

    def test_a_pinned_cell_is_never_shown_as_measured(self):
        def states(*words, exit):
            return [
                cell["state"] for cell in self.json("resources", "sample.ptx", *words, exit=exit)["files"][0]["cells"]
            ]

        self.assertEqual(states(exit=10), ["measured", "unmeasured"])
        self.json("pin", "sample.ptx", "--for", "12.1", "--from", "9.0", "--reason", "no GB10 yet", "--expires", "30d")
        self.assertEqual(states(exit=0), ["measured", "pinned"])
        self.assertEqual([record["strength"] for record in self.records("pin")], ["pinned"])
        printed = self.run_program("resources", "sample.ptx", exit=0).stdout
        self.assertNotIn("measured", printed[printed.index("  12.1") :])
        self.assertEqual(states("--at", "2999-01-01", exit=10), ["measured", "unmeasured"])

    def test_the_ratchet_catches_the_build_that_spills(self):
        [change] = self.json("diff", "sample.ptx", "tight.ptx", "--for", "9.0", "--ratchet", exit=3)["changes"]
        self.assertEqual((change["name"], change["old"]["local_bytes"], change["new"]["local_bytes"]), ("mix", 0, 648))
