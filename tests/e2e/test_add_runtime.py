"""`loadline add runtime` and `add smi`: identities, the source's standing, and when a release's laws bind."""

import base64
import hashlib
import json
import shutil
import subprocess
import sys
import unittest

from fake_runtime import HANDLER, FakeRuntime
from harness import GIB, ROOT, SHARED, Case, codes, needs_corpus

CONFIG_ID, MANIFEST, COMMIT = "a1" * 32, "b2" * 32, "c3" * 20
UPSTREAM = "https://github.com/vllm-project/vllm"
PAYLOAD_TYPE = "application/vnd.in-toto+json"


def image(id=CONFIG_ID, env=("VLLM_IMAGE_TAG=vllm/vllm-openai:v0.19.0",), **config):
    pulled = [f"serve@sha256:{MANIFEST}"] if id == CONFIG_ID else []
    return {"Id": f"sha256:{id}", "RepoTags": ["serve:1"], "RepoDigests": pulled, "Config": {"Env": env, **config}}


def container(*mounts, **config):
    return {
        "Id": "d4" * 32,
        "Name": "/worker",
        "State": {},
        "Image": f"sha256:{CONFIG_ID}",
        "Mounts": [{"Destination": path} for path in mounts],
        "Config": {"Image": "serve:1", **config},
    }


class RuntimeCase(Case):
    def add(self, content, *flags):
        return self.json("add", "runtime", self.file("inspect.json", content), *flags)

    def laws_bind(self, runtime, *flags):
        """Four heads do not divide among three ranks: a refusal where laws bind, and a warning where they advise."""
        self.row = self.check(self.model(), "--on", "3xh100", "--runtime", runtime, *flags)
        self.assertIn("split-indivisible", codes(self.row["causes"] + self.row["warnings"]))
        return self.row["standing"] == "refused-structurally"

    def meaning(self, name):
        return self.check(self.model(), "--on", "h100", "--runtime", name)["subject"]["runtime"]["digests"]


