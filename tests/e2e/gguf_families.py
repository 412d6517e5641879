"""Small GGUF models that llama.cpp loads, one for each layout of cache."""

from gguf_files import HEAD, HEADS, VOCABULARY, WIDTH, attention, llama, matrices, mlp, model, vectors

FEED = vectors(WIDTH, "ffn_norm") + mlp()
QK_NORMS = vectors(HEAD, "attn_q_norm", "attn_k_norm")
POST_NORMS = vectors(WIDTH, "post_attention_norm", "post_ffw_norm")
SSM = {"ssm.conv_kernel": 4, "ssm.inner_size": 512, "ssm.state_size": 16, "ssm.time_step_rank": 8}


def mamba():
    mixer = matrices("F32", ssm_in=[WIDTH, 1024], ssm_conv1d=[4, 512], ssm_x=[512, 40], ssm_dt=[8, 512])
    mixer += [("ssm_a", "F32", [16, 512]), ("ssm_d", "F32", [512]), *matrices("F32", ssm_out=[512, WIDTH])]
    sizes = SSM | {"attention.head_count": 0, "attention.head_count_kv": 0}
    return model("mamba", [mixer + vectors(512, "ssm_conv1d.bias", "ssm_dt.bias")] * 3, sizes)


def nemotron_h():
    mixer = matrices("F32", ssm_in=[WIDTH, 1096], ssm_conv1d=[4, 576], ssm_norm=[256, 2], ssm_out=[512, WIDTH])
    mixer += [("ssm_a", "F32", [1, 8]), ("ssm_d", "F32", [1, 8]), *vectors(8, "ssm_dt.bias")]
    mixer += vectors(576, "ssm_conv1d.bias")
    sizes = {"ssm.group_count": 2, "attention.head_count_kv": [0, 2, 0, 0], "feed_forward_length": [0, 0, 512, 0]}
    return model("nemotron_h", [mixer, attention(), mlp()[1:], mixer], SSM | sizes)


def qwen35():
    rest = vectors(WIDTH, "post_attention_norm") + mlp()
    delta = matrices("F32", attn_qkv=[WIDTH, 512], attn_gate=[WIDTH, 256], ssm_conv1d=[4, 512], ssm_out=[256, WIDTH])
    delta += matrices("F32", ssm_alpha=[WIDTH, 4], ssm_beta=[WIDTH, 4], ssm_norm=[64])
    delta += [("ssm_a", "F32", [4]), *vectors(4, "ssm_dt.bias")]
    gated = matrices("F16", attn_q=[WIDTH, 2 * HEADS * HEAD]) + attention()[1:] + QK_NORMS
    sizes = {"ssm.inner_size": 256, "ssm.state_size": 64, "ssm.time_step_rank": 4, "ssm.group_count": 2}
    sizes["rope.dimension_sections"] = [11, 11, 10, 0]
    return model("qwen35", [delta + rest] * 3 + [gated + rest], SSM | sizes)


def lfm2():
    shapes = {"shortconv.conv": [33, WIDTH], "shortconv.in_proj": [WIDTH, 768], "shortconv.out_proj": [WIDTH, WIDTH]}
    layers = [matrices("F32", **shapes) + FEED, attention() + QK_NORMS + FEED]
    metadata, tensors = model("lfm2", layers, {"shortconv.l_cache": 33, "attention.head_count_kv": [0, 2]})
    return metadata, [(name.replace("output_norm", "token_embd_norm"), *rest) for name, *rest in tensors]


def deepseek2():
    layer = matrices("F16", attn_q=[WIDTH, HEADS * 96], attn_kv_a_mqa=[WIDTH, 160], attn_output=[HEADS * 64, WIDTH])
    layer += matrices("F16", attn_k_b=[64, 128, HEADS], attn_v_b=[128, 64, HEADS]) + vectors(128, "attn_kv_a_norm")
    latent = {"head_count_kv": 1, "kv_lora_rank": 128, "q_lora_rank": 0, "key_length": 160, "value_length": 128}
    latent |= {"key_length_mla": 96, "value_length_mla": 64}
    sizes = {"rope.dimension_count": 32, "leading_dense_block_count": 2, "expert_feed_forward_length": 64}
    sizes |= {"expert_shared_count": 0} | {f"attention.{key}": value for key, value in latent.items()}
    return model("deepseek2", [layer + FEED] * 2, sizes)


def gemma4():
    def layer(head):
        return attention(head=head) + vectors(head, "attn_q_norm", "attn_k_norm") + POST_NORMS + FEED

    sizes = {"sliding_window": 512, "sliding_window_pattern": [True, False] * 3, "shared_kv_layers": 2}
    sizes |= {"key_length": 128, "value_length": 128, "key_length_swa": 64, "value_length_swa": 64}
    sizes = {f"attention.{key}": value for key, value in sizes.items()} | {"embedding_length_per_layer_input": 0}
    sizes |= {"rope.dimension_count": 128, "rope.dimension_count_swa": 64}
    metadata, tensors = model("gemma4", [layer(64), layer(128)] * 3, sizes)
    return metadata, tensors + vectors(64, "rope_freqs")


def gpt_oss():
    layer = attention() + vectors(HEADS, "attn_sinks") + vectors(WIDTH, "post_attention_norm", "attn_output.bias")
    layer += vectors(WIDTH, "attn_q.bias") + vectors(2 * HEAD, "attn_k.bias", "attn_v.bias")
    layer += matrices("F32", ffn_gate_inp=[WIDTH, 4]) + vectors(4, "ffn_gate_inp.bias") + mlp("MXFP4", "_exps", 4)
    layer += [
        (f"ffn_{name}_exps.bias", "F32", [size, 4]) for name, size in (("gate", 512), ("up", 512), ("down", WIDTH))
    ]
    sizes = {"expert_count": 4, "expert_used_count": 2, "expert_feed_forward_length": 512}
    metadata, tensors = model("gpt-oss", [layer] * 4, sizes | {"attention.sliding_window": 128})
    return metadata, tensors + matrices("F16", output=[WIDTH, VOCABULARY])


def windowed(architecture, layer, layers, window=512, **sizes):
    return model(architecture, [layer] * layers, {"attention.sliding_window": window} | sizes)


COHERE = {"logit_scale": 1.0, "attention.layer_norm_epsilon": 1e-5}
# Each with the MiB of cache and state that `llama-server -np 1 -lv 4` printed for it in b9222.
FAMILIES = {
    "llama": (llama(), 4.00),
    "mistral": (windowed("llama", attention() + FEED, 2), 4.00),
    "gemma2": (windowed("gemma2", attention() + POST_NORMS + FEED, 4, 1000), 5.50),
    "gemma3": (windowed("gemma3", attention() + QK_NORMS + POST_NORMS + FEED, 7), 5.00),
    "gemma4": (gemma4(), 9.00),
    "cohere2": (windowed("cohere2", attention() + mlp(), 5, **COHERE), 4.00),
    "gpt-oss": (gpt_oss(), 4.75),
    "deepseek2": (deepseek2(), 2.50),
    "mamba": (mamba(), 0.11),
    "nemotron_h": (nemotron_h(), 2.08),
    "qwen35": (qwen35(), 2.21),
    "lfm2": (lfm2(), 2.03),
}
