"""GGUF files on disk and on the Hub: what they hold, which one is meant, and what is wrong with them."""

import gzip
import json
import os
import re
import shutil
import struct
import subprocess

from gguf_families import FAMILIES
from gguf_files import WIDTH, attention, llama, matrices, mlp, model, size_of, vectors, write_gguf, write_split
from harness import BIN, SHARED, Case, codes, decoder, header_of, needs_corpus, question, write_shard
from mock_hub import MockHub

CORPUS = SHARED / "corpus/gguf"


def total(tensors, pattern=""):
    return sum(size_of(tensor) for tensor in tensors if re.search(pattern, tensor[0]))


def filled(census):
    return {name: size for name, size in census["classes"].items() if size}


class Census(Case):
    def test_a_file_is_counted_and_derived_again_without_it(self):
        metadata, tensors = llama()
        words = {"tokenizer.ggml.tokens": [f"word{n}" for n in range(200000)], "nested": [[1, 2], [3]]}
        path = write_gguf(self.home / "m.gguf", words | metadata, tensors)
        census = self.json("census", path)
        self.assertEqual(
            [census[key] for key in ("container", "architecture", "tensors", "shards", "payload_bytes", "file_bytes")],
            ["gguf", "llama", len(tensors), 1, total(tensors), path.stat().st_size],
        )
        parts = {"embedding": "embd", "attention": "attn_[qkvo]", "dense-mlp": "ffn_[gud]", "norm": "norm"}
        self.assertEqual(filled(census), {name: total(tensors, pattern) for name, pattern in parts.items()})
        self.assertEqual(census["types"], {"Q8_0": total(tensors) - 5 * 4 * WIDTH, "F32": 5 * 4 * WIDTH})
        self.assertEqual(census["quantization"]["quantized_classes"], ["embedding", "attention", "dense-mlp"])
        self.assertEqual(self.json("census", path), census)
        self.assertEqual(len(self.records()), 2)

        start = path.read_bytes()
        path.unlink()
        shown = self.json("show", census["manifest"])
        self.assertEqual(shown["census"], census)
        header = shown["statement"]["predicate"]["shards"][0]["header"]
        kept = subprocess.run([BIN / "loadline", "show", header, "--carrier"], env=self.env, capture_output=True).stdout
        self.assertEqual(kept, start[: len(kept)])
        self.assertIn(tensors[-1][0].encode(), kept)
        self.fails("show", header, "--carrier", "--json", saying="is not text", exit=2)

    def test_the_metadata_is_part_of_the_layout_and_the_name_and_padding_are_not(self):
        metadata, tensors = llama()
        tensors += vectors(3, "odd")
        path = write_gguf(self.home / "m.gguf", metadata, tensors)
        blob = shutil.copy(path, self.home / "sha256-0123")
        os.truncate(blob, path.stat().st_size - 20)
        longer = write_gguf(self.home / "n.gguf", metadata | {"llama.context_length": 8192}, tensors)
        first, copy, other = (self.json("census", each) for each in (path, blob, longer))
        self.assertEqual((copy["layout"], copy["file_bytes"]), (first["layout"], first["file_bytes"] - 20))
        self.assertNotEqual(first["layout"], other["layout"])

    def test_fp8_is_a_type_of_one_byte_for_tensors_and_for_the_cache(self):
        metadata, tensors = llama()
        tensors = [(name, "F8_E4M3" if kind == "Q8_0" else kind, shape) for name, kind, shape in tensors]
        path = write_gguf(self.home / "m.gguf", metadata | {"general.file_type": 42}, tensors)
        census = self.json("census", path)
        self.assertEqual(census["types"], {"F8_E4M3": total(tensors) - 5 * 4 * WIDTH, "F32": 5 * 4 * WIDTH})
        self.assertEqual(census["quantization"]["quantized_classes"], ["embedding", "attention", "dense-mlp"])
        wide, narrow = (
            self.check("--on", "t4", "--", "llama-server", "-m", path, "-ctk", kind, "-ctv", kind)["cache"]
            for kind in ("f16", "f8_e4m3")
        )
        self.assertEqual(wide["bytes_per_token"], 2 * narrow["bytes_per_token"])

    def test_experts_and_draft_layers(self):
        sparse = attention() + matrices("F32", ffn_gate_inp=[WIDTH, 8]) + vectors(8, "exp_probs_b.bias")
        sparse += mlp("Q4_K", "_exps", 8) + mlp("Q6_K", "_shexp")
        layers = [attention() + mlp(), sparse, sparse, [*sparse, ("nextn.eh_proj.weight", "F16", [512, WIDTH])]]
        metadata, tensors = model(
            "glm4moe", layers, {"expert_count": 8, "expert_used_count": 2, "nextn_predict_layers": 1}
        )
        census = self.json("census", write_gguf(self.home / "m.gguf", metadata | {"general.alignment": 64}, tensors))
        parts = {"draft": r"\.3\.", "routed-experts": "[12].*_exps", "shared-experts": "[12].*_shexp"}
        for name, pattern in (parts | {"router": "[12].*(_inp|probs)", "other": "^$"}).items():
            self.assertEqual(census["classes"][name], total(tensors, pattern), name)
        one = 3 * WIDTH * 512 // 256 * 144
        self.assertEqual(
            census["experts"], {"count": 8, "active": 2, "layers": 2, "derived_bytes": None, "header_bytes": one}
        )
        self.assertEqual((census["warnings"], census["cache"]["bytes_per_token"]), ([], 3 * 512))
        unmarked = [tensor for tensor in tensors if "nextn" not in tensor[0]]
        for name, pairs, held in (("by-tensors", {}, tensors), ("by-metadata", metadata, unmarked)):
            census = self.json("census", write_gguf(self.home / f"{name}.gguf", pairs, held))
            self.assertEqual(census["classes"]["draft"], total(held, r"\.3\."), name)

    def test_the_cache_is_what_llama_cpp_printed(self):
        for name, (files, printed) in FAMILIES.items():
            cache = self.json("census", write_gguf(self.home / f"{name}.gguf", *files))["cache"]
            self.assertAlmostEqual(cache["context_bytes"] / 2**20, printed, 2, name)
        metadata, tensors = llama()
        encoder = write_gguf(self.home / "encoder.gguf", metadata | {"llama.attention.causal": False}, tensors)
        self.assertIsNone(self.json("census", encoder)["cache"])

    def test_a_fused_projection_belongs_to_its_layers_kind(self):
        fused = matrices("F16", attn_qkv=[WIDTH, 512])
        layers = [fused + matrices("F16", **{name: [WIDTH, WIDTH]}) for name in ["ssm_out", "attn_output"] * 2]
        metadata, tensors = model("qwen35", layers)
        census = self.json("census", write_gguf(self.home / "m.gguf", metadata, tensors))
        self.assertEqual(census["classes"]["recurrent"], total(tensors, "[02].(attn_qkv|ssm)"))
        self.assertEqual(census["classes"]["attention"], total(tensors, "[13].attn_[qo]"))
        self.assertIsNone(census["cache"], "nothing gives the size of the state")

    def test_a_projector_is_vision_and_is_not_counted_with_its_model(self):
        tower = [("v.blk.0.attn_q.weight", "F16", [64, 64]), ("mm.0.weight", "F16", [64, 32])]
        projector = write_gguf(self.home / "m/mmproj-F16.gguf", {"general.architecture": "clip"}, tower)
        write_gguf(self.home / "m/m-F16.gguf", *llama("F16"))
        census = self.json("census", projector)
        self.assertEqual((filled(census), codes(census["warnings"])), ({"vision": total(tower)}, ["not-a-model"]))
        for name in ("m", "m:f16"):
            census = self.json("census", name)
            self.assertEqual((census["classes"]["vision"], census["set_aside"]), (0, ["mmproj-F16.gguf"]))

    def test_vllms_laws_never_refuse_it(self):
        metadata, tensors = llama()
        path = write_gguf(self.home / "m.gguf", metadata | {"architectures": "LlamaForCausalLM"}, tensors)
        overrides = json.dumps({"architectures": ["LlamaForCausalLM"]})
        for runtime in ([], ["--runtime", "vllm@0.19.0"]):
            row = self.check(path, "--on", "3xt4", "--dtype", "bfloat16", "--hf-overrides", overrides, *runtime)
            self.assertEqual((row["standing"], row["causes"]), ("calibration-required", []))
            self.assertEqual(question(row, "placement")["answer"], "unknown")


