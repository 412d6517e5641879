"""What a pod or a Compose service really gets: parts of GPUs, nodes, claims, memory and Services."""

import json

from test_admission import FILES, LaunchCase
from test_deployed import IMAGE, MOUNT, STOCK, Reading, container, deployment, pod, script, stream, thing, variables

PRODUCT, TYPE = "nvidia.com/gpu.product", "node.kubernetes.io/instance-type"
GKE, AWS, AZURE = "cloud.google.com/gke-", "karpenter.k8s.aws/instance-", "karpenter.azure.com/sku-"
CARD = {PRODUCT: "NVIDIA-H100-80GB-HBM3"}
PINNED = f"vllm/vllm-openai@sha256:{'b' * 64}"


def one(*args, **more):
    return container("/m", *args, **{"gpus": 1} | more)


def on_node(labels, *args, **more):
    return deployment(one(*args, **more), nodeSelector=labels)


def requiring(*expressions, labels=None, **more):
    listed = [dict(zip(("key", "operator", "values"), each, strict=False)) for each in expressions]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": listed}]}}
    return deployment(one(**more), nodeSelector=labels, affinity={"nodeAffinity": required})


def claim_template(name="gpus", **request):
    requests = [{"name": "r", "exactly": {"deviceClassName": "gpu.nvidia.com"} | request}]
    return thing("ResourceClaimTemplate", name, spec={"spec": {"devices": {"requests": requests}}})


def claiming(*args, name="chat", entry=None, **more):
    ours = one(*args, resources={"claims": [{"name": "c"}]}, **more)
    claims = [{"name": "c"} | (entry or {"resourceClaimTemplateName": "gpus"})]
    return thing("Pod", name, spec=pod(ours, resourceClaims=claims))


def objections(row):
    return [warning["code"] for warning in row["warnings"] if warning["would_refuse"]]


class Launched(LaunchCase):
    """A launch on a whole H100 has served the model."""

    def setUp(self):
        super().setUp()
        self.launch(runtime={"installed_files": FILES, "image_manifest": "b" * 64, "version": "0.19.0"})

    def gate(self, *documents, on=None):
        text = stream(*documents).replace(IMAGE, PINNED)
        words = ["--file", "-", *MOUNT, "--json", "--fail-on", "refusal", *(["--on", on] if on else [])]
        return self.run_program("check", *words, stdin=text)

    def assert_red(self, *documents, saying, on=None):
        done = self.gate(*documents, on=on)
        self.assertIn(done.returncode, (1, 11), done.stdout)
        self.assertIn(saying, done.stdout + done.stderr)


