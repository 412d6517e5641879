#include "rules/forecast/forecast.h"

#include "rules/engine/model.h"
#include "rules/engine/vllm/risks.h"
#include "rules/engine/vllm/vllm.h"
#include "rules/forecast/learner.h"
#include "rules/forecast/pool.h"
#include "rules/forecast/rehearsed.h"

#include <math.h>

#define ADVISORY_WEIGHTS_ERROR 0.01
#define INEXACT_WEIGHTS_ERROR 0.03 /* of a rehearsal that could not imitate how a kernel repacks them */
#define MOST 0x1p62                /* a real that converts to a byte count */

struct ll_forecaster {
    const ll_experts *experts;
    ll_history own;
    ll_learner learner;
};

ll_status ll_forecaster_open(ll_forecaster **out, ll_arena *arena, const ll_forecast_grounds *grounds)
{
    ll_forecaster *forecaster = *out = ll_arena_alloc(arena, 1, sizeof *forecaster);
    if (!forecaster)
        return ll_fail_memory();
    forecaster->experts = &grounds->contents->experts;
    LL_TRY(ll_learner_open_taught(&forecaster->learner, arena));
    LL_TRY(ll_history_read(&forecaster->own, arena, forecaster->learner.table, grounds));
    ll_learner_teach(&forecaster->learner, &forecaster->own.runs);
    return ll_arena_status(arena);
}

static uint64_t bytes_of(double gib)
{
    return (uint64_t)fmin(fmax(gib, 0) * (double)LL_GIB, MOST);
}

static ll_guess least(ll_guess a, ll_guess b)
{
    return (ll_guess){ll_min(a.low, b.low), ll_min(a.mid, b.mid), ll_min(a.high, b.high)};
}

static ll_fits fits_in(ll_guess room, uint64_t need)
{
    return need <= room.low ? LL_FITS_LIKELY : need <= room.high ? LL_FITS_UNSURE : LL_FITS_UNLIKELY;
}

static void lower(ll_fits *fits, ll_fits other)
{
    *fits = other < *fits ? other : *fits;
}

/* The override wins, since it replaces the count of blocks that either size would give. */
static ll_maybe given_size(bool *undefined, const ll_stage_figures *stages, size_t stage)
{
    const ll_options *options = stages->model->subject.options;
    if (ll_vllm_of(options)->blocks_override.known && stages->cache.modelled)
        return ll_some(ll_mul(undefined, ll_vllm_of(options)->blocks_override.value,
                              ll_cache_block_bytes(undefined, &stages->cache, stage)));
    return ll_vllm_of(options)->kv_cache_bytes.value ? ll_vllm_of(options)->kv_cache_bytes : (ll_maybe){0};
}

static const ll_experts *experts_of(const ll_forecaster *forecaster, const ll_assessment *laws)
{
    const ll_contents *verifier = laws->stages->model->subject.verifier;
    return verifier ? &verifier->experts : forecaster->experts;
}

/* As against a head of a layer or two, which the overhead allows for. */
static bool has_unread_whole_draft(ll_arena *arena, const ll_model *target)
{
    const ll_options *options = target->subject.options;
    const char *model = json_string_value(json_object_get(ll_vllm_of(options)->speculative_config, "model"));
    const char *method = json_string_value(json_object_get(ll_vllm_of(options)->speculative_config, "method"));
    return model && !target->draft &&
           !ll_matches_any(arena, ll_lower(arena, method ? method : model),
                           "*eagle* *medusa* *speculator* *dflash* *dspark* *mtp* *ngram* suffix");
}

/* A given size need not fit in the budget, but it must in the device, beside the graphs too. */
static ll_room room_beside(const ll_forecaster *forecaster, ll_workload work, ll_ratio share, bool given,
                           double weights, double weights_error)
{
    if (given) {
        ll_overhead overhead = ll_overhead_of(&work, LL_START_FIRST, 0);
        work.surcharge += ll_overhead_before(&work) + (overhead.graphs_charged ? 0 : overhead.gib[LL_USE_GRAPHS]);
    }
    double utilization = given ? 1 : (double)share.numerator / (double)share.denominator;
    return ll_learner_room(&forecaster->learner, &work, utilization, weights, weights_error);
}

