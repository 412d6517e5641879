/* Sorts a checkpoint's tensors into modules, leaving out those that the release does not load. */
#include "rules/engine/model.h"

#include <string.h>

enum {
    MOST_BESIDE = 64 /* the bits of a mask */
};

typedef LL_LIST(ll_stored) stored_list;

/* A weight that is being turned into modules, and the tensors that share its stem. */
typedef struct {
    const ll_stored *weight;
    ll_stored *beside[MOST_BESIDE];
    size_t count;
    ll_module base;
} candidate;

/* What makes one layer's module differ from another's. */
typedef struct {
    uint64_t beside, copies, kv_heads;
} likeness;

static bool holds(const ll_stored *stored, uint64_t number)
{
    return ll_tensor_group_count(&stored->part->group, number, number + 1) > 0;
}

static bool is_draft(const ll_model *model, const ll_census_part *part)
{
    const char *root = ll_family_get(&model->family, "draft");
    return part->class == LL_CLASS_DRAFT || (root && !ll_equal(root, "layers") && strstr(part->group.pattern, root));
}

bool ll_tower_is_dropped(ll_arena *arena, const ll_model *model, const ll_law *tower)
{
    const char *listed = ll_law_get(*tower, "@inputs");
    if (!listed || !ll_family_get(&model->family, "optional-tower"))
        return false;
    if (model->text_only)
        return true;
    ll_strings inputs = ll_split(arena, listed, ",");
    LL_EACH (input, inputs)
        if (!ll_model_takes_none(model, *input))
            return false;
    return true;
}

static bool layer_builds(const ll_model *model, const ll_module *module, const ll_layer_shape *layer)
{
    if (module->rule.indexer && ll_family_get(&model->family, "indexer-follows-config"))
        return layer->has_indexer;
    bool key_or_value = module->rule.role == LL_ROLE_KEY || module->rule.role == LL_ROLE_VALUE;
    return !(key_or_value && layer->shares_cache && ll_family_get(&model->family, "shared-cache-drops-kv"));
}

static bool stores_value(const stored_list *all, uint64_t layer)
{
    LL_EACH (stored, *all)
        if (stored->part->layered && ll_ends_with(stored->stem, ".v_proj") && holds(stored, layer))
            return true;
    return false;
}

static uint64_t beside_at(const candidate *from, uint64_t number)
{
    uint64_t mask = 0;
    for (size_t i = 0; i < from->count; i++) {
        if (holds(from->beside[i], number)) {
            mask |= UINT64_C(1) << i;
            from->beside[i]->claimed = true;
        }
    }
    return mask;
}

static bool add_module(ll_model *model, ll_arena *arena, const candidate *from, likeness like)
{
    const ll_stored *beside[MOST_BESIDE];
    size_t count = 0;
    for (size_t i = 0; i < from->count; i++)
        if (like.beside >> i & 1)
            beside[count++] = from->beside[i];
    ll_module module = from->base;
    module.copies = like.copies;
    module.kv_heads = like.kv_heads;
    if (!ll_module_describe(&module, arena, model, from->weight, beside, count))
        return false;
    LL_PUSH(arena, model->modules, module);
    return ll_arena_status(arena) == LL_OK;
}

static void add_layer(ll_arena *arena, ll_runs *layers, uint64_t layer)
{
    if (layers->count && layers->items[layers->count - 1].last + 1 == layer)
        layers->items[layers->count - 1].last = layer;
    else
        LL_PUSH(arena, *layers, (ll_run){layer, layer, 1});
}

