"""The census of files on disk: classes, quantization, which files count, and damage."""

import json
import os
import struct
import subprocess
import sys
import time

from harness import SHARED, Case, codes, decoder, header_of, needs_corpus, nvfp4, size_of, write_checkpoint, write_shard

FIRST, SECOND, INDEX = (
    "model-00001-of-00002.safetensors",
    "model-00002-of-00002.safetensors",
    "model.safetensors.index.json",
)
COMMIT = "c0ffee" + "0" * 34


def grouped(scales, zeros, extra=lambda name, inputs: []):
    """Four-bit integers in groups of 128."""
    return lambda name, outputs, inputs: [
        (f"{name}.qweight", "I32", [inputs // 8, outputs]),
        (f"{name}.{scales}", "F16", [inputs // 128, outputs]),
        (f"{name}.{zeros}", "I32", [inputs // 128, outputs // 8]),
        *extra(name, inputs),
    ]


def scaled(dtype, per_byte, suffix, scale_dtype, rows, columns, weight="weight"):
    return lambda name, outputs, inputs: [
        (f"{name}.{weight}", dtype, [outputs, inputs // per_byte]),
        (f"{name}.{suffix}", scale_dtype, [outputs // rows, inputs // (columns or inputs)]),
    ]


def compressed(**weights):
    return {"quant_method": "compressed-tensors", "config_groups": {"g": {"targets": ["Linear"], "weights": weights}}}


SCHEMES = [
    ("nvfp4", {"quant_method": "modelopt", "quant_algo": "NVFP4"}, nvfp4),
    (
        "fp8-block",
        {"quant_method": "fp8", "weight_block_size": [128, 128]},
        scaled("F8_E4M3", 1, "weight_scale_inv", "F32", 128, 128),
    ),
    (
        "fp8",
        compressed(num_bits=8, type="float", strategy="channel"),
        scaled("F8_E4M3", 1, "weight_scale", "BF16", 1, 0),
    ),
    (
        "int4",
        compressed(num_bits=4, type="int", group_size=32),
        scaled("I32", 8, "weight_scale", "BF16", 1, 32, "weight_packed"),
    ),
    ("int4", {"quant_method": "awq", "bits": 4, "group_size": 128}, grouped("scales", "qzeros")),
    (
        "int4",
        {"quant_method": "gptq", "bits": 4, "group_size": 128},
        grouped("scales", "qzeros", lambda name, inputs: [(f"{name}.g_idx", "I32", [inputs])]),
    ),
    ("mxfp4", {"quant_method": "mxfp4"}, scaled("U8", 2, "weight_scale", "U8", 1, 32)),
]


class Classes(Case):
    def test_every_byte_is_in_its_class(self):
        names = {
            "embedding": ["model.embed_tokens.weight", "backbone.embeddings.weight", "transformer.wte.weight"],
            "head": ["lm_head.weight", "head.weight"],
            "attention": [
                "model.layers.0.self_attn.q_a_layernorm.weight",
                "model.layers.1.self_attn.indexer.wk.weight",
                "backbone.layers.1.mixer.o_proj.weight",
            ],
            "dense-mlp": ["model.layers.0.mlp.gate_proj.weight", "backbone.layers.0.mixer.up_proj.weight"],
            "router": ["model.layers.1.mlp.gate.weight", "model.layers.1.block_sparse_moe.e_score_correction_bias"],
            "shared-experts": ["model.layers.1.mlp.shared_experts.gate_proj.weight"],
            "routed-experts": [
                "model.layers.1.mlp.experts.3.gate_proj.weight",
                "model.layers.0.feed_forward.experts.down_proj",
            ],
            "recurrent": ["model.layers.0.linear_attn.norm.weight", "backbone.layers.0.mixer.A_log"],
            "norm": ["model.norm.weight", "model.layers.1.post_attention_layernorm.weight", "backbone.norm_f.weight"],
            "vision": ["model.visual.blocks.9.attn.qkv.weight", "vision_tower.encoder.layers.2.mlp.fc1.weight"],
            "draft": ["model.layers.2.mlp.experts.3.gate_proj.weight", "model.layers.2.enorm.weight", "mtp.fc.weight"],
            "other": ["model.audio_tower.layers.2.self_attn.q_proj.weight", "model.layers.0.mystery"],
        }
        sizes = {name: 2**bit for bit, name in enumerate(name for group in names.values() for name in group)}
        config = {"architectures": ["NovelForCausalLM"], "num_hidden_layers": 2, "num_nextn_predict_layers": 1}
        folder = write_checkpoint(
            self.home / "m", config, [(name, "U8", [size]) for name, size in sizes.items()], shards=3
        )
        census = self.json("census", folder)
        self.assertEqual(census["classes"], {kind: sum(sizes[name] for name in group) for kind, group in names.items()})
        self.assertEqual(
            (census["tensors"], census["shards"], census["payload_bytes"]), (len(sizes), 3, sum(sizes.values()))
        )
        self.assertEqual(census["file_bytes"], sum(path.stat().st_size for path in folder.glob("*.safetensors")))
        self.assertIn("model.layers.#.mystery", self.run_program("census", folder).stdout)
        row = self.check(folder, "--on", "t4", "--runtime", "vllm@0.19.0")
        self.assertEqual((row["standing"], row["placement"]), ("calibration-required", None))

    def test_each_quantization_is_read_and_its_experts_add_up(self):
        for number, (name, config, linear) in enumerate(SCHEMES):
            with self.subTest(config=config):
                census = self.json(
                    "census", self.model(f"m{number}", experts=4, linear=linear, quantization_config=config)
                )
                one = sum(map(size_of, linear("up", 512, 256) * 2 + linear("down", 256, 512)))
                self.assertEqual(
                    (census["quantization"]["format"], census["quantization"]["quantized_classes"]),
                    (name, ["routed-experts"]),
                )
                self.assertEqual((census["experts"]["derived_bytes"], census["experts"]["header_bytes"]), (one, one))
                self.assertEqual((census["classes"]["routed-experts"], census["warnings"]), (8 * one, []))

    def test_a_side_file_gives_the_quantization_and_a_wrong_one_is_noticed(self):
        folder = self.model(experts=4, linear=nvfp4)
        self.file(
            "model/hf_quant_config.json",
            {"quantization": {"quant_algo": "NVFP4", "group_size": 32, "kv_cache_quant_algo": "FP8"}},
        )
        census = self.json("census", folder)
        self.assertEqual((census["quantization"]["method"], census["quantization"]["fp8_kv_cache"]), ("modelopt", True))
        self.assertEqual(codes(census["warnings"]), ["expert-bytes-differ"])

    @needs_corpus
    def test_every_listing_of_the_corpus_adds_up(self):
        listings = sorted(path.name for path in (SHARED / "corpus/checkpoints").iterdir())
        self.assertIn("glm-5.3-nvfp4", listings)
        for name in listings:
            with self.subTest(name):
                subprocess.run([sys.executable, "-B", SHARED / "tools/standin.py", name, self.home / name], check=True)
                index, census = json.loads((self.home / name / INDEX).read_text()), self.json("census", name)
                self.assertEqual((census["tensors"], census["warnings"]), (len(index["weight_map"]), []))
                self.assertEqual(
                    [census["payload_bytes"], sum(census["classes"].values())], [index["metadata"]["total_size"]] * 2
                )
        census = self.json("census", "glm-5.3-nvfp4")
        figures = (
            census["tensors"],
            census["payload_bytes"],
            census["classes"]["routed-experts"],
            census["classes"]["draft"],
        )
        self.assertEqual(figures, (232_385, 464_795_267_072, 407_686_809_600, 19_905_841_664))


class Files(Case):
    def test_weights_held_twice_count_once(self):
        for shards in (1, 2):
            folder = self.model(f"m{shards}", shards=shards)
            alone = self.json("census", folder)
            write_shard(folder / "consolidated.safetensors", header_of([("tok_embeddings.weight", "BF16", [99])]))
            census = self.json("census", folder)
            self.assertEqual((census["layout"], census["set_aside"]), (alone["layout"], ["consolidated.safetensors"]))

    def test_two_sets_without_an_index_are_an_error(self):
        folder = self.model()
        os.link(folder / "model.safetensors", folder / "a.safetensors")
        (folder / "model.safetensors").rename(folder / "b.safetensors")
        self.fails("census", folder, saying="name the one file that you mean")

    def test_a_single_file_takes_the_config_beside_it_unless_it_is_one_shard_of_several(self):
        whole = self.json("census", self.model("one") / "model.safetensors")
        self.assertEqual(
            (whole["layout"], whole["architecture"]), (self.json("census", "one")["layout"], "LlamaForCausalLM")
        )
        part = self.json("census", self.model("two", shards=2) / FIRST)
        self.assertEqual((part["shards"], part["architecture"], codes(part["warnings"])), (1, None, ["fragment"]))

    def test_one_shard_of_several_is_not_judged(self):
        self.fails("check", self.model(shards=2) / FIRST, "--on", "t4", saying="name its folder")

    def test_layers_that_no_tensor_belongs_to_are_named(self):
        self.assertEqual(codes(self.json("census", self.model(num_hidden_layers=3))["warnings"]), ["layers-absent"])

    def test_a_token_in_a_config_is_not_stored(self):
        census = self.json("census", self.model(token="hf_" + "sesame" * 6))
        config = self.json("show", census["id"])["statement"]["predicate"]["config"]
        self.assertEqual(json.loads(self.run_program("show", "--carrier", config).stdout)["token"], "hf_[removed]")

    def test_a_size_in_quotes_is_an_error(self):
        self.fails("check", self.model(max_position_embeddings="4096"), "--on", "t4", saying="without quotes")

    def test_a_name_warns_when_its_folder_has_since_been_damaged(self):
        self.json("census", self.model(), "--name", "prod")
        gate = "check", "prod", "--on", "t4", "--fail-on", "refusal"
        self.run_program(*gate, exit=0)
        os.truncate(self.home / "model/model.safetensors", 100)
        self.assertIn("is damaged", self.run_program(*gate, exit=10).stdout)

    def cache(self):
        root = self.home / ".cache/huggingface/hub/models--org--tiny"
        snapshot = root / "snapshots" / COMMIT
        snapshot.mkdir(parents=True)
        for number, blob in enumerate(sorted(write_checkpoint(root / "blobs", *decoder(), shards=2).iterdir())):
            (snapshot / blob.name).symlink_to(f"../../blobs/{number}")
            blob.rename(blob.with_name(str(number)))
        self.file(root / "refs/main", COMMIT)
        return root, snapshot

    def test_the_hub_cache_is_read_through_its_links(self):
        root, snapshot = self.cache()
        layout = self.json("census", self.model(shards=2))["layout"]
        for model in (root, snapshot, "org/tiny", f"org/tiny@{COMMIT}"):
            census = self.json("census", model)
            self.assertEqual((census["layout"], census["revision"]), (layout, COMMIT))
        self.fails("census", root, "--revision", "abcdef1", saying="is commit c0ffee0", exit=2)

    def test_a_partial_snapshot_is_a_damaged_copy_and_says_nothing_of_the_revision(self):
        _, snapshot = self.cache()
        (snapshot / SECOND).resolve().unlink()
        cause = self.check(snapshot, "--on", "t4")["causes"][0]
        self.assertEqual(cause["fix"], f"run `hf download org/tiny {SECOND} --revision {COMMIT}`")
        self.fails("check", "org/tiny", "--on", "t4", saying="the cached copy of org/tiny is incomplete")

    def test_a_change_is_seen_even_when_size_and_mtime_stay(self):
        config = self.model() / "config.json"
        time.sleep(0.05)  # old enough for its fingerprint to be kept
        first, before = self.json("census", "model"), config.stat()
        self.assertEqual(self.json("census", "model"), first)
        config.write_text(config.read_text().replace("LlamaFor", "OtherFor"))
        os.utime(config, ns=(before.st_atime_ns, before.st_mtime_ns))
        self.assertEqual(self.json("census", "model")["architecture"], "OtherForCausalLM")

    def test_what_is_no_checkpoint_is_an_error_that_stores_nothing(self):
        self.file("old/pytorch_model.bin", "x")
        self.file(self.model("bad") / "config.json", '{"a": 1,\n}')
        for model, saying in (
            ("./absent", "No such file"),
            ("old", "only others such as pytorch_model.bin"),
            (self.file("a.onnx", "ONNX"), "neither a folder nor"),
            ("bad", "config.json of"),
            ("org/unseen", "HF_HUB_OFFLINE is set"),
        ):
            self.fails("census", model, saying=saying)
        self.assertEqual(self.records(), [])


class Damage(Case):
    def setUp(self):
        super().setUp()
        self.folder = self.model(shards=2)
        self.shard = self.folder / SECOND

    def assert_damaged(self, file, saying, repair):
        row = self.check(self.folder, "--on", "h200")
        self.assertEqual((set(codes(row["causes"])), row["screen"]), ({"checkpoint-damaged"}, None))
        cause = next(cause for cause in row["causes"] if cause["text"].startswith(file))
        self.assertIn(saying, cause["text"])
        self.assertIn(repair, cause["fix"])
        self.assertIsNone(self.json("census", self.folder, exit=21)["payload_bytes"])
        self.assertEqual(self.records("header-census"), [])

    def edit_index(self, change):
        index = json.loads((self.folder / INDEX).read_text())
        change(index["weight_map"])
        self.file(self.folder / INDEX, index)

    def test_truncated_anywhere(self):
        for size in (self.shard.stat().st_size - 1, 100, 3, 0):
            os.truncate(self.shard, size)
            self.assert_damaged(SECOND, "is truncated", f"copy {SECOND} again")

    def test_missing_with_or_without_an_index(self):
        self.shard.unlink()
        self.assert_damaged(SECOND, "is missing", "again")
        (self.folder / INDEX).unlink()
        write_shard(self.folder / "extra.safetensors", header_of([("extra", "U8", [1])]))
        self.assert_damaged(SECOND, "is missing", "again")

    def test_an_lfs_pointer(self):
        for name in (SECOND, INDEX):
            self.file(
                self.folder / name, f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"
            )
            self.assert_damaged(name, "Git LFS pointer", "git lfs pull")

    def test_overlapping_offsets(self):
        header = header_of([("a", "U8", [8]), ("b", "U8", [8])])
        header["b"]["data_offsets"] = [4, 12]
        write_shard(self.shard, header)
        self.assert_damaged(SECOND, "overlapping offsets: b begins at 4, before a ends at 8", "again")

    def test_bytes_after_the_last_tensor(self):
        os.truncate(self.shard, self.shard.stat().st_size + 5)
        self.assert_damaged(SECOND, "5 bytes after its last tensor", "again")

    def test_what_is_not_a_header(self):
        for content, saying in (
            (b"<!DOCTYPE html>", "a web page"),
            (bytes(64), "does not begin"),
            (struct.pack("<Q", 2) + b"{]", "malformed"),
        ):
            self.shard.write_bytes(content)
            self.assert_damaged(SECOND, saying, "again")

    def test_an_index_that_disagrees(self):
        self.edit_index(lambda names: names.update(ghost=SECOND))
        self.assert_damaged(SECOND, "lacks 1 tensor that the index puts in it, such as ghost", "one revision")
        self.edit_index(lambda names: names.update({"lm_head.weight": FIRST}))
        self.assert_damaged(SECOND, f"holds lm_head.weight, which the index puts in {FIRST}", "one revision")
        self.edit_index(lambda names: names.pop("lm_head.weight"))
        self.assert_damaged(SECOND, "which the index does not list", "one revision")
        self.file(self.folder / INDEX, '{"weight_map": {"a"')
        self.assert_damaged(INDEX, "is malformed", "one revision")

    def test_damage_that_the_engine_may_never_meet_only_warns(self):
        self.shard.unlink()
        self.assertEqual(self.check(self.folder, "--on", "h200", "--load-format", "dummy")["causes"], [])
        write_shard(self.folder / "consolidated.safetensors", header_of([("norm.weight", "BF16", [8])]))
        row = self.check(self.folder, "--on", "h200")
        self.assertEqual((row["causes"], codes(row["warnings"])), ([], ["checkpoint-damaged"]))
        self.assertEqual(
            codes(self.check(self.folder, "--on", "h200", "--load-format", "hf")["causes"]), ["checkpoint-damaged"]
        )

    def test_what_python_writes_into_an_index_is_not_damage(self):
        index = json.loads((self.folder / INDEX).read_text())
        self.file(self.folder / INDEX, index | {"metadata": {"loss": float("nan"), "note": "\0"}})
        self.json("census", self.folder)

    def test_damage_belongs_to_one_copy_at_one_observation(self):
        os.truncate(self.shard, 100)
        self.assertEqual(self.check(self.folder, "--on", "h200")["standing"], "refused-structurally")
        self.assertEqual(self.check(self.model("copy", shards=2), "--on", "h200")["standing"], "calibration-required")
        self.assertEqual(self.check(self.model(shards=2), "--on", "h200")["standing"], "calibration-required")
