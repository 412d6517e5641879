"""`check --file` on rendered Kubernetes YAML and on Compose files."""

import json
import shutil

from harness import Case, codes
from mock_hub import MockHub
from test_admission import FILES, H100, LaunchCase

IMAGE = "vllm/vllm-openai:v0.19.0"
STOCK = ("--runtime", "vllm@0.19.0")
MOUNT = ("--mount", "/m=model")


def variables(**values):
    return [{"name": k} | ({"valueFrom": v} if isinstance(v, dict) else {"value": v}) for k, v in values.items()]


def container(*args, gpus=2, **more):
    args = [str(word) if isinstance(word, int) else word for word in args]
    usual = {"name": "vllm", "image": IMAGE, "args": args, "volumeMounts": [{"name": "model", "mountPath": "/m"}]}
    return usual | {"resources": {"limits": {"nvidia.com/gpu": gpus}}} | more


def script(text, **more):
    return container(text, command=["/bin/bash", "-euo", "pipefail", "-c"], **more)


def pod(*containers, volumes=(), **more):
    claim = {"name": "model", "persistentVolumeClaim": {"claimName": "model"}}
    more["volumes"] = [*volumes, claim]
    return {"containers": containers, "nodeSelector": {"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3"}} | more


def thing(kind, name="chat", notes=None, **body):
    annotations = {f"loadline/{key}": value for key, value in (notes or {}).items()}
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "annotations": annotations}} | body


def deployment(*containers, notes=None, **more):
    return thing("Deployment", notes=notes, spec={"template": {"spec": pod(*containers, **more)}})


def stream(*documents):
    return "".join(f"---\n# Source: chart/templates/x.yaml\n{json.dumps(each)}\n" for each in documents) + "---\n"


SECRET = {"secretKeyRef": {"name": "hub", "key": "token"}}


class Reading(Case):
    def setUp(self):
        super().setUp()
        self.model()

    def rows(self, *documents, flags=(*STOCK, *MOUNT), file="-", **how):
        done = self.run_program("check", "--json", "--file", file, *flags, stdin=stream(*documents), **how)
        self.assertGreaterEqual(done.returncode, 10, done.stderr)
        return json.loads(done.stdout)["rows"]

    def subject(self, *documents, **how):
        (row,) = self.rows(*documents, **how)
        return row["subject"]

    def options(self, *documents, **how):
        return {name: value for name, value in self.subject(*documents, **how)["options"].items() if name != "model"}

    def refuses(self, *documents, saying, flags=(*STOCK, *MOUNT), file="-"):
        return self.fails("check", "--file", file, *flags, stdin=stream(*documents), saying=saying)

    def seats(self, *documents, **how):
        subjects = [row["subject"] for row in self.rows(*documents, **how)]
        return [(s["topology"]["hosts"], s["topology"]["devices_per_host"], s["device"]["name"]) for s in subjects]


