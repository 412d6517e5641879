"""Loader contracts: what the shipped example refuses, what a contract binds to, and who may declare one."""

import itertools

from gguf_files import WIDTH, attention, llama, matrices, mlp, model, vectors, write_gguf, write_split
from harness import ROOT, Case, codes, decoder, question, write_checkpoint
from team import TeamCase
from test_admission import FILES, LaunchCase

EXAMPLE = ROOT / "examples/nemotron-h-loader"
REFUSED, OWED = "refused-structurally", "calibration-required"
SMALL = {"format": "gguf", "architectures": ["nemotron_h"], "roles": {"any": ["f32"]}, "tensors": {"a": "any"}}


def nemotron(**types):
    """Layers 0, 3 and 4 are Mamba, 1 is attention and 2 an MLP. A type replaces that of the names with its word."""
    mixer = matrices("Q4_K", ssm_in=[WIDTH, 1096], ssm_out=[512, WIDTH])
    mixer += matrices("F32", ssm_conv1d=[4, 576], ssm_norm=[256, 2])
    mixer += [("ssm_a", "F32", [1, 8]), ("ssm_d", "F32", [1, 8]), *vectors(8, "ssm_dt.bias")]
    mixer += vectors(576, "ssm_conv1d.bias")
    layers = [mixer, attention("Q8_0"), mlp("Q6_K")[1:], mixer, mixer]
    metadata, tensors = model("nemotron_h", layers, kind="Q5_0")
    tensors += matrices("Q8_0", output=[WIDTH, 512])
    chosen = {word.replace("__", "."): kind for word, kind in types.items()}
    return metadata, [
        (name, next((chosen[word] for word in chosen if word in f".{name}"), kind), shape)
        for name, kind, shape in tensors
    ]


def without(checkpoint, *endings):
    return checkpoint[0], [tensor for tensor in checkpoint[1] if not tensor[0].endswith(endings)]


def beside(checkpoint, *tensors):
    return checkpoint[0], [*checkpoint[1], *tensors]


def texts(row):
    return [cause["text"] for cause in row["causes"]]


class Judging:
    def judge(self, checkpoint, *more, runtime="nemotron-loader", **how):
        self.written = getattr(self, "written", 0) + 1
        path = write_gguf(self.home / f"{self.written}.gguf", *checkpoint)
        return self.check(path, "--on", "rtx-4090", "--runtime", runtime, *more, **how)

    def answer(self, row):
        found = question(row, "loader-accepts")
        return row["standing"], found["answer"]

    def declare(self, terms, *more, runtime="nemotron-loader", **how):
        return self.json("declare", self.file("terms.yaml", terms), "--runtime", runtime, *more, **how)


class LoaderCase(Judging, Case):
    def setUp(self):
        super().setUp()
        self.json("add", "facts", EXAMPLE / "runtime.yaml")


