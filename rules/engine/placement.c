/* Adds the modules up for each pipeline stage. */
#include "rules/engine/law_table.h"
#include "rules/engine/shard.h"

#include <stdlib.h>

/* PyTorch's allocator: from this size a tensor has a segment of its own, and a short rest is not split off it. */
#define OWN_SEGMENT (10 * LL_MIB)
#define SEGMENT_MULTIPLE (2 * LL_MIB)
#define UNSPLIT_REST LL_MIB

enum {
    LOAD_ORDERS = 4
};

/* One module on one rank, in one layer. */
typedef struct {
    uint64_t floor, weights;
    ll_rank_bytes slots; /* of LoRA, which offload does not move */
    uint64_t allocation; /* its weight and those joined to it; 0 unless it is the first of them */
} held;

typedef struct {
    const ll_model *model;
    const ll_deployment *deployment;
    ll_law stages, towers;
    ll_shard_bytes *shards; /* for each module */
    held *modules;          /* likewise */
    bool undefined;
} tally;

typedef struct {
    ll_layer_range layers;
    bool first, last;
} stage;

static uint64_t expert_ranks(const ll_model *model, const ll_split_sizes *split)
{
    if (model->expert_ranks)
        return model->expert_ranks(model, split);
    return split->expert_parallel ? split->tp * split->dp : 1;
}

/* Experts go to ranks in runs, and the first ranks take the spare ones. */
static uint64_t experts_held(tally *sum, const ll_module *module, bool heavy)
{
    uint64_t ranks = expert_ranks(sum->model, &sum->deployment->split), experts = module->experts;
    /* Where a layer's experts differ in format, it is not known which rank gets which. */
    if (experts < sum->model->shape->experts)
        return experts / ranks;
    if (ranks > 1)
        experts = ll_add(&sum->undefined, experts, sum->model->redundant_experts);
    return experts / ranks + (heavy && experts % ranks);
}

static uint64_t heavy_ranks(const ll_model *model, const ll_split_sizes *split)
{
    LL_EACH (module, model->modules)
        if (ll_module_is_expert(module) && module->experts >= model->shape->experts)
            return (module->experts + model->redundant_experts) % expert_ranks(model, split);
    return 0;
}

uint64_t ll_allocator_rest(const ll_model *model, uint64_t bytes)
{
    uint64_t unsplit_from = ll_law_number(ll_profile_law(model->profile, LL_LAW_REPACK_UNSPLIT_BLOCKS)) * LL_MIB;
    uint64_t rest = (SEGMENT_MULTIPLE - bytes % SEGMENT_MULTIPLE) % SEGMENT_MULTIPLE;
    return bytes >= OWN_SEGMENT && (rest <= UNSPLIT_REST || (unsplit_from && bytes >= unsplit_from)) ? rest : 0;
}

static void hold_modules(tally *sum, bool heavy)
{
    const ll_model *model = sum->model;
    bool *undefined = &sum->undefined;
    for (size_t i = 0; i < model->modules.count; i++) {
        const ll_module *module = &model->modules.items[i];
        uint64_t experts = ll_module_is_expert(module) ? experts_held(sum, module, heavy) : 1;
        uint64_t copies = ll_mul(undefined, experts, module->copies);
        sum->modules[i] = (held){.floor = ll_mul(undefined, sum->shards[i].floor, copies),
                                 .weights = ll_mul(undefined, sum->shards[i].weights, copies)};
        if (model->slots)
            sum->modules[i].slots = model->slots(undefined, model, module, sum->deployment, experts);
        uint64_t *joined = &sum->modules[module->allocation].allocation;
        *joined = ll_add(undefined, *joined, ll_mul(undefined, sum->shards[i].matrix, experts));
    }
    for (size_t i = 0; i < model->modules.count; i++) {
        uint64_t rest = ll_allocator_rest(model, sum->modules[i].allocation);
        rest = ll_mul(undefined, rest, model->modules.items[i].copies);
        sum->modules[i].weights = ll_add(undefined, sum->modules[i].weights, rest);
    }
}

