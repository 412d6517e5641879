"""`loadline-probe rehearse` with a stand-in for the runtime's Python, through to the verdict."""

import json
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

import servable
from harness import BIN, GIB, ROOT, codes, question
from mock_hub import MockHub
from probing import ProbeCase, needs_probe, statements
from signing import SigningCase
from test_launch import SITE, LaunchCase, carriers, is_running

from tools.oracle import suite

FAKE = Path(__file__).with_name("fake_rehearsal.py")
NOVEL = {"architectures": ["NovelForCausalLM"], "model_type": "novel"}
CONTEXT, PER_TOKEN = 4096, 2**20
WIDTHS = "width active_experts expert_hidden expert_width latent_row vision_hidden vision_width token_patches"
IMAGE_ID = "sha256:" + "c1" * 32


def reply(outcome="inconclusive", step="load", **more):
    empty = dict.fromkeys(("error", "cache", "resolved", "widths"))
    return {"outcome": outcome, "version": "0.26.0", "step": step, "ranks": [], "unexamined": []} | empty | more


def rejected(text="The novel layer needs an even width.", doubt=None, **more):
    error = {"type": "ValueError", "text": text, "where": "vllm/novel.py:7", "doubt": doubt}
    return reply("inconclusive" if doubt else "rejected", error=error, **more)


def passed(*weights, tp=1, context=CONTEXT, **widths):
    """One stage for each figure."""
    weights = weights or (10 * GIB,)
    needs = [[1, 16 * PER_TOKEN], [context, context * PER_TOKEN]]
    stage = {"bytes_per_token": PER_TOKEN, "context_bytes": needs[-1][1], "needs": needs}
    resolved = {"architecture": "NovelForCausalLM", "context": context, "context_limit": context, "element_bytes": 2}
    resolved |= {"batched_tokens": 8192, "sequences": 1024, "utilization": 0.92, "runner": "generate"}
    resolved |= {"tp": tp, "pp": len(weights), "dp": 1, "attention_backends": ["FLASH_ATTN"]}
    widths = dict.fromkeys([*WIDTHS.split(), "image_tokens"], 0) | {"hidden": 256, "vocabulary": 1024} | widths
    ranks = [{"stage": at, "tp_rank": 0, "dp_rank": 0, "weights_bytes": size} for at, size in enumerate(weights)]
    return reply(
        "passed",
        "done",
        ranks=[rank | {"exact": True} for rank in ranks],
        cache=stage | {"block_size": 16, "stages": [stage] * len(weights)},
        resolved=resolved,
        widths=widths | {"stage_layers": [1] * len(weights)},
    )


def loads(row):
    return next((entry["answer"] for entry in row["questions"] if entry["question"] == "engine-loads"), "unknown")


class Rehearsing:
    def stand_in(self, python):
        """A Python that lists the files of `python`, and is the stand-in in a rehearsal."""
        script = f'#!/bin/sh\n[ "$1" = - ] && exec {python} -\nexec {python} -S {FAKE} "$@"\n'
        self.python = self.file("stand-in/python", script)
        self.python.chmod(0o755)
        (self.home / "tmp").mkdir(exist_ok=True)
        self.env["TMPDIR"] = self.home / "tmp"

    def words(self, flags, on, own):
        runtime = () if "--image" in own else ("--python", self.python)
        return ("rehearse", "--out", "r.jsonl", "--on", on, *runtime, *own, "--", "vllm", "serve", self.folder, *flags)

    def rehearse(self, answer, *flags, on="h100-80gb", own=(), exit=None, **acts):
        """The report, once its record is imported."""
        self.file("acts.json", {"reply": answer} | acts)
        exit = {"passed": 0, "rejected": 20, "inconclusive": 10}[answer["outcome"]] if exit is None else exit
        report = self.json(*self.words(flags, on, own), program="loadline-probe", exit=exit)
        self.run_program("import", "r.jsonl", exit=0)
        self.assertEqual(list((self.home / "tmp").iterdir()), [])
        self.record, self.seen = report["records"][0], json.loads((self.home / "seen.json").read_text())
        self.digest = self.record["runtime"].get("image_config") or self.record["runtime"]["installed_files"]
        return report

    def asked(self, *flags, on="h100-80gb", runtime=None):
        return ("--on", on, "--runtime", runtime or self.digest, "--", "vllm", "serve", self.folder, *flags)

    def verdict(self, *flags, **where):
        return self.check(*self.asked(*flags, **where))