class Example(LoaderCase):
    def setUp(self):
        super().setUp()
        self.id = self.json("declare", EXAMPLE / "contract.yaml")["id"]

    def test_a_file_that_meets_it_is_not_refused_and_still_owes_a_launch(self):
        row = self.judge(nemotron())
        found = question(row, "loader-accepts")
        self.assertEqual(
            [found[key] for key in ("answer", "strength", "decisive", "evidence")], ["yes", "cited", False, [self.id]]
        )
        self.assertEqual((row["standing"], codes(row["obligations"])), (OWED, ["engine-serves"]))
        text = self.run_program(
            "check", "1.gguf", "--on", "t4", "--runtime", "nemotron-loader", "--verbose", exit=10
        ).stdout
        self.assertIn(f"{len(nemotron()[1])} tensors meet its owner's contract {self.id[:12]}", " ".join(text.split()))

    def test_each_role_reads_its_own_types_and_no_other(self):
        quantized = {"Q5_0", "Q8_0", "Q4_K", "Q6_K"}
        reads = {
            "token_embd": {"Q5_0"},
            "__output__": quantized - {"Q5_0"},
            "ssm_in": quantized,
            "attn_norm": {"F32", "BF16"},
            "ssm_conv1d__bias": {"F32", "BF16"},
        }
        rows = []
        cases = list(itertools.product(reads, ["F32", "F16", "BF16", "Q5_0", "Q8_0", "Q4_K", "Q6_K"]))
        cases = [(word, kind) for word, kind in cases if "bias" not in word or "K" not in kind]
        for word, kind in cases:
            path = write_gguf(self.home / f"{word}-{kind}.gguf", *nemotron(**{word: kind}))
            rows.append({"model": str(path), "on": "t4", "runtime": "nemotron-loader"})
        verdict = self.json("check", "--file", self.file("all.yaml", {"deployments": rows}), exit=21)
        for (word, kind), row in zip(cases, verdict["rows"], strict=True):
            self.assertEqual(
                codes(row["causes"]), [] if kind in reads[word] else ["tensor-type-unsupported"], word + kind
            )

    def test_a_refusal_names_every_role_its_tensors_and_the_types_that_would_do(self):
        row = self.judge(nemotron(token_embd="Q8_0", ssm_a="F16", blk__3__ssm_d="F16"))
        self.assertEqual(self.answer(row), (REFUSED, "no"))
        self.assertEqual(
            texts(row),
            [
                "The loader reads mamba tensors as F32 or BF16, but blk.{0, 3-4}.ssm_a, blk.3.ssm_d and "
                "blk.3.ssm_dt.bias are F16.",
                "The loader reads embedding tensors as Q5_0, but token_embd.weight is Q8_0.",
            ],
        )
        self.assertEqual(row["causes"][1]["fix"], "store the embedding tensors as Q5_0")
        self.assertIn(self.id, row["causes"][0]["evidence"])
        trail = self.run_program("explain", "1.gguf", "--on", "t4", "--runtime", "nemotron-loader").stdout
        self.assertIn(f"{self.id[:12]}", trail)

    def test_only_the_optional_tensor_may_be_absent(self):
        self.assertEqual(self.answer(self.judge(without(nemotron(), "ssm_conv1d.bias"))), (OWED, "yes"))
        self.assertEqual(self.answer(self.judge(without(nemotron(), "3.ssm_conv1d.bias"))), (OWED, "yes"))
        lacking = {
            ("3.ssm_dt.bias", "4.ssm_dt.bias"): "blk.{3-4}.ssm_dt.bias for its mamba layers",
            ("attn_v.weight",): "blk.1.attn_v.weight for its attention layers",
            ("2.attn_norm.weight",): "blk.2.attn_norm.weight",
            ("attn_norm.weight",): "blk.{0-4}.attn_norm.weight",
            ("token_embd.weight", "output_norm.weight"): "output_norm.weight and token_embd.weight",
        }
        for endings, told in lacking.items():
            row = self.judge(without(nemotron(), *endings))
            self.assertEqual(texts(row), [f"The loader needs {told}, which the checkpoint lacks."])

    def test_a_layer_that_the_metadata_counts_must_be_there(self):
        metadata, tensors = nemotron()
        row = self.judge((metadata | {"nemotron_h.block_count": 6}, tensors))
        self.assertEqual(texts(row), ["The loader needs blk.5.attn_norm.weight, which the checkpoint lacks."])

    def test_a_layer_of_no_kind_leaves_the_question_open(self):
        row = self.judge(without(nemotron(), "ffn_up.weight", "ffn_down.weight"))
        self.assertEqual(self.answer(row), (OWED, "unknown"))
        self.assertIn("a layer of no kind that it lists (2)", question(row, "loader-accepts")["detail"])

    def test_a_reserved_name_refuses_and_one_like_it_does_not(self):
        row = self.judge(beside(nemotron(), *vectors(8, "derived.blk.0.a_log")))
        self.assertEqual(
            texts(row), ["The loader reserves derived.* for itself, but the checkpoint holds derived.blk.0.a_log."]
        )
        row = self.judge(beside(nemotron(), *vectors(8, "underived.a", "derived_a.b")))
        self.assertEqual(self.answer(row), (OWED, "unknown"))
        self.assertIn("says nothing of derived_a.b and underived.a", question(row, "loader-accepts")["detail"])

    def test_every_part_of_a_split_model_counts(self):
        first = write_split(self.home / "split", *nemotron(blk__4__ssm_out="F16"), parts=4)[0]
        row = self.check(first, "--on", "t4", "--runtime", "nemotron-loader")
        self.assertIn("blk.4.ssm_out.weight is F16", texts(row)[0])

    def test_it_says_nothing_of_another_architecture_or_format(self):
        self.assertEqual(self.answer(self.judge(llama())), (OWED, "unknown"))
        folder = self.model(model_type="nemotron_h")
        self.assertEqual(
            self.answer(self.check(folder, "--on", "t4", "--runtime", "nemotron-loader")), (OWED, "unknown")
        )

    def test_a_rebuilt_image_inherits_nothing_and_the_old_one_keeps_it(self):
        rebuilt = {"runtimes": [{"name": "nemotron-loader", "image_config": "2" * 64}]}
        self.json("add", "facts", self.file("rebuilt.yaml", rebuilt))
        row = self.judge(nemotron(token_embd="F16"))
        self.assertEqual(row["standing"], OWED)
        self.assertIn("contract-lapsed", codes(row["warnings"]))
        self.assertNotIn("loader-accepts", [entry["question"] for entry in row["questions"]])
        self.assertEqual(self.judge(nemotron(token_embd="F16"), runtime="1" * 12)["standing"], REFUSED)

    def test_it_is_declared_once_and_changed_only_by_retraction(self):
        again = self.json("declare", EXAMPLE / "contract.yaml")
        self.assertEqual((again["id"], again["added"], again["strength"]), (self.id, False, "cited"))
        wider = (EXAMPLE / "contract.yaml").read_text().replace("[q5_0]", "[q5_0, f16]")
        self.fails("declare", self.file("wider.yaml", wider), saying=f"contract {self.id[:12]} already covers")
        self.assertEqual(len(self.records("loader-contract")), 1)
        replaced = self.json("declare", "wider.yaml", "--replace")
        self.assertEqual(replaced["replaced"], [self.id])
        self.assertEqual(self.answer(self.judge(nemotron(token_embd="F16"))), (OWED, "yes"))
        self.assertEqual(self.declare(SMALL | {"architectures": "llama"})["replaced"], [])
        self.json("declare", EXAMPLE / "contract.yaml", "--replace")
        self.assertEqual(self.answer(self.judge(nemotron(token_embd="F16"))), (REFUSED, "no"))

    def test_a_decision_replays_and_an_export_carries_the_contract(self):
        path = write_gguf(self.home / "m.gguf", *nemotron(token_embd="F16"))
        asked = (path, "--on", "t4", "--runtime", "nemotron-loader")
        decision = self.json("check", *asked, "--record", exit=21)["decision"]
        self.json("export", *asked, "--out", "all.intoto.jsonl")
        self.json("retract", self.id)
        self.assertEqual(self.check(*asked)["standing"], OWED)
        self.assertEqual(self.check(*asked, "--evidence", "all.intoto.jsonl")["standing"], REFUSED)
        self.assertEqual(self.json("replay", decision)["verdict"]["standing"], REFUSED)


