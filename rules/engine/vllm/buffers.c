/*
 * Tables and buffers that a model makes while it loads. They count as its weights. The floor has those that no kernel
 * choice removes.
 */
#include "rules/engine/vllm/law_table.h"
#include "rules/engine/vllm/trial.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    HIP_LOADING_MIB = 128, /* an allowance */
    MROPE_POSITIONS = 4,   /* times the limit, for video */
    LORA_INDEX_BYTES = 56, /* that say which adapter a token uses */
    /* The sparse kernel's prefill workspace. */
    PREFILL_CONTEXTS = 5,
    LONG_PREFILL_CONTEXTS = 2,
    PREFILL_HEADS = 64,
    /* FlashKDA's, for one head. */
    DELTA_TILE_TOKENS = 16,
    DELTA_TILE_BYTES = 13824,
};

static uint64_t scaled(bool *undefined, uint64_t count, double factor)
{
    double product = (double)count * (factor > 0 ? factor : 1);
    bool fits = product < (double)LL_BYTES_MAX;
    *undefined |= !fits;
    return fits ? (uint64_t)product : 0;
}

static uint64_t rope_positions(bool *undefined, const ll_model *model, const ll_rope_shape *rope)
{
    uint64_t limit = model->shape->max_positions, original = rope->original_positions;
    /* A text-only class drops the multimodal sections that its config inherits. */
    if (rope->multimodal && model->family.towers.count) {
        uint64_t base = ll_equal(rope->type, "yarn") && original ? scaled(undefined, original, rope->factor) : limit;
        return ll_mul(undefined, base, ll_family_get(&model->family, "mrope-positions") ? 1 : MROPE_POSITIONS);
    }
    if (ll_ends_with(rope->type, "yarn"))
        return scaled(undefined, original ? original : limit, rope->factor);
    if (ll_equal(rope->type, "linear") || ll_equal(rope->type, "dynamic"))
        return scaled(undefined, limit, rope->factor);
    if (ll_equal(rope->type, "longrope"))
        return ll_add(undefined, limit, ll_shape_count(model->shape, "original_max_position_embeddings", original));
    return limit;
}

static uint64_t rope_width(bool *undefined, const ll_model *model, const ll_rope_shape *rope)
{
    const ll_shape *shape = model->shape;
    if (ll_equal(rope->type, "proportional"))
        return ll_shape_count(shape, "global_head_dim", shape->head_size);
    uint64_t given = ll_shape_count(shape, "qk_rope_head_dim", ll_shape_count(shape, "rotary_dim", 0));
    const json_t *parameters = json_object_get(model->subject.config->text, "rope_parameters");
    double part = json_number_value(json_object_get(parameters, "partial_rotary_factor"));
    if (given)
        return given;
    return scaled(undefined, shape->head_size, part > 0 ? part : ll_shape_real(shape, "partial_rotary_factor", 1));
}

static uint64_t table_elements(bool *undefined, const ll_model *model, const ll_rope_shape *rope)
{
    return ll_mul(undefined, rope_positions(undefined, model, rope), rope_width(undefined, model, rope));
}

static bool has_mixer(const ll_shape *shape, ll_layer_range layers, ll_mixer mixer)
{
    for (size_t i = layers.first; i < layers.end; i++)
        if (shape->layers[i].mixer == mixer)
            return true;
    return false;
}

/* Where there are chunked layers, the full ones use no rope. */
static bool rotates(const ll_shape *shape, ll_layer_range layers)
{
    if (ll_shape_has(shape, LL_MIXER_CHUNKED))
        return has_mixer(shape, layers, LL_MIXER_CHUNKED);
    for (size_t i = layers.first; i < layers.end; i++)
        if (ll_mixer_attends(shape->layers[i].mixer))
            return true;
    return false;
}

/* That of the first such layer in the range, or 0. Step lists for each layer how much of a head it rotates. */
static uint64_t table_of_mixer(bool *undefined, const ll_model *model, const ll_rope_shape *rope, ll_layer_range layers,
                               ll_mixer mixer)
{
    const json_t *parts = ll_config_value(model->subject.config, "partial_rotary_factors");
    for (size_t i = layers.first; i < layers.end; i++)
        if (model->shape->layers[i].mixer == mixer)
            return scaled(undefined, table_elements(undefined, model, rope),
                          json_number_value(json_array_get(parts, i)));
    return 0;
}

