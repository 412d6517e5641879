/* What one rank holds of one module: its cut, its types once loaded, and what the kernels add. */
#include "rules/engine/model.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    NATIVE_FP8_CAPABILITY = 89,
    /* The swizzled layouts of Triton's MXFP4 kernels. */
    TRITON_TILE = 64,
    TRITON_ROW_BYTES = 32,
    TRITON_SCALE_ROWS = 256,
};

/* One module in one deployment. */
typedef struct {
    const ll_model *model;
    const ll_module *module;
    const ll_deployment *deployment;
    ll_matrix cut;    /* the weights that the rank holds */
    ll_matrix padded; /* the same, as the kernel allocates them */
    bool *undefined;
} shard;

/* With EP, TP and DP together, tokens are shared out for the MoE block, and its dense layers are not cut. */
static bool is_sequence_parallel(const ll_model *model, const ll_module *module, const ll_split_sizes *split)
{
    if (!split->expert_parallel || split->tp == 1 || split->dp == 1 || module->tower)
        return false;
    const char *layers = ll_family_get(&model->family, "sequence-parallel");
    bool mlp = (module->rule.role == LL_ROLE_COLUMN || module->rule.role == LL_ROLE_ROW) && !module->rule.by_heads;
    return ll_equal(layers, "all") ? mlp : ll_equal(layers, "shared") && module->rule.shared;
}

static bool tower_is_whole(const ll_model *model, const ll_law *tower, uint64_t tp)
{
    return model->whole_towers || (ll_law_has(*tower, "@whole-if-uneven") && ll_tower_heads(model, tower) % tp);
}

uint64_t ll_shard_ways(const ll_model *model, const ll_module *module, const ll_split_sizes *split)
{
    if (ll_module_is_expert(module))
        return split->expert_parallel ? 1 : split->tp * split->dp;
    if (module->rule.role == LL_ROLE_WHOLE || is_sequence_parallel(model, module, split))
        return 1;
    return module->tower && tower_is_whole(model, module->tower, split->tp) ? 1 : split->tp;
}

/* Of `rows`, `grouped` belong to KV heads or Mamba groups, which are copied when there are more ranks than `groups`. */
static uint64_t cut_grouped(bool *undefined, uint64_t rows, uint64_t grouped, uint64_t groups, uint64_t ways)
{
    if (!groups || grouped > rows)
        return ll_div_up(undefined, rows, ways);
    return ll_div_up(undefined, rows - grouped, ways) + ll_div_up(undefined, grouped, ll_min(ways, groups));
}

static uint64_t cut_outputs(bool *undefined, const ll_shape *shape, const ll_module *module, uint64_t ways)
{
    uint64_t rows = module->size.outputs, kv_heads = module->kv_heads, kv_rows = ll_mul(undefined, kv_heads, 2);
    switch (module->rule.role) {
    case LL_ROLE_KEY:
    case LL_ROLE_VALUE:
        return cut_grouped(undefined, rows, rows, kv_heads, ways);
    case LL_ROLE_QKV:
        kv_rows *= rows / ll_max(1, ll_add(undefined, shape->heads, kv_rows));
        return cut_grouped(undefined, rows, kv_rows, kv_heads, ways);
    case LL_ROLE_MAMBA_IN:
    case LL_ROLE_MAMBA_CONV:
        return cut_grouped(undefined, rows, 2 * ll_mul(undefined, shape->mamba.groups, shape->mamba.state),
                           shape->mamba.groups, ways);
    case LL_ROLE_EMBEDDING:
    case LL_ROLE_HEAD:
    case LL_ROLE_TABLE:
        return ll_div_up(undefined, ll_round_up(undefined, rows, LL_VOCABULARY_MULTIPLE), ways);
    default:
        return ll_div_up(undefined, rows, ways);
    }
}

