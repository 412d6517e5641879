"""usage: ledger.py BUILD_FOLDER [RECORDS...]    Times import, verify, check and sync on large ledgers."""

import hashlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import timing

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
import harness

ROUNDS, SMALL, LARGE = (1, 10, [20]) if timing.TINY else (15, 100, [10_000, 100_000])
RUNTIME = hashlib.sha256(b"runtime 0").hexdigest()


class Fleet:
    """A ledger of so many records, and its remote."""

    def __init__(self, build, home, records):
        self.build, self.home, self.records, self.made, self.peak = build, home, records, 0, 0
        self.ledger, self.reader, self.remote = (home / f"{name}-{records}" for name in ("ledger", "reader", "remote"))
        subprocess.run(["git", "init", "--quiet", "--bare", self.remote], check=True)

    def call(self, *words, ledger=None, exit=0):
        """The peak is of loadline or, if that is higher, of a git that it ran."""
        env = {"PATH": os.environ["PATH"], "HOME": str(self.home), "LOADLINE_LEDGER": str(ledger or self.ledger)}
        done = timing.run([self.build / "bin/loadline", *words], env, exits=(exit,), cwd=self.home)
        self.peak = max(self.peak, done.peak_mib)
        return done

    def run(self, *words, **how):
        return self.call(*words, **how).seconds

    def take_in(self, count, *subject):
        with (self.home / "bundle").open("w") as out:
            maker = self.build / "tests/make_records"
            subprocess.run(
                [maker, self.home / "fleet.key", str(self.made), str(count), *subject], stdout=out, check=True
            )
        self.made += count
        return self.run("import", "bundle")

    def check(self):
        return self.run(
            "check", "model", "--on", "2xh100", "--runtime", "fleet/item-4", "--assume", "vllm@0.19.0", exit=10
        )

    def launch_model(self):
        """Records a launch that admits the model."""
        content = json.loads(self.call("seal", "model", "--json").output)["content"]
        (row,) = json.loads(self.call("check", "model", "--on", "t4", "--json", exit=10).output)["rows"]
        self.take_in(3, row["subject"]["checkpoint"]["layout"], content)

    def passing_check(self):
        return self.run("check", "model", "--on", "2xh100", "--runtime", RUNTIME, "--max-model-len", "32768")

    def check_after_write(self):
        self.take_in(1)
        return self.passing_check()

    def write(self):
        """The slowest of three, since any of them may fall between two checks."""
        return max(self.take_in(1) for _ in range(3))

    def write_beside_checks(self):
        written = threading.Event()

        def keep_checking():
            while not written.is_set():
                self.passing_check()

        with ThreadPoolExecutor() as pool:
            checking = pool.submit(keep_checking)
            try:
                seconds = self.write()
            finally:
                written.set()
            checking.result()
        return seconds

    def sync(self):
        return self.run("sync", self.remote) + self.run("sync", self.remote, ledger=self.reader)

    def sync_ten(self):
        self.take_in(10)
        return self.sync()


def verify_rate():
    return float(timing.run(["openssl", "speed", "-seconds", 1 if timing.TINY else 2, "ed25519"]).output.split()[-1])


def medians(fleets, action):
    rounds = [[action(fleet) for fleet in fleets] for _ in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def main(build, sizes, home):
    made = subprocess.run(
        [build / "bin/loadline", "key", "new", "--out", home / "fleet.key", "--json"], capture_output=True, check=True
    )
    key = {
        "name": "fleet",
        "roles": ["author", "probe"],
        "public_key": json.loads(made.stdout)["keys"][0]["public_key"],
    }
    (home / "loadline.yaml").write_text(json.dumps({"keys": [key]}))
    harness.write_checkpoint(home / "model", *harness.decoder(max_position_embeddings=32768))
    fleets, rate, held = [Fleet(build, home, size) for size in (SMALL, *sizes)], verify_rate(), True
    print(f"openssl speed verifies {rate:,.0f} Ed25519 signatures a second on one core; there are {os.cpu_count()}")
    rates = [(fleet.records / fleet.take_in(fleet.records), fleet.records / fleet.run("verify")) for fleet in fleets]
    for fleet in fleets:
        fleet.run("list")  # for its memory
        fleet.launch_model()
    passes = {
        "passing check": medians(fleets, Fleet.passing_check),
        "passing check after a write": medians(fleets, Fleet.check_after_write),
    }
    delays = medians(fleets, lambda fleet: fleet.write_beside_checks() / fleet.write())
    checks = medians(fleets, Fleet.check)
    firsts = [fleet.sync() for fleet in fleets]
    syncs = medians(fleets, Fleet.sync_ten)
    for number, fleet in list(enumerate(fleets))[1:]:
        print(f"{fleet.records:,} records: a check takes {checks[number] * 1000:.1f} ms")
        print(f"  sending and receiving all takes {firsts[number]:.1f} s, and ten more {syncs[number] * 1000:.0f} ms")
        for name, reached in zip(("import", "verify"), rates[number], strict=True):
            held &= timing.meets(f"{name} / openssl's rate", reached / rate, least=0.6)
        for name, times in (("repeated check", checks), ("sync of ten", syncs)):
            held &= timing.meets(f"{name} / the same at {SMALL}", times[number] / times[0], most=1.5)
        for name, times in passes.items():
            held &= timing.meets(
                f"{name} ({times[number] * 1000:.0f} ms) / at {SMALL}", times[number] / times[0], most=2
            )
        held &= timing.meets("write beside passing checks / write alone", delays[number], most=2)
        held &= timing.meets("peak MiB", fleet.peak, most=128)
    return held


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    sizes = [int(size) for size in sys.argv[2:]] or LARGE
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(Path(sys.argv[1]).resolve(), sizes, Path(scratch)))
