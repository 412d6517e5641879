"""A second reading of a config.json, as vLLM 0.32 takes it. It shares nothing with Loadline's laws."""

from dataclasses import dataclass

RELEASE = "0.32.0"
# What transformers' classes fill in, for the configs that leave it out.
DEFAULTS = {
    "gemma3_text": {"max_position_embeddings": 131072, "vocab_size": 262208},
    "llama4_text": {"max_position_embeddings": 131072},
}


@dataclass
class Reading:
    hidden: int
    layers: int
    heads: int
    experts: int
    limit: int
    token_bytes: int  # of 16-bit cache on one rank, over every attention layer


def first(config, *keys):
    return next((config[key] for key in keys if config.get(key)), 0)


def context_limit(text):
    limit = first(text, "model_max_length", "max_position_embeddings")
    rope = first(text, "rope_scaling", "rope_parameters") or {}
    kind = first(rope, "rope_type", "type")
    return limit * rope["factor"] if kind in ("linear", "dynamic") and "gemma3" not in text["model_type"] else limit


def layer_bytes(text, layer, kind):
    if kind in ("linear_attention", "mamba", "moe", "mlp", "M", "E", "-"):
        return 0
    if "compress_ratios" in text:
        ratio = text["compress_ratios"][layer]
        return 584 + {0: 0, 4: (584 + 132) / 4, 128: 584 / 128}[ratio]
    if text.get("kv_lora_rank") and text["model_type"] != "minicpm3":
        indexed = "index_topk" in text and (text.get("indexer_types") or {layer: "full"})[layer] != "shared"
        return 2 * (text["kv_lora_rank"] + text["qk_rope_head_dim"]) + 132 * indexed
    heads = text["num_attention_heads"]
    kv_heads = first(text, "num_key_value_heads") or heads
    keys = values = first(text, "head_dim", "attention_head_dim") or text["hidden_size"] // heads
    if text["model_type"] == "minicpm3":
        keys = values = text["qk_nope_head_dim"] + text["qk_rope_head_dim"]
    if "block_configs" in text:
        attention = text["block_configs"][layer]["attention"]
        kv_heads = 0 if attention["no_op"] else heads // attention["n_heads_in_group"]
    if "global_head_dim" in text and kind == "full_attention":
        kv_heads, keys, values = text["num_global_key_value_heads"], text["global_head_dim"], text["global_head_dim"]
    if "hybrid_layer_pattern" in text:
        prefix = "swa_" * text["hybrid_layer_pattern"][layer]
        kv_heads, keys, values = (text[prefix + key] for key in ("num_key_value_heads", "head_dim", "v_head_dim"))
    return 2 * kv_heads * (keys + values)


def layer_kinds(text):
    listed = first(text, "hybrid_override_pattern", "layers_block_type", "layer_types")
    count = text.get("num_hidden_layers") or len(listed)
    if "linear_attn_config" in text:
        return ["any" if n + 1 in text["linear_attn_config"]["full_attn_layers"] else "mamba" for n in range(count)]
    every = text.get("full_attention_interval", 1)
    return listed[:count] if listed else ["linear_attention" if (n + 1) % every else "any" for n in range(count)]


def read(config):
    text = config.get("text_config", config)
    kind = text.get("model_type", config["model_type"])
    text = DEFAULTS.get(kind, {}) | text | {"model_type": kind}
    kinds = layer_kinds(text)
    return Reading(
        hidden=text["hidden_size"],
        layers=len(kinds),
        heads=text["num_attention_heads"],
        experts=first(text, "num_experts", "n_routed_experts", "num_local_experts"),
        limit=int(context_limit(text)),
        token_bytes=-int(-sum(layer_bytes(text, layer, kind) for layer, kind in enumerate(kinds)) // 1),
    )
