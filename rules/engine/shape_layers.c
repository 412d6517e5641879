/* The many ways in which a config says what each layer is. */
#include "rules/engine/law_table.h"
#include "rules/engine/shape.h"

#include <stdlib.h>
#include <string.h>

static const char *const MIXER_NAMES[] = {
    [LL_MIXER_NONE] = "none",
    [LL_MIXER_FULL] = "full",
    [LL_MIXER_SLIDING] = "sliding",
    [LL_MIXER_CHUNKED] = "chunked",
    [LL_MIXER_MLA] = "latent",
    [LL_MIXER_MAMBA1] = "mamba1",
    [LL_MIXER_MAMBA2] = "mamba2",
    [LL_MIXER_DELTA_NET] = "delta-net",
    [LL_MIXER_SHORT_CONV] = "short-conv",
    [LL_MIXER_COMPRESSED] = "compressed",
};

enum {
    INDEXED_COMPRESSION = 4
};

typedef struct {
    ll_shape *shape;
    ll_profile profile;
    ll_mixer own; /* the family's particular mixer */
    ll_law words;
    const json_t *listed; /* an array of words, or a string of letters */
} reader;

static ll_mixer mixer_named(const char *name)
{
    for (size_t i = 0; i < LL_COUNT(MIXER_NAMES); i++)
        if (ll_equal(MIXER_NAMES[i], name))
            return (ll_mixer)i;
    return LL_MIXER_UNKNOWN;
}

static const json_t *member(const reader *r, const char *key)
{
    return json_object_get(r->shape->text, key);
}

static size_t length_of(const json_t *listed)
{
    return json_is_string(listed) ? json_string_length(listed) : json_array_size(listed);
}

static const json_t *listed_layers(const reader *r)
{
    static const char *const keys[] = {"hybrid_override_pattern", "layers_block_type", "layer_types"};
    for (size_t i = 0; i < LL_COUNT(keys); i++)
        if (length_of(member(r, keys[i])))
            return member(r, keys[i]);
    return NULL;
}

static ll_mixer listed_mixer(const reader *r, size_t index)
{
    if (index >= length_of(r->listed))
        return LL_MIXER_UNKNOWN;
    char letter[2] = {0};
    if (json_is_string(r->listed))
        letter[0] = json_string_value(r->listed)[index];
    const char *meaning = ll_law_get(r->words, *letter ? letter : json_string_value(json_array_get(r->listed, index)));
    if (ll_equal(meaning, "own"))
        return ll_mixer_recurs(r->own) ? r->own : LL_MIXER_UNKNOWN;
    return mixer_named(meaning);
}

static ll_mixer periodic_mixer(const reader *r, size_t index)
{
    const ll_shape *shape = r->shape;
    const json_t *has_rope = json_array_get(member(r, "no_rope_layers"), index);
    if (r->own == LL_MIXER_CHUNKED && has_rope)
        return ll_config_is_on(has_rope) ? LL_MIXER_CHUNKED : LL_MIXER_FULL;

    const json_t *windowed = json_array_get(member(r, "hybrid_layer_pattern"), index);
    if (windowed)
        return ll_config_is_on(windowed) ? LL_MIXER_SLIDING : LL_MIXER_FULL;
    /* Kimi counts its layers from 1. */
    const json_t *recurrent = json_object_get(member(r, "linear_attn_config"), "kda_layers");
    if (recurrent && r->own == LL_MIXER_DELTA_NET)
        return ll_config_lists(recurrent, index + 1) ? r->own : LL_MIXER_FULL;

    ll_law periods = ll_profile_law(r->profile, LL_LAW_SHAPE_FULL_PERIOD);
    if (!ll_law_has(periods, shape->text_model_type)) {
        if (ll_mixer_recurs(r->own))
            return LL_MIXER_UNKNOWN;
        return shape->window && r->own != LL_MIXER_MLA ? LL_MIXER_SLIDING : LL_MIXER_FULL;
    }
    static const char *const keys[] = {"_sliding_window_pattern", "sliding_window_pattern", "full_attention_interval",
                                       "no_rope_layer_interval"};
    uint64_t period = ll_law_get_number(periods, shape->text_model_type);
    for (size_t i = 0; i < LL_COUNT(keys); i++)
        if (member(r, keys[i]))
            period = ll_shape_count(shape, keys[i], period);
    return period && (index + 1) % period == 0 ? LL_MIXER_FULL : r->own;
}

static void take_count(uint64_t *out, const json_t *object, const char *key)
{
    uint64_t value = ll_config_number(json_object_get(object, key)).value;
    if (value)
        *out = value;
}