/* One module for each set of layers that look alike. Layers past the config's count are not built. */
static bool add_layered(ll_model *model, ll_arena *arena, const stored_list *all, const candidate *from)
{
    bool copies_key = from->base.rule.role == LL_ROLE_KEY && ll_family_get(&model->family, "value-from-key");
    size_t first = model->modules.count;
    LL_LIST(likeness) seen = {0};
    LL_EACH (run, from->weight->part->group.runs) {
        for (uint64_t layer = run->first; layer <= run->last && layer < model->shape->layer_count; layer++) {
            const ll_layer_shape *shape = &model->shape->layers[layer];
            likeness like = {beside_at(from, layer), run->each, shape->kv_heads};
            if (!layer_builds(model, &from->base, shape))
                continue;
            if (from->base.rule.role != LL_ROLE_KEY && from->base.rule.role != LL_ROLE_VALUE &&
                from->base.rule.role != LL_ROLE_QKV)
                like.kv_heads = 0;
            like.copies += copies_key && !stores_value(all, layer) ? run->each : 0;
            size_t at = 0;
            while (at < seen.count && memcmp(&seen.items[at], &like, sizeof like) != 0)
                at++;
            if (at == seen.count) {
                LL_PUSH(arena, seen, like);
                if (!add_module(model, arena, from, like)) {
                    model->modules.count = first;
                    return false;
                }
            }
            add_layer(arena, &model->modules.items[first + at].layers, layer);
        }
    }
    return true;
}

static bool add_unlayered(ll_model *model, ll_arena *arena, const candidate *from)
{
    const ll_tensor_group *group = &from->weight->part->group;
    const ll_run *run = group->runs.items;
    likeness like = {beside_at(from, run->first), group->tensors, model->shape->kv_heads};
    if (!ll_module_is_expert(&from->base))
        return add_module(model, arena, from, like);
    /* Each run of a draft counts the experts of its layers. */
    like.copies = run->each;
    if (!add_module(model, arena, from, like))
        return false;
    model->modules.items[model->modules.count - 1].copies *= group->tensors / ll_max(run->each, 1);
    return true;
}

/* Norms and single values are whole on each rank unless a law says otherwise. */
static bool is_whole_by_nature(const ll_stored *stored)
{
    const ll_tensor_group *group = &stored->part->group;
    const char *dot = strrchr(stored->stem, '.');
    bool single = group->tensor_bytes * 8 == ll_dtype_bits(group->dtype);
    return single || (group->shape.rank == 1 && strstr(dot ? dot : stored->stem, "norm"));
}

static ll_status find_rule(ll_module *module, ll_arena *arena, const ll_model *model, const ll_stored *weight)
{
    module->tower = ll_family_tower(&model->family, weight->stem);
    /* A tower that has no law here reuses the language model's names, and must not take its rules. */
    if (!module->tower && (weight->part->class == LL_CLASS_VISION || strstr(weight->stem, "audio")))
        return LL_OK;
    LL_TRY(ll_family_rule(&module->rule, arena, &model->family, module->tower, weight->stem));
    /* Experts end in the names of an MLP too, and are not cut like one. */
    if (weight->part->class == LL_CLASS_ROUTED_EXPERTS && !ll_module_is_expert(module) &&
        module->rule.role != LL_ROLE_WHOLE)
        module->rule.role = LL_ROLE_UNPLACED;
    bool scores = model->pools && (ll_starts_with(weight->stem, "score") || ll_starts_with(weight->stem, "classifier"));
    if (module->rule.role == LL_ROLE_UNPLACED && (scores || is_whole_by_nature(weight)))
        module->rule.role = LL_ROLE_WHOLE;
    module->rule.plain |= weight->part->group.shape.rank < 2 || module->rule.float32;
    if (module->tower)
        module->rule.plain |= weight->part->group.shape.rank > 2 || ll_law_has(*module->tower, "@unquantized");
    return LL_OK;
}

static bool is_loaded(ll_arena *arena, const ll_model *model, const ll_module *module)
{
    ll_role role = module->rule.role;
    if (module->draft)
        return model->loads_draft && role != LL_ROLE_UNUSED && role != LL_ROLE_EMBEDDING && role != LL_ROLE_HEAD;
    if (module->tower)
        return !ll_tower_is_dropped(arena, model, module->tower);
    return role != LL_ROLE_UNUSED && !(role == LL_ROLE_HEAD && (model->shape->tied || model->pools));
}

static bool overlaps(const ll_stored *stored, const ll_runs *runs)
{
    LL_EACH (run, *runs)
        if (ll_tensor_group_count(&stored->part->group, run->first, run->last + 1))
            return true;
    return false;
}

