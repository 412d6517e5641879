"""Kills, full disks and failing writes lose nothing that was acknowledged.

This is a seeded sample. With LOADLINE_LONG=1 it strikes every write and fsync, and kills 1,000 times.
"""

import itertools
import os
import random
import shutil
import subprocess
import time

from harness import BIN
from team import TOOLS, TeamCase, ids_in

LONG = bool(os.environ.get("LOADLINE_LONG"))


class Crashes(TeamCase):
    def setUp(self):
        super().setUp()
        self.random = random.Random(6)
        self.ann, self.bob = self.person("ann"), self.person("bob")
        self.kept = self.add(self.ann, 10)
        self.sync(self.ann)

    def start(self, *words, **more):
        env = {name: str(value) for name, value in (self.env | self.ann | more).items()}
        return subprocess.Popen(
            [BIN / "loadline", *words],
            env=env,
            cwd=self.home,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def stage(self, command, count):
        """The words to run, and what they would bring."""
        if command == "import":
            bundle = self.fresh_bundle(count)
            return ("import", bundle), ids_in(bundle)
        coming = self.add(self.bob, count)
        self.sync(self.bob)
        self.kept |= self.add(self.ann, 2)
        return ("sync", self.remote), coming

    def assert_nothing_lost(self, process, coming):
        held = self.held(self.ann)
        self.assertLessEqual(self.kept, held)
        self.assertIn(coming & held, [coming] if process.returncode == 0 else [coming, set()])
        self.kept = held

    def assert_all_arrives(self):
        for who in (self.ann, self.bob, self.person("new")):
            self.sync(who)
        self.assertEqual(self.held(self.person("new")), self.held(self.ann))
        self.assertLessEqual(self.kept, self.held(self.bob))

    def strike_each(self, command, mode):
        """Each strike starts from the same state, so that together they cover one whole run."""
        words, coming = self.stage(command, 10)
        places, kept = (self.ann["HOME"], self.remote), self.kept
        for place in places:
            shutil.copytree(place, f"{place}.saved")
        number = strikes = 0
        while True:
            number += 1 if LONG else self.random.randint(8, 40)
            options = self.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0"
            process = self.start(
                *words, LD_PRELOAD=TOOLS / "libfaults.so", FAULT=f"{mode} {number}", ASAN_OPTIONS=options
            )
            errors = process.communicate()[1]
            self.assertIn(process.returncode, (0, -9) if mode == "kill" else (0, 1), errors)
            self.assert_nothing_lost(process, coming)
            self.json(*words, env=self.ann)
            self.assertLessEqual(coming, self.held(self.ann))
            if "struck" not in errors:
                break
            self.kept, strikes = kept, strikes + 1
            for place in places:
                shutil.rmtree(place)
                shutil.copytree(f"{place}.saved", place)
        for place in places:
            shutil.rmtree(f"{place}.saved")
        self.assertGreater(strikes, 0)
        print(f"{command}, {mode}: {strikes} strikes")

    def test_a_fault_at_each_write_and_fsync(self):
        for command, mode in itertools.product(("import", "sync"), ("fail", "full", "kill")):
            with self.subTest(command=command, mode=mode):
                self.strike_each(command, mode)
        self.assert_all_arrives()

    def test_kills_at_random_moments(self):
        spans, kills = {"import": 0.05, "sync": 0.2}, {"import": 0, "sync": 0}
        while sum(kills.values()) < (1000 if LONG else 10):
            command = min(kills, key=kills.get)
            words, coming = self.stage(command, 10)
            process = self.start(*words)
            time.sleep(self.random.uniform(0, spans[command]))
            process.kill()
            errors = process.communicate()[1]
            self.assertIn(process.returncode, (0, -9), errors)
            kills[command] += process.returncode != 0
            spans[command] *= 1.03 if process.returncode else 0.8  # so that kills reach the end of a run
            self.assert_nothing_lost(process, coming)
        self.assert_all_arrives()
        print(f"kills: {kills}")