static ll_matrix cut_matrix(bool *undefined, const ll_model *model, const ll_module *module, uint64_t ways)
{
    if (module->rule.role == LL_ROLE_ROW || module->rule.role == LL_ROLE_EXPERT_OUT)
        return (ll_matrix){module->size.outputs, ll_div_up(undefined, module->size.inputs, ways)};
    return (ll_matrix){cut_outputs(undefined, model->shape, module, ways), module->size.inputs};
}

static uint64_t online_bits(const ll_model *model, const ll_module *module)
{
    if (!ll_module_is_quantizable(module))
        return 0;
    return ll_module_is_expert(module) ? model->online_bits.experts : model->online_bits.linear;
}

/* The format's name in the law repack.experts. */
static const char *padding_format(const shard *at)
{
    switch (at->module->format) {
    case LL_FORMAT_NONE:
        /* The kernels that pad take no bias. */
        return online_bits(at->model, at->module) || at->module->pieces.count > 1 ? "other" : "plain";
    case LL_FORMAT_FP8:
        return "fp8";
    case LL_FORMAT_NVFP4:
        return "nvfp4";
    case LL_FORMAT_MXFP4:
        return "mxfp4";
    default:
        return "other";
    }
}

/* A law's entry for this format and device. Some kernels lack GELU, and an entry can say who takes it then. */
static const char *padding_entry(const shard *at, ll_law paddings)
{
    unsigned major = at->deployment->capability / 10;
    const char *activation = ll_shape_text(at->model->shape, "hidden_activation");
    const char *kinds[] = {activation && ll_starts_with(activation, "gelu") ? "-gelu" : NULL,
                           at->model->gated_experts ? "" : "-ungated"};
    const char *entry = NULL;
    for (size_t i = !kinds[0]; i < LL_COUNT(kinds) && major && !entry; i++) {
        char key[48];
        snprintf(key, sizeof key, "%s%s.%u", padding_format(at), kinds[i], major < 8 ? 8 : major > 10 ? 12 : major);
        entry = ll_law_get(paddings, key);
    }
    return entry;
}

static ll_matrix pad_expert(const shard *at, ll_law paddings)
{
    const char *value = padding_entry(at, paddings);
    char *comma = NULL;
    if (!value)
        return at->cut;
    uint64_t inner = strtoull(value, &comma, 10), hidden = *comma ? strtoull(comma + 1, NULL, 10) : 1;
    bool inward = at->module->rule.role == LL_ROLE_EXPERT_IN;
    uint64_t rows = inward ? inner * (at->module->rule.pair ? 2 : 1) : hidden;
    return (ll_matrix){ll_round_up(at->undefined, at->cut.outputs, rows),
                       ll_round_up(at->undefined, at->cut.inputs, inward ? hidden : inner)};
}

/* The law of Humming's tiles where it runs this module, and else an empty one. */
static ll_law humming_tiles(const shard *at)
{
    const ll_module *module = at->module;
    bool integers = ll_module_is_expert(module) && module->pieces.items[0].dtype == LL_I32;
    if (at->deployment->capability != LL_HOPPER || (module->format != LL_FORMAT_NVFP4 && !integers))
        return (ll_law){.value = ""};
    return ll_profile_law(at->model->profile, "repack.humming");
}

/* As the likely kernel allocates the cut. */
static ll_matrix padded_matrix(const shard *at)
{
    ll_law tiles = humming_tiles(at);
    if (*tiles.value) {
        /* Gate and up fill a tile together. */
        bool joined = at->module->rule.joins && (at->model->gated_experts || !at->model->shape->experts);
        uint64_t outputs = ll_law_get_number(tiles, "outputs") / (joined ? 2 : 1);
        return (ll_matrix){ll_round_up(at->undefined, at->cut.outputs, outputs),
                           ll_round_up(at->undefined, at->cut.inputs, ll_law_get_number(tiles, "inputs"))};
    }
    return ll_module_is_expert(at->module) ? pad_expert(at, ll_profile_law(at->model->profile, "repack.experts"))
                                           : at->cut;
}