/* Sliding layers have an unscaled table, and full layers another. A config may give only the second. */
static void tables_by_layer_type(uint64_t *sliding, uint64_t *full, bool *undefined, const ll_model *model,
                                 ll_layer_range layers)
{
    static const ll_rope_shape unscaled = {.type = "default"};
    const ll_shape *shape = model->shape;
    const ll_rope_shape *scaled_rope = &unscaled;
    for (size_t i = 0; i < shape->rope_count && !ll_family_get(&model->family, "unscaled-rope"); i++)
        scaled_rope = ll_equal(shape->rope[i].type, unscaled.type) ? scaled_rope : &shape->rope[i];
    *sliding = table_of_mixer(undefined, model, &unscaled, layers, LL_MIXER_SLIDING);
    *full = table_of_mixer(undefined, model, scaled_rope, layers, LL_MIXER_FULL);
}

/* Layers that compress rotate with another base than those that do not. */
static uint64_t tables_by_compression(const ll_shape *shape, ll_layer_range layers)
{
    bool compressed = false, plain = false;
    for (size_t i = layers.first; i < layers.end; i++)
        *(shape->layers[i].compression ? &compressed : &plain) = true;
    return (uint64_t)compressed + plain;
}

/* Layers share one table for each distinct setting, and TP does not cut it. The floor has one, in the run dtype. */
static ll_rank_bytes rope_bytes(bool *undefined, const ll_model *model, uint64_t run_width, ll_layer_range layers)
{
    const ll_shape *shape = model->shape;
    const char *law = ll_family_get(&model->family, "rope");
    if (ll_equal(law, "none") ||
        (ll_equal(law, "if-configured") && !ll_equal(ll_shape_text(shape, "position_embedding_type"), "rope")) ||
        !rotates(shape, layers))
        return (ll_rank_bytes){0};
    if (ll_equal(law, "by-layer-type")) {
        uint64_t sliding = 0, full = 0;
        tables_by_layer_type(&sliding, &full, undefined, model, layers);
        return (ll_rank_bytes){ll_mul(undefined, ll_max(sliding, full), run_width),
                               ll_mul(undefined, ll_add(undefined, sliding, full), run_width)};
    }
    if (ll_equal(law, "by-compression")) {
        uint64_t table = table_elements(undefined, model, shape->rope);
        return (ll_rank_bytes){ll_mul(undefined, table, 2),
                               ll_mul(undefined, table, 4 * tables_by_compression(shape, layers))};
    }
    uint64_t elements = 0;
    for (size_t i = 0; i < shape->rope_count; i++)
        elements = ll_add(undefined, elements, table_elements(undefined, model, &shape->rope[i]));
    /* An indexer that rotates in the other style has a table of its own. */
    if (shape->indexer.topk && !ll_shape_flag(shape, "indexer_rope_interleave", false))
        elements = ll_mul(undefined, elements, 2);
    bool wide = ll_equal(law, "float32") || (ll_equal(law, "float32-if-scaled") && shape->rope[0].factor > 0);
    return (ll_rank_bytes){ll_mul(undefined, table_elements(undefined, model, shape->rope), wide ? 2 : run_width),
                           ll_mul(undefined, elements, wide ? 4 : run_width)};
}

/* The workspace of Hopper's sparse kernel, in bfloat16 elements. */
static uint64_t sparse_workspace(bool *undefined, const ll_shape *shape, const ll_deployment *deployment, ll_law law)
{
    if (deployment->capability != LL_HOPPER || (ll_law_has(law, "fp8-only") && !deployment->fp8_cache))
        return 0;
    uint64_t heads = shape->heads / deployment->split.tp, latent = shape->mla.kv_rank;
    uint64_t width = ll_add(undefined, latent, shape->mla.rope);
    uint64_t each_token = ll_law_has(law, "query") ? ll_mul(undefined, heads, width) : 0, prefill = 0;
    if (deployment->fp8_cache && ll_law_has(law, "prefill") && heads >= ll_law_get_number(law, "prefill-heads")) {
        uint64_t longest = ll_law_get_number(law, "long-context");
        uint64_t contexts = longest && deployment->context > longest ? LONG_PREFILL_CONTEXTS : PREFILL_CONTEXTS;
        prefill = ll_mul(undefined, ll_mul(undefined, deployment->context, contexts), width);
        uint64_t padded = ll_mul(undefined, ll_round_up(undefined, heads, PREFILL_HEADS), width + latent);
        if (ll_law_has(law, "prefill-queries"))
            each_token = ll_add(undefined, each_token, ll_add(undefined, padded, ll_mul(undefined, heads, latent)));
    }
    return ll_add(undefined, prefill, ll_mul(undefined, each_token, deployment->batched_tokens));
}

