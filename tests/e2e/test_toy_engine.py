"""An engine needs only its folder and its row: `loadline`'s own objects, linked with tests/toy_engine."""

from harness import Case, codes

REFUSAL = "Toy {} cannot put 32 layers on {} shelves of {}."


class ToyEngine(Case):
    def setUp(self):
        super().setUp()
        self.model(layers=32)

    def run_program(self, *words, program="../tests/loadline-toy", **how):
        return super().run_program(*words, program=program, **how)

    def causes(self, *words):
        return [cause["text"] for cause in self.check("--on", "h100", *words)["causes"]]

    def test_the_product_does_not_know_it(self):
        words = "check", "--on", "h100", "--", "toy play model"
        self.fails(*words, program="loadline", saying="expected a command", exit=2)

    def test_a_pasted_command_is_refused_in_its_own_words(self):
        row = self.check("--on", "2xh100", "--", "cd . && TOY_A=1 nohup /opt/bin/toy play model -s 3 --gpus=2 > log")
        self.assertEqual(row["standing"], "refused-structurally")
        self.assertEqual([cause["text"] for cause in row["causes"]], [REFUSAL.format("2.0.0", 3, 8)])
        subject = row["subject"]
        self.assertEqual((subject["engine"], subject["tp"], subject["env"]), ("toy", 2, {"TOY_A": "1"}))
        self.assertEqual(subject["options"], {"model": "model", "shelves": "3", "gpus": "2"})

    def test_the_laws_are_those_of_its_runtimes_release(self):
        command = "--", "toy play model --shelves 4"
        self.assertEqual(self.causes("--runtime", "toy@2.0.0", *command), [])
        self.assertEqual(self.causes("--runtime", "toy@1.0", *command), [REFUSAL.format("1.0.0", 4, 4)])
        self.assertEqual(self.causes("model", "--runtime", "toy@1.0.0"), [REFUSAL.format("1.0.0", 1, 4)])
        self.fails("check", "--on", "h100", "--runtime", "vllm@0.19.0", *command, saying="starts Toy", exit=2)

    def test_its_flags_are_read_by_its_own_rules(self):
        for flags, saying in (("-s many", "--shelves: 'many'"), ("--quiet true", "Toy takes no value")):
            self.fails("check", "--on", "h100", "--", f"toy play model {flags}", saying=saying, exit=2)

    def test_its_command_is_written_back(self):
        text = self.run_program("check", "--on", "h100", "--", "/opt/bin/toy play model -s 4").stdout
        self.assertIn(f"-- /opt/bin/toy play {self.home}/model --shelves 4", text)

    def test_its_image_is_recognised_in_a_manifest(self):
        container = {"name": "c", "image": "toys/toy-server:v1.0.0", "args": ["/m", "-s", "4"]}
        metadata = {"name": "p", "annotations": {"loadline/model": str(self.home / "model")}}
        spec = {"containers": [container | {"resources": {"limits": {"nvidia.com/gpu": 1}}}]}
        file = self.file("pod.json", {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
        self.assertEqual(self.causes("--trust-tags", "--file", file), [REFUSAL.format("1.0.0", 4, 4)])

    def test_explain_cites_no_law_of_another_engine(self):
        words = "explain", "--on", "h100", "--", "toy play model"
        text = self.run_program(*words).stdout
        self.assertIn(REFUSAL.format("2.0.0", 1, 8), text)
        self.assertNotIn("in vllm", text)
        self.assertIn("The most layers on one shelf.", self.run_program("explain", "shelf.layers", exit=0).stdout)

    def test_the_other_engines_keep_their_laws(self):
        row = self.check("--on", "3xh100", "--", "vllm serve model -tp 3")
        self.assertEqual((row["subject"]["engine"], codes(row["causes"])[0]), ("vllm", "split-indivisible"))
