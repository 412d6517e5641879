"""Lists a config's tensors by building transformers' model on the meta device. Needs transformers 5."""

import copy
import importlib
import re
from typing import Any

from .listing import Tensor
from .quantize import Config

torch: Any = importlib.import_module("torch")
transformers: Any = importlib.import_module("transformers")
loading: Any = importlib.import_module("transformers.core_model_loading")

SAME_CLASS = {"kimi_k2": "deepseek_v3"}
DTYPES = {"float16": "F16", "float32": "F32"}
# Where transformers' own way back to the saved names stops short of what vLLM's loader takes.
RENAMES = {
    "gemma3": [(r"^vision_tower\.", "vision_tower.vision_model.")],
    "kimi_k25": [
        (r"^language_model\.model\.blocks", "language_model.model.layers"),
        (r"^model\.mm_projector", "mm_projector"),
        (r"encoder\.patch_embed", "patch_embed"),
    ],
}
SAVED_STACKED = {"qwen3_5_moe"}
SAVED_TRANSPOSED = {"qwen3_vl_moe"}


def build(config: Config) -> Any:
    fields = copy.deepcopy({key: value for key, value in config.items() if key != "auto_map"})
    for level in (fields, fields.get("text_config", {})):
        level.pop("quantization_config", None)
    fields["model_type"] = SAME_CLASS.get(fields["model_type"], fields["model_type"])
    parsed = transformers.CONFIG_MAPPING[fields["model_type"]].from_dict(fields)
    by_config = "MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING" if "vision_config" in fields else "MODEL_FOR_CAUSAL_LM_MAPPING"
    named = getattr(transformers, fields["architectures"][0], None)
    with torch.device("meta"):
        return (named or getattr(transformers, by_config)[type(parsed)])._from_config(parsed, dtype=torch.bfloat16)


def last_layer_as(prefix: str, tensors: list[Tensor], text: Config) -> list[Tensor]:
    last = re.compile(rf"^model\.(language_model\.)?layers\.{text['num_hidden_layers'] - 1}\.")
    return [tensor._replace(name=last.sub(prefix, tensor.name)) for tensor in tensors if last.match(tensor.name)]


def draft_layer(tensors: list[Tensor], config: Config, dtype: str) -> list[Tensor]:
    """transformers builds no MTP layer. Checkpoints hold one more decoder layer and a few tensors around it."""
    text = config.get("text_config", config)
    h = text.get("hidden_size", 0)
    if text.get("num_nextn_predict_layers") and "first_k_dense_replace" in text:
        prefix = f"model.layers.{text['num_hidden_layers']}."
        around = {"eh_proj": (h, 2 * h), "enorm": (h,), "hnorm": (h,), "shared_head.norm": (h,)}
        if config["model_type"] != "glm_moe_dsa":
            around |= dict.fromkeys(("embed_tokens", "shared_head.head"), (text["vocab_size"], h))
        layer = last_layer_as(prefix, tensors, text)
    elif text.get("mtp_num_hidden_layers") or config["model_type"] == "qwen3_next":
        prefix = "mtp."
        around = {"fc": (h, 2 * h), "pre_fc_norm_embedding": (h,), "pre_fc_norm_hidden": (h,), "norm": (h,)}
        layer = last_layer_as("mtp.layers.0.", tensors, text)
    else:
        return []
    return layer + [Tensor(f"{prefix}{name}.weight", dtype, shape) for name, shape in around.items()]


def list_tensors(config: Config) -> list[Tensor]:
    """The unquantized tensors, under the names that checkpoints save them by."""
    model, kind = build(config), config["model_type"]
    state = {name: value for name, value in model.state_dict().items() if name not in model.all_tied_weights_keys}
    if kind not in SAVED_STACKED:
        state = loading.revert_weight_conversion(model, state)
    levels = (config, config.get("text_config", {}))
    stated = [level[key] for level in levels for key in ("dtype", "torch_dtype") if level.get(key)]
    dtype = DTYPES.get(stated[0], "BF16") if stated else "BF16"
    tensors = []
    for name, value in state.items():
        for pattern, replacement in RENAMES.get(kind, []):
            name = re.sub(pattern, replacement, name)
        shape = value.mT.shape if kind in SAVED_TRANSPOSED and ".experts." in name else value.shape
        tensors.append(Tensor(name, "F32" if name.endswith("e_score_correction_bias") else dtype, tuple(shape)))
    return tensors + draft_layer(tensors, config, dtype)
