"""Loadline works where `cmake --install` or the Debian package puts it, with no checkout."""

import os
import re
import shutil
import subprocess
import unittest

from building import BUILD, needs_release, setting
from harness import ROOT, Case, codes
from helping import PROGRAMS, commands_of
from probing import WITH_KERNELS
from shells import Shell


def output_of(*command, **how):
    done = subprocess.run(command, capture_output=True, text=True, **how)
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


@needs_release
class Installed(Case):
    def assert_works(self, prefix, zsh_folder):
        for program in PROGRAMS:
            self.assertNotIn(bytes(ROOT) + b"/", (prefix / "bin" / program).read_bytes(), program)
            self.assertTrue((prefix / "share/bash-completion/completions" / program).is_file())
        pages = list((prefix / "share/man/man1").iterdir())
        self.assertEqual(len(pages), sum(1 + len(commands_of(program)) for program in PROGRAMS))

        installed = {"program": prefix / "bin/loadline", "env": {"PATH": "/nowhere"}}
        row = self.check(self.model(), "--on", "3xt4", "--runtime", "vllm@0.19.0", **installed)
        self.assertEqual((row["standing"], set(codes(row["causes"]))), ("refused-structurally", {"split-indivisible"}))
        doc = prefix / "share/doc/loadline"
        example = doc / "examples/glm-5.3-on-gb10/deployments.yaml"
        self.run_program("check", "--file", example, "--fail-on", "refusal", exit=0, **installed)
        for page in doc.rglob("*.md"):
            for link in re.findall(r"\]\((?!\w+:)([^)#]+)", page.read_text()):
                self.assertTrue((page.parent / link).exists(), f"{page.name} links to {link}, which is not installed")

        setups = {
            "bash": f"source {prefix}/share/bash-completion/completions/loadline",
            "zsh": f"fpath=({prefix}/share/zsh/{zsh_folder} $fpath); autoload -Uz compinit; compinit -u -D",
        }
        for name in filter(shutil.which, setups):
            shell = Shell(self, name, prefix / "bin", setups[name])
            self.assertEqual(shell.complete("loadline plan m --on gb1"), "loadline plan m --on gb10")

        if "loadline-probe" in PROGRAMS:
            self.run_program("check", self.model(), "--on", "local", **installed)
            self.assertEqual(len(self.records("device")), 1)

    def test_cmake_installs_below_destdir(self):
        output_of("cmake", "--install", BUILD, "--prefix", "/opt/a", env=self.env | {"DESTDIR": self.home / "stage"})
        prefix = self.home / "stage/opt/a"
        self.assertEqual({path.name for path in prefix.iterdir()}, {"bin", "share"})
        self.assertEqual({path.name for path in (prefix / "bin").iterdir()}, set(PROGRAMS))
        self.assertIn("MIT License", (prefix / "share/doc/loadline/LICENSE").read_text())
        self.assert_works(prefix, "site-functions")

    @unittest.skipUnless(shutil.which("dpkg-shlibdeps") and shutil.which("file"), "skipped: dpkg-dev or file is absent")
    @unittest.skipIf(WITH_KERNELS and not setting("LOADLINE_NOTICE_cudart"), "skipped: no CUDA licence")
    def test_the_package_names_what_it_needs_and_carries_the_notices(self):
        env = self.env | {"DEBFULLNAME": "A Packager", "DEBEMAIL": "packager@example.org"}
        output_of("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", self.home / "made", env=env)
        (package,) = (self.home / "made").glob("loadline_*.deb")
        self.assertEqual(output_of("dpkg-deb", "--field", package, "Maintainer"), "A Packager <packager@example.org>\n")
        depends = output_of("dpkg-deb", "--field", package, "Depends")
        for name in ("libc6", "libjansson", "libsqlite3", "libyaml", "libcurl4", "git", "ca-certificates"):
            self.assertRegex(depends, rf"(^|, ){name}")

        output_of("dpkg-deb", "--extract", package, self.home / "root")
        prefix = self.home / "root/usr"
        self.assertIn("MIT License", (prefix / "share/doc/loadline/copyright").read_text())
        self.assertTrue((prefix / "share/man/man1/loadline-check.1.gz").is_file())
        if "loadline-probe" in PROGRAMS:
            notices = {path.stem: path.read_text() for path in (prefix / "share/doc/loadline/notices").iterdir()}
            names = ("jansson", "crypto", "pcre2-8", "yaml", "zstd", "lz4", *["cudart"] * WITH_KERNELS)
            self.assertEqual(set(notices) - {"libz"}, {f"lib{name}" for name in names})
            self.assertEqual("NVIDIA" in notices.get("libcudart", ""), WITH_KERNELS)
        self.assert_works(prefix, "vendor-completions")


@needs_release
class Configuring(Case):
    def error_of(self, **env):
        command = ["cmake", "-S", ROOT, "-B", self.home / "build"]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | env)
        self.assertEqual(done.stderr.count("CMake Error"), 1, done.stderr)
        return done.stderr

    def test_one_error_names_every_missing_library_and_the_packages_that_dev_installs(self):
        error = self.error_of(PKG_CONFIG_LIBDIR=str(self.home), PKG_CONFIG_PATH="")
        self.assertRegex(error, r"lacks: jansson, libcrypto, .*sqlite3>=3")
        libraries = re.search(r"(?ms)^libraries=\((.*?)\)", (ROOT / "dev").read_text())[1].split()
        self.assertEqual(re.findall(r"lib\S+-dev", error), libraries)

    def test_a_missing_compiler_is_named_too(self):
        self.assertIn("lacks: a C compiler", self.error_of(CC="/nowhere/cc"))