/* Whether the experts must reach the kernel that the laws describe. */
static bool kernel_is_certain(const shard *at)
{
    const ll_module *module = at->module;
    const ll_options *options = at->model->subject.options;
    /* Data parallelism and EPLB bring in kernels of their own, and so do MXFP4 experts that are stored one by one. */
    if (!at->deployment->default_kernels || at->deployment->split.dp > 1 || options->eplb == LL_SWITCH_ON ||
        module->draft)
        return false;
    if (module->format != LL_FORMAT_NONE)
        return module->stacked || module->format == LL_FORMAT_NVFP4;
    /* The unquantized kernel takes bfloat16, and has only the usual ways of routing built in. */
    return module->pieces.items[0].dtype == LL_BF16 && options->dtype != LL_RUN_FLOAT16 &&
           at->deployment->run_width == 2 && !module->may_narrow &&
           ll_shape_flag(at->model->shape, "norm_topk_prob", true) && !ll_family_get(&at->model->family, "own-routing");
}

/* The weights that the rank holds whichever way the engine's own choices go. */
static ll_matrix least_matrix(const shard *at)
{
    const ll_split_sizes *split = &at->deployment->split;
    /* Whether a layer goes uncut depends on the all-to-all backend. */
    if (is_sequence_parallel(at->model, at->module, split))
        return cut_matrix(at->undefined, at->model, at->module, split->tp);
    if (!ll_module_is_expert(at->module) || !kernel_is_certain(at))
        return at->cut;
    if (at->module->format == LL_FORMAT_NVFP4 && humming_tiles(at).binds)
        return at->padded;
    ll_law paddings = ll_profile_law(at->model->profile, "repack.least-experts");
    return paddings.binds ? pad_expert(at, paddings) : at->cut;
}

/* An extent of 1 stands for the whole axis, and is not cut. */
static uint64_t share_of(const shard *at, uint64_t extent, uint64_t held, uint64_t whole)
{
    return extent == 1 ? 1 : ll_div_up(at->undefined, ll_mul(at->undefined, extent, held), whole);
}

static ll_matrix piece_extents(const shard *at, const ll_piece *piece, ll_matrix held)
{
    if (piece->kind == LL_PIECE_SCALAR)
        return (ll_matrix){piece->outputs, piece->inputs};
    return (ll_matrix){share_of(at, piece->outputs, held.outputs, at->module->size.outputs),
                       share_of(at, piece->inputs, held.inputs, at->module->size.inputs)};
}

static uint64_t bytes_of(const shard *at, ll_matrix extents, uint64_t bits)
{
    return ll_mul(at->undefined, ll_mul(at->undefined, extents.outputs, extents.inputs), bits) / 8;
}

static uint64_t run_bits(const shard *at)
{
    return at->deployment->run_width * 8;
}

static uint64_t weight_bits(const shard *at, const ll_piece *piece)
{
    const ll_rule *rule = &at->module->rule;
    if (rule->float32 || rule->index)
        return 32;
    if (!ll_dtype_is_wide_float(piece->dtype))
        return rule->expanded && ll_dtype_bits(piece->dtype) == 8 ? run_bits(at) : ll_dtype_bits(piece->dtype);
    uint64_t online = online_bits(at->model, at->module);
    return online ? online : run_bits(at);
}

static const ll_quant_scheme *scheme_of(const shard *at)
{
    const ll_quant *quant = at->model->subject.quant;
    return ll_module_is_expert(at->module) ? &quant->experts : &quant->scheme;
}

static bool is_packed(const ll_module *module)
{
    return module->pieces.items[0].dtype == LL_I32;
}

/* Some families give their routers to the quantization method too. */
static bool router_may_narrow(const shard *at)
{
    const ll_module *module = at->module;
    return at->model->online_bits.linear && module->rule.role == LL_ROLE_WHOLE && module->size.inputs > 1 &&
           module->layers.count && !module->rule.float32;
}

/* The least that any kernel keeps. */
static uint64_t floor_bits(const shard *at, const ll_piece *piece)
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

