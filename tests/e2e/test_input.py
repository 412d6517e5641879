"""Files as people save them, values as they type them, and the limits on both. docs/input.md states all three."""

import json
import re
import resource
import subprocess
import textwrap

import engine_logs
from harness import BIN, Case

MIB = 2**20
DIGEST = "a" * 64
POD = """\
apiVersion: v1
kind: Pod
metadata:
  name: chat
spec:
  nodeSelector: {nvidia.com/gpu.product: NVIDIA-L4}
  containers:
    - image: vllm/vllm-openai:v0.19.0
      command: [sh, -c]
      resources: {limits: {nvidia.com/gpu: 2}}
      args:
        - |
          vllm serve /m -tp 2 --max-model-len 2K
"""
COMPOSE = """\
services:
  chat:
    image: vllm/vllm-openai:v0.19.0
    gpus: [{count: 2}]
    command: >
      /m -tp 2
      --max-model-len ${CONTEXT:-2K}
"""
ON_L4 = ("--on", "l4", "--mount", "/m=model", "--runtime", "vllm@0.19.0")


def context(result):
    return result["rows"][0]["subject"]["options"]["max-model-len"]


def total(result):
    return result["gpus"][0]["total_bytes"]["low"]


def crlf(text):
    return text.replace("\n", "\r\n")


SAVED = {
    "plain": str.encode,
    "a mark, CRLF and trailing blanks": lambda text: crlf(text.replace("\n", "  \n") + "\n").encode("utf-8-sig"),
    "PowerShell's redirection": lambda text: ("\ufeff" + crlf(text)).encode("utf-16-le"),
    "big-endian, with no last newline": lambda text: ("\ufeff" + text.rstrip()).encode("utf-16-be"),
}

# The file's name and text; the command, with {} for it; and the value that must come of it.
KINDS = [
    (
        "deployments.yaml",
        "deployments:\n  - model: ../model\n    on: 2 X L4\n    options:\n      enforce-eager: TRUE\n"
        "    args: |\n      --max-model-len 2K\n",
        ("check", "--file", "{}"),
        (context, "2K"),
    ),
    ("pod.yaml", POD, ("check", "--file", "{}", *ON_L4), (context, "2K")),
    ("compose.yaml", COMPOSE, ("check", "--file", "{}", *ON_L4), (context, "2K")),
    (".env", "A='x\ny'\nexport CONTEXT=1K\n", ("check", "--file", "{}/../compose.yaml", *ON_L4), (context, "1K")),
    (
        "vllm.yaml",
        "model: model\nmax_model_len: 2K\n",
        ("check", "--on", "l4", "--", "vllm", "serve", "--config", "{}"),
        (context, "2K"),
    ),
    (
        "facts.yaml",
        "devices:\n  - device: GB10\n    capacity: 121\N{NO-BREAK SPACE}gib\n",
        ("add", "facts", "{}"),
        (lambda result: [record["id"] for record in result["records"]], None),
    ),
    (
        "policy.yaml",
        "require:\n  seal: True\n  evidence_age: 90d\n",
        ("check", "model", "--on", "l4", "--policy", "{}"),
        (lambda result: result["basis"]["policy"], None),
    ),
    (
        "suite.yaml",
        "witnesses:\n  - model: ../model\n    on: 2xL4\n    expect:\n      standing: calibration-required\n"
        "    controls:\n      - args: -tp 4\n",
        ("witness", "{}"),
        (lambda result: result["witnesses"][0]["controls"][0]["outcome"], "red"),
    ),
    (
        "engine.log",
        engine_logs.READY,
        ("add", "log", "{}"),
        (lambda run: (run["outcome"], run["kv_tokens"]), ("ready", 200704)),
    ),
    ("smi.csv", "Name, Memory.Total [MiB]\nNVIDIA L4, 23034 MiB\n", ("add", "smi", "{}"), (total, 23034 * MIB)),
    (
        "smi.txt",
        "| NVIDIA-SMI 570.10 |\n| 0 NVIDIA L4 On | 00000000:1A:00.0 Off | 0 |\n| N/A | 3MiB / 23034MiB | Default |\n",
        ("add", "smi", "{}"),
        (total, 23034 * MIB),
    ),
    (
        "smi-q.txt",
        "===NVSMI LOG===\nGPU 00000000:07:00.0\n  FB Memory Usage\n    Total : 23034 MiB\n" * 2,
        ("add", "smi", "{}"),
        (lambda result: (total(result), len(result["gpus"])), (23034 * MIB, 1)),
    ),
    (
        "smi.xml",
        "<nvidia_smi_log>\n<gpu>\n<fb_memory_usage>\n<total>23034 MiB</total>\n</fb_memory_usage>\n</gpu>\n"
        "</nvidia_smi_log>\n",
        ("add", "smi", "{}"),
        (total, 23034 * MIB),
    ),
    (
        "inspect.json",
        json.dumps([{"Id": f"sha256:{DIGEST}", "Config": {"Env": ["VLLM_VERSION=0.19.0"]}}], indent=4) + "\n",
        ("add", "runtime", "{}"),
        (
            lambda result: [
                json.dumps(each) in json.dumps(result).replace("sha256:", "") for each in (DIGEST, "0.19.0")
            ],
            [True, True],
        ),
    ),
]
PIPED = {"pod.yaml", "compose.yaml", "facts.yaml", "engine.log", "smi.csv", "inspect.json"}


