#include "rules/model/config.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

/* Above any real size or length, and exact in a double. */
static const double LARGEST_COUNT = 0x1p53;

static json_t *first_of(const json_t *object, const char *keys)
{
    for (size_t length = 0; *keys; keys += length + (keys[length] == ' ')) {
        length = strcspn(keys, " ");
        json_t *value = json_object_getn(object, keys, length);
        if (value && !json_is_null(value))
            return value;
    }
    return NULL;
}

static json_t *object_at(const json_t *object, const char *keys)
{
    json_t *value = first_of(object, keys);
    return json_is_object(value) ? value : NULL;
}

static ll_status parse_object(json_t **out, ll_arena *arena, ll_span text)
{
    LL_TRY(text.size ? ll_json_parse_python(out, arena, text) : ll_json_keep(out, arena, json_object()));
    return json_is_object(*out) ? LL_OK : ll_fail(LL_EINVALID, "not a JSON object");
}

/* Transformers has two names for the rope settings. The stored ones move to the name that is being overridden. */
static ll_status follow_alias(json_t *config, const char *key)
{
    const char *alias = ll_equal(key, "rope_parameters") ? "rope_scaling" : "rope_parameters";
    json_t *stored = object_at(config, alias);
    if (!stored || !(ll_equal(key, "rope_parameters") || ll_equal(key, "rope_scaling")))
        return LL_OK;
    return json_object_set(config, key, stored) || json_object_del(config, alias) ? ll_fail_memory() : LL_OK;
}

/* As vLLM does it: a nested model's config is updated key by key at any depth, and other values are replaced whole. */
static ll_status override(json_t *config, json_t *overrides, bool within_model)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (overrides, key, value) {
        LL_TRY(follow_alias(config, key));
        bool merges = within_model || (ll_ends_with(key, "_config") && !ll_equal(key, "quantization_config"));
        json_t *nested = merges ? object_at(config, key) : NULL;
        if (nested && json_is_object(value))
            LL_TRY(override(nested, value, true));
        else if (json_object_set_new(config, key, json_deep_copy(value)) != 0)
            return ll_fail_memory();
    }
    return LL_OK;
}

static bool is_numeral(const char *text)
{
    return text && isdigit((unsigned char)*text) && !text[strspn(text, "0123456789.")];
}

/* A size in quotes would read as absent, and a default would silently take its place. */
static ll_status check_numbers(ll_arena *arena, json_t *config)
{
    static const char read[] =
        "num_*_layers num_layers *_heads *_experts *_experts_per_tok *max_position_embeddings hidden_size vocab_size "
        "*intermediate_size *state_size *head_dim *_lora_rank sliding_window first_k_dense_replace factor";
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (config, key, value) {
        const char *text = json_string_value(value);
        if (is_numeral(text) && ll_matches_any(arena, key, read))
            return ll_fail(LL_EINVALID, "the config has %s as the text \"%s\"; write it without quotes", key, text);
    }
    return LL_OK;
}

static ll_status check_limit(ll_arena *arena, uint64_t count, uint64_t most, const char *what)
{
    if (count <= most)
        return LL_OK;
    return ll_fail(LL_EINVALID, "config.json has %s %s, and the limit is %s; correct the file, or use --hf-overrides",
                   ll_count_text(arena, count), what, ll_count_text(arena, most));
}

static ll_status check_counts(ll_arena *arena, const ll_config *config)
{
    /* Those that give the count of layers, or are searched once for each. */
    static const char *const lists[] = {"layer_types", "layers_block_type", "hybrid_override_pattern",
                                        "moe_layers",  "mlp_only_layers",   "per_layer_config"};
    LL_TRY(check_limit(arena, ll_config_layers(config).value, LL_MOST_LAYERS, "layers"));
    LL_TRY(check_limit(arena, ll_config_draft_layers(config), LL_MOST_LAYERS, "draft layers"));
    for (size_t i = 0; i < LL_COUNT(lists); i++) {
        const json_t *list = ll_config_value(config, lists[i]);
        LL_TRY(check_limit(arena, json_array_size(list) + json_object_size(list) + json_string_length(list),
                           LL_MOST_LAYERS, ll_format(arena, "entries in %s", lists[i])));
    }
    return check_limit(arena, ll_config_experts(config), LL_MOST_LAYER_EXPERTS, "experts in a layer");
}