class Kubernetes(Reading):
    def test_every_kind_that_holds_a_pod_is_read(self):
        spec = pod(container("/m", "-tp", 2))
        template = {"template": {"spec": spec}}
        documents = [
            thing(kind, spec=template) for kind in ("Deployment", "StatefulSet", "DaemonSet", "Job", "Rollout")
        ]
        documents += [thing("CronJob", spec={"jobTemplate": {"spec": template}}), thing("Service", spec={"ports": []})]
        documents += [thing("List", items=[thing("Pod", spec=spec)]), thing("ServingRuntime", spec=spec)]
        rows = self.rows(*documents)
        kinds = ["Deployment", "StatefulSet", "DaemonSet", "Job", "Rollout", "CronJob", "Pod"]
        self.assertEqual([row["name"] for row in rows], [f"{kind}/chat" for kind in kinds])
        typed = self.check("--on", "2xh100", *STOCK, "--", "vllm", "serve", "model", "-tp", "2")
        for row in rows:
            self.assertEqual((row["standing"], row["placement"]), (typed["standing"], typed["placement"]))

    def test_a_container_without_a_gpu_or_an_engine_is_no_row(self):
        proxy = {"name": "proxy", "image": "envoy:1", "command": ["sh", "-c", "echo vllm serve x; ./start.sh"]}
        gate = {"name": "gate", "image": "x", "command": ["loadline", "check", "--", "vllm", "serve", "y"]}
        (row,) = self.rows(deployment(proxy, gate, container("/m"), initContainers=[container("z")]))
        self.assertEqual(row["name"], "Deployment/chat/vllm")
        self.refuses(saying="it is empty")

    def test_what_may_be_an_engine_is_never_passed_over(self):
        own = container("/m", "--tensor-parallel-size=2", image="corp/server:7")
        for unsure in (own, container(command=["/app/run.sh"]), script("python3 serve.py")):
            self.refuses(deployment(unsure), saying="loadline/entrypoint")
        for text in (
            "su app -c 'vllm serve /m'",
            "python3 -m dynamo.vllm",
            "echo vllm serve /m | sh",
            "f() { vllm serve /m; }; A=1 f",
        ):
            unsure = script(text, image="corp/server:7")
            self.refuses(deployment(unsure), saying="loadline/entrypoint")
        noted = deployment(own, notes={"entrypoint.vllm": "vllm serve"})
        self.assertEqual(self.options(noted), {"tensor-parallel-size": "2"})
        self.refuses(deployment(own, notes={"entrypont": "x"}), saying="loadline/entrypont")

    def test_commands_that_the_container_could_not_run_are_errors(self):
        for broken, saying in (
            (container("vllm", "serve", "/m"), "already runs `vllm serve`"),
            (container("/m", "--tensor-parallel-size 2"), "is one argument"),
            (container(command=["vllm serve /m"]), "one word"),
            (container("/m", "&&", "true"), "no shell reads it"),
            (container("/m", "-tp", "$TP", env=variables(TP="2")), "$TP"),
            (container("/m", "--hf-overrides", {"a": 1}), "item 3 of args"),
            (container("/m", "-tp", "$(", env=[{"name": ""}]), "'$('"),
            (container("/m", gpus="two"), "nvidia.com/gpu"),
        ):
            self.assertIn("Deployment/chat", self.refuses(deployment(broken), saying=saying))

    def test_references_follow_env_and_config_maps_in_order(self):
        maps = [thing("ConfigMap", "a", data={"TP": "4", "LEN": "1"}), thing("ConfigMap", "b", data={"n": "2"})]
        foreign = thing("ConfigMap", "b", data={"n": "8"})
        foreign["metadata"]["namespace"] = "other"
        lacking = {"configMapKeyRef": {"name": "b", "key": "none", "optional": True}}
        env = variables(
            X_TP={"configMapKeyRef": {"name": "b", "key": "n"}}, L="$(X_LEN)K", VLLM_A="$$(L)", VLLM_B=lacking
        )
        sources = [{"configMapRef": {"name": "a"}, "prefix": "X_"}]
        ours = deployment(container("/m", "-tp", "$(X_TP)", "--max-model-len=$(L)", env=env, envFrom=sources))
        ours["metadata"]["namespace"] = "prod"
        subject = self.subject(ours, *maps, foreign)
        self.assertEqual([subject["options"][key] for key in ("tensor-parallel-size", "max-model-len")], ["2", "1K"])
        self.assertEqual(subject["env"], {"VLLM_A": "$(L)"})
        self.refuses(ours, maps[1], saying="the ConfigMap 'a'")
        self.refuses(ours, maps[0], foreign, saying="X_TP comes from the ConfigMap 'b'")

    def test_a_value_must_resolve_only_where_it_matters(self):
        address = {"fieldRef": {"fieldPath": "status.podIP"}}
        env = variables(HF_TOKEN=SECRET, VLLM_API_KEY=SECRET, VLLM_HOST_IP=address, K=SECRET, DB="hunter2")
        fine = deployment(container("/m", "--api-key", "$(K)", "--host=$(VLLM_HOST_IP)", env=env))
        self.assertEqual(self.subject(fine)["env"], {})
        for args in (["-tp", "$(K)"], ["--$(K)"], ["$(K)"], ["--enforce-eager", "$(K)"], ["--unheard-of=$(K)"]):
            self.refuses(deployment(container("/m", *args, env=env)), saying="K comes from a Secret")
        self.refuses(deployment(container("/m", env=variables(VLLM_USE_V1=SECRET))), saying="--env VLLM_USE_V1=")
        self.refuses(deployment(container("/m", "-tp", "$(TP)")), saying="TP is not in the container's env")
        given = self.options(
            deployment(container("/m", "-tp", "$(K)", env=env)), flags=(*STOCK, *MOUNT, "--env", "K=2")
        )
        self.assertEqual(given, {"tensor-parallel-size": "2"})
        whole = deployment(container("/m", envFrom=[{"secretRef": {"name": "hub"}}]))
        self.assertIn("secret-unread", codes(self.rows(whole)[0]["warnings"]))
        self.refuses(whole, thing("Secret", "hub", stringData={"VLLM_USE_V1": "0"}), saying="VLLM_USE_V1")

    def test_a_pod_starts_without_an_optional_config_map(self):
        ours = deployment(container("/m", envFrom=[{"configMapRef": {"name": "proxy", "optional": True}}]))
        self.assertIn("secret-unread", codes(self.rows(ours)[0]["warnings"]))
        self.assertEqual(self.subject(ours, thing("ConfigMap", "proxy", data={"VLLM_A": "1"}))["env"], {"VLLM_A": "1"})

    def test_an_address_need_not_resolve_inside_a_value(self):
        env = variables(IP={"fieldRef": {"fieldPath": "status.podIP"}}, K=SECRET)
        events = deployment(container("/m", "--kv-events-config", '{"topic": "kv@$(IP)"}', env=env))
        self.assertEqual(self.options(events), {"kv-events-config": '{"topic": "kv@$IP"}'})
        self.refuses(deployment(container("/m", "--kv-events-config", "$(IP)$(K)", env=env)), saying="K comes from")
        self.refuses(deployment(container("/m", "-tp", "$(IP)", env=env)), saying="IP is an address")

    def test_a_request_for_no_gpus_fails_a_refusal_gate(self):
        gate = "check", "--file", "-", *STOCK, *MOUNT, "--on", "2xh100", "--fail-on", "refusal"
        done = self.run_program(*gate, stdin=stream(deployment(container("/m", "-tp", 2, gpus=0))), exit=10)
        self.assertIn("asks for 0 GPUs", done.stdout)

    def test_a_config_and_a_script_come_from_mounted_config_maps(self):
        data = {"c.yaml": "tensor-parallel-size: 2\nblock-size: 16", "go": 'cd /etc/v\nvllm serve "$@" --config c.yaml'}
        mounts = [{"name": "v", "mountPath": "/etc/v/"}, {"name": "v", "mountPath": "/run.sh", "subPath": "go"}]
        ours = container("/m", "--block-size", "32", command=["/run.sh"], volumeMounts=mounts)
        ours = deployment(ours, volumes=[{"name": "v", "configMap": {"name": "files"}}])
        options = self.options(ours, thing("ConfigMap", "files", data=data))
        self.assertEqual(options, {"tensor-parallel-size": "2", "block-size": "32"})
        self.refuses(ours, saying="through /run.sh")
        self.refuses(ours, thing("ConfigMap", "files", data={"go": data["go"]}), saying="--config /etc/v/c.yaml")

    def test_the_device_comes_from_the_node_and_the_count_from_the_container(self):
        ours = container("/m")
        for key, value, device in (
            ("nvidia.com/gpu.product", "NVIDIA-A100-SXM4-80GB", "a100-80gb"),
            ("cloud.google.com/gke-accelerator", "nvidia-tesla-a100", "a100-40gb"),
            ("cloud.google.com/gke-accelerator", "nvidia-h200-141gb", "h200"),
            ("node.kubernetes.io/instance-type", "g6e.12xlarge", "l40s"),
            ("node.kubernetes.io/instance-type", "Standard_NC80adis_H100_v5", "h100-nvl"),
            ("karpenter.k8s.aws/instance-gpu-name", "l4", "l4"),
        ):
            self.assertEqual(self.seats(deployment(ours, nodeSelector={key: value})), [(1, 2, device)])
        bare = deployment(ours, nodeSelector={"pool": "gpu"})
        self.refuses(bare, saying="nothing says which GPU")
        self.assertEqual(self.seats(bare, flags=(*STOCK, *MOUNT, "--on", "8xl4")), [(1, 2, "l4")])
        self.refuses(bare, flags=(*STOCK, *MOUNT, "--on", "1xl4"), saying="it asks for 2 GPUs")
        self.assertEqual(self.seats(deployment(ours, notes={"on": "t4"}, nodeSelector=None)), [(1, 2, "t4")])
        self.refuses(deployment(container("/m", gpus=0)), saying="asks for no GPU")
        sliced = container("/m", resources={"limits": {"nvidia.com/mig-1g.10gb": 1}})
        self.assertEqual(self.seats(deployment(sliced)), [(1, 1, "h100-80gb-mig-1g.10gb")])

    def test_what_is_said_in_the_files_place_is_shown_or_is_an_error(self):
        def warned(*flags):
            return set(codes(self.rows(deployment(container("/m", "-tp", 2)), flags=(*MOUNT, *flags))[0]["warnings"]))

        self.assertEqual(warned(*STOCK, "--on", "h100"), set())
        self.assertEqual(warned("--runtime", "vllm@0.18.0", "--on", "h200"), {"image-overridden", "device-overridden"})
        self.refuses(deployment(container("/m"), notes={"on": "t4"}), saying="its node labels put it on h100-80gb")
        pinned = deployment(container("/m", image=f"{IMAGE}@sha256:{'c' * 64}"), notes={"runtime": "b" * 64})
        self.refuses(pinned, flags=MOUNT, saying="but loadline/runtime says")
        self.refuses(deployment(container("/m"), notes={"skip": "no"}), saying='"true" or "false"')

    def test_part_of_a_gpu_or_another_vendors_is_not_the_named_one(self):
        def asking(limits):
            return deployment(container("/m", resources={"limits": limits}))

        whole = (*STOCK, *MOUNT, "--on", "h100")
        self.assertEqual(
            self.seats(asking({"nvidia.com/mig-1g.10gb": 1}), flags=whole), [(1, 1, "h100-80gb-mig-1g.10gb")]
        )
        self.refuses(asking({"nvidia.com/mig-1g.18gb": 1}), flags=whole, saying="mig-1g.18gb, which is not a whole")
        self.refuses(asking({"nvidia.com/gpu": 1, "nvidia.com/gpumem": 9000}), saying="a share of a GPU")
        self.refuses(asking({"amd.com/gpu": 1}), saying="GPUs of amd")
        self.assertEqual(self.seats(asking({"nvidia.com/gpu": 2, "amd.com/gpu": 0})), [(1, 2, "h100-80gb")])

    def test_an_unrecorded_tag_only_advises(self):
        (row,) = self.rows(deployment(container("/m", "-tp", 3, gpus=3)), flags=(*MOUNT, "--assume", "vllm@0.19.0"))
        self.assertEqual(
            (row["standing"], row["causes"], row["placement"]["binding"]), ("modeling-required", [], False)
        )
        self.assertIn("split-indivisible", codes(row["warnings"]))
        other = self.rows(deployment(container("/m", "-tp", 3, gpus=3, image="vllm/vllm-openai")), flags=MOUNT)[0]
        self.assertEqual(other["warnings"], [])

    def test_each_device_that_an_affinity_allows_is_a_row(self):
        def allowing(*terms):
            listed = [{"matchExpressions": [dict(zip(("key", "operator", "values"), t, strict=True))]} for t in terms]
            affinity = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": listed}}
            return deployment(container("/m"), nodeSelector=None, affinity={"nodeAffinity": affinity})

        cards = ("nvidia.com/gpu.product", "In", ["Tesla-T4", "NVIDIA-L4"])
        seats = self.seats(allowing(cards, ("node.kubernetes.io/instance-type", "In", ["p5.48xlarge"])))
        self.assertEqual([seat[2] for seat in seats], ["t4", "l4", "h100-80gb"])
        self.refuses(allowing(cards, ("nvidia.com/gpu.product", "NotIn", ["Tesla-T4"])), saying="which GPU")

    def test_groups_of_hosts(self):
        leader = script("bash multi-node-serving.sh leader; vllm serve /m -tp 2 -pp $(LWS_GROUP_SIZE)")
        group = {"size": 2, "leaderTemplate": {"spec": pod(leader)}, "workerTemplate": {"spec": pod(script("./w.sh"))}}
        (row,) = self.rows(thing("LeaderWorkerSet", spec={"leaderWorkerTemplate": group}))
        self.assertEqual((row["subject"]["topology"]["hosts"], len(row["placement"]["ranks"]) > 1), (2, True))
        self.assertEqual(row["standing"], "calibration-required")
        for unlike in ({"image": "vllm/vllm-openai:next"}, {"gpus": 1}):
            other = group | {"workerTemplate": {"spec": pod(script("./w.sh", **unlike))}}
            self.refuses(thing("LeaderWorkerSet", spec={"leaderWorkerTemplate": other}), saying="its workers differ")
        fronted = {"size": 3, "leaderTemplate": {"spec": pod({"image": "nginx"})}}
        fronted["workerTemplate"] = {"spec": pod(container("/m"))}
        self.assertEqual(self.seats(thing("LeaderWorkerSet", spec={"leaderWorkerTemplate": fronted}))[0][:2], (2, 2))
        ray = deployment(container("/m", "-tp", "2", "-pp", "2", "--distributed-executor-backend", "ray"))
        self.refuses(ray, saying="--on 2x2x")
        self.assertEqual(self.seats(ray, flags=(*STOCK, *MOUNT, "--on", "2x2xl4")), [(2, 2, "l4"), (2, 2, "h100-80gb")])

    def test_a_kserve_service_is_laid_over_its_runtime(self):
        MockHub(self).publish(self.home / "model")
        base = container("--model=/mnt/models", "--served-model-name={{.Name}}", gpus=1)
        base["command"] = ["python", "-m", "vllm.entrypoints.openai.api_server"]
        model = {"runtime": "vllm", "storageUri": "hf://org/tiny:main", "args": ["-tp=2"]}
        model["resources"] = {"limits": {"nvidia.com/gpu": "2"}}
        service = thing("InferenceService", notes={"on": "l4"}, spec={"predictor": {"model": model}})
        subject = self.subject(service, thing("ClusterServingRuntime", "vllm", spec={"containers": [base]}))
        self.assertEqual((subject["checkpoint"]["name"], subject["topology"]["devices_per_host"]), ("org/tiny", 2))
        self.assertEqual(subject["options"]["tensor-parallel-size"], "2")
        self.assertIn("its ServingRuntime vllm is not in this file", self.rows(service)[0]["unmodeled"][0]["text"])

    def test_a_path_in_the_container_is_never_taken_for_one_here(self):
        folder = str(self.home / "model")
        self.refuses(deployment(container(folder)), saying=f"--mount {folder}=MODEL")
        self.refuses(deployment(container("/more")), saying="the model is at /more")
        self.refuses(deployment(container("s3://b/x")), saying="--mount s3://b/x=MODEL")
        for notes, flags in (({"model": "model"}, ()), ({"model": "/all=."}, ()), (None, ("--mount", "/all/=."))):
            subject = self.subject(deployment(container("/all/model/"), notes=notes), flags=(*STOCK, *flags))
            self.assertEqual(subject["checkpoint"]["name"], folder)
        self.refuses(deployment(container("org/b"), notes={"model": "org/a"}), saying="the engine loads org/b")
        cached = self.subject(deployment(container(f"/hf/hub/models--org--a/snapshots/{'c' * 40}")))["checkpoint"]
        self.assertEqual((cached["name"], cached["revision"]), ("org/a", "c" * 40))

    def test_two_sides_cannot_share_standard_input(self):
        self.fails("diff", "--file", "-", "--versus=-tp 2", saying="only one side", exit=2)

    def test_a_chart_may_repeat_a_label_and_must_be_rendered(self):
        text = stream(deployment(container("/m"))) + "apiVersion: v1\nkind: Service\nmetadata: {a: 1, a: 1}\n"
        self.run_program("check", "--file", "-", *STOCK, *MOUNT, stdin=text, exit=10)
        self.fails("check", "--file", "-", stdin="kind: Pod\nimage: {{ .Values.image }}\n", saying="helm template")


