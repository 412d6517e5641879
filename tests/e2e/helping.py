"""What the programs' own --help says, which manual pages and completion are held to."""

import functools
import re
import subprocess

from harness import BIN

PROGRAMS = [name for name in ("loadline", "loadline-probe", "loadline-load") if (BIN / name).exists()]


@functools.cache
def help_of(program, command=""):
    return subprocess.run(
        [BIN / program, *command.split(), "--help"], check=True, capture_output=True, text=True
    ).stdout


def commands_of(program):
    return re.findall(r"^  ([a-z]+(?: [a-z]+)?)  ", help_of(program), re.MULTILINE)


def flags_of(program, command):
    return re.findall(r"^  (--[a-z-]+)", help_of(program, command), re.MULTILINE)
