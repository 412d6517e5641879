"""Ledgers that share logs through a git remote."""

import base64
import itertools
import json
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from team import TeamCase, ids_in, sql


class Converging(TeamCase):
    def test_records_and_carriers_travel_once(self):
        ann, bob = self.person("ann"), self.person("bob")
        census = self.json("census", self.model(), env=ann)
        self.add(ann, 1200)
        self.assertEqual([self.sync(ann)["sent"] for _ in range(2)], [1202, 0])
        self.assertEqual([self.sync(bob)["received"] for _ in range(2)], [1202, 0])
        self.add(ann, 2)
        self.assertEqual((self.sync(ann)["sent"], self.sync(bob, "--pull")["received"]), (2, 2))
        self.assertEqual(self.held(bob), self.held(ann))

        self.assertEqual(self.json("verify", env=bob)["untrusted"], 2)
        self.assertEqual(self.check(census["manifest"], "--on", "t4", env=bob)["standing"], "modeling-required")
        self.policy["keys"].append(
            {
                "name": "ann",
                "roles": ["author"],
                "public_key": self.json("key", "show", env=ann)["keys"][0]["public_key"],
            }
        )
        self.file("loadline.yaml", self.policy)
        self.assertEqual(self.json("show", census["id"], env=bob)["census"]["classes"], census["classes"])

    def test_sixteen_writers_share_one_ledger_and_one_log(self):
        ann = self.person("ann")
        bundles = [self.fresh_bundle(20) for _ in range(16)]
        with ThreadPoolExecutor(16) as pool:
            added = list(pool.map(lambda bundle: self.json("import", bundle, bundles[0], env=ann)["added"], bundles))
        self.assertEqual(self.held(ann), set().union(*map(ids_in, bundles)))
        self.assertEqual((sum(added), len(self.json("verify", env=ann)["logs"])), (320, 1))

    def converge(self, remote):
        people = [self.person(f"writer{number}") for number in range(8)]
        everything = set().union(*(self.add(who) for who in people))
        with ThreadPoolExecutor(8) as pool:
            for _ in range(2):
                list(pool.map(lambda who: self.sync(who, remote=remote), people))
        self.assertEqual([self.held(who) for who in people], [everything] * 8)

    def test_eight_ledgers_converge_through_a_path(self):
        self.converge(self.remote)

    def test_eight_ledgers_converge_through_a_git_server(self):
        with socket.create_server(("127.0.0.1", 0), backlog=32) as listener, ThreadPoolExecutor(16) as pool:
            command = [
                "git",
                "daemon",
                "--inetd",
                "--export-all",
                "--enable=receive-pack",
                "--log-destination=none",
                f"--base-path={self.home}",
            ]

            def answer(connection):
                with connection:
                    subprocess.run(command, stdin=connection, stdout=connection, env=self.env, check=False)

            def serve():
                while True:
                    pool.submit(answer, listener.accept()[0])

            pool.submit(serve)
            try:
                self.converge(f"git://127.0.0.1:{listener.getsockname()[1]}/remote.git")
            finally:
                listener.shutdown(socket.SHUT_RDWR)

    def test_ledgers_that_relay_one_log_at_once_do_not_conflict(self):
        people = [self.person(f"relay{number}") for number in range(4)]
        everything = self.add(people[0])
        for who in people:
            self.sync(who)
        self.git("init", "--quiet", "--bare", self.home / "second.git")
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda who: self.sync(who, remote="second.git"), people))
        self.sync(self.person("new"), remote="second.git")
        self.assertEqual(self.held(self.person("new")), everything)

    def test_a_copied_or_restored_ledger_starts_a_log_of_its_own(self):
        ann = self.person("ann")
        everything = self.add(ann)
        ledger, copy = ann["LOADLINE_LEDGER"], ann | {"LOADLINE_LEDGER": self.home / "copy"}
        shutil.copytree(ledger, self.home / "copy")
        backup = shutil.copy(ledger / "ledger.sqlite", self.home / "backup")
        everything |= self.add(ann) | self.add(copy)
        self.sync(ann)
        shutil.copy(backup, ledger / "ledger.sqlite")
        self.fails("verify", env=ann, saying="rolled back")
        everything |= self.add(ann)
        self.fails("verify", env=ann, saying="rolled back")
        for who in (copy, ann, copy):
            self.sync(who)
        self.assertEqual([self.held(ann), self.held(copy)], [everything] * 2)

    def test_a_remotes_name_and_a_damaged_mirror(self):
        ann = self.person("ann")
        self.add(ann)
        self.fails("sync", "origin", env=ann, saying="not a URL, a path, or a remote")
        self.git("init", "--quiet", self.home)
        self.git("-C", self.home, "remote", "add", "origin", self.remote)
        self.assertEqual(self.sync(ann, remote="origin")["sent"], 3)
        self.sync(ann)
        for path in (ann["LOADLINE_LEDGER"] / "mirror.git/objects").glob("??/*"):
            path.unlink()
            path.touch()
        self.add(ann)
        self.assertEqual(self.sync(ann)["sent"], 3)

    def test_a_strangers_records_crowd_out_nothing(self):
        ann = self.person("ann")
        for who, endings in ((self.person("stranger"), [f"{n:08}" for n in range(300)]), (ann, ["f"])):
            runtimes = [{"name": each, "image_config": f"aaaaaaaa{each}".ljust(64, "f")} for each in endings]
            self.json("add", "facts", self.file("facts.yaml", {"runtimes": runtimes}), env=who)
            self.sync(who)
        row = self.check(self.model(), "--on", "h100", "--runtime", "aaaaaaaa", env=ann)
        self.assertEqual(row["standing"], "calibration-required")

    def test_a_named_remote_goes_by_its_repositorys_settings(self):
        ann = self.person("ann") | {"GIT_SSH": "false"}  # so that no real ssh ever runs
        self.add(ann)
        self.git("init", "--quiet", self.home)
        ssh = self.file("ssh", '#!/bin/sh\nfor last; do :; done\nexec sh -c "git ${last#git-}"\n')
        for key, value in (("core.sshCommand", f"sh {ssh}"), ("remote.origin.url", f"host.invalid:{self.remote}")):
            self.git("-C", self.home, "config", key, value)
        self.assertEqual(self.sync(ann, remote="origin")["sent"], 3)
        self.git("-C", self.home, "config", "remote.origin.pushurl", "DISABLED")
        self.add(ann)
        self.fails("sync", "origin", env=ann, saying="cannot push")


