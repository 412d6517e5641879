/*
 * A model as SGLang builds it. Its classes have the same parts as vLLM's, so the tensors are sorted by those families.
 * What differs is how many GPUs share each part, and what is made while loading.
 */
#include "rules/engine/rope.h"
#include "rules/engine/sglang/laws.h"
#include "rules/engine/shard.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MXFP4_GROUP = 32, /* weights that share a one-byte scale */
    TOWER_POSITIONS = 8192,
};

uint64_t ll_sglang_figure(const char *list, size_t n)
{
    for (; list && n; n--)
        list = strchr(list, ',') ? strchr(list, ',') + 1 : NULL;
    return list ? strtoull(list, NULL, 10) : 0;
}

bool ll_sglang_has_own(const ll_model *model, const char *part)
{
    const char *parts = ll_law_get(ll_profile_law(model->profile, LL_LAW_SGLANG_OWN_PARTS), model->shape->model_type);
    return parts && strstr(parts, part);
}

uint64_t ll_sglang_attention_ways(const ll_model *model, const ll_split_sizes *split)
{
    uint64_t groups = ll_sglang_class_has(model, "dp") ? ll_sglang_of(model->subject.options)->attention_dp : 1;
    return ll_max(split->tp / groups, 1);
}

uint64_t ll_sglang_expert_groups(const ll_model *model, const ll_split_sizes *split)
{
    const ll_sglang_options *own = ll_sglang_of(model->subject.options);
    return !split->expert_parallel ? 1 : own->all_to_all ? split->tp : ll_or(own->ep, split->tp);
}

static uint64_t ways(const ll_model *model, const ll_module *module, const ll_split_sizes *split)
{
    const ll_options *options = model->subject.options;
    uint64_t attention = ll_sglang_attention_ways(model, split);
    if (module->tower && ll_ends_with(module->name, ".pos_embed") && ll_sglang_has_own(model, "cut-positions"))
        return ll_sglang_given(options, "mm-enable-dp-encoder") ? 1 : attention;
    if (module->rule.role == LL_ROLE_WHOLE ||
        (module->rule.role == LL_ROLE_EMBEDDING && ll_sglang_has_own(model, "whole-embedding")))
        return 1;
    if (module->tower)
        return ll_sglang_given(options, "mm-enable-dp-encoder") ? 1 : module->rule.by_heads ? attention : split->tp;
    if (ll_module_is_expert(module))
        return ll_max(split->tp / ll_sglang_expert_groups(model, split), 1);
    if (module->rule.role == LL_ROLE_HEAD)
        return ll_sglang_given(options, "enable-dp-lm-head") ? attention : split->tp;
    if (module->rule.by_heads || (module->rule.role != LL_ROLE_COLUMN && module->rule.role != LL_ROLE_ROW))
        return attention;
    if (module->rule.shared)
        return ll_sglang_of(options)->all_to_all ? 1 : split->tp;
    return model->shape->experts ? ll_or(ll_sglang_of(options)->dense_tp, split->tp) : split->tp;
}

static ll_layer_range stage_layers(const ll_model *model, uint64_t stages, uint64_t stage)
{
    const char *partition = ll_settings_get(&model->subject.options->env, "SGLANG_PP_LAYER_PARTITION");
    size_t count = model->shape->layer_count, each = count / stages, shorter = stages - count % stages;
    ll_layer_range layers;
    if (partition && ll_stage_layers(&layers, count, stages, stage, partition))
        return layers;
    if (ll_law_is(ll_profile_law(model->profile, LL_LAW_SGLANG_SPARE_LAYERS), "last"))
        return (ll_layer_range){stage * each, stage + 1 == stages ? count : (stage + 1) * each};
    layers.first = stage * each + ll_less(stage, shorter);
    layers.end = layers.first + each + (stage >= shorter);
    return layers;
}

/* BITS,I,H as in the law; NULL where the kernel is not known. */
static const char *mxfp4_layout(const ll_model *model, const ll_deployment *deployment)
{
    ll_law law = ll_profile_law(model->profile, LL_LAW_SGLANG_MXFP4);
    unsigned major = deployment->capability / 10;
    bool lacks_kernel = ll_law_has(law, "triton") && major && major < 10 && deployment->split.expert_parallel;
    char key[16];
    snprintf(key, sizeof key, "%u", major);
    if (lacks_kernel || ll_equal(ll_sglang_given(model->subject.options, "moe-runner-backend"), "triton"))
        return "16,64,1";
    return ll_law_get(law, deployment->gfx.code ? "amd" : key);
}