@needs_probe
class RehearsalCase(Rehearsing, ProbeCase):
    def setUp(self):
        super().setUp()
        self.folder = self.model(**NOVEL)
        self.stand_in(self.runtime("venv"))
        self.file(f"venv/{SITE}/vllm-0.26.0.dist-info/METADATA", "Name: vllm\nVersion: 0.26.0\n")


class ImageEmbeddings(RehearsalCase):
    def test_those_for_later_layers_count_as_they_do_without_a_rehearsal(self):
        def cache(name, **config):
            self.folder = self.model(name, **NOVEL, **config)
            self.rehearse(passed(hidden=4096, vision_width=8, token_patches=1, image_tokens=16384))
            return self.verdict()["forecast"]["kv_bytes"]["mid"]

        less = cache("plain") - cache("deep", vision_config={"deepstack_visual_indexes": [8, 16, 24]})
        self.assertAlmostEqual(less / (3 * 16384 * 4096 * 2), 1, delta=0.15)


class Running(RehearsalCase):
    def test_the_runtime_gets_the_package_the_flags_and_the_gpus(self):
        report = self.rehearse(passed(7, 9, tp=2), "-tp", "2", "-pp=2", on="p5.48xlarge", own=("--driver", "570.86"))
        self.assertEqual((report["outcome"], [r["weights_bytes"] for r in report["ranks"]]), ("passed", [7, 7, 9, 9]))
        package = sorted(f"rehearsal/{path.name}" for path in (ROOT / "probes/mint/data/rehearsal").glob("*.py"))
        self.assertEqual(self.seen["code"], package)
        request = self.seen["request"]
        self.assertEqual(request["arguments"], [str(self.folder), "-tp", "2", "-pp=2"])
        self.assertEqual((request["hosts"], request["devices_per_host"], request["driver"]), (1, 8, "570.86"))
        self.assertEqual((request["device"]["name"], request["device"]["capability"]), ("NVIDIA H100 80GB", 90))
        self.assertEqual(self.seen["env"]["HF_HUB_OFFLINE"], "1")

    def test_the_model_comes_first_however_the_command_names_it(self):
        self.file("acts.json", {"reply": passed()})
        config = ["--config", str(self.file("serve.yaml", {"model": str(self.folder)}))]
        for command, rest in (
            (
                ("python3", "-m", "vllm.entrypoints.openai.api_server", "--port", "1", "--model", self.folder),
                ["--port", "1"],
            ),
            (("vllm", "serve", *config), config),
        ):
            self.run_program(
                "rehearse", "--on", "h100", "--python", self.python, "--", *command, program="loadline-probe", exit=0
            )
            seen = json.loads((self.home / "seen.json").read_text())
            self.assertEqual(seen["request"]["arguments"], [str(self.folder), *rest])

    def test_the_text_gives_the_answer_and_then_a_check_that_needs_no_import(self):
        for answer, first, exit, verdict in (
            (passed(), "PASSED", 0, "CALIBRATION REQUIRED: likely to start"),
            (rejected(), "REJECTED", 20, "MEASURED INCOMPATIBLE: will not start"),
        ):
            self.file("acts.json", {"reply": answer})
            words, env = self.words((), "2xh100", ()), {"VLLM_USE_DEEP_GEMM": "0"}
            lines = self.run_program(*words, program="loadline-probe", exit=exit, env=env).stdout.splitlines()
            self.assertTrue(lines[0].startswith(first) and len(lines) <= 15, lines)
            [command] = (line.split("$ loadline ")[1] for line in lines if "$ loadline " in line)
            text = self.run_program(*shlex.split(command)).stdout
            self.assertTrue(text.startswith(verdict), text)
            self.assertIn("needs an even width" if exit else "from the rehearsal", text)
            (self.home / "r.jsonl").unlink()

    def test_whatever_keeps_it_from_its_own_end_is_inconclusive(self):
        self.file("model/tokenizer.json", "{}")
        self.file("model/odd.yaml", "")
        for answer, how, why in (
            (rejected(doubt="A kernel was imitated."), {}, "A kernel was imitated."),
            (rejected(), {"exit": 3}, "exited with status 3"),
            (rejected(), {"takes": 80 * 2**20, "own": ("--memory", "64MiB")}, "more than 64.0"),
            (rejected(), {"edits": str(self.folder / "tokenizer.json")}, "changed"),
            (rejected("cannot parse odd.yaml"), {}, "names odd.yaml"),
            (passed() | {"ranks": []}, {}, "lacks its weights"),
            (passed(tp=2), {}, "other parallel sizes"),
            (passed(), {"hangs": True, "own": ("--timeout", "1")}, "--timeout"),
        ):
            self.file("acts.json", {"reply": answer} | how)
            report = self.json(*self.words((), "h100", how.get("own", ())), program="loadline-probe", exit=10)
            self.assertEqual((report["outcome"], report["ranks"]), ("inconclusive", []))
            self.assertIn(why, report["doubt"])
        self.assertFalse(is_running(json.loads((self.home / "seen.json").read_text())["child"]))
        self.run_program("import", "r.jsonl", exit=0)
        row = self.verdict(runtime=report["records"][0]["runtime"]["installed_files"])
        self.assertEqual((row["standing"], loads(row), row["placement"]), ("calibration-required", "unknown", None))
        self.assertIn("was inconclusive", question(row, "engine-loads")["detail"])

    def test_an_interrupt_is_inconclusive_and_leaves_nothing(self):
        self.file("acts.json", {"reply": rejected(), "hangs": True})
        env = {name: str(value) for name, value in self.env.items()}
        command = [BIN / "loadline-probe", *self.words((), "h100", ())]
        for slow_listing in (False, True):
            if slow_listing:
                (self.home / "seen.json").unlink()
                self.python.write_text(self.python.read_text().replace("&& exec ", "&& exec sleep 600 # "))
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            with subprocess.Popen(command, env=env, cwd=self.home, text=True, **pipes) as probe:
                while probe.poll() is None and not (self.home / "seen.json").exists():
                    time.sleep(0.01)
                probe.send_signal(signal.SIGTERM)
                self.assertIn("it was interrupted", probe.communicate()[0])
            self.assertEqual((probe.returncode, list((self.home / "tmp").iterdir())), (10, []))
            self.assertFalse(is_running(json.loads((self.home / "seen.json").read_text())["child"]))

    def test_a_python_without_vllm_is_an_error(self):
        self.file("acts.json", {"reply": rejected(), "hangs": True})
        shutil.rmtree(self.home / "venv" / SITE / "vllm")
        self.fails(*self.words((), "h100", ()), program="loadline-probe", saying="has no vLLM")
        self.assertEqual(list((self.home / "tmp").iterdir()), [])

    def test_secrets_stay_out_of_the_record_and_its_log(self):
        self.rehearse(rejected("bad key hunter2hunter2"), "--api-key", "hunter2hunter2")
        bundle = (self.home / "r.jsonl").read_text()
        kept = carriers(bundle)
        self.assertIn("arguments:", kept[self.record["log"]])
        self.assertIn("bad key", kept[self.record["reply"]])
        self.assertNotIn("hunter2", json.dumps([kept, statements(bundle)]))

    def test_a_hub_id_is_rehearsed_from_its_headers_and_binds_to_its_files(self):
        hub, source, self.folder = MockHub(self), self.folder, "org/tiny"
        with (source / "model.safetensors").open("r+b") as shard:
            size = shard.seek(-4, 2) + shard.write(b"data")
        self.file("model/tokenizer.json", "{}")
        self.file("model/pytorch_model.bin", "weights")
        hub.publish(source)
        report = self.rehearse(rejected("MODEL is odd"), "--served-model-name", "org/tiny")
        self.assertEqual(report["error"], "ValueError: org/tiny is odd")
        self.assertEqual(
            self.seen["request"]["arguments"], [f"{self.seen['folder']}/0/org/tiny", "--served-model-name", "org/tiny"]
        )
        copies = {name.removeprefix("0/org/tiny/"): copy for name, copy in self.seen["copies"].items()}
        self.assertEqual(sorted(copies), ["config.json", "model.safetensors", "tokenizer.json"])
        self.assertEqual(copies["model.safetensors"], [size, "00000000"])
        self.assertEqual(self.verdict()["standing"], "measured-incompatible")
        hub.publish(self.model("mended", **NOVEL))
        self.assertEqual(self.verdict()["standing"], "calibration-required")

        self.folder, draft = source, ("--speculative-config", '{"model": "org/tiny"}')
        self.rehearse(rejected(), *draft)
        self.assertEqual(
            json.loads(self.seen["request"]["arguments"][-1]), {"model": f"{self.seen['folder']}/0/org/tiny"}
        )
        self.assertIn("0/org/tiny/model.safetensors", self.seen["copies"])
        self.assertEqual(self.verdict(*draft)["standing"], "measured-incompatible")
        hub.publish(self.model("retrained", layers=1))
        self.assertEqual(self.verdict(*draft)["standing"], "calibration-required")

    def test_an_image_is_run_by_its_id_with_copies_and_without_our_variables(self):
        inspected = json.dumps([{"Id": IMAGE_ID, "RepoTags": ["serve:1"], "Config": {}}])
        docker = self.file(
            "mock/docker",
            f"""#!/bin/bash
            echo "$*" >> {self.home}/calls
            [ "$1" = image ] && exec echo '{inspected}'
            [ "$1" = rm ] && exit
            for word; do [[ $word = *:/loadline-rehearsal ]] && folder=${{word%:*}}; done
            while [ "$1" != {IMAGE_ID} ]; do shift || exit 125; done
            shift; exec {self.python} "${{@/#\\/loadline-rehearsal/$folder}}"
            """,
        )
        docker.chmod(0o755)
        own, template = ("--image", "serve:1", "--docker", docker), ("--chat-template", self.file("chat.jinja", "hi"))
        self.env["VLLM_USE_DEEP_GEMM"] = "0"
        self.rehearse(rejected(), *template, own=own)
        self.assertEqual((f"sha256:{self.digest}", self.record["env"]), (IMAGE_ID, []))
        paths = ["/loadline-rehearsal/0/model", "--chat-template", "/loadline-rehearsal/1/chat.jinja"]
        self.assertEqual(self.seen["request"]["arguments"], paths)
        self.assertEqual(
            sorted(self.seen["copies"]), ["0/model/config.json", "0/model/model.safetensors", "1/chat.jinja"]
        )
        self.assertEqual(self.verdict(*template)["standing"], "measured-incompatible")
        self.assertIn(f"--image {IMAGE_ID} --", question(self.verdict(), "engine-loads")["settle_with"])
        self.file("acts.json", {"reply": passed(), "exit": 137})
        self.run_program(*self.words((), "h100", own), program="loadline-probe", exit=10)
        *calls, removal = (self.home / "calls").read_text().splitlines()
        limits = f"--network none --init --name {removal.removeprefix('rm -f ')} --memory {16 * GIB}"
        self.assertEqual(sum(limits in call for call in calls), 1, calls)

    def test_wrong_usage_is_named(self):
        serve = ("--", "vllm", "serve", self.folder)
        for words, saying in (
            (serve, "--on 2xh100-80gb"),
            (("--on", "node7", *serve), "reads no ledger"),
            (("--on", "h100", "--memory", "much", *serve), "--memory takes"),
            (("--on", "h100", "--driver", "new", *serve), "--driver takes"),
            (("--on", "h100", *serve, "-tp", "0"), "no GPU to run on"),
            (("--on", "h100", "--", "llama-server", "-m", "x.gguf"), "only vLLM"),
            (("--on", "h100", "--", "vllm", "serve"), "names no model"),
        ):
            self.fails("rehearse", "--python", self.python, *words, program="loadline-probe", saying=saying, exit=2)


