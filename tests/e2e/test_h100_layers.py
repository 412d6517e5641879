"""The layers that loadline-load ran on a real H100 (examples/h100/layers). It needs neither a GPU nor nvcc."""

import base64
import json
import math

from harness import ROOT, WIDTH, Case, write_checkpoint
from probing import findings, statements
from stored_layers import FORMATS, GLM, layer

EXAMPLE = ROOT / "examples/h100/layers"
BUNDLE = EXAMPLE / "layers.intoto.jsonl"
LOADS = [statement["predicate"] for statement in statements(BUNDLE.read_text())]
GRANULE = 2 * 2**20


class Layers(Case):
    def setUp(self):
        super().setUp()
        self.file("loadline.yaml", (EXAMPLE / "loadline.yaml").read_text())

    def answer(self, model, device):
        folder = write_checkpoint(self.home / "model", *model)
        return findings(self.check(folder, "--on", device), "format-executes")["layer 0"]

    def test_every_format_agreed_and_every_byte_is_accounted_for(self):
        wanted = {format.name for format in FORMATS.values()} - {"fp32", "int8", "mxfp8"}
        self.assertEqual({load["format"] for load in LOADS}, wanted)
        for load in LOADS:
            self.assertEqual((load["answer"], load["capability"], len(load["checks"])), ("yes", "9.0", 7))
            self.assertLess(max(check["error"] for check in load["checks"]), 1e-6)
            terms = load["resident"]["terms"]
            self.assertEqual(sum(map(int, terms.values())), int(load["resident"]["driver_bytes"]))
            stored = sum(t["count"] * WIDTH[t["dtype"]] * math.prod(t["shape"]) for t in load["tensors"])
            self.assertEqual(stored, int(load["bytes"]))
            self.assertTrue(0 <= int(terms["weights"]) - stored < 2 * GRANULE)

    def test_it_answers_for_a_layer_of_that_form_on_that_capability(self):
        glm = layer("nvfp4", **GLM)
        self.assertEqual(self.answer(glm, "h100-80gb")["answer"], "unknown")
        self.run_program("import", BUNDLE, exit=0)
        self.assertEqual([record["strength"] for record in self.records("layer-load")], ["measured"] * len(LOADS))
        found = self.answer(glm, "h100-80gb")
        self.assertEqual((found["answer"], found["decisive"]), ("yes", False))
        shown = self.json("show", found["evidence"][0])["statement"]["predicate"]
        self.assertEqual((shown["shape"]["experts"], shown["bytes"]), (256, "5438970880"))
        self.assertIn("nvfp4 (ModelOpt)", self.run_program("show", found["evidence"][0], exit=0).stdout)
        self.assertEqual(self.answer(glm, "gb10")["answer"], "unknown")
        self.assertEqual(self.answer(layer("nvfp4", **GLM | {"width": 1024}), "h100-80gb")["answer"], "unknown")

    def test_a_changed_record_is_refused(self):
        envelope = json.loads(BUNDLE.read_text().splitlines()[0])
        payload = base64.b64decode(envelope["payload"]).replace(b'"9.0"', b'"8.0"')
        changed = self.file("changed.jsonl", envelope | {"payload": base64.b64encode(payload).decode()})
        self.fails("import", changed, saying="changed after signing")