/* Gemma 4's full layers have larger and fewer heads. Newer configs list such differences layer by layer. */
static void apply_layer_sizes(const reader *r, ll_layer_shape *layer, size_t index)
{
    const ll_shape *shape = r->shape;
    json_t *differences = json_object_get(shape->text, "per_layer_config");
    uint64_t global =
        ll_law_get_number(ll_profile_law(r->profile, LL_LAW_SHAPE_GLOBAL_HEAD_SIZE), shape->text_model_type);
    if (global && layer->mixer == LL_MIXER_FULL && !json_is_object(differences)) {
        layer->head_size = ll_shape_count(shape, "global_head_dim", global);
        if (ll_shape_flag(shape, "attention_k_eq_v", false))
            take_count(&layer->kv_heads, shape->text, "num_global_key_value_heads");
    }
    const char *number = NULL;
    json_t *own = NULL;
    json_object_foreach (differences, number, own) {
        if (strtoull(number, NULL, 10) != index)
            continue;
        take_count(&layer->head_size, own, "head_dim");
        take_count(&layer->kv_heads, own, "num_key_value_heads");
    }
}

/* MiMo-V2's window layers have sizes of their own, and its values are narrower than its keys. */
static void apply_window_sizes(const reader *r, ll_layer_shape *layer)
{
    if (!member(r, "swa_num_key_value_heads"))
        return;
    bool sliding = layer->mixer == LL_MIXER_SLIDING;
    take_count(&layer->value_size, r->shape->text, sliding ? "swa_v_head_dim" : "v_head_dim");
    if (sliding) {
        take_count(&layer->kv_heads, r->shape->text, "swa_num_key_value_heads");
        take_count(&layer->head_size, r->shape->text, "swa_head_dim");
    }
}

static bool chooses_blocks(const reader *r, size_t index)
{
    const json_t *flags = json_object_get(member(r, "sparse_attention_config"), "sparse_attention_freq");
    if (r->listed)
        return ll_equal(json_string_value(json_array_get(r->listed, index)), "minimax_m3_sparse");
    return ll_config_is_on(json_array_get(flags, index));
}

/* A searched architecture (Nemotron NAS) drops some layers' attention and regroups the heads of the rest. */
static void apply_block_config(const reader *r, ll_layer_shape *layer, size_t index)
{
    const json_t *attention = json_object_get(json_array_get(member(r, "block_configs"), index), "attention");
    uint64_t group = 0;
    take_count(&group, attention, "n_heads_in_group");
    if (json_is_true(json_object_get(attention, "no_op")) ||
        json_is_true(json_object_get(attention, "replace_with_linear")))
        *layer = (ll_layer_shape){.mixer = LL_MIXER_NONE};
    else if (group)
        layer->kv_heads = r->shape->heads / group;
}

static bool chooses_top_k(const reader *r, size_t index)
{
    const char *listed = json_string_value(json_array_get(member(r, "indexer_types"), index));
    if (listed)
        return !ll_equal(listed, "shared");
    const json_t *pattern = member(r, "index_topk_pattern");
    if (json_is_string(pattern))
        return index >= json_string_length(pattern) || json_string_value(pattern)[index] != 'S';
    if (json_is_array(pattern))
        return !ll_equal(json_string_value(json_array_get(pattern, index)), "S");
    uint64_t period = ll_max(1, ll_shape_count(r->shape, "index_topk_freq", 1));
    uint64_t offset = ll_shape_count(r->shape, "index_skip_topk_offset", 2);
    return index + 1 <= offset || (index + 1 - offset) % period == 0;
}

/* DeepSeek V4 lists each layer's ratio, or its type and each type's ratio. The least compressed ones have indexers. */
static ll_layer_shape compressed_layer(const reader *r, size_t index)
{
    const json_t *ratio = json_array_get(member(r, "compress_ratios"), index);
    const char *type = json_string_value(json_array_get(r->listed, index));
    if (!ratio && !(type && member(r, "compress_rates")))
        return (ll_layer_shape){.mixer = LL_MIXER_UNKNOWN};
    uint64_t tokens = ll_config_number(ratio ? ratio : json_object_get(member(r, "compress_rates"), type)).value;
    return (ll_layer_shape){.mixer = LL_MIXER_COMPRESSED,
                            .kv_heads = 1,
                            .head_size = r->shape->head_size,
                            .window = ll_max(1, r->shape->window),
                            .compression = tokens > 1 ? tokens : 0,
                            .has_indexer = tokens == INDEXED_COMPRESSION};
}

