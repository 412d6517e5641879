/* Reads a module's format from its tensors, so that mixed precision needs no help from the config. */
#include "rules/engine/model.h"

#include <string.h>

enum {
    DEFAULT_INT_BITS = 4,
};

/* Longer endings stand before those that they end in. */
static const struct {
    const char *ending;
    ll_piece_kind kind;
} endings[] = {
    {"weight_packed", LL_PIECE_WEIGHT},
    {"packed", LL_PIECE_WEIGHT},
    {"qweight", LL_PIECE_WEIGHT},
    {"qscale_weight", LL_PIECE_SCALE},
    {"weight", LL_PIECE_WEIGHT},
    {"blocks", LL_PIECE_WEIGHT},
    {"bias", LL_PIECE_BIAS},
    {"weight_scale_2", LL_PIECE_SCALAR},
    {"weight_global_scale", LL_PIECE_SCALAR},
    {"input_global_scale", LL_PIECE_SCALAR},
    {"input_scale", LL_PIECE_SCALAR},
    {"input_zero_point", LL_PIECE_SCALAR},
    {"qscale_act", LL_PIECE_SCALAR},
    {"weight_shape", LL_PIECE_SCALAR},
    {"weight_scale_inv", LL_PIECE_SCALE},
    {"weight_scale", LL_PIECE_SCALE},
    {"scale_inv", LL_PIECE_SCALE},
    {"scales", LL_PIECE_SCALE},
    {"scale", LL_PIECE_SCALE},
    {"weight_zero_point", LL_PIECE_ZEROS},
    {"qzeros", LL_PIECE_ZEROS},
    {"weight_g_idx", LL_PIECE_ORDER},
    {"g_idx", LL_PIECE_ORDER},
};

ll_stored ll_stored_read(ll_arena *arena, const ll_census_part *part)
{
    const char *name = part->group.pattern;
    size_t length = strlen(name);
    for (size_t i = 0; i < LL_COUNT(endings); i++) {
        size_t tail = strlen(endings[i].ending) + 1;
        if (length <= tail || !ll_ends_with(name, endings[i].ending))
            continue;
        const char *stem = ll_copy(arena, name, length - tail);
        /* Stacked experts are parameters, not modules, so their companions are named gate_up_proj_bias and so on. */
        if (name[length - tail] == '.' || (name[length - tail] == '_' && ll_ends_with(stem, "_proj")))
            return (ll_stored){part, stem, endings[i].kind, .input_major = ll_equal(endings[i].ending, "qweight")};
    }
    return (ll_stored){.part = part, .stem = name, .kind = LL_PIECE_WEIGHT};
}

/* A tensor's first extent and the product of the rest, leaving out the experts of a stack. */
static ll_matrix extents(const ll_stored *stored, bool stacked, bool transposed)
{
    const ll_dimensions *shape = &stored->part->group.shape;
    size_t first = stacked ? 1 : 0;
    ll_matrix matrix = {first < shape->rank ? shape->sizes[first] : 1, 1};
    /* The product is part of the tensor's size, which was checked. */
    for (size_t i = first + 1; i < shape->rank; i++)
        matrix.inputs *= shape->sizes[i];
    return transposed && shape->rank > first + 1 ? (ll_matrix){matrix.inputs, matrix.outputs} : matrix;
}

static const ll_stored *find_kind(const ll_stored *const *beside, size_t count, ll_piece_kind kind)
{
    for (size_t i = 0; i < count; i++)
        if (beside[i]->kind == kind)
            return beside[i];
    return NULL;
}

static bool is_fp8(ll_dtype dtype)
{
    return dtype == LL_F8_E4M3 || dtype == LL_F8_E5M2 || dtype == LL_F8_E4M3FNUZ || dtype == LL_F8_E5M2FNUZ;
}

/* Stacks come either way round. The side that is the hidden size tells which. */
static bool stack_is_transposed(const ll_model *model, const ll_module *module, const ll_stored *weight)
{
    ll_matrix stored = extents(weight, true, false);
    uint64_t packing = weight->part->group.dtype == LL_U8 ? 2 : 1, hidden = model->shape->hidden;
    if (weight->part->group.shape.rank != 3 || weight->part->group.dtype == LL_I32)
        return false;
    if (module->rule.role == LL_ROLE_EXPERT_IN)
        return stored.inputs * packing != hidden && stored.outputs * packing == hidden;
    return stored.outputs != hidden && stored.inputs == hidden;
}

