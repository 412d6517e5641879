"""Checkpoints as people have them: saved on Windows, oddly named, or no servable model at all."""

import json
import shutil

from gguf_families import llama
from gguf_files import write_gguf
from harness import Case, codes, decoder, header_of, nvfp4, write_shard
from mock_hub import MockHub

INDEX = "model.safetensors.index.json"
COMMIT = "c0ffee" + "0" * 34
ON = "--on", "h200"
BOM, UTF16 = "begins with a byte order mark", "is UTF-16"
SAVED = [
    (None, lambda text: text.replace("\n", " \r\n").encode() + b"\r\n\t \r\n"),
    (BOM, lambda text: text.encode("utf-8-sig")),
    (UTF16, lambda text: b"\xff\xfe" + text.replace("\n", "\r\n").encode("utf-16-le")),
    (UTF16, lambda text: b"\xfe\xff" + text.encode("utf-16-be")),
]


def figures(row):
    parts = [row[part] for part in ("placement", "cache", "screen", "forecast")]
    return row["standing"], [{key: value for key, value in part.items() if key != "evidence"} for part in parts]


class Saved(Case):
    def quantized(self, name):
        folder = self.model(name, shards=2, experts=4, linear=nvfp4)
        self.file(
            folder / "hf_quant_config.json", {"quantization": {"quant_algo": "NVFP4", "exclude_modules": ["*attn*"]}}
        )
        return folder

    def test_the_figures_are_the_same_and_what_stops_an_engine_warns(self):
        plain = self.check(self.quantized("plain"), *ON)
        for name in ("config.json", "hf_quant_config.json", INDEX):
            for number, (saying, save) in enumerate(SAVED):
                with self.subTest(name=name, number=number):
                    file = self.quantized(f"modèle 模型 {name} {number}") / name
                    file.write_bytes(save(json.dumps(json.loads(file.read_text()), indent=2)))
                    row = self.check(file.parent, *ON)
                    self.assertEqual(figures(row), figures(plain))
                    added = [warning for warning in row["warnings"] if warning not in plain["warnings"]]
                    self.assertEqual(codes(added), ["engine-cannot-read"] if saying else [])
                    for warning in added:
                        self.assertIn(f"{name} {saying}", warning["text"])

    def test_a_marked_copy_fails_a_gate_and_is_other_content_than_the_mended_one(self):
        hub, folder = MockHub(self), self.model(shards=2)
        marked = shutil.copytree(folder, self.home / "marked")
        (marked / INDEX).write_text((folder / INDEX).read_text(), "utf-8-sig")
        hub.publish(folder)
        hub.publish(marked, "marked")
        mended, remote = self.json("census", "org/tiny"), self.json("census", "org/tiny@marked")
        self.assertEqual((remote["layout"], codes(remote["warnings"])), (mended["layout"], ["engine-cannot-read"]))
        self.assertNotIn(remote["content"], (mended["content"], None))
        self.assertEqual(self.json("seal", marked)["content"], remote["content"])
        self.run_program("check", "org/tiny", *ON, "--fail-on", "refusal", exit=0)
        self.run_program("check", "org/tiny@marked", *ON, "--fail-on", "refusal", exit=10)
        self.assertIn(BOM, " ".join(self.run_program("plan", marked, exit=0).stdout.split()))

    def test_a_config_that_cannot_be_read_names_the_place(self):
        config = self.model() / "config.json"
        for content, saying in (
            ('{\n"name": "café"}'.encode("cp1252"), "line 2"),
            (b"\n<!doctype html>", "is a web page"),
            (b"", "download it again"),
        ):
            config.write_bytes(content)
            self.assertIn("config.json of", self.fails("census", "model", saying=saying))

    def test_letter_case(self):
        folder = self.model(shards=2)
        plain = self.check(folder, *ON)
        (folder / "config.json").rename(folder / "Config.JSON")
        row = self.check(folder, *ON)
        self.assertEqual(figures(row), figures(plain))
        self.assertIn("Config.JSON was read as config.json", row["warnings"][-1]["text"])
        shard = next(folder.glob("*1-of*"))
        shard.rename(folder / shard.name.upper())
        self.assertIn("differs from it in letter case", self.check(folder, *ON)["causes"][0]["text"])
        loud = (self.model("loud") / "model.safetensors").rename(self.home / "loud/MODEL.SAFETENSORS")
        self.fails("census", "loud", saying="in lower case; rename it")
        self.assertEqual(self.json("census", loud)["tensors"], len(decoder()[1]))

    def test_spaces_and_other_scripts_in_the_hubs_file_names(self):
        hub, folder = MockHub(self), self.model(shards=2)
        index = (folder / INDEX).read_text()
        for shard in list(folder.glob("*.safetensors")):
            name = f"modèle #1 100% {shard.name}"
            index = index.replace(shard.name, json.dumps(name)[1:-1])
            shard.rename(folder / name)
        self.file(folder / INDEX, index)
        write_gguf(folder / "petit modèle Q8_0.gguf", *llama())
        hub.publish(folder)
        self.assertEqual(self.json("census", "org/tiny")["layout"], self.json("census", folder)["layout"])
        for name in ("hf.co/org/tiny:q8_0", f"{hub.url}/org/tiny/blob/main/petit%20mod%C3%A8le%20Q8_0.gguf#x"):
            self.assertEqual(self.json("census", name)["container"], "gguf")

    def test_a_reference_in_the_cache(self):
        root = self.home / "elsewhere/hub/models--org--tiny"
        self.model(root / "snapshots" / COMMIT)
        env = {"HF_HOME": "${BASE}/$PLACE", "BASE": self.home, "PLACE": "elsewhere"}
        reference = self.file(root / "refs/main", COMMIT)
        self.assertEqual(codes(self.json("census", "org/tiny", env=env)["warnings"]), ["hub-not-consulted"])
        for _, save in SAVED:
            reference.write_bytes(save(COMMIT))
            census = self.json("census", "org/tiny", env=env)
            self.assertEqual((census["revision"], codes(census["warnings"])[0]), (COMMIT, "engine-cannot-read"))

    def test_a_token_file(self):
        hub = MockHub(self)
        hub.publish(self.model())
        token = self.file(".cache/huggingface/token", "")
        for _, save in SAVED:
            token.write_bytes(save("hf_saved\n"))
            self.run_program("census", "org/tiny", env={"HF_TOKEN": " ", "HF_HUB_DOWNLOAD_TIMEOUT": 0}, exit=0)
            self.assertEqual(hub.requests[0][2]["Authorization"], "Bearer hf_saved")
            hub.requests.clear()
        token.write_text("export HF_TOKEN=hf_saved")
        self.assertNotIn("hf_saved", self.fails("census", "org/tiny", saying="token holds more than a Hub token"))

    def test_an_address_that_is_no_model_is_answered_without_its_secrets(self):
        said = self.fails("check", "https://me:sesame@files.test/org/name?key=sesame", *ON, saying="write org/name")
        self.assertNotIn("sesame", said)