class Images(RuntimeCase):
    def test_config_id_manifest_and_tag_are_kept_apart(self):
        added = self.add([image()])
        self.assertEqual(added["id"], f"sha256:{CONFIG_ID}")
        self.assertEqual((added["source"]["standing"], added["source"]["version"]), ("claimed", "0.19.0"))
        self.assertEqual(self.meaning("serve:1"), {"image_config": CONFIG_ID, "image_manifest": MANIFEST})
        # Only a probe links one digest to another.
        self.assertEqual(self.meaning(CONFIG_ID[:12]), {"image_config": CONFIG_ID})
        self.assertEqual(self.meaning(f"serve@sha256:{MANIFEST}"), {"image_manifest": MANIFEST})
        self.assertFalse(self.add([image()])["added"])
        self.assertEqual(len(self.records()), 4)  # with the checkpoint's two

    def test_a_claim_only_advises_and_no_claim_is_unknown(self):
        self.add([image()])
        self.assertEqual(
            [self.laws_bind("serve:1"), self.laws_bind("serve:1", "--assume", "vllm@0.19.0")], [False, True]
        )
        self.assertEqual(self.add(image("e5" * 32, ["VLLM_BUILD_COMMIT=unknown"]))["source"]["standing"], "unknown")

    def test_no_secret_reaches_the_ledger(self):
        secrets = ["HF_TOKEN=s3cret", "VLLM_API_KEY=s3cret", "ODD=s3cret", "VLLM_URL=https://me:s3cret@example.org"]
        labels = {"traefik.users": "s3cret", "vllm.args": "--api-key s3cret"}
        added = self.add(
            container(Env=[*secrets, "VLLM_USE_V1=1"], Cmd=["s3cret"], Labels=labels) | {"Args": ["s3cret"]}
        )
        record = self.run_program("show", added["record"], "--json", exit=0).stdout
        carrier = json.loads(record)["statement"]["predicate"]["inspected"]
        kept = self.run_program("show", "--carrier", carrier, exit=0).stdout
        self.assertIn('"VLLM_USE_V1":"1"', kept)
        self.assertNotIn("s3cret", record + kept)

    def test_an_old_container_does_not_take_a_tag_back(self):
        self.add([image("e5" * 32)])
        self.assertEqual(self.add([container("/models")])["names"], ["worker"])
        self.assertEqual([self.meaning(name)["image_config"] for name in ("worker", "serve:1")], [CONFIG_ID, "e5" * 32])

    def test_a_tag_of_several_images_is_bound_to_none(self):
        added = self.add([image(), image("e5" * 32)])["runtimes"]
        self.assertEqual([(one["tags"], one["names"]) for one in added], [(["serve:1"], [])] * 2)
        self.assertIsNone(self.meaning("serve:1"))

    def test_a_container_with_code_mounted_over_it_is_not_its_image(self):
        patch = "/usr/local/lib/python3.12/dist-packages/vllm/envs.py"
        added = self.add(container(patch, "/extra", "/models", Env=["PYTHONPATH=/extra/lib"]))
        self.assertEqual(added["source"]["mounts"], [patch, "/extra"])
        self.assertIsNone(self.meaning("worker"))
        self.fails("add", "runtime", "inspect.json", "--name", "prod", saying="probe the container")

    def test_a_container_that_installs_or_patches_as_it_starts_is_not_its_image(self):
        for script in ("uv pip install -U transformers && vllm serve m", "cd /src;patch -p1 <fix && vllm serve m"):
            self.add(container(Entrypoint=["bash", "-c"], Cmd=[script]))
            self.assertIsNone(self.meaning("worker"))
            self.fails("add", "runtime", "inspect.json", "--name", "prod", saying="as it starts")
        self.add(container(Cmd=["--model", "org/dispatch", "--port", "1"]))
        self.assertIsNotNone(self.meaning("worker"))

    def test_oci_files_are_named_by_their_bytes(self):
        def blob(content):
            text = json.dumps(content)
            digest = hashlib.sha256(text.encode()).hexdigest()
            self.file(f"layout/blobs/sha256/{digest}", text)
            return {"digest": f"sha256:{digest}"}

        config = blob({"rootfs": {"diff_ids": []}, "config": {"Env": ["VLLM_VERSION=0.19.0"]}})
        manifest = blob({"config": config, "layers": []})
        others = [{"digest": f"sha256:{MANIFEST}"}, blob({"config": blob({})}) | {"platform": {"os": "unknown"}}]
        self.file("layout/index.json", {"manifests": [blob({"manifests": [manifest, *others]})]})
        self.file("layout/oci-layout", {"imageLayoutVersion": "1.0.0"})
        path = self.home / "layout/blobs/sha256" / config["digest"][7:]
        self.assertEqual(self.json("add", "runtime", path)["id"], config["digest"])
        digests = {"image_config": config["digest"][7:], "image_manifest": manifest["digest"][7:]}
        self.assertEqual(self.json("add", "runtime", "layout")["digests"], digests)
        path.write_text("{}")
        self.fails("add", "runtime", "layout", saying="does not match its digest")

    def test_what_is_no_runtime_is_refused_by_name(self):
        for content, saying in (
            ([], "no such image"),
            ({"Name": "bridge", "Id": CONFIG_ID, "Driver": "bridge"}, "no image or container"),
            ({"manifests": []}, "an index of images"),
            (image() | {"Id": "sha256:a1a1"}, "the image's id"),
            ('[{"Id": "sha2', "bad.json"),
        ):
            self.fails("add", "runtime", self.file("bad.json", content), saying=saying)
        self.fails("add", "runtime", "serve:2", saying="docker inspect serve:2 |")
        self.fails("add", "runtime", self.home, saying="not a virtual environment")
        self.assertEqual(self.records(), [])

    @needs_corpus
    def test_real_inspections(self):
        folder = SHARED / "corpus/hosts/docker"
        found = {path.name: self.json("add", "runtime", path) for path in sorted(folder.glob("*.json"))}
        self.assertEqual(*(found[f"vllm-0.20.1-overlay.{of}.json"]["id"] for of in ("image", "container")))
        self.assertEqual(found["vllm-local-build.image.json"]["source"]["commit"], "a919d635d")
        self.assertEqual(found["sglang-ngc.image.json"]["source"]["standing"], "unknown")


