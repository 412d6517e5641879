#include "rules/engine/model.h"

enum {
    MOST_NAMED = 3 /* unplaced patterns in a warning */
};

bool ll_module_is_expert(const ll_module *module)
{
    return module->rule.role == LL_ROLE_EXPERT_IN || module->rule.role == LL_ROLE_EXPERT_OUT;
}

bool ll_layers_have(const ll_shape *shape, ll_layer_range layers, ll_mixer mixer)
{
    for (size_t i = layers.first; i < layers.end; i++)
        if (shape->layers[i].mixer == mixer)
            return true;
    return false;
}

bool ll_module_is_quantizable(const ll_module *module)
{
    ll_role role = module->rule.role;
    return !module->rule.plain && role != LL_ROLE_EMBEDDING && role != LL_ROLE_HEAD && role != LL_ROLE_TABLE;
}

uint64_t ll_module_group(const ll_model *model, const ll_module *module)
{
    const ll_quant *quant = model->subject.quant;
    uint64_t group = (ll_module_is_expert(module) ? quant->experts : quant->scheme).scale_columns;
    LL_EACH (piece, module->pieces)
        if (group && piece->kind == LL_PIECE_SCALE && piece->inputs > 1 &&
            piece->inputs == (module->size.inputs - 1) / group + 1)
            return group;
    return module->block.inputs;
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

bool ll_model_takes_none(const ll_model *model, const char *input)
{
    const json_t *limit = json_object_get(model->input_limits, input);
    if (json_is_object(limit))
        limit = json_object_get(limit, "count");
    return json_is_integer(limit) && json_integer_value(limit) == 0;
}

uint64_t ll_tower_heads(const ll_model *model, const ll_law *tower)
{
    const char *key = ll_law_get(*tower, "@heads");
    return key ? ll_model_vision_count(model, key) : 0;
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
        ll_warn(warnings, arena, LL_WARN_UNPLACED_TENSORS,
                "Loadline does not know how the engine splits %s (%s): %s%s. The estimate spreads them evenly over the "
                "GPUs, and they never cause an error.",
                ll_plural(arena, tensors, "tensor"), ll_size_text(arena, bytes), ll_join(arena, &names, ", "),
                model->unplaced.count > MOST_NAMED ? " and others" : "");
    const char *why = model->subject.attached.draft_problem;
    if (model->draft)
        ll_model_warn(warnings, arena, model->draft);
    else if (model->drafts && !has_draft(model))
        ll_warn(warnings, arena, LL_WARN_DRAFT_NOT_PLACED, "The figures leave out the draft model: %s.",
                why ? why : "Loadline does not know how this release loads it");
}
