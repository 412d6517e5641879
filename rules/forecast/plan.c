#include "rules/forecast/plan.h"

#include "base/text.h"

#include <string.h>

#define MEASURED_NO "measured-incompatible"
#define CONCURRENCY_UNMET "concurrency-unmet"

typedef struct {
    ll_arena *arena;
    ll_engine *engine;
    const ll_plan_goal *goal;
    ll_plan *plan;
    bool hopeless; /* no topology of this device can help */
    bool blocked_by_memory;
} search;

static bool names(const char *code, ll_cause_code cause)
{
    return ll_equal(code, ll_cause_name(cause));
}

/* A split that does not divide says little, so it never displaces another obstacle. */
static void note_obstacle(search *state, const char *code, const char *text, bool binding)
{
    bool memory = names(code, LL_WEIGHTS_EXCEED_CAPACITY) || names(code, LL_CONTEXT_EXCEEDS_CAPACITY) ||
                  ll_equal(code, CONCURRENCY_UNMET);
    bool lasting = names(code, LL_DEVICE_CAPABILITY_TOO_LOW) || names(code, LL_DTYPE_UNSUPPORTED) ||
                   names(code, LL_QUANTIZATION_UNSUPPORTED) || names(code, LL_TENSOR_TYPE_UNSUPPORTED) ||
                   names(code, LL_CONTEXT_ABOVE_MODEL_LIMIT);
    if (state->hopeless || state->plan->measured || (state->blocked_by_memory && !memory && !lasting))
        return;
    state->plan->obstacle_code = code;
    state->plan->obstacle = text;
    state->plan->binding = binding;
    state->hopeless = lasting;
    state->blocked_by_memory = memory;
}

static bool passes(search *state, const ll_assessment *assessment, const ll_split_sizes *split)
{
    bool clear = !assessment->causes.count;
    LL_EACH (cause, assessment->causes)
        note_obstacle(state, ll_cause_name(cause->code), cause->text, true);
    LL_EACH (warning, assessment->warnings) {
        if (warning->would_refuse)
            note_obstacle(state, ll_warning_name(warning->code), warning->text, false);
        clear &= !warning->would_refuse;
    }
    uint64_t requests = ll_or(assessment->request_ceiling, UINT32_MAX);
    if (!clear || ll_min(requests, UINT32_MAX) * split->dp >= state->goal->concurrency)
        return clear;
    note_obstacle(state, CONCURRENCY_UNMET,
                  ll_format(state->arena, "With %s the cache holds at most %s of the full context.",
                            ll_split_text(state->arena, split),
                            ll_plural(state->arena, requests * split->dp, "request")),
                  assessment->binding);
    return false;
}

static ll_status measure(ll_proposal *proposal, const search *state)
{
    const ll_assessment *assessment = &proposal->assessment;
    const ll_plan_goal *goal = state->goal;
    bool undefined = false;
    proposal->devices = ll_split_ranks(&proposal->split);
    proposal->hosts = ll_div_up(&undefined, proposal->devices, goal->per_host);
    proposal->per_host = ll_min(proposal->devices, goal->per_host);
    proposal->tp_crosses_hosts = proposal->hosts > 1 && goal->per_host % proposal->split.tp != 0;
    LL_EACH (rank, assessment->ranks)
        proposal->weights_bytes = ll_max(proposal->weights_bytes, rank->weights_bytes);
    uint64_t caches = ll_mul(&undefined, assessment->context_bytes.value,
                             ll_div_up(&undefined, goal->concurrency, proposal->split.dp));
    uint64_t needed = ll_add(&undefined, proposal->weights_bytes, caches);
    uint64_t budget = ll_scale_down(&undefined, state->plan->device->capacity.low, assessment->utilization);
    if (assessment->context_bytes.known && needed <= budget)
        proposal->spare_bytes = ll_some(budget - needed);
    return ll_bytes_status(undefined, "the plan");
}

/* A loader's contract is the fold's to apply, and no topology changes its answer. */
static bool breaks_contract(search *state, const ll_row *row)
{
    LL_EACH (cause, row->causes) {
        if (cause->code == LL_TENSOR_TYPE_UNSUPPORTED) {
            note_obstacle(state, ll_cause_name(cause->code), cause->text, true);
            return true;
        }
    }
    LL_EACH (warning, row->warnings) {
        if (warning->would_refuse && names(ll_warning_name(warning->code), LL_TENSOR_TYPE_UNSUPPORTED)) {
            note_obstacle(state, ll_warning_name(warning->code), warning->text, false);
            return true;
        }
    }
    return false;
}