class PartsOfGpus(Launched):
    def test_no_part_of_a_gpu_passes_as_the_card(self):
        def limited(**limits):
            return deployment(one(resources={"limits": limits}))

        fraction = deployment(one(resources={}))
        fraction["metadata"]["annotations"] = {"gpu-fraction": "0.5"}
        shares = [
            [on_node(CARD | {GKE + "gpu-sharing-strategy": "mps", GKE + "max-shared-clients-per-gpu": "4"})],
            [on_node(CARD | {GKE + "gpu-sharing-strategy": "time-sharing"}, "-tp", "2", gpus=2)],
            [on_node(CARD | {"nvidia.com/gpu.sharing-strategy": "mps"})],
            [on_node(CARD | {"nvidia.com/gpu.replicas": "4"})],
            [on_node({PRODUCT: "NVIDIA-H100-80GB-HBM3-SHARED"})],
            [on_node({"nvidia.com/device-plugin.config": "h100-time-slicing"})],
            [requiring((GKE + "gpu-sharing-strategy", "Exists"), labels=CARD)],
            [requiring(("nvidia.com/gpu.sharing-strategy", "NotIn", ["none"]), labels=CARD)],
            [requiring((PRODUCT, "In", [CARD[PRODUCT], CARD[PRODUCT] + "-SHARED"]))],
            [limited(**{"nvidia.com/gpu.shared": 1})],
            [limited(**{"volcano.sh/vgpu-number": 1})],
            [deployment(one(env=variables(CUDA_MPS_PINNED_DEVICE_MEM_LIMIT="0=8G")))],
            [claiming(), claim_template(capacity={"requests": {"memory": "8Gi"}})],
            [fraction],
        ]
        custom = thing("DeviceClass", "small", spec={"selectors": [{"cel": {"expression": "a.type == 'mig'"}}]})
        slices = [
            [on_node(CARD | {"nvidia.com/mig.config": "all-balanced"})],
            [on_node(CARD | {"nvidia.com/gpu.memory": "9984"})],
            [on_node({AWS + "family": "g6f", AWS + "gpu-name": "l4"})],
            [on_node({PRODUCT: "NVIDIA-L4", TYPE: "g6f.xlarge"})],
            [on_node({TYPE: "Standard_NV18ads_A10_v5"})],
            [on_node({PRODUCT: "GRID-H100-20C"})],
            [claiming(), claim_template(deviceClassName="mig.nvidia.com")],
            [claiming(), claim_template(deviceClassName="small"), custom],
        ]
        for saying, cases in (("a share of a GPU", shares), ("slice", slices)):
            for documents in cases:
                for on in (None, "h100", "8xh100"):
                    with self.subTest(json.dumps(documents), on=on):
                        self.assert_red(*documents, saying=saying, on=on)

    def test_labels_of_undivided_nodes_change_nothing(self):
        for labels in (
            {"nvidia.com/gpu.sharing-strategy": "none", "nvidia.com/gpu.replicas": "1"},
            {"nvidia.com/mig.config": "all-disabled", "nvidia.com/mig.strategy": "single"},
            {"nvidia.com/mig.config": "half", "nvidia.com/mig.strategy": "mixed"},
            {"nvidia.com/mig.capable": "true", "nvidia.com/mps.capable": "false", "nvidia.com/gpu.memory": "81559"},
        ):
            self.assertEqual(json.loads(self.gate(on_node(CARD | labels)).stdout)["standing"], "admitted", labels)
        self.assertEqual(
            self.gate(requiring((GKE + "gpu-sharing-strategy", "DoesNotExist"), labels=CARD)).returncode, 0
        )

    def test_another_card_does_not_stand_for_a_known_one(self):
        self.assertEqual(self.gate(on_node({AZURE + "gpu-name": "H100"}), on="h100").returncode, 0)
        self.assert_red(on_node({AWS + "gpu-name": "a100"}), on="h100", saying="a100-40gb or a100-80gb")
        self.assert_red(on_node({AWS + "gpu-memory": "22888"}), on="h100", saying="rules out h100-80gb")