class Scripts(Reading):
    def test_scripts_give_the_words_that_a_shell_would(self):
        env = variables(N="2", EXTRA="--block-size 16", EMPTY="", KEY=SECRET)
        for text in (
            "vllm serve /m -tp $N $EXTRA",
            ': "${B:=16}"; vllm serve /m ${N:+-tp "$N"} --block-size ${C:-"$B"}',
            'set -e\n# it\'s x\nexec vllm serve "/m" \\\n  -tp "${N}" \\\n  ${EXTRA} ${MORE:-} 2>&1 | tee log',
            "T=${EMPTY:-$((N * (3 - 2)))}; cd / && env numactl -l vllm serve /m -tp $T --block-size=16 >log &\nwait",
            "A='-tp 2'; A+=\" $EXTRA\"; python3 -m vllm.entrypoints.openai.api_server --model /m ${N:+$A}",
            "cat <<EOF >x\nvllm serve it's\nEOF\nuntil x; do y; done; sh -c 'vllm serve $1 -tp $N $EXTRA' _ /m",
            'run() {\n vllm serve /m "$@" --block-size $B\n}\nB=16; run -tp 2',
            "function f { local N=4; if x; then y; fi; }; never () { N=8; }; f; vllm serve /m -tp $N $EXTRA",
            "(N=4); ((N > 1)) && x; (B=16; conda run vllm serve /m -tp $N --block-size $B)",
            "tini -- sh -c 'pip install x; vllm serve /m -tp $N $EXTRA'",
            'if [ -z "$KEY" ]; then vllm serve /m --headless; else eval "vllm serve /m -tp 2 $EXTRA"; fi',
        ):
            with self.subTest(text):
                options = self.options(deployment(script(text, env=env)))
                self.assertEqual(options, {"tensor-parallel-size": "2", "block-size": "16"})

    def test_only_exported_variables_reach_the_engine(self):
        text = "VLLM_A=1; export VLLM_B=2; VLLM_C=3; unset VLLM_D; VLLM_E=5 true; VLLM_F='6 7' vllm serve /m"
        subject = self.subject(deployment(script(text, env=variables(VLLM_C="0", VLLM_D="0"))))
        self.assertEqual(subject["env"], {"VLLM_B": "2", "VLLM_C": "3", "VLLM_F": "6 7"})

    def test_env_takes_variables_away(self):
        env = variables(VLLM_A="1", VLLM_B="2")
        for text, left in (("env -u VLLM_A vllm serve /m", {"VLLM_B": "2"}), ("env -i vllm serve /m", {})):
            self.assertEqual(self.subject(deployment(script(text, env=env)))["env"], left)

    def test_what_is_judged_in_part_is_said(self):
        for ours, code in (
            (script("vllm serve /m\n  -tp 4"), "flags-lost"),
            (container("vllm serve /m", "--max-model-len", "9", command=["sh", "-c"]), "flags-lost"),
            (script("python3 patch.py && vllm serve /m"), "script-unread"),
            (script("vllm serve /m & vllm serve /m"), "gpus-shared"),
        ):
            self.assertIn(code, codes(self.rows(deployment(ours))[0]["warnings"]))
        workers = script("if x; then vllm serve /m --headless; else vllm serve /m --headless -tp 3; fi")
        self.assertEqual(
            [row["name"] for row in self.rows(deployment(workers))], [f"Deployment/chat/{n}" for n in "12"]
        )
        hidden = script("vllm serve /m -tp ${N:-1}", envFrom=[{"secretRef": {"name": "site"}}])
        self.refuses(deployment(hidden), saying="N may come from the Secret 'site'")

    def test_what_only_the_running_script_knows_is_named(self):
        for text, saying in (
            ("vllm serve /m -tp $(nvidia-smi -L | wc -l)", "$(nvidia-smi -L | wc -l) is a command's output"),
            ("N=`nproc`; vllm serve /m -tp $((N / 2))", "`nproc`"),
            ("vllm serve /m --served-model-name a $MORE", "MORE is set neither"),
            ("N=1; if [ -e /x ]; then N=2; fi; vllm serve /m -tp $N", "N is set under a condition"),
            ("N=1; [ -e /x ] && N=2; vllm serve /m -tp $N", "N is set under a condition"),
            ('A=(-tp 2); vllm serve /m "${A[@]}"', "${A[@]}"),
            ("vllm serve /m -tp 2 || vllm serve /m", "depends on a condition"),
            (". /etc/site.env; vllm serve /m -tp ${N:-1}", "/etc/site.env"),
            ("vllm serve /m -tp $((1 / 0))", "arithmetic"),
            ("vllm serve '/m", "never closed"),
            ("f() { vllm serve /m", "never closed"),
            ("f() { f; }; f", "more than 500 times"),
            ("f() { [ -e /x ] && return; N=2; }; N=1; f; vllm serve /m -tp $N", "N is set under a condition"),
            ('if x; then set -- -tp 2; fi; vllm serve /m "$@"', "$@ is changed under a condition"),
            ("export $(cat /x); vllm serve /m", "reads variables from $(cat /x)"),
            ('eval "$(site env)"; vllm serve /m', "reads variables from $(site env)"),
            ("source <(site); vllm serve /m", "reads variables from a command's output"),
            ("N=1; ((N *= 2)); vllm serve /m -tp $N", "N is worked out"),
            ("N=1; let N=2; vllm serve /m -tp $N", "N is worked out"),
            ("N=1; printf -v N 2; vllm serve /m -tp $N", "N is worked out"),
            ('vllm serve /m -tp $(curl -H "Authorization: Bearer hunter2" x)', "[removed]"),
            ("xargs vllm serve /m < flags", "the input of xargs"),
            ("X='eval $X'; eval $X", "more than 64 times"),
            ("A=xx" + "; A=$A$A" * 40 + "; vllm serve /m -tp $A", "longer than 1 MiB"),
        ):
            with self.subTest(text):
                self.refuses(deployment(script(text)), saying=saying)