class Refusing(TeamCase):
    def setUp(self):
        super().setUp()
        self.ann, self.bob = self.person("ann"), self.person("bob")
        self.first = self.add(self.ann)
        self.sync(self.ann)
        self.log = self.json("verify", env=self.ann)["logs"][0]["log"]
        self.branch = f"refs/heads/loadline/{self.log}"

    def there(self, *words, **how):
        return self.git("--git-dir", self.remote, *words, **how)

    def replace_file(self, name, change):
        blob = self.there(
            "hash-object", "-w", "--stdin", stdin=change(self.there("show", f"{self.branch}:{name}") + "\n")
        )
        listing = self.there("ls-tree", self.branch).replace(self.there("rev-parse", f"{self.branch}:{name}"), blob)
        self.there(
            "update-ref", self.branch, self.there("commit-tree", "-m", "x", self.there("mktree", stdin=listing + "\n"))
        )

    def proof(self, who):
        (path,) = (who["LOADLINE_LEDGER"] / "proofs").iterdir()
        return path.read_text()

    def test_a_shortened_or_deleted_log_is_refused_and_can_be_restored(self):
        everything = self.first | self.add(self.ann)
        self.sync(self.ann)
        self.sync(self.bob)
        longer = self.json("verify", env=self.bob)["logs"][0]["head"]
        self.there("update-ref", self.branch, f"{self.branch}~")
        self.add(self.bob)
        self.assertIn("sent 3", self.fails("sync", self.remote, env=self.bob, saying="shortened from 6 entries to 3"))
        self.assertIn(longer, self.proof(self.bob))
        self.there("update-ref", "-d", self.branch)
        self.fails("sync", self.remote, env=self.bob, saying="shortened from 6 entries to 0")
        self.sync(self.bob, "--skip", self.log[:8])
        self.assertEqual(self.sync(self.bob, "--restore")["restored"], 1)
        self.sync(self.person("new"))
        self.assertLess(everything, self.held(self.person("new")))

    def test_a_rewritten_log_is_refused_with_two_signed_heads(self):
        for name, count in (("shorter", 1), ("equal", 2), ("longer", 3)):
            shutil.copytree(self.ann["HOME"], self.home / "snapshot")
            tip, reader = self.there("rev-parse", self.branch), self.person(name)
            self.add(self.ann, 2)
            self.sync(self.ann)
            self.sync(reader)
            held, heads = self.held(reader), [self.json("verify", env=reader)["logs"][0]["head"]]
            shutil.rmtree(self.ann["HOME"])
            shutil.move(self.home / "snapshot", self.ann["HOME"])
            self.there("update-ref", self.branch, tip)
            self.add(self.ann, count)
            self.sync(self.ann)
            heads.append(self.json("verify", env=self.ann)["logs"][0]["head"])
            self.fails("sync", self.remote, env=reader, saying="signed two different histories")
            self.assertEqual([head in self.proof(reader) for head in heads], [True, True])
            self.fails("sync", self.remote, "--restore", env=reader, saying="keep both")
            self.assertEqual(self.held(reader), held)

    def test_nothing_of_an_altered_branch_is_taken_in(self):
        def alter_payload(text):
            line = json.loads(text.splitlines()[1])
            payload = base64.b64decode(line["payload"]).replace(b"H100", b"H200")
            return text.replace(line["payload"], base64.b64encode(payload).decode())

        tip = self.there("rev-parse", self.branch)
        for name, change, saying in (
            ("entries.jsonl", alter_payload, "not those that its head is signed for"),
            ("entries.jsonl", lambda text: text.split("\n", 1)[1], "fewer entries"),
            ("entries.jsonl", lambda text: "{" + text, "not valid JSON"),
            ("head", lambda text: text.replace("\n3\n", "\n2\n"), "not signed by the log's own key"),
            ("from", lambda text: "1\n", "first entries are missing"),
        ):
            self.replace_file(name, change)
            self.fails("sync", self.remote, env=self.bob, saying=saying)
            self.assertEqual(self.held(self.bob), set())
            self.there("update-ref", self.branch, tip)
        self.assertEqual(self.sync(self.bob)["received"], 3)

    def test_a_branch_that_was_altered_under_its_head_is_restored(self):
        for number, change in enumerate((lambda text: text.split("\n", 1)[1], lambda text: text + text)):
            reader = self.person(f"reader{number}")
            self.replace_file("entries.jsonl", change)
            self.fails("sync", self.remote, env=reader, saying="entries than its head is signed for")
            self.assertEqual([self.sync(self.ann, "--restore")["restored"] for _ in range(2)], [1, 0])
            self.assertEqual(self.sync(reader)["received"], 3)

    def test_a_malformed_commit_stops_no_other_log(self):
        self.sync(self.bob)
        text = f"tree {self.there('rev-parse', self.branch + '^{tree}')}\n\nno author\n"
        commit = self.there("hash-object", "-w", "-t", "commit", "--literally", "--stdin", stdin=text)
        self.there("update-ref", f"refs/heads/loadline/{'0' * 32}", commit)
        everything = self.first | self.add(self.ann)
        for who in (self.ann, self.bob):
            self.fails("sync", self.remote, env=who, saying=f"refused log {'0' * 32}")
        self.assertEqual(self.held(self.bob), everything)

    def test_a_shallow_remote_is_an_error(self):
        self.add(self.ann)
        self.sync(self.ann)
        shallow = self.home / "shallow.git"
        self.git("clone", "--bare", "--depth", 1, "--no-single-branch", f"file://{self.remote}", shallow)
        self.fails("sync", shallow, "--pull", env=self.bob, saying="is a shallow clone")

    def test_a_log_holds_its_own_carriers(self):
        model = self.model()
        self.json("census", model, env=self.ann)
        self.sync(self.ann)
        self.sync(self.bob)
        self.json("census", model, env=self.bob)
        self.sync(self.bob)
        self.sync(self.person("new"), "--skip", self.log)
        self.assertEqual(self.json("verify", env=self.person("new"))["carriers"], 2)

    def test_an_edited_note_of_the_remote_is_named_and_mended(self):
        sql(self.ann["LOADLINE_LEDGER"], "UPDATE seen_heads SET head = replace(head, 'time 20', 'time 21')")
        self.fails("verify", env=self.ann, saying="a remote's head")
        self.json("rebuild", env=self.ann)
        self.sync(self.ann)

    def test_a_rejected_push_or_no_remote_is_an_error_and_loses_nothing(self):
        everything = self.first | self.add(self.ann)
        hook = self.file("remote.git/hooks/pre-receive", '#!/bin/sh\necho "protected $LOADLINE_PROBE_KEY."; exit 1\n')
        hook.chmod(0o755)
        keyed = self.ann | {"LOADLINE_PROBE_KEY": (self.home / "fleet.key").read_text()}
        self.fails("sync", self.remote, env=keyed, saying="protected .")
        self.fails("sync", self.home / "nowhere.git", env=self.ann, saying="cannot fetch from")
        hook.unlink()
        self.assertEqual((self.sync(self.ann)["sent"], self.sync(self.bob)["received"]), (3, 6))
        self.assertEqual(self.held(self.bob), everything)

    def test_a_damaged_ledger_publishes_nothing(self):
        changed = self.add(self.ann).pop()
        sql(self.ann["LOADLINE_LEDGER"], f"UPDATE records SET payload = x'7b7d' WHERE id = '{changed}'")
        self.fails("sync", self.remote, env=self.ann, saying=f"record {changed[:12]} was changed")
        self.assertEqual(self.sync(self.bob)["received"], 3)

    def test_a_required_writer_shows_that_its_head_is_current(self):
        key = self.json("key", "show", env=self.ann)["keys"][0]["public_key"]
        self.policy["keys"].append({"name": "ann", "roles": ["author"], "public_key": key})
        self.file("loadline.yaml", self.policy | {"require": {"writers": [{"key": "ann", "head_age": "1h"}]}})
        model = self.model()

        def owed(at):
            moment = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at))
            return [
                each["code"] for each in self.check(model, "--on", "h100", "--at", moment, env=self.bob)["obligations"]
            ]

        self.assertEqual(owed(time.time()), ["engine-serves", "writer:ann"])
        self.sync(self.bob)
        self.assertEqual([len(owed(time.time() + later)) for later in (0, 3700)], [1, 2])
        times = []
        for _ in range(2):
            self.sync(self.ann)
            self.sync(self.bob)
            times += [log["signed_at"] for log in self.json("verify", env=self.bob)["logs"] if log["log"] == self.log]
        self.assertTrue(all(earlier < later for earlier, later in itertools.pairwise(times)))

        moved = self.ann | {"LOADLINE_LEDGER": shutil.move(self.ann["LOADLINE_LEDGER"], self.home / "moved")}
        self.sync(moved)
        self.sync(self.person("new"), "--skip", f"loadline/{self.log}")
        self.assertLess(self.first, self.held(self.person("new")))
