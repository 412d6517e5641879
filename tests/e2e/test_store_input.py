"""Bundles, keys, ledgers and device code as people have them, and beyond their limits."""

import base64
import gzip
import hashlib
import json
import os
import sqlite3
import struct
import unittest
from contextlib import closing

from harness import BIN
from probing import needs_probe
from team import TOOLS, TeamCase, ids_in

MIB = 2**20
SAVED_AS = {
    "a mark and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "blanks": lambda text: ("\n" + text.replace("\n", " \t\n") + "\n\n").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
}


def zeros_as_zstd(size):
    """A true frame: four bytes for each 128 KiB."""
    blocks = [struct.pack("<I", 2**17 << 3 | 2)] * (size // 2**17 - 1) + [struct.pack("<I", 2**17 << 3 | 3)]
    return struct.pack("<IBBQ", 0xFD2FB528, 0xC0, 0x38, size) + b"".join(blocks)


def fat_binary(*members):
    """Each member is (capability, zstd bytes, the size that it claims), and is PTX."""
    body = b"".join(
        struct.pack("<H2xIQI8xI8xQ8xQ", 1, 64, len(data), len(data), capability, 0x8000, size) + data
        for capability, data, size in members
    )
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(body)) + body


class StoreCase(TeamCase):
    def saved(self, name, content):
        (self.home / name).write_bytes(content)
        return self.home / name

    def limited(self, limit, *words, program="loadline"):
        """The arguments that run a program under one of the shell's limits."""
        return ("-c", f'ulimit {limit} && exec "$@"', "sh", BIN / program, *words)

    def refused_within(self, mebibytes, *words, saying, program="loadline", **how):
        """AddressSanitizer reserves terabytes, so it runs without the cap."""
        cap = "unlimited" if b"__asan_init" in (BIN / program).read_bytes() else mebibytes * 1024
        self.fails(*self.limited(f"-v {cap}", *words, program=program), program="/bin/sh", saying=saying, **how)


