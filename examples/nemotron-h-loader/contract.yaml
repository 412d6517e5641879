# The contract of a purpose-built loader for Nemotron-H in GGUF, which has kernels for a few types only.
#
#     loadline add facts runtime.yaml       # or: docker inspect IMAGE | loadline add runtime - --name nemotron-loader
#     loadline declare contract.yaml
#     loadline check MODEL.gguf --on rtx-4090 --runtime nemotron-loader
runtime: nemotron-loader
format: gguf
architectures: [nemotron_h]

roles:                       # every type that it reads; F32 is not implied
  embedding: [q5_0]
  head: [q8_0, q4_K, q6_K]
  projection: [q5_0, q8_0, q4_K, q6_K]
  norm: [f32, bf16]
  mamba: [f32, bf16]

tensors:                     # needed once or, with a #, in every layer
  token_embd.weight: embedding
  output.weight: head
  output_norm.weight: norm
  blk.#.attn_norm.weight: norm

layers:                      # a layer with one tensor of a kind needs them all
  mamba:
    blk.#.ssm_in.weight: projection
    blk.#.ssm_out.weight: projection
    blk.#.ssm_norm.weight: norm
    blk.#.ssm_conv1d.weight: mamba
    blk.#.ssm_conv1d.bias: mamba
    blk.#.ssm_dt.bias: mamba
    blk.#.ssm_a: mamba
    blk.#.ssm_d: mamba
  attention:
    blk.#.attn_q.weight: projection
    blk.#.attn_k.weight: projection
    blk.#.attn_v.weight: projection
    blk.#.attn_output.weight: projection
  mlp:
    blk.#.ffn_up.weight: projection
    blk.#.ffn_down.weight: projection

optional: [blk.#.ssm_conv1d.bias]
reserved: [derived.*]        # for the tensors that it computes while loading
