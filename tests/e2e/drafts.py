"""Checkpoints of draft heads and LoRA adapters, for a model of `harness.decoder`."""

import json

from harness import decoder, header_of, plain, write_shard


def layers_of(count, prefix, hidden, **shape):
    config, tensors = decoder(layers=count, hidden=hidden, **shape)
    kept = [(name, *rest) for name, *rest in tensors if ".layers." in name]
    return config, [
        (name.replace("model.layers.0" if prefix == "midlayer" else "model.layers", prefix), *rest)
        for name, *rest in kept
    ]


def eagle(hidden=256, **shape):
    config, tensors = layers_of(1, "layers", hidden, **shape)
    tensors = [tensor for tensor in tensors if "input_layernorm" not in tensor[0]]
    return config, tensors + plain("embed_tokens", config["vocab_size"], hidden) + plain("fc", hidden, 2 * hidden)


def eagle3(hidden=256, draft_vocabulary=512, prefix="midlayer", **shape):
    config, tensors = layers_of(1, prefix, hidden, **shape)
    wide = ("q_proj.weight", "k_proj.weight", "v_proj.weight")
    tensors = [(name, dtype, [size[0], 2 * hidden] if name.endswith(wide) else size) for name, dtype, size in tensors]
    layer = "midlayer" if prefix == "midlayer" else "layers.0"
    tensors += [(f"{layer}.hidden_norm.weight", "BF16", [hidden]), ("norm.weight", "BF16", [hidden])]
    tensors += [("d2t", "I64", [draft_vocabulary]), ("t2d", "BOOL", [config["vocab_size"]])]
    tensors += plain("fc", hidden, 3 * hidden) + plain("lm_head", draft_vocabulary, hidden)
    return config | {"draft_vocab_size": draft_vocabulary}, tensors


def in_speculators_format(hidden=256, **shape):
    config, tensors = eagle3(hidden, prefix="layers", **shape)
    outer = {
        "architectures": ["Eagle3Speculator"],
        "speculators_model_type": "eagle3",
        "draft_vocab_size": config.pop("draft_vocab_size"),
        "transformer_layer_config": config | {"hidden_act": "silu", "rms_norm_eps": 1e-6},
        "speculators_config": {
            "algorithm": "eagle3",
            "proposal_methods": [{"speculative_tokens": 3}],
            "verifier": {"name_or_path": "org/tiny"},
        },
    }
    return outer, tensors


def dflash(hidden=256, layers=2, **shape):
    config, tensors = layers_of(layers, "layers", hidden, **shape)
    size = hidden // config["num_attention_heads"]
    tensors += [(f"layers.{n}.self_attn.{kind}_norm.weight", "BF16", [size]) for n in range(layers) for kind in "qk"]
    tensors += [("hidden_norm.weight", "BF16", [hidden]), ("norm.weight", "BF16", [hidden])]
    own = {"architectures": ["DFlashDraftModel"], "model_type": "qwen3", "head_dim": size, "block_size": 16}
    own["dflash_config"] = {"mask_token_id": 7, "target_layer_ids": [0, 1]}
    return config | own, tensors + plain("fc", hidden, 2 * hidden)


def medusa(hidden=256, vocabulary=1024, count=3):
    config = {"architectures": ["MedusaModel"], "model_type": "medusa", "hidden_size": hidden, "vocab_size": vocabulary}
    tensors = []
    for n in range(count):
        tensors += plain(f"blocks.{n}.layers.0", hidden, hidden) + plain(f"lm_heads.{n}", vocabulary, hidden)
    return config | {"num_heads": count, "num_hidden_layers": 1, "torch_dtype": "bfloat16"}, tensors


def write_adapter(folder, modules=("model.layers.0.self_attn.q_proj",), **settings):
    folder.mkdir(exist_ok=True)
    config = {"r": 16, "lora_alpha": 16, "target_modules": ["q_proj"], "bias": "none"} | settings
    (folder / "adapter_config.json").write_text(json.dumps(config))
    tensors = []
    for module in modules:
        tensors += plain(f"base_model.model.{module}.lora_A", 16, 256) + plain(
            f"base_model.model.{module}.lora_B", 256, 16
        )
    write_shard(folder / "adapter_model.safetensors", header_of(tensors))
    return folder
