"""Compares a census taken over the Hub with what the safetensors library reads from the downloaded files.

usage: compare_census.py LOADLINE REPOSITORY...      needs: pip install safetensors huggingface_hub
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from safetensors import deserialize

FIGURES = ("tensors", "shards", "payload_bytes", "file_bytes")


def census(program: str, model: str) -> Any:
    with tempfile.TemporaryDirectory() as ledger:
        command = [program, "census", model, "--json", "--ledger", ledger]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def read(folder: Path) -> dict[str, int]:
    shards = sorted(folder.glob("model*.safetensors"))
    sizes = [len(tensor["data"]) for shard in shards for _, tensor in deserialize(shard.read_bytes())]
    return dict(zip(FIGURES, (len(sizes), len(shards), sum(sizes), sum(s.stat().st_size for s in shards)), strict=True))


def agrees(program: str, repository: str) -> bool:
    remote = census(program, repository)
    files = ["config.json", "model*.safetensors", "model.safetensors.index.json"]
    folder = snapshot_download(repository, revision=remote["revision"], allow_patterns=files)
    library, cached = read(Path(folder)), census(program, folder)
    same = all(remote[figure] == cached[figure] == library[figure] for figure in FIGURES)
    same = same and remote["layout"] == cached["layout"] and sum(remote["classes"].values()) == library["payload_bytes"]
    print(f"{repository}@{remote['revision'][:7]}: {'equal' if same else 'DIFFERENT'} {library}")
    return same


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    results = [agrees(sys.argv[1], repository) for repository in sys.argv[2:]]
    sys.exit(not all(results))
