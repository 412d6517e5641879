/* The bytes of a rank's share of a module: its types once loaded, and what the kernels keep beside it. */
#include "rules/engine/law_table.h"
#include "rules/engine/shard.h"

enum {
    NATIVE_FP8_CAPABILITY = 89,
    /* The swizzled layouts of Triton's MXFP4 kernels. */
    TRITON_TILE = 64,
    TRITON_ROW_BYTES = 32,
    TRITON_SCALE_ROWS = 256,
    ROCM_ALIGNED_ROW_BYTES = 512,
    ROCM_ROW_PADDING_BYTES = 256,
};

/* An extent of 1 stands for the whole axis, and is not cut. */
static uint64_t share_of(const ll_rank_share *at, uint64_t extent, uint64_t held, uint64_t whole)
{
    return extent == 1 ? 1 : ll_div_up(at->undefined, ll_mul(at->undefined, extent, held), whole);
}

static ll_matrix piece_extents(const ll_rank_share *at, const ll_piece *piece, ll_matrix held)
{
    if (piece->kind == LL_PIECE_SCALAR)
        return (ll_matrix){piece->outputs, piece->inputs};
    return (ll_matrix){share_of(at, piece->outputs, held.outputs, at->module->size.outputs),
                       share_of(at, piece->inputs, held.inputs, at->module->size.inputs)};
}

static uint64_t bytes_of(const ll_rank_share *at, ll_matrix extents, uint64_t bits)
{
    return ll_mul(at->undefined, ll_mul(at->undefined, extents.outputs, extents.inputs), bits) / 8;
}

static uint64_t run_bits(const ll_rank_share *at)
{
    return at->deployment->run_width * 8;
}

static uint64_t weight_bits(const ll_rank_share *at, const ll_piece *piece)
{
    const ll_rule *rule = &at->module->rule;
    if (rule->float32 || rule->index)
        return 32;
    if (!ll_dtype_is_wide_float(piece->dtype))
        return rule->expanded && ll_dtype_bits(piece->dtype) == 8 ? run_bits(at) : ll_dtype_bits(piece->dtype);
    uint64_t online = ll_module_online_bits(at->model, at->module);
    return online ? online : run_bits(at);
}

static const ll_quant_scheme *scheme_of(const ll_rank_share *at)
{
    const ll_quant *quant = at->model->subject.quant;
    return ll_module_is_expert(at->module) ? &quant->experts : &quant->scheme;
}

static bool is_packed(const ll_module *module)
{
    return module->pieces.items[0].dtype == LL_I32;
}

/* Some families give their routers to the quantization method too. */
static bool router_may_narrow(const ll_rank_share *at)
{
    const ll_module *module = at->module;
    return at->model->online_bits.linear && module->rule.role == LL_ROLE_WHOLE && module->size.inputs > 1 &&
           module->layers.count && !module->rule.float32;
}

/* The least that any kernel keeps. */
static uint64_t floor_bits(const ll_rank_share *at, const ll_piece *piece)
{
    switch (piece->kind) {
    case LL_PIECE_WEIGHT:
        if (router_may_narrow(at))
            return at->model->online_bits.linear;
        return at->module->may_narrow ? 8 : weight_bits(at, piece);
    case LL_PIECE_BIAS:
    case LL_PIECE_SCALE:
        return ll_min(ll_dtype_bits(piece->dtype), 16);
    case LL_PIECE_ZEROS:
        return scheme_of(at)->asymmetric ? ll_dtype_bits(piece->dtype) : 0;
    default:
        return 0;
    }
}

static bool runs_on_fp8_marlin(const ll_rank_share *at)
{
    uint64_t below = NATIVE_FP8_CAPABILITY;
    if (at->module->format == LL_FORMAT_FP8_BLOCK && !ll_module_is_expert(at->module))
        below = ll_law_number(ll_profile_law(at->model->profile, LL_LAW_REPACK_FP8_MARLIN));
    return at->deployment->capability && at->deployment->capability < below;
}