class Serving(Case):
    def serve(self, family, flags=""):
        path = write_gguf(self.home / f"{family}.gguf", *FAMILIES[family][0])
        return self.check("--on", "t4", "--", "llama-server", "-m", path, *flags.split())

    def test_the_servers_flags_shape_the_cache_as_it_printed(self):
        for family, flags, printed in (
            ("gemma3", "", "9.5 MiB"),
            ("gemma3", "-c 3000 -np 3 -ub 128", "8.2 MiB"),
            ("gemma3", "-c 9000 -np 2 -kvu -ctk q8_0 -ctv q4_0", "3.7 MiB"),
            ("gemma3", "-c 4096 --swa-full", "14.0 MiB"),
            ("nemotron_h", "", "2.3 MiB"),
        ):
            with self.subTest(flags):
                row = self.serve(family, flags)
                self.assertIn(f"{printed} for all slots", " ".join(row["assumptions"]))
                self.assertEqual(row["standing"], "calibration-required")

    def test_a_context_beyond_the_models_is_capped_and_not_refused(self):
        row = self.serve("llama", "-c 10000000000")
        self.assertEqual((row["causes"], row["cache"]["context_bytes"]), ([], 4096 * 1024))
        self.assertIn("context-capped", codes(row["warnings"]))
        self.assertNotIn("context-capped", codes(self.serve("llama", "-c 8192 -np 2")["warnings"]))

    def test_a_model_larger_than_the_devices_is_warned_of_and_not_refused(self):
        metadata, tensors = llama()
        path = write_gguf(self.home / "m.gguf", metadata, tensors + matrices("F16", output=[2**17, 80000]))
        for topology, warned in (("t4", True), ("2xt4", False)):
            row = self.check(path, "--on", topology)
            self.assertEqual((row["causes"], "exceeds-devices" in codes(row["warnings"])), ([], warned))

    def test_what_is_no_model_gets_no_standing(self):
        for metadata, tensors, saying in (
            ({"general.architecture": "clip"}, vectors(8, "v.class_embd"), "--mmproj"),
            ({"general.type": "adapter"}, vectors(8, "output.lora_a"), "--lora"),
            (llama()[0], [], "holds no tensors"),
        ):
            self.fails("check", write_gguf(self.home / "m.gguf", metadata, tensors), "--on", "t4", saying=saying)


