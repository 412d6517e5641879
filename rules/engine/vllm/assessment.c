/* Tries one topology, and decides which of the laws' findings refuse and which only warn. */
#include "rules/engine/vllm/backend.h"
#include "rules/engine/vllm/choice.h"
#include "rules/engine/vllm/conflicts.h"
#include "rules/engine/vllm/law_table.h"
#include "rules/engine/vllm/lora.h"
#include "rules/engine/vllm/rocm.h"

/* Why a finding cannot refuse even in its own release, or NULL. */
static const char *doubt_about(const ll_vllm_laws *engine, const ll_startup *start, const ll_obstacle *obstacle)
{
    ll_cause_code code = obstacle->cause.code;
    bool rests_on_device = obstacle->scope >= LL_SCOPE_WEIGHTS ||
                           (obstacle->scope == LL_SCOPE_KERNELS && code != LL_QUANTIZATION_UNSUPPORTED);
    if (engine->effects.voided_by[obstacle->scope])
        return ll_format(start->arena, "%s could change this", engine->effects.voided_by[obstacle->scope]);
    if (obstacle->basis.unchecked)
        return ll_format(start->arena, "Loadline has not confirmed this for vLLM %s, so it is only a warning.",
                         ll_profile_release(start->profile));
    return rests_on_device ? ll_device_doubt(start->device, obstacle->scope >= LL_SCOPE_WEIGHTS, start->split.pp)
                           : NULL;
}

/* Where the weights alone do not fit, no context does either. */
static bool implies(ll_cause_code found, ll_cause_code code)
{
    return found == code || (found == LL_WEIGHTS_EXCEED_CAPACITY && code == LL_CONTEXT_EXCEEDS_CAPACITY);
}

static bool refuses_with(const ll_vllm_laws *engine, const ll_trial *trial, ll_cause_code code)
{
    LL_EACH (obstacle, trial->start.obstacles)
        if (implies(obstacle->cause.code, code) && !doubt_about(engine, &trial->start, obstacle))
            return true;
    return false;
}

/* Gives a doubt to each finding that some other release does not share. */
static ll_status compare_releases(const char **doubts, ll_vllm_laws *engine, const ll_startup *start)
{
    size_t open = 0;
    for (size_t i = 0; i < start->obstacles.count; i++)
        open += !doubts[i];
    for (size_t index = start->profile.index; index-- > 0 && open;) {
        ll_profile profile = ll_profiles_at(engine->profiles, index);
        if (!ll_vllm_registers(engine, profile))
            continue;
        const ll_release_model *other = NULL;
        ll_trial trial = {0};
        LL_TRY(ll_vllm_candidate(&other, engine, index));
        if (other->model)
            LL_TRY(ll_trial_run(&trial, start->arena, other, start->device, start->split));
        for (size_t i = 0; i < start->obstacles.count; i++) {
            if (!doubts[i] && !refuses_with(engine, &trial, start->obstacles.items[i].cause.code)) {
                doubts[i] = ll_format(start->arena, "in vLLM %s, but not known to hold in %s: name the runtime",
                                      ll_profile_release(start->profile), ll_profile_release(profile));
                open--;
            }
        }
    }
    return LL_OK;
}

static ll_status add_cause(ll_assessment *out, ll_arena *arena, const ll_vllm_laws *engine, const ll_obstacle *obstacle)
{
    const ll_cause *cause = &obstacle->cause;
    if (obstacle->scope < LL_SCOPE_WEIGHTS)
        return ll_refuse(&out->causes, arena, cause->code, cause->text, cause->fix);
    return ll_refuse_capacity(&out->causes, arena, cause->code, cause->floor, cause->ceiling,
                              &engine->subject.census->layout->digest, cause->text, cause->fix);
}