/* What one layer's experts take beyond their stored size: they are padded, and without a kernel made bfloat16. */
static uint64_t mxfp4_growth(bool *undefined, const ll_model *model, const ll_module *module,
                             const ll_deployment *deployment, ll_matrix cut)
{
    const char *layout = mxfp4_layout(model, deployment);
    if (!layout)
        return 0;
    bool inward = module->rule.role == LL_ROLE_EXPERT_IN;
    uint64_t width = ll_sglang_figure(layout, 1) * (module->rule.pair ? 2 : 1), hidden = ll_sglang_figure(layout, 2);
    uint64_t stored = ll_mul(undefined, cut.outputs, cut.inputs);
    uint64_t padded = ll_mul(undefined, ll_round_up(undefined, cut.outputs, inward ? width : hidden),
                             ll_round_up(undefined, cut.inputs, inward ? hidden : width));
    uint64_t bytes =
        ll_sglang_figure(layout, 0) == 4 ? padded / 2 + padded / MXFP4_GROUP : ll_mul(undefined, padded, 2);
    /* On Hopper, triton_kernels reorders the scales, and the layer keeps the stored ones too. */
    if (ll_sglang_figure(layout, 0) == 4 && deployment->capability == LL_HOPPER &&
        ll_law_has(ll_profile_law(model->profile, LL_LAW_SGLANG_MXFP4), "triton"))
        bytes = ll_add(undefined, bytes, padded / MXFP4_GROUP);
    return ll_mul(undefined, ll_less(bytes, stored / 2 + stored / MXFP4_GROUP),
                  module->experts / ll_sglang_expert_groups(model, &deployment->split));
}

static uint64_t rope_tables(bool *undefined, const ll_model *model, uint64_t context, ll_layer_range layers)
{
    ll_model built = *model;
    ll_shape shape = *model->shape;
    shape.rope_count = ll_sglang_has_own(model, "unscaled-rope") ? 0 : shape.rope_count;
    built.shape = &shape;
    uint64_t bytes = ll_rope_bytes(undefined, &built, sizeof(float), layers).weights_bytes;
    uint64_t heads = ll_sglang_has_own(model, "tower-rope") ? ll_model_vision_count(model, "num_heads") : 0;
    if (!heads)
        return bytes;
    uint64_t row = ll_model_vision_count(model, "hidden_size") / heads / 2 * sizeof(float);
    return ll_add(undefined, bytes, ll_mul(undefined, ll_max(context, TOWER_POSITIONS), row));
}

/* None of these is in the floor. */
static ll_rank_bytes buffers(bool *undefined, const ll_model *model, const ll_deployment *deployment,
                             ll_layer_range layers)
{
    uint64_t bytes = rope_tables(undefined, model, deployment->context, layers);
    LL_EACH (module, model->modules) {
        /* The shared placement counts MLA's copies of a quantized projection. SGLang copies a plain one too. */
        bool copied =
            module->rule.absorbed && module->format == LL_FORMAT_NONE && !ll_module_online_bits(model, module);
        if (!copied && !(module->stacked && module->format == LL_FORMAT_MXFP4))
            continue;
        ll_matrix cut = ll_shard_cut(undefined, model, module, ways(model, module, &deployment->split));
        uint64_t each = copied ? ll_mul(undefined, ll_mul(undefined, cut.outputs, cut.inputs), deployment->run_width)
                               : mxfp4_growth(undefined, model, module, deployment, cut);
        uint64_t count = ll_tensor_group_count(&(ll_tensor_group){.runs = module->layers}, layers.first, layers.end);
        bytes = ll_add(undefined, bytes, ll_mul(undefined, each, count));
    }
    return (ll_rank_bytes){0, bytes};
}

/* From the newest release of vLLM that has code of its own for the architecture. */
static ll_status find_family(ll_family *out, ll_arena *arena, const ll_profiles *shapes, const char *architecture)
{
    for (size_t i = ll_profiles_count(shapes); i-- > 0;) {
        ll_family family;
        LL_TRY(ll_family_find(&family, arena, ll_profiles_at(shapes, i), architecture));
        bool generic = family.lineage.count && ll_equal(family.lineage.items[0].name, "family.transformers");
        if (family.lineage.count && (!generic || !out->lineage.count))
            *out = family;
        if (family.lineage.count && !generic)
            break;
    }
    return LL_OK;
}

ll_status ll_sglang_model(const ll_model **out, ll_arena *arena, const ll_sglang_laws *laws)
{
    const ll_engine_subject *subject = laws->subject;
    ll_model *model = ll_arena_alloc(arena, 1, sizeof *model);
    if (!model)
        return ll_fail_memory();
    *model = (ll_model){.subject = *subject,
                        .shape = &laws->shape,
                        .profile = laws->profile,
                        .stage = stage_layers,
                        .buffers = buffers,
                        .ways = ways,
                        .expert_ranks = ll_sglang_expert_groups,
                        .short_mrope = true,
                        .pads_vocabulary = ll_law_yes(ll_profile_law(laws->profile, LL_LAW_SGLANG_PADS_VOCABULARY))};
    LL_TRY(find_family(&model->family, arena, subject->shapes, laws->shape.architecture));
    if (!model->family.lineage.count || !laws->shape.layer_count)
        return LL_OK;
    model->text_only =
        ll_sglang_has_own(model, "optional-tower") && !ll_sglang_given(subject->options, "enable-multimodal");
    model->stage_rule = ll_sglang_class_has(model, "last-head") ? "ends" : "head-everywhere";
    if (subject->options->quantization && subject->quant->method == LL_METHOD_NONE)
        model->online_bits.linear = model->online_bits.experts = 8;
    *out = model;
    return ll_model_fill(model, arena);
}
