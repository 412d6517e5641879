"""`loadline fix`: what it chooses, how it writes it, and that all advice holds when it is followed."""

import json
import shlex

from following import Follower, stand_in
from harness import BIN, ROOT, Case
from test_admission import FILES, OUT_OF_MEMORY, LaunchCase
from test_forecast import LLAMA_8B, STOCK

QWEN = {"experts": 4, "max_position_embeddings": 40960, "rope_theta": 1000000.0}
TOKEN = "hf_" + "a1B2" * 9


class FixCase(Case):
    def setUp(self):
        super().setUp()
        self.model(**LLAMA_8B)

    def options(self, *asked):
        return self.json("fix", *asked)["options"]

    def changes(self, *asked):
        return [option["changes"] for option in self.options("model", *asked)]


class Choices(FixCase):
    def test_a_default_context_is_shortened_before_anything_else_is_given_up(self):
        shorter, fp8, more = self.options("model", "--on", "4090", *STOCK)
        self.assertEqual(list(shorter["changes"]), ["max-model-len"])
        self.assertIn("instead of 131,072", shorter["gives_up"])
        self.assertEqual((fp8["changes"]["quantization"], fp8["changes"]["kv-cache-dtype"]), ("fp8", "fp8"))
        self.assertEqual((more["on"], more["flags"]), ("2xrtx-4090", ["--tensor-parallel-size", "2"]))

    def test_a_context_that_was_asked_for_is_kept_first(self):
        self.assertEqual(self.changes("--on", "4090", *STOCK, "--max-model-len", 60000)[0], {"kv-cache-dtype": "fp8"})

    def test_a_scrap_of_context_is_no_fix(self):
        for length in ("auto", 131072):
            for utilization in range(66, 76, 2):
                flags = ("--max-model-len", length, "--gpu-memory-utilization", utilization / 100)
                for option in self.options("model", "--on", "3090", *STOCK, *flags):
                    self.assertGreaterEqual(option["outlook"]["max_context"], 4096)

    def test_utilization_stays_where_a_start_survives(self):
        for device, given, most in (("h100", 0.3, "0.95"), ("4090", 0.3, "0.91"), ("gb10", 0.2, "0.85")):
            first, *_ = self.changes("--on", device, *STOCK, "--max-model-len", 32768 if device == "4090" else 131072,
                                     "--gpu-memory-utilization", given)  # fmt: skip
            self.assertEqual(first["gpu-memory-utilization"], most)
        for changes in self.changes("--on", "4090", *STOCK, "--gpu-memory-utilization", 0.99):
            self.assertEqual(changes["gpu-memory-utilization"], "0.91")

    def test_only_what_the_release_and_the_gpu_support_is_offered(self):
        def flags(device, release):
            return {flag for each in self.changes("--on", device, "--runtime", f"vllm@{release}") for flag in each}

        self.assertEqual(flags("t4", "0.19.0") & {"quantization", "kv-cache-dtype"}, set())
        self.assertIn("cpu-offload-gb", flags("t4", "0.19.0"))
        self.assertIn("quantization", flags("rtx-4080", "0.19.0"))
        self.assertNotIn("quantization", flags("rtx-4080", "0.10.2"))

    def test_what_an_objection_names_is_removed(self):
        for asked, changes in (
            (("4xt4", "--dtype", "bfloat16"), {"dtype": "float16"}),
            (("h100", "--quantization", "awq"), {"quantization": None}),
            (("2xh100", "--enable-expert-parallel"), {"enable-expert-parallel": None}),
            (("h100", "--disable-log-requests", "--task", "embed"),
             {"disable-log-requests": None, "task": None, "runner": "pooling"}),
            (("h100", "-tp", 2), {"tensor-parallel-size": "1"}),
            (("h100", "-tp", 0), {"tensor-parallel-size": "1"}),
            (("5xh100",), {"tensor-parallel-size": "4"}),
            (("h100", "--kv-cache-memory-bytes", "100G"), {"kv-cache-memory-bytes": None}),
        ):  # fmt: skip
            self.assertEqual(self.changes("--runtime", "vllm@0.28.0", "--on", *asked), [changes], asked)

    def test_more_gpus_come_in_shapes_that_can_be_rented(self):
        self.model("large", **LLAMA_8B | {"layers": 320})
        for on, shapes in (
            ("l40s", ["4xl40s", "8xl40s"]),
            ("3xl4", ["8xl4", "2x8xl4"]),
            ("gb10", ["2x1xgb10", "3x1xgb10"]),
        ):
            options = self.options("large", "--on", on, *STOCK)
            self.assertEqual([option["on"] for option in options if option["on"] != on], shapes)
        self.assertIn("--node-rank", options[-1]["on_other_hosts"])

    def test_rope_is_written_as_each_release_reads_it(self):
        self.model("qwen", **QWEN)
        yarn = {"rope_type": "yarn", "factor": 2.0, "original_max_position_embeddings": 32768}
        whole = {"rope_parameters": yarn | {"rope_theta": 1000000.0}}
        forms = {
            "0.10.2": {"rope_scaling": yarn},
            "0.19.0": whole,
            "0.35.0": whole | {"max_position_embeddings": 65536},
        }
        for release, form in forms.items():
            asked = ("qwen", "--on", "h100", "--runtime", f"vllm@{release}")
            rope, shorter = self.options(*asked, "--max-model-len", "64k", "--hf-overrides", '{"mine": 1}')
            self.assertEqual(json.loads(rope["changes"]["hf-overrides"]), form | {"mine": 1})
            self.assertEqual(self.check(*asked, *rope["flags"])["outlook"]["answer"], "likely")
            self.assertEqual(shorter["changes"], {"max-model-len": "40960"})
        self.assertEqual(self.changes("--on", "h100", "--max-model-len", "200k"), [{"max-model-len": "131072"}])

    def test_a_yarn_factor_that_a_release_no_longer_counts_is_written_out(self):
        self.model("yarn", rope_scaling={"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 4096})
        option, _ = self.options("yarn", "--on", "h100", "--runtime", "vllm@0.35.0", "--max-model-len", 16000)
        self.assertEqual(option["changes"], {"hf-overrides": '{"max_position_embeddings":16000}'})

    def test_it_says_when_nothing_is_needed_and_why_nothing_helps(self):
        self.assertIn("Nothing needs to change", self.run_program("fix", "model", "--on", "h100", exit=0).stdout)
        for code, saying, asked in (
            (11, "does not know the device", ("no-such-card",)),
            (21, "more memory", ("a100-1g.5gb", "--max-model-len", 131072)),
        ):
            answer = self.json("fix", "model", "--on", *asked, exit=code)
            self.assertEqual(answer["options"], [])
            self.assertIn(saying, answer["why_none"])
        self.model("novel", model_type="novel", layer_types=["novel_attention"] * 2)
        self.assertIn("size of this model's KV cache", self.json("fix", "novel", "--on", "h100", exit=10)["why_none"])


class Commands(FixCase):
    def corrected(self, *command, on="2x4090"):
        return self.options("--on", on, *STOCK, "--", *command)[0]["command"]

    def test_the_command_keeps_its_prefix_spelling_and_order(self):
        image = f"-v {self.home}:/m vllm/vllm-openai:v0.19.0"
        for typed, wanted in (
            (
                "uv run vllm serve model --port $PORT > log 2>&1 &",
                "uv run vllm serve model --port $PORT TP > log 2>&1 &",
            ),
            (
                "vllm serve --tensor_parallel_size=3 model --seed 1",
                "vllm serve --tensor_parallel_size=2 model --seed 1",
            ),
            (
                "vllm serve model -tp 8 -tp 4 \\\n  --unheard-of 5 \\\n  --seed 1",
                "vllm serve model -tp 2 \\\n  --seed 1",
            ),
            ("export CUDA_VISIBLE_DEVICES=1; vllm serve model", "export CUDA_VISIBLE_DEVICES=0,1; vllm serve model TP"),
            ('bash -c "vllm serve model --port $P"', 'bash -c "vllm serve model --port $P TP"'),
            (f"docker run --gpus '\"device=0\"' {image} /m/model", f"docker run --gpus all {image} /m/model TP"),
            ("vllm serve model -tp 2 --enable-chunked-prefill True", "vllm serve model -tp 2 --enable-chunked-prefill"),
        ):
            self.assertEqual(self.corrected(typed), wanted.replace("TP", "--tensor-parallel-size 2"))

    def test_words_are_quoted_again_and_flags_beside_the_command_join_it(self):
        command = ("vllm", "serve", "model", "--chat-template", "{{ it's }}")
        (option, *_) = self.options("--on", "2x4090", *STOCK, "--seed", 3, "--", *command)
        self.assertEqual(shlex.split(option["command"]), [*command, "--seed", "3", "--tensor-parallel-size", "2"])

    def test_no_secret_is_printed(self):
        for typed in (
            f"HF_TOKEN={TOKEN} vllm serve model --api-key first-key second-key # password hunter2",
            f"bash -c 'export MY_PASSWORD=hunter2; vllm serve model --hf-token={TOKEN} --api_key first-key'",
            f"docker run --gpus all --env=SECRET=hunter2 -e A={TOKEN} -v {self.home}:/m vllm/vllm-openai /m/model",
            'vllm serve model --kv-events-config \'{"password": "hunter2"}\'',
            "https_proxy=http://me:hunter2@proxy vllm serve model",
        ):
            for form in (["fix"], ["fix", "--json"], ["check", "--json"]):
                printed = self.run_program(*form, "--on", "2x4090", *STOCK, "--", typed).stdout
                self.assertIn(":?}", printed, typed)
                self.assertNotRegex(printed, f"{TOKEN}|first-key|second-key|hunter2")

    def test_a_flag_overrides_the_config_file_that_the_command_keeps(self):
        self.file("serve.yaml", "tensor-parallel-size: 3\n")
        typed = "vllm serve model --config serve.yaml"
        self.assertEqual(self.corrected(typed), f"{typed} --tensor-parallel-size 2")

    def test_a_manifest_gets_the_flags_to_change(self):
        container = {"name": "vllm", "image": "vllm/vllm-openai:v0.19.0", "args": ["/m"]}
        container["resources"] = {"limits": {"nvidia.com/gpu": 2}}
        container["volumeMounts"] = [{"name": "m", "mountPath": "/m"}]
        spec = {"containers": [container], "volumes": [{"name": "m", "hostPath": {"path": "/m"}}]}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "chat"}, "spec": spec}
        asked = ("--file", self.file("pod.yaml", pod), "--on", "l4", "--trust-tags", "--mount", "/m=model")
        text = self.run_program("fix", *asked, exit=0).stdout
        self.assertIn("1. Use --tensor-parallel-size 2.", text)
        self.assertNotIn("vllm serve", text)

    def test_check_searches_for_the_first_rows_and_fix_for_all(self):
        rows = self.file("rows.yaml", {"deployments": [{"model": "model", "on": "l4"}] * 22})
        checked = self.json("check", "--file", rows, *STOCK, exit=21)["rows"]
        fixed = self.json("fix", "--file", rows, *STOCK)["rows"]
        self.assertEqual([row["fix"] for row in checked], [row["options"][0] for row in fixed[:20]] + [None] * 2)
        self.assertTrue(fixed[-1]["options"])


