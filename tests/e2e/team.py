"""Several people, each with a home folder, keys and a ledger, under one policy."""

import base64
import hashlib
import json
import sqlite3
import subprocess
from contextlib import closing

from harness import BIN, Case

TOOLS = BIN.parent / "tests"


def ids_in(bundle):
    lines = map(json.loads, bundle.read_text().splitlines())
    return {hashlib.sha256(base64.b64decode(line["payload"])).hexdigest() for line in lines if "payload" in line}


def sql(ledger, script):
    """With the guards against mistakes removed, as someone who meant it would."""
    with closing(sqlite3.connect(ledger / "ledger.sqlite")) as database:
        for (name,) in database.execute("SELECT name FROM sqlite_schema WHERE type = 'trigger'").fetchall():
            database.execute(f"DROP TRIGGER {name}")
        database.executescript(script)


class TeamCase(Case):
    def setUp(self):
        super().setUp()
        (key,) = self.json("key", "new", "--out", "fleet.key")["keys"]
        self.policy = {"keys": [{"name": "fleet", "roles": ["author", "probe"], "public_key": key["public_key"]}]}
        self.file("loadline.yaml", self.policy)
        self.remote, self.made = self.home / "remote.git", 0
        self.git("init", "--quiet", "--bare", self.remote)

    def git(self, *words, stdin=None):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@invalid", *map(str, words)]
        done = subprocess.run(command, env=self.env, input=stdin, check=True, capture_output=True, text=True)
        return done.stdout.strip()

    def person(self, name):
        """The environment to run as them."""
        return {"HOME": self.home / name, "LOADLINE_LEDGER": self.home / name / "ledger"}

    def fresh_bundle(self, count=3):
        path = self.home / f"{self.made}.intoto.jsonl"
        with path.open("w") as out:
            subprocess.run(
                [TOOLS / "make_records", self.home / "fleet.key", str(self.made), str(count)], stdout=out, check=True
            )
        self.made += count
        return path

    def add(self, who, count=3):
        bundle = self.fresh_bundle(count)
        self.json("import", bundle, env=who)
        return ids_in(bundle)

    def held(self, who):
        """What a ledger holds, once it is seen to be whole."""
        count = self.json("verify", env=who)["records"]
        with closing(sqlite3.connect(who["LOADLINE_LEDGER"] / "ledger.sqlite")) as database:
            ids = {row[0] for row in database.execute("SELECT id FROM records")}
        self.assertEqual(len(ids), count)
        return ids

    def sync(self, who, *more, remote=None):
        return self.json("sync", remote or self.remote, *more, env=who)
