"""`check --file` accounts for every object and file: judged, listed as skipped, or a row that says why not."""

import json
import unittest

from harness import SHARED, codes
from test_admission import LaunchCase
from test_deployed import IMAGE, MOUNT, STOCK, Reading, container, deployment, pod, script, stream, thing

GATE = (*STOCK, *MOUNT, "--fail-on", "refusal")
GOOD = thing("Pod", "good", spec=pod(container("/m", gpus=1)))
REFUSED = thing("Pod", "bad", spec=pod(container("/m", "-tp", "3", gpus=3)))
NOTHING_TO_JUDGE = 3


def running(image, limits=None, **more):
    return deployment({"name": "main", "image": image, "resources": {"limits": limits or {}}} | more)


def custom(kind, group="example.com/v1", **spec):
    return thing(kind, spec=spec) | {"apiVersion": group}


def changed(document, **metadata):
    return document | {"metadata": document["metadata"] | metadata}


GPU = {"resources": {"limits": {"nvidia.com/gpu": 1}}}
UNREAD = [
    (custom("LLMInferenceService", model={"uri": "hf://a/b"}, template={"containers": [{"name": "main"}]}), "KServe"),
    (custom("LLMInferenceService", template={"containers": [GPU]}, prefill={"containers": [GPU]}), "KServe"),
    (custom("InferenceService", predictor={"sklearn": {"storageUri": "s3://a"}}), "KServe"),
    (custom("InferenceService", predictor={"model": {"modelFormat": {"name": "onnx"}}}), "its ServingRuntime"),
    (custom("InferenceSet", template={"inference": {"preset": {"name": "x"}}}), "KAITO"),
    (thing("Workspace", inference={"preset": {"name": "x"}}) | {"apiVersion": "kaito.sh/v1beta1"}, "KAITO"),
    (custom("Model", engine="OLlama"), "An operator"),
    (custom("RayService", serveConfigV2="import_path: app", head=pod({"image": "ray"})), "KubeRay"),
    (custom("RayCluster", workers=[{"template": {"spec": pod({"image": "ray"} | GPU)}}]), "asks for a GPU"),
    (custom("DynamoGraphDeployment", services={"w": {"resources": {"limits": {"gpu": "1"}}}}), "Dynamo"),
    (custom("NIMService"), "NIM"),
    (custom("VLLMRuntime"), "production-stack"),
    (custom("HelmRelease", values={"image": IMAGE}), "mentions 'vllm'"),
    (custom("Application", source={"helm": {"values": "limits:\n  amd.com/gpu: 1"}}), "mentions '.com/gpu'"),
    (thing("Kustomization", patches=[{"path": "a.yaml"}]), "kustomize build"),
    (custom("Service", "serving.knative.dev/v1", template={"spec": {"containers": [GPU]}}), "asks for a GPU"),
    (custom("InferenceModel", "kro.run/v1alpha1", **GPU), "asks for a GPU"),
    (custom("Unheard", modelName="a/b"), "'modelName'"),
    (custom("Unheard", source="hf://a/b"), "'source'"),
    (custom("Unheard", workers={"gpuCount": 8}), "(gpuCount)"),
    (running("ghcr.io/huggingface/text-generation-inference:3"), "Text Generation Inference"),
    (running("nvcr.io/nvidia/tritonserver:25", command=["sh", "-c", "tritonserver --x"]), "Triton"),
    (running("corp/own:1", command=["ollama", "serve", "-v"]), "Ollama"),
    (running("ollama/ollama"), "Ollama"),
    (running("nvcr.io/nim/meta/llama:1"), "NIM"),
    *(
        (running("corp/own:1", {resource: 1}), "asks for a GPU")
        for resource in ("nvidia.com/gpu", "gpu.intel.com/i915", "habana.ai/gaudi", "google.com/tpu", "nvidia.com/A100")
    ),
    (running("corp/own:1", resources={"claims": [{"name": "a"}]}), "asks for a GPU"),
    (running("corp/own:1", env=[{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]), "NVIDIA_VISIBLE_DEVICES"),
    (deployment({"image": "web"}, initContainers=[{"image": "x"} | GPU]), "asks for a GPU"),
    (deployment({"image": "web"}, runtimeClassName="nvidia"), "runtimeClassName"),
]
BROKEN = [
    (deployment(container("/m", "-tp", "many")), "many"),
    (deployment(container("/absent")), "the model is at /absent"),
    (deployment(container("/m"), notes={"on": "1xl4"}, nodeSelector=None), "1xl4 has fewer"),
    (deployment(container("/m"), nodeSelector=None), "nothing says which GPU"),
    (deployment(container("/gone"), notes={"model": "./absent"}), "absent"),
    (deployment(container("/m", "--hf-overrides", {"a": 1})), "item 3 of args"),
    (deployment(container("/m", envFrom=[{"configMapRef": {"name": "none"}}])), "the ConfigMap 'none'"),
    (deployment(container("/m", resources={"limits": {"google.com/tpu": 4}})), "google.com/tpu"),
    (deployment(script("python3 serve.py")), "loadline/entrypoint"),
    (thing("LeaderWorkerSet", spec={"leaderWorkerTemplate": {"size": "two"}}), "size"),
]


class Gate(Reading):
    def gate(self, *documents, exit, flags=GATE):
        return self.json("check", "--file", "-", *flags, stdin=stream(*documents), exit=exit)


class Objects(Gate):
    def test_what_may_serve_a_model_is_a_row_until_it_is_skipped(self):
        for document, saying in UNREAD:
            with self.subTest(document):
                name = f"{document['kind']}/chat"
                good, row = self.gate(GOOD, document, exit=11)["rows"]
                self.assertEqual((row["name"], row["standing"], set(row)), (name, "modeling-required", set(good)))
                self.assertIn(saying, row["unmodeled"][0]["text"])
                self.assertEqual(self.gate(document, exit=11)["rows"], [row])
                verdict = self.gate(GOOD, changed(document, annotations={"loadline/skip": "true"}), exit=0)
                self.assertEqual((len(verdict["rows"]), [each["name"] for each in verdict["skipped"]]), (1, [name]))

    def test_what_only_mentions_a_gpu_or_a_model_is_no_row(self):
        bench = {"image": IMAGE, "command": ["vllm", "bench", "serve", "--served-model-name", "a"]}
        verdict = self.gate(
            GOOD,
            thing("ResourceQuota", spec={"hard": {"nvidia.com/gpu": 8}}),
            thing("ConfigMap", data={"model": "a/b", "gpus": "2"}),
            thing("Service", spec={"selector": {"model": "a"}}),
            custom("InferenceModel", "inference.networking.x-k8s.io/v1alpha2", modelName="a"),
            custom("NodePool", "karpenter.sh/v1", limits={"nvidia.com/gpu": 8}),
            custom("Certificate", dnsNames=["vllm.example"]),
            custom("Workspace", "app.terraform.io/v1alpha2", name="a"),
            custom("HelmRelease", values={"image": "redis"}),
            changed(running("web", {"nvidia.com/gpu": 0, "rdma/ib": 1, "nvidia.com/roce": 1}), labels={"model": "a"}),
            running("ollama/ollama", command=["ollama", "pull", "a"]),
            running("ui", env=[{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}], args=["--to", "tritonserver"]),
            deployment(bench, tolerations=[{"key": "nvidia.com/gpu"}]),
            exit=0,
        )
        self.assertEqual(([row["name"] for row in verdict["rows"]], verdict["skipped"]), (["Pod/good"], []))

    def test_a_judged_container_does_not_vouch_for_the_rest_of_its_object(self):
        trainer = container(name="train", image="torch:2", command=["python", "train.py"])
        rows = self.gate(deployment(container("/m"), trainer), exit=11)["rows"]
        self.assertEqual([row["name"] for row in rows], ["Deployment/chat/vllm", "Deployment/chat/train"])
        self.gate(deployment(container("/m"), trainer, notes={"skip.train": "true"}), exit=0)
        self.gate(custom("Unheard", template=GOOD["spec"], extra=GPU), exit=11)
        self.gate(custom("Unheard", template=GOOD["spec"], model="a"), exit=0)

    def test_a_compose_service_with_gpus_is_a_row(self):
        services = {
            "llm": {"image": IMAGE, "gpus": [{"count": 1}], "command": "/m"},
            "tts": {"image": "corp/tts", "gpus": "all"},
            "local": {"image": "ollama/ollama:0.5"},
            "job": {"image": "corp/job", "gpus": "all", "labels": ["loadline/skip=true"]},
            "web": {"image": "nginx"},
        }
        verdict = self.json(
            "check", "--file", self.file("c.yaml", {"services": services}), *GATE, "--on", "l4", exit=11
        )
        self.assertEqual([each["name"] for each in verdict["rows"] + verdict["skipped"]], list(services)[:4])

    def test_one_bad_object_hides_no_row_and_is_never_green(self):
        for document, saying in BROKEN:
            with self.subTest(document):
                rows = self.gate(document, GOOD, exit=11)["rows"]
                self.assertEqual([row["standing"] for row in rows], ["calibration-required", "modeling-required"])
                self.assertIn(saying, rows[1]["unmodeled"][0]["text"])
                self.assertEqual(len(self.gate(document, REFUSED, exit=21)["rows"]), 2)
                self.refuses(document, saying=saying)
                self.gate(changed(document, annotations={"loadline/skip": "true"}), GOOD, exit=0)
        self.assertEqual(self.gate({"a": 1}, GOOD, exit=11)["rows"][1]["name"], "document 1")

    def test_a_mistake_in_our_own_format_is_an_error_that_names_every_row(self):
        good = {"model": "model", "on": "t4"}
        rows = [{"model": "model"}, good | {"args": "-tp 2"}, good | {"modle": "x"}, good | {"model": "./absent"}]
        said = self.fails("check", "--file", self.file("rows.yaml", {"deployments": rows}), saying="1: no topology")
        for part in ("deployment 2 is refused-structurally", "deployment 3: unknown key", "deployment 4: cannot open"):
            self.assertIn(part, said)

    def test_rows_carry_their_namespace(self):
        documents = [changed(each, name="chat", namespace=space) for each, space in ((GOOD, "a"), (REFUSED, "b"))]
        documents.append(changed(custom("NIMService"), namespace="c"))
        self.assertEqual([row["namespace"] for row in self.gate(*documents, exit=21)["rows"]], ["a", "b", "c"])
        for command in ("check", "explain", "report"):
            text = self.run_program(command, "--file", "-", *STOCK, *MOUNT, stdin=stream(*documents)).stdout
            self.assertRegex(text, "(?s)Pod/chat in namespace a.*Pod/chat in namespace b.*in namespace `?c")
        old, new = self.file("old.yaml", stream(*documents)), self.file("new.yaml", stream(*documents[::-1]))
        pairs = self.json("diff", "--file", old, *STOCK, *MOUNT, "--versus", f"--file {new}")["rows"]
        self.assertEqual([(pair["namespace"], pair["standing_changed"]) for pair in pairs], [(n, False) for n in "abc"])

    def test_nothing_to_judge_is_neither_an_error_nor_green(self):
        skipped = changed(GOOD, annotations={"loadline/skip": "true"})
        verdict = self.gate(running("nginx"), skipped, exit=NOTHING_TO_JUDGE)
        self.assertEqual((verdict["nothing_to_judge"], verdict["standing"], verdict["rows"]), (True, None, []))
        self.assertEqual(verdict["skipped"][0]["name"], "Pod/good")
        done = self.run_program("check", "--file", "-", stdin=stream(running("nginx")), exit=NOTHING_TO_JUDGE)
        self.assertTrue(done.stdout.startswith("NOTHING TO CHECK"))
        self.fails("report", "--file", "-", stdin=stream(running("nginx")), saying="there is nothing to check")

    def test_every_command_shows_what_was_not_judged(self):
        self.file("a.yaml", stream(GOOD))
        self.file("b.yaml", stream(custom("NIMService"), changed(REFUSED, annotations={"loadline/skip": "true"})))
        asked = ("--file", "a.yaml", "--file", "b.yaml", *STOCK, *MOUNT)
        for words in (["explain"], ["report"], ["report", "--format", "html"]):
            self.assertRegex(self.run_program(*words, *asked, exit=0).stdout, "(?s)NIMService/chat.*Pod/bad")
        for command in ("explain", "report"):
            self.assertEqual(self.json(command, *asked)["standing"], "modeling-required")
        self.assertIn("NIMService/chat", self.run_program("export", *asked, "--out", "x.jsonl", exit=0).stderr)
        waiver = ("--obligation", "engine-serves", "--reason", "x", "--expires", "1d", "--by", "me")
        self.fails("waive", *asked, *waiver, "--row", "NIMService/chat", saying="could not be checked")
        self.json("waive", *asked, *waiver, "--row", "Pod/good")
        verdict = self.json("check", *asked, "--record", exit=11)
        again = self.json("replay", verdict["decision"])["verdict"]
        self.assertEqual((again["rows"], again["skipped"]), (verdict["rows"], verdict["skipped"]))

    def test_rows_are_the_same_when_earlier_ones_have_been_released(self):
        rows = [{"model": "model", "on": "t4", "args": f"--max-model-len {100 + n}"} for n in range(1100)]
        asked = ("check", "--file", self.file("rows.yaml", {"deployments": rows}), *STOCK)
        self.assertEqual(self.json(*asked, exit=10)["rows"], self.json(*asked, "--record", exit=10)["rows"])
        kept = self.run_program(*asked, "--record", exit=10).stdout
        self.assertTrue(kept.startswith(self.run_program(*asked, exit=10).stdout))


class Files(Gate):
    def test_every_file_is_judged(self):
        bad, good = self.file("bad.yaml", stream(REFUSED)), self.file("good.yaml", stream(GOOD))
        for files in ((bad, good), (good, bad), (good, bad, "./good.yaml")):
            rows = self.json("check", *(f"--file={each}" for each in files), *GATE, exit=21)["rows"]
            self.assertEqual([row["file"] for row in rows], [str(each) for each in files[:2]])
        self.fails("check", "--file", "absent.yaml", "--file", good, *GATE, saying="absent.yaml")
        rows = self.json("check", "--file", self.file("x.yaml", "a: ["), "--file", good, *GATE, exit=11)["rows"]
        self.assertIn("x.yaml: line", rows[1]["unmodeled"][0]["text"])

    def test_a_folder_stands_for_the_files_under_it(self):
        self.file("deploy/a.YML", stream(GOOD))
        self.file("deploy/deep/er/b.json", REFUSED)
        self.file("deploy/values.yaml", {"replicas": 1})
        self.file("deploy/notes.txt", "a: [")
        self.file("deploy/.git/c.yaml", "a: [")
        (self.home / "deploy/deep/loop").symlink_to("..")
        verdict = self.json("check", "--file", "deploy", *GATE, exit=21)
        self.assertEqual([row["file"] for row in verdict["rows"]], ["deploy/a.YML", "deploy/deep/er/b.json"])
        self.assertEqual([each["file"] for each in verdict["skipped"]], ["deploy/values.yaml", "deploy/.git"])
        (self.home / "empty").mkdir()
        for files in (["empty"], ["deploy/a.YML", "empty"]):
            self.fails("check", *(f"--file={each}" for each in files), *GATE, saying="empty holds no")

    def test_a_kustomization_needs_no_kind(self):
        self.file("deploy/a.yaml", stream(GOOD))
        for edits, exit in (
            ({}, 0),
            ({"patches": [{"path": "a.yaml"}]}, 11),
            ({"resources": ["a.yaml", "../base"]}, 11),
            ({"bases": ["https://a.example/base"]}, 11),
        ):
            self.file("deploy/kustomization.yaml", {"resources": ["a.yaml"]} | edits)
            done = self.run_program("check", "--file", "deploy", *GATE, exit=exit)
            self.assertEqual("kustomize build" in " ".join(done.stdout.split()), bool(exit))

    def test_a_compose_file_that_changes_anothers_service_is_not_passed_over(self):
        whole = {"image": IMAGE, "command": ["/m"], "volumes": ["./m:/m"], "gpus": 1, "ipc": "host"}
        self.file("a.yaml", {"services": {"chat": whole}})
        self.model("m")
        for second, exit in ((whole, 0), ({"volumes": ["./other:/m"]}, 11), ({"image": "corp/own:1"}, 11)):
            self.file("b.yaml", {"services": {"chat": second}})
            done = self.run_program("check", "--file", "a.yaml", "--file", "b.yaml", "--on", "l4", *GATE, exit=exit)
            self.assertEqual("which merges them" in " ".join(done.stdout.split()), bool(exit))

    def test_a_name_is_looked_for_in_the_file_then_its_folder_then_the_others(self):
        def sizes(tp):
            return thing("ConfigMap", "sizes", data={"TP": tp})

        user = deployment(container("/m", "-tp", "$(TP)", gpus=4, envFrom=[{"configMapRef": {"name": "sizes"}}]))
        self.file("all/a/own.yaml", stream(user, sizes("1")))
        self.file("all/a/pod.yaml", stream(user))
        self.file("all/a/sizes.yaml", stream(sizes("2")))
        self.file("all/b/pod.yaml", stream(user))
        self.file("all/c/sizes.yaml", stream(sizes("4")))
        self.assertEqual([row["subject"]["tp"] for row in self.rows(file="all")], [1, 2, 4])

    def test_the_policy_beside_any_of_the_files_holds(self):
        asked = ("check", "--file", self.file("a/x.yaml", stream(GOOD)), "--file", self.file("b/x.yaml", stream(GOOD)))
        self.file("a/loadline.yaml", {"require": {"evidence_age": "30d"}})
        self.assertIsNotNone(self.json(*asked, *GATE, exit=0)["basis"]["policy"])
        self.file("b/loadline.yaml", {"require": {"evidence_age": "90d"}})
        self.fails(*asked, *GATE, saying="one run has one policy", exit=2)

    def test_no_repeated_flag_is_dropped(self):
        ask = "check model --on t4"
        for words, saying in (
            (f"{ask} --runtime vllm@0.19.0 --runtime vllm@0.11.0", "--runtime is given twice"),
            (f"{ask} --fail-on unadmitted --fail-on=refusal", "--fail-on is given twice"),
            (f"--policy a.yaml {ask} --policy b.yaml", "--policy is given twice"),
            (f"{ask} --env VLLM_A=1 --env VLLM_A=2", "--env gives VLLM_A twice"),
            ("plan model --on t4 --on l4", "--on is given twice"),
            ("list --kind a --kind b", "--kind is given twice"),
        ):
            self.fails(*words.split(), saying=saying, exit=2)
        self.fails("diff", "model", "--on", "t4", "--versus", "--on l4 --on h100", saying="given twice", exit=2)
        row = self.check("model", "--on", "t4", "--on", "t4", "--env", "VLLM_A=1", "--env", "VLLM_AB=2", "--json")
        self.assertEqual(row["subject"]["env"], {"VLLM_A": "1", "VLLM_AB": "2"})


class Tags(Gate):
    def test_each_image_is_judged_as_its_own_release(self):
        old = deployment(container("--model", "/m", "--swap-space", "16", image="vllm/vllm-openai:v0.10.0"))
        new = deployment(container("/m", "--attention-backend", "FLASH_ATTN"))
        trusting = (*MOUNT, "--trust-tags", "--fail-on", "refusal")
        for flags in (trusting, (*trusting, *STOCK)):
            rows = self.gate(old, new, flags=flags, exit=0)["rows"]
            self.assertEqual([row["subject"]["runtime"]["version"] for row in rows], ["0.10.0", "0.19.0"])
            self.assertIn("vllm/vllm-openai:v0.10.0 is the stock release", rows[0]["assumptions"][0])
        self.gate(REFUSED, flags=trusting, exit=21)
        self.gate(GOOD, flags=(*MOUNT, "--trust-tags"), exit=10)
        self.assertIn("--trust-tags", self.gate(GOOD, flags=MOUNT, exit=11)["rows"][0]["unmodeled"][0]["text"])

    def test_sglangs_official_image_has_a_release_too(self):
        ours = script("python3 -m sglang.launch_server --model-path /m", image="lmsysorg/sglang:v0.5.2-cu126")
        (row,) = self.gate(deployment(ours), flags=(*MOUNT, "--trust-tags"), exit=10)["rows"]
        self.assertEqual(row["subject"]["runtime"]["given"], "sglang@0.5.2")
        self.assertNotIn("image-overridden", codes(row["warnings"]))

    def test_a_tag_that_claims_no_release_is_not_trusted(self):
        trusting = (*MOUNT, "--trust-tags", "--fail-on", "refusal")
        latest = deployment(container("/m", image="vllm/vllm-openai:latest"))
        self.gate(latest, flags=trusting, exit=11)
        self.assertEqual(self.gate(latest, flags=(*trusting, *STOCK), exit=0)["rows"][0]["assumptions"], [])
        self.refuses(deployment(script("pip install x; vllm serve /m")), flags=trusting, saying="the image's code")

    def test_a_pasted_image_is_trusted_too(self):
        command = f"docker run --gpus all -v ./model:/m {IMAGE} /m -tp 3"
        row = self.check("--on", "4xl4", "--trust-tags", "--", command)
        self.assertEqual((row["standing"], row["subject"]["runtime"]["version"]), ("refused-structurally", "0.19.0"))
        self.assertNotIn("image-not-named", codes(row["warnings"]))


class RecordedTags(LaunchCase):
    def test_a_trusted_tag_neither_borrows_a_launch_nor_hides_a_failure(self):
        def standing(image):
            words = ("--file", "-", *MOUNT, "--trust-tags")
            return self.check(*words, stdin=stream(deployment(container("/m", gpus=1, image=image))))["standing"]

        self.launch(runtime={"image_manifest": "b" * 64, "version": "0.19.0"})
        self.assertEqual(standing(IMAGE), "calibration-required")
        failure = {"kind": "out-of-memory", "detail": "CUDA out of memory"}
        self.launch("failed", failure, runtime={"image_manifest": "c" * 64, "version": "0.19.0"})
        self.assertEqual(standing(f"{IMAGE}@sha256:{'c' * 64}"), "measured-incompatible")


@unittest.skipUnless((SHARED / "field/manifests").is_dir(), "skipped: ../shared/field/manifests is absent")
class Field(Gate):
    def test_no_server_of_these_streams_goes_unnamed(self):
        for name, last in (
            ("llmisvc-green", "LLMInferenceService/huge"),
            ("llmisvc-silent", "LLMInferenceService/huge"),
            ("kaito-silent", "InferenceSet/huge"),
            ("one-error-hides-all", "Model/m"),
        ):
            done = self.run_program("check", "--json", "--file", SHARED / f"field/manifests/{name}.yaml", *GATE)
            rows = json.loads(done.stdout)["rows"]
            self.assertEqual((len(rows), rows[1]["name"], rows[1]["standing"]), (2, last, "modeling-required"))