static ll_layer_shape read_layer(const reader *r, size_t index)
{
    const ll_shape *shape = r->shape;
    if (r->own == LL_MIXER_COMPRESSED)
        return compressed_layer(r, index);
    ll_layer_shape layer = {.mixer = r->listed ? listed_mixer(r, index) : periodic_mixer(r, index)};
    if (!ll_mixer_attends(layer.mixer))
        return layer;
    layer.kv_heads = shape->kv_heads;
    layer.head_size = shape->head_size;
    apply_layer_sizes(r, &layer, index);
    apply_window_sizes(r, &layer);
    if (layer.mixer == LL_MIXER_SLIDING)
        layer.window = shape->window;
    if (layer.mixer == LL_MIXER_CHUNKED)
        layer.window = ll_shape_count(shape, "attention_chunk_size", 0);
    if (!layer.window)
        layer.mixer = shape->mla.kv_rank ? LL_MIXER_MLA : LL_MIXER_FULL;
    layer.has_indexer = layer.mixer == LL_MIXER_MLA ? shape->indexer.topk && chooses_top_k(r, index)
                                                    : shape->indexer.block && chooses_blocks(r, index);
    layer.shares_cache = shape->layer_count - index <= ll_shape_count(shape, "num_kv_shared_layers", 0);
    apply_block_config(r, &layer, index);
    return layer;
}

static bool is_whole(const ll_shape *shape, const ll_layer_shape *layer)
{
    switch (layer->mixer) {
    case LL_MIXER_NONE:
        return true;
    case LL_MIXER_UNKNOWN:
        return false;
    case LL_MIXER_SHORT_CONV:
        return shape->mamba.kernel && shape->hidden;
    case LL_MIXER_MAMBA1:
    case LL_MIXER_MAMBA2:
        return shape->mamba.kernel && shape->mamba.inner;
    case LL_MIXER_DELTA_NET:
        return shape->delta.kernel && shape->delta.value_heads && shape->delta.value_size && shape->delta.key_size;
    default:
        return layer->kv_heads && layer->head_size;
    }
}

ll_status ll_shape__read_layers(ll_shape *shape, ll_arena *arena, ll_profile profile)
{
    reader r = {.shape = shape, .profile = profile, .words = ll_profile_law(profile, LL_LAW_SHAPE_LAYER_WORDS)};
    r.own = mixer_named(ll_law_get(ll_profile_law(profile, LL_LAW_SHAPE_FAMILIES), shape->text_model_type));
    r.listed = listed_layers(&r);

    uint64_t count = ll_shape_count(shape, "num_hidden_layers", ll_shape_count(shape, "n_layer", 0));
    if (r.listed && !json_is_number(member(&r, "num_hidden_layers")))
        count = length_of(r.listed);
    count = ll_min(count, LL_MOST_LAYERS); /* the config's reader has refused more */
    shape->layers = ll_arena_alloc(arena, count + 1, sizeof *shape->layers);
    if (!shape->layers)
        return ll_fail_memory();
    shape->layer_count = count;
    shape->understood = r.own != LL_MIXER_UNKNOWN && count > 0 && ll_shape_flag(shape, "is_causal", true);
    for (size_t i = 0; i < count; i++) {
        shape->layers[i] = read_layer(&r, i);
        shape->understood &= is_whole(shape, &shape->layers[i]);
    }
    return LL_OK;
}

ll_state_size ll_state_size_of(bool *undefined, const ll_shape *shape, ll_mixer mixer, uint64_t ways)
{
    if (mixer == LL_MIXER_DELTA_NET) {
        uint64_t values = ll_mul(undefined, shape->delta.value_heads, shape->delta.value_size);
        uint64_t keys = ll_mul(undefined, 2 * shape->delta.key_heads, shape->delta.key_size);
        return (ll_state_size){ll_div_up(undefined, ll_add(undefined, keys, values), ways), shape->delta.kernel - 1,
                               ll_mul(undefined, ll_div_up(undefined, values, ways), shape->delta.key_size)};
    }
    if (mixer == LL_MIXER_SHORT_CONV)
        return (ll_state_size){ll_div_up(undefined, shape->hidden, ways), shape->mamba.kernel - 1, 0};
    uint64_t inner = ll_div_up(undefined, shape->mamba.inner, ways);
    uint64_t groups = mixer == LL_MIXER_MAMBA2 ? ll_div_up(undefined, shape->mamba.groups, ways) : 0;
    return (ll_state_size){ll_add(undefined, inner, ll_mul(undefined, 2 * groups, shape->mamba.state)),
                           shape->mamba.kernel - 1, ll_mul(undefined, inner, shape->mamba.state)};
}
