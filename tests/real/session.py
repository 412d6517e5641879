"""A ledger and keys of their own, and the steps that the tests with real engines share."""

import json
import os
import shlex
import subprocess
import time

from harness import question

# Keeps vLLM's own sockets on loopback, and its usage report unsent.
QUIET = {"VLLM_NO_USAGE_STATS": "1", "VLLM_HOST_IP": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}


class Unexpected(Exception):
    pass


class Session:
    def __init__(self, folder, path, device):
        self.folder, self.device, self.kept = folder, device, []
        self.env = os.environ | QUIET | {"PATH": os.pathsep.join([*map(str, path), os.environ["PATH"]])}
        self.env |= {"XDG_CONFIG_HOME": str(folder / "keys"), "LOADLINE_LEDGER": str(folder / "ledger")}

    def run(self, *words, exit=0, env=None):
        words = list(map(str, words))
        done = subprocess.run(words, cwd=self.folder, env=self.env | (env or {}), capture_output=True, text=True)
        if exit is not None and done.returncode != exit:
            raise Unexpected(
                f"{shlex.join(words)} exited with {done.returncode}, not {exit}\n{done.stderr}{done.stdout}"
            )
        return done.stdout

    def mint(self, program, verb, *words, keep=False, **how):
        """The first record, once it is imported."""
        print("$", shlex.join(map(str, (program, verb, *words))), flush=True)
        start = time.monotonic()
        bundle = self.folder / f"{verb}-{time.monotonic_ns()}.intoto.jsonl"
        record = json.loads(self.run(program, verb, "--json", "--out", bundle, *words, **how))["records"][0]
        print(f"  {time.monotonic() - start:.0f} s", record.get("outcome", ""), json.dumps(record.get("result", "")))
        self.run("loadline", "import", bundle)
        self.kept += bundle.read_text().splitlines() if keep else []
        return record

    def expect(self, standing, why, runtime, *command, on=None):
        known = ("--runtime", runtime) if runtime else ()
        row = json.loads(
            self.run("loadline", "check", "--json", "--on", on or self.device, *known, "--", *command, exit=None)
        )
        print(f"{row['standing']}: {why}", flush=True)
        if row["standing"] != standing:
            raise Unexpected(f"expected {standing}\n{json.dumps(row, indent=2)}")
        return row["rows"][0]

    def settle(self, why, runtime, *command, **how):
        """Runs the command that `check` prints."""
        row = self.expect("calibration-required", why, runtime, *command)
        return self.mint(*shlex.split(question(row, "engine-serves")["settle_with"]), **how)


def digest(record):
    return record.get("runtime", record)["installed_files"]