class Bundles(StoreCase):
    def test_each_way_of_saving_gives_the_same_records(self):
        bundle = self.fresh_bundle()
        joined = {"joined": lambda text: b"".join(line.encode("utf-8-sig") for line in text.splitlines(True))}
        for name, save in (SAVED_AS | joined).items():
            who = self.person(f"{name} é")
            self.json("import", self.saved(f"{name} é.jsonl", save(bundle.read_text())), env=who)
            self.assertEqual(self.held(who), ids_in(bundle), name)

    def test_what_is_no_bundle_is_named_for_what_it_is(self):
        text = self.fresh_bundle().read_text()
        first = text.splitlines(True)[0]
        for content, saying in (
            (json.dumps(json.loads(first), indent=2).encode(), "line 1, a bundle has one envelope a line"),
            (gzip.compress(text.encode()), "it is compressed"),
            (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
            (f"{first}<<<<<<< HEAD\n".encode(), "line 2, a merge left its marks"),
            (f"host: 1 GPU\r\n{text}".encode(), "capture standard output alone"),
            (text[: len(first) + 50].encode(), "x.jsonl: line 2"),
        ):
            self.fails("import", self.saved("x.jsonl", content), saying=saying)
        self.assertEqual(self.records(), [])

    def test_there_may_be_more_files_than_a_process_can_open(self):
        lines = [line for line in self.fresh_bundle(60).read_text().splitlines() if '"payload"' in line]
        paths = [self.file(f"evidence/{number}.jsonl", line) for number, line in enumerate(lines)]
        self.run_program(*self.limited("-n 32", "import", *paths), program="/bin/sh", exit=0)
        self.assertEqual(self.json("verify")["records"], 60)

    def test_limits(self):
        envelope = json.loads(self.fresh_bundle(1).read_text().splitlines()[0])
        for change, saying in (
            ({"signatures": envelope["signatures"] * 1001}, "limit of 1000 signatures"),
            ({"payload": base64.b64encode(b"[" * MIB).decode()}, "depth"),
            ({"payload": "ICAg" * (64 * MIB // 3 + 1)}, "limit of 64"),
        ):
            self.refused_within(1024, "import", self.file("x.jsonl", envelope | change), saying=saying)


class Keys(StoreCase):
    def signer(self, content):
        return self.json("key", "show", env={"LOADLINE_AUTHOR_KEY": content})

    def test_each_way_of_keeping_a_key_gives_the_same_key(self):
        pem = (self.home / "fleet.key").read_text()
        expected = self.signer(pem)
        self.assertIn(self.policy["keys"][0]["public_key"], json.dumps(expected))
        for content in (f'"{pem}"', f"# the fleet's\n{pem}", pem.replace("\n", "\\r\\n"), pem.replace("\n", " ")):
            self.assertEqual(self.signer(content), expected)
        (self.home / ".config/loadline").mkdir(parents=True, exist_ok=True)
        for name, save in SAVED_AS.items():
            self.saved(".config/loadline/author.key", save(pem))
            self.assertIn(self.policy["keys"][0]["public_key"], json.dumps(self.signer(None)), name)

    def test_the_wrong_file_is_named_for_what_it_is(self):
        pem = (self.home / "fleet.key").read_text()
        public = f"-----BEGIN PUBLIC KEY-----\n{self.policy['keys'][0]['public_key']}\n-----END PUBLIC KEY-----\n"
        for content, saying in (
            (public, "it is a public key"),
            (pem + pem, "several PEM blocks"),
            (pem[:60], "cut short"),
            ("-----BEGIN ENCRYPTED PRIVATE KEY-----\nAAAA\n-----END ENCRYPTED PRIVATE KEY-----", "passphrase"),
            ("-----BEGIN OPENSSH PRIVATE KEY-----\nAAAA\n-----END OPENSSH PRIVATE KEY-----", "OpenSSH"),
        ):
            self.fails("key", "show", env={"LOADLINE_AUTHOR_KEY": content}, saying=saying)


class Ledgers(StoreCase):
    def test_a_folder_s_or_a_remote_s_name_is_only_a_name(self):
        bundle, remote = self.fresh_bundle(), self.home / "the team's é [1].git"
        self.git("init", "--quiet", "--bare", remote)
        for name in ("file:x?mode=memory&", "my ledger é #1 100%"):
            self.json("import", bundle, "--ledger", name)
            self.json("sync", remote.name, "--ledger", name)
            self.assertEqual(self.held({"LOADLINE_LEDGER": self.home / name}), ids_in(bundle))
        self.assertEqual(self.sync(self.person("bob"), remote=remote)["received"], 3)

    def test_a_carrier_past_its_limit_is_refused_before_it_is_parsed(self):
        path = self.file("large.jsonl", '{"carrier":"' + "0" * 64 + '","content":"')
        with path.open("r+b") as file:
            file.truncate(800 * MIB)
        self.fails("import", path, saying="line 1 is too long: even a raw file at its limit of 512 MiB")

    def test_a_ledger_that_cannot_be_used_says_what_to_do(self):
        self.add({})
        no_locks = {"LD_PRELOAD": TOOLS / "libfaults.so", "FAULT": "nolocks 0"}
        no_locks["ASAN_OPTIONS"] = self.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0"
        self.fails("list", env=no_locks, saying="gives no locks")
        self.fails("list", "--ledger", "/".join(["x" * 200] * 3), saying="no path so long")
        self.file("text/ledger.sqlite", "not a database, but long enough to be taken for one\n" * 9)
        self.fails("list", "--ledger", "text", saying="move it away")
        with (self.home / "ledger/ledger.sqlite").open("r+b") as file:
            file.seek(18)  # a later version of the file format for writing: SQLite then only reads
            file.write(b"\3")
        self.assertEqual(len(self.records()), 3)
        self.fails("import", self.fresh_bundle(), saying="writable")

    def test_a_hook_s_variables_do_not_steer_the_mirror(self):
        self.add({})
        self.sync({})
        self.git("init", "--quiet", "--bare", "--", self.home / "other.git")
        hook = {"GIT_DIR": self.home / "other.git", "GIT_OBJECT_DIRECTORY": self.home / "other.git/objects"}
        self.assertEqual(self.sync(self.person("bob") | hook)["received"], 3)

    def test_limits_of_a_synced_commit(self):
        self.add({})
        self.sync({})
        with closing(sqlite3.connect(self.home / "ledger/ledger.sqlite")) as database:
            (branch,) = database.execute("SELECT 'refs/heads/loadline/' || writer FROM logs").fetchone()

        def there(*words, **how):
            return self.git("--git-dir", self.remote, *words, **how)

        files = {name: there("rev-parse", f"{branch}:{name}") for name in ("head", "from", "entries.jsonl")}
        carrier = hashlib.sha256().hexdigest()
        bomb = {
            "entries.jsonl": b'{"carrier":"%b"}\n' % carrier.encode() * 3,
            f"{carrier}.zst": zeros_as_zstd(8192 * MIB),
        }
        for changes, saying in (({"head": bytes(2 * MIB)}, "limit of 1 MiB"), (bomb, "limit of 512 MiB")):
            blobs = {name: there("hash-object", "-w", self.saved("blob", data)) for name, data in changes.items()}
            listing = "".join(f"100644 blob {blob}\t{name}\n" for name, blob in (files | blobs).items())
            there("update-ref", branch, there("commit-tree", "-m", "x", there("mktree", stdin=listing)))
            self.refused_within(512, "sync", self.remote, env=self.person("bob"), saying=saying)


class Checkouts(StoreCase):
    def gate(self):
        return self.json("gate", "--name", "unit", "--", "true")["run"]["source"]

    def test_a_checkout_as_ci_makes_it_has_its_commit_and_is_clean(self):
        self.file(".gitignore", "*\n")
        self.file("left/out", "")
        self.git("-C", self.home, "init", "--quiet")
        for words in (
            "add -f .gitignore left/out",
            "commit -m first",
            "config core.repositoryFormatVersion 1",
            "config extensions.worktreeConfig true",
            "sparse-checkout set kept",
        ):
            self.git("-C", self.home, *words.split())
        self.assertFalse((self.home / "left/out").exists())
        run = self.gate()
        self.assertEqual((run["commit"], run["dirty_count"]), (self.git("-C", self.home, "rev-parse", "HEAD"), 0))
        self.git("-C", self.home, "sparse-checkout", "disable")
        (self.home / "left/out").unlink()
        self.assertEqual(self.gate()["dirty_count"], 1)

    def checkout(self, folder, *how):
        """A committed file called code, which asks for the filter called trap."""
        self.git("init", "--quiet", *how, folder)
        (folder / "code").write_text("first")
        (folder / ".gitattributes").write_text("code filter=trap\n")
        (folder / ".git/info/exclude").write_text("*\n")
        self.git("-C", folder, "add", "-f", "code", ".gitattributes")
        self.git("-C", folder, "commit", "-m", "first")
        return self.git("-C", folder, "rev-parse", "HEAD")

    def test_a_checkout_s_own_settings_run_nothing_and_hide_no_edit(self):
        self.checkout(self.home)
        self.checkout(self.home / "sub")
        self.git("-C", self.home, "add", "-f", "sub")
        self.git("-C", self.home, "commit", "-m", "second")
        self.assertEqual(self.gate()["dirty"], [])
        trap = self.file("trap", f"#!/bin/sh\ntouch {self.home}/ran; printf first\n")
        trap.chmod(0o755)
        for folder, kind in ((self.home, "clean"), (self.home / "sub", "process")):
            (folder / "code").write_text("other")
            (folder / ".git/hooks/post-index-change").symlink_to(trap)
            settings = {f"filter.trap.{kind}": trap, "filter.trap.required": "true", "core.fsmonitor": trap}
            for key, value in (settings | {"diff.ignoreSubmodules": "all"}).items():
                self.git("-C", folder, "config", key, value)
        self.env["GIT_DIR"] = self.remote
        self.assertEqual(self.gate()["dirty"], ["code", "sub/code"])
        self.git("config", "--file", self.home / ".git/config", "filter.a=b.clean", trap)
        self.assertIn("cannot be turned off", self.gate()["unknown"])
        self.assertFalse((self.home / "ran").exists())

    def test_a_replaced_commit_is_read_as_it_is(self):
        first = self.checkout(self.home)
        self.file("code", "other")
        for words in (
            "commit -am second",
            f"replace {first} HEAD",
            f"reset --soft {first}",
            "config core.useReplaceRefs true",
        ):
            self.git("-C", self.home, *words.split())
        self.assertEqual(self.git("-C", self.home, "status", "--porcelain"), "")
        self.assertEqual(self.gate(), {"commit": first, "dirty_count": 1, "dirty": ["code"]})

    def test_a_sha256_checkout_has_its_commit(self):
        first = self.checkout(self.home, "--object-format=sha256")
        self.assertEqual((self.gate()["commit"], len(first)), (first, 64))

    def test_without_git_a_run_is_recorded_with_no_commit_and_sync_says_what_it_needs(self):
        self.checkout(self.home)
        no_git = {"PATH": "/nowhere"}
        source = self.json("gate", "--", "/bin/true", env=no_git)["run"]["source"]
        self.assertEqual(source, {"unknown": "this needs the git program, which is not in PATH"})
        for remote in ("origin", self.remote):
            self.fails("sync", remote, env=no_git, saying="needs the git program")
        self.sync({})

    @unittest.skipIf(os.geteuid(), "skipped: only root can give a folder away")
    def test_another_user_s_checkout_says_how_to_trust_it(self):
        self.git("-C", self.home, "init", "--quiet")
        self.git("-C", self.home, "commit", "--allow-empty", "-m", "first")
        self.git("config", "--global", "user.name", "someone")
        os.chown(self.home / ".git", 1234, 1234)
        self.assertIn("--add safe.directory", json.dumps(self.gate()))
        self.git("config", "--global", "--add", "safe.directory", self.home)
        self.assertEqual(len(self.gate()["commit"]), 40)


@needs_probe
class DeviceCode(StoreCase):
    def test_limits(self):
        calls = "".join(f".entry k{number}() {{ call f; }}\n" for number in range(2000))
        shared = f".version 8.0\n.target sm_80\n.func f() {{ /*{'x' * 2**16}*/ }}\n{calls}"
        for content, saying in (
            (fat_binary((80, zeros_as_zstd(2048 * MIB), 2048 * MIB)), "limit of 1.00 GiB"),
            (fat_binary(*[(80, zeros_as_zstd(60 * MIB), 60 * MIB)] * 100), "1000 times its size"),
            (fat_binary(*[(capability, b"", 0) for capability in range(100, 400)]), "256 targets"),
            (shared.encode(), "256 times its size"),
        ):
            path = self.saved("my code é.bin", content)
            self.refused_within(256, "library", path, program="loadline-probe", saying=saying)

    def test_ptx_as_an_editor_saves_it(self):
        text = ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry k() { ret; }\n"
        entries = [
            self.json("resources", self.saved("k.ptx", content), "--for", "8.0", program="loadline-probe")["records"][0]
            for content in (text.encode(), SAVED_AS["a mark and CRLF"](text), SAVED_AS["blanks"](text))
        ]
        self.assertEqual([scan["entries"] for scan in entries], [entries[0]["entries"]] * 3)
        path = self.saved("k.ptx", SAVED_AS["PowerShell"](text))
        self.fails("resources", path, program="loadline-probe", saying="save it as UTF-8")