static ll_status sort_weight(ll_model *model, ll_arena *arena, const stored_list *all, const ll_stored *weight)
{
    const ll_census_part *part = weight->part;
    candidate from = {.weight = weight, .base = {.name = weight->stem, .draft = is_draft(model, part)}};
    LL_EACH (other, *all)
        if (other->kind != LL_PIECE_WEIGHT && from.count < MOST_BESIDE && ll_equal(other->stem, weight->stem) &&
            overlaps(other, &part->group.runs))
            from.beside[from.count++] = other;
    LL_TRY(find_rule(&from.base, arena, model, weight));

    bool loaded = is_loaded(arena, model, &from.base);
    if (!loaded && from.base.tower && add_unlayered(model, arena, &from)) {
        model->modules.count--;
        LL_PUSH(arena, model->dropped, model->modules.items[model->modules.count]);
    }
    bool layered = part->layered && !from.base.draft && !from.base.tower;
    if (!loaded || (layered && part->group.runs.items[0].first >= model->shape->layer_count)) {
        for (size_t i = 0; i < from.count; i++)
            from.beside[i]->claimed = true;
        return LL_OK;
    }
    if (from.base.rule.role != LL_ROLE_UNPLACED &&
        (layered ? add_layered(model, arena, all, &from) : add_unlayered(model, arena, &from)))
        return LL_OK;
    for (size_t i = 0; i < from.count; i++)
        from.beside[i]->claimed = false;
    LL_PUSH(arena, model->unplaced, (ll_unplaced){part->group, layered});
    return ll_arena_status(arena);
}

static ll_status sort_tensors(ll_model *model, ll_arena *arena)
{
    stored_list all = {0};
    LL_EACH (part, model->subject.census->parts)
        if (part->group.tensors)
            LL_PUSH(arena, all, ll_stored_read(arena, part));
    LL_EACH (stored, all)
        if (stored->kind == LL_PIECE_WEIGHT)
            LL_TRY(sort_weight(model, arena, &all, stored));
    /* What only looked like a companion stands alone, under its whole name. */
    LL_EACH (stored, all) {
        ll_stored alone = {.part = stored->part, .stem = stored->part->group.pattern, .kind = LL_PIECE_WEIGHT};
        if (stored->kind != LL_PIECE_WEIGHT && !stored->claimed)
            LL_TRY(sort_weight(model, arena, &all, &alone));
    }
    return LL_OK;
}

static bool are_joined(const ll_module *a, const ll_module *b)
{
    const char *dot = strrchr(a->name, '.');
    size_t parent = dot ? (size_t)(dot - a->name) + 1 : 0;
    if ((a->rule.role == LL_ROLE_WHOLE) != (b->rule.role == LL_ROLE_WHOLE))
        return false;
    if (!a->rule.joins || !b->rule.joins || a->draft != b->draft || ll_equal(a->name, b->name) ||
        strncmp(a->name, b->name, parent) != 0 || strchr(b->name + parent, '.'))
        return false;
    return a->layers.count ? b->layers.count && a->layers.items[0].first == b->layers.items[0].first : !b->layers.count;
}

static void relate_modules(ll_model *model)
{
    model->tied = !model->pools || model->shape->tied;
    for (size_t i = 0; i < model->modules.count; i++) {
        ll_module *module = &model->modules.items[i];
        size_t first = ll_family_get(&model->family, "unjoined") && !ll_module_is_expert(module) ? i : 0;
        while (first < i && !are_joined(&model->modules.items[first], module))
            first++;
        module->allocation = first;
        model->tied &= module->rule.role != LL_ROLE_HEAD;
        model->gated_experts |= module->rule.role == LL_ROLE_EXPERT_IN && (module->rule.pair || first != i);
    }
}

ll_status ll_model_fill(ll_model *model, ll_arena *arena)
{
    LL_TRY(sort_tensors(model, arena));
    relate_modules(model);
    return ll_arena_status(arena);
}
