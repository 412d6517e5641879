#include "rules/forecast/plan.h"

#include "base/text.h"
#include "rules/engine/model.h"
#include "rules/engine/placement.h"
#include "rules/engine/vllm/vllm.h"

#include <inttypes.h>
#include <string.h>

#define MEASURED_NO "measured-incompatible"
#define CONCURRENCY_UNMET "concurrency-unmet"
#define OLDEST_FOR_DCP "0.19.0" /* the first release whose attention kernels were read for it */

enum {
    LEAST_SIZES_LISTED = 3,
    /* From here on tp would cut each expert into thin slices, and it is usual to share out whole experts. */
    EP_LEAST_RANKS = 8,
    EP_LEAST_EXPERTS = 64,
    CAPABILITY_FP8 = 89,
    CAPABILITY_HOPPER = 90,
    CAPABILITY_FP4 = 100,
    CAPABILITY_AFTER_DATA_CENTER_BLACKWELL = 110,
};

typedef struct {
    ll_arena *arena;
    ll_engine *engine;
    const ll_plan_goal *goal;
    ll_plan *plan;
    ll_assessment whole; /* of the model on one GPU */
    bool hopeless;       /* no topology of this device can help */
    bool blocked_by_memory;
    uint64_t size, blocked_size; /* the count of GPUs that is being tried, and that of the obstacle */
    bool passes_over_tight;      /* splits that the survey finds short of memory get no full check */
    uint64_t last_passed_over;   /* the count of GPUs of the last such split; or 0 */
} search;

static bool names(const char *code, ll_cause_code cause)
{
    return ll_equal(code, ll_cause_name(cause));
}

/* A split that does not divide says little, so it never displaces a lack of memory. Nor does a less usual split. */
static void note_obstacle(search *state, const char *code, const char *text, bool binding)
{
    bool memory = names(code, LL_WEIGHTS_EXCEED_CAPACITY) || names(code, LL_CONTEXT_EXCEEDS_CAPACITY) ||
                  ll_equal(code, CONCURRENCY_UNMET);
    bool lasting = names(code, LL_DEVICE_CAPABILITY_TOO_LOW) || names(code, LL_DTYPE_UNSUPPORTED) ||
                   names(code, LL_QUANTIZATION_UNSUPPORTED) || names(code, LL_TENSOR_TYPE_UNSUPPORTED) ||
                   names(code, LL_CONTEXT_ABOVE_MODEL_LIMIT);
    if (state->hopeless || state->plan->measured ||
        (state->blocked_by_memory && !lasting && (!memory || state->blocked_size == state->size)))
        return;
    state->plan->obstacle_code = code;
    state->plan->obstacle = text;
    state->plan->binding = binding;
    state->hopeless = lasting;
    state->blocked_by_memory = memory;
    state->blocked_size = state->size;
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
    LL_EACH (rank, assessment->ranks)
        proposal->weights_bytes = ll_max(proposal->weights_bytes, rank->weights_bytes);
    uint64_t caches = ll_mul(&undefined, assessment->context_bytes.value,
                             ll_div_up(&undefined, goal->concurrency, proposal->split.dp));
    uint64_t needed = ll_add(&undefined, proposal->weights_bytes, caches);
    uint64_t budget = ll_scale_down(&undefined, state->plan->device->capacity.low, assessment->utilization);
    if (assessment->context_bytes.known && needed <= budget)
        proposal->spare_bytes = ll_some(budget - needed);
    proposal->cost = ll_prices_cost(&goal->prices, proposal->device, proposal->hosts, proposal->per_host);
    return ll_bytes_status(undefined, "the plan");
}

static ll_status set_size(ll_options *options, ll_arena *arena, const char *flag, uint64_t size)
{
    return ll_options_set(options, arena, flag, ll_format(arena, "%" PRIu64, size));
}