static uint64_t sparse_bytes(bool *undefined, const ll_model *model, const ll_deployment *deployment,
                             ll_layer_range layers)
{
    const ll_shape *shape = model->shape;
    ll_law law = ll_profile_law(model->profile, LL_LAW_BUFFERS_SPARSE);
    uint64_t rows = 0;
    for (size_t i = layers.first; i < layers.end && ll_law_has(law, "index-groups"); i++)
        rows = ll_add(undefined, rows, shape->layers[i].has_indexer || i == layers.first ? deployment->sequences : 0);
    return ll_add(undefined, ll_mul(undefined, ll_mul(undefined, rows, shape->indexer.topk), 4),
                  ll_mul(undefined, sparse_workspace(undefined, shape, deployment, law), 2));
}

static uint64_t latent_bytes(bool *undefined, const ll_model *model, const ll_deployment *deployment,
                             ll_layer_range layers)
{
    if (deployment->whole_heads || !has_mixer(model->shape, layers, LL_MIXER_MLA))
        return 0;
    bool blackwell = deployment->capability / 10 == 10;
    uint64_t mib = deployment->gfx.code ? 0
                                        : ll_law_get_number(ll_profile_law(model->profile, LL_LAW_BUFFERS_MLA),
                                                            blackwell ? "blackwell" : "other");
    if (blackwell) {
        char head[48];
        snprintf(head, sizeof head, "%" PRIu64 ".%" PRIu64, model->shape->mla.nope, model->shape->mla.value);
        mib += ll_law_get_number(ll_profile_law(model->profile, LL_LAW_BUFFERS_MLA_PREFILL), head);
    }
    return ll_add(undefined, mib * LL_MIB,
                  model->shape->indexer.topk ? sparse_bytes(undefined, model, deployment, layers) : 0);
}

/* For each head: a batch of outputs, two float32 states for each sequence, and the kernel's tiles. */
static uint64_t delta_prefill_bytes(bool *undefined, const ll_model *model, const ll_deployment *deployment,
                                    ll_layer_range layers)
{
    const ll_shape *shape = model->shape;
    if (deployment->capability < LL_HOPPER || !has_mixer(shape, layers, LL_MIXER_DELTA_NET) ||
        !ll_law_has(ll_profile_law(model->profile, LL_LAW_BUFFERS_DELTA_PREFILL), shape->text_model_type))
        return 0;
    uint64_t size = shape->delta.value_size, tokens = deployment->batched_tokens;
    uint64_t tiles = ll_add(undefined, ll_div_up(undefined, tokens, DELTA_TILE_TOKENS), deployment->sequences);
    uint64_t states = ll_mul(undefined, deployment->sequences, ll_mul(undefined, size, 2 * sizeof(float) * size));
    uint64_t head = ll_add(undefined, ll_mul(undefined, tokens, size * deployment->run_width), states);
    head = ll_add(undefined, head, ll_mul(undefined, tiles, DELTA_TILE_BYTES));
    return ll_mul(undefined, head, shape->delta.value_heads / deployment->split.tp);
}

static bool has_tower(const ll_model *model, ll_layer_range layers)
{
    if (layers.first && ll_law_is(ll_profile_law(model->profile, LL_LAW_TOWERS_STAGES), "first"))
        return false;
    LL_EACH (module, model->modules)
        if (module->tower)
            return true;
    return false;
}

/* For each token of a batch: Qwen3-VL's inputs to its first few layers. */
static uint64_t deep_stack_bytes(bool *undefined, const ll_model *model, uint64_t run_width, ll_layer_range layers)
{
    uint64_t levels = has_tower(model, layers) ? ll_model_vision_count(model, "deepstack_visual_indexes") : 0;
    return ll_mul(undefined, ll_mul(undefined, levels, model->shape->hidden), run_width);
}