static uint64_t layers_within(const ll_runs *layers, ll_layer_range range)
{
    return ll_tensor_group_count(&(ll_tensor_group){.runs = *layers}, range.first, range.end);
}

/* How many times a stage holds a module. */
static uint64_t times_held(const tally *sum, const ll_module *module, const stage *on)
{
    if (module->layers.count)
        return layers_within(&module->layers, on->layers);
    if (module->tower)
        return on->first || !ll_law_is(sum->towers, "first");
    if (module->rule.role == LL_ROLE_TABLE || module->rule.everywhere)
        return 1;
    bool heads = ll_law_is(sum->stages, "head-everywhere");
    if (module->rule.role == LL_ROLE_EMBEDDING)
        return on->first || !(heads || ll_law_is(sum->stages, "ends")) || (on->last && sum->model->tied);
    return on->last || (module->rule.role == LL_ROLE_HEAD && (heads || ll_law_is(sum->stages, "every")));
}

/* The place of a module among the parameters of its layer: attention before the MLP, inward before outward. */
static unsigned load_order(const ll_rule *rule)
{
    bool outward = rule->role == LL_ROLE_ROW || rule->role == LL_ROLE_EXPERT_OUT;
    bool mlp = !rule->by_heads && (outward || rule->role == LL_ROLE_COLUMN || rule->role == LL_ROLE_EXPERT_IN);
    return (mlp ? 2U : 0U) + outward;
}

/* The engine moves whole parameters to the host, layer by layer, until it has moved at least `wanted`. */
static uint64_t offloaded_weights(const tally *sum, const stage *on, uint64_t wanted)
{
    uint64_t moved = 0;
    /* Weights that are quantized on the fly do not exist yet when offload runs. Unified memory has no other place. */
    if (sum->model->online_bits.linear || sum->deployment->unified_memory || sum->deployment->ignores_offload)
        return 0;
    for (size_t layer = on->layers.first; layer < on->layers.end; layer++)
        for (unsigned order = 0; order < LOAD_ORDERS; order++)
            for (size_t i = 0; i < sum->model->modules.count && moved < wanted; i++) {
                const ll_module *module = &sum->model->modules.items[i];
                if (load_order(&module->rule) == order &&
                    layers_within(&module->layers, (ll_layer_range){layer, layer + 1}))
                    moved += sum->modules[i].allocation;
            }
    return moved;
}

/* The most that offload can take from the floor: the amount asked for, and the parameter that crosses it. */
static uint64_t offloaded_floor(tally *sum, const stage *on, uint64_t wanted)
{
    uint64_t movable = 0, largest = 0;
    for (size_t i = 0; i < sum->model->modules.count; i++) {
        const ll_module *module = &sum->model->modules.items[i];
        uint64_t times = module->layers.count || module->tower || module->draft ? times_held(sum, module, on) : 0;
        movable += sum->modules[i].floor * times;
        largest = times ? ll_max(largest, sum->modules[i].allocation) : largest;
    }
    return ll_min(movable, ll_add(&sum->undefined, wanted, largest));
}

static uint64_t unplaced_share(const tally *sum, const stage *on)
{
    uint64_t bytes = 0;
    LL_EACH (unplaced, sum->model->unplaced) {
        const ll_tensor_group *group = &unplaced->group;
        uint64_t here = unplaced->layered ? layers_within(&group->runs, on->layers) : on->first ? group->tensors : 0;
        bytes += here * group->tensor_bytes;
    }
    return bytes / sum->deployment->split.tp;
}

static void add_bytes(bool *undefined, ll_rank_bytes *sum, ll_rank_bytes bytes, uint64_t times)
{
    sum->floor_bytes = ll_add(undefined, sum->floor_bytes, ll_mul(undefined, bytes.floor_bytes, times));
    sum->weights_bytes = ll_add(undefined, sum->weights_bytes, ll_mul(undefined, bytes.weights_bytes, times));
}