/* As `check` would judge it. A launch speaks for one topology, and a probe's "no" may for the device. */
static ll_status recorded_against(bool *out, search *state, const ll_proposal *proposal)
{
    const ll_device *device = state->plan->device;
    const ll_split_sizes *split = &proposal->split;
    ll_candidate candidate = *state->goal->candidate;
    ll_options *options = &candidate.options;
    const char *name = device->host ? device->host : device->name;
    ll_row row;
    candidate.topology = (ll_topology){name, proposal->hosts, proposal->per_host, true, true, name, {0}};
    options->tp = ll_some(split->tp);
    options->pp = ll_some(split->pp);
    options->given.capacity = options->given.count; /* so that a push leaves the shared list alone */
    if (split->expert_parallel && options->expert_parallel == LL_SWITCH_UNSET)
        LL_TRY(ll_options_set(options, state->arena, "enable-expert-parallel", "true"));
    LL_TRY(ll_fold(&row, state->arena, &candidate, &state->goal->grounds));
    if (breaks_contract(state, &row)) {
        *out = true;
        return LL_OK;
    }
    *out = row.standing == LL_MEASURED_INCOMPATIBLE;
    LL_EACH (finding, row.findings) {
        if (!*out || !ll_finding_rules_out(finding))
            continue;
        state->plan->obstacle_code = MEASURED_NO;
        state->plan->obstacle =
            ll_format(state->arena, "With %s, that %s was measured \"no\"%s%s.", ll_split_text(state->arena, split),
                      finding->text, finding->detail ? ": " : "", finding->detail ? finding->detail : "");
        state->plan->binding = state->plan->measured = true;
        state->hopeless |= finding->question != LL_Q_ENGINE_SERVES && finding->question != LL_Q_EXPERT_KERNEL_PATH;
    }
    return LL_OK;
}

static ll_status consider(search *state, ll_split_sizes split)
{
    ll_proposal proposal = {.split = split};
    LL_TRY(ll_engine_assess(&proposal.assessment, state->arena, state->engine, state->plan->device, &split));
    if (!passes(state, &proposal.assessment, &split) || !proposal.assessment.ranks.count)
        return LL_OK;
    LL_TRY(measure(&proposal, state));
    bool ruled_out = false;
    if (state->goal->candidate)
        LL_TRY(recorded_against(&ruled_out, state, &proposal));
    if (ruled_out)
        return LL_OK;
    LL_TRY(ll_forecast_make(&proposal.forecast, state->arena, state->goal->forecaster, &proposal.assessment,
                            state->goal->concurrency));
    LL_PUSH(state->arena, state->plan->proposals, proposal);
    return LL_OK;
}

static ll_status consider_tp(search *state, uint64_t devices, uint64_t tp)
{
    const ll_options *options = state->goal->options;
    ll_split_sizes split = {.tp = tp,
                            .dp = ll_or(options->dp, 1),
                            .dcp = ll_or(options->dcp, 1),
                            .expert_parallel = options->expert_parallel == LL_SWITCH_ON};
    split.pp = devices / (tp * split.dp);
    size_t before = state->plan->proposals.count;
    if (ll_split_ranks(&split) != devices || tp != ll_or(options->tp, tp) || split.pp != ll_or(options->pp, split.pp))
        return LL_OK;
    LL_TRY(consider(state, split));
    /* Expert parallelism is offered where the plain split fails. */
    if (state->plan->proposals.count > before || !state->goal->has_experts ||
        options->expert_parallel != LL_SWITCH_UNSET || tp * split.dp == 1)
        return LL_OK;
    split.expert_parallel = true;
    return consider(state, split);
}

int ll_proposal_promise(const ll_proposal *proposal)
{
    ll_fits fits = proposal->forecast.made ? proposal->forecast.fits : LL_FITS_UNSURE;
    return 2 * (int)fits + (fits == LL_FITS_LIKELY || proposal->spare_bytes.known);
}

/* The first of the most promising, from `first` on. NULL if there is none. */
static ll_proposal *best_from(const ll_plan *plan, size_t first)
{
    ll_proposal *best = NULL;
    for (size_t i = first; i < plan->proposals.count; i++)
        if (!best || ll_proposal_promise(&plan->proposals.items[i]) > ll_proposal_promise(best))
            best = &plan->proposals.items[i];
    return best;
}

/* Whether more devices could not make it more promising. Nothing is likely where the cache's layout is not known. */
static bool suffices(const ll_proposal *proposal)
{
    if (!proposal)
        return false;
    const ll_forecast *forecast = &proposal->forecast;
    if (!forecast->made)
        return proposal->spare_bytes.known || !proposal->assessment.context_bytes.known;
    return forecast->in_tokens ? forecast->fits == LL_FITS_LIKELY : forecast->kv_bytes.low > 0;
}

