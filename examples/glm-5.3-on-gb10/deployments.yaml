# GLM-5.3 in NVFP4 on four and on eight GB10 hosts, judged from transcribed facts alone.
facts: facts.yaml

defaults:
  model: RadixArk/GLM-5.3-NVFP4@6e389189d564d9d3e4ea7fa284fe91f136d8ae2a
  runtime: gb10-vllm
  options:
    gpu-memory-utilization: 0.84  # borrowed from another deployment

deployments:
  - on: 4x1xgb10
    options: {tensor-parallel-size: 4}
  - on: 8x1xgb10
    options: {tensor-parallel-size: 8}
