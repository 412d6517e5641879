/* The part of a module's matrix that one rank holds: its cut, and the padding that kernels give it. */
#include "rules/engine/shard.h"

#include "rules/engine/law_table.h"

#include <stdio.h>
#include <stdlib.h>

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
    if (model->ways)
        return model->ways(model, module, split);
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

static uint64_t cut_outputs(bool *undefined, const ll_model *model, const ll_module *module, uint64_t ways)
{
    const ll_shape *shape = model->shape;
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
        rows = ll_round_up(undefined, rows, LL_VOCABULARY_MULTIPLE);
        if (model->pads_vocabulary && rows % ways)
            rows = ll_round_up(undefined, rows, LL_VOCABULARY_MULTIPLE * ways);
        return ll_div_up(undefined, rows, ways);
    default:
        return ll_div_up(undefined, rows, ways);
    }
}

ll_matrix ll_shard_cut(bool *undefined, const ll_model *model, const ll_module *module, uint64_t ways)
{
    if (module->rule.role == LL_ROLE_ROW || module->rule.role == LL_ROLE_EXPERT_OUT)
        return (ll_matrix){module->size.outputs, ll_div_up(undefined, module->size.inputs, ways)};
    return (ll_matrix){cut_outputs(undefined, model, module, ways), module->size.inputs};
}

/* A family may pad the experts before they are cut, so that no rank's part is too narrow for its kernels. */
static void widen_experts(ll_rank_share *at)
{
    const ll_split_sizes *split = &at->deployment->split;
    const char *usual = ll_family_get(&at->model->family, "least-expert-width");
    if (!usual || at->model->ways || !ll_module_is_expert(at->module) || split->expert_parallel || split->tp == 1)
        return;
    uint64_t least = ll_shape_count(at->model->shape, "min_moe_intermediate_per_partition", strtoull(usual, NULL, 10));
    uint64_t *width = at->module->rule.role == LL_ROLE_EXPERT_IN ? &at->cut.outputs : &at->cut.inputs;
    *width = ll_max(*width, least / split->dp);
}

/* The format's name in the law repack.experts. */
static const char *padding_format(const ll_rank_share *at)
{
    switch (at->module->format) {
    case LL_FORMAT_NONE:
        /* The kernels that pad take no bias. */
        return ll_module_online_bits(at->model, at->module) || at->module->pieces.count > 1 ? "other" : "plain";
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
static const char *padding_entry(const ll_rank_share *at, ll_law paddings)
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

static ll_matrix round_expert(const ll_rank_share *at, uint64_t inner, uint64_t hidden)
{
    bool inward = at->module->rule.role == LL_ROLE_EXPERT_IN;
    uint64_t rows = inward ? inner * (at->module->rule.pair ? 2 : 1) : hidden;
    return (ll_matrix){ll_round_up(at->undefined, at->cut.outputs, rows),
                       ll_round_up(at->undefined, at->cut.inputs, inward ? hidden : inner)};
}

static ll_matrix pad_expert(const ll_rank_share *at, ll_law paddings)
{
    const char *value = padding_entry(at, paddings);
    char *comma = NULL;
    if (!value)
        return at->cut;
    uint64_t inner = strtoull(value, &comma, 10), hidden = *comma ? strtoull(comma + 1, NULL, 10) : 1;
    return round_expert(at, inner, hidden);
}

/* The law of Humming's tiles where it runs this module, and else an empty one. */
static ll_law humming_tiles(const ll_rank_share *at)
{
    const ll_module *module = at->module;
    bool integers = ll_module_is_expert(module) && module->pieces.items[0].dtype == LL_I32;
    if (at->deployment->capability != LL_HOPPER || (module->format != LL_FORMAT_NVFP4 && !integers))
        return (ll_law){.value = ""};
    return ll_profile_law(at->model->profile, LL_LAW_REPACK_HUMMING);
}

/* As the likely kernel allocates the cut. */
static ll_matrix padded_matrix(const ll_rank_share *at)
{
    const ll_rocm_padding *rocm = &at->deployment->rocm;
    if (rocm->mxfp4_width && ll_module_is_expert(at->module) && at->module->format == LL_FORMAT_MXFP4)
        return round_expert(at, rocm->mxfp4_width, rocm->mxfp4_hidden);
    ll_law tiles = humming_tiles(at);
    if (*tiles.value) {
        /* Gate and up fill a tile together. */
        bool joined = at->module->rule.joins && (at->model->gated_experts || !at->model->shape->experts);
        uint64_t outputs = ll_law_get_number(tiles, "outputs") / (joined ? 2 : 1);
        return (ll_matrix){ll_round_up(at->undefined, at->cut.outputs, outputs),
                           ll_round_up(at->undefined, at->cut.inputs, ll_law_get_number(tiles, "inputs"))};
    }
    return ll_module_is_expert(at->module) ? pad_expert(at, ll_profile_law(at->model->profile, LL_LAW_REPACK_EXPERTS))
                                           : at->cut;
}

/* Whether the experts must reach the kernel that the laws describe. */
static bool kernel_is_certain(const ll_rank_share *at)
{
    const ll_module *module = at->module;
    const ll_options *options = at->model->subject.options;
    /* Data parallelism and EPLB bring in kernels of their own, and so do MXFP4 experts that are stored one by one. */
    if (!at->deployment->default_kernels || at->deployment->split.dp > 1 || at->model->balances_experts ||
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
static ll_matrix least_matrix(const ll_rank_share *at)
{
    const ll_split_sizes *split = &at->deployment->split;
    /* Whether a layer goes uncut depends on the all-to-all backend. */
    if (!at->model->ways && is_sequence_parallel(at->model, at->module, split))
        return ll_shard_cut(at->undefined, at->model, at->module, split->tp);
    if (!ll_module_is_expert(at->module) || !kernel_is_certain(at))
        return at->cut;
    if (at->module->format == LL_FORMAT_NVFP4 && humming_tiles(at).binds)
        return at->padded;
    ll_law paddings = ll_profile_law(at->model->profile, LL_LAW_REPACK_LEAST_EXPERTS);
    return paddings.binds ? pad_expert(at, paddings) : at->cut;
}

ll_rank_share ll_rank_share_of(bool *undefined, const ll_model *model, const ll_module *module,
                               const ll_deployment *deployment)
{
    ll_rank_share at = {.model = model, .module = module, .deployment = deployment, .undefined = undefined};
    at.cut = ll_shard_cut(undefined, model, module, ll_shard_ways(model, module, &deployment->split));
    widen_experts(&at);
    at.padded = padded_matrix(&at);
    at.least = least_matrix(&at);
    return at;
}