static ll_rank_bytes stage_bytes(tally *sum, const stage *on)
{
    const ll_model *model = sum->model;
    bool *undefined = &sum->undefined;
    /* Some releases build only the first of several draft layers. */
    uint64_t draft_layers = ll_max(1, ll_config_draft_layers(model->subject.config));
    ll_rank_bytes bytes = model->buffers(undefined, model, sum->deployment, on->layers);
    bytes.weights_bytes = ll_add(undefined, bytes.weights_bytes, unplaced_share(sum, on));
    for (size_t i = 0; i < model->modules.count; i++) {
        const ll_module *module = &model->modules.items[i];
        uint64_t times = times_held(sum, module, on), floor = ll_mul(undefined, sum->modules[i].floor, times);
        bytes.floor_bytes = ll_add(undefined, bytes.floor_bytes, module->draft ? floor / draft_layers : floor);
        /* A draft shares the embedding only when one stage holds both. */
        times += module->rule.role == LL_ROLE_EMBEDDING && model->loads_draft && on->last && !on->first;
        bytes.weights_bytes = ll_add(undefined, bytes.weights_bytes, ll_mul(undefined, sum->modules[i].weights, times));
    }
    uint64_t wanted = ll_or(model->subject.options->cpu_offload_bytes, 0);
    if (wanted && !*undefined) {
        bytes.floor_bytes -= ll_min(bytes.floor_bytes, offloaded_floor(sum, on, wanted));
        bytes.weights_bytes -= ll_min(bytes.weights_bytes - bytes.floor_bytes, offloaded_weights(sum, on, wanted));
    }
    for (size_t i = 0; i < model->modules.count && model->slots; i++) {
        const ll_module *module = &model->modules.items[i];
        add_bytes(undefined, &bytes, sum->modules[i].slots,
                  ll_mul(undefined, module->copies, times_held(sum, module, on)));
    }
    return bytes;
}

static void fill_stages(ll_placement *placement, tally *sum, bool heavy)
{
    hold_modules(sum, heavy);
    for (size_t i = 0; i < placement->stage_count; i++) {
        stage on = {sum->model->stage(sum->model, placement->stage_count, i), i == 0, i + 1 == placement->stage_count};
        placement->stages[i].light = stage_bytes(sum, &on);
        if (heavy)
            placement->stages[i].heavy = placement->stages[i].light;
    }
}

static ll_status place_alone(ll_placement *out, ll_arena *arena, const ll_model *model, const ll_deployment *deployment)
{
    const ll_split_sizes *split = &deployment->split;
    *out = (ll_placement){.stages = ll_arena_alloc(arena, split->pp, sizeof *out->stages),
                          .stage_count = split->pp,
                          .stage_ranks = split->tp * split->dp,
                          .basis = model->basis};
    tally sum = {.model = model,
                 .deployment = deployment,
                 .shards = ll_arena_alloc(arena, model->modules.count + 1, sizeof *sum.shards),
                 .modules = ll_arena_alloc(arena, model->modules.count + 1, sizeof *sum.modules)};
    if (!out->stages || !sum.shards || !sum.modules)
        return ll_fail_memory();
    if (split->pp > 1 && !model->stage_rule) {
        const char *name = ll_family_get(&model->family, "stages");
        sum.stages = ll_basis_rest_on(&out->basis, ll_profile_law_in_group(arena, model->profile, LL_LAW_STAGES, name));
        sum.towers = ll_profile_consult(&out->basis, model->profile, LL_LAW_TOWERS_STAGES);
    } else {
        sum.stages = (ll_law){.value = model->stage_rule ? model->stage_rule : ""};
        sum.towers = (ll_law){.value = ""};
    }
    for (size_t i = 0; i < model->modules.count; i++)
        sum.shards[i] = ll_shard_measure(&sum.undefined, model, &model->modules.items[i], deployment);

    uint64_t heavy = heavy_ranks(model, split);
    fill_stages(out, &sum, true);
    if (heavy)
        fill_stages(out, &sum, false);
    for (size_t i = 0; i < out->stage_count; i++)
        out->stages[i].heavy_ranks = heavy ? heavy : out->stage_ranks;
    return ll_bytes_status(sum.undefined, "the weights per GPU");
}