/* Experts that are cut inside a group take smaller groups. This is how many each one becomes. */
static uint64_t group_splits(const ll_rank_share *at)
{
    const ll_module *module = at->module;
    if (!ll_module_is_expert(module) || !module->block.inputs)
        return 1;
    bool inward = module->rule.role == LL_ROLE_EXPERT_IN;
    uint64_t width = inward ? at->cut.outputs / (module->rule.pair ? 2 : 1) : at->cut.inputs, splits = 1;
    while (module->block.inputs / splits > 32 && width % (module->block.inputs / splits))
        splits *= 2;
    return splits;
}

static uint64_t scale_bytes(const ll_rank_share *at, const ll_piece *piece)
{
    const ll_module *module = at->module;
    bool fp8 = module->format == LL_FORMAT_FP8 || module->format == LL_FORMAT_FP8_BLOCK;
    uint64_t splits = group_splits(at);
    ll_piece finer = *piece;
    finer.inputs = ll_mul(at->undefined, finer.inputs, splits);
    finer.outputs = ll_mul(at->undefined, finer.outputs, module->format == LL_FORMAT_FP8_BLOCK ? splits : 1);
    ll_matrix extents = piece_extents(at, &finer, at->padded);
    if (fp8 && runs_on_fp8_marlin(at))
        return bytes_of(at, (ll_matrix){at->padded.outputs, extents.inputs}, run_bits(at));
    if (!ll_dtype_is_wide_float(piece->dtype))
        return bytes_of(at, extents, ll_dtype_bits(piece->dtype));
    /* Under activation order any input may belong to any group, so every rank keeps every group. */
    if (is_packed(module) && scheme_of(at)->reordered)
        extents.inputs = piece->inputs;
    return bytes_of(at, extents, is_packed(module) ? run_bits(at) : 32);
}

/* Marlin frees a symmetric linear's zero points. Hopper's Machete keeps those, and unpacks the others. */
static uint64_t zeros_bits(const ll_rank_share *at, const ll_piece *piece)
{
    const ll_quant_scheme *scheme = scheme_of(at);
    uint64_t stored = ll_dtype_bits(piece->dtype);
    if (ll_module_is_expert(at->module))
        return scheme->asymmetric ? stored * group_splits(at) : 16;
    bool machete = at->deployment->capability == LL_HOPPER &&
                   (at->model->subject.quant->method != LL_METHOD_AWQ ||
                    ll_law_yes(ll_profile_law(at->model->profile, LL_LAW_REPACK_AWQ_MACHETE)));
    if (machete && scheme->asymmetric && scheme->bits)
        return stored / scheme->bits * run_bits(at);
    return machete || scheme->asymmetric ? stored : 0;
}

static bool has_scale_per_row(const ll_module *module)
{
    LL_EACH (piece, module->pieces)
        if (piece->kind == LL_PIECE_SCALE && piece->outputs == module->size.outputs)
            return true;
    return false;
}

/* ROCm keeps rows apart that would all begin in one memory channel. */
static uint64_t row_padding(const ll_rank_share *at, const ll_piece *piece, ll_matrix extents)
{
    const ll_module *module = at->module;
    uint64_t bits = weight_bits(at, piece);
    bool fp8 = module->format == LL_FORMAT_FP8_BLOCK || (module->format == LL_FORMAT_FP8 && !has_scale_per_row(module));
    bool pads = ll_module_is_expert(module)
                    ? at->deployment->rocm.expert_rows && module->format == LL_FORMAT_NONE && bits >= 16
                    : at->deployment->rocm.fp8_rows && fp8 && bits == 8;
    if (!pads || bytes_of(at, (ll_matrix){1, extents.inputs}, bits) % ROCM_ALIGNED_ROW_BYTES)
        return 0;
    return ll_mul(at->undefined, extents.outputs, ROCM_ROW_PADDING_BYTES);
}

/* Triton's MXFP4 kernel copies the scales, and some releases keep the stored ones too. */
static uint64_t scale_copies(const ll_rank_share *at)
{
    return at->deployment->rocm.keeps_scales && at->module->format == LL_FORMAT_MXFP4 && at->module->stacked ? 2 : 1;
}