class Evidence(RehearsalCase):
    def test_fix_names_the_problem_that_may_explain_a_rejection(self):
        flags = "--max-model-len", "99999999"
        self.rehearse(rejected(), *flags)
        self.assertIn("above the model's limit", self.json("fix", *self.asked(*flags), exit=20)["why_none"])

    def test_a_rejection_decides_until_it_is_retracted(self):
        self.rehearse(rejected())
        row = self.verdict()
        self.assertEqual((row["standing"], row["outlook"]["answer"]), ("measured-incompatible", "fails"))
        answer = question(row, "engine-loads")
        self.assertEqual((answer["answer"], answer["decisive"], answer["evidence"]), ("no", True, [self.record["id"]]))
        for command in ("explain", "report", "fix"):
            self.assertRegex(self.run_program(command, *self.asked()).stdout, r"needs\s+an\s+even\s+width", command)
        self.assertIn("needs an even width", self.run_program("show", self.record["id"], exit=0).stdout)
        self.run_program("verify", exit=0)
        self.run_program("export", "--all", "--out", "all.jsonl", exit=0)
        self.assertIn(self.record["log"], carriers((self.home / "all.jsonl").read_text()))
        controls = [{"drop": {"kind": "rehearsal"}}, {"digest": "another"}, {"capability": "8.0"}]
        subject = {"model": str(self.folder), "on": "h100", "runtime": self.digest}
        suite = {"name": "w", "expect": {"answers": {"engine-loads": "no"}}, "controls": controls} | subject
        self.run_program("witness", self.file("suite.yaml", {"witnesses": [suite]}), exit=0)
        self.run_program("retract", self.record["id"], "--reason", "wrong", exit=0)
        self.assertEqual(loads(self.verdict()), "unknown")

    def test_another_subject_inherits_nothing(self):
        for answer in (rejected(), passed()):
            self.env["LOADLINE_LEDGER"] = self.home / answer["outcome"]
            self.rehearse(answer, "--max-model-len", "4096")
            same = ("--max-model-len", "4096")
            self.assertNotEqual(loads(self.verdict(*same, "--port", "1", on="8xh100")), "unknown")
            for row in (
                self.verdict("--max-model-len", "2048"),
                self.verdict(*same, on="h200"),
                self.verdict(*same, "-tp", "2", on="2xh100"),
                self.verdict(*same, runtime="vllm@0.26.0"),
            ):
                self.assertEqual(
                    (row["standing"], loads(row), row["placement"]), ("calibration-required", "unknown", None)
                )
                self.assertEqual(len(row["rehearsals"][0]["differences"]), 1)

    def test_a_rejection_is_of_its_own_driver_hosts_and_parsed_flags(self):
        self.rehearse(rejected(), own=("--driver", "470.57"))
        self.assertEqual(loads(self.verdict()), "unknown")
        self.assertEqual(loads(self.check("--driver", "470.57", *self.asked())), "no")
        self.rehearse(rejected(), "-tp", "2")
        self.assertEqual(loads(self.verdict("-tp", "2", on="2xh100")), "unknown")
        self.rehearse(rejected(step="arguments"), "--host", "odd")
        self.assertEqual([loads(self.verdict(*flags)) for flags in ((), ("--host", "odd"))], ["unknown", "no"])

    def test_a_spelling_that_the_parser_rejects_says_nothing_of_the_mended_command(self):
        for flags, said, exit in (
            (("--device-memory-utilization", "0.9"), "unrecognized arguments: --device-memory-utilization 0.9", 10),
            (("--max-model-len=4K",), "argument --max-model-len: invalid int value: '4K'", 10),
            (("--enable-chunked-prefill", "true"), "unrecognized arguments: true", 10),
            (("--odd_flag", "3"), "unrecognized arguments: --odd-flag 3", 20),
        ):
            self.rehearse(rejected(said, step="arguments"), *flags, exit=exit)
        self.assertEqual(loads(self.verdict("--gpu-memory-utilization", "0.9")), "unknown")

    def test_a_rejection_does_not_outlive_a_mended_file(self):
        adapter = servable.write_adapter(self.home / "adapter", self.model(head_dim=64, **NOVEL))
        flags = ("--enable-lora", "--lora-modules", f"a={adapter}")
        for name in ("model/tokenizer.json", "model/params.json", "adapter/adapter_config.json"):
            self.file(name, '{"a": 1}')
            self.rehearse(rejected(), *flags)
            self.assertEqual(loads(self.verdict(*flags)), "no")
            self.file(name, '{"a": 2}')
            self.assertEqual(loads(self.verdict(*flags)), "unknown", name)
        self.rehearse(rejected())
        self.model(layers=3, **NOVEL)
        self.assertEqual(loads(self.verdict()), "unknown")

    def test_rehearsals_that_disagree_are_a_conflict(self):
        self.rehearse(rejected())
        self.rehearse(passed())
        row = self.verdict()
        self.assertEqual((row["standing"], loads(row), row["placement"]), ("calibration-required", "conflict", None))
        self.run_program("check", "--fail-on", "refusal", *self.asked(), exit=10)

    def test_a_rejection_on_a_described_gpu_only_warns(self):
        card = self.file("gpu.yaml", {"device": "Odd Card", "capability": "8.6", "capacity": "24 GiB"})
        self.rehearse(rejected(), on=card)
        row = self.verdict(on=card)
        self.assertEqual((row["standing"], row["outlook"]["answer"]), ("calibration-required", "unlikely"))
        self.assertIn("needs an even width", self.run_program("check", *self.asked(on=card)).stdout)