/* The row that `check` makes of the proposal's command and topology. The arena owns it. */
static ll_status check(const ll_row **out, const search *state, const ll_proposal *proposal)
{
    ll_arena *arena = state->arena;
    const ll_split_sizes *split = &proposal->split;
    const char *name = proposal->device->host ? proposal->device->host : proposal->device->name;
    ll_candidate *candidate = ll_arena_alloc(arena, 1, sizeof *candidate);
    ll_row *row = ll_arena_alloc(arena, 1, sizeof *row);
    if (!candidate || !row)
        return ll_fail_memory();
    *candidate = *state->goal->candidate;
    candidate->topology = (ll_topology){name,
                                        proposal->hosts,
                                        proposal->per_host,
                                        true,
                                        true,
                                        .text = name,
                                        .described = state->goal->candidate->topology.described};
    ll_options *options = &candidate->options;
    options->tp = ll_some(split->tp);
    options->pp = ll_some(split->pp);
    options->given.capacity = options->given.count; /* so that a push leaves the shared list alone */
    const char *ep = ll_engines[options->server]->flags.ep;
    if (split->expert_parallel && options->expert_parallel == LL_SWITCH_UNSET)
        LL_TRY(ep ? set_size(options, arena, ep, split->tp)
                  : ll_options_set(options, arena, "enable-expert-parallel", "true"));
    options->expert_parallel = split->expert_parallel ? LL_SWITCH_ON : options->expert_parallel;
    if (split->dcp != ll_or(options->dcp, 1))
        LL_TRY(set_size(options, arena, "decode-context-parallel-size", split->dcp));
    *out = row;
    return ll_fold(row, arena, candidate, &state->goal->grounds);
}

/* By what the engine's checks alone do not see: a loader's declared limits, and measurements. */
static bool is_ruled_out(search *state, const ll_row *row)
{
    LL_EACH (cause, row->causes)
        note_obstacle(state, ll_cause_name(cause->code), cause->text, true);
    if (row->causes.count)
        return true;
    LL_EACH (warning, row->warnings) {
        if (warning->would_refuse && warning->code == ll_warning_for(LL_TENSOR_TYPE_UNSUPPORTED)) {
            note_obstacle(state, ll_warning_name(warning->code), warning->text, false);
            return true;
        }
    }
    LL_EACH (finding, row->findings) {
        if (!ll_finding_rules_out(finding))
            continue;
        state->plan->obstacle_code = MEASURED_NO;
        state->plan->obstacle = ll_format(state->arena, "With %s, that %s was measured \"no\"%s%s.",
                                          ll_split_text(state->arena, &row->split), finding->text,
                                          finding->detail ? ": " : "", finding->detail ? finding->detail : "");
        state->plan->binding = state->plan->measured = true;
        /* A launch or a rehearsal speaks for one topology, and a probe's "no" may for the device. */
        state->hopeless |= finding->question != LL_Q_ENGINE_SERVES && finding->question != LL_Q_ENGINE_LOADS &&
                           finding->question != LL_Q_EXPERT_KERNEL_PATH;
    }
    return row->standing == LL_MEASURED_INCOMPATIBLE;
}

static ll_fits holds_load(const ll_proposal *proposal, uint64_t concurrency)
{
    const ll_outlook *outlook = &proposal->outlook;
    if (outlook->answer >= LL_OUTLOOK_LIKELY && ll_or(outlook->requests, 1) >= concurrency)
        return LL_FITS_LIKELY;
    bool too_small = proposal->forecast.made && proposal->forecast.fits == LL_FITS_UNLIKELY;
    return too_small || outlook->answer <= LL_OUTLOOK_UNLIKELY ? LL_FITS_UNLIKELY : LL_FITS_UNSURE;
}

static bool has_memory(const ll_proposal *proposal, uint64_t concurrency)
{
    const ll_forecast *forecast = &proposal->forecast;
    if (!forecast->made)
        return true;
    if (!forecast->in_tokens)
        return forecast->kv_bytes.low > 0;
    if (forecast->pool.sized)
        return forecast->pool.requests >= concurrency;
    uint64_t requests = forecast->kv_tokens.low / ll_max(proposal->assessment.context.value, 1);
    return forecast->fits == LL_FITS_LIKELY ||
           (forecast->uncounted && ll_min(requests, UINT32_MAX) * proposal->split.dp >= concurrency);
}