static uint64_t resident_bytes(const ll_rank_share *at, const ll_piece *piece)
{
    ll_matrix extents = piece_extents(at, piece, at->padded);
    switch (piece->kind) {
    case LL_PIECE_WEIGHT:
        return ll_add(at->undefined, bytes_of(at, extents, weight_bits(at, piece)), row_padding(at, piece, extents));
    case LL_PIECE_BIAS:
        return bytes_of(at, extents, run_bits(at));
    case LL_PIECE_SCALE:
        return ll_mul(at->undefined, scale_bytes(at, piece), scale_copies(at));
    case LL_PIECE_ZEROS:
        return bytes_of(at, extents, zeros_bits(at, piece));
    case LL_PIECE_ORDER:
        /* Kept with its sorted twin, once for a joined layer. */
        return bytes_of(at, extents, !scheme_of(at)->reordered ? 0 : at->module->rule.joins ? 32 : 64);
    default:
        return bytes_of(at, extents, ll_dtype_bits(piece->dtype));
    }
}

static bool runs_on_mxfp4_triton(const ll_rank_share *at)
{
    return at->module->format == LL_FORMAT_MXFP4 && at->module->stacked && at->deployment->capability == LL_HOPPER &&
           ll_law_has(ll_profile_law(at->model->profile, LL_LAW_REPACK_MXFP4_TRITON), "used");
}

static uint64_t triton_bytes(const ll_rank_share *at, const ll_piece *piece)
{
    ll_law law = ll_profile_law(at->model->profile, LL_LAW_REPACK_MXFP4_TRITON);
    ll_matrix extents = piece_extents(at, piece, at->padded);
    if (piece->kind == LL_PIECE_BIAS)
        return bytes_of(at, extents, 32);
    if (piece->kind == LL_PIECE_WEIGHT && ll_law_has(law, "tiles"))
        extents = (ll_matrix){ll_round_up(at->undefined, extents.outputs, TRITON_TILE),
                              ll_round_up(at->undefined, extents.inputs, TRITON_TILE)};
    else if (piece->kind == LL_PIECE_WEIGHT)
        extents.inputs = ll_round_up(at->undefined, extents.inputs, TRITON_ROW_BYTES);
    if (piece->kind != LL_PIECE_SCALE)
        return bytes_of(at, extents, ll_dtype_bits(piece->dtype));
    ll_matrix swizzled = {ll_round_up(at->undefined, extents.outputs, TRITON_SCALE_ROWS),
                          ll_round_up(at->undefined, extents.inputs, 2)};
    bool kept = ll_law_has(law, "stored-scales");
    return ll_add(at->undefined, bytes_of(at, swizzled, 8), kept ? bytes_of(at, extents, 8) : 0);
}

ll_shard_bytes ll_shard_measure(bool *undefined, const ll_model *model, const ll_module *module,
                                const ll_deployment *deployment)
{
    ll_rank_share at = ll_rank_share_of(undefined, model, module, deployment);
    bool triton = runs_on_mxfp4_triton(&at);
    ll_shard_bytes bytes = {0};
    LL_EACH (piece, module->pieces) {
        if (piece->kind == LL_PIECE_SCALE && module->rule.expanded && module->format == LL_FORMAT_FP8_BLOCK)
            continue;
        uint64_t floor = bytes_of(&at, piece_extents(&at, piece, at.least), floor_bits(&at, piece));
        uint64_t resident = ll_max(floor, triton ? triton_bytes(&at, piece) : resident_bytes(&at, piece));
        bytes.floor = ll_add(undefined, bytes.floor, floor);
        bytes.weights = ll_add(undefined, bytes.weights, resident);
        bytes.matrix = piece->kind == LL_PIECE_WEIGHT ? resident : bytes.matrix;
    }
    if (module->rule.absorbed && !deployment->whole_heads &&
        (module->format != LL_FORMAT_NONE || ll_module_online_bits(model, module)))
        bytes.weights = ll_add(undefined, bytes.weights, bytes_of(&at, at.cut, run_bits(&at)));
    return bytes;
}