class Compose(Reading):
    def project(self, name="compose.yaml", **more):
        service = {"image": IMAGE, "gpus": [{"count": 2}], "volumes": ["../model:/w:ro"], "command": "/w"}
        services = {"llm": service | {"labels": ["loadline/on=l4"]} | more, "ui": {"image": "ui:${UNSET}"}}
        return {"file": self.file(f"app/{name}", {"services": services}), "flags": STOCK}

    def test_variables_come_from_the_flag_the_environment_and_dot_env_in_that_order(self):
        self.file("app/.env", "# sizes\nexport A=1\r\nB = '1'\nC=2 # two\nD=\"${C}K\"\nE=\n")
        command = "/w --max-num-seqs $A -tp ${B} --max-model-len ${D?} --block-size ${E:-${F-16}} ${G:+x} --host $$A"
        how = self.project(command=command + " --api-key ${KEY:?set it}") | {"flags": (*STOCK, "--env", "A=7")}
        options = self.options(**how, env={"A": 3, "B": 2})
        del options["api-key"]
        sizes = {"max-num-seqs": "7", "tensor-parallel-size": "2", "max-model-len": "2K", "block-size": "16"}
        self.assertEqual(options, sizes | {"host": "$A"})
        self.refuses(**self.project(command="/w -tp ${TP}"), saying="llm: --tp: TP is set neither in the environment")

    def test_environment_outranks_env_files_and_reaches_a_script(self):
        self.file("app/a.env", "VLLM_A=1\nVLLM_B=1\nN=2\nHF_TOKEN=${HF_TOKEN}\n")
        files = ["a.env", {"path": "none.env", "required": False}]
        how = self.project(
            env_file=files, environment=["VLLM_B=2", "HF_TOKEN"], entrypoint="sh -c", command=["vllm serve /w -tp $$N"]
        )
        subject = self.subject(**how)
        self.assertEqual(subject["env"], {"VLLM_A": "1", "VLLM_B": "2"})
        self.assertEqual(subject["options"]["tensor-parallel-size"], "2")
        self.assertEqual(subject["checkpoint"]["name"], str(self.home / "model"))
        self.refuses(**self.project(env_file="none.env"), saying="none.env")
        self.refuses(**self.project(environment={"VLLM_A": None}), saying="VLLM_A is set neither")
        self.refuses(**self.project(volumes=["/srv/none:/w"]), saying="mounted from /srv/none")

    def test_each_way_to_ask_for_gpus(self):
        def reserving(**request):
            return {"deploy": {"resources": {"reservations": {"devices": [{"capabilities": ["gpu"]} | request]}}}}

        for asked, count in (
            (reserving(count="${N:-3}"), 3),
            (reserving(device_ids=["0", "3"]), 2),
            (reserving(device_ids=["0,1,2"]), 3),
            (reserving(device_ids=["nvidia.com/gpu=all"]) | {"labels": {"loadline/on": "4xl4"}}, 4),
            ({"runtime": "nvidia", "environment": {"NVIDIA_VISIBLE_DEVICES": "0,1,2,3"}}, 4),
            (reserving(count="all") | {"labels": {"loadline/on": "8xl4"}}, 8),
        ):
            self.assertEqual(self.seats(**self.project(**{"gpus": None} | asked)), [(1, count, "l4")])
        self.refuses(**self.project(gpus=[{"count": "$N"}]), saying="its count of GPUs: N")
        self.refuses(**self.project(gpus="all", command="/w -tp 2"), saying="say how many there are")
        self.refuses(**self.project(gpus=[{"device_ids": ["MIG-0f"]}]), saying="not a whole l4")
        self.refuses(**self.project(command="/w # --enforce-eager -tp 2"), saying="begins no comment")
        self.assertIn("gpus-uncounted", codes(self.rows(**self.project(gpus="all"))[0]["warnings"]))

    def test_llama_cpps_own_image_is_an_engine(self):
        how = self.project(image="ggml-org/llama.cpp:server-cuda", command="-m /w -c 512") | {"flags": ()}
        self.assertEqual(self.options(**how), {"ctx-size": "512"})
        how = self.project(image="ggml-org/llama.cpp:server", command=None, environment={"LLAMA_ARG_MODEL": "/w"})
        self.assertEqual(self.subject(**how | {"flags": ()})["checkpoint"]["name"], str(self.home / "model"))

    def test_a_backslash_continues_a_line_only_for_a_shell(self):
        for gap in " \n":
            self.refuses(**self.project(command=f"/w \\{gap}-tp 2"), saying="left of a continued line")
        how = self.project(entrypoint="sh -c", command="'vllm serve /w \\\n -tp 2'")
        self.assertEqual(self.options(**how), {"tensor-parallel-size": "2"})

    def test_extends_is_followed_and_other_merges_are_left_to_compose(self):
        self.file("base/c.yaml", "tensor-parallel-size: 2")
        base = {"environment": {"VLLM_A": 1}, "volumes": [{"type": "bind", "source": "c.yaml", "target": "/c.yaml"}]}
        self.file("base/common.yaml", {"services": {"base": base}})
        how = self.project(extends={"file": "../base/common.yaml", "service": "base"}, command="/w --config /c.yaml")
        subject = self.subject(**how)
        self.assertEqual((subject["env"], subject["options"]["tensor-parallel-size"]), ({"VLLM_A": "1"}, "2"))
        self.refuses(**self.project(extends="llm"), saying="extends itself")
        self.file("app/compose.override.yaml", "services: {}")
        self.refuses(**self.project(), saying="docker compose config")
        self.refuses(file=self.file("x.yaml", {"include": ["y.yaml"]}), saying="docker compose config")


