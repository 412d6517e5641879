#!/usr/bin/env bash
# Runs the layer benchmark, and keeps its records in the working folder, with a key that is then thrown away.
# Usage, on a GPU host whose python3 has PyTorch and safetensors: record.sh BUILD_FOLDER
set -euo pipefail
build=${1:?give the build folder}
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export XDG_CONFIG_HOME=$scratch/keys

python3 "$here/../../../tests/bench/layer.py" "$build" "$scratch" | tee benchmark.txt
# The carriers, which list every tensor's digest, would be most of its size.
grep -hv '^{"carrier"' "$scratch"/*.intoto.jsonl | awk '!seen[$0]++' >layers.intoto.jsonl
cat >loadline.yaml <<POLICY
keys:
  - {name: layer-host, roles: [probe], public_key: $(sed -n 2p "$scratch/keys/loadline/probe.pub")}
POLICY