class Damage(Case):
    def damaged(self, path, saying):
        row = self.check(path, "--on", "h100-80gb")
        self.assertEqual(set(codes(row["causes"])), {"checkpoint-damaged"})
        self.assertIn(saying, row["causes"][0]["text"])
        return row

    def test_a_file_that_ggml_would_refuse(self):
        metadata, tensors = llama()
        whole = write_gguf(self.home / "m.gguf", metadata, tensors).read_bytes()
        for number, (content, saying) in enumerate(
            (
                (b"", "ends within its header"),
                (whole[:300], "ends within its header"),
                (whole[:-1], "its header describes"),
                (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "Git LFS pointer"),
                (b"<!doctype html>", "a web page"),
                (bytes(4096), "does not begin with a GGUF header"),
                (whole[:24] + b"\xff" * 8 + whole[32:], "impossible length"),
                (whole[:8] + b"\xff" * 8 + whole[16:], "ends within its header"),
            )
        ):
            with self.subTest(saying):
                (self.home / f"{number}.gguf").write_bytes(content)
                self.damaged(f"{number}.gguf", saying)
        for number, (pairs, held, offsets, saying) in enumerate(
            (
                (metadata, tensors, {"output_norm.weight": 0}, "overlaps output_norm.weight"),
                (metadata, tensors, {"output_norm.weight": 2**40}, "misplaces output_norm.weight"),
                (metadata, tensors + tensors[:1], None, "holds token_embd.weight twice"),
                ([("a", 1), ("a", 2)], tensors, None, "the key a twice"),
                ({"general.alignment": 12}, tensors, None, "alignment 12"),
                ({"split.count": (2, struct.pack("<H", 2))}, tensors, None, "has no split.no"),
                (metadata, [("t", "Q4_K", [128, 2])], None, "not whole Q4_K blocks"),
                (metadata, [("t", "F32", [0, 2**40, 2**40])], None, "too large"),
                (metadata, [("t", "F32", [1] * 5)], None, "5 dimensions"),
                (metadata, [("t" * 64, "F32", [1])], None, "at most 63 bytes"),
            )
        ):
            with self.subTest(saying):
                self.damaged(write_gguf(self.home / f"made{number}.gguf", pairs, held, offsets=offsets), saying)
        self.assertEqual(self.records("header-census"), [])

    def test_what_only_one_reader_stops_on_fails_a_gate_and_is_no_damage(self):
        metadata, tensors = llama()
        odd = {
            "alignment 24": {"general.alignment": 24},
            "alignment that is not a uint32": {"general.alignment": (10, struct.pack("<Q", 32))},
            "split.count that is not a uint16": {"split.count": 0},
        }
        cases = [
            (write_gguf(self.home / f"{len(told)}.gguf", metadata | more, tensors), told) for told, more in odd.items()
        ]
        for number, written in enumerate(({"step": 5}, {"format": "pt"})):
            folder = self.model(f"m{number}")
            write_shard(folder / "model.safetensors", header_of(decoder()[1]) | {"__metadata__": written})
            cases.append((folder, "not one map of texts" if number == 0 else None))
        for path, told in cases:
            verdict = self.json("check", path, "--on", "l4", "--fail-on", "refusal", exit=10 if told else 0)
            against = [warning["text"] for warning in verdict["rows"][0]["warnings"] if warning["would_refuse"]]
            self.assertEqual([told in text for text in against], [True] if told else [])

    def test_what_is_only_unknown_is_an_error_and_no_record(self):
        deep = [1]
        for _ in range(9):
            deep = [deep]
        for metadata, kind, version, saying in (
            ({}, "FUTURE", 3, "t has ggml type 139"),
            ({}, "F32", 4, "GGUF version 4"),
            ({}, "F32", 1, "GGUF version 1"),
            ({}, "F32", 3 << 24, "big-endian"),
            ({"a": (13, b"")}, "F32", 3, "a value of type 13"),
            ({"a": deep}, "F32", 3, "deeper than the limit"),
        ):
            path = write_gguf(self.home / "m.gguf", metadata, [("t", kind, [32])], version)
            self.fails("check", path, "--on", "t4", saying=saying)
        self.fails("census", write_gguf(self.home / "m.gguf", {}, [("t\0u", "F32", [1])]), saying="not UTF-8 text")
        self.assertEqual(self.records(), [])

    def test_a_split_model_needs_all_its_own_parts(self):
        metadata, tensors = llama()
        parts = write_split(self.home / "m/m", metadata, tensors, 3)
        census = self.json("census", parts[0])
        self.assertEqual((census["shards"], census["tensors"], census["architecture"]), (3, len(tensors), "llama"))
        self.assertEqual(self.json("census", "m"), census)
        self.assertEqual(self.json("show", census["id"])["census"]["cache"], census["cache"])
        self.assertEqual(codes(self.json("census", parts[1])["warnings"]), ["fragment"])
        self.fails("check", parts[1], "--on", "t4", saying="one shard of several")
        self.fails("census", shutil.copy(parts[0], self.home / "renamed.gguf"), saying="-00001-of-00003.gguf")

        shutil.copy(parts[1], parts[2])
        self.damaged("m", "m-00003-of-00003.gguf says that it is part 2 of 3")
        shutil.copy(write_split(self.home / "other/m", metadata, tensors[1:], 3)[2], parts[2])
        self.damaged("m", "from another part")
        shutil.copy(write_split(self.home / "other/m", metadata, tensors[:-2], 3)[2], parts[2])
        self.damaged("m", f"the parts hold {len(tensors)} tensors")
        parts[2].unlink()
        self.damaged(parts[0], "m-00003-of-00003.gguf is missing")
        parts[0].unlink()
        self.assertEqual(len(self.damaged("m", "m-00001-of-00003.gguf is missing")["causes"]), 2)