class Advice(FixCase):
    def test_every_fix_plan_and_length_is_likely_when_followed(self):
        follower = Follower(BIN / "loadline", self.home)
        follower.follow(self.home / "model", ["t4", "rtx-3090", "l4", "rtx-4080", "a10g", "gb10", "h100"] * 3)
        for name in ("qwen3-moe", "gemma3", "deepseek-v3", "qwen3-next"):
            follower.follow(stand_in(ROOT / "tests/oracle/models" / name, self.home), ["t4", "rtx-4090", "h200"])
        self.assertEqual(follower.failures, [])
        for kind in ("fixes, by their flags", "fixes, by their commands", "lengths", "plans"):
            self.assertGreater(follower.counts[kind], 5, follower.counts)

    def test_the_longest_context_allows_for_working_memory_that_grows_with_it(self):
        model = stand_in(ROOT / "tests/oracle/models/deepseek-v3", self.home)
        asked = (model, "--on", "h100", *STOCK, "--gpu-memory-utilization", 0.1, "--max-num-seqs", 1)
        asked += ("--env", "VLLM_ALLOW_LONG_MAX_MODEL_LEN=1", "--max-model-len")
        longest = self.check(*asked, 256)["outlook"]["max_context"]
        self.assertEqual(self.check(*asked, longest)["outlook"]["answer"], "likely")

    def test_a_fix_has_the_outlook_that_check_gives_it(self):
        """With no runtime the search goes by the newest release alone, and `check` by them all."""
        model = stand_in(ROOT / "tests/oracle/models/deepseek-v3.2", self.home)
        asked = (model, "--on", "3xh100", "--gpu-memory-utilization", 0.2, "--max-model-len", 1024)
        (option, *_) = self.options(*asked)
        self.assertEqual(option["outlook"], self.check(model, "--on", option["on"], *option["flags"])["outlook"])

    def test_a_causes_fix_holds_or_says_that_it_may_not(self):
        asked = ("model", "--on", "l4", *STOCK)
        (cause,) = self.check(*asked)["causes"]
        self.assertRegex(cause["fix"], r"^use --max-model-len \d+$")
        self.assertEqual(self.check(*asked, *cause["fix"].split()[1:])["outlook"]["answer"], "likely")
        cause, *_ = self.check("model", "--on", "3xl4", *STOCK, "--enable-lora", "--max-lora-rank", 1024)["causes"]
        self.assertIn("this alone may not make it start", cause["fix"])

    def test_a_decision_with_a_fix_is_replayed(self):
        decision = self.json("check", "model", "--on", "l4", *STOCK, "--record", exit=21)["decision"]
        self.run_program("replay", decision, exit=0)


class Failures(LaunchCase):
    def fix(self, exit):
        return self.json("fix", self.folder, "--on", "h100", "--runtime", FILES, exit=exit)

    def test_after_running_out_of_memory_more_is_left_free(self):
        self.launch("failed", OUT_OF_MEMORY | {"kind": "cuda-oom"})
        (option,) = self.fix(0)["options"]
        self.assertEqual(
            (option["changes"]["gpu-memory-utilization"], option["changes"]["max-num-seqs"]), ("0.85", "32")
        )

    def test_a_change_that_only_makes_it_another_deployment_is_no_fix(self):
        self.launch("failed", OUT_OF_MEMORY | {"kind": "architecture-unknown"})
        self.assertIn("A recorded test", self.fix(20)["why_none"])
