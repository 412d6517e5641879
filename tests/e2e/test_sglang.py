"""SGLang's profiles: flags, splits, weights, pools, and the commands that use them."""

import shlex

from harness import Case, codes, decoder, write_checkpoint

GIB = 1 << 30
SMALL = {"layers": 32, "hidden": 4096, "heads": 32, "kv_heads": 8, "width": 14336, "vocabulary": 128256}
LONG = {"max_position_embeddings": 131072}
MOE = {"layers": 4, "hidden": 2048, "heads": 16, "kv_heads": 4, "width": 768, "vocabulary": 32000, "experts": 12}
TOKEN = 32 * 2 * 8 * 128 * 2  # bytes of the small model's cache
LAUNCH = "--", "python3", "-m", "sglang.launch_server", "--model-path"


def block_fp8(name, outputs, inputs):
    return [
        (f"{name}.weight", "F8_E4M3", [outputs, inputs]),
        (f"{name}.weight_scale_inv", "F32", [outputs // 128, inputs // 128]),
    ]


def words(model, on, release, flags):
    return "--on", on, *(("--runtime", f"sglang@{release}") if release else ()), *LAUNCH, model, *shlex.split(flags)


def objections(row):
    return [warning["code"] for warning in row["warnings"] if warning["would_refuse"]]


def weights(row, rank=0):
    return row["placement"]["ranks"][rank]["weights_bytes"]


class SGLangCase(Case):
    def setUp(self):
        super().setUp()
        self.model("small", **SMALL, **LONG)

    def row(self, model="small", on="h100", release="1.0.1", flags=""):
        return self.check(*words(model, on, release, flags))

    def fixed(self, *subject):
        return self.json("fix", *words(*subject))["options"][0]


class Releases(SGLangCase):
    def test_only_a_stock_release_refuses(self):
        for release in ("0.4.10.post2", "0.5.10.post1", "1.0.1", None):
            self.assertIn("split-indivisible", codes(self.row("small", "3xh100", release, "--tp 3")["causes"]), release)
        for release in ("0.5.11+05fb6a52", "4e84427ab", "0.5.10.post9", "7.0.0", "latest"):
            row = self.row("small", "3xh100", release, "--tp 3")
            self.assertEqual((row["causes"], row["placement"]["binding"]), ([], False), release)
            self.assertIn("split-indivisible", objections(row))

    def test_a_longer_context_is_refused_only_where_the_release_raises(self):
        above = "--context-length 200000"
        self.assertEqual(codes(self.row(release="0.5.1", flags=above)["causes"]), ["context-above-model-limit"])
        self.assertEqual(self.row(release="0.4.10", flags=above)["outlook"]["answer"], "likely")
        unnamed = self.row(release=None, flags=above)
        self.assertEqual((unnamed["causes"], objections(unnamed)), ([], ["context-above-model-limit"]))
        allowed = "--env", "SGLANG_ALLOW_OVERWRITE_LONGER_CONTEXT_LEN=1"
        self.assertEqual(self.check(*allowed, *words("small", "h100", "1.0.1", above))["outlook"]["answer"], "likely")

    def test_flags_and_values_go_by_release(self):
        for release, flags, expected in (
            ("0.5.19", "--cuda-graph-max-bs 8", []),
            ("0.5.20", "--cuda-graph-max-bs 8", ["flag-absent"]),
            ("0.5.10", "--kv-cache-dtype fp8", ["flag-value-invalid"]),
            ("1.0.1", "--kv-cache-dtype fp8", ["flag-value-invalid"]),
            (
                "0.5.10",
                "--tool-call-parser qwen25 --reasoning-parser qwen3 --mem-frac 0.8 --tensor-parallel-size 1",
                [],
            ),
            ("0.5.10", "--tool-call-parser qwen99", ["parser-unknown"]),
            ("0.5.2", "--pp 1", []),
            ("0.5.10", "--pp 1", ["flag-absent"]),
            (None, "--no-such-flag", ["flag-absent"]),
        ):
            self.assertEqual(objections(self.row(release=release, flags=flags)), expected, (release, flags))

    def test_what_is_not_modelled_is_never_likely_and_refuses_nothing(self):
        row = self.row(flags="--enable-lora")
        self.assertEqual((row["outlook"]["answer"], codes(row["warnings"])), ("unsure", ["option-not-modelled"]))
        self.assertEqual(self.row(on="3xh100", flags="--tp 3 --enable-lora")["causes"], [])
        self.assertEqual(self.row(flags="--port 8000 --enable-metrics")["outlook"]["answer"], "likely")

    def test_bad_values_are_errors(self):
        for flag, value in (("--mem-fraction-static", "1.5"), ("--ep-size", "0"), ("--page-size", "x")):
            self.fails("check", *words("small", "h100", None, f"{flag} {value}"), saying=flag, exit=2)


class Placement(SGLangCase):
    def test_the_rope_table_is_float32_and_no_part_of_the_floor(self):
        self.model("short", **SMALL)
        long, short = self.row(), self.row("short")
        self.assertEqual(weights(long) - weights(short), (131072 - 4096) * 128 * 4)
        self.assertEqual(*(row["placement"]["ranks"][0]["floor_bytes"] for row in (long, short)))

    def test_attention_dp_divides_tp_and_keeps_attention_whole(self):
        self.model("moe", **MOE)
        plain = self.row("moe", "4xh100", "0.5.10", "--tp 4")
        old = self.row("moe", "4xh100", "0.5.10", "--tp 4 --dp 4 --enable-dp-attention")
        new = self.row("moe", "4xh100", "1.0.1", "--tp 4 --attn-dp-size 4")
        attention, embedding = 4 * 2 * (2048 + 512) * 2048 * 2, 32000 * 2048 * 2
        self.assertAlmostEqual(weights(old) - weights(plain), (attention + embedding) * 3 / 4, delta=4 << 20)
        self.assertEqual((weights(new), len(old["placement"]["ranks"])), (weights(old), 4))
        self.assertEqual(old["cache"]["bytes_per_token"], 4 * plain["cache"]["bytes_per_token"])

    def test_the_expert_groups_divide_the_experts(self):
        self.model("moe", **MOE)
        self.assertEqual(codes(self.row("moe", "8xh100", flags="--tp 8 --ep 8")["causes"]), ["split-indivisible"])
        self.assertEqual(self.row("moe", "8xh100", flags="--tp 8 --ep 4")["outlook"]["answer"], "likely")

    def test_fp8_experts_cut_inside_a_block(self):
        quant = {"quant_method": "fp8", "weight_block_size": [128, 128], "activation_scheme": "dynamic"}
        self.model("fp8", **MOE, linear=block_fp8, quantization_config=quant)
        self.assertEqual(codes(self.row("fp8", "4xh100", "0.5.10", "--tp 4")["causes"]), ["quant-block-misaligned"])
        self.assertEqual(self.row("fp8", "4xh100", "1.0.1", "--tp 4")["outlook"]["answer"], "unsure")
        self.assertIn("--ep-size 4", self.fixed("fp8", "4xh100", "0.5.10", "--tp 4")["command"])

    def test_spare_layers_go_to_the_last_stages(self):
        self.model("deep", **SMALL | {"layers": 14})
        for release, layers in (("0.5.5", 5), ("0.5.6", 4)):
            row = self.row("deep", "4xh100", release, "--pp-size 4")
            self.assertEqual(row["cache"]["bytes_per_token"], TOKEN // 32 * layers)

    def test_the_vocabulary_is_padded_to_divide_from_0_5_22(self):
        self.model("odd", hidden=768, heads=6, kv_heads=3, width=1536)
        self.assertEqual(objections(self.row("odd", "3xh100", "0.5.21", "--tp 3")), ["split-indivisible"])
        self.assertEqual(objections(self.row("odd", "3xh100", "0.5.22", "--tp 3")), [])

    def test_only_a_given_fraction_or_the_whole_gpu_refuses_the_weights(self):
        self.assertEqual(codes(self.row(flags="--mem-fraction-static 0.1")["causes"]), ["weights-exceed-capacity"])
        row = self.row(on="rtx-4080")
        self.assertEqual((row["causes"], objections(row)), ([], ["weights-exceed-capacity"]))


class Pools(SGLangCase):
    def tokens(self, *subject, **more):
        return self.row(*subject, **more)["forecast"]["kv_tokens"]["mid"]

    def test_the_pool_is_the_fraction_of_free_memory_less_the_weights(self):
        row = self.row(flags="--mem-fraction-static 0.5")
        self.assertAlmostEqual(row["forecast"]["kv_bytes"]["mid"], 0.5 * 78.7 * GIB - weights(row), delta=GIB / 4)
        self.assertEqual(row["forecast"]["kv_bytes"]["mid"], row["forecast"]["kv_tokens"]["mid"] * TOKEN)

    def test_the_default_fraction_goes_by_release(self):
        # 0.4.10 leaves 10 GiB of an H100. 1.0.1 leaves 512 + 1.5 x 8192 + 128 + 2 x 256 + 8 x 58 MiB.
        for release, fraction in (("0.4.10", "0.874"), ("1.0.1", "0.829")):
            given = self.tokens(release=release, flags=f"--mem-fraction-static {fraction}")
            self.assertAlmostEqual(self.tokens(release=release), given, delta=given / 300)

    def test_aiter_lowers_the_fraction_for_a_long_context(self):
        short, long = (self.row(on="mi300x", flags=f"--mem-frac 0.8 --context-length {n}") for n in (8192, 8193))
        lost = short["forecast"]["kv_bytes"]["mid"] - long["forecast"]["kv_bytes"]["mid"]
        self.assertAlmostEqual(lost, 0.8 * 0.15 * 191 * GIB, delta=GIB)

    def test_a_short_pool_starts_and_fails_only_the_risk_gate(self):
        subject = words("small", "h100", "1.0.1", "--max-total-tokens 5000")
        row = self.json("check", "--fail-on", "refusal", *subject)["rows"][0]
        self.assertEqual((row["outlook"]["holds_only"], row["forecast"]["context_fits"]), (5000, "partly"))
        text = self.run_program("check", "--fail-on", "risk", *subject, exit=10).stdout
        self.assertIn("starts, and holds only about 5,000 tokens", text)

    def test_a_fraction_that_starves_the_graphs_is_lowered(self):
        self.assertEqual(self.row(flags="--mem-fraction-static 0.99")["outlook"]["answer"], "unsure")
        self.assertIn(
            "--mem-fraction-static 0.8", self.fixed("small", "h100", "1.0.1", "--mem-fraction-static 0.99")["command"]
        )

    def test_windowed_layers_get_a_share_whatever_the_window(self):
        config, tensors = decoder(**SMALL, **LONG)
        config |= {
            "architectures": ["Gemma2ForCausalLM"],
            "model_type": "gemma2",
            "head_dim": 128,
            "sliding_window": 512,
        }
        write_checkpoint(self.home / "mixed", config, tensors)
        for release, flags, share in (
            ("0.5.10", "", 1),
            ("1.0.1", "", 0.9),
            ("1.0.1", "--swa-full-tokens-ratio 0.5", 0.75),
        ):
            row = self.row("mixed", release=release, flags=flags)
            self.assertAlmostEqual(row["cache"]["bytes_per_token"], TOKEN * share, delta=32)

    def test_recurrent_states_take_47_percent(self):
        delta = {"linear_num_key_heads": 16, "linear_num_value_heads": 32, "linear_conv_kernel_dim": 4}
        delta |= {"linear_key_head_dim": 128, "linear_value_head_dim": 128, "head_dim": 128}
        self.model("hybrid", **MOE, **delta, architectures=["Qwen3NextForCausalLM"], model_type="qwen3_next")
        few = self.tokens("hybrid", flags="--max-mamba-cache-size 10")
        self.assertAlmostEqual(self.tokens("hybrid") / few, 1 / 1.9, places=2)


class Commands(SGLangCase):
    def test_fix_replaces_the_flags_that_1_0_removed(self):
        self.model("moe", **MOE)
        fix = self.fixed("moe", "4xh100", "1.0.1", "--tp 4 --dp 4 --enable-dp-attention")
        self.assertTrue(fix["command"].endswith("--model-path moe --tp 4 --attn-dp-size 4"), fix["command"])

    def test_every_fix_of_a_short_pool_passes_the_risk_gate(self):
        fixes = self.json("fix", "small", "--on", "l4", "--runtime", "sglang@0.5.10")["options"]
        self.assertGreater(len(fixes), 1)
        for fix in fixes:
            self.json(
                "check", "--fail-on", "risk", "--on", fix["on"], "--runtime", "sglang@0.5.10", "--", fix["command"]
            )

    def test_plan_compares_the_engines_with_commands_that_hold(self):
        both = self.json("plan", "small", "--on", "l4", "--max-model-len", "64K", "--compare", "sglang@1.0.1")
        self.assertEqual((both["engine"], both["compared"]["engine"]), ("vllm", "sglang"))
        best = both["compared"]["plans"][0]
        self.assertIn("--context-length 65536 --tp-size 2", best["command"])
        row = self.check("--on", best["topology"], "--runtime", "sglang@1.0.1", "--", best["command"])
        self.assertEqual(row["outlook"], best["outlook"])
        self.fails(
            "plan", "small", "--enforce-eager", "--compare", "sglang@1.0.1", saying="the flags are vLLM's", exit=2
        )

    def test_why_checks_the_corrected_command(self):
        log = self.file(
            "start.log",
            "[2026-03-04 10:00:00] server_args=ServerArgs(model_path='small', context_length=None, tp_size=1)\n"
            "[2026-03-04 10:00:01] Load weight begin. avail mem=21.80 GB\n"
            "Traceback (most recent call last):\n"
            "RuntimeError: Not enough memory. Please try to increase --mem-fraction-static.\n",
        )
        text = self.run_program("why", log, *words("small", "l4", "0.5.10", "--mem-fraction-static 0.5")).stdout
        command = next(line.partition("$ ")[2] for line in text.splitlines() if "$ python3" in line)
        self.json("check", "--fail-on", "risk", "--on", "l4", "--runtime", "sglang@0.5.10", "--", command)

    def test_a_manifest_is_checked_as_the_release_of_its_tag(self):
        def pod(**container):
            container |= {"name": "a", "image": "lmsysorg/sglang:v0.5.10.post1-cu130"}
            container["resources"] = {"limits": {"nvidia.com/gpu": 3}}
            metadata = {"name": "p", "annotations": {"loadline/on": "3xh100", "loadline/model": "small"}}
            document = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}}
            return "--trust-tags", "--file", self.file("pod.json", document)

        row = self.check(*pod(command=[*LAUNCH[1:], "/m", "--tp", "3"]))
        self.assertEqual(
            (row["subject"]["runtime"]["version"], codes(row["causes"])[0]), ("0.5.10.post1", "split-indivisible")
        )
        done = self.run_program("check", *pod())
        self.assertIn("it looks like SGLang", done.stdout + done.stderr)
