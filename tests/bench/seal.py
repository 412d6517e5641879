"""Times `loadline seal` on two cores against `openssl dgst -sha256`. Usage: seal.py PROGRAM [CHECKPOINT_FOLDER]"""

import json
import os
import statistics
import struct
import sys
import tempfile
from pathlib import Path

import timing

ROUNDS, SHARDS, SHARD_BYTES = (1, 2, 1 << 20) if timing.TINY else (7, 8, 256 << 20)
LEAST = 1.6


def write_checkpoint(folder):
    folder.mkdir()
    block, index = os.urandom(1 << 20), {}
    for number in range(SHARDS):
        name = index[f"part.{number}"] = f"model-{number + 1:05}-of-{SHARDS:05}.safetensors"
        tensor = {"dtype": "U8", "shape": [SHARD_BYTES], "data_offsets": [0, SHARD_BYTES]}
        header = json.dumps({f"part.{number}": tensor}).encode()
        with (folder / name).open("wb") as out:
            out.writelines([struct.pack("<Q", len(header)), header, *[block] * (SHARD_BYTES // len(block))])
            out.flush()
            os.fsync(out.fileno())  # or the ledger's own fsync waits for it
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": index}))
    return folder


def main():
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        print("skipped: it needs two cores")
        return 0
    os.sched_setaffinity(0, cores)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CONFIG_HOME"] = scratch
        folder = Path(sys.argv[2]) if len(sys.argv) == 3 else write_checkpoint(Path(scratch, "model"))
        shards = sorted(folder.glob("*.safetensors"))
        openssl = ("openssl", "dgst", "-sha256", "-r", *shards)
        digests = [
            line.split()[0] for line in timing.run(openssl).output.splitlines()
        ]  # which also fills the page cache
        times = {"openssl": [], "seal": [], "seal --check": []}
        for number in range(ROUNDS):
            ledger = ("--ledger", f"{scratch}/ledger-{number}", "--json")
            times["openssl"].append(timing.run(openssl).seconds)
            sealed = timing.run([sys.argv[1], "seal", folder, *ledger])
            times["seal"].append(sealed.seconds)
            times["seal --check"].append(timing.run([sys.argv[1], "seal", folder, "--check", *ledger]).seconds)
        record = timing.run([sys.argv[1], "show", json.loads(sealed.output)["id"], *ledger]).output
        if not all(digest in record for digest in digests):
            sys.exit("the seal lacks a digest that openssl gave")
        print(f"{len(shards)} shards, {sum(shard.stat().st_size for shard in shards) / 2**30:.2f} GiB")
    for name, each in times.items():
        print(f"{name:13} {timing.spread(each)}")
    ratio = statistics.median(times["openssl"]) / statistics.median(times["seal"])
    return not timing.meets(f"openssl / seal, over {ROUNDS} alternating runs", ratio, least=LEAST)


if __name__ == "__main__":
    sys.exit(main())
