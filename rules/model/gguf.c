#include "rules/model/gguf.h"

#include "base/text.h"

#include <stdio.h>
#include <string.h>

#define LAYER "blk.#."

const json_t *ll_gguf_value(const ll_config *config, const char *key)
{
    char whole[512];
    if (!config->model_type || snprintf(whole, sizeof whole, "%s.%s", config->model_type, key) >= (int)sizeof whole)
        return NULL;
    return json_object_get(config->gguf, whole);
}

ll_maybe ll_gguf_count(const ll_config *config, const char *key, uint64_t layer)
{
    const json_t *value = ll_gguf_value(config, key);
    value = json_is_array(value) ? json_array_get(value, layer) : value;
    if (json_is_boolean(value))
        return ll_some(json_is_true(value));
    bool counts = json_is_integer(value) && json_integer_value(value) >= 0;
    return counts ? ll_some((uint64_t)json_integer_value(value)) : (ll_maybe){0};
}

/* A hybrid lists 0 for the layers that have no such part. */
static uint64_t largest(const ll_config *config, const char *key)
{
    uint64_t most = ll_gguf_count(config, key, 0).value;
    for (size_t layer = 1; layer < json_array_size(ll_gguf_value(config, key)); layer++)
        most = ll_max(most, ll_gguf_count(config, key, layer).value);
    return most;
}

static ll_status set(ll_config *config, const char *name, uint64_t value)
{
    return !value || json_object_set_new(config->root, name, ll_json_integer(value)) == 0 ? LL_OK : ll_fail_memory();
}

/* GGUF counts the draft layers among its blocks. Their own tensors say best where they begin. */
static ll_status set_layers(ll_config *config, const ll_layout *layout)
{
    uint64_t blocks = largest(config, "block_count"), first = UINT64_MAX;
    LL_EACH (group, layout->groups) {
        if (!ll_starts_with(group->pattern, LAYER "nextn."))
            continue;
        first = ll_min(first, group->runs.items[0].first);
        blocks = ll_max(blocks, group->runs.items[group->runs.count - 1].last + 1);
    }
    if (blocks > LL_MOST_LAYERS)
        return ll_fail(LL_EINVALID, "the GGUF model has more than the limit of %d layers", LL_MOST_LAYERS);
    if (first == UINT64_MAX)
        first = blocks - ll_min(largest(config, "nextn_predict_layers"), blocks);
    LL_TRY(set(config, "num_nextn_predict_layers", blocks - first));
    return set(config, "num_hidden_layers", first);
}

ll_status ll_gguf_config(ll_config *out, ll_arena *arena, ll_span metadata, const ll_layout *layout)
{
    static const char *const sizes[][2] = {
        {"max_position_embeddings", "context_length"},
        {"hidden_size", "embedding_length"},
        {"intermediate_size", "feed_forward_length"},
        {"vocab_size", "vocab_size"},
        {"num_attention_heads", "attention.head_count"},
        {"num_key_value_heads", "attention.head_count_kv"},
        {"num_experts", "expert_count"},
        {"num_experts_per_tok", "expert_used_count"},
        {"moe_intermediate_size", "expert_feed_forward_length"},
    };
    LL_TRY(ll_config_parse(out, arena, (ll_span){0}, (ll_span){0}, NULL));
    LL_TRY_IN(ll_json_parse(&out->gguf, arena, metadata.size ? metadata : ll_span_of("{}")), "the GGUF metadata");
    out->model_type = json_string_value(json_object_get(out->gguf, "general.architecture"));
    for (size_t i = 0; i < LL_COUNT(sizes); i++)
        LL_TRY(set(out, sizes[i][0], largest(out, sizes[i][1])));
    return set_layers(out, layout);
}

const ll_tensor_group *ll_gguf_tensor(const ll_layout *layout, uint64_t layer, const char *name)
{
    char pattern[128];
    const ll_tensor_group *groups = layout->groups.items;
    size_t at = 0;
    snprintf(pattern, sizeof pattern, LAYER "%s", name);
    for (size_t end = layout->groups.count; at < end;) {
        size_t middle = at + (end - at) / 2;
        if (strcmp(groups[middle].pattern, pattern) < 0)
            at = middle + 1;
        else
            end = middle;
    }
    for (; at < layout->groups.count && ll_equal(groups[at].pattern, pattern); at++)
        if (ll_tensor_group_count(&groups[at], layer, layer + 1))
            return &groups[at];
    return NULL;
}

const char *ll_gguf_why_no_model(const ll_config *config, const ll_layout *layout)
{
    const char *type = json_string_value(json_object_get(config->gguf, "general.type"));
    if (!layout->tensors)
        return "holds no tensors, only metadata such as a vocabulary";
    if (ll_equal(config->model_type, "clip"))
        return "is a projector, which is served beside its model with --mmproj";
    if (ll_equal(type, "adapter"))
        return "is an adapter, which is served beside its model with --lora";
    return ll_equal(type, "imatrix") ? "is an importance matrix, which only quantizing uses" : NULL;
}

ll_quant ll_gguf_quant(const ll_census *census)
{
    ll_quant quant = {0};
    LL_EACH (part, census->parts) {
        if (ll_dtype_block(part->group.dtype).elements == 1 && part->group.dtype != LL_F8_E4M3)
            continue;
        quant.scheme.format = LL_FORMAT_GGML;
        if (part->class == LL_CLASS_ROUTED_EXPERTS)
            quant.experts.format = LL_FORMAT_GGML;
    }
    return quant;
}