class Choice(Case):
    def setUp(self):
        super().setUp()
        self.folder = self.home / "repository"
        for name, kind in (("Q4_K_M", "Q4_K"), ("UD-Q4_K_XL", "Q6_K"), ("F16", "F16")):
            write_gguf(self.folder / f"tiny-{name}.gguf", *llama(kind))
        write_split(self.folder / "BF16/tiny-BF16", *llama("BF16"), 3)

    def chosen(self, name, **how):
        return next(iter(self.json("census", name, **how)["types"]))

    def test_in_a_folder(self):
        for choice, kind in (("q4_k_m", "Q4_K"), ("Q4_K_XL", "Q6_K"), ("F16", "F16"), ("BF16", "BF16")):
            self.assertEqual(self.chosen(f"repository:{choice}"), kind)
        listing = self.fails("census", "repository", saying="has 4 GGUF models")
        self.assertEqual(re.findall(r"iB  (\S+)", listing), ["BF16", "F16", "Q4_K_M", "UD-Q4_K_XL"])
        self.fails("census", "repository:Q4_K", saying="no GGUF model called 'Q4_K'")
        self.model("repository")
        self.assertEqual(self.json("census", "repository")["container"], "safetensors")
        self.assertEqual(self.chosen("repository:Q4_K_M"), "Q4_K")

    def test_on_the_hub_by_range(self):
        hub = MockHub(self)
        commit = hub.publish(self.folder)
        self.fails("census", "org/tiny", saying="as in org/tiny:BF16")
        census = self.json("census", "org/tiny:bf16")
        self.assertEqual(census["name"], "org/tiny:BF16/tiny-BF16-00001-of-00003.gguf")
        self.assertEqual(census["layout"], self.json("census", "repository:BF16")["layout"])
        self.assertIsNotNone(census["content"])
        ranges = [headers["Range"] for role, _, headers in hub.requests if role == "cdn"]
        self.assertEqual(len(ranges), 3)
        self.assertLessEqual(max(int(wanted.split("-")[1]) for wanted in ranges), 16384)

        address = "https://huggingface.co/org/tiny/blob/main/tiny-Q4_K_M.gguf?download=true"
        for name in ("org/tiny:Q4_K_M", "org/tiny@main:Q4_K_M", f"org/tiny:Q4_K_M@{commit}", address):
            self.assertEqual(self.chosen(name), "Q4_K")
        self.assertEqual(sum(role == "cdn" for role, *_ in hub.requests), 4, "each header is fetched once")
        for name, kind in (
            ("org/tiny:bf16", "BF16"),
            (f"org/tiny:Q4_K_M@{commit}", "Q4_K"),
            (f"org/tiny:tiny-Q4_K_M.gguf@{commit[:8]}", "Q4_K"),
        ):
            self.assertEqual(self.chosen(name, env={"HF_HUB_OFFLINE": "1"}), kind)
        self.fails("census", "org/tiny:F16", env={"HF_HUB_OFFLINE": "1"}, saying="has no record")

    def test_in_the_hubs_cache(self):
        root = self.home / ".cache/huggingface/hub/models--org--tiny"
        shutil.copytree(self.folder, root / "snapshots" / ("a" * 40))
        self.file(root / "refs/main", "a" * 40)
        self.assertEqual(self.chosen("org/tiny:BF16"), "BF16")