static bool runs_on_fp8_marlin(const shard *at)
{
    uint64_t below = NATIVE_FP8_CAPABILITY;
    if (at->module->format == LL_FORMAT_FP8_BLOCK && !ll_module_is_expert(at->module))
        below = ll_law_number(ll_profile_law(at->model->profile, "repack.fp8-marlin"));
    return at->deployment->capability && at->deployment->capability < below;
}

/* Experts that are cut inside a group take smaller groups. This is how many each one becomes. */
static uint64_t group_splits(const shard *at)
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

static uint64_t scale_bytes(const shard *at, const ll_piece *piece)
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
static uint64_t zeros_bits(const shard *at, const ll_piece *piece)
{
    const ll_quant_scheme *scheme = scheme_of(at);
    uint64_t stored = ll_dtype_bits(piece->dtype);
    if (ll_module_is_expert(at->module))
        return scheme->asymmetric ? stored * group_splits(at) : 16;
    bool machete = at->deployment->capability == LL_HOPPER &&
                   (at->model->subject.quant->method != LL_METHOD_AWQ ||
                    ll_law_yes(ll_profile_law(at->model->profile, "repack.awq-machete")));
    if (machete && scheme->asymmetric && scheme->bits)
        return stored / scheme->bits * run_bits(at);
    return machete || scheme->asymmetric ? stored : 0;
}

static uint64_t resident_bytes(const shard *at, const ll_piece *piece)
{
    ll_matrix extents = piece_extents(at, piece, at->padded);
    switch (piece->kind) {
    case LL_PIECE_WEIGHT:
        return bytes_of(at, extents, weight_bits(at, piece));
    case LL_PIECE_BIAS:
        return bytes_of(at, extents, run_bits(at));
    case LL_PIECE_SCALE:
        return scale_bytes(at, piece);
    case LL_PIECE_ZEROS:
        return bytes_of(at, extents, zeros_bits(at, piece));
    case LL_PIECE_ORDER:
        /* Kept with its sorted twin, once for a joined layer. */
        return bytes_of(at, extents, !scheme_of(at)->reordered ? 0 : at->module->rule.joins ? 32 : 64);
    default:
        return bytes_of(at, extents, ll_dtype_bits(piece->dtype));
    }
}

static bool runs_on_mxfp4_triton(const shard *at)
{
    return at->module->format == LL_FORMAT_MXFP4 && at->module->stacked && at->deployment->capability == LL_HOPPER &&
           ll_law_has(ll_profile_law(at->model->profile, "repack.mxfp4-triton"), "used");
}

static uint64_t triton_bytes(const shard *at, const ll_piece *piece)
{
    ll_law law = ll_profile_law(at->model->profile, "repack.mxfp4-triton");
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
    shard at = {.model = model, .module = module, .deployment = deployment, .undefined = undefined};
    at.cut = cut_matrix(undefined, model, module, ll_shard_ways(model, module, &deployment->split));
    at.padded = padded_matrix(&at);
    ll_matrix least = least_matrix(&at);
    bool triton = runs_on_mxfp4_triton(&at);
    ll_shard_bytes bytes = {0};
    LL_EACH (piece, module->pieces) {
        if (piece->kind == LL_PIECE_SCALE && module->rule.expanded && module->format == LL_FORMAT_FP8_BLOCK)
            continue;
        uint64_t floor = bytes_of(&at, piece_extents(&at, piece, least), floor_bits(&at, piece));
        uint64_t resident = ll_max(floor, triton ? triton_bytes(&at, piece) : resident_bytes(&at, piece));
        bytes.floor = ll_add(undefined, bytes.floor, floor);
        bytes.weights = ll_add(undefined, bytes.weights, resident);
        bytes.matrix = piece->kind == LL_PIECE_WEIGHT ? resident : bytes.matrix;
    }
    if (module->rule.absorbed && !deployment->whole_heads &&
        (module->format != LL_FORMAT_NONE || online_bits(model, module)))
        bytes.weights = ll_add(undefined, bytes.weights, bytes_of(&at, at.cut, run_bits(&at)));
    return bytes;
}
