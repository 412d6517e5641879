#!/usr/bin/env bash
# Makes NAME.intoto.jsonl and loadline.yaml in the working folder, with a key that is then thrown away.
# Usage, on a GPU host with nvcc and loadline-probe in PATH: record.sh NAME PYTHON_WITH_PYTORCH
set -euo pipefail
host=${1:?give a name for this host}
python=${2:?give the path of a Python that has PyTorch}
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
out=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export XDG_CONFIG_HOME=$scratch/keys
cd "$scratch"
mkdir model
cp "$here/config.json" model
cp "$here/sample.cu" .

probe() {
  echo "\$ loadline-probe $*"
  loadline-probe "$@" --out part.jsonl
  cat part.jsonl >>all.jsonl
}

# stand_in NAME LIBRARY:TARGET...: a virtual environment whose vllm package holds only these builds of sample.cu.
stand_in() {
  local name=$1 package library
  shift
  "$python" -m venv --without-pip "$name"
  package=$(echo "$name"/lib/python*/site-packages)/vllm
  mkdir "$package"
  touch "$package/__init__.py"
  for library; do
    nvcc -shared -Xcompiler=-fPIC "-arch=${library#*:}" sample.cu -o "$package/${library%:*}.abi3.so"
  done
}

probe device --name "$host"
# The two further shapes are those of one expert of GLM-5.3.
probe kernels model --shape 4096x6144 --shape 6144x2048

stand_in wrong-core _C:sm_121
stand_in wrong-optional _C:sm_90 _flashmla_C:sm_121
probe library --python wrong-core
probe library --python wrong-optional
probe library --python "$python"
probe runtime model --python "$python"

nvcc -ptx -arch=sm_90 sample.cu -o sample.ptx
nvcc -ptx -arch=sm_90 -DTIGHT sample.cu -o tight.ptx
probe resources sample.ptx
probe resources tight.ptx --for 9.0,12.1

awk '!seen[$0]++' all.jsonl >"$out/$host.intoto.jsonl"
cat >"$out/loadline.yaml" <<POLICY
keys:
  - {name: $host, roles: [probe], public_key: $(sed -n 2p keys/loadline/probe.pub)}
capabilities: [9.0, 12.1]
POLICY
