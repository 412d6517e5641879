"""Draft models that are checkpoints of their own, and models that pool."""

import json

import drafts
from harness import Case, codes, decoder, plain, size_of, write_checkpoint
from mock_hub import MockHub

LAYER_CACHE = 2 * 2 * 64 * 2  # of one token, in a layer of `decoder`


def weights(row, rank=0):
    return row["placement"]["ranks"][rank]["weights_bytes"]


def objections(row):
    return codes(row["causes"] + [each for each in row["warnings"] if each["would_refuse"]])


class Drafts(Case):
    def row(self, draft=None, *, model=None, release="0.26.0", on="l4", flags=(), **config):
        if isinstance(draft, tuple):
            draft = write_checkpoint(self.home / f"draft{len(list(self.home.iterdir()))}", *draft)
        config = {"num_speculative_tokens": 3} | ({"model": str(draft)} if draft else {}) | config
        speculation = ["--speculative-config", json.dumps(config)] if len(config) > 1 else []
        return self.check(model or self.model(), "--on", on, "--runtime", f"vllm@{release}", *speculation, *flags)

    def test_a_head_adds_its_tensors_and_its_layer(self):
        alone = self.row()
        for method, (config, tensors) in (
            ("eagle", drafts.eagle()),
            ("eagle3", drafts.eagle3()),
            ("eagle3", drafts.in_speculators_format()),
        ):
            row = self.row((config, tensors), method=method)
            kept = sum(size_of(each) for each in tensors if each[0] not in ("d2t", "t2d", "embed_tokens.weight"))
            self.assertEqual(weights(row) - weights(alone), kept)
            self.assertEqual(row["cache"]["bytes_per_token"], 3 * LAYER_CACHE)
            self.assertEqual((row["warnings"], row["outlook"]["answer"]), ([], "likely"))

    def test_medusa_has_no_cache(self):
        config, tensors = drafts.medusa()
        row = self.row((config, tensors))
        self.assertEqual(weights(row) - weights(self.row()), sum(map(size_of, tensors)))
        self.assertEqual(row["cache"]["bytes_per_token"], 2 * LAYER_CACHE)

    def test_a_whole_model_from_the_hub_can_exceed_the_gpu(self):
        large = {"layers": 32, "hidden": 4096, "heads": 32, "kv_heads": 8, "width": 14336}
        model = self.model(**large)
        unread = self.row("org/tiny", model=model)
        self.assertEqual((codes(unread["warnings"]), unread["outlook"]["answer"]), (["draft-not-placed"], "unsure"))
        self.assertEqual(
            objections(self.row(self.model("big", **large | {"layers": 31}), model=model)), ["weights-exceed-capacity"]
        )
        MockHub(self).publish(self.model("small", layers=1))
        read = self.row("org/tiny", model=model)
        self.assertEqual(read["cache"]["bytes_per_token"] - unread["cache"]["bytes_per_token"], LAYER_CACHE)
        self.assertEqual(read["outlook"]["answer"], "likely")

    def test_older_releases_cut_a_whole_model_into_stages(self):
        def added(release):
            asked = {"release": release, "on": "2xl4", "flags": ("-pp", 2)}
            row, alone = self.row(draft, **asked), self.row(**asked)
            return objections(row), weights(row, -1) - weights(alone, -1), row["cache"]["bytes_per_token"]

        draft = self.model("small", layers=4)
        cut, whole = added("0.26.0"), added("0.35.0")
        self.assertEqual((cut[::2], whole[::2]), ((["draft-unusable"], 3 * LAYER_CACHE), ([], 5 * LAYER_CACHE)))
        self.assertLess(cut[1], 0.6 * whole[1])

    def test_a_speculators_checkpoint_is_served_with_its_verifier(self):
        speculator = write_checkpoint(self.home / "speculator", *drafts.in_speculators_format())
        unread = self.row(model=speculator)
        self.assertEqual((objections(unread), unread["outlook"]["answer"]), ([], "unsure"))
        MockHub(self).publish(self.model())
        served, explicit = self.row(model=speculator), self.row(speculator, method="eagle3")
        self.assertEqual((served["placement"], served["cache"]), (explicit["placement"], explicit["cache"]))
        self.assertEqual((served["warnings"], served["outlook"]["answer"]), ([], "likely"))
        self.run_program(
            "replay", self.json("check", speculator, "--on", "l4", "--record", exit=10)["decision"], exit=0
        )

    def test_the_flags_of_its_own_name_a_draft_too(self):
        draft = self.model("small", layers=1)
        row = self.row(flags=["--spec-model", draft, "--spec-tokens", "3"])
        self.assertEqual(row["placement"], self.row(draft)["placement"])

    def test_a_draft_must_suit_the_model_and_the_release(self):
        for draft, how in (
            (decoder(vocabulary=2048), {}),
            (decoder(layers=1), {"release": "0.14.0"}),
            (decoder(layers=1), {"on": "2xl4", "draft_tensor_parallel_size": 1}),
            (decoder(layers=1, max_position_embeddings=1024), {"max_model_len": 2048}),
            (decoder(architectures=["Gemma2ForCausalLM"], model_type="gemma2", sliding_window=512, head_dim=64), {}),
            (({"model_type": "mlp_speculator", "n_predict": 3}, plain("head.0", 1024, 256)), {}),
            (drafts.eagle3(hidden=512), {"method": "eagle3"}),
        ):
            with self.subTest(how=how):
                self.assertEqual(objections(self.row(draft, **how)), ["draft-unusable"])
        early = self.row(drafts.dflash(), method="dflash", release="0.19.0")
        self.assertEqual(objections(early), ["flag-value-invalid", "draft-unusable"])
        odd = drafts.eagle3(heads=1, kv_heads=1)
        self.assertEqual(objections(self.row(odd, method="eagle3", on="2xl4")), ["split-indivisible"])
        self.assertEqual(objections(self.row(decoder(width=511), on="2xl4")), ["split-indivisible"])

    def test_a_missing_number_of_tokens_is_fixed(self):
        asked = [self.model(), "--on", "l4", "--speculative-config", json.dumps({"model": str(self.model("small"))})]
        self.assertEqual(objections(self.check(*asked)), ["draft-unusable"])
        self.assertIn('"num_speculative_tokens":3', self.json("fix", *asked)["options"][0]["command"])

    def test_a_draft_of_another_vocabulary_is_dropped(self):
        config = {"model": str(self.model("small", vocabulary=2048)), "num_speculative_tokens": 3}
        fixes = self.json("fix", self.model(), "--on", "l4", "--speculative-config", json.dumps(config))
        self.assertEqual(fixes["options"][0]["changes"], {"speculative-config": None})

    def test_mtp_may_name_its_own_checkpoint_or_another(self):
        family = {"architectures": ["MiMoForCausalLM"], "model_type": "mimo", "num_nextn_predict_layers": 1}
        config, tensors = decoder(**family, auto_map={"AutoConfig": "configuration_mimo.MiMoConfig"})
        trust = ["--trust-remote-code"]
        own = [(name.replace("layers.0", "mtp_layers.0"), *rest) for name, *rest in tensors if "layers.0" in name]
        model = write_checkpoint(self.home / "mimo", config, tensors + own)
        other = write_checkpoint(self.home / "tuned", config | {"note": 1}, tensors + own)
        usual = self.row(model=model, method="mtp")
        self.assertEqual(weights(usual) - weights(self.row(model=model)), sum(map(size_of, own)))
        for row in (self.row(model, model=model, flags=trust), self.row(other, model=model, method="mtp", flags=trust)):
            self.assertEqual((weights(row), row["cache"], row["warnings"]), (weights(usual), usual["cache"], []))

    def test_a_decision_keeps_its_draft(self):
        config = json.dumps({"model": str(self.model("small", layers=1)), "num_speculative_tokens": 3})
        self.run_program("check", self.model(), "--on", "l4", "--speculative-config", config, "--record", exit=10)
        (decision,) = self.records("decision")
        self.run_program("replay", decision["id"], exit=0)


class Pooling(Case):
    def test_a_class_that_pools_has_its_family_and_no_head(self):
        config, tensors = decoder()
        body = [(name.removeprefix("model."), *rest) for name, *rest in tensors[:-1]]
        flags = ["--on", "l4", "--runtime", "vllm@0.26.0"]
        converted = self.check(self.model(), *flags, "--runner", "pooling")
        self.assertEqual(weights(self.check(self.model(), *flags)) - weights(converted), size_of(tensors[-1]))
        for architecture, stored, more, extra in (
            ("LlamaModel", body, ["--runner", "pooling"], 0),
            ("LlamaForSequenceClassification", tensors[:-1] + plain("score", 2, 256), [], 1024),
        ):
            model = write_checkpoint(self.home / architecture, config | {"architectures": [architecture]}, stored)
            row = self.check(model, *flags, *more)
            self.assertEqual((weights(row) - extra, row["cache"]), (weights(converted), converted["cache"]))
            self.assertEqual((row["warnings"], row["outlook"]["answer"]), ([], "likely"))
