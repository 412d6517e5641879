#include "cli/load/first_layers.h"

#include "base/text.h"
#include "rules/model/experts.h"

#include <inttypes.h>
#include <string.h>

static bool is_quantized(ll_arena *arena, const ll_quant *quant, uint64_t layer)
{
    return !ll_quant_ignores(quant, ll_format(arena, "model.layers.%" PRIu64 ".mlp.experts.0.up_proj", layer));
}

/* Where the first experts are left unquantized, they would not reach the kernel that the others need. */
static uint64_t through_first_experts(ll_arena *arena, const ll_config *config, const ll_quant *quant, uint64_t layers)
{
    const json_t *kinds = ll_config_value(config, "mlp_layer_types");
    uint64_t plain = 0;
    for (uint64_t layer = 0; layer < layers; layer++) {
        if (!ll_layer_has_experts(config, layer) || ll_equal(json_string_value(json_array_get(kinds, layer)), "dense"))
            continue;
        if (is_quantized(arena, quant, layer))
            return layer + 1;
        plain = plain ? plain : layer + 1;
    }
    return plain;
}

/* A hybrid model does not start without a layer that attends. */
static uint64_t through_first_attention(const ll_config *config)
{
    const json_t *kinds = ll_config_value(config, "layer_types layers_block_type");
    const char *pattern = ll_config_text(config, "hybrid_override_pattern");
    if (pattern && strchr(pattern, '*'))
        return strcspn(pattern, "*") + 1;
    for (size_t layer = 0; layer < json_array_size(kinds); layer++) {
        const char *kind = json_string_value(json_array_get(kinds, layer));
        if (kind && strstr(kind, "attention") && !strstr(kind, "linear"))
            return layer + 1;
    }
    const json_t *numbered = json_object_get(ll_config_value(config, "linear_attn_config"), "full_attn_layers");
    return ll_or(ll_config_count(config, "full_attention_interval"),
                 (uint64_t)json_integer_value(json_array_get(numbered, 0)));
}

/* A new value for an entry that counts the layers or has an item for each; else NULL. */
static json_t *shortened(ll_arena *arena, const char *key, const json_t *value, const ll_config *config, uint64_t kept)
{
    uint64_t layers = ll_config_layers(config).value;
    size_t length = json_is_string(value) ? json_string_length(value) : json_array_size(value);
    if (ll_matches_any(arena, key, "num_hidden_layers n_layer num_layers n_layers"))
        return ll_json_integer(kept);
    if ((length != layers && length != layers + ll_config_draft_layers(config)) ||
        ll_matches_any(arena, key, "*token* architectures"))
        return NULL;
    if (json_is_string(value))
        return ll_ends_with(key, "_pattern") ? json_stringn(json_string_value(value), kept) : NULL;
    json_t *first = json_array();
    for (size_t i = 0; i < kept; i++)
        first = ll_json_push(first, json_incref(json_array_get(value, i)));
    return first;
}

/* The object of the overrides that stands for the language model's part of the config. */
static json_t *text_part(json_t *overrides, const ll_config *config)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (config->root, key, value) {
        if (value != config->text)
            continue;
        if (!json_is_object(json_object_get(overrides, key)))
            json_object_set_new(overrides, key, json_object());
        return json_object_get(overrides, key);
    }
    return overrides;
}

ll_status ll_first_layers_choose(ll_first_layers *out, ll_arena *arena, const ll_config *config, const json_t *given)
{
    ll_experts experts;
    ll_quant quant = ll_quant_read(arena, config);
    uint64_t layers = ll_config_layers(config).value;
    LL_TRY(ll_experts_of_config(&experts, config, &quant, (ll_maybe){0}));
    uint64_t needed = experts.count ? through_first_experts(arena, config, &quant, layers) : 0;
    if (!needed)
        return ll_fail(LL_EINVALID, "it has no routed experts, so there is no expert kernel to try");
    out->count = ll_min(ll_max(needed, through_first_attention(config)), layers);
    LL_TRY(ll_json_keep(&out->overrides, arena, given ? json_deep_copy(given) : json_object()));
    json_t *part = text_part(out->overrides, config), *value = NULL;
    const char *key = NULL;
    json_object_foreach (config->text, key, value) {
        json_t *cut = shortened(arena, key, value, config, out->count);
        if (cut && json_object_set_new(part, key, cut) != 0)
            return ll_fail_memory();
    }
    return LL_OK;
}