/* A draft runs on the last stage. An output head that it stores may be dropped for the target's equal one. */
static ll_status add_draft(ll_placement *placement, ll_arena *arena, const ll_model *model, ll_deployment deployment)
{
    const ll_model *draft = model->draft;
    ll_stage_bytes *last = &placement->stages[placement->stage_count - 1];
    ll_placement alone;
    bool undefined = false;
    deployment.beside_stages = deployment.split.pp > 1;
    deployment.split.pp = draft->staged ? deployment.split.pp : 1;
    deployment.method = NULL;
    LL_TRY(place_alone(&alone, arena, draft, &deployment));
    ll_rank_bytes bytes = alone.stages[alone.stage_count - 1].heavy;
    bool certain =
        !alone.basis.unchecked && !deployment.beside_stages && !model->subject.options->cpu_offload_bytes.value;
    bytes.floor_bytes = certain ? alone.stages->light.floor_bytes : 0;
    LL_EACH (module, draft->modules)
        if (module->rule.role == LL_ROLE_HEAD && draft->subject.is_draft_head)
            bytes.floor_bytes =
                ll_less(bytes.floor_bytes, ll_mul(&undefined, module->copies,
                                                  ll_shard_measure(&undefined, draft, module, &deployment).floor));
    add_bytes(&undefined, &last->heavy, bytes, 1);
    add_bytes(&undefined, &last->light, bytes, 1);
    return ll_bytes_status(undefined, "the weights per GPU");
}

ll_status ll_place_bytes(ll_placement *out, ll_arena *arena, const ll_model *model, const ll_deployment *deployment)
{
    LL_TRY(place_alone(out, arena, model, deployment));
    return model->draft ? add_draft(out, arena, model, *deployment) : LL_OK;
}

ll_status ll_place(ll_placement *out, ll_arena *arena, const ll_model *model, const ll_deployment *deployment)
{
    LL_TRY(ll_place_bytes(out, arena, model, deployment));
    return ll_check_cuts(out, arena, model, deployment);
}

static int compare_counts(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

/* `weights` is room for a count from each placement. */
static ll_rank_bytes pool_rank(uint64_t *weights, const ll_placements *all, size_t on, bool heavy)
{
    uint64_t floor = UINT64_MAX;
    for (size_t i = 0; i < all->count; i++) {
        ll_rank_bytes bytes = heavy ? all->items[i].stages[on].heavy : all->items[i].stages[on].light;
        floor = ll_min(floor, bytes.floor_bytes);
        weights[i] = bytes.weights_bytes;
    }
    qsort(weights, all->count, sizeof *weights, compare_counts);
    return (ll_rank_bytes){floor, weights[all->count / 2]};
}

ll_status ll_placement_pool(ll_placement *placement, ll_arena *arena, const ll_placements *all)
{
    uint64_t *weights = ll_arena_alloc(arena, all->count + 1, sizeof *weights);
    if (!weights)
        return ll_fail_memory();
    for (size_t i = 0; i < placement->stage_count && all->count; i++) {
        placement->stages[i].heavy = pool_rank(weights, all, i, true);
        placement->stages[i].light = pool_rank(weights, all, i, false);
    }
    return LL_OK;
}

ll_rank_bytes ll_placement_rank(const ll_placement *placement, uint64_t rank)
{
    const ll_stage_bytes *on = &placement->stages[rank / placement->stage_ranks];
    return rank % placement->stage_ranks < on->heavy_ranks ? on->heavy : on->light;
}