class Nodes(Reading):
    def test_a_label_that_names_a_family_refuses_nothing(self):
        for labels, choices in (
            ({AZURE + "gpu-name": "H100"}, "h100-80gb or h100-nvl"),
            ({"k8s.amazonaws.com/accelerator": "nvidia-tesla-v100"}, "v100-16gb or v100-32gb"),
            ({"k8s.amazonaws.com/accelerator": "nvidia-tesla-a100"}, "a100-40gb or a100-80gb"),
            ({"cloud.google.com/machine-family": "a3"}, "h100-80gb or h200"),
        ):
            (row,) = self.rows(on_node(labels))
            self.assertEqual(row["standing"], "modeling-required")
            self.assertIn(choices, row["warnings"][0]["text"])
            for device in choices.split(" or "):
                self.assertEqual(self.seats(on_node(labels), flags=(*STOCK, *MOUNT, "--on", device)), [(1, 1, device)])

    def test_labels_settle_the_card_together(self):
        for labels, device in (
            ({AZURE + "gpu-name": "H100", "nvidia.com/gpu.memory": "95830"}, "h100-nvl"),
            ({AZURE + "gpu-name": "A10", AZURE + "name": "Standard_NV36ads_A10_v5"}, "a10"),
            ({AWS + "gpu-name": "a100", AWS + "gpu-memory": "81920"}, "a100-80gb"),
            ({AWS + "gpu-name": "h100"}, "h100-80gb"),
            ({TYPE: "g5g.xlarge"}, "t4g"),
            ({TYPE: "g7.2xlarge"}, "rtx-pro-4500"),
            ({TYPE: "p6-b300.48xlarge"}, "b300"),
            ({PRODUCT: "NVIDIA-H100-80GB-HBM3-MIG-1g.10gb", TYPE: "p5.48xlarge"}, "h100-80gb-mig-1g.10gb"),
            ({TYPE: "p5.48xlarge", "nvidia.com/mig.config": "all-1g.10gb"}, "h100-80gb-mig-1g.10gb"),
            (
                {GKE + "accelerator": "nvidia-tesla-a100", GKE + "gpu-partition-size": "2g.10gb"},
                "a100-40gb-mig-2g.10gb",
            ),
            ({GKE + "gpu-partition-size": "1g.10gb"}, "mig-1g.10gb"),
            ({PRODUCT: "NVIDIA-A10-24Q"}, "a10"),
            ({TYPE: "standard_nv72ads_a10_v5"}, "a10"),
            ({TYPE: "Standard_NC144ds_xl_RTXPRO6000BSE_v6"}, "rtx-pro-6000"),
            ({TYPE: "Standard_ND96ams_A100_v4"}, "a100-80gb"),
            ({TYPE: "Standard_ND96isrf_H200_v5"}, "h200"),
            ({"cloud.google.com/machine-family": "a4"}, "b200"),
        ):
            self.assertEqual(self.seats(on_node(labels)), [(1, 1, device)], labels)
        larger = requiring((AWS + "gpu-name", "In", ["a100"]), (AWS + "gpu-memory", "Gt", ["40960"]))
        self.assertEqual(self.seats(larger), [(1, 1, "a100-80gb")])
        both = requiring((PRODUCT, "In", ["Tesla-T4", "NVIDIA-L4"]), labels={TYPE: "g6.xlarge"})
        self.assertEqual(self.seats(both), [(1, 1, "l4")])
        self.refuses(on_node(CARD | {TYPE: "g6.xlarge"}), saying="name different GPUs")

    def test_a_card_that_the_catalog_lacks_is_named(self):
        for labels, name in (
            ({PRODUCT: "NVIDIA-GeForce-RTX-4090", "nvidia.com/gpu.memory": "49140"}, "rtx-4090-49140mib"),
        ):
            (row,) = self.rows(on_node(labels))
            self.assertIn(f"no probed host is called '{name}'", row["unmodeled"][0]["text"])

    def test_an_instance_type_given_with_on_is_compared_with_the_labels(self):
        rows = self.rows(on_node({TYPE: "g6.xlarge"}), flags=(*STOCK, *MOUNT, "--on", "p5.48xlarge"))
        seats = {(row["subject"]["device"]["name"], row["subject"]["topology"]["devices_per_host"]) for row in rows}
        self.assertEqual(seats, {("h100-80gb", 1), ("l4", 1)})

    def test_a_pod_needs_a_node_with_enough_gpus(self):
        for labels, most in (
            ({TYPE: "g6.xlarge"}, 1),
            ({TYPE: "g6.16xlarge"}, 1),
            ({TYPE: "g7e.12xlarge"}, 2),
            ({TYPE: "g5.24xlarge"}, 4),
            ({TYPE: "a2-ultragpu-2g"}, 2),
            ({TYPE: "g2-standard-24", GKE + "accelerator": "nvidia-l4"}, 2),
            ({TYPE: "Standard_NC80adis_H100_v5"}, 2),
            (CARD | {"nvidia.com/gpu.count": "4"}, 4),
        ):
            self.assertEqual(objections(self.rows(on_node(labels, gpus=most))[0]), [], labels)
            self.assertEqual(objections(self.rows(on_node(labels, gpus=most + 1))[0]), ["too-few-devices"], labels)
        pair = deployment(one(name="a"), one(name="b"), nodeSelector={TYPE: "g6.xlarge"})
        self.assertEqual([objections(row) for row in self.rows(pair)], [["too-few-devices"]] * 2)
        (row,) = self.rows(requiring((TYPE, "In", ["g6.xlarge", "g5.xlarge", "g5.12xlarge"]), gpus=4))
        self.assertEqual((row["subject"]["device"]["name"], objections(row)), ("a10g", []))