@unittest.skipUnless(shutil.which("openssl"), "skipped: there is no openssl to sign with")
class Provenance(RuntimeCase):
    def setUp(self):
        super().setUp()
        self.openssl("genpkey", "-algorithm", "ed25519", "-out", "builder.key")
        self.trust("builder")

    def openssl(self, *words):
        return subprocess.run(["openssl", *words], cwd=self.home, check=True, capture_output=True).stdout

    def trust(self, role):
        public = self.openssl("pkey", "-in", "builder.key", "-pubout").decode()
        self.file("loadline.yaml", {"keys": [{"name": "ci", "roles": [role], "public_key": public}]})

    def statement(self, uri=f"{UPSTREAM}.git#v0.19.0", subject=MANIFEST, predicate=None):
        source = {"uri": uri, "digest": {"sha1": COMMIT}}
        return {
            "_type": "https://in-toto.io/Statement/v1",
            "subject": [{"name": "serve", "digest": {"sha256": subject}}],
            "predicateType": "https://slsa.dev/provenance/v1",
            "predicate": predicate or {"buildDefinition": {"externalParameters": {"configSource": source}}},
        }

    def signed(self, **how):
        payload = json.dumps(self.statement(**how))
        self.file("message", f"DSSEv1 {len(PAYLOAD_TYPE)} {PAYLOAD_TYPE} {len(payload)} {payload}")
        signature = self.openssl("pkeyutl", "-sign", "-rawin", "-inkey", "builder.key", "-in", "message")
        encoded = [base64.b64encode(part).decode() for part in (payload.encode(), signature)]
        return {"payloadType": PAYLOAD_TYPE, "payload": encoded[0], "signatures": [{"sig": encoded[1]}]}

    def standing(self, provenance):
        shutil.rmtree(self.home / "ledger", ignore_errors=True)
        return self.add(image(), "--provenance", self.file("provenance.json", provenance))["source"]["standing"]

    def test_trust_is_judged_when_folding(self):
        self.assertEqual(self.standing(self.signed()), "established")
        self.assertTrue(self.laws_bind("serve:1"))
        self.trust("probe")
        self.assertFalse(self.laws_bind("serve:1"))
        self.assertEqual(self.row["subject"]["runtime"]["source"]["standing"], "claimed")

    def test_the_builder_s_word_outranks_a_label(self):
        dependencies = [
            {"uri": "git+https://example.org/actions@v1", "digest": {"gitCommit": "f" * 40}},
            {"uri": f"git+{UPSTREAM}@refs/tags/v0.20.1", "digest": {"gitCommit": COMMIT}},
        ]
        build = {"externalParameters": {"workflow": {"repository": UPSTREAM}}, "resolvedDependencies": dependencies}
        lines = [self.signed(subject="e5" * 32), {"dsseEnvelope": self.signed(predicate={"buildDefinition": build})}]
        self.assertEqual(self.standing(lines), "established")
        self.assertEqual(self.standing("\n".join(map(json.dumps, lines))), "established")
        self.assertTrue(self.laws_bind("serve:1"))
        self.assertEqual(self.row["subject"]["runtime"]["source"]["release"], "0.20.1")

    def test_a_fork_or_a_branch_is_established_and_no_release(self):
        for uri in ("https://example.org/me/vllm.git#v0.19.0", f"{UPSTREAM}.git#refs/heads/main"):
            self.assertEqual(self.standing(self.signed(uri=uri)), "established")
            self.assertFalse(self.laws_bind("serve:1"))

    def test_what_no_builder_vouches_for_stays_claimed(self):
        local = {"runDetails": {"metadata": {"buildkit_metadata": {"vcs": {"source": UPSTREAM, "revision": COMMIT}}}}}
        altered = self.signed() | {"payload": self.signed(uri=f"{UPSTREAM}#v0.20.1")["payload"]}
        for provenance in (self.statement(), altered, self.signed(predicate=local)):
            self.assertEqual(self.standing(provenance), "claimed")
            self.assertFalse(self.laws_bind("serve:1"))

    def test_provenance_of_another_image_is_an_error(self):
        words = (self.file("inspect.json", image()), "--provenance", self.file("p", self.signed(subject="e5" * 32)))
        self.fails("add", "runtime", *words, saying="none of this runtime's digests")


