/* A model under one release: its family, and what the options make of it. */
#include "rules/engine/model.h"

#include "rules/engine/law_table.h"
#include "rules/engine/vllm/effects.h"
#include "rules/engine/vllm/runner.h"

enum {
    MOST_NAMED = 3 /* unplaced patterns in a warning */
};

ll_layer_range ll_model_stage(const ll_model *model, uint64_t stages, uint64_t stage)
{
    const char *partition = ll_settings_get(&model->subject.options->env, "VLLM_PP_LAYER_PARTITION");
    ll_layer_range layers;
    /* A partition that does not add up is a start-up check's to refuse. */
    (void)ll_stage_layers(&layers, model->shape->layer_count, stages, stage, partition);
    return layers;
}

bool ll_module_is_expert(const ll_module *module)
{
    return module->rule.role == LL_ROLE_EXPERT_IN || module->rule.role == LL_ROLE_EXPERT_OUT;
}

bool ll_module_is_quantizable(const ll_module *module)
{
    ll_role role = module->rule.role;
    return !module->rule.plain && role != LL_ROLE_EMBEDDING && role != LL_ROLE_HEAD && role != LL_ROLE_TABLE;
}

uint64_t ll_module_online_bits(const ll_model *model, const ll_module *module)
{
    if (!ll_module_is_quantizable(module))
        return 0;
    return ll_module_is_expert(module) ? model->online_bits.experts : model->online_bits.linear;
}

uint64_t ll_model_vision_count(const ll_model *model, const char *key)
{
    const json_t *value = json_object_get(json_object_get(model->subject.config->root, "vision_config"), key);
    return json_is_array(value) ? json_array_size(value) : ll_config_number(value).value;
}

uint64_t ll_tower_heads(const ll_model *model, const ll_law *tower)
{
    const char *key = ll_law_get(*tower, "@heads");
    return key ? ll_model_vision_count(model, key) : 0;
}

static uint64_t redundant_experts(ll_arena *arena, const ll_options *options)
{
    const char *count = ll_settings_get(&options->other, "num-redundant-experts");
    const char *config = ll_settings_get(&options->other, "eplb-config");
    if (!count)
        count = ll_settings_get(&options->other, "eplb-config.num_redundant_experts");
    uint64_t experts = 0;
    json_t *parsed = NULL;
    if (options->eplb != LL_SWITCH_ON)
        return 0;
    if (count)
        return ll_parse_count(&experts, count) == LL_OK ? experts : 0;
    if (!config || ll_json_parse(&parsed, arena, ll_span_of(config)) != LL_OK)
        return 0;
    json_int_t number = json_integer_value(json_object_get(parsed, "num_redundant_experts"));
    return number > 0 ? (uint64_t)number : 0;
}

static ll_status read_online_bits(ll_model *model, ll_arena *arena)
{
    const char *method = model->subject.options->quantization;
    if (!method || model->subject.quant->method != LL_METHOD_NONE)
        return LL_OK;
    const char *value = ll_law_get(ll_profile_consult(&model->basis, model->profile, LL_LAW_ONLINE_BITS), method);
    ll_strings bits = ll_split(arena, value ? value : "", ",");
    if (bits.count != 2) {
        model->basis.unchecked = ll_profile_law(model->profile, LL_LAW_ONLINE_BITS).name;
        return LL_OK;
    }
    LL_TRY(ll_parse_count(&model->online_bits.linear, bits.items[0]));
    return ll_parse_count(&model->online_bits.experts, bits.items[1]);
}

/* All but the modules. *out is NULL where the architecture has no law. */
static ll_status read_laws(ll_model **out, ll_arena *arena, const ll_engine_subject *subject, const ll_shape *shape,
                           ll_profile profile)
{
    const ll_options *options = subject->options;
    ll_model *model = ll_arena_alloc(arena, 1, sizeof *model);
    *out = NULL;
    if (!model)
        return ll_fail_memory();
    *model = (ll_model){.subject = *subject, .shape = shape, .profile = profile};
    LL_TRY(ll_family_find(&model->family, arena, profile, shape->architecture));
    if (!model->family.lineage.count || !shape->layer_count)
        return LL_OK;

    if (ll_equal(options->model_impl, "transformers") && !ll_family_get(&model->family, "listed-only"))
        model->family.basis.unchecked = "family.transformers";
    model->basis = model->family.basis;
    model->pools = ll_runner_of(&model->basis, profile, subject) != LL_GENERATES;
    model->loads_draft = ll_family_get(&model->family, "draft") && ll_speculates_with_mtp(options);
    model->whole_towers =
        ll_equal(options->mm_encoder_tp_mode, "data") && ll_family_get(&model->family, "data-parallel-tower");
    model->redundant_experts = redundant_experts(arena, options);
    *out = model;
    return read_online_bits(model, arena);
}

ll_status ll_model_sort(const ll_model **out, ll_arena *arena, const ll_engine_subject *subject, const ll_shape *shape,
                        ll_profile profile)
{
    ll_model *model = NULL;
    LL_TRY(read_laws(&model, arena, subject, shape, profile));
    *out = model;
    return model ? ll_model_fill(model, arena) : LL_OK;
}

ll_status ll_model_resort(const ll_model **out, ll_arena *arena, const ll_model *sorted, ll_profile profile)
{
    ll_model *model = NULL;
    LL_TRY(read_laws(&model, arena, &sorted->subject, sorted->shape, profile));
    *out = model;
    if (!model)
        return LL_OK;
    if (model->pools != sorted->pools || !ll_family_same(&model->family, &sorted->family))
        return ll_model_fill(model, arena);
    model->modules = sorted->modules;
    model->unplaced = sorted->unplaced;
    model->dropped = sorted->dropped;
    model->tied = sorted->tied;
    model->gated_experts = sorted->gated_experts;
    return ll_arena_status(arena);
}

static bool has_draft(const ll_model *model)
{
    LL_EACH (module, model->modules)
        if (module->draft)
            return true;
    return false;
}

void ll_model_warn(ll_warnings *warnings, ll_arena *arena, const ll_model *model)
{
    ll_strings names = {0};
    uint64_t tensors = 0, bytes = 0;
    /* Parts of a payload whose sum was checked. */
    LL_EACH (unplaced, model->unplaced) {
        tensors += unplaced->group.tensors;
        bytes += unplaced->group.bytes;
        if (names.count < MOST_NAMED && !ll_strings_have(&names, unplaced->group.pattern))
            LL_PUSH(arena, names, unplaced->group.pattern);
    }
    if (tensors)
        ll_warn(warnings, arena, "unplaced-tensors",
                "No law places %s (%s): %s%s. The floor leaves them out, and the weights share them evenly.",
                ll_plural(arena, tensors, "tensor"), ll_size_text(arena, bytes), ll_join(arena, &names, ", "),
                model->unplaced.count > MOST_NAMED ? " and others" : "");
    const char *draft = json_string_value(json_object_get(model->subject.options->speculative_config, "model"));
    bool drafts = (draft && !ll_equal(draft, "ngram")) || ll_speculates_with_mtp(model->subject.options);
    if (drafts && !has_draft(model))
        ll_warn(warnings, arena, "draft-not-placed",
                "The weights leave out the draft model: only a checkpoint's own MTP layers are placed.");
}