class Terms(LoaderCase):
    def test_unlisted_tensors_are_ignored_or_refused_as_declared(self):
        terms = SMALL | {"tensors": {"output_norm.weight": "any"}}
        self.declare(terms | {"unlisted": "ignored"})
        self.assertEqual(self.answer(self.judge(nemotron())), (OWED, "yes"))
        self.declare(terms | {"unlisted": "Refused"}, "--replace")
        self.assertRegex(texts(self.judge(nemotron()))[0], r"does not know: blk.1.attn_k.weight, .* and 29 more\.$")

    def test_a_star_is_never_needed_and_yields_to_an_exact_name(self):
        roles = {"wide": "FP32", "half": "float16", "packed": ["q8_0"]}
        tensors = {"*norm*": "wide", "blk.#.*_norm.weight": "half", "output_norm.weight": "packed", "no.*": "wide"}
        self.declare(SMALL | {"roles": roles, "tensors": tensors, "unlisted": "ignored"})
        self.assertEqual(self.answer(self.judge(nemotron(output_norm="Q8_0", attn_norm="F16"))), (OWED, "yes"))
        self.assertIn("output_norm.weight is F32", texts(self.judge(nemotron()))[0])
        self.assertIn("attn_norm.weight are BF16", texts(self.judge(nemotron(attn_norm="BF16")))[0])

    def test_a_tensor_that_two_kinds_share_tells_neither(self):
        shared = {"blk.#.ffn_up.weight": "any"}
        layers = {
            "plain": shared | {"blk.#.ffn_down.weight": "any"},
            "gated": shared | {"blk.#.ffn_gate.weight": "any"},
        }
        self.declare(SMALL | {"roles": {"any": "q6_k"}, "tensors": None, "layers": layers, "unlisted": "ignored"})
        self.assertEqual(self.judge(nemotron())["causes"], [])
        self.assertIn(
            "blk.2.ffn_up.weight for its plain layers", texts(self.judge(without(nemotron(), "_up.weight")))[0]
        )

    def test_draft_layers_are_held_to_it_only_if_the_loader_reads_them(self):
        metadata, tensors = nemotron()
        tensors += [("blk.5.nextn.eh_proj.weight", "F16", [8]), ("blk.5.ffn_up.weight", "F16", [8])]
        drafted = metadata | {"nemotron_h.block_count": 6}, tensors
        self.json("declare", EXAMPLE / "contract.yaml")
        self.assertEqual(self.answer(self.judge(drafted)), (OWED, "yes"))
        self.declare((EXAMPLE / "contract.yaml").read_text() + "draft_layers: read\n", "--replace")
        self.assertIn("blk.5.ffn_up.weight is F16", texts(self.judge(drafted))[0])

    def test_safetensors_too_unless_the_load_format_may_skip_them(self):
        terms = {"format": "safetensors", "architectures": "LlamaForCausalLM", "roles": {"all": "f16"}}
        self.declare(terms | {"tensors": {"lm_head.weight": "all"}, "unlisted": "ignored"})
        asked = (write_checkpoint(self.home / "model", *decoder()), "--on", "t4", "--runtime", "nemotron-loader")
        self.assertEqual(
            texts(self.check(*asked)), ["The loader reads all tensors as F16, but lm_head.weight is BF16."]
        )
        row = self.check(*asked, "--load-format", "dummy")
        self.assertEqual((row["standing"], codes(row["warnings"])), (OWED, ["tensor-type-unsupported"]))

    def test_each_of_two_stacks_has_its_own_number_of_layers(self):
        names = [
            f"model.{stack}.layers.{n}.fc1.weight"
            for stack, count in (("encoder", 4), ("decoder", 2))
            for n in range(count)
        ]
        config = {"model_type": "whisper", "num_hidden_layers": 4}
        folder = write_checkpoint(self.home / "whisper", config, [(name, "F32", [8, 8]) for name in names])
        tensors = {f"model.{stack}.layers.#.fc1.weight": "any" for stack in ("encoder", "decoder")}
        self.declare(SMALL | {"format": "safetensors", "architectures": "whisper", "tensors": tensors})
        self.assertEqual(self.answer(self.check(folder, "--on", "t4", "--runtime", "nemotron-loader")), (OWED, "yes"))

    def test_replacing_tells_of_the_architectures_that_lose_their_contract(self):
        self.declare(SMALL | {"architectures": ["nemotron_h", "llama"]})
        self.assertEqual(self.declare(SMALL, "--replace")["dropped_architectures"], ["llama"])

    def test_a_fault_is_told_with_its_line_and_nothing_is_stored(self):
        text = (EXAMPLE / "contract.yaml").read_text()
        faults = [
            ("[q5_0]", "[q4_K_M]", "q4_K_M names a mix of types in a file, not a tensor's type; did you mean Q4_K?"),
            ("[q5_0]", "[q7_K]", "'q7_K' is not a tensor type of gguf"),
            ("[q5_0]", "[]", "the role 'embedding' has no type"),
            ("[q5_0]", "q5_0, q8_0", "'q5_0, q8_0' is not one name"),
            (
                "weight: head",
                "weight: tail",
                "a tensor takes one of the roles: embedding, head, mamba, norm, projection",
            ),
            ("blk.#.ssm_a", "blk.0.ssm_a", "write # in place of '0'"),
            ("blk.#.ssm_a", "blk.N.ssm_a", "write # in place of 'N'"),
            ("blk.#.ssm_a", "blk.{i}.ssm_a", "'blk.{i}.ssm_a' is no tensor's name"),
            ("blk.#.ssm_a", "ssm_a", "the names in one kind of layer are alike up to a #"),
            ("blk.#.ssm_a", "blk.#.attn_norm.weight", "blk.#.attn_norm.weight is listed already, under 'tensors'"),
            ("[derived.*]", "[derived.]", "for every name that begins with 'derived.', write derived.*"),
            ("[derived.*]", "[output*]", "output.weight is both reserved and read"),
            ("[blk.#.ssm_conv1d.bias]", "[blk.#.conv.bias]", "blk.#.conv.bias has no role"),
            ("optional:", "optionals:", "unknown key 'optionals'"),
            ("format: gguf", "format: onnx", "unknown value 'onnx'"),
            ("runtime: nemotron-loader", "runtime: [a]", "'runtime' takes a recorded name"),
        ]
        for old, new, told in faults:
            line = text[: text.index(old)].count("\n") + 1
            with self.subTest(new):
                self.fails(
                    "declare", self.file("c.yaml", text.replace(old, new, 1)), saying=f"c.yaml: line {line}: {told}"
                )
        for key in SMALL:
            self.fails("declare", self.file("c.yaml", SMALL | {key: None}), "--runtime", "nemotron-loader", saying=key)
        self.fails("declare", self.file("c.yaml", SMALL), saying="name it with --runtime", exit=2)
        self.fails("declare", "c.yaml", "--runtime", "vllm@0.19.0", saying="is a release")
        self.fails("declare", "c.yaml", "--runtime", "other", saying="the ledger has no runtime 'other'")
        many = SMALL | {"tensors": {f"t{n}": "any" for n in range(1025)}}
        self.fails("declare", self.file("c.yaml", many), "--runtime", "nemotron-loader", saying="limit of 1024")
        self.assertEqual(self.records("loader-contract"), [])