/* Some doubts, such as a draft model whose size is not known, stay however many GPUs there are. */
static bool has_room(const ll_proposal *proposal, uint64_t concurrency)
{
    const ll_warning *doubt = proposal->outlook.warning;
    if (proposal->holds_load == LL_FITS_LIKELY)
        return true;
    if (proposal->outlook.answer >= LL_OUTLOOK_LIKELY || proposal->forecast.failed_before ||
        (doubt && (doubt->code == LL_WARN_TOO_FEW_STATE_BLOCKS || doubt->code == LL_WARN_EMPTY_STAGE)))
        return false;
    return proposal->forecast.made ? has_memory(proposal, concurrency)
                                   : proposal->spare_bytes.known || !proposal->assessment.context_bytes.known;
}

static bool emulates_format(const ll_device *device, const ll_quant *quant)
{
    ll_quant_format format = quant->experts.format ? quant->experts.format : quant->scheme.format;
    return ((format == LL_FORMAT_FP8 || format == LL_FORMAT_FP8_BLOCK) &&
            ll_chip_capability(device->chip) < CAPABILITY_FP8 && !ll_gfx_has_fp8(ll_chip_gfx(device->chip))) ||
           (format == LL_FORMAT_NVFP4 && ll_chip_capability(device->chip) < CAPABILITY_FP4);
}

/* The survey is quick and discards most splits. What it leaves is checked in full. */
static ll_status consider(search *state, ll_split_sizes split)
{
    const ll_plan_goal *goal = state->goal;
    const ll_device *device = state->plan->device;
    ll_proposal proposal = {device, goal->widely_rented, emulates_format(device, &goal->contents->quant),
                            .split = split};
    const ll_row *row = NULL;
    bool undefined = false;
    LL_TRY(ll_engine_assess(&proposal.assessment, state->arena, state->engine, device, &split));
    if (!passes(state, &proposal.assessment, &split) || !proposal.assessment.ranks.count)
        return LL_OK;
    proposal.devices = ll_split_ranks(&split);
    proposal.hosts = ll_div_up(&undefined, proposal.devices, goal->per_host);
    proposal.per_host = ll_min(proposal.devices, goal->per_host);
    proposal.tp_crosses_hosts = proposal.hosts > 1 && goal->per_host % split.tp != 0;
    if (state->passes_over_tight) {
        LL_TRY(ll_forecast_make(&proposal.forecast, state->arena, goal->forecaster, &proposal.assessment,
                                goal->concurrency));
        if (!has_memory(&proposal, goal->concurrency)) {
            state->last_passed_over = proposal.devices;
            return LL_OK;
        }
    }
    LL_TRY(check(&row, state, &proposal));
    if (is_ruled_out(state, row) || !row->laws.ranks.count)
        return LL_OK;
    proposal.assessment = row->laws;
    LL_TRY(measure(&proposal, state));
    LL_TRY(ll_forecast_of_row(&proposal.forecast, state->arena, goal->forecaster, row, 1));
    proposal.outlook = ll_outlook_of(state->arena, row, &proposal.forecast);
    if (goal->concurrency > 1)
        LL_TRY(ll_forecast_of_row(&proposal.forecast, state->arena, goal->forecaster, row, goal->concurrency));
    proposal.holds_load = holds_load(&proposal, goal->concurrency);
    proposal.has_room = has_room(&proposal, goal->concurrency);
    LL_PUSH(state->arena, state->plan->proposals, proposal);
    return LL_OK;
}

/* With expert parallelism where it is usual and without it elsewhere; then the other way, if that was refused. */
static ll_status consider_experts(search *state, ll_split_sizes split)
{
    const ll_plan_goal *goal = state->goal;
    size_t before = state->plan->proposals.count;
    if (goal->candidate->options.expert_parallel != LL_SWITCH_UNSET || !ll_contents_have_experts(goal->contents) ||
        split.tp * split.dp == 1)
        return consider(state, split);
    split.expert_parallel = split.tp * split.dp >= EP_LEAST_RANKS && goal->contents->experts.count >= EP_LEAST_EXPERTS;
    LL_TRY(consider(state, split));
    split.expert_parallel = !split.expert_parallel;
    return state->plan->proposals.count > before ? LL_OK : consider(state, split);
}

/*
 * With MLA every tp rank keeps the whole cache, unless decode context parallelism shares it out. Not every attention
 * kernel can do that, and no check covers them all, so it is offered only in the plainest case.
 */