static ll_status find_quantization(ll_config *config, ll_arena *arena, ll_span side_file)
{
    config->quantization = object_at(config->root, "quantization_config");
    if (!config->quantization)
        config->quantization = object_at(config->text, "quantization_config");
    if (!config->quantization)
        config->quantization = object_at(config->root, "compression_config");
    if (!config->quantization && side_file.size)
        LL_TRY(parse_object(&config->quantization, arena, side_file));
    return config->quantization ? ll_exemptions_read(&config->exempt, arena, ll_config_quant_settings(config)) : LL_OK;
}

ll_status ll_config_parse(ll_config *out, ll_arena *arena, ll_span config, ll_span side_file, json_t *overrides)
{
    *out = (ll_config){0};
    LL_TRY_IN(parse_object(&out->root, arena, config), "config.json");
    LL_TRY(override(out->root, overrides, false));
    out->text = object_at(out->root, "text_config llm_config language_config");
    if (!out->text)
        out->text = out->root;
    LL_TRY(check_numbers(arena, out->root));
    LL_TRY(check_numbers(arena, out->text));
    LL_TRY(check_numbers(arena, object_at(out->text, "rope_scaling rope_parameters")));
    LL_TRY(check_counts(arena, out));
    out->architecture = json_string_value(json_array_get(first_of(out->root, "architectures"), 0));
    out->model_type = json_string_value(first_of(out->root, "model_type"));
    LL_TRY_IN(find_quantization(out, arena, side_file), "the quantization config");
    return LL_OK;
}

const json_t *ll_config_quant_settings(const ll_config *config)
{
    const json_t *nested = object_at(config->quantization, "quantization");
    return nested ? nested : config->quantization;
}

ll_maybe ll_config_number(const json_t *value)
{
    double number = json_is_number(value) ? json_number_value(value) : -1;
    return number < 0 ? (ll_maybe){0} : ll_some((uint64_t)(number < LARGEST_COUNT ? number : LARGEST_COUNT));
}

bool ll_config_is_on(const json_t *value)
{
    return json_is_true(value) || ll_config_number(value).value;
}

bool ll_config_lists(const json_t *list, uint64_t number)
{
    for (size_t i = 0; i < ll_min(json_array_size(list), LL_MOST_LAYERS); i++)
        if (ll_or(ll_config_number(json_array_get(list, i)), UINT64_MAX) == number)
            return true;
    return false;
}

const json_t *ll_config_value(const ll_config *config, const char *keys)
{
    const json_t *value = first_of(config->text, keys);
    return value ? value : first_of(config->root, keys);
}

ll_maybe ll_config_count(const ll_config *config, const char *keys)
{
    return ll_config_number(ll_config_value(config, keys));
}

const char *ll_config_text(const ll_config *config, const char *keys)
{
    return json_string_value(ll_config_value(config, keys));
}

ll_maybe ll_config_layers(const ll_config *config)
{
    ll_maybe layers = ll_config_count(config, "num_hidden_layers n_layer num_layers n_layers");
    size_t listed = json_array_size(ll_config_value(config, "layers_block_type"));
    return layers.known || !listed ? layers : ll_some(listed);
}

uint64_t ll_config_experts(const ll_config *config)
{
    return ll_or(ll_config_count(config, "n_routed_experts num_local_experts num_experts moe_num_experts"), 0);
}

uint64_t ll_config_draft_layers(const ll_config *config)
{
    return ll_or(ll_config_count(config, "num_nextn_predict_layers num_mtp_modules mtp_num_hidden_layers"), 0);
}
