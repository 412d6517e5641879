/* The cuts that a release refuses: sizes that do not divide, and cuts that fall inside a block of scales. */
#include "rules/engine/cuts.h"

#include "rules/engine/law_table.h"
#include "rules/engine/shard.h"

enum {
    SMALLEST_REFINED_BLOCK = 32,
    NVFP4_GROUP = 16,
};

void ll_cut_note(ll_cut_review *found, ll_cut_fault next)
{
    next.certain &= !found->model->family.basis.unchecked;
    for (ll_cut_fault *old = found->faults; old < found->faults + found->count; old++) {
        if (old->kind == next.kind && old->size == next.size && ll_equal(old->what, next.what)) {
            *old = next.certain && !old->certain ? next : *old;
            return;
        }
    }
    if (found->count < LL_MOST_CUT_FAULTS)
        found->faults[found->count++] = next;
}

static void require_even(ll_cut_review *found, const char *what, uint64_t size, uint64_t ways, bool certain)
{
    if (size % ways)
        ll_cut_note(found, (ll_cut_fault){LL_CUT_UNEVEN, what, size, ways, 0, .certain = certain});
}

static ll_law law_of(const ll_cut_review *found, ll_law_id name)
{
    return ll_profile_law(found->model->profile, name);
}

const char *ll_cut_noun(const ll_module *module)
{
    if (module->tower)
        return module->rule.by_heads ? "the vision tower's attention width" : "the vision tower's MLP width";
    if (ll_module_is_expert(module))
        return "the experts' intermediate size";
    if (module->rule.shared)
        return "the shared expert's intermediate size";
    if (module->rule.role == LL_ROLE_KEY || module->rule.role == LL_ROLE_VALUE)
        return "the width of the KV heads";
    if (module->rule.by_heads)
        return "the width of the heads";
    return module->layers.count ? "the MLP's intermediate size" : "a projection's width";
}

static bool cuts_inputs(const ll_module *module)
{
    return module->rule.role == LL_ROLE_ROW || module->rule.role == LL_ROLE_EXPERT_OUT;
}

uint64_t ll_cut_size(const ll_module *module)
{
    return cuts_inputs(module) ? module->size.inputs : module->size.outputs / (module->rule.pair ? 2 : 1);
}

static void require_aligned(ll_cut_review *found, const ll_module *module, uint64_t ways, uint64_t unit, bool certain)
{
    uint64_t size = ll_cut_size(module);
    /* An uncut matrix may end inside an fp8 block, but not inside an integer group. */
    bool checked = ways > 1 || (module->format == LL_FORMAT_INT && !module->rule.plain);
    if (checked && unit && size % ways == 0 && size / ways % unit)
        ll_cut_note(found, (ll_cut_fault){LL_CUT_MISALIGNED, ll_cut_noun(module), size, ways, unit, certain,
                                          size / ways, .unit_name = "the quantization block"});
}

static void check_fp8_blocks(ll_cut_review *found, const ll_module *module, uint64_t ways)
{
    ll_quant_method method = found->model->subject.quant->method;
    uint64_t block = cuts_inputs(module) ? module->block.inputs : module->block.outputs;
    if (method == LL_METHOD_COMPRESSED_TENSORS) {
        ll_law checked = law_of(found, LL_LAW_BLOCKS_COMPRESSED);
        require_aligned(found, module, ways, block, checked.binds && ll_law_yes(checked));
    } else if (method == LL_METHOD_FP8 && ll_module_is_expert(module)) {
        ll_law law = law_of(found, LL_LAW_BLOCKS_EXPERTS);
        bool refines = ll_law_is(law, "refined") && block > SMALLEST_REFINED_BLOCK;
        require_aligned(found, module, ways, refines ? SMALLEST_REFINED_BLOCK : block, law.binds);
    } else if (method == LL_METHOD_FP8) {
        ll_law law = law_of(found, LL_LAW_BLOCKS_LINEAR);
        if (!(module->rule.joins || module->rule.pair) || !ll_law_is(law, "joined-exempt"))
            require_aligned(found, module, ways, block, law.binds);
    }
}

static bool refuses(const ll_cut_review *found, ll_law_id name)
{
    ll_law law = law_of(found, name);
    return law.binds && ll_law_yes(law);
}

