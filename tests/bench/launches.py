"""usage: launches.py BUILD_FOLDER    Times check and explain as the launches of one layout and runtime grow."""

import hashlib
import json
import os
import statistics
import sys
import tempfile
from pathlib import Path

import timing

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
import harness

ROUNDS, SIZES = (1, (3, 6)) if timing.TINY else (7, (250, 500, 1000, 2000))
RUNTIME = hashlib.sha256(b"runtime 0").hexdigest()
SUBJECT = ("model", "--on", "2xh100", "--runtime", RUNTIME, "--max-model-len", "32768")
QUESTIONS = {
    "check, admitted": ("check", *SUBJECT),
    "check --json": ("check", *SUBJECT, "--json"),
    "check, of other flags": ("check", *SUBJECT, "--enforce-eager"),
    "explain": ("explain", *SUBJECT),
    "explain --json, of other flags": ("explain", *SUBJECT, "--enforce-eager", "--json"),
}


def main(build, home):
    def run(*words, exits=(0,)):
        env = {"PATH": os.environ["PATH"], "HOME": str(home), "LOADLINE_LEDGER": str(home / "ledger")}
        return timing.run([build / "bin/loadline", *words], env, exits=exits, cwd=home)

    key = json.loads(run("key", "new", "--out", "fleet.key", "--json").output)["keys"][0]["public_key"]
    (home / "loadline.yaml").write_text(json.dumps({"keys": [{"name": "f", "roles": ["probe"], "public_key": key}]}))
    harness.write_checkpoint(home / "model", *harness.decoder(max_position_embeddings=32768))
    content = json.loads(run("seal", "model", "--json").output)["content"]
    row = json.loads(run("check", "model", "--on", "t4", "--json", exits=(10,)).output)["rows"][0]
    layout = row["subject"]["checkpoint"]["layout"]
    seconds, made = {name: [] for name in QUESTIONS}, 0
    for size in SIZES:
        maker = (build / "tests/make_records", home / "fleet.key", made, size - made, layout, content)
        (home / "bundle").write_text(timing.run(maker).output)
        run("import", "bundle")
        made = size
        for name, words in QUESTIONS.items():
            exits = (10,) if name == "check, of other flags" else (0, 10) if "explain" in name else (0,)
            seconds[name].append(statistics.median(run(*words, exits=exits).processor for _ in range(ROUNDS)))
    print(f"processor seconds at {', '.join(map(str, SIZES))} launches")
    held = True
    for name, times in seconds.items():
        print(f"{name}: {', '.join(f'{each:.3f}' for each in times)}")
        growth = times[-1] / times[0] / (SIZES[-1] / SIZES[0])
        held &= timing.meets("growth of the time / growth of the launches", growth, most=1.25)
    return held


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(Path(sys.argv[1]).resolve(), Path(scratch)))
