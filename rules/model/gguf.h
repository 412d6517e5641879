/* A GGUF model's metadata, as a config. */
#ifndef LL_RULES_MODEL_GGUF_H
#define LL_RULES_MODEL_GGUF_H

#include "rules/model/census.h"

/*
 * The sizes get the names that config.json has for them. The architecture is the `model_type`, and `architecture`
 * stays NULL: "llama" names no class of Transformers, so no law or registry of vLLM's may answer for it.
 */
ll_status ll_gguf_config(ll_config *out, ll_arena *arena, ll_span metadata, const ll_layout *layout);
/* `key` follows the architecture's name, as "attention.key_length" does. NULL if it is absent. */
const json_t *ll_gguf_value(const ll_config *config, const char *key);
/* A figure that is given once for all layers, or in a list with one for each. */
ll_maybe ll_gguf_count(const ll_config *config, const char *key, uint64_t layer);

/* The layer's tensor "blk.LAYER.NAME", or NULL. */
const ll_tensor_group *ll_gguf_tensor(const ll_layout *layout, uint64_t layer, const char *name);
/* Why the files are no model that could be served, as "holds no tensors"; or NULL. */
const char *ll_gguf_why_no_model(const ll_config *config, const ll_layout *layout);
/* GGUF has no quantization config: each tensor has its type. So the method is LL_METHOD_NONE. */
ll_quant ll_gguf_quant(const ll_census *census);

#endif