class FreshRunner(LaunchCase):
    """One launch is committed, and each run has nothing else."""

    def setUp(self):
        super().setUp()
        (self.home / "evidence").mkdir()
        runtime = {"installed_files": FILES, "image_manifest": "b" * 64, "version": "0.19.0"}
        self.launch(runtime=runtime, devices=[H100, H100], tp=2, env=["VLLM_USE_V1=1"])
        shutil.move(self.home / "in.intoto.jsonl", self.home / "evidence")
        MockHub(self).publish(self.folder)

    def gate(self, *flags, tp=2, image=f"corp/vllm-openai:1@sha256:{'b' * 64}", before="", notes=None, **more):
        env = variables(VLLM_USE_V1="1", HF_TOKEN=SECRET)
        ours = script(f"{before}vllm serve org/tiny -tp {tp} --port 80", image=image, **{"env": env} | more)
        words = ["check", "--file", "-", "--evidence", "evidence", *flags]
        return self.run_program(*words, stdin=stream(deployment(ours, notes=notes)), env={"LOADLINE_LEDGER": None})

    def test_an_image_bump_or_a_bad_split_goes_red(self):
        for flags in ((), ("--fail-on", "refusal")):
            self.assertEqual(self.gate(*flags).returncode, 0)
            self.assertEqual(self.gate(*flags, image=f"corp/vllm-openai:1@sha256:{'c' * 64}").returncode, 11)
            self.assertEqual(self.gate(*flags, image="corp/vllm-openai:1").returncode, 11)
            self.assertEqual(self.gate(*flags, tp=4).returncode, 21)
            indivisible = self.gate(*flags, tp=3, gpus=3)
            self.assertEqual(indivisible.returncode, 10)
            self.assertIn("do not divide by tp 3", indivisible.stdout)
        self.assertEqual(self.gate(env=[]).returncode, 10)

    def test_a_container_that_changes_its_image_is_not_that_image(self):
        for change in (
            {"before": "python3 -m pip install -U transformers && "},
            {"before": "timeout 60 pip -q install x; "},
            {"before": "uv run --with transformers "},
            {"before": "export PYTHONPATH=/patches; "},
            {"volumeMounts": [{"name": "model", "mountPath": "/usr/lib/python3/dist-packages/vllm/x.py"}]},
        ):
            done = self.gate(**change)
            self.assertEqual((done.returncode, "the image's code" in done.stderr), (1, True), done.stderr)
            self.assertEqual(self.gate(**change, notes={"runtime": "b" * 64}).returncode, 0)

    def test_a_tag_means_what_it_was_bound_to(self):
        self.json("add", "runtime", "b" * 64, "--name", "vllm/vllm-openai:latest")
        done = self.gate("--ledger", self.env["LOADLINE_LEDGER"], image="docker.io/vllm/vllm-openai")
        self.assertEqual(done.returncode, 0, done.stdout)

    def test_a_flag_or_an_annotation_cannot_admit_another_image_or_card(self):
        def standings(*flags, **change):
            done = self.gate("--json", *flags, **change)
            return done.returncode, [row["standing"] for row in json.loads(done.stdout)["rows"]]

        named, bumped = ("--runtime", "b" * 64), f"corp/vllm-openai:2@sha256:{'c' * 64}"
        hidden = (11, ["admitted", "modeling-required"])
        self.assertEqual(standings(*named, "--on", "H100"), (0, ["admitted"]))
        self.assertEqual(standings(*named, image=bumped), hidden)
        self.assertEqual(standings("--fail-on", "refusal", image="corp/x:2", notes={"runtime": "b" * 64}), hidden)
        self.json("add", "runtime", "b" * 64, "--name", "prod")
        by_name = ("--runtime", "prod", "--ledger", self.env["LOADLINE_LEDGER"])
        self.assertEqual(standings(*by_name), (0, ["admitted", "admitted"]))
        on_l4 = deployment(container("org/tiny", "-tp", 2, image=f"vllm-openai@sha256:{'b' * 64}"))
        on_l4["spec"]["template"]["spec"]["nodeSelector"] = {"nvidia.com/gpu.product": "NVIDIA-L4"}
        words = ["--file", "-", "--on", "h100", "--env", "VLLM_USE_V1=1"]
        rows = self.json("check", *words, stdin=stream(on_l4), exit=10)["rows"]
        seen = [(row["subject"]["device"]["name"], row["standing"]) for row in rows]
        self.assertEqual(seen, [("h100-80gb", "admitted"), ("l4", "calibration-required")])
        witness = {"file": "-", "on": "h100", "env": ["VLLM_USE_V1=1"], "expect": {"standing": "admitted"}}
        suite = self.file("suite.json", {"witnesses": [witness | {"controls": [{"digest": "another"}]}]})
        self.assertIn("as written", self.run_program("witness", suite, stdin=stream(on_l4), exit=30).stdout)
        patched = {"before": "pip install x; ", "image": bumped}
        self.assertIn("annotate it with loadline/base", self.gate(*named, **patched).stderr)
        self.assertEqual(self.gate(*named, **patched, notes={"base": bumped}).returncode, 0)
        self.assertEqual(self.gate(*named, **patched, notes={"base": "corp/vllm-openai:1"}).returncode, 1)
