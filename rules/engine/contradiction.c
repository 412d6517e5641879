/* Whether a config describes the tensors beside it. Only sizes that every family reads alike are compared. */
#include "rules/engine/model.h"

static const char *mismatch(ll_arena *arena, const ll_module *module, const char *what, uint64_t stored,
                            uint64_t stated)
{
    if (!stated || stored == stated)
        return NULL;
    return ll_format(arena, "The config makes %s %s, and %s has %s.", what, ll_count_text(arena, stated), module->name,
                     ll_count_text(arena, stored));
}

static const char *module_contradiction(ll_arena *arena, const ll_shape *shape, const ll_module *module)
{
    if (module->tower || module->draft)
        return NULL;
    if (module->rule.role == LL_ROLE_EMBEDDING && module->format == LL_FORMAT_NONE)
        return mismatch(arena, module, "the hidden size", module->size.inputs, shape->hidden);
    if (module->rule.role != LL_ROLE_KEY || !module->layers.count || module->rule.plain || !shape->understood)
        return NULL;
    const ll_layer_shape *layer = &shape->layers[module->layers.items[0].first];
    bool undefined = false;
    return mismatch(arena, module, "the width of the KV heads", module->size.outputs,
                    ll_mul(&undefined, layer->kv_heads, layer->head_size));
}

const char *ll_model_contradiction(ll_arena *arena, const ll_model *model)
{
    const ll_shape *shape = model->shape;
    uint64_t stored = 0;
    LL_EACH (module, model->modules) {
        const char *found = module_contradiction(arena, shape, module);
        if (found)
            return found;
        LL_EACH (run, module->layers)
            stored = ll_max(stored, run->last + 1);
    }
    for (size_t layer = stored; stored && layer < shape->layer_count; layer++)
        if (shape->layers[layer].mixer != LL_MIXER_NONE)
            return ll_format(arena, "The config has %zu layers, and the tensors end after %s.", shape->layer_count,
                             ll_count_text(arena, stored));
    return NULL;
}
