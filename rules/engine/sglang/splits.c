/* The splits that SGLang cannot make. Most of these are assertions that print no reason. */
#include "rules/engine/cuts.h"
#include "rules/engine/sglang/laws.h"
#include "rules/engine/shard.h"

enum {
    SMALLEST_REFINED_BLOCK = 32,
    BLACKWELL = 100,
};

/* For a check that was not confirmed in every model's class, and so only warns. */
static const ll_law unconfirmed = {.value = ""};

static ll_law law_of(const ll_sglang_start *start, ll_law_id id)
{
    return ll_profile_law(start->laws->profile, id);
}

static void object(ll_sglang_start *start, ll_law law, const char *text, const char *fix)
{
    ll_sglang_object(start, law, (ll_cause){.code = LL_SPLIT_INDIVISIBLE, .text = text, .fix = fix});
}

static bool divides(ll_sglang_start *start, ll_law law, const char *what, uint64_t size, uint64_t ways,
                    const char *unit)
{
    if (size % ways)
        object(start, law,
               ll_format(start->arena, "%s do not divide %s, %s.", ll_plural(start->arena, ways, unit), what,
                         ll_count_text(start->arena, size)),
               "choose parallel sizes that divide it");
    return size % ways == 0;
}

static void check_groups(ll_sglang_start *start, const ll_model *model, const ll_split_sizes *split)
{
    ll_law law = law_of(start, LL_LAW_SGLANG_SPLIT_GROUPS);
    uint64_t hosts = ll_or(start->options->nodes, 1), groups = ll_sglang_of(start->options)->attention_dp;
    divides(start, law, "--tp-size", split->tp, groups, "attention DP group");
    divides(start, law, "the GPUs of tp x pp", split->tp * split->pp, hosts, "host");
    if (split->dp > 1 && (hosts > 1 || groups > 1))
        object(start, hosts > 1 ? law : unconfirmed,
               ll_format(start->arena, "SGLang cannot combine the whole replicas of --dp-size with %s.",
                         hosts > 1 ? "several hosts" : "--attn-dp-size"),
               "start each replica as a server of its own");
    if (groups == 1 && split->dp > 1 && ll_sglang_given(start->options, "enable-dp-lm-head"))
        ll_warn_against(&start->out->warnings, start->arena, LL_WARN_OPTION_UNSUPPORTED,
                        "SGLang takes --enable-dp-lm-head only with attention DP.");
    if (groups > 1 && !ll_sglang_class_has(model, "dp"))
        ll_sglang_doubt(start, "SGLang's class for this model does not seem to support attention DP.");
}

static void check_stages(ll_sglang_start *start, const ll_model *model, const ll_split_sizes *split)
{
    const char *partition = ll_settings_get(&start->options->env, "SGLANG_PP_LAYER_PARTITION");
    size_t layers = model->shape->layer_count;
    ll_layer_range range;
    if (split->pp == 1)
        return;
    if (!ll_sglang_class_has(model, "pp"))
        object(start, unconfirmed,
               ll_format(start->arena, "SGLang's class for %s has no pipeline stages.", model->shape->architecture),
               "use --pp-size 1");
    else if (partition && !ll_stage_layers(&range, layers, split->pp, 0, partition))
        object(start, unconfirmed,
               ll_format(start->arena, "SGLANG_PP_LAYER_PARTITION must list %s that add up to %zu layers.",
                         ll_plural(start->arena, split->pp, "count"), layers),
               NULL);
    else if (split->pp > layers)
        ll_warn(&start->out->warnings, start->arena, LL_WARN_EMPTY_STAGE, "%s are more than the %zu layers.",
                ll_plural(start->arena, split->pp, "pipeline stage"), layers);
    else if (model->shape->layers[layers - 1].shares_cache)
        ll_sglang_doubt(start, "Loadline does not know how SGLang divides layers that share a KV cache into stages.");
}

static void check_heads(ll_sglang_start *start, const ll_shape *shape, uint64_t ways)
{
    bool known_ways = ll_sglang_of(start->options)->attention_dp == 1 || ll_sglang_class_has(start->laws->model, "dp");
    ll_law law = shape->understood && known_ways ? law_of(start, LL_LAW_SGLANG_SPLIT_HEADS) : unconfirmed;
    if (!divides(start, law, "the number of attention heads", shape->heads, ways, "GPU"))
        return;
    for (const ll_layer_shape *layer = shape->layers; layer < shape->layers + shape->layer_count; layer++)
        if (ll_mixer_attends(layer->mixer) && layer->mixer != LL_MIXER_MLA && layer->kv_heads &&
            ways % layer->kv_heads && !divides(start, law, "the number of KV heads", layer->kv_heads, ways, "GPU"))
            return;
    (void)(divides(start, unconfirmed, "the number of Mamba heads", shape->mamba.heads, ways, "GPU") &&
           divides(start, unconfirmed, "the number of delta-net key heads", shape->delta.key_heads, ways, "GPU"));
}