static void check_integer_groups(ll_cut_review *found, const ll_module *module, uint64_t ways)
{
    const ll_quant *quant = found->model->subject.quant;
    bool expert = ll_module_is_expert(module), reordered = expert ? quant->experts.reordered : quant->scheme.reordered;
    uint64_t group = ll_module_group(found->model, module);
    if (quant->method == LL_METHOD_COMPRESSED_TENSORS) {
        /* Under activation order every rank keeps every scale, so the cut may fall anywhere. */
        if (!reordered)
            require_aligned(found, module, ways, group,
                            refuses(found, expert ? LL_LAW_GROUPS_COMPRESSED_EXPERTS : LL_LAW_GROUPS_COMPRESSED));
    } else if (quant->method != LL_METHOD_GPTQ && quant->method != LL_METHOD_AWQ) {
        return;
    } else if (expert) {
        ll_law least = law_of(found, LL_LAW_GROUPS_EXPERTS);
        require_aligned(found, module, ways, ll_min(group, ll_law_number(least)), least.binds);
    } else if (quant->method == LL_METHOD_AWQ) {
        require_aligned(found, module, ways, group, refuses(found, LL_LAW_GROUPS_AWQ));
    } else {
        bool plain = ll_equal(found->deployment->method, "gptq") && refuses(found, LL_LAW_GROUPS_GPTQ);
        require_aligned(found, module, ways, group, plain);
    }
}

static void check_nvfp4_groups(ll_cut_review *found, const ll_module *module, uint64_t ways)
{
    bool modelopt = found->model->subject.quant->method == LL_METHOD_MODELOPT && !ll_module_is_expert(module);
    require_aligned(found, module, ways, NVFP4_GROUP, modelopt && refuses(found, LL_LAW_GROUPS_NVFP4));
}

static void check_scales(ll_cut_review *found, const ll_module *module, uint64_t ways)
{
    if (module->format == LL_FORMAT_FP8_BLOCK)
        check_fp8_blocks(found, module, ways);
    else if (module->format == LL_FORMAT_INT && cuts_inputs(module))
        check_integer_groups(found, module, ways);
    else if (module->format == LL_FORMAT_NVFP4 && cuts_inputs(module))
        check_nvfp4_groups(found, module, ways);
}

static void check_experts(ll_cut_review *found, const ll_module *module)
{
    const ll_family *family = &found->model->family;
    const ll_split_sizes *split = &found->split;
    uint64_t experts = ll_max(module->experts, found->model->shape->experts);
    if (split->tp > experts && ll_family_get(family, "expert-per-rank"))
        ll_cut_note(found, (ll_cut_fault){LL_CUT_TOO_FEW, "experts", experts, split->tp, 0, .certain = true});
    /* Nothing checks for a rank without experts, but some loaders fail on one. */
    if (split->expert_parallel && split->tp * split->dp > experts + found->model->redundant_experts)
        ll_cut_note(found,
                    (ll_cut_fault){LL_CUT_TOO_FEW, "experts", experts, split->tp * split->dp, 0, .certain = false});
    if (split->expert_parallel && found->model->balances_experts)
        require_even(found, "the number of experts that EPLB balances", experts + found->model->redundant_experts,
                     split->tp * split->dp, law_of(found, LL_LAW_SPLIT_BALANCED_EXPERTS).binds);
    if (ll_family_get(family, "experts-divide-by-world"))
        require_even(found, ll_cut_noun(module), ll_cut_size(module), split->tp * split->pp * split->dp, true);
}

static void check_mamba(ll_cut_review *found, const ll_module *module)
{
    const ll_model *model = found->model;
    uint64_t tp = found->split.tp, groups = model->shape->mamba.groups;
    require_even(found, "the number of Mamba heads", model->shape->mamba.heads, tp, true);
    if (groups > 1)
        require_even(found, "the number of Mamba groups", groups, tp, true);
    ll_law law = law_of(found, LL_LAW_SPLIT_MAMBA_QUANTIZED);
    bool quantized = module->format != LL_FORMAT_NONE || model->subject.quant->method != LL_METHOD_NONE ||
                     model->subject.options->quantization;
    if (tp > 1 && quantized && (ll_law_is(law, "all") || (ll_law_is(law, "single-group") && groups == 1)))
        ll_cut_note(found,
                    (ll_cut_fault){LL_CUT_UNCUTTABLE, "a quantized Mamba-2 layer", 0, tp, 0, .certain = law.binds});
}