/* Integers packed into 32-bit words: along the inputs, or along the outputs as AWQ has them. */
static void size_packed_integers(bool *undefined, ll_module *module, const ll_model *model, ll_matrix scales)
{
    const ll_quant *quant = model->subject.quant;
    uint64_t bits = ll_module_is_expert(module) ? quant->experts.bits : quant->scheme.bits;
    module->format = LL_FORMAT_INT;
    if (scales.outputs > module->size.outputs)
        module->size.outputs = scales.outputs;
    else
        module->size.inputs = ll_mul(undefined, module->size.inputs, 32) / (bits ? bits : DEFAULT_INT_BITS);
}

/* Sets the format, and turns `size` from stored elements into weights. */
static bool read_format(ll_module *module, const ll_model *model, ll_dtype dtype, const ll_stored *scale,
                        ll_matrix scales)
{
    bool undefined = false;
    if (ll_dtype_is_wide_float(dtype) || module->rule.index) {
        module->format = LL_FORMAT_NONE;
    } else if (is_fp8(dtype)) {
        bool microscaled = scales.inputs > 1 && scales.outputs == module->size.outputs;
        module->format = microscaled ? LL_FORMAT_MXFP8 : scales.inputs > 1 ? LL_FORMAT_FP8_BLOCK : LL_FORMAT_FP8;
    } else if (!scale) {
        return false;
    } else if (dtype == LL_I32) {
        size_packed_integers(&undefined, module, model, scales);
    } else if (dtype == LL_U8 || (dtype == LL_I8 && scale->part->group.dtype == LL_F8_E8M0)) {
        module->format = is_fp8(scale->part->group.dtype) ? LL_FORMAT_NVFP4 : LL_FORMAT_MXFP4;
        module->size.inputs = ll_mul(&undefined, module->size.inputs, 2);
    } else {
        module->format = dtype == LL_I8 ? LL_FORMAT_INT : LL_FORMAT_UNKNOWN;
    }
    return !undefined && module->size.inputs && module->format != LL_FORMAT_UNKNOWN;
}

static ll_matrix read_block(const ll_module *module, const ll_model *model, ll_matrix scales)
{
    const ll_quant *quant = model->subject.quant;
    const ll_quant_scheme *scheme = ll_module_is_expert(module) ? &quant->experts : &quant->scheme;
    /* Edge blocks may be partial, so their size cannot be read back from the scales. */
    if (module->format == LL_FORMAT_FP8_BLOCK && quant->scheme.format == LL_FORMAT_FP8_BLOCK)
        scheme = &quant->scheme;
    if (module->format == LL_FORMAT_FP8_BLOCK)
        return scheme->format == LL_FORMAT_FP8_BLOCK ? (ll_matrix){scheme->scale_rows, scheme->scale_columns}
                                                     : (ll_matrix){0, 0};
    bool grouped = scales.inputs > 1 && module->size.inputs % scales.inputs == 0;
    return (ll_matrix){1, grouped ? module->size.inputs / scales.inputs : 0};
}

static ll_piece piece_of(const ll_stored *stored, bool stacked, bool transposed)
{
    ll_matrix size = extents(stored, stacked, transposed);
    if (stored->kind == LL_PIECE_ORDER)
        size = (ll_matrix){1, size.outputs};
    return (ll_piece){stored->kind, stored->part->group.dtype, size.outputs, size.inputs};
}

bool ll_module_describe(ll_module *module, ll_arena *arena, const ll_model *model, const ll_stored *weight,
                        const ll_stored *const *beside, size_t count)
{
    const ll_tensor_group *group = &weight->part->group;
    module->stacked = ll_module_is_expert(module) && group->shape.rank > 2;
    if (ll_module_is_expert(module)) {
        module->experts = module->stacked ? group->shape.sizes[0] : module->copies;
        module->copies = module->stacked ? module->copies : 1;
    }
    bool transposed = weight->input_major || (module->stacked && stack_is_transposed(model, module, weight));
    const ll_stored *scale = find_kind(beside, count, LL_PIECE_SCALE);
    ll_matrix scales = scale ? extents(scale, module->stacked, transposed) : (ll_matrix){1, 1};
    module->size = extents(weight, module->stacked, transposed);
    if (!group->tensor_bytes || !read_format(module, model, group->dtype, scale, scales))
        return false;
    module->block = read_block(module, model, scales);
    const ll_quant *quant = model->subject.quant;
    module->may_narrow = quant->method == LL_METHOD_FP8 && module->format == LL_FORMAT_NONE &&
                         ll_module_is_quantizable(module) &&
                         !ll_quant_ignores(quant, ll_pattern_name(arena, module->name, group->runs.items[0].first));

    LL_PUSH(arena, module->pieces, piece_of(weight, module->stacked, transposed));
    for (size_t i = 0; i < count; i++)
        LL_PUSH(arena, module->pieces, piece_of(beside[i], module->stacked, transposed));
    return true;
}