class Input(Case):
    def setUp(self):
        super().setUp()
        self.model()

    def run_on(self, words, data=b"", limit=None):
        command = [BIN / "loadline", *words]
        return subprocess.run(command, env=self.env, cwd=self.home, input=data, capture_output=True, preexec_fn=limit)

    def result(self, words, data=b""):
        at = 2 if words[0] == "add" else 1
        done = self.run_on([*words[:at], "--json", *words[at:]], data)
        self.assertIn(done.returncode, (0, 10), done.stderr or done.stdout)
        return json.loads(done.stdout)


class Files(Input):
    def test_every_kind_gives_the_same_value_however_it_was_saved(self):
        """A value of None is a digest, which must be the plain file's."""
        for name, text, command, (value_of, expected) in KINDS:
            wanted = expected
            for form, save in SAVED.items():
                with self.subTest(name=name, form=form):
                    self.file("mes modèles 模型/compose.yaml", COMPOSE).with_name(".env").unlink(missing_ok=True)
                    path = self.home / "mes modèles 模型" / name
                    path.write_bytes(save(text))
                    words = [word.replace("{}/..", str(path.parent)).replace("{}", str(path)) for word in command]
                    found = value_of(self.result(words))
                    wanted = wanted or found
                    self.assertTrue(found)
                    self.assertEqual(found, wanted)
                    if name in PIPED and "PowerShell" in form:
                        piped = self.result([word.replace("{}", "-") for word in command], save(text))
                        self.assertEqual(value_of(piped), wanted)

    def test_a_log_is_read_through_powershells_wrapping_and_dressing(self):
        dressing = ["At line:1 char:1", "+ docker logs llm > llm.log 2>&1", "+ ~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~"]
        dressing += ["    + CategoryInfo          : NotSpecified: (x:String) [], RemoteException"]
        dressing += ["    + FullyQualifiedErrorId : NativeCommandError", " "]
        for log in (engine_logs.opening() + engine_logs.SIZING + engine_logs.LISTENING, engine_logs.SGLANG):
            first, *rest = (
                textwrap.wrap(line, 119, drop_whitespace=False, break_on_hyphens=False)
                for line in f"docker : {log}".splitlines()
            )
            lines = [*first, *dressing, *(part for parts in rest for part in parts)]
            text = re.sub("(?<!Error)\n (?=[^ ])", " \n", "\n".join(lines) + "\n")  # a blank stays on its line
            saved = self.result(["add", "log", "-"], crlf(text).encode("utf-16"))
            self.assertEqual(saved["id"], self.result(["add", "log", "-"], log.encode())["id"])

    def test_what_is_ambiguous_names_the_file_the_place_and_the_cause(self):
        for data, saying in (
            ("# a\n# modèle\n".encode("cp1252"), "standard input: line 2, column 6: the byte 0xE8 is not UTF-8"),
            (b"a: 1\n" + "b: 2\n".encode("utf-16-le"), "line 2, column 2: the byte 0x00 is not UTF-8 text (UTF-16"),
            ("a: 1\nb".encode("utf-16")[:-1], "line 2, column 1"),
            (b"deployments:\n\t- on: l4\n", "(indented with tabs? YAML takes only spaces): line 2, column 1"),
            ("a: 1\nb:\xa02\nc: 3\n".encode(), "no-break spaces, which YAML takes as letters): line"),
            (b"```yaml\na: 1\n```\n", "Markdown's ``` lines?): line 1, column 1"),
            (b'a: 1\nb: "x\\0y"\n', "line 2: text cannot hold a NUL"),
            (b"a: 1\nb: \x1b[0m\n", "line 2, column 4: control characters"),
        ):
            self.assertIn(saying, self.run_on(["check", "--file", "-"], data).stderr.decode())
        self.file(".env", "A=1\nB='2\n")
        self.fails("check", "--file", self.file("c.yaml", COMPOSE), saying=".env: line 2: B: its quote is never closed")
        (self.home / ".env").write_bytes(b"A=1\rCONTEXT=1K\r")
        self.fails("check", "--file", "c.yaml", saying=".env: its lines end in CR alone")
        self.file(".env", "")
        (self.home / "run.sh").write_bytes(b"vllm serve /m \\\r\n -tp 2\r\n")
        mounted = COMPOSE + "    entrypoint: sh /run.sh\n    volumes: [./run.sh:/run.sh]\n"
        self.fails("check", "--file", self.file("c.yaml", mounted), *ON_L4, saying="run.sh end in CRLF")