static bool may_share_cache(const search *state, const ll_split_sizes *split)
{
    const ll_options *options = &state->goal->candidate->options;
    const ll_stage_figures *figures = state->whole.stages;
    const ll_profiles *laws = state->engine->subject.profiles;
    unsigned capability = ll_chip_capability(state->plan->device->chip);
    if (!figures || options->dcp.known || split->tp == 1 || split->pp * split->dp > 1 ||
        split->tp > state->goal->per_host || !ll_engines[options->server]->is_forecast)
        return false;
    return ll_shape_has(figures->model->shape, LL_MIXER_MLA) && !figures->model->shape->indexer.topk &&
           figures->cache.kind_count == 1 && figures->cache.element_bytes == 2 &&
           !ll_vllm_of(options)->speculative_config && capability >= CAPABILITY_HOPPER &&
           capability < CAPABILITY_AFTER_DATA_CENTER_BLACKWELL &&
           ll_profiles_nearest(laws, state->whole.release).index >= ll_profiles_nearest(laws, OLDEST_FOR_DCP).index;
}

/* The first of the best, from `first` on. NULL if there is none. */
static ll_proposal *best_from(const ll_plan *plan, size_t first)
{
    ll_proposal *best = NULL;
    for (size_t i = first; i < plan->proposals.count; i++)
        if (!best || ll_proposal_compare(&plan->proposals.items[i], best) < 0)
            best = &plan->proposals.items[i];
    return best;
}

static bool suffices(const ll_proposal *proposal)
{
    return proposal && proposal->has_room;
}

static ll_status consider_tp(search *state, uint64_t devices, uint64_t tp)
{
    const ll_options *options = &state->goal->candidate->options;
    ll_split_sizes split = {.tp = tp,
                            .dp = ll_or(options->dp, 1),
                            .dcp = ll_or(options->dcp, 1),
                            .expert_parallel = options->expert_parallel == LL_SWITCH_ON};
    split.pp = devices / (tp * split.dp);
    size_t before = state->plan->proposals.count;
    if (ll_split_ranks(&split) != devices || tp != ll_or(options->tp, tp) || split.pp != ll_or(options->pp, split.pp))
        return LL_OK;
    LL_TRY(consider_experts(state, split));
    if (suffices(best_from(state->plan, before)) || !may_share_cache(state, &split))
        return LL_OK;
    split.dcp = tp;
    return consider_experts(state, split);
}

/* The widest tp that stays inside a host first, then narrower ones, then those that cross hosts. */
static ll_status consider_size(search *state, uint64_t devices)
{
    uint64_t per_host = state->goal->per_host;
    size_t before = state->plan->proposals.count;
    for (int crossing = 0; crossing <= 1; crossing++) {
        for (uint64_t tp = devices; tp >= 1 && !state->hopeless; tp--) {
            if (suffices(best_from(state->plan, before)))
                return LL_OK;
            if (devices % tp == 0 && (devices > per_host && per_host % tp != 0) == crossing)
                LL_TRY(consider_tp(state, devices, tp));
        }
    }
    return LL_OK;
}

/* Keeps only the best split of this size. */
static ll_status add_size(search *state, uint64_t devices)
{
    ll_plan *plan = state->plan;
    size_t before = plan->proposals.count;
    state->size = devices;
    LL_TRY(consider_size(state, devices));
    const ll_proposal *best = best_from(plan, before);
    if (best) {
        memmove(&plan->proposals.items[before], best, sizeof *best);
        plan->proposals.count = before + 1;
    }
    return LL_OK;
}

/* The ranks together hold every loaded byte, so fewer devices than this need no closer look. The tenth is slack for
 * padding that a single rank may have and several do not. */
static ll_status fewest_devices(uint64_t *out, search *state)
{
    const ll_options *options = &state->goal->candidate->options;
    ll_assessment *whole = &state->whole;
    bool undefined = false;
    LL_TRY(ll_engine_assess(whole, state->arena, state->engine, state->plan->device,
                            &(ll_split_sizes){1, 1, 1, 1, false}));
    if (!whole->ranks.count)
        return ll_fail(LL_ERROR,
                       "Loadline cannot work out this model's memory per GPU with this runtime, so it cannot plan%s%s",
                       whole->warnings.count ? ": " : "", whole->warnings.count ? whole->warnings.items[0].text : "");
    uint64_t floor = ll_scale_down(&undefined, whole->ranks.items[0].floor_bytes, (ll_ratio){9, 10});
    *out = options->cpu_offload_bytes.known ? 1 : ll_div_up(&undefined, floor, state->plan->device->capacity.high);
    *out = ll_max(ll_min(*out, state->goal->most_devices), 1);
    return ll_bytes_status(undefined, "the plan");
}

