"""A real bash or zsh on a terminal, typed at."""

import os
import pty
import re
import select
import subprocess

# Ctrl-T prints the line as it stands and clears it.
SETUP = {
    "bash": r"""bind 'set show-all-if-ambiguous on'
bind -x '"\C-t": printf "<<%s>>\n" "$READLINE_LINE"; READLINE_LINE='""",
    "zsh": r"""show() { print -r -- "<<$BUFFER>>"; BUFFER= }; zle -N show; bindkey -e; bindkey '^T' show""",
}
OPTIONS = {"bash": ["--norc", "--noprofile", "-i"], "zsh": ["-f", "-i"]}


class Shell:
    def __init__(self, case, name, path, setup):
        """`setup` loads the completion, and `path` has the programs."""
        self.terminal, theirs = pty.openpty()
        case.addCleanup(os.close, self.terminal)
        env = case.env | {"PATH": f"{path}:{case.env['PATH']}", "TERM": "dumb", "COLUMNS": "200", "LC_ALL": "C.UTF-8"}
        command = ["setsid", "--ctty", name, *OPTIONS[name]]
        process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=env, cwd=case.home)
        os.close(theirs)
        case.addCleanup(process.wait)
        case.addCleanup(process.kill)
        script = case.file(f"setup.{name}", f"{SETUP[name]}\n{setup}\nPS1='<<ready>> '\n")
        self.send(f"source {script}\n", "ready")

    def send(self, keys, awaited="(?!ready).*?"):
        os.write(self.terminal, keys.encode())
        self.screen = ""
        while not (found := re.search(f"<<({awaited})>>", self.screen)):
            assert select.select([self.terminal], [], [], 60)[0], f"the shell is stuck after {keys!r}: {self.screen!r}"
            self.screen += os.read(self.terminal, 65536).decode(errors="replace")
        return found[1]

    def complete(self, line):
        """The line after a Tab. What else the shell showed is in `screen`."""
        return self.send(f"{line}\t\x14").rstrip(" ")