class Environments(RuntimeCase):
    def test_the_digest_follows_the_files_and_not_their_place(self):
        first, second = (FakeRuntime(self.home / name) for name in ("first", "second"))
        second.write("vllm/__pycache__/envs.pyc", "x")
        second.write("vllm-0.19.0.dist-info/RECORD", "../../bin/vllm")
        added = self.json("add", "runtime", first.folder, "--name", "prod")
        self.assertEqual(self.json("add", "runtime", second.packages)["id"], added["id"])
        self.assertFalse(self.laws_bind("prod"))  # its version is a release's, and its files are not
        second.write("flashinfer/kernels/moe.so", "x")
        self.assertNotEqual(self.json("add", "runtime", second.folder)["id"], added["id"])
        self.assertEqual(self.json("add", "runtime", added["id"], "--name", "staging")["id"], added["id"])
        self.assertEqual(self.meaning("staging"), self.meaning("prod"))

    def test_an_environment_that_imports_from_elsewhere_is_left_to_the_probe(self):
        venv = FakeRuntime(self.home / "venv")
        venv.write("inside.pth", "# a comment\nvllm\n/no/such/folder\n")
        self.assertEqual(self.json("add", "runtime", venv.python)["id"], self.json("add", "runtime", venv.folder)["id"])
        settings = venv.folder / "pyvenv.cfg"
        settings.write_text(settings.read_text().replace("packages = false", "packages = true"))
        self.fails("add", "runtime", venv.folder, saying="the system's site-packages")
        venv.write("editable.pth", str(self.file("plugin/hook.py", "").parent))
        self.fails("add", "runtime", venv.packages, saying="editable.pth adds")

    def test_a_copied_folder_does_not_change_what_an_image_claims(self):
        added = self.add(image(), "--files", FakeRuntime(self.home / "venv", version="0.10.2").packages)
        self.assertEqual(added["source"]["version"], "0.19.0")
        self.assertRegex(" ".join(added["notes"]), "is assumed to hold.*vllm 0.10.2")

    def test_the_table_of_releases_is_made_as_an_installation_is_read(self):
        venv = FakeRuntime(self.home / "venv")
        archive = shutil.make_archive(str(self.home / "vllm-9.9.9"), "gztar", venv.packages.parent, "site-packages")
        table = subprocess.run([sys.executable, ROOT / "tools/releases.py", archive], capture_output=True, text=True)
        for built in ("_version.py", "_C.abi3.so", "vllm_flash_attn/ops.py", "third_party/x.py", "grpc/a_pb2.py"):
            venv.write(f"vllm/{built}", "")
        record = self.json("show", self.json("add", "runtime", venv.folder)["record"])
        self.assertEqual(table.stdout.split()[-2:], [record["statement"]["predicate"]["python_source"], "9.9.9"])

    def test_only_a_comparison_needs_git(self):
        venv, no_git = FakeRuntime(self.home / "venv"), {"PATH": "/nowhere"}
        self.assertEqual(self.json("add", "runtime", venv.folder, env=no_git)["source"]["standing"], "claimed")
        self.fails("add", "runtime", venv.folder, "--source", self.home, env=no_git, saying="needs the git program")

    @unittest.skipUnless(shutil.which("git"), "skipped: there is no git to make a repository with")
    def test_a_comparison_lists_patches_overlays_and_hooks_and_establishes_nothing(self):
        venv, repository = FakeRuntime(self.home / "venv"), self.home / "clone"
        shutil.copytree(venv.packages / "vllm", repository / "vllm")
        self.file("clone/setup.py", "")
        for words in ("init -q", "add .", "commit -qm first", "tag -a v0.19.0 -m first"):
            command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", *words.split()]
            subprocess.run(command, cwd=repository, env=self.env, check=True, capture_output=True)
        venv.write("vllm/_version.py", "")
        source = self.json("add", "runtime", venv.folder, "--source", repository)["source"]
        self.assertEqual((source["standing"], source["compared"]["same"]), ("claimed", 14))
        self.assertIn("compiled libraries", source["unproven"][0])

        hooks = {
            "a.pth": "import a",
            "sitecustomize.py": "",
            "z-1.dist-info/entry_points.txt": "[vllm.general_plugins]",
        }
        for name, text in {HANDLER: "patched", "vllm/extra.py": "", "paths.pth": "/opt/lib", **hooks}.items():
            venv.write(name, text)
        (venv.packages / "vllm/config.py").unlink()
        inspected = self.file("inspect.json", image())
        source = self.json("add", "runtime", inspected, "--files", venv.packages, "--source", repository)["source"]
        changes = [source["compared"][kind] for kind in ("patched", "added", "removed")]
        self.assertEqual((changes, source["hooks"]), ([[HANDLER], ["vllm/extra.py"], ["vllm/config.py"]], [*hooks]))

        self.fails("add", "runtime", inspected, "--source", repository, saying="needs the runtime's files")
        self.fails("add", "runtime", venv.folder, "--source", repository, "--commit", COMMIT, saying="does not hold")
        self.fails("add", "runtime", venv.folder, "--source", venv.folder, saying="not a local clone")
        self.fails("add", "runtime", venv.folder, "--source", repository / "vllm", saying="a folder inside one")

    @unittest.skipUnless(shutil.which("git"), "skipped: there is no git to make a repository with")
    def test_a_damaged_clone_does_not_pass_a_patch_for_the_commit(self):
        def git(words):
            command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", *words.split()]
            return subprocess.check_output(command, cwd=repository, env=self.env, text=True).strip()

        def stored(name):
            digits = git(f"rev-parse {name}")
            return repository / ".git/objects" / digits[:2] / digits[2:]

        venv = FakeRuntime(self.home / "venv")
        for function in ("sha1", "sha256"):
            repository = self.home / function
            shutil.copytree(venv.packages / "vllm", repository / "vllm")
            (repository / "vllm/config.py").write_text("as released")
            for words in (f"init -q --object-format={function}", "add .", "commit -qm first", "tag v0.19.0"):
                git(words)
            shutil.copy(venv.packages / "vllm/config.py", repository / "vllm")
            git("commit -qam patched")
            adding = "add", "runtime", venv.folder, "--source", repository
            self.assertEqual(self.json(*adding)["source"]["compared"]["patched"], ["vllm/config.py"])
            for part in (":vllm/config.py", ":vllm", "^{tree}", ""):
                original, patched = stored(f"v0.19.0{part}"), stored(f"HEAD{part}")
                whole = original.read_bytes()
                original.chmod(0o644)
                original.write_bytes(patched.read_bytes())
                self.assertRegex(self.run_program(*adding, exit=1).stderr, "is damaged|hash mismatch|cannot read")
                original.write_bytes(whole)