static void check_module(ll_cut_review *found, const ll_module *module, bool loaded)
{
    uint64_t ways = ll_shard_ways(found->model, module, &found->split), rows = module->size.outputs;
    if (module->tower && found->whole_towers)
        ways = 1;
    if (module->tower && module->rule.by_heads)
        require_even(found, "the number of vision heads", ll_tower_heads(found->model, module->tower), ways, true);
    if (ll_module_is_expert(module))
        check_experts(found, module);
    switch (module->rule.role) {
    case LL_ROLE_EMBEDDING:
    case LL_ROLE_HEAD:
    case LL_ROLE_TABLE:
        rows += (LL_VOCABULARY_MULTIPLE - rows % LL_VOCABULARY_MULTIPLE) % LL_VOCABULARY_MULTIPLE;
        require_even(found, "the vocabulary padded to 64", rows, ways, !found->model->widens_vocabulary);
        break;
    case LL_ROLE_MAMBA_IN:
        check_mamba(found, module);
        break;
    case LL_ROLE_KEY:
    case LL_ROLE_VALUE:
        check_scales(found, module, module->kv_heads ? ll_min(ways, module->kv_heads) : ways);
        break;
    case LL_ROLE_COLUMN:
    case LL_ROLE_ROW:
    case LL_ROLE_EXPERT_IN:
    case LL_ROLE_EXPERT_OUT:
        /* What is cut by head divides if the heads do. */
        if (!module->rule.by_heads)
            require_even(found, ll_cut_noun(module), ll_cut_size(module), ways, true);
        check_scales(found, module, ways);
        break;
    default:
        break;
    }
    found->model->check_tiles(found, module, ways, loaded);
}

/* A sharing layer reads the last layer of its kind that has a cache of its own. */
static void check_shared_caches(ll_cut_review *found)
{
    const ll_layer_shape *layers = found->model->shape->layers;
    for (uint64_t stage = 1; stage < found->split.pp; stage++) {
        ll_layer_range range = found->model->stage(found->model, found->split.pp, stage);
        for (size_t layer = range.first; layer < range.end; layer++) {
            size_t source = layer;
            while (source > 0 && (layers[source].shares_cache || layers[source].mixer != layers[layer].mixer))
                source--;
            if (source < range.first) {
                bool certain = refuses(found, LL_LAW_SPLIT_SHARED_CACHE);
                ll_cut_note(found, (ll_cut_fault){LL_CUT_STRANDED, "the cache", layer, found->split.pp, source,
                                                  .certain = certain});
                return;
            }
        }
    }
}

size_t ll_cut_review_run(ll_cut_review *found)
{
    const ll_shape *shape = found->model->shape;
    found->count = 0;
    LL_EACH (module, found->model->modules)
        check_module(found, module, true);
    if (refuses(found, LL_LAW_TOWERS_DROPPED_BUILT))
        LL_EACH (module, found->model->dropped)
            check_module(found, module, false);
    if (shape->kv_heads < found->split.tp && ll_family_get(&found->model->family, "kv-head-per-rank"))
        ll_cut_note(found, (ll_cut_fault){LL_CUT_TOO_FEW, "KV heads, which this model cannot copy", shape->kv_heads,
                                          found->split.tp, 0, .certain = true});
    if (ll_family_get(&found->model->family, "output-groups"))
        require_even(found, "the number of attention output groups", ll_shape_count(shape, "o_groups", 0),
                     found->split.tp, true);
    if (shape->layers[shape->layer_count - 1].shares_cache)
        check_shared_caches(found);
    require_even(found, "the number of delta-net value heads", shape->delta.value_heads, found->split.tp, true);
    /* No check names the key heads: the layer fails when it first runs. */
    require_even(found, "the number of delta-net key heads", shape->delta.key_heads, found->split.tp, false);
    return found->count;
}