class Claims(Reading):
    EIGHT = (*STOCK, *MOUNT, "--on", "8xh100")

    def test_the_count_is_the_claims(self):
        (row,) = self.rows(claiming("-tp", "2"), claim_template(count=1), flags=self.EIGHT)
        self.assertEqual([cause["code"] for cause in row["causes"]], ["too-few-devices"])
        older, either = claim_template(), claim_template()
        older["spec"]["spec"]["devices"]["requests"] = [
            {"name": "a", "deviceClassName": "gpu.nvidia.com", "count": 2},
            {"name": "b", "deviceClassName": "gpu.nvidia.com"},
            {"name": "c", "deviceClassName": "compute-domain-default-channel.nvidia.com"},
        ]
        choices = [{"deviceClassName": "gpu.nvidia.com", "count": count} for count in (4, 2)]
        either["spec"]["spec"]["devices"]["requests"] = [{"name": "a", "firstAvailable": choices}]
        for template, count in ((older, 3), (either, 2), (claim_template(allocationMode="All"), 8)):
            self.assertEqual(self.seats(claiming(), template, flags=self.EIGHT), [(1, count, "h100-80gb")])

    def test_a_claim_that_is_not_here_is_named(self):
        self.refuses(claiming("-tp", "2"), saying="the claim 'gpus' is not in this file")
        self.assertIn("'gpus' is not in this file", self.rows(claiming(), flags=self.EIGHT)[0]["warnings"][0]["text"])

    def test_pods_that_name_one_claim_share_its_gpus(self):
        claim = thing("ResourceClaim", "ours", spec=claim_template()["spec"]["spec"])
        pods = [claiming(name=name, entry={"resourceClaimName": "ours"}) for name in "ab"]
        self.assertEqual([objections(row) for row in self.rows(claim, *pods)], [[], ["gpus-shared"]])
        apart = self.rows(claim_template(), claiming(name="a"), claiming(name="b"))
        self.assertEqual([objections(row) for row in apart], [[], []])


class Pods(Reading):
    def objections(self, *documents):
        return objections(self.rows(*documents)[0])

    def test_the_memory_limit_must_hold_what_is_offloaded(self):
        for memory, flags, holds in (
            ("64Mi", [], False),
            ("16m", [], False),
            ("512Mi", [], False),
            ("8Gi", ["--cpu-offload-gb", "10"], False),
            ("16Gi", ["--cpu-offload-gb", "10", "-tp", "2"], False),
            ("16G", ["--kv-offloading-size", "20"], False),
            ("16Gi", ["--cpu-offload-gb", "10"], True),
            ("1.5Gi", [], True),
            ("2e9", [], True),
        ):
            ours = one(*flags, resources={"limits": {"nvidia.com/gpu": 2, "memory": memory}})
            self.assertEqual(self.objections(deployment(ours)), [] if holds else ["memory-limit-too-low"], memory)

    def test_the_model_must_be_on_a_volume_that_exists(self):
        elsewhere = [{"name": "model", "mountPath": "/data"}]
        for mounts in ([], elsewhere):
            self.assertEqual(self.objections(deployment(one(volumeMounts=mounts))), ["volume-empty"])
        (row,) = self.rows(deployment(one(volumeMounts=[], image="corp/vllm-openai:baked")))
        self.assertEqual(objections(row), [])
        self.assertIn("/m is on no volume", str(row["warnings"]))
        ours = one(volumeMounts=[{"name": "weights", "mountPath": "/m"}])
        self.assertEqual(self.objections(deployment(ours)), ["manifest-rejected"])
        claimed = {"template": {"spec": pod(ours)}, "volumeClaimTemplates": [{"metadata": {"name": "weights"}}]}
        self.assertEqual(self.objections(thing("StatefulSet", spec=claimed)), [])

    def test_engines_of_one_container_must_fit_together(self):
        for second, expected in (("", ["gpus-shared"]), ("CUDA_VISIBLE_DEVICES=1 ", [])):
            rows = self.rows(deployment(script(f"vllm serve /m & {second}vllm serve /m")))
            self.assertEqual(objections(rows[1]), expected)

    def test_a_service_called_vllm_stops_the_engine(self):
        def service(name="vllm", space="a", **spec):
            return thing("Service", spec=spec) | {"metadata": {"name": name, "namespace": space}}

        def ours(engine=None, **more):
            return deployment(engine or one(), **more) | {"metadata": {"name": "chat", "namespace": "a"}}

        for documents in (
            (ours(), service()),
            (ours(), service("vllm-dp-master")),
            (ours(script("export VLLM_PORT=${VLLM_PORT:-8000}; vllm serve /m")), service()),
        ):
            self.assertEqual(self.objections(*documents), ["service-sets-port"], documents)
        for documents in (
            (ours(), service("vllm-chat")),
            (ours(), service("sglang")),
            (ours(), service(space="b")),
            (ours(), service(clusterIP="None")),
            (ours(), service(type="ExternalName")),
            (ours(enableServiceLinks=False), service()),
            (ours(one(env=variables(VLLM_PORT="8001"))), service()),
            (ours(script("unset VLLM_PORT; vllm serve /m")), service()),
        ):
            self.assertEqual(self.objections(*documents), [], documents)

    def test_values_that_kubernetes_rejects(self):
        def rejected(value="a", word="'64'", resources="limits: {nvidia.com/gpu: 1}", label="a", other="a"):
            text = f"""spec:
  nodeSelector: {{{PRODUCT}: NVIDIA-L4, pool: {label}}}
  initContainers: [{{name: first, image: busybox, args: [{other}]}}]
  containers:
  - image: {IMAGE}
    args: [/m, --max-num-seqs, {word}]
    env: [{{name: A, value: {value}}}]
    resources: {{{resources}}}
    volumeMounts: [{{name: m, mountPath: /m}}]
  volumes: [{{name: m, hostPath: {{path: /m}}}}]
kind: Pod
apiVersion: v1
"""
            (row,) = self.json("check", "--file", "-", *STOCK, *MOUNT, stdin=text, exit=10)["rows"]
            return objections(row) == ["manifest-rejected"]

        for value in ("1", "0.5", "true", "yes", "Off", "n", "010", "0x1F", "1_000", "1e3", ".5", "[a]"):
            self.assertTrue(rejected(value), value)
        for value in ("'1'", '"yes"', "!!str on", "1.2.3", "6e38918", "10Gi", "none", "-x", "2024-01-01", "inf", "~"):
            self.assertFalse(rejected(value), value)
        for change in (
            {"word": "64"},
            {"label": "true"},
            {"other": "5"},
            {"resources": "requests: {nvidia.com/gpu: 1}"},
            {"resources": "requests: {nvidia.com/gpu: 1}, limits: {nvidia.com/gpu: 2}"},
            {"resources": "limits: {nvidia.com/gpu: 1, memory: 16GB}"},
            {"resources": "requests: {memory: 32Gi}, limits: {nvidia.com/gpu: 1, memory: 16Gi}"},
        ):
            self.assertTrue(rejected(**change), change)
        mapped = deployment(one(envFrom=[{"configMapRef": {"name": "chat"}}]))
        self.assertEqual(self.objections(mapped, thing("ConfigMap", data={"A": 1})), ["manifest-rejected"])

    def test_a_count_of_gpus_is_a_quantity(self):
        for written in ("2000m", "2.0", 2.0, "2e0", "+2"):
            self.assertEqual(self.seats(deployment(one(gpus=written))), [(1, 2, "h100-80gb")])
        for written in ("500m", 0.5, "-1"):
            self.refuses(deployment(one(gpus=written)), saying="not a whole number")

    def test_many_pods_that_share_a_large_config_map_reach_the_limit(self):
        data = {f"KEY_{number}": "1" for number in range(4000)} | {"VLLM_A": "1"}
        ours = deployment(one(envFrom=[{"configMapRef": {"name": "chat"}}], env=variables(VLLM_A="2")))
        self.assertEqual(self.subject(ours, thing("ConfigMap", data=data))["env"], {"VLLM_A": "2"})
        self.refuses(*[ours] * 5000, thing("ConfigMap", data=data), saying="the limit of 256 MiB")