/* 1, 2, 4 or 8 GPUs, then whole hosts. The user's own parallel sizes and limit count as such too. */
static bool can_be_rented(const ll_plan_goal *goal, uint64_t devices)
{
    const ll_options *options = &goal->candidate->options;
    uint64_t given = ll_or(options->tp, 1) * ll_or(options->pp, 1) * ll_or(options->dp, 1), times = devices / given;
    if (devices >= goal->per_host)
        return devices % goal->per_host == 0;
    return devices == goal->most_devices || (devices % given == 0 && (times & (times - 1)) == 0);
}

/* After a pipeline that suffices, the rest of its host is still searched for a split without one. */
static bool is_enough(const ll_plan *plan, const ll_plan_goal *goal, uint64_t next)
{
    const ll_proposal *best = best_from(plan, 0);
    return (!goal->lists_sizes || plan->proposals.count >= LEAST_SIZES_LISTED) && suffices(best) &&
           (best->split.pp == 1 || next > goal->per_host || goal->candidate->options.pp.known);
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
    /* With no runtime, a full check weighs the model in every release. That is too slow for each split of each GPU. */
    state.passes_over_tight = !goal->lists_sizes && !goal->candidate->runtime;
    uint64_t devices = 1;
    *out = (ll_plan){.device = device};
    if (!goal->per_host)
        return ll_fail(LL_EINVALID, "a host without devices leaves nothing to plan");
    LL_TRY(fewest_devices(&devices, &state));
    for (; devices <= goal->most_devices && !state.hopeless; devices++) {
        bool whole = goal->topology_given && devices == goal->most_devices;
        if (can_be_rented(goal, devices) && (whole || !is_enough(out, goal, devices)))
            LL_TRY(add_size(&state, devices));
    }
    if (!out->proposals.count && state.last_passed_over) { /* the nearest miss is then all that there is to show */
        state.passes_over_tight = false;
        LL_TRY(add_size(&state, state.last_passed_over));
    }
    if (out->proposals.count) {
        out->obstacle_code = out->obstacle = NULL;
        out->measured = false;
        lead_with_best(out);
        out->proposals.count = goal->lists_sizes ? out->proposals.count : 1;
    } else if (!out->obstacle) {
        out->obstacle = ll_format(arena, "The parallel sizes that were given fit no topology of up to %s.",
                                  ll_plural(arena, goal->most_devices, "GPU"));
    }
    return ll_arena_status(arena);
}

/* Of a proposal that is short of memory: the tokens that its caches should hold. */
static double room_in(const ll_proposal *proposal)
{
    const ll_forecast *forecast = &proposal->forecast;
    return (double)(forecast->in_tokens ? forecast->kv_tokens.mid : forecast->kv_bytes.mid) *
           (double)proposal->split.dp;
}

int ll_proposal_compare(const ll_proposal *a, const ll_proposal *b)
{
    /* In each pair the lesser is better, and the first pair that differs decides. */
    const double keys[][2] = {
        {b->holds_load, a->holds_load},
        {b->has_room, a->has_room},
        {a->has_room ? 0 : room_in(b), a->has_room ? 0 : room_in(a)},
        {!a->cost.price, !b->cost.price},
        {a->cost.per_hour, b->cost.per_hour},
        {a->hosts > 1, b->hosts > 1},
        {a->tp_crosses_hosts, b->tp_crosses_hosts},
        {a->hosts == 1 && a->split.pp > 1, b->hosts == 1 && b->split.pp > 1},
        {b->widely_rented, a->widely_rented},
        {a->emulates_format, b->emulates_format},
        {(double)a->devices, (double)b->devices},
        {(double)a->device->capacity.high, (double)b->device->capacity.high},
        {ll_chip_capability(b->device->chip), ll_chip_capability(a->device->chip)},
    };
    for (size_t i = 0; i < LL_COUNT(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}