class Typed(Input):
    def test_what_may_be_a_missing_name_is_answered_with_the_spelling_and_passes_no_gate(self):
        for typed in ("v0.19.0", "0.19", "vllm-0.19.0"):
            row = self.check("model", "--on", "l4", "--runtime", typed, "--fail-on", "refusal")
            self.assertIn("write vllm@0.19.0.", row["unmodeled"][0]["text"])

    def test_a_release_is_understood_however_it_is_spelled(self):
        for typed in ("vllm 0.19", "vllm==0.19.0", "vllm@0.19"):
            done = self.run_program("check", "model", "--on", "l4", "--runtime", typed, exit=10)
            self.assertIn("vllm 0.19.0,", done.stdout)

    def test_a_topology_needs_no_quotes(self):
        subject = self.check("--on", "2", "x", "H100", "80GB", "model")["subject"]
        self.assertEqual((subject["topology"]["devices_per_host"], subject["device"]["name"]), (2, "h100-80gb"))

    def test_a_pasted_command_is_read_through_prompts_and_continuations(self):
        head, tail = ["vllm", "serve", "model"], ["--max-model-len", "2K"]
        marks = ("\\\n", "\\\r\n", "\\ \n", "`\r\n", "^\r\n", "\\\n>", "`\n>>", "> log 2>&1")
        pasted = [
            [f"$ A=1 vllm serve model {mark} --served-model-name a {mark} --max-model-len 2K\r\n"] for mark in marks
        ]
        pasted += [["$", *head, mark, *tail, mark] for mark in ("\\", "`", "^", " ", "\r")]
        pasted += [[*head, " --max-model-len", "2K\r"], ['$env:A="1"; vllm serve model --max-model-len 2K']]
        for words in pasted:
            with self.subTest(words=words):
                options = self.check("--on", "l4", "--", *words)["subject"]["options"]
                self.assertEqual((options["max-model-len"], options.get("served-model-name", "a")), ("2K", "a"))

    def test_a_container_gets_no_such_help(self):
        for words, saying in (
            ("'\\', -tp, 2", "left of a continued line"),
            ("--enforce-eager=true", "write --enforce-eager"),
            ("--gpu-memory-utilization, 90%", "write 0.9"),
            ("\N{EN DASH}enforce-eager", "type --enforce-eager"),
        ):
            pod = POD.replace("[sh, -c]", f"[vllm, serve, /m, {words}]").split("      args")[0]
            self.fails("check", "--file", "-", *ON_L4, stdin=pod, saying=saying)