@needs_corpus
class Corpus(Case):
    def test_the_real_files(self):
        for name, expected in (
            ("dummy-00001-of-00002", [None, 10, 2, 2208]),
            ("ggml-vocab-llama-spm", ["llama", 0, 1, 723869]),
            ("ggml-vocab-bert-bge", ["bert", 0, 1, 627549]),
        ):
            census = self.json("census", CORPUS / f"{name}.gguf")
            self.assertEqual([census[key] for key in ("architecture", "tensors", "shards", "file_bytes")], expected)

    def test_the_listings_give_their_published_sizes_with_every_tensor_in_a_class(self):
        for listing in CORPUS.glob("*.map.gz"):
            line = r":([\w.]+):shape=\((.*?),?\):dtype=(\w+):elements=\d+:bytes=(\d+)"
            rows = re.findall(line, gzip.decompress(listing.read_bytes()).decode())
            tensors = [(name, kind.upper(), [int(size) for size in shape.split(",")]) for name, shape, kind, _ in rows]
            first = write_split(self.home / listing.name / "m", {}, tensors, len(tensors) + 1)[0]
            census = self.json("census", first)
            self.assertEqual((census["tensors"], census["unclassed"]), (len(rows), []))
            self.assertEqual(census["payload_bytes"], sum(int(row[3]) for row in rows))