/* Likewise the indexer's choices and Gemma 4's per-layer inputs. */
static uint64_t token_bytes(bool *undefined, const ll_model *model, uint64_t run_width)
{
    const ll_shape *shape = model->shape;
    uint64_t per_layer = model->family.towers.count ? ll_shape_count(shape, "hidden_size_per_layer_input", 0) : 0;
    uint64_t elements = ll_mul(undefined, per_layer, shape->layer_count);
    uint64_t choices = ll_mul(undefined, ll_shape_count(shape, "index_topk", 0), 4);
    return ll_add(undefined, ll_mul(undefined, elements, run_width), choices);
}

/* Likewise a compressed model's queries, and an index of 4-bit values with their scales and a weight for each head. */
static uint64_t scratch_bytes(bool *undefined, const ll_model *model, uint64_t tp)
{
    const ll_shape *shape = model->shape;
    if (!ll_shape_has(shape, LL_MIXER_COMPRESSED) ||
        !ll_law_yes(ll_profile_law(model->profile, LL_LAW_BUFFERS_COMPRESSED)))
        return 0;
    uint64_t heads = ll_round_up(undefined, shape->heads / tp, PREFILL_HEADS);
    uint64_t index = ll_shape_count(shape, "index_head_dim", 0);
    return ll_add(undefined, ll_mul(undefined, heads, 2 * shape->head_size),
                  ll_mul(undefined, ll_shape_count(shape, "index_n_heads", 0), index / 2 + index / 32 + 4));
}

/* A tower's own table covers half of each head. Pixtral's has a whole float32 head for each patch of an image. */
static uint64_t tower_rope_bytes(bool *undefined, const ll_model *model, uint64_t run_width, ll_layer_range layers)
{
    const ll_law *tower = model->family.towers.items;
    uint64_t heads = tower && has_tower(model, layers) ? ll_tower_heads(model, tower) : 0;
    uint64_t width = ll_model_vision_count(model, "embed_dim");
    width = width ? width : ll_model_vision_count(model, "hidden_size");
    if (!heads)
        return 0;
    uint64_t side = ll_model_vision_count(model, "image_size") / ll_max(1, ll_model_vision_count(model, "patch_size"));
    if (ll_law_has(*tower, "@patch-rope"))
        return ll_mul(undefined, ll_mul(undefined, ll_mul(undefined, side, side), width / heads), 4);
    return ll_mul(undefined, ll_law_get_number(*tower, "@rope") * run_width, width / heads / 2);
}

ll_rank_bytes ll_load_buffers(bool *undefined, const ll_model *model, const ll_deployment *deployment,
                              ll_layer_range layers)
{
    ll_rank_bytes bytes = rope_bytes(undefined, model, deployment->run_width, layers);
    if (!model->shape->understood || !ll_profile_law(model->profile, LL_LAW_BUFFERS_ROPE).binds)
        bytes.floor_bytes = 0;
    uint64_t deep_stack = deep_stack_bytes(undefined, model, deployment->run_width, layers);
    if (ll_profile_law(model->profile, LL_LAW_BUFFERS_DEEP_STACK).binds)
        bytes.floor_bytes =
            ll_add(undefined, bytes.floor_bytes, ll_mul(undefined, deployment->least_batch, deep_stack));

    uint64_t token = ll_add(undefined, deep_stack, token_bytes(undefined, model, deployment->run_width));
    token = ll_add(undefined, token, scratch_bytes(undefined, model, deployment->split.tp));
    token = ll_add(undefined, token, model->lora ? LORA_INDEX_BYTES : 0);
    uint64_t rest = ll_mul(undefined, deployment->batched_tokens, token);
    rest = ll_add(undefined, rest, tower_rope_bytes(undefined, model, deployment->run_width, layers));
    /* There the engine's figure is the fall in free memory, which has HIP's first kernels and unused blocks in it. */
    if (deployment->gfx.code && ll_law_has(ll_profile_law(model->profile, LL_LAW_ROCM_FEATURES), "counts-free-memory"))
        rest = ll_add(undefined, rest, HIP_LOADING_MIB * LL_MIB);
    rest = ll_add(undefined, rest, latent_bytes(undefined, model, deployment, layers));
    rest = ll_add(undefined, rest, delta_prefill_bytes(undefined, model, deployment, layers));
    bytes.weights_bytes = ll_add(undefined, bytes.weights_bytes, rest);
    return bytes;
}