static ll_guess room_of(ll_arena *arena, const ll_forecaster *forecaster, const ll_assessment *laws, size_t stage,
                        bool given, uint64_t context)
{
    ll_workload work = ll_workload_of(laws, forecaster->learner.table->laws, experts_of(forecaster, laws), stage);
    work.context = (double)context;
    double weights = ll_gib((double)laws->stages->bytes[stage].heavy.weights_bytes);
    ll_room room =
        room_beside(forecaster, work, laws->utilization, given, weights, laws->binding ? 0 : ADVISORY_WEIGHTS_ERROR);
    if (has_unread_whole_draft(arena, laws->stages->model))
        room.low -= weights; /* its size was not read, and all that is sure is that it is the smaller of the two */
    return (ll_guess){bytes_of(room.low), bytes_of(room.mid), bytes_of(room.high)};
}

static uint64_t tokens_in(uint64_t room, uint64_t request, uint64_t context)
{
    return (uint64_t)fmin((double)room / (double)ll_max(request, 1) * (double)context, MOST);
}

static void weigh_requests(ll_forecast *out, bool *undefined, ll_arena *arena, const ll_stage_figures *stages,
                           size_t stage, ll_guess room, uint64_t requests)
{
    const ll_deployment *start = &stages->deployment;
    const ll_cache *cache = &stages->cache;
    uint64_t block = ll_cache_block_bytes(undefined, cache, stage);
    uint64_t states = ll_mul(undefined, ll_vllm_state_blocks(arena, stages->model, start, cache), block);
    lower(&out->states_fit, fits_in(room, states));
    lower(&out->fits, out->states_fit);
    if (states)
        out->likely_states = ll_min(out->likely_states, room.low / block);
    if (stages->reserves_block)
        room = (ll_guess){ll_less(room.low, block), ll_less(room.mid, block), ll_less(room.high, block)};
    uint64_t request = ll_cache_expected(undefined, cache, stage, start->context);
    bool fitted = stages->model->subject.options->context.kind == LL_CONTEXT_FITTED, beyond = false;
    uint64_t need = ll_mul(&beyond, fitted ? ll_cache_expected(undefined, cache, stage, 1) : request, requests);
    lower(&out->fits, beyond ? LL_FITS_UNLIKELY : fits_in(room, ll_max(need, 1)));

    out->kv_tokens = least(out->kv_tokens, (ll_guess){tokens_in(room.low, request, start->context),
                                                      tokens_in(room.mid, request, start->context),
                                                      tokens_in(room.high, request, start->context)});
    ll_guess *longest = &out->longest_context;
    *longest = (ll_guess){ll_cache_longest(cache, ll_cache_expected, stage, room.low, longest->low),
                          ll_cache_longest(cache, ll_cache_expected, stage, room.mid, longest->mid),
                          ll_cache_longest(cache, ll_cache_expected, stage, room.high, longest->high)};
}

/* The working memory of MLA grows with the context, so a longer one has less room than the one that was asked for. */
static void allow_for_longer_context(ll_forecast *out, bool *undefined, ll_arena *arena,
                                     const ll_forecaster *forecaster, const ll_assessment *laws, size_t stage)
{
    const ll_stage_figures *stages = laws->stages;
    uint64_t *longest = &out->longest_context.low;
    if (!stages->model->shape->mla.kv_rank || *longest <= stages->deployment.context)
        return;
    ll_deployment longer = stages->deployment;
    longer.context = *longest;
    ll_layer_range layers = stages->model->stage(stages->model, longer.split.pp, stage);
    uint64_t buffers =
        ll_less(stages->model->buffers(undefined, stages->model, &longer, layers).weights_bytes,
                stages->model->buffers(undefined, stages->model, &stages->deployment, layers).weights_bytes);
    uint64_t room = ll_less(room_of(arena, forecaster, laws, stage, false, *longest).low, buffers);
    room = ll_less(room, stages->reserves_block ? ll_cache_block_bytes(undefined, &stages->cache, stage) : 0);
    *longest = ll_cache_longest(&stages->cache, ll_cache_expected, stage, room, *longest);
}

/* Gives the cache that the stage will have. */
static ll_guess take_room(ll_forecast *out, size_t stage, ll_guess room, ll_maybe given)
{
    if (given.known) {
        lower(&out->fits, fits_in(room, given.value));
        if (fits_in(room, given.value) != LL_FITS_LIKELY) /* which no shorter context would change */
            out->longest_context.low = 0;
        room = (ll_guess){given.value, given.value, given.value};
    }
    if (stage == 0) {
        out->kv_bytes = room;
        out->given = given.known;
    }
    return room;
}

