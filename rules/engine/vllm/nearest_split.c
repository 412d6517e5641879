/* For a split that does not divide, the nearest that does. Whether it also fits is for `fix` to find out. */
#include "rules/engine/vllm/trial.h"

#include <inttypes.h>

typedef struct {
    const ll_startup *refused;
    const ll_release_model *candidate;
    const char *found; /* or NULL */
} search;

static bool is_split(ll_cause_code code)
{
    return code == LL_SPLIT_INDIVISIBLE || code == LL_QUANT_BLOCK_MISALIGNED;
}

static bool divides(const ll_startup *start)
{
    LL_EACH (obstacle, start->obstacles)
        if (is_split(obstacle->cause.code))
            return false;
    return true;
}

static const char *split_text(const ll_startup *from, const ll_split_sizes *to)
{
    ll_buffer text = {.arena = from->arena};
    ll_buffer_printf(&text, "use -tp %" PRIu64, to->tp);
    if (to->pp > 1 || from->split.pp > 1)
        ll_buffer_printf(&text, " -pp %" PRIu64, to->pp);
    if (to->expert_parallel)
        ll_buffer_puts(&text, " --enable-expert-parallel");
    if (ll_split_ranks(to) != ll_split_ranks(&from->split))
        ll_buffer_printf(&text, " on %s", ll_plural(from->arena, ll_split_ranks(to), "GPU"));
    return ll_buffer_text(&text);
}

/* Tries tp and pp as they are, and then with expert parallelism. */
static ll_status try_sizes(search *s, uint64_t tp, uint64_t pp)
{
    const ll_startup *from = s->refused;
    ll_split_sizes split = from->split;
    split.tp = tp;
    split.pp = pp;
    bool possible = tp && from->shape->heads % tp == 0 && (pp == 1 || pp <= from->shape->layer_count);
    if (!possible || ll_split_ranks(&split) > LL_MOST_RANKS)
        return LL_OK;
    while (!s->found) {
        ll_trial trial;
        LL_TRY(ll_trial_run(&trial, from->arena, s->candidate, from->device, split));
        if (divides(&trial.start) && !trial.placement.doubts.count)
            s->found = split_text(from, &split);
        if (split.expert_parallel || !from->shape->experts)
            break;
        split.expert_parallel = true;
    }
    return LL_OK;
}

/* The largest tp that divides, with pipeline stages taking up the GPUs that it frees if they can. */
ll_status ll_trial_suggest_split(ll_trial *trial, const ll_release_model *candidate)
{
    search s = {&trial->start, candidate, NULL};
    ll_split_sizes from = trial->start.split;
    if (divides(&trial->start))
        return LL_OK;
    for (uint64_t tp = from.tp; tp > 0 && !s.found; tp--) {
        if (from.tp % tp == 0)
            LL_TRY(try_sizes(&s, tp, from.pp * (from.tp / tp)));
        if (tp < from.tp)
            LL_TRY(try_sizes(&s, tp, from.pp));
    }
    if (from.pp > 1)
        LL_TRY(try_sizes(&s, from.tp * from.pp, 1));
    LL_EACH (obstacle, trial->start.obstacles) {
        ll_cause *cause = &obstacle->cause;
        /* Placement suggests a tp by the tensors alone. One that has passed every check of a split replaces it. */
        bool untried = obstacle->scope != LL_SCOPE_TOPOLOGY && cause->fix && ll_starts_with(cause->fix, "use -");
        if (is_split(cause->code) && s.found && (!cause->fix || untried))
            cause->fix = s.found;
    }
    return LL_OK;
}
