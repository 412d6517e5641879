# Transcribed facts. A ledger takes them as reported: they are shown, and never admit or refuse.
source: gunb-ai/gunbc, pull request 11570 and its files

checkpoints:
  - name: zai-org/GLM-5.3
    revision: aca966e4e02791568aa6a4ced368624b3d897f42
    note: the base, in FP8
    files: 155
    shards: 141
    safetensors_bytes: 755_632_050_320
    repository_bytes: 755_663_689_206

  - name: RadixArk/GLM-5.3-NVFP4
    revision: 6e389189d564d9d3e4ea7fa284fe91f136d8ae2a
    note: a third party's copy of the base
    files: 58
    shards: 47
    tensors: 232_385
    safetensors_bytes: 464_823_042_096
    repository_bytes: 464_874_334_651
    payload_bytes: 464_795_267_072
    expert_bytes: 21_233_688  # one expert's 12 tensors, summed from the headers; checked against the shape below
    classes:                  # the routed experts are left to be derived
      attention: 26_137_084_416
      draft: 19_905_841_664
      shared-experts: 5_662_310_400
      dense-mlp: 1_358_954_496
      router: 236_006_400
      norm: 1_929_216
    config:                   # keys as in config.json
      architectures: [GlmMoeDsaForCausalLM]
      num_hidden_layers: 78
      first_k_dense_replace: 3
      num_nextn_predict_layers: 1
      hidden_size: 6144
      n_routed_experts: 256
      moe_intermediate_size: 2048
      num_experts_per_tok: 8
      n_shared_experts: 1
      vocab_size: 154880
      max_position_embeddings: 1048576
      quantization_config:
        quant_method: modelopt
        quant_algo: NVFP4
        group_size: 16
        kv_cache_quant_algo: FP8
        ignore:               # what the checkpoint's list covers, in fewer patterns
          - lm_head
          - model.embed_tokens
          - model.layers.0.*
          - model.layers.1.*
          - model.layers.2.*
          - model.layers.78.*
          - model.layers.*.mlp.gate
          - model.layers.*.mlp.shared_experts*
          - model.layers.*.self_attn*

runtimes:
  # This name used to mean an image whose digest begins 41366caf. Nothing known of that image counts for this one.
  - name: gb10-vllm
    image_config: &image sha256:c7d63d153f991b9f1bd7e6419dcd1a5109746670747be90f4ff6da74f0e8fe84
    version: 0.1.dev1+g8d09804c8
    commit: unknown           # the VLLM_BUILD_COMMIT label
    note: never pushed, so it has no manifest digest

readings:
  - question: architecture-registered
    of: GlmMoeDsaForCausalLM
    image_config: *image
    answer: yes
    detail: one of 378
  - question: module-file-present
    of: modelopt
    image_config: *image
    answer: yes
  - question: dense-helper
    of: nvfp4
    image_config: *image
    answer: ungrounded
    detail: torch.ops._C has no cutlass_scaled_mm_supports_fp4

devices:
  - device: gb10
    capacity: 121 GiB         # rounded, so it means from 121 up to 122
    instrument: free -g