static void weigh_stage(ll_forecast *out, bool *undefined, ll_arena *arena, const ll_forecaster *forecaster,
                        const ll_assessment *laws, size_t stage, uint64_t requests)
{
    ll_maybe given = given_size(undefined, laws->stages, stage);
    ll_guess room = room_of(arena, forecaster, laws, stage, given.known, laws->stages->deployment.context);
    room = take_room(out, stage, room, given);
    if (out->in_tokens)
        weigh_requests(out, undefined, arena, laws->stages, stage, room, requests);
    else
        lower(&out->fits, room.high ? LL_FITS_UNSURE : LL_FITS_UNLIKELY);
    if (out->in_tokens && !given.known)
        allow_for_longer_context(out, undefined, arena, forecaster, laws, stage);
}

static void count_runs(ll_forecast *out, ll_arena *arena, const ll_learner *learner, const ll_workload *work)
{
    bool release = false, device = false, family = false, options = !work->oddity;
    out->runs = learner->taken.count;
    LL_EACH (run, learner->taken) {
        const ll_workload *other = &(*run)->work;
        out->own_runs += (*run)->origin != LL_SAMPLE_SHIPPED;
        release |= other->release == work->release && other->patched == work->patched && !isnan((*run)->kv);
        device |= ll_equal(other->device->name, work->device->name);
        family |= ll_equal(other->model.family, work->model.family);
        options |= ll_equal(other->oddity, work->oddity);
    }
    LL_EACH (run, learner->left_out)
        out->own_left_out += (*run)->origin != LL_SAMPLE_SHIPPED;
    const char *unseen[] = {release ? NULL : "this release", device ? NULL : "this device",
                            family ? NULL : "this architecture", options ? NULL : work->oddity};
    for (size_t i = 0; i < LL_COUNT(unseen); i++)
        if (unseen[i])
            LL_PUSH(arena, out->unseen, unseen[i]);
}

static void find_alike(ll_told_runs *out, ll_arena *arena, const ll_told_runs *all, const ll_stage_figures *stages,
                       bool failed)
{
    const ll_deployment *start = &stages->deployment;
    LL_EACH (told, *all) {
        const ll_engine_run *run = told->run;
        const ll_run_options *said = &run->options;
        bool ended = failed ? run->failure.kind && run->failure.blame != LL_BLAME_ENVIRONMENT
                            : !run->failure.kind && run->stage >= LL_STAGE_READY;
        if (ended && told->device && ll_equal(told->device->name, stages->device->name) &&
            ll_or(said->tp, 1) == start->split.tp && ll_or(said->pp, 1) == start->split.pp &&
            ll_or(said->dp, 1) == start->split.dp && ll_or(said->context, start->context) == start->context)
            LL_PUSH(arena, *out, *told);
    }
}

/* A log leaves out what was not given. `in_effect` is unknown where the deployment leaves it to a default. */
static bool agrees(ll_maybe logged, ll_maybe given, ll_maybe in_effect)
{
    return logged.known ? logged.value == ll_or(given, ll_or(in_effect, logged.value)) : !given.known;
}

/* Whether the deployment differs from the run in nothing that could mend a failure. */
static bool ran_the_same(const ll_engine_run *run, const ll_assessment *laws)
{
    const ll_engine_subject *subject = &laws->stages->model->subject;
    const ll_options *options = subject->options;
    const ll_vllm_options *own = ll_vllm_of(options);
    const ll_run_options *said = &run->options;
    ll_maybe context = options->context.kind == LL_CONTEXT_GIVEN ? ll_some(options->context.tokens) : (ll_maybe){0};
    bool same_share = said->utilization.numerator ? said->utilization.numerator * laws->utilization.denominator ==
                                                        laws->utilization.numerator * said->utilization.denominator
                                                  : !own->utilization.numerator;
    bool unlogged =
        ll_or(options->cpu_offload_bytes, 0) || own->language_model_only == LL_SWITCH_ON || own->limit_mm_per_prompt;
    return same_share && !unlogged && options->context.kind != LL_CONTEXT_FITTED &&
           agrees(said->context, context, laws->context) &&
           (!subject->laws.version || !run->version || ll_equal(subject->laws.version, run->version)) &&
           agrees(said->sequences, own->max_num_seqs, ll_some(laws->stages->deployment.sequences)) &&
           agrees(said->batched_tokens, own->max_num_batched_tokens, (ll_maybe){0}) &&
           said->kv_bytes.value == own->kv_cache_bytes.value &&
           said->eager.value == (own->enforce_eager == LL_SWITCH_ON) &&
           said->speculative.value == (own->speculative_config != NULL) &&
           said->expert_parallel.value == laws->stages->deployment.split.expert_parallel &&
           ll_equal(said->kv_dtype ? said->kv_dtype : "auto",
                    options->kv_cache_dtype ? options->kv_cache_dtype : "auto") &&
           (!options->quantization || ll_equal(said->quantization, options->quantization)) &&
           (options->dtype == LL_RUN_AUTO || ll_equal(said->dtype, ll_run_dtype_names[options->dtype]));
}

