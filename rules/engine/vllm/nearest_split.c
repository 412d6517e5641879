/* The nearest topology that removes a cause. Each is run through the same laws before it is offered. */
#include "rules/engine/vllm/trial.h"

#include <inttypes.h>

enum {
    MOST_GROWTH = 256
};

typedef struct {
    const ll_trial *refused;
    const ll_release_model *candidate;
    bool needs_room; /* the expected bytes must fit too */
    const char *fix; /* the result, or NULL */
    ll_split_sizes found;
} search;

static bool is_split(ll_cause_code code)
{
    return code == LL_SPLIT_INDIVISIBLE || code == LL_QUANT_BLOCK_MISALIGNED;
}

static bool is_capacity(ll_cause_code code)
{
    return code == LL_WEIGHTS_EXCEED_CAPACITY || code == LL_CONTEXT_EXCEEDS_CAPACITY;
}

/* No topology removes it. */
static bool is_lasting(ll_cause_code code)
{
    return !is_split(code) && !is_capacity(code);
}

static bool has_obstacle(const ll_trial *trial, bool (*wanted)(ll_cause_code))
{
    LL_EACH (obstacle, trial->start.obstacles)
        if (wanted(obstacle->cause.code))
            return true;
    return false;
}

static const char *split_fix(const ll_startup *from, const ll_split_sizes *to)
{
    ll_buffer text = {.arena = from->arena};
    ll_buffer_printf(&text, "use -tp %" PRIu64, to->tp);
    if (to->pp > 1 || from->split.pp > 1)
        ll_buffer_printf(&text, " -pp %" PRIu64, to->pp);
    if (to->expert_parallel)
        ll_buffer_puts(&text, " --enable-expert-parallel");
    if (ll_split_ranks(to) != ll_split_ranks(&from->split))
        ll_buffer_printf(&text, " on %s", ll_plural(from->arena, ll_split_ranks(to), "device"));
    return ll_buffer_text(&text);
}

/* Tries tp and pp as they are, and then with expert parallelism. */
static ll_status try_sizes(search *s, uint64_t tp, uint64_t pp)
{
    const ll_startup *from = &s->refused->start;
    ll_split_sizes split = from->split;
    split.tp = tp;
    split.pp = pp;
    bool possible = tp && from->shape->heads % tp == 0 && (pp == 1 || pp <= from->shape->layer_count);
    if (!possible || ll_split_ranks(&split) > LL_MOST_RANKS)
        return LL_OK;
    while (!s->fix) {
        ll_trial trial;
        LL_TRY(ll_trial_run(&trial, from->arena, s->candidate, from->device, split));
        bool splits = !has_obstacle(&trial, is_split) && trial.placement.doubts.count == 0;
        if (splits && !(s->needs_room && (trial.tight || has_obstacle(&trial, is_capacity)))) {
            s->fix = split_fix(from, &split);
            s->found = split;
        }
        if (splits || split.expert_parallel || !from->shape->experts)
            break;
        split.expert_parallel = true;
    }
    return LL_OK;
}

/* The largest tp that divides, with pipeline stages taking up the devices that it frees if they can. */
static ll_status find_divisible(search *s)
{
    ll_split_sizes from = s->refused->start.split;
    for (uint64_t tp = from.tp; tp > 0 && !s->fix; tp--) {
        if (from.tp % tp == 0)
            LL_TRY(try_sizes(s, tp, from.pp * (from.tp / tp)));
        if (tp < from.tp)
            LL_TRY(try_sizes(s, tp, from.pp));
    }
    if (from.pp > 1)
        LL_TRY(try_sizes(s, from.tp * from.pp, 1));
    return LL_OK;
}

static ll_status find_larger(search *s, ll_split_sizes from)
{
    for (uint64_t growth = 2; growth <= MOST_GROWTH && !s->fix; growth *= 2)
        for (uint64_t wider = growth; wider > 0; wider /= 2)
            LL_TRY(try_sizes(s, from.tp * wider, from.pp * (growth / wider)));
    return LL_OK;
}

/* Offered only where the user's own utilization is what refuses. */
static ll_status try_utilization(search *s)
{
    const ll_startup *from = &s->refused->start;
    const ll_ratio usual = {9, 10};
    ll_options options = *from->subject->options;
    ll_vllm_options own = *ll_vllm_of(&options);
    if (own.utilization.numerator * usual.denominator >= usual.numerator * own.utilization.denominator)
        return LL_OK;
    own.utilization = usual;
    options.own = &own;
    ll_engine_subject subject = *from->subject;
    subject.options = &options;
    ll_release_model candidate = *s->candidate;
    candidate.subject = &subject;
    ll_trial trial;
    LL_TRY(ll_trial_run(&trial, from->arena, &candidate, from->device, from->split));
    if (!trial.tight && !has_obstacle(&trial, is_capacity))
        s->fix = "use --gpu-memory-utilization 0.9";
    return LL_OK;
}

/* The nearest topology that divides and has room. Where none has, the nearest that divides. */
static ll_status fix_split(search *s, bool room_counts)
{
    search bare = {s->refused, s->candidate, .needs_room = false};
    LL_TRY(find_divisible(&bare));
    if (bare.fix && room_counts) {
        LL_TRY(find_divisible(s));
        LL_TRY(find_larger(s, bare.found));
    }
    if (!s->fix)
        *s = bare;
    return LL_OK;
}

static void offer(ll_arena *arena, ll_obstacle *obstacle, const search *s)
{
    ll_cause *cause = &obstacle->cause;
    /* Placement suggests a tp by the tensors alone. One that has been through every law replaces it. */
    bool untried = obstacle->scope != LL_SCOPE_TOPOLOGY && cause->fix && ll_starts_with(cause->fix, "use -");
    if (is_split(cause->code) && s->fix && (!cause->fix || untried))
        cause->fix = s->fix;
    else if (is_capacity(cause->code) && s->fix && s->needs_room)
        cause->fix = cause->fix ? ll_format(arena, "%s, or %s", cause->fix, s->fix) : s->fix;
}

ll_status ll_trial_find_fixes(ll_trial *trial, const ll_release_model *candidate)
{
    search s = {trial, candidate, .needs_room = true};
    /* What will fit is not worth knowing until the causes that outlast any topology are gone. */
    bool room_counts = !has_obstacle(trial, is_lasting);
    if (has_obstacle(trial, is_split)) {
        LL_TRY(fix_split(&s, room_counts));
    } else if (has_obstacle(trial, is_capacity) && room_counts) {
        LL_TRY(try_utilization(&s));
        LL_TRY(find_larger(&s, trial->start.split));
    }
    LL_EACH (obstacle, trial->start.obstacles)
        offer(trial->start.arena, obstacle, &s);
    return LL_OK;
}