class NoModel(Case):
    def setUp(self):
        super().setUp()
        self.hub = MockHub(self)

    def publish(self, name, files):
        """A folder of that name, which is a branch too. A file's content is JSON, or None for a few tensors."""
        (self.home / name).mkdir()
        for path, content in files.items():
            file = self.file(f"{name}/{path}", content)
            if content is None:
                write_shard(file, header_of(decoder()[1]))
        self.hub.publish(self.home / name, name)
        return name, f"org/tiny@{name}"

    def said_by(self, model, *commands):
        runs = [self.run_program(command, model, *(ON if command == "check" else ())) for command in commands]
        return [(done.returncode, " ".join((done.stdout + done.stderr).split())) for done in runs]

    def assert_explained(self, model, saying, **exits):
        for command, (code, said) in zip(exits, self.said_by(model, *exits), strict=True):
            self.assertIn(saying, said, command)
            self.assertEqual(code, exits[command], said)

    def test_without_weights_to_read_every_command_says_what_to_do(self):
        config, adapter = {"config.json": decoder()[0]}, {"base_model_name_or_path": "org/base"}
        for name, files, local, remote in (
            ("bin", config | {"pytorch_model.bin": 1, "training_args.bin": 1}, "save_pretrained", "org/tiny@refs/pr/N"),
            (
                "lora",
                {"adapter_model.bin": 1, "adapter_config.json": adapter},
                "Check org/base with --enable-lora",
                None,
            ),
            ("onnx", config | {"onnx/model.onnx": 1}, "onnx/model.onnx, an ONNX export", None),
            ("npz", config | {"weights.npz": 1}, "MLX", None),
            ("half", config | {"model.safetensors.part": 1}, "Finish the download", None),
            ("empty", {}, "has no files at all. Name what holds", None),
            ("notes", {"README.md": "x"}, "has no safetensors or GGUF files. Name what holds", None),
            (
                "pipeline",
                {"model_index.json": {}, "unet/a.safetensors": None, "all.safetensors": None},
                "is a diffusers pipeline",
                None,
            ),
            (
                "parent",
                {"a/model.safetensors": None, "b/model.safetensors": None, "c/m.gguf": 1},
                f"weights in a, b, c; name one, as in {self.home}/parent/a",
                "--include 'a/*'",
            ),
        ):
            for model, saying in zip(self.publish(name, files), (local, remote or local), strict=True):
                with self.subTest(model):
                    self.assert_explained(model, saying, census=1, check=1, plan=1)
        for model in self.publish("bare", config | {"training_args.bin": 1}):
            self.assert_explained(model, "has a config.json but no weights", census=0, check=10, plan=0)
        self.fails("check", *ON, "--", "vllm", "serve", "bare", saying="download them into it")
        self.fails("check", *ON, "--", "vllm", "serve", "org/tiny", "--revision", "bare", saying="another branch")
        self.fails("census", "hf.co/org/tiny/tree/parent/b", saying="b of org/tiny holds safetensors")
        self.fails("census", "bin/pytorch_model.bin", saying="It is a PyTorch pickle")
        self.assertEqual(self.records(), [])

    def test_the_hubs_cache_is_a_folder_of_models(self):
        self.model(f"hub/models--org--tiny/snapshots/{COMMIT}")
        self.fails("census", "hub", saying=f"name one, as in {self.home}/hub/models--org--tiny")

    def test_an_adapter_has_a_census_and_no_verdict_even_beside_a_config(self):
        files = {"adapter_model.safetensors": None, "adapter_config.json": {"base_model_name_or_path": "org/base"}}
        for model in self.publish("lora", files) + self.publish("copied", files | {"config.json": decoder()[0]}):
            self.assert_explained(model, "Check org/base with --enable-lora", census=0, check=1, plan=1)

    def test_weights_that_no_law_reads_are_explained(self):
        weights, settings = {"model.safetensors": None}, {"bits": 4, "group_size": 64}
        mlx = decoder(quantization=settings, quantization_config=settings)[0]
        for name, files, saying in (
            ("alone", weights, "Put the model's own beside them"),
            ("mistral", {"consolidated.safetensors": None, "params.json": {}}, "Mistral's own format"),
            ("unet", weights | {"config.json": {"_diffusers_version": "0.30.0"}}, "part of a diffusers pipeline"),
            ("mlx", weights | {"config.json": mlx}, "quantized by MLX"),
        ):
            for model in self.publish(name, files):
                with self.subTest(model):
                    self.assert_explained(model, saying, census=0, check=10)
                    self.assertIn(saying, self.said_by(model, "plan")[0][1])
