"""Removes each rule of evidence from a copy of the source, and requires its test to go red.

usage: python3 tools/mutate.py [RULE...]    prints each edit with its test; docs/rules.md numbers the rules
"""

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tools.mutations import MUTATIONS, Mutation

ROOT = Path(__file__).resolve().parents[1]
COPY = ROOT / "build/mutation/source"
BUILD = ROOT / "build/mutation/build"
ONE_ARCHITECTURE = "-DCMAKE_CUDA_ARCHITECTURES=75-virtual"
# These tests launch a stand-in engine on a stand-in driver.
LAUNCHING = ("test_launch_subject", "test_one_change", "test_rehearse")


class Inconclusive(Exception):
    """Neither green nor red: it did not apply or build, or the test crashed or was skipped."""


def mutated(mutation: Mutation) -> str:
    text = (ROOT / mutation.file).read_text()
    # Any white space matches any other, so that formatting breaks no mutation.
    pattern = r"\s+".join(map(re.escape, mutation.old.split()))
    changed, count = re.subn(pattern, lambda _: mutation.new, text)
    if count != 1:
        raise Inconclusive(f"{mutation.file} has `{mutation.old}` {count} times, not once")
    return changed


def row(mutation: Mutation) -> str:
    return f"| {mutation.rule} | {mutation.effect} | `{mutation.test.replace('.', '` `', 1)}` |"


def run(*command: str | Path, folder: Path = ROOT) -> subprocess.CompletedProcess[str]:
    env = os.environ | {"LOADLINE_BIN": str(BUILD / "bin")}
    return subprocess.run(command, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def require(*command: str | Path) -> str:
    done = run(*command)
    if done.returncode:
        raise Inconclusive(f"{command[0]} failed:\n{done.stdout[-2000:]}")
    return done.stdout


def refresh_copy() -> None:
    """Writes only what differs, so that the build stays incremental."""
    listed = require("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    wanted = {COPY / name: ROOT / name for name in listed if (ROOT / name).is_file()}
    for stale in [path for path in COPY.rglob("*") if path.is_file() and path not in wanted]:
        stale.unlink()
    for copy, original in wanted.items():
        if not copy.exists() or copy.read_bytes() != original.read_bytes():
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(original.read_bytes())
    require("cmake", "-S", COPY, "-B", BUILD, "-G", "Ninja", "-DCMAKE_BUILD_TYPE=None", ONE_ARCHITECTURE)


def is_green(test: str) -> bool:
    program, _, name = test.partition(".")
    is_unit = (COPY / f"tests/unit/{program}.c").exists() and "." not in name
    targets = [program] if is_unit else ["programs", "fake_nvidia"] if program in LAUNCHING else ["loadline"]
    require("cmake", "--build", BUILD, "--target", *targets)
    if is_unit:  # cmocka runs a whole program, in milliseconds; only the named test's line counts
        output = run(BUILD / "tests" / program).stdout
        green, red = f"OK ] {name}\n" in output, f"FAILED  ] {name}\n" in output and "with exception" not in output
    else:
        output = run(sys.executable, "-B", "-m", "unittest", test, folder=COPY / "tests/e2e").stdout
        green = output.endswith("\nOK\n")
        red = bool(re.search(r"\nFAILED \(failures=\d+\)\n$", output)) and " died: " not in output
    if green == red:
        raise Inconclusive(f"{test} neither passed nor failed an assertion:\n{output[-2000:]}")
    return green


def is_caught(mutation: Mutation) -> bool:
    copy = COPY / mutation.file
    original = copy.read_text()
    try:
        copy.write_text(mutated(mutation))
        return not is_green(mutation.test)
    finally:
        copy.write_text(original)


def main(rules: Sequence[str]) -> int:
    chosen = [each for each in MUTATIONS if not rules or str(each.rule) in rules]
    if not chosen or not set(rules) <= {str(each.rule) for each in chosen}:
        print(__doc__, file=sys.stderr)
        return 2
    refresh_copy()
    for test in dict.fromkeys(each.test for each in chosen):
        if not is_green(test):
            raise Inconclusive(f"{test} is red with nothing removed")
    faults = 0
    for mutation in chosen:
        try:
            fault = None if is_caught(mutation) else "STAYED GREEN"
        except Inconclusive as reason:
            fault = str(reason)
        faults += fault is not None
        print(row(mutation), *([fault] if fault else []), flush=True)
    print(f"{len(chosen) - faults} of {len(chosen)} went red", file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except Inconclusive as reason:
        sys.exit(str(reason))
