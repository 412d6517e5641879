"""Compares Loadline's accuracy and time with its peers', and prints the tables of docs/benchmarks.md.

It installs the peers that are missing, and then runs in a network namespace that has only loopback. It needs unshare,
ip and GNU time. Exits 1 where the goal for time is missed.
"""

import argparse
import importlib
import os
import sys
import tempfile
from pathlib import Path

sys.path += [str(Path(__file__).resolve().parents[2] / folder) for folder in ("bench", "e2e")]
import accuracy
import speed
import timing
from contest import Contest, install


def arguments():
    def path(text):
        return Path(text).resolve()

    parser = argparse.ArgumentParser(prog="peers", description=__doc__)
    parser.add_argument("loadline", type=path)
    parser.add_argument("corpus", type=path, help="with runs.tsv and verdicts.tsv, and ../tools/standin.py")
    parser.add_argument("environments", type=path, help="where each peer's virtual environment is kept")
    parser.add_argument("--rounds", type=int, default=7, help="of timing; 0 for accuracy alone")
    parser.add_argument("--only-time", action="store_true", help="leave out the accuracy, which takes longest")
    parser.add_argument("--details", type=path, help="a JSON file for every answer")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    return parser.parse_args()


def main():
    given = arguments()
    if not given.isolated:
        install(given.environments)
        again = [sys.executable, "-B", *sys.argv, "--isolated"]
        os.execvp("unshare", ["unshare", "--net", "--map-root-user", *again])
    timing.run(["ip", "link", "set", "lo", "up"])
    sys.path.append(str(given.corpus.parent / "tools"))
    with tempfile.TemporaryDirectory() as scratch:
        contest = Contest(given.loadline, given.environments, Path(scratch), importlib.import_module("standin"))
        if not given.only_time:
            accuracy.report(contest, given.corpus, given.details)
        os.sync()  # or the ledger's own fsync waits for the stand-ins
        return given.rounds > 0 and not speed.report(contest, given.rounds)


if __name__ == "__main__":
    sys.exit(main())