class Services(Reading):
    BASE = f"image: {IMAGE}, command: /m"

    def how(self, name="compose.yaml", on="8xl4", **services):
        text = "services:\n" + "".join(f"  {key}: {{{body}}}\n" for key, body in services.items())
        return {"file": self.file(f"app/{name}", text), "flags": (*STOCK, *MOUNT, "--on", on)}

    def extending(self, base, own):
        self.file("app/base.yaml", f"services:\n  base: {{{self.BASE}, {base}}}\n")
        return self.how(llm=f"extends: {{file: base.yaml, service: base}}, {own}")

    def test_reset_and_override_discard_what_was_extended(self):
        for own, left in (
            ("environment: {VLLM_C: 3}", {"VLLM_A": "1", "VLLM_B": "2", "VLLM_C": "3"}),
            ("environment: {VLLM_A: !reset null}", {"VLLM_B": "2"}),
            ("environment: !reset {}", {}),
            ("environment: !override [VLLM_C=3]", {"VLLM_C": "3"}),
        ):
            self.assertEqual(self.subject(**self.extending("environment: {VLLM_A: 1, VLLM_B: 2}", own))["env"], left)

    def test_a_gpu_counts_once(self):
        def reserving(request, tag=""):
            return f"deploy: {{resources: {{reservations: {{devices: {tag} [{{driver: nvidia, {request}}}]}}}}}}"

        first = reserving("device_ids: ['0']")
        for base, own, count in (
            (first, first, 1),
            (first, reserving("device_ids: ['1']"), 2),
            (first, reserving("device_ids: ['1']", "!override"), 1),
            (reserving("count: 2"), reserving("count: 2"), 2),
            (first, "devices: [nvidia.com/gpu=0]", 1),
            ("tty: true", "devices: [nvidia.com/gpu=0, /dev/fuse, {source: nvidia.com/gpu=3}]", 2),
            ("tty: true", "devices: [nvidia.com/gpu=all]", 8),
            ("tty: true", reserving("count: ALL"), 8),
        ):
            self.assertEqual(self.seats(**self.extending(base, own)), [(1, count, "l4")], own)
        self.refuses(**self.extending("tty: true", "devices: ['nvidia.com/gpu=0:1']"), saying="not a whole l4")

    def test_a_long_chain_is_no_cycle(self):
        def chain(length):
            links = {f"s{n}": f"extends: s{n + 1}" for n in range(length)}
            return self.how(**links, **{f"s{length}": self.BASE})

        self.assertEqual(len(self.rows(**chain(18))), 19)
        too_long = chain(101)
        done = self.run_program("check", "--file", too_long["file"], *too_long["flags"], exit=11)
        self.assertIn("the limit of 100 levels of extends", done.stdout)
        self.refuses(
            **self.how(a="extends: b", b="extends: {file: ./compose.yaml, service: a}"), saying="extends itself"
        )

    def test_compose_file_names_further_files(self):
        self.file("app/.env", "COMPOSE_FILE=compose.yaml:gpu.yaml\n")
        for name in ("compose.yaml", "gpu.yaml"):
            self.refuses(**self.how(name, llm=self.BASE), saying="COMPOSE_FILE has Compose read compose.yaml:gpu.yaml")
        self.assertEqual(len(self.rows(**self.how("other.yaml", llm=self.BASE))), 1)
        self.file("app/compose.override.yaml", "services: {}")
        self.assertEqual(len(self.rows(**self.how(llm=self.BASE), env={"COMPOSE_FILE": "./compose.yaml"})), 1)

    def test_a_raw_env_file_is_taken_as_it_stands(self):
        self.file("app/a.env", '# one\r\nVLLM_A=a$b # c\r\n  VLLM_B="d"\r\n')
        how = self.how(llm=f"{self.BASE}, env_file: [{{path: a.env, format: raw}}]")
        self.assertEqual(self.subject(**how)["env"], {"VLLM_A": "a$b # c", "VLLM_B": '"d"'})

    def test_the_memory_limit_is_read(self):
        for limit, expected in (
            ("mem_limit: 8g", ["memory-limit-too-low"]),
            ("deploy: {resources: {limits: {memory: 8192M}}}", ["memory-limit-too-low"]),
            ("mem_limit: 11.5GB", []),
            ("mem_limit: 0", []),
        ):
            (row,) = self.rows(**self.how(llm=f"{self.BASE} --cpu-offload-gb 10, volumes: [/m:/m], {limit}"))
            self.assertEqual(objections(row), expected, limit)

    def test_engines_on_one_gpu_must_fit_together(self):
        def engine(share=0.9, gpus="[{device_ids: ['0']}]", more="tty: true"):
            return f"{self.BASE} --gpu-memory-utilization {share}, gpus: {gpus}, {more}"

        second = "environment: {CUDA_VISIBLE_DEVICES: 1}"
        for engines, expected in (
            ([engine(), engine()], [True]),
            ([engine(gpus="all"), engine(gpus="[{count: 1}]")], [True]),
            ([engine(0.4)] * 3, [True]),
            ([engine(more="deploy: {replicas: 2}")], [True]),
            ([engine(more="profiles: [a]"), engine()], [True]),
            ([engine(0.45)] * 2, [False]),
            ([engine("0.9 --enable-sleep-mode")] * 2, [False]),
            ([engine(), engine(gpus="[{device_ids: ['1']}]")], []),
            ([engine(gpus="all"), engine(gpus="all", more=second)], []),
            ([engine(more="profiles: [a]"), engine(more="profiles: [b]")], []),
            ([engine(more="scale: 0"), engine()], []),
        ):
            last = self.rows(**self.how(**{f"s{n}": body for n, body in enumerate(engines)}))[-1]
            shared = [warning["would_refuse"] for warning in last["warnings"] if warning["code"] == "gpus-shared"]
            self.assertEqual(shared, expected, engines)