class Sglang(RehearsalCase):
    def words(self, flags, on, own):
        return ("rehearse", "--out", "r.jsonl", "--on", on, "--python", self.python, "--", *self.command(*flags))

    def asked(self, *flags, on="h100-80gb", runtime=None):
        return ("--on", on, "--runtime", runtime or self.digest, "--", *self.command(*flags))

    def command(self, *flags):
        return ("python3", "-m", "sglang.launch_server", "--model-path", self.folder, *flags)

    def loaded(self, weights, context=CONTEXT, share=0.8):
        answer = passed(weights, context=context) | {"version": "0.5.13.post1", "cache": None, "widths": None}
        answer["resolved"]["utilization"] = share
        return answer

    def test_a_rejection_decides_for_sglang_alone(self):
        suggested = self.run_program("check", *self.asked(runtime="sglang@0.5.13.post1")).stdout
        self.assertIn("rehearse --on h100-80gb -- python3 -m sglang.launch_server", suggested)
        self.rehearse(rejected())
        request = self.seen["request"]
        self.assertEqual((request["engine"], request["arguments"]), ("sglang", ["--model-path", str(self.folder)]))
        said = self.run_program("check", *self.asked(), exit=20).stdout
        self.assertIn("SGLang stopped with", " ".join(said.split()))
        other = self.check(*RehearsalCase.asked(self))
        self.assertEqual((other["standing"], loads(other)), ("calibration-required", "unknown"))

    def test_a_pass_of_an_unknown_model_gives_weights_and_no_pool(self):
        self.rehearse(self.loaded(10 * GIB))
        row = self.verdict()
        self.assertEqual((loads(row), row["placement"]["ranks"][0]["weights_bytes"]), ("yes", 10 * GIB))
        self.assertEqual((row["forecast"], row["outlook"]["answer"]), (None, "unsure"))

    def test_the_pool_is_forecast_only_where_the_rehearsal_agrees_with_it(self):
        self.folder = suite.checkpoint(ROOT / "tests/oracle", "qwen3", self.home)
        for share, weights, told, answer in (
            ("0.8", GIB // 2, {}, "likely"),
            ("0.81", 9 * GIB, {}, "unsure"),
            ("0.82", GIB // 2, {"share": 0.7}, "unsure"),
        ):
            flags = ("--context-length", str(CONTEXT), "--mem-fraction-static", share)
            self.rehearse(self.loaded(weights, **{"share": float(share)} | told), *flags)
            row = self.verdict(*flags)
            self.assertEqual((loads(row), row["outlook"]["answer"]), ("yes", answer), row["outlook"])


class Figures(RehearsalCase):
    def test_check_suggests_the_command_and_a_pass_gives_figures_but_never_admits(self):
        asked = (self.folder, "--on", "2xh100", "--runtime", "vllm@0.26.0")
        command = f"loadline-probe rehearse --on 2xh100-80gb -- vllm serve {self.folder} -tp 2"
        text = self.run_program("check", *asked).stdout
        self.assertIn(command, text)
        self.assertLessEqual(len(text.splitlines()), 15)
        self.assertNotIn("rehearse", self.run_program("check", self.model("llama"), *asked[1:]).stdout)

        self.rehearse(passed(tp=2), "-tp", "2", on="2xh100-80gb")
        row = self.check(*asked[:-1], self.digest)
        self.assertEqual((row["standing"], row["kv"], loads(row)), ("calibration-required", None, "yes"))
        self.assertEqual(row["placement"]["ranks"], [{"floor_bytes": None, "weights_bytes": 10 * GIB}] * 2)
        self.assertEqual((row["placement"]["rehearsal"], row["placement"]["binding"]), (self.record["id"], False))
        self.assertEqual((row["cache"]["bytes_per_token"], row["cache"]["context_bytes"]), (PER_TOKEN, 4 * GIB))
        low = row["forecast"]["kv_bytes"]["low"]
        self.assertTrue(52 * GIB < low < 63 * GIB, low)
        self.assertEqual(
            row["outlook"],
            {"answer": "likely", "max_context": CONTEXT, "requests": (low - 2**24) // 2**32, "why": None},
        )
        self.assertIn("as rehearsed", self.run_program("report", "--format", "html", *asked[:-1], self.digest).stdout)

    def test_what_cannot_fit_is_unlikely_and_fails_a_gate_but_is_not_refused(self):
        for on, answer, code in (
            ("h100", passed(90 * GIB), "weights-exceed-capacity"),
            ("l4", passed(context=65536), "context-exceeds-capacity"),
        ):
            self.rehearse(answer, on=on)
            row = self.verdict(on=on)
            self.assertEqual((row["standing"], row["outlook"]["answer"]), ("calibration-required", "unlikely"))
            self.assertEqual(codes(row["warnings"]), [code])
            self.run_program("check", "--fail-on", "refusal", *self.asked(on=on), exit=10)
        low = row["forecast"]["kv_bytes"]["low"]
        self.assertTrue(low - 200 * PER_TOKEN < row["outlook"]["max_context"] * PER_TOKEN < low)

    def test_what_a_pass_left_out_is_said(self):
        self.rehearse(passed() | {"cache": None, "unexamined": ["No kernel ran.", "No tokenizer was read."]})
        row = self.verdict()
        self.assertEqual((row["cache"], row["outlook"]["answer"]), (None, "unsure"))
        self.assertEqual(
            [w["text"] for w in row["warnings"]], ["The rehearsal was not complete. No tokenizer was read."]
        )

    def test_a_pass_tells_which_driver_its_runtime_needs_and_does_not_excuse_an_older_one(self):
        self.file(f"venv/{SITE}/nvidia_cuda_runtime-13.1.80.dist-info/METADATA", "")
        self.rehearse(passed(), own=("--driver", "550.54"))
        row = self.check("--driver", "550.54", *self.asked())
        self.assertEqual((loads(row), row["outlook"]["answer"]), ("yes", "unlikely"))
        self.assertIn("built for CUDA 13.1", row["warnings"][0]["text"])

    def test_a_pass_does_not_excuse_what_only_a_gpu_shows(self):
        for share, outlook in (("1.0", "unlikely"), ("0.999", "unsure")):
            for folder in (self.home / "model", self.model("llama")):
                self.folder = folder
                self.rehearse(passed(), "--gpu-memory-utilization", share)
                row = self.verdict("--gpu-memory-utilization", share)
                self.assertEqual((loads(row), row["outlook"]["answer"]), ("yes", outlook))
        self.rehearse(passed(), "--gpu-memory-utilization", "0.9")
        self.assertIn("flag-absent", codes(self.verdict("--device-memory-utilization", "0.9")["warnings"]))
        draft = json.dumps(
            {"model": str(self.model("eagle", hidden_size=128)), "method": "eagle", "num_speculative_tokens": 2}
        )
        self.rehearse(passed(), "-sc", draft)
        row = self.verdict("-sc", draft)
        self.assertEqual((loads(row), codes(row["warnings"])), ("yes", ["draft-unusable"]))

    def test_an_error_in_repacking_leaves_it_open(self):
        for folder, tp, outlook in ((self.folder, 1, "unsure"), (self.model("llama"), 3, "unlikely")):
            self.folder, answer = folder, passed(tp=tp)
            answer["ranks"][0]["exact"] = False
            self.rehearse(answer, f"-tp={tp}", on="3xh100")
            self.assertEqual(self.verdict(f"-tp={tp}", on="3xh100")["outlook"]["answer"], outlook)

    def test_recurrent_states_must_fit_too(self):
        self.rehearse(passed(recurrent=True), on="l4")
        self.assertIn("--max-num-seqs", self.verdict(on="l4")["outlook"]["why"])

    def test_a_pass_is_preferred_to_checks_that_only_warn(self):
        self.folder = self.model("llama")
        self.rehearse(reply(), "-tp", "3", on="3xh100")
        self.assertEqual(self.verdict("-tp", "3", on="3xh100")["outlook"]["answer"], "unlikely")
        self.rehearse(passed(tp=3), "-tp", "3", on="3xh100")
        row = self.verdict("-tp", "3", on="3xh100")
        self.assertEqual((row["outlook"]["answer"], row["warnings"]), ("likely", []))
        self.assertEqual(row["placement"]["ranks"][0]["weights_bytes"], 10 * GIB)
        row = self.check("--assume", "vllm@0.26.0", *self.asked("-tp", "3", on="3xh100"))
        self.assertEqual((row["standing"], codes(row["warnings"])), ("refused-structurally", ["rehearsal-disagrees"]))


class StockRelease(RehearsalCase, SigningCase):
    def rehearse_in_release(self, answer):
        self.rehearse(answer)
        lines = (ROOT / "rules/data/vllm/releases.txt").read_text().splitlines()
        [source] = (line.split()[0] for line in lines if line.endswith(" 0.26.0"))
        [statement] = statements((self.home / "r.jsonl").read_text())
        fields = {name: value for name, value in statement["predicate"].items() if name != "producer"}
        fields["runtime"] |= {"python_source": source, "installed_files": "f" * 64}
        bundle = self.bundle("rehearsal", "loadline-probe", subject=fields["layout"], **fields)
        self.trust("probe")
        self.run_program("import", bundle, exit=0)

    def test_an_error_about_another_package_is_only_a_warning_for_the_release(self):
        self.rehearse_in_release(rejected("Transformers does not recognize this architecture."))
        row = self.verdict(runtime="vllm@0.26.0")
        self.assertEqual((row["standing"], row["outlook"]["answer"]), ("calibration-required", "unlikely"))
        self.assertIn("rehearsal-rejected", codes(row["warnings"]))
        self.assertEqual(self.verdict(runtime="f" * 64)["standing"], "measured-incompatible")

    def test_a_pass_does_not_lend_its_packages_to_the_official_image(self):
        self.rehearse_in_release(passed())
        self.assertEqual(self.verdict(runtime="vllm@0.26.0")["outlook"]["answer"], "likely")
        image = f"docker run --gpus all -v {self.folder}:{self.folder} vllm/vllm-openai:v0.26.0 {self.folder}"
        row = self.check("--on", "h100-80gb", "--trust-tags", "--", *image.split())
        self.assertEqual((loads(row), row["outlook"]["answer"]), ("yes", "unlikely"))

    def test_an_installation_with_a_release_s_files_speaks_for_that_release_if_a_probe_key_signed(self):
        self.rehearse_in_release(rejected())
        row = self.verdict(runtime="vllm@0.26.0")
        self.assertEqual(row["standing"], "measured-incompatible")
        self.assertIn("the same other packages", " ".join(row["assumptions"]))
        self.assertEqual(loads(self.verdict(runtime="vllm@0.19.0")), "unknown")
        self.trust("maintainer")
        self.assertEqual(loads(self.verdict(runtime="vllm@0.26.0")), "unknown")


@needs_probe
class AgainstLaunches(Rehearsing, LaunchCase):
    def test_a_launch_that_served_contests_a_rejection(self):
        self.stand_in(self.home / "venv/bin/python")
        self.load("engine", "--", "vllm", "serve", self.folder)
        self.rehearse(rejected(), on="local")
        row = self.verdict(on="node")
        self.assertEqual((row["standing"], loads(row)), ("calibration-required", "conflict"))
        self.assertIn("measurements-disagree", codes(row["warnings"]))
        self.run_program("retract", self.record["id"], "--reason", "wrong", exit=0)
        self.assertEqual(self.verdict(on="node")["standing"], "admitted")
