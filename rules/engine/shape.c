#include "rules/engine/shape.h"

#include "rules/engine/law_table.h"

#include <stdlib.h>

#define FIRST_COUNT(shape, ...) first_count((shape), (const char *const[]){__VA_ARGS__, NULL})

double ll_shape_real(const ll_shape *shape, const char *key, double otherwise)
{
    const json_t *value = json_object_get(shape->text, key);
    if (value)
        return json_is_number(value) ? json_number_value(value) : otherwise;
    const char *assumed = ll_law_get(shape->defaults, key);
    return assumed ? strtod(assumed, NULL) : otherwise;
}

uint64_t ll_shape_count(const ll_shape *shape, const char *key, uint64_t otherwise)
{
    const json_t *value = json_object_get(shape->text, key);
    if (value)
        return ll_or(ll_config_number(value), otherwise);
    const char *assumed = ll_law_get(shape->defaults, key);
    return assumed && *assumed != '-' ? strtoull(assumed, NULL, 10) : otherwise;
}

bool ll_shape_flag(const ll_shape *shape, const char *key, bool otherwise)
{
    const json_t *value = json_object_get(shape->text, key);
    return json_is_boolean(value) ? json_is_true(value) : ll_shape_count(shape, key, otherwise) != 0;
}

const char *ll_shape_text(const ll_shape *shape, const char *key)
{
    return json_string_value(json_object_get(shape->text, key));
}

/* A key that the config spells out beats the class's default for one of its aliases. */
static uint64_t first_count(const ll_shape *shape, const char *const *keys)
{
    for (int pass = 0; pass < 2; pass++) {
        for (const char *const *key = keys; *key; key++) {
            uint64_t count = pass || json_object_get(shape->text, *key) ? ll_shape_count(shape, *key, 0) : 0;
            if (count)
                return count;
        }
    }
    return 0;
}

static const char *string_or(const json_t *object, const char *key, const char *otherwise)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : otherwise;
}

static const char *config_dtype(const json_t *config, const json_t *text)
{
    const json_t *places[] = {config, text, json_object_get(config, "vision_config")};
    const char *dtype = NULL;
    for (size_t i = 0; i < LL_COUNT(places) && !dtype; i++)
        dtype = string_or(places[i], "dtype", string_or(places[i], "torch_dtype", NULL));
    return dtype;
}

static void read_identity(ll_shape *shape, ll_arena *arena, ll_profile profile, const ll_config *config)
{
    shape->architecture = config->architecture ? config->architecture : "";
    shape->model_type = config->model_type ? config->model_type : "";
    shape->text = config->text;
    shape->text_model_type = string_or(shape->text, "model_type", shape->model_type);
    const char *implied = ll_law_get(ll_profile_law(profile, LL_LAW_SHAPE_TEXT_TYPES), shape->text_model_type);
    if (implied)
        shape->text_model_type = implied;
    shape->defaults = ll_profile_law_in_group(arena, profile, LL_LAW_CLASS, shape->text_model_type);
    shape->dtype = config_dtype(config->root, config->text);

    /* Nested configs disagree on which level ties the head. Either saying so is the reading with fewer bytes. */
    const json_t *outer = json_object_get(config->root, "tie_word_embeddings");
    bool inner_silent = !json_object_get(shape->text, "tie_word_embeddings");
    shape->tied = json_is_true(outer) ||
                  (!(inner_silent && json_is_false(outer)) && ll_shape_flag(shape, "tie_word_embeddings", false));
}

static void read_attention(ll_shape *shape)
{
    shape->heads = FIRST_COUNT(shape, "num_attention_heads", "n_head");
    shape->kv_heads = FIRST_COUNT(shape, "n_head_kv", "num_kv_heads", "num_key_value_heads", "multi_query_group_num",
                                  "num_attention_groups");
    if (ll_shape_flag(shape, "multi_query", false) && !ll_shape_flag(shape, "new_decoder_architecture", false))
        shape->kv_heads = 1;
    if (!shape->kv_heads)
        shape->kv_heads = shape->heads;
    shape->head_size = FIRST_COUNT(shape, "head_dim", "attention_head_dim", "hidden_size_per_head");
    if (!shape->head_size && shape->heads)
        shape->head_size = shape->hidden / shape->heads;
    if (ll_shape_flag(shape, "use_sliding_window", true))
        shape->window = ll_shape_count(shape, "sliding_window", 0);

    shape->mla.kv_rank = ll_shape_count(shape, "kv_lora_rank", 0);
    if (!shape->mla.kv_rank)
        return;
    shape->mla.nope = ll_shape_count(shape, "qk_nope_head_dim", 0);
    shape->mla.rope = ll_shape_count(shape, "qk_rope_head_dim", 0);
    shape->mla.value = ll_shape_count(shape, "v_head_dim", shape->head_size);
    shape->head_size = shape->mla.nope + shape->mla.rope;
    shape->kv_heads = shape->heads;
    shape->indexer.topk = ll_shape_count(shape, "index_topk", 0);
    shape->indexer.head_size = ll_shape_count(shape, "index_head_dim", 0);
}

static uint64_t nested_count(const ll_shape *shape, const char *object, const char *key, uint64_t otherwise)
{
    return ll_or(ll_config_number(json_object_get(json_object_get(shape->text, object), key)), otherwise);
}