static void recall_logs(ll_forecast *out, ll_arena *arena, const ll_forecaster *forecaster, const ll_assessment *laws)
{
    find_alike(&out->alike, arena, &forecaster->own.told, laws->stages, true);
    find_alike(&out->alike, arena, &forecaster->own.told, laws->stages, false);
    LL_EACH (told, out->alike) {
        const ll_told_run **newest = told->run->failure.kind ? &out->failed_before : &out->started_before;
        if (!*newest && ran_the_same(told->run, laws))
            *newest = told;
    }
}

static bool can_forecast(const ll_assessment *laws)
{
    if (!laws->stages || !laws->ranks.count || !laws->stages->device->capacity.high ||
        !ll_chip_has_target(laws->stages->device->chip) ||
        !(laws->stages->pool || ll_engines[laws->stages->model->subject.options->server]->is_forecast))
        return false;
    LL_EACH (cause, laws->causes)
        if (cause->code != LL_CONTEXT_EXCEEDS_CAPACITY && cause->code != LL_CONTEXT_ABOVE_MODEL_LIMIT)
            return false;
    return true;
}

ll_status ll_forecast_make(ll_forecast *out, ll_arena *arena, const ll_forecaster *forecaster,
                           const ll_assessment *laws, uint64_t requests)
{
    *out = (ll_forecast){0};
    if (!can_forecast(laws))
        return LL_OK;
    if (laws->stages->pool) {
        *out = ll_forecast_of_pool(forecaster->learner.table, laws, requests);
        return LL_OK;
    }
    const ll_deployment *start = &laws->stages->deployment;
    uint64_t limit = ll_or(laws->stages->limit, UINT32_MAX);
    bool undefined = false;
    *out = (ll_forecast){.made = true,
                         .deviceless = forecaster->own.deviceless,
                         .fits = laws->causes.count ? LL_FITS_UNLIKELY : LL_FITS_LIKELY,
                         .states_fit = LL_FITS_LIKELY,
                         .likely_states = UINT64_MAX,
                         .in_tokens = laws->stages->cache.modelled,
                         .kv_tokens = {LL_BYTES_MAX, LL_BYTES_MAX, LL_BYTES_MAX},
                         .longest_context = {limit, limit, limit},
                         .model_limit = limit,
                         .uncounted = ll_vllm_memory_doubt(arena, laws->stages->model, laws->stages->device)};
    lower(&out->fits, out->uncounted ? LL_FITS_UNSURE : LL_FITS_LIKELY);
    for (size_t stage = 0; stage < start->split.pp; stage++)
        weigh_stage(out, &undefined, arena, forecaster, laws, stage, ll_div_up(&undefined, requests, start->split.dp));
    ll_workload work = ll_workload_of(laws, forecaster->learner.table->laws, experts_of(forecaster, laws), 0);
    count_runs(out, arena, &forecaster->learner, &work);
    recall_logs(out, arena, forecaster, laws);
    if (undefined) /* what only advises must not turn a verdict into an error */
        *out = (ll_forecast){0};
    return ll_arena_status(arena);
}