static bool is_aligned(ll_sglang_start *start, const ll_module *module, uint64_t ways)
{
    bool expert = ll_module_is_expert(module), fp8 = module->format == LL_FORMAT_FP8_BLOCK;
    bool inputs = module->rule.role == LL_ROLE_ROW || module->rule.role == LL_ROLE_EXPERT_OUT;
    uint64_t block = inputs ? module->block.inputs : module->block.outputs, held = ll_cut_size(module) / ways;
    ll_law law = unconfirmed;
    if (ways == 1 || !block || held % block == 0 || module->format == LL_FORMAT_NONE)
        return true;
    if (!fp8 || (expert && start->figures->deployment.gfx.code)) {
        ll_sglang_doubt(start, "The split cuts %s inside a quantization group, which not every kernel takes.",
                        ll_cut_noun(module));
        return true;
    }
    if (expert && start->laws->subject->quant->method == LL_METHOD_FP8)
        law = law_of(start, LL_LAW_SGLANG_EXPERT_BLOCKS);
    /* Blackwell's kernel may pad the experts, unless the check that reads this key comes first. */
    law.binds &= start->figures->deployment.capability < BLACKWELL ||
                 ll_shape_count(&start->laws->shape, "moe_intermediate_size", 0);
    if (ll_law_is(law, "refined") && held % SMALLEST_REFINED_BLOCK == 0) {
        ll_sglang_doubt(start, "The split cuts the experts inside an FP8 block, which only the Triton kernel takes.");
        return true;
    }
    const char *text = ll_format(
        start->arena, "%s cut %s, %s, to %s, which is not a multiple of the quantization block, %ju.",
        ll_plural(start->arena, ways, "GPU"), ll_cut_noun(module), ll_count_text(start->arena, ll_cut_size(module)),
        ll_count_text(start->arena, held), (uintmax_t)block);
    ll_sglang_object(start, ll_law_is(law, "strict") ? law : unconfirmed,
                     (ll_cause){.code = LL_QUANT_BLOCK_MISALIGNED,
                                .text = text,
                                .fix = expert ? "raise --ep-size, which keeps more of each expert whole"
                                              : "use a smaller --tp-size"});
    return false;
}

static bool module_divides(ll_sglang_start *start, const ll_model *model, const ll_module *module)
{
    uint64_t ways = ll_shard_ways(model, module, &start->figures->deployment.split);
    bool undefined = false;
    switch (module->rule.role) {
    case LL_ROLE_EMBEDDING:
    case LL_ROLE_HEAD:
        return model->pads_vocabulary ||
               divides(start, unconfirmed, "the vocabulary padded to 64",
                       ll_round_up(&undefined, module->size.outputs, LL_VOCABULARY_MULTIPLE), ways, "GPU");
    case LL_ROLE_COLUMN:
    case LL_ROLE_ROW:
    case LL_ROLE_EXPERT_IN:
    case LL_ROLE_EXPERT_OUT:
        /* What is cut by head divides if the heads do. */
        return (module->rule.by_heads ||
                divides(start, unconfirmed, ll_cut_noun(module), ll_cut_size(module), ways, "GPU")) &&
               (ll_cut_size(module) % ways || is_aligned(start, module, ways));
    default:
        return true;
    }
}

void ll_sglang_check_split(ll_sglang_start *start)
{
    const ll_model *model = start->laws->model;
    const ll_split_sizes *split = &start->figures->deployment.split;
    uint64_t groups = ll_sglang_expert_groups(model, split);
    check_groups(start, model, split);
    check_stages(start, model, split);
    check_heads(start, model->shape, ll_sglang_attention_ways(model, split));
    if (divides(start, unconfirmed, "--tp-size", split->tp, groups, "expert parallel group"))
        divides(start, law_of(start, LL_LAW_SGLANG_SPLIT_EXPERTS), "the number of experts", model->shape->experts,
                groups, "expert parallel group");
    LL_EACH (module, model->modules) {
        if (module->tower && module->rule.by_heads &&
            ll_tower_heads(model, module->tower) % ll_shard_ways(model, module, split))
            ll_sglang_doubt(start, "The GPUs do not divide the vision tower's heads, and only some models pad them.");
        if (!module->tower && !module_divides(start, model, module))
            return;
    }
}
