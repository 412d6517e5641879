runtime: loader
format: gguf
architectures: [a, b]
roles: {head: [q8_0, q4_K], norm: fp32}
tensors:
  output.weight: head
  blk.#.norm: norm
  v.blk.#.a: head
  "*.bias": norm
layers:
  mamba: {blk.#.ssm_a: norm, blk.#.ssm_d: norm, blk.#.up: head}
  attention: {blk.#.attn_q: head, blk.#.up: head}
optional: [blk.#.ssm_d]
reserved: [derived.*]
unlisted: refused
draft_layers: read