class Launches(LaunchCase):
    def test_a_launch_that_served_contradicts_a_contract(self):
        self.launch("worker", {})
        terms = SMALL | {"format": "safetensors", "architectures": "llama"}
        self.json("declare", self.file("terms.yaml", terms), "--runtime", FILES)
        self.assertEqual(codes(self.ask()["causes"]), ["tensor-type-unsupported"])
        self.launch()
        self.assert_admitted(self.ask())
        self.assertIn("contradicted", codes(self.ask()["warnings"]))


class Owners(Judging, TeamCase):
    def setUp(self):
        super().setUp()
        self.people = {name: self.person(name) for name in ("one", "two")}
        for name, who in self.people.items():
            key = self.json("key", "new", env=who)["keys"][0]["public_key"]
            self.policy["keys"].append({"name": name, "roles": ["author", "owner"], "public_key": key})
        self.file("loadline.yaml", self.policy)
        for who in self.people.values():
            self.json("add", "facts", EXAMPLE / "runtime.yaml", env=who)

    def test_it_counts_only_from_an_owners_key(self):
        one, two = self.people.values()
        self.json("declare", EXAMPLE / "contract.yaml", env=one)
        self.sync(one)
        self.sync(two)
        self.assertEqual(self.judge(nemotron(token_embd="F16"), env=two)["standing"], REFUSED)
        self.policy["keys"][1]["roles"] = ["author", "probe", "builder", "maintainer"]
        self.file("loadline.yaml", self.policy)
        row = self.judge(nemotron(token_embd="F16"), env=two)
        self.assertEqual((row["standing"], codes(row["warnings"])), (OWED, ["placement-owed", "untrusted-records"]))
        self.fails("declare", EXAMPLE / "contract.yaml", saying="add `owner` to the roles of your key 'one'", env=one)

    def test_contracts_that_disagree_conflict_in_either_order_and_refuse_what_both_do(self):
        one, two = self.people.values()
        wider = (EXAMPLE / "contract.yaml").read_text().replace("[q5_0]", "[q5_0, f16]")
        first = self.json("declare", EXAMPLE / "contract.yaml", env=one)["id"]
        second = self.declare(wider, env=two)["id"]
        for who in (one, two, one):
            self.sync(who)
        for who in (one, two):
            row = self.judge(nemotron(token_embd="F16"), env=who)
            self.assertEqual(self.answer(row), (OWED, "conflict"))
            self.assertEqual(question(row, "loader-accepts")["evidence"], sorted([first, second]))
        gate = ("check", "1.gguf", "--on", "t4", "--runtime", "nemotron-loader", "--fail-on", "refusal")
        self.run_program(*gate, exit=10, env=one)
        self.assertEqual(len(self.judge(nemotron(ssm_a="F16"), env=one)["causes"]), 1)
        self.fails("declare", "terms.yaml", "--replace", saying="replacing it takes a maintainer", env=two)
        self.json("retract", first, env=one)
        self.run_program(*gate, exit=0, env=one)