static ll_status judge(ll_assessment *out, ll_vllm_laws *engine, const ll_startup *start)
{
    size_t count = start->obstacles.count;
    const char **doubts = ll_arena_alloc(start->arena, count + 1, sizeof *doubts);
    if (!doubts)
        return ll_fail_memory();
    for (size_t i = 0; i < count; i++)
        doubts[i] = engine->authority == LL_AUTHORITY_ADVISES ? engine->why_advisory
                                                              : doubt_about(engine, start, &start->obstacles.items[i]);
    if (engine->authority == LL_AUTHORITY_COMMON && !engine->subject.surveying)
        LL_TRY(compare_releases(doubts, engine, start));
    for (size_t i = 0; i < count; i++) {
        if (doubts[i])
            ll_warn_instead(&out->warnings, start->arena, &start->obstacles.items[i].cause, doubts[i]);
        else
            LL_TRY(add_cause(out, start->arena, engine, &start->obstacles.items[i]));
    }
    return LL_OK;
}

/* The floor that holds in every release that has the architecture, and the median of their weights. */
static ll_status pool_releases(ll_trial *trial, ll_vllm_laws *engine)
{
    ll_arena *arena = trial->start.arena;
    ll_placements all = {0};
    LL_PUSH(arena, all, trial->placement);
    for (size_t index = trial->start.profile.index; index-- > 0;) {
        const ll_release_model *other = NULL;
        LL_TRY(ll_vllm_candidate(&other, engine, index));
        if (!other->model)
            continue;
        ll_placement placement;
        LL_TRY(ll_place_bytes(&placement, arena, other->model, &trial->deployment));
        LL_PUSH(arena, all, placement);
    }
    return ll_placement_pool(&trial->placement, arena, &all);
}

static void copy_figures(ll_assessment *out, ll_arena *arena, const ll_vllm_laws *engine, const ll_trial *trial)
{
    out->release = ll_profile_release(trial->start.profile);
    out->utilization = trial->utilization;
    out->context = ll_some(trial->start.context);
    out->binding = engine->authority == LL_AUTHORITY_BINDS && !trial->placement.basis.unchecked &&
                   !engine->effects.voided_by[LL_SCOPE_WEIGHTS];
    for (uint64_t rank = 0; rank < ll_split_ranks(&trial->start.split); rank++)
        LL_PUSH(arena, out->ranks, ll_placement_rank(&trial->placement, rank));
    if (engine->subject.options->context.kind == LL_CONTEXT_FITTED && trial->context_ceiling.known)
        LL_PUSH(arena, out->assumptions,
                "The engine will fit the context itself. The one shown is an upper limit, and it may choose a shorter "
                "one.");
    ll_rocm_add_assumptions(&out->assumptions, &trial->start);
    out->attention_backends = trial->attention_backends;
    out->bytes_per_token = trial->bytes_per_token;
    out->context_bytes = trial->context_bytes;
    out->context_ceiling = trial->context_ceiling;
    out->request_ceiling = trial->request_ceiling;
    LL_EACH (warning, trial->start.warnings)
        LL_PUSH(arena, out->warnings, *warning);
}

/*
 * vLLM checks the heads and the length before it knows how to load a model. Those are read right only from a plain
 * config: one that is not nested, has no class of its own, scales no rope and is a generating model's.
 */
static void object_by_config(ll_assessment *out, ll_arena *arena, const ll_vllm_laws *engine, const ll_device *device,
                             const ll_split_sizes *split)
{
    const ll_config *config = engine->subject.config;
    const ll_shape *shape = &engine->shape;
    if (engine->common.release_unknown || config->text != config->root || json_object_get(config->root, "auto_map") ||
        !ll_matches_any(arena, shape->architecture, "*ForCausalLM *LMHeadModel"))
        return;
    ll_startup start = {arena, &engine->subject, shape, engine->nearest, device, .split = *split};
    ll_startup_heads(&start);
    ll_backend_check_names(&start);
    if (!shape->rope_count || (shape->rope_count == 1 && ll_equal(shape->rope->type, "default")))
        ll_startup_length(&start);
    LL_EACH (obstacle, start.obstacles)
        if (!engine->effects.voided_by[obstacle->scope])
            ll_warn_instead(&out->warnings, arena, &obstacle->cause, "by config.json alone");
}

