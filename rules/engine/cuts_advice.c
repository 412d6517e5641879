/* Words the faults of a split as causes, with the nearest change that clears them all. */
#include "rules/engine/cuts.h"

#include <inttypes.h>

/* The attention heads are a start-up check's to refuse, but a fix must not break them. */
static bool heads_divide(const ll_shape *shape, uint64_t tp)
{
    for (size_t i = 0; i < shape->layer_count; i++) {
        uint64_t kv_heads = shape->layers[i].kv_heads;
        if (kv_heads && kv_heads % tp && tp % kv_heads)
            return false;
    }
    return shape->heads % tp == 0;
}

/* An option that keeps the topology, if one clears every fault. */
static const char *option_that_fixes(ll_cut_review trial)
{
    const ll_model *model = trial.model;
    if (!heads_divide(model->shape, trial.split.tp))
        return NULL;
    if (!trial.split.expert_parallel && model->shape->experts) {
        trial.split.expert_parallel = true;
        if (!ll_cut_review_run(&trial))
            return "add --enable-expert-parallel, which keeps each expert whole";
        trial.split.expert_parallel = false;
    }
    trial.whole_towers = ll_family_get(&model->family, "data-parallel-tower");
    if (trial.whole_towers && !ll_cut_review_run(&trial))
        return "add --mm-encoder-tp-mode data, which keeps the vision tower whole";
    return NULL;
}

static const char *nearest_fix(ll_arena *arena, ll_cut_review trial)
{
    const ll_split_sizes given = trial.split;
    const char *option = option_that_fixes(trial);
    if (option)
        return option;
    for (uint64_t tp = ll_min(given.tp - 1, trial.model->shape->heads); tp > 0; tp--) {
        trial.split = (ll_split_sizes){tp, given.pp, given.dp, given.dcp, given.expert_parallel};
        if (!heads_divide(trial.model->shape, tp) || ll_cut_review_run(&trial))
            continue;
        trial.split.pp = given.pp * (given.tp / tp);
        if (given.tp % tp || ll_cut_review_run(&trial))
            return ll_format(arena, "use -tp %" PRIu64, tp);
        return ll_format(arena, "use -tp %" PRIu64 ", with -pp %" PRIu64 " to keep every device", tp, trial.split.pp);
    }
    trial.split = (ll_split_sizes){given.tp, 1, given.dp, given.dcp, given.expert_parallel};
    return given.pp > 1 && !ll_cut_review_run(&trial) ? "use -pp 1" : NULL;
}

/* The start of a sentence, up to its verb. */
static const char *width_text(ll_arena *arena, const ll_cut_fault *found)
{
    const char *size = ll_count_text(arena, found->size);
    if (found->ways == 1)
        return ll_format(arena, "On each GPU %s is %s, which", found->what, size);
    return ll_format(arena, "%s cut %s, %s, to %s, which", ll_plural(arena, found->ways, "rank"), found->what, size,
                     ll_count_text(arena, found->held));
}

static const char *fault_text(ll_arena *arena, const ll_cut_fault *found)
{
    const char *size = ll_count_text(arena, found->size), *ranks = ll_plural(arena, found->ways, "rank");
    switch (found->kind) {
    case LL_CUT_UNEVEN:
        return ll_format(arena, "%s do not divide %s, %s.", ranks, found->what, size);
    case LL_CUT_TOO_FEW:
        return ll_format(arena, "%s are more than the %s %s.", ranks, size, found->what);
    case LL_CUT_UNCUTTABLE:
        return ll_format(arena, "This release cannot cut %s over %s.", found->what, ranks);
    case LL_CUT_STRANDED:
        return ll_format(arena, "Layer %s reads %s of layer %" PRIu64 ", which %s put on another stage.", size,
                         found->what, found->unit, ll_plural(arena, found->ways, "pipeline stage"));
    case LL_CUT_SMALL_GROUPS:
        return ll_format(arena,
                         "%s leaves the experts to %s in groups of %" PRIu64 ", too small for it at this hidden size.",
                         width_text(arena, found), found->unit_name, found->unit);
    default:
        return ll_format(arena, "%s is not a multiple of %s, %" PRIu64 ".", width_text(arena, found), found->unit_name,
                         found->unit);
    }
}

ll_status ll_check_cuts(ll_placement *placement, ll_arena *arena, const ll_model *model,
                        const ll_deployment *deployment)
{
    ll_cut_review found = {.model = model, .deployment = deployment, .split = deployment->split};
    if (!ll_cut_review_run(&found))
        return LL_OK;
    const char *fix = nearest_fix(arena, found);
    for (const ll_cut_fault *each = found.faults; each < found.faults + found.count; each++)
        LL_TRY(ll_refuse(each->certain ? &placement->causes : &placement->doubts, arena,
                         each->kind >= LL_CUT_MISALIGNED ? LL_QUANT_BLOCK_MISALIGNED : LL_SPLIT_INDIVISIBLE,
                         fault_text(arena, each), fix ? fix : each->otherwise));
    return ll_arena_status(arena);
}
