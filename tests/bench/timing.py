"""What the benchmarks share: timing whole processes, and holding a figure to its target."""

import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

# The docs' test sets this to see that a benchmark runs: on a tiny input, once, and with no target enforced.
TINY = os.environ.get("LOADLINE_TINY") == "1"


class Run(NamedTuple):
    seconds: float
    processor: float
    peak_mib: float  # of the process or a child that it waited for, and never below this Python's own peak
    output: str


def run(command, env=None, exits=(0,), cwd=None):
    """Ends the benchmark unless the command exits with one of `exits`."""
    words = list(map(str, command))
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        child = subprocess.Popen(words, env=env, cwd=cwd, stdin=subprocess.DEVNULL, stdout=output, stderr=errors)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if child.returncode not in exits:
            sys.exit(f"{shlex.join(words)} exited with {child.returncode}\n{errors.read()}")
        return Run(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read())


def spread(seconds):
    return f"median {statistics.median(seconds):.3f} s, from {min(seconds):.3f} to {max(seconds):.3f}"


def meets(name, value, least=None, most=None):
    """Prints the figure beside its one bound."""
    held, bound = (value <= most, f"at most {most}") if least is None else (value >= least, f"at least {least}")
    print(f"  {name:44} {value:8.3f}   {bound}: {'met' if held else 'MISSED'}")
    return held or TINY