def lines(form, count):
    return "".join(form.replace("#", str(number)) + "\n" for number in range(count))


def script(text):
    return POD.split("      args")[0] + f"      args: [{json.dumps(text)}]\n"


class Limits(Input):
    def capped(self, words, data, mebibytes):
        def limit():
            resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
            if not sanitized:
                resource.setrlimit(resource.RLIMIT_AS, (mebibytes * MIB, mebibytes * MIB))

        sanitized = b"__asan_init" in (BIN / "loadline").read_bytes()
        return self.run_on(words, data.encode(), limit)

    def refused(self, words, data, saying, mebibytes=1024):
        with self.subTest(saying=saying):
            done = self.capped(words, data, mebibytes)
            self.assertEqual((done.returncode, done.stdout), (1, b""))
            self.assertIn(saying, done.stderr.decode())

    def test_flags_that_no_release_has_do_not_each_cost_a_list_of_all_flags(self):
        command = ["vllm", "serve", str(self.model("plugged")), *(f"--plugin-{n}" for n in range(1000))]
        done = self.capped(["check", "--verbose", *ON_L4, "--", *command], "", 512)
        self.assertEqual(done.returncode, 10, done.stderr)
        self.assertIn(b"--plugin-999", done.stdout)

    def test_an_endless_file_is_refused(self):
        for words in (("check", "--file"), ("witness",), ("add", "facts"), ("add", "smi"), ("add", "runtime")):
            self.refused([*words, "/dev/zero"], "", "/dev/zero is larger than the limit", 128)
        self.refused(["add", "log", "/dev/zero"], "", "larger than the limit of 256.0 MiB", 384)
        self.refused(["import", "/dev/zero"], "", "it is not text", 128)

    def test_yaml_and_what_it_leads_to_are_bounded(self):
        laughs = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
        for text, saying in (
            ("[" * MIB, "line 1: it has more than the limit of 64 levels"),
            (
                "a: &a " + "[" * 40 + "]" * 40 + "\nb: " + "[" * 40 + "*a" + "]" * 40,
                "line 2: it has more than the limit of 64",
            ),
            (laughs, "limit of 1000000 values"),
            (f"a: &a {'x' * MIB}\nb: [{'*a,' * 100}]", "bytes of text, counting what aliases repeat"),
            (lines("- &a# x", 10001), "limit of 10000 anchors"),
            (lines("%TAG !a#! b", 101), "limit of 100 %TAG"),
            ("deployments:\n" + lines("- {}", 10001), "limit of 10000 deployments"),
            (script("vllm serve " + "a " * 5000), "limit of 4096 words"),
            (script(lines("A#=1", 5000)), "limit of 4096 variables"),
            (script("f() { f; }; f"), "more than 500 times"),
            (script("A='eval $A'; eval $A"), "more than 64 times"),
            (script("echo " + "${A:-" * 40 + "}" * 40), "past the limit of 32"),
            (script("A=x\n" + "A=$A$A\n" * 19 + "echo " + "$A" * 9000), "limit of 256 MiB"),
            (script("#" * (MIB + 1)), "bytes in a script"),
        ):
            self.refused(["check", "--file", "-", *ON_L4], text, saying)

    def test_host_output_is_bounded(self):
        self.refused(["add", "runtime", "-"], "[" + "{}," * MIB + "{}]", "limit of 1000000 values", 128)
        self.refused(["add", "runtime", "-"], "[" * 65 + "]" * 65, "limit of 64 levels", 128)
        self.refused(["add", "smi", "-"], "," * 3 * MIB, "limit of 2000000 cells", 128)
        self.refused(["add", "smi", "-"], "name, memory.total\n" + lines("L4, #", 5000), "limit of 4096 GPUs", 128)
        self.refused(["add", "log", "-"], lines("s# | x", 1100), "more than 1024 services", 128)