static void read_block_index(ll_shape *shape)
{
    const char *legacy = "sparse_attention_config";
    shape->indexer.block =
        nested_count(shape, legacy, "sparse_block_size", ll_shape_count(shape, "index_block_size", 0));
    if (shape->indexer.block)
        shape->indexer.head_size =
            nested_count(shape, legacy, "sparse_index_dim", ll_shape_count(shape, "index_head_dim", 0));
}

static ll_status read_recurrence(ll_shape *shape)
{
    bool undefined = false;
    shape->mamba.state = FIRST_COUNT(shape, "ssm_state_size", "mamba_d_state", "state_size");
    shape->mamba.kernel = FIRST_COUNT(shape, "conv_kernel", "mamba_d_conv", "conv_L_cache");
    if (shape->mamba.state) {
        shape->mamba.heads = FIRST_COUNT(shape, "mamba_num_heads", "mamba_n_heads", "num_heads");
        shape->mamba.head_size = FIRST_COUNT(shape, "mamba_head_dim", "mamba_d_head");
        shape->mamba.groups = FIRST_COUNT(shape, "n_groups", "mamba_n_groups", "mamba_num_groups");
        shape->mamba.inner = shape->mamba.heads && shape->mamba.head_size
                                 ? ll_mul(&undefined, shape->mamba.heads, shape->mamba.head_size)
                                 : ll_mul(&undefined, FIRST_COUNT(shape, "mamba_expand", "expand"), shape->hidden);
        if (shape->mamba.heads)
            shape->mamba.head_size = shape->mamba.inner / shape->mamba.heads;
    }
    const char *kimi = "linear_attn_config";
    uint64_t heads = nested_count(shape, kimi, "num_heads", 0), size = nested_count(shape, kimi, "head_dim", 0);
    shape->delta.key_heads = ll_shape_count(shape, "linear_num_key_heads", heads);
    shape->delta.value_heads = ll_shape_count(shape, "linear_num_value_heads", heads);
    shape->delta.key_size = ll_shape_count(shape, "linear_key_head_dim", size);
    shape->delta.value_size = ll_shape_count(shape, "linear_value_head_dim", size);
    shape->delta.kernel =
        nested_count(shape, kimi, "short_conv_kernel_size", ll_shape_count(shape, "linear_conv_kernel_dim", 0));
    return ll_bytes_status(undefined, "the config's recurrent state");
}

static void add_rope(ll_shape *shape, const json_t *parameters)
{
    if (shape->rope_count == LL_MOST_ROPES)
        return;
    const char *type = string_or(parameters, "rope_type", string_or(parameters, "type", "default"));
    const json_t *original = json_object_get(parameters, "original_max_position_embeddings");
    shape->rope[shape->rope_count++] = (ll_rope_shape){
        .type = ll_equal(type, "su")      ? "longrope"
                : ll_equal(type, "mrope") ? "default"
                                          : type,
        .factor = json_number_value(json_object_get(parameters, "factor")),
        .original_positions =
            ll_or(ll_config_number(original), ll_shape_count(shape, "original_max_position_embeddings", 0)),
        .multimodal = json_object_get(parameters, "mrope_section") != NULL,
    };
}

void ll_shape_set_ropes(ll_shape *shape, json_t *parameters)
{
    shape->rope_count = 0;
    const char *layer_type = NULL;
    json_t *nested = NULL;
    json_object_foreach (parameters, layer_type, nested)
        if (json_is_object(nested))
            add_rope(shape, nested);
    if (shape->rope_count == 0)
        add_rope(shape, parameters);
}

ll_status ll_shape_read(ll_shape *out, ll_arena *arena, const ll_profiles *profiles, const ll_config *config)
{
    ll_profile profile = ll_profiles_newest(profiles);
    *out = (ll_shape){0};
    read_identity(out, arena, profile, config);
    out->hidden = FIRST_COUNT(out, "hidden_size", "n_embd", "d_model");
    out->vocabulary = ll_shape_count(out, "vocab_size", 0);
    out->experts = FIRST_COUNT(out, "num_experts", "moe_num_experts", "n_routed_experts", "num_local_experts");
    out->max_positions = FIRST_COUNT(out, "max_position_embeddings", "n_positions");
    read_attention(out);
    read_block_index(out);
    json_t *legacy_rope = json_object_get(config->text, "rope_scaling");
    ll_shape_set_ropes(out,
                       json_is_object(legacy_rope) ? legacy_rope : json_object_get(config->text, "rope_parameters"));
    LL_TRY(read_recurrence(out));
    LL_TRY(ll_shape__read_layers(out, arena, profile));
    return ll_arena_status(arena);
}

bool ll_mixer_attends(ll_mixer mixer)
{
    return mixer >= LL_MIXER_FULL && mixer <= LL_MIXER_COMPRESSED;
}

bool ll_mixer_recurs(ll_mixer mixer)
{
    return mixer >= LL_MIXER_MAMBA1 && mixer <= LL_MIXER_SHORT_CONV;
}

bool ll_shape_has(const ll_shape *shape, ll_mixer mixer)
{
    for (size_t i = 0; i < shape->layer_count; i++)
        if (shape->layers[i].mixer == mixer)
            return true;
    return false;
}