static void weigh_rehearsed_stage(ll_forecast *out, bool *undefined, const ll_forecaster *forecaster, const ll_row *row,
                                  const ll_workload *work, size_t stage, uint64_t requests)
{
    const ll_rehearsed_figures *figures = &row->rehearsed->reply.figures;
    const ll_rehearsed_stage *cache = &figures->stages.items[stage];
    uint64_t block = ll_rehearsed_block_bytes(undefined, figures, stage), request = ll_rehearsed_request_bytes(cache);
    ll_maybe blocks = ll_engine_memory(&row->candidate->options).cache_blocks;
    ll_maybe given = blocks.known                    ? ll_some(ll_mul(undefined, blocks.value, block))
                     : figures->kv_cache_bytes.value ? figures->kv_cache_bytes
                                                     : (ll_maybe){0};
    ll_room real = room_beside(forecaster, *work, row->utilization, given.known,
                               ll_gib((double)ll_rehearsed_stage_weights(figures, stage)),
                               figures->exact ? 0 : INEXACT_WEIGHTS_ERROR);
    ll_guess room =
        take_room(out, stage, (ll_guess){bytes_of(real.low), bytes_of(real.mid), bytes_of(real.high)}, given);
    if (!request) {
        lower(&out->fits, fits_in(room, 1));
        return;
    }
    if (figures->widths.recurrent && !figures->eager)
        lower(&out->states_fit, fits_in(room, ll_mul(undefined, figures->sequences, block)));
    lower(&out->fits, out->states_fit);
    /* One block of the pool may hold no request. */
    room = (ll_guess){ll_less(room.low, block), ll_less(room.mid, block), ll_less(room.high, block)};
    bool fitted = row->candidate->options.context.kind == LL_CONTEXT_FITTED, beyond = false;
    uint64_t need = ll_mul(&beyond, fitted ? cache->needs.items[0].bytes : request, requests);
    lower(&out->fits, beyond ? LL_FITS_UNLIKELY : fits_in(room, need));
    out->kv_tokens = least(out->kv_tokens, (ll_guess){tokens_in(room.low, request, figures->context),
                                                      tokens_in(room.mid, request, figures->context),
                                                      tokens_in(room.high, request, figures->context)});
    out->longest_context = least(out->longest_context, (ll_guess){ll_rehearsed_longest(figures, stage, room.low),
                                                                  ll_rehearsed_longest(figures, stage, room.mid),
                                                                  ll_rehearsed_longest(figures, stage, room.high)});
}

/* A rehearsal tells what contexts up to its own need, so none that is longer is forecast. */
ll_status ll_forecast_of_row(ll_forecast *out, ll_arena *arena, const ll_forecaster *forecaster, const ll_row *row,
                             uint64_t requests)
{
    if (!row->rehearsed)
        return ll_forecast_make(out, arena, forecaster, &row->laws, requests);
    if (!ll_engines[row->candidate->options.server]->is_forecast) { /* only the laws know its pool */
        *out = (ll_forecast){0};
        return row->laws_fall_short ? LL_OK : ll_forecast_make(out, arena, forecaster, &row->laws, requests);
    }
    const ll_rehearsed_figures *figures = &row->rehearsed->reply.figures;
    const ll_stage_figures *stages = row->laws.stages;
    bool undefined = false;
    *out = (ll_forecast){.made = true,
                         .deviceless = forecaster->own.deviceless,
                         .fits = LL_FITS_LIKELY,
                         .states_fit = LL_FITS_LIKELY,
                         .in_tokens = ll_or(row->laws.context_bytes, 0) > 0,
                         .kv_tokens = {LL_BYTES_MAX, LL_BYTES_MAX, LL_BYTES_MAX},
                         .longest_context = {figures->context, figures->context, figures->context},
                         .model_limit = ll_or(figures->context_limit, figures->context),
                         .uncounted = stages ? ll_vllm_memory_doubt(arena, stages->model, stages->device)
                                             : ll_rehearsed_doubt(arena, row)};
    if (!out->in_tokens && !figures->pools)
        out->uncounted = "The rehearsal did not show what this model's KV cache needs.";
    lower(&out->fits, out->uncounted ? LL_FITS_UNSURE : LL_FITS_LIKELY);
    for (size_t stage = 0; stage < figures->stages.count; stage++) {
        ll_workload work = ll_workload_rehearsed(arena, row, forecaster->learner.table->laws, stage);
        weigh_rehearsed_stage(out, &undefined, forecaster, row, &work, stage,
                              ll_div_up(&undefined, requests, figures->dp));
        if (stage == 0)
            count_runs(out, arena, &forecaster->learner, &work);
    }
    if (stages)
        recall_logs(out, arena, forecaster, &row->laws);
    if (undefined)
        *out = (ll_forecast){0};
    return ll_arena_status(arena);
}

const char *ll_fits_name(ll_fits fits)
{
    static const char *const names[] = {"unlikely", "unsure", "likely"};
    return names[fits];
}