/* These need no law for the architecture. */
static void object_to_flags(ll_assessment *out, ll_arena *arena, const ll_vllm_laws *engine, const ll_device *device,
                            const ll_split_sizes *split)
{
    ll_startup start = {arena, &engine->subject, &engine->shape, engine->nearest, device, .split = *split};
    if (engine->common.release_unknown)
        return;
    ll_startup_lora(&start, NULL);
    ll_startup_whole_gpu(&start);
    LL_EACH (warning, start.warnings)
        LL_PUSH(arena, out->warnings, *warning);
}

static bool conflicts_in(const ll_startup *start, size_t index, ll_law conflict)
{
    ll_startup other = *start;
    other.profile.index = index;
    ll_conflicts found = ll_conflicts_of(&other);
    LL_EACH (each, found)
        if (ll_equal(each->name, conflict.name))
            return true;
    return false;
}

/* Of those that every release that the runtime may be has. */
static void warn_of_conflicts(ll_assessment *out, const ll_vllm_laws *engine, const ll_startup *start)
{
    ll_conflicts found = ll_conflicts_of(start);
    LL_EACH (conflict, found)
        if (conflicts_in(start, engine->possible.first, *conflict) &&
            conflicts_in(start, engine->possible.last, *conflict))
            ll_warn_against(&out->warnings, start->arena, LL_WARN_OPTION_UNSUPPORTED, "In vLLM %s, %s",
                            ll_profile_release(start->profile), conflict->about);
}

ll_status ll_vllm_assess(ll_assessment *out, ll_arena *arena, ll_engine *opened, const ll_device *device,
                         const ll_split_sizes *split)
{
    static const ll_device unknown_device = {.name = "the device"};
    ll_vllm_laws *engine = opened->own;
    *out = (ll_assessment){.registry = engine->common.registry,
                           .release = engine->common.release,
                           .release_unknown = engine->common.release_unknown,
                           .utilization = engine->common.utilization};
    LL_EACH (warning, engine->common.warnings)
        LL_PUSH(arena, out->warnings, *warning);
    LL_EACH (assumption, engine->common.assumptions)
        LL_PUSH(arena, out->assumptions, *assumption);
    device = device ? device : &unknown_device;
    if (engine->authority == LL_AUTHORITY_NONE) {
        object_by_config(out, arena, engine, device, split);
        object_to_flags(out, arena, engine, device, split);
        if (!engine->common.release_unknown)
            warn_of_conflicts(out, engine,
                              &(ll_startup){arena, &engine->subject, &engine->shape, engine->nearest, .split = *split});
        return ll_arena_status(arena);
    }

    ll_trial trial;
    LL_TRY(ll_trial_run(&trial, arena, engine->chosen, device, *split));
    if (!engine->subject.surveying)
        LL_TRY(ll_trial_suggest_split(&trial, engine->chosen));
    LL_TRY(judge(out, engine, &trial.start));
    warn_of_conflicts(out, engine, &trial.start);
    if (engine->authority == LL_AUTHORITY_COMMON && !engine->subject.surveying)
        LL_TRY(pool_releases(&trial, engine));
    copy_figures(out, arena, engine, &trial);
    ll_stage_figures *stages = ll_arena_alloc(arena, 1, sizeof *stages);
    if (stages)
        *stages = (ll_stage_figures){trial.model,
                                     trial.start.device,
                                     trial.deployment,
                                     trial.placement.stages,
                                     trial.cache,
                                     trial.start.limit,
                                     .reserves_block =
                                         ll_law_yes(ll_profile_law(trial.start.profile, LL_LAW_CACHE_NULL_BLOCK))};
    out->stages = stages;
    LL_TRY(ll_arena_status(engine->arena));
    return ll_arena_status(arena);
}