/* The widest tp that stays inside a host first, then narrower ones, then those that cross hosts. */
static ll_status consider_size(search *state, uint64_t devices, bool best_only)
{
    uint64_t per_host = state->goal->per_host;
    size_t before = state->plan->proposals.count;
    for (int crossing = 0; crossing <= 1; crossing++) {
        for (uint64_t tp = devices; tp >= 1 && !state->hopeless; tp--) {
            if (best_only && suffices(best_from(state->plan, before)))
                return LL_OK;
            if (devices % tp == 0 && (devices > per_host && per_host % tp != 0) == crossing)
                LL_TRY(consider_tp(state, devices, tp));
        }
    }
    return LL_OK;
}

/* The ranks together hold every loaded byte, so fewer devices than this need no closer look. The tenth is slack for
 * padding that a single rank may have and several do not. */
static ll_status fewest_devices(uint64_t *out, search *state)
{
    const ll_options *options = state->goal->options;
    ll_assessment whole;
    bool undefined = false;
    LL_TRY(ll_engine_assess(&whole, state->arena, state->engine, state->plan->device,
                            &(ll_split_sizes){1, 1, 1, 1, false}));
    if (!whole.ranks.count)
        return ll_fail(LL_ERROR,
                       "no placement law covers this checkpoint under this runtime, so nothing can be planned%s%s",
                       whole.warnings.count ? ": " : "", whole.warnings.count ? whole.warnings.items[0].text : "");
    uint64_t floor = ll_scale_down(&undefined, whole.ranks.items[0].floor_bytes, (ll_ratio){9, 10});
    *out = options->cpu_offload_bytes.known ? 1 : ll_div_up(&undefined, floor, state->plan->device->capacity.high);
    *out = ll_max(ll_min(*out, state->goal->most_devices), 1);
    return ll_bytes_status(undefined, "the plan");
}

static bool is_power_of_two(uint64_t count)
{
    return (count & (count - 1)) == 0;
}

/* The smallest size may be one that nobody rents, or not be likely, so the list goes on to one that is neither. */
static bool is_enough(const ll_plan *plan, size_t sizes, const ll_plan_goal *goal)
{
    if (sizes < goal->sizes || !plan->proposals.count)
        return false;
    const ll_proposal *last = &plan->proposals.items[plan->proposals.count - 1];
    return is_power_of_two(last->devices) && suffices(best_from(plan, 0));
}

/* Past the smallest size, one that is no power of two is worth listing only as the first that suffices. */
static ll_status add_size(search *state, uint64_t devices)
{
    ll_plan *plan = state->plan;
    size_t before = plan->proposals.count;
    bool best_only = before || state->goal->sizes == 1, odd = before && !is_power_of_two(devices);
    if (odd && suffices(best_from(plan, 0)))
        return LL_OK;
    LL_TRY(consider_size(state, devices, best_only));
    const ll_proposal *best = best_from(plan, before);
    if (best && best_only) {
        plan->proposals.count = before + (!odd || suffices(best));
        memmove(&plan->proposals.items[before], best, sizeof *best);
    }
    return LL_OK;
}

static void lead_with_best(ll_plan *plan)
{
    const ll_proposal *best = best_from(plan, 0);
    ll_proposal lead = *best;
    memmove(plan->proposals.items + 1, plan->proposals.items, (size_t)(best - plan->proposals.items) * sizeof lead);
    plan->proposals.items[0] = lead;
}

ll_status ll_plan_device(ll_plan *out, ll_arena *arena, ll_engine *engine, const ll_device *device,
                         const ll_plan_goal *goal)
{
    search state = {.arena = arena, .engine = engine, .goal = goal, .plan = out};
    uint64_t devices = 1;
    *out = (ll_plan){.device = device};
    if (!goal->per_host)
        return ll_fail(LL_EINVALID, "a host without devices leaves nothing to plan");
    LL_TRY(fewest_devices(&devices, &state));
    for (size_t sizes = 0; devices <= goal->most_devices && !state.hopeless && !is_enough(out, sizes, goal);
         devices++) {
        size_t before = out->proposals.count;
        if (devices > goal->per_host && devices % goal->per_host) /* past one host, only whole hosts */
            continue;
        LL_TRY(add_size(&state, devices));
        sizes += out->proposals.count > before;
    }
    if (out->proposals.count) {
        out->obstacle_code = out->obstacle = NULL;
        out->measured = false;
        lead_with_best(out);
    } else if (!out->obstacle) {
        out->obstacle = ll_format(arena, "The parallel sizes that were given fit no topology of up to %s.",
                                  ll_plural(arena, goal->most_devices, "device"));
    }
    return ll_arena_status(arena);
}
