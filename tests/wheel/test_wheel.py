"""Tries the wheel that LOADLINE_WHEEL names, in a chroot that holds only glibc 2.28 and Python.

`./dev test-wheel` runs it. It needs root and the Hub. A wheel for another machine runs under qemu.
"""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WHEEL = Path(os.environ["LOADLINE_WHEEL"])
MACHINE = WHEEL.stem.partition("manylinux_2_28_")[2]
NATIVE = platform.machine() == MACHINE
EMULATOR = [] if NATIVE else [f"/qemu-{MACHINE}-static"]
PROGRAMS = ("loadline", "loadline-probe", "loadline-load")
PREFIX = "opt/python"
# Its 9 attention heads do not divide by 2.
MODEL, TOPOLOGY, RUNTIME = "HuggingFaceTB/SmolLM2-135M-Instruct", "2xt4", "vllm@0.19.0"
CHECK = ("loadline", "check", MODEL, "--on", TOPOLOGY, "--runtime", RUNTIME, "--json")
CERTIFICATES = {
    "Debian": "etc/ssl/certs/ca-certificates.crt",
    "RHEL 8": "etc/pki/tls/certs/ca-bundle.crt",
    "RHEL 10": "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "SUSE": "etc/ssl/ca-bundle.pem",
    "Alpine": "etc/ssl/cert.pem",
}


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


class Contents(unittest.TestCase):
    def test_auditwheel_agrees_with_its_tag(self):
        report = " ".join(output_of(sys.executable, "-m", "auditwheel", "show", WHEEL).split())
        self.assertIn(f'is consistent with the following platform tag: "manylinux_2_28_{MACHINE}"', report)
        self.assertLessEqual(
            set(re.findall(r"\b(lib\w+)\.so", report)), {"libc", "libm", "libdl", "libpthread", "librt"}
        )

    def test_it_holds_the_licence_of_each_library_inside(self):
        names = {Path(name).stem for name in zipfile.ZipFile(WHEEL).namelist() if "/licenses/" in name}
        bundled = {"libcurl", "libjansson", "liblz4", "libpcre2", "libsqlite3", "libssl", "libyaml", "libzstd"}
        self.assertLessEqual({"LICENSE", "Apache-2", *bundled}, names)
        self.assertEqual("libcudart" in names, NATIVE and bool(shutil.which("nvcc")))


@unittest.skipUnless(NATIVE, "skipped: pip installs only a wheel for this machine")
class Action(unittest.TestCase):
    def test_it_installs_the_wheel_and_keeps_the_exit_code_of_check(self):
        scripts = re.findall(r"run: \|\n((?: {8}.*\n)+)", (ROOT / "action.yml").read_text())
        with tempfile.TemporaryDirectory() as home:
            env = os.environ | {"HOME": home, "RUNNER_TEMP": home, "GITHUB_PATH": f"{home}/path", "WHEEL": str(WHEEL)}

            def exit_of(script, **more):
                return subprocess.run(
                    ["bash", "-eo", "pipefail", "-c", script], env=env | more, capture_output=True
                ).returncode

            self.assertEqual(exit_of(scripts[0], PATH=f"{Path(sys.executable).parent}:{env['PATH']}"), 0)
            env["PATH"] = f"{Path(home, 'path').read_text().strip()}:{env['PATH']}"
            example = f"--file {ROOT}/examples/glm-5.3-on-gb10/deployments.yaml"
            self.assertEqual(exit_of(scripts[1], ARGS=example), 10)
            self.assertEqual(exit_of(scripts[1], ARGS=f"{example}\n--fail-on refusal\n"), 0)


class InAChroot(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.root = root = Path(folder.name)
        glibc = ROOT / f"build/sysroot-{MACHINE}/root/lib64"
        shutil.copytree(glibc, root / "lib64", symlinks=True)
        (root / "lib").symlink_to("lib64")
        for name in ("etc", "dev", "tmp"):
            (root / name).mkdir()
        for name in ("etc/resolv.conf", "etc/hosts"):
            shutil.copy(f"/{name}", root / name)
        for name in EMULATOR:
            shutil.copy(shutil.which(name[1:]), root)
        # Python's own libraries stay below its prefix, where the dynamic loader does not look.
        output_of(sys.executable, ROOT / "tools/conda_install.py", root / PREFIX, MACHINE, "python=3.14")
        target = ["--platform", f"manylinux_2_28_{MACHINE}", "--no-index", "--only-binary=:all:"]
        output_of(sys.executable, "-m", "pip", "install", *target, "--target", root / "site", WHEEL)

    def setUp(self):
        for name in ("etc/ssl", "etc/pki", "home"):
            shutil.rmtree(self.root / name, ignore_errors=True)

    def trust(self, path):
        (self.root / path).parent.mkdir(parents=True)
        shutil.copy("/" + CERTIFICATES["Debian"], self.root / path)

    def start(self, program, *arguments, exit=0):
        path = f"/{PREFIX}/bin/python3" if program == "python" else f"/site/bin/{program}"
        env = {name: value for name, value in os.environ.items() if re.fullmatch(r"(?i)HF_\w+|\w+_proxy", name)}
        env |= {"HOME": "/home", "PYTHONPATH": "/site", "PYTHONHOME": f"/{PREFIX}"}
        if program == "python":  # the loader finds $ORIGIN through /proc, which is not mounted
            env["LD_LIBRARY_PATH"] = f"/{PREFIX}/lib"
        command = [shutil.which("chroot"), self.root, *EMULATOR, path, *arguments]
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)
        self.assertEqual(done.returncode, exit, done.stdout + done.stderr)
        return done

    def assert_refused(self, answer):
        (row,) = json.loads(answer)["rows"]
        self.assertEqual({cause["code"] for cause in row["causes"]}, {"split-indivisible"})

    def test_all_three_programs_are_native_and_start_under_glibc_2_28(self):
        asked = self.start("python", "-c", "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))")
        self.assertEqual(asked.stdout, "glibc 2.28\n")
        for program in PROGRAMS:
            self.assertEqual((self.root / "site/bin" / program).read_bytes()[:4], b"\x7fELF")
            self.assertIn(WHEEL.name.split("-")[1], self.start(program, "--version").stdout)

    def test_the_command_checks_a_hub_model_with_each_systems_certificates(self):
        for system, path in CERTIFICATES.items():
            with self.subTest(system):
                self.setUp()
                self.trust(path)
                self.assert_refused(self.start(*CHECK, exit=21).stdout)

    def test_with_no_certificates_it_trusts_no_server_and_says_what_to_install(self):
        self.assertIn("ca-certificates", self.start("loadline", "census", MODEL, exit=1).stderr)

    def test_python_checks_a_hub_model_beside_its_own_openssl_and_sqlite(self):
        self.trust(CERTIFICATES["Debian"])
        script = f"""import json, sqlite3, ssl, loadline
print(json.dumps(loadline.check({MODEL!r}, on={TOPOLOGY!r}, runtime={RUNTIME!r}).json))"""
        self.assert_refused(self.start("python", "-c", script).stdout)
        self.assertTrue((self.root / "site/loadline/py.typed").exists())


if __name__ == "__main__":
    unittest.main()
