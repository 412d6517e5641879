#include "rules/engine/rope.h"

enum {
    MROPE_POSITIONS = 4 /* times the limit, for video */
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
        return ll_mul(undefined, base,
                      model->short_mrope || ll_family_get(&model->family, "mrope-positions") ? 1 : MROPE_POSITIONS);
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

/* Where there are chunked layers, the full ones use no rope. */
static bool rotates(const ll_shape *shape, ll_layer_range layers)
{
    if (ll_shape_has(shape, LL_MIXER_CHUNKED))
        return ll_layers_have(shape, layers, LL_MIXER_CHUNKED);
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

ll_rank_bytes ll_rope_bytes(bool *undefined, const ll_model *model, uint64_t run_width, ll_layer_range layers)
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