class Smi(Case):
    def gpus(self, text):
        added = self.json("add", "smi", "-", stdin=text)
        self.assertEqual(added["strength"], "reported")
        return added["gpus"]

    def test_a_reading_feeds_the_screen_and_never_refuses(self):
        [gpu] = self.gpus("name, memory.total [MiB], memory.reserved [MiB]\nNVIDIA L4, 23034 MiB, 23000 MiB\n")
        self.assertEqual((gpu["device"], gpu["capacity_bytes"]), ("l4", {"low": 33 << 20, "high": (35 << 20) - 1}))
        words = ("--on", "l4", "--runtime", "vllm@0.19.0", "--gpu-memory-utilization", "0.5")
        row = self.check(self.model(layers=40), *words)
        self.assertEqual((row["screen"]["budget_bytes"], row["screen"]["advisory"]), (33 << 19, "payload-over"))
        self.assertEqual(row["standing"], "calibration-required")

    def test_a_gb10_has_no_figure_but_that_of_free(self):
        row = "NVIDIA GB10, 12.1, [N/A]\n"
        self.assertEqual(
            [self.gpus(row)[0][key] for key in ("device", "total_bytes", "capacity_bytes")], ["gb10", None, None]
        )
        free = "Mem: 119 90 2 0 27 27\n"
        self.assertEqual(self.gpus(free + row)[0]["capacity_bytes"], {"low": 119 * GIB, "high": 120 * GIB - 1})
        self.assertIsNone(self.gpus(free + "NVIDIA L4, [N/A]\n")[0]["capacity_bytes"])

    def test_a_card_with_other_memory_is_not_the_catalog_s(self):
        self.assertIsNone(self.gpus("NVIDIA GeForce RTX 4090, 49140 MiB\n")[0]["device"])

    def test_what_holds_no_reading_stores_nothing(self):
        self.fails("add", "smi", self.file("list.txt", "GPU 0: NVIDIA L4 (UUID: GPU-1)\n"), saying="nvidia-smi -L")
        self.assertEqual(self.records(), [])

    @needs_corpus
    def test_the_forms_of_one_real_host_agree(self):
        for folder in sorted((SHARED / "corpus/hosts/nvidia-smi").iterdir()):
            totals = set()
            for path in folder.iterdir():
                if path.name in ("list.txt", "topo.txt"):
                    self.fails("add", "smi", path, saying="no memory figure")
                else:
                    totals |= {json.dumps(gpu["total_bytes"]) for gpu in self.json("add", "smi", path)["gpus"]}
            self.assertTrue(len(totals) <= 1 or folder.name == "xml", f"{folder.name}: {totals}")
