#include "rules/rehearsals.h"

#include "base/text.h"
#include "rules/engine/model.h"
#include "rules/engine/pool.h"
#include "rules/questions.h"
#include "rules/settle.h"

/*
 * The warnings that a pass answers, because the engine's own code for them ran. What only a kernel, a driver or a
 * memory profile can show is not among them. The warnings about capacity are made again from its figures.
 */
#define ANSWERED                                                                                                  \
    "architecture-* config-* context-above-model-limit flag-absent laws-advisory layers-absent lora-unsupported " \
    "pooling-needed tensor-missing tensor-shape-* tensor-unknown " SKIPPABLE " " REPACKING " " CAPACITY " " UNWEIGHED
/* These come from the server, the tokenizer, the processor or the set-up of attention, which it may have left out. */
#define SKIPPABLE                                                                                        \
    "adapter-* batch-too-small cache-dtype-needed draft-unusable flag-value-invalid option-unsupported " \
    "parser-unknown remote-code-needed"
/* These may come up as the weights are repacked for their kernels. */
#define REPACKING "dtype-unsupported quantization-* split-indivisible"
/* A newer Transformers or a plugin answers these, and an official image has neither. */
#define BY_PACKAGES "architecture-* config-type-unknown parser-unknown remote-code-needed"
#define CAPACITY "weights-exceed-capacity context-exceeds-capacity exceeds-devices unlikely-to-fit"
#define UNWEIGHED "cache-not-modelled draft-not-placed placement-owed unplaced-tensors"

enum {
    CLOSE_PARTS = 100 /* figures that differ by less than one part in this many agree */
};

static bool is_one_of(ll_arena *arena, ll_warning_code code, const char *names)
{
    return ll_matches_any(arena, ll_warning_name(code), names);
}

static ll_reading read_rehearsal(ll_arena *arena, const ll_rehearsal *ran)
{
    ll_reading reading = {.outcome = LL_NOT_RUN, .strength = LL_MEASURED, .detail = ran->doubt, .record = ran->record};
    if (ran->outcome == LL_REHEARSAL_REJECTED) {
        reading.outcome = LL_NO;
        reading.detail = ll_format(arena, "in rehearsal %.12s, %s stopped with %s", ran->record.hex,
                                   ll_engines[ran->runtime.server]->title, ran->reply.error);
    } else if (ran->outcome == LL_REHEARSAL_PASSED) {
        reading.outcome = LL_YES;
        reading.detail = ll_format(arena, "rehearsal %.12s passed, with no kernel run", ran->record.hex);
    }
    return reading;
}

static uint64_t heaviest(const ll_rehearsed_figures *figures)
{
    uint64_t most = 0;
    LL_EACH (rank, figures->ranks)
        most = ll_max(most, rank->weights_bytes);
    return most;
}

/* Answers the question, and gives the pass with the most weights; or NULL. */
static const ll_rehearsal *weigh(ll_finding *loads, ll_arena *arena, ll_row *row)
{
    const ll_rehearsal *pass = NULL;
    ll_readings readings = {0};
    LL_EACH (match, row->rehearsals) {
        const ll_rehearsal *ran = match->rehearsal;
        if (match->differs)
            continue;
        LL_PUSH(arena, readings, read_rehearsal(arena, ran));
        LL_EACH (text, match->assumptions)
            if (ran->outcome != LL_REHEARSAL_INCONCLUSIVE && !ll_strings_have(&row->assumptions, *text))
                LL_PUSH(arena, row->assumptions, *text);
        if (ran->outcome == LL_REHEARSAL_PASSED &&
            (!pass || heaviest(&ran->reply.figures) > heaviest(&pass->reply.figures)))
            pass = ran;
    }
    ll_finding_weigh(loads, arena, &readings);
    loads->decisive = loads->answer != LL_ANSWER_YES;
    if (loads->answer == LL_ANSWER_UNKNOWN && readings.count)
        loads->detail = ll_format(arena, "rehearsal %.12s was inconclusive: %s", readings.items->record.hex,
                                  readings.items->detail);
    if (loads->answer == LL_ANSWER_CONFLICT)
        loads->detail = row->runtime.kind == LL_RUNTIME_STOCK
                            ? "rehearsals disagree; name one installation with --runtime, or retract the wrong one"
                            : "rehearsals disagree; `loadline retract ID` withdraws the wrong one";
    return loads->answer == LL_ANSWER_YES ? pass : NULL;
}

/* One that a rejection would have applied to: a rehearsal knows no content, and may speak for a whole release. */
static const ll_launch *launch_that_served(ll_arena *arena, const ll_row *row)
{
    LL_EACH (match, row->launches) {
        unsigned excused =
            LL_UNKNOWN_CONTENT | (ll_installs_release(arena, &match->launch->runtime, row) ? LL_OTHER_RUNTIME : 0);
        if (match->launch->form == LL_LAUNCH_SERVED && !(match->differs & ~excused))
            return match->launch;
    }
    return NULL;
}

static void note_conflict(ll_finding *loads, ll_arena *arena, ll_row *row)
{
    const ll_launch *served = loads->answer == LL_ANSWER_NO ? launch_that_served(arena, row) : NULL;
    if (served) {
        loads->answer = LL_ANSWER_CONFLICT;
        loads->detail = ll_format(arena, "launch %.12s served, yet %s", served->record.hex, loads->detail);
        ll_digests_add(&loads->evidence, arena, &served->record);
    }
    if (loads->answer != LL_ANSWER_CONFLICT)
        return;
    loads->settle_with = "loadline retract ID";
    LL_EACH (warning, row->warnings)
        if (warning->code == LL_WARN_MEASUREMENTS_DISAGREE)
            return;
    ll_warn_against(&row->warnings, arena, LL_WARN_MEASUREMENTS_DISAGREE,
                    "A rehearsal rejected this deployment, and another test did not. It fails a gate until the wrong "
                    "one is retracted.");
}

static void warn_of_rejections(ll_row *row, ll_arena *arena)
{
    LL_EACH (match, row->rehearsals) {
        if (match->rehearsal->outcome != LL_REHEARSAL_REJECTED || match->differs & ~(unsigned)LL_UNKNOWN_DIFFERENCES)
            continue;
        ll_warn_against(&row->warnings, arena, LL_WARN_REHEARSAL_REJECTED,
                        "Rehearsal %.12s may have been of this very deployment. It had %s. %s stopped with %s",
                        match->rehearsal->record.hex, ll_join(arena, &match->differences, "; "),
                        ll_engines[match->rehearsal->runtime.server]->title, match->rehearsal->reply.error);
        return;
    }
}

/* As a refusal on such a GPU would be. */
static void doubt_device(ll_finding *loads, ll_arena *arena, ll_row *row)
{
    const char *doubt = loads->answer == LL_ANSWER_NO ? ll_device_doubt(row->device, false, row->split.pp) : NULL;
    if (!doubt)
        return;
    loads->strength = LL_REPORTED;
    ll_warn_against(&row->warnings, arena, LL_WARN_REHEARSAL_REJECTED, "It should not start (%s): %s", doubt,
                    loads->detail);
}

/* Others with the same code may be about what surrounds the engine, which was not rehearsed. */
static bool is_from_laws(ll_arena *arena, const ll_row *row, const ll_warning *warning)
{
    LL_EACH (own, row->laws.warnings)
        if (own->text == warning->text)
            return true;
    return is_one_of(arena, warning->code, CAPACITY);
}

/* The first of the things that it left out is always the model's own run. */
static void replace_warnings(ll_row *row, ll_arena *arena, const ll_rehearsal *pass)
{
    const ll_strings *all = &pass->reply.unexamined;
    const ll_strings skipped = all->count ? (ll_strings){all->items + 1, all->count - 1, 0} : *all;
    bool other_packages = row->candidate->trusted_image && !ll_runtime_is_image(&pass->runtime.digests);
    bool ends_early = ll_servers[pass->runtime.server].serves == LL_SERVES_POOL; /* before its cache and its server */
    size_t kept = 0;
    LL_EACH (warning, row->warnings) {
        bool stays = warning->needs_launch || (!row->rehearsed && is_one_of(arena, warning->code, CAPACITY)) ||
                     (!pass->reply.figures.exact && is_one_of(arena, warning->code, REPACKING)) ||
                     (other_packages && warning->would_refuse && is_one_of(arena, warning->code, BY_PACKAGES)) ||
                     ((skipped.count || ends_early) && is_one_of(arena, warning->code, SKIPPABLE)) ||
                     (ends_early && is_one_of(arena, warning->code, "cache-not-modelled unlikely-to-fit"));
        if (stays || !is_one_of(arena, warning->code, ANSWERED) || !is_from_laws(arena, row, warning))
            row->warnings.items[kept++] = *warning;
    }
    row->warnings.count = kept;
    if (skipped.count)
        ll_warn(&row->warnings, arena, LL_WARN_REHEARSAL_PARTIAL, "The rehearsal was not complete. %s",
                ll_join(arena, &skipped, " "));
}

static bool has_all_figures(ll_arena *arena, const ll_assessment *laws)
{
    LL_EACH (warning, laws->warnings)
        if (is_one_of(arena, warning->code, UNWEIGHED))
            return false;
    return laws->ranks.count;
}

static bool exceeds(uint64_t bytes, uint64_t other)
{
    return bytes > other && bytes - other > other / CLOSE_PARTS;
}

/* Whether the engine gave its pool less, or asked more of it, than the laws had worked out. */
static bool pool_falls_short(const ll_assessment *laws, const ll_rehearsed_figures *figures)
{
    const ll_pool *pool = laws->stages ? laws->stages->pool : NULL;
    bool undefined = false;
    return pool && (!figures->exact || figures->context != ll_or(laws->context, 0) ||
                    exceeds(ll_scale_down(&undefined, LL_GIB, pool->share),
                            ll_scale_down(&undefined, LL_GIB, figures->utilization)));
}

static bool laws_fall_short(const ll_assessment *laws, const ll_rehearsed_figures *figures)
{
    uint64_t weights = 0, request = 0;
    LL_EACH (rank, laws->ranks)
        weights = ll_max(weights, rank->weights_bytes);
    LL_EACH (stage, figures->stages)
        request = ll_max(request, ll_rehearsed_request_bytes(stage));
    return exceeds(heaviest(figures), weights) || exceeds(request, ll_or(laws->context_bytes, 0)) ||
           pool_falls_short(laws, figures);
}

/* A rehearsal has no floor, so its figures can refuse nothing (rule 7). */
static void take_figures(ll_row *row, ll_arena *arena, const ll_rehearsal *pass)
{
    const ll_rehearsed_figures *figures = &pass->reply.figures;
    ll_assessment *laws = &row->laws;
    const ll_assessment before = *laws;
    row->rehearsed = pass;
    row->utilization = laws->utilization = figures->kv_cache_bytes.value ? (ll_ratio){1, 1} : figures->utilization;
    laws->binding = false;
    laws->context = ll_some(figures->context);
    laws->context_ceiling = laws->request_ceiling = (ll_maybe){0};
    if (!laws->stages || !laws->stages->pool || row->laws_fall_short) /* a pool's layout is not rehearsed */
        laws->bytes_per_token = laws->context_bytes = (ll_maybe){0};
    laws->ranks = (__typeof__(laws->ranks)){0};
    for (uint64_t rank = 0; rank < ll_split_ranks(&row->split); rank++)
        LL_PUSH(arena, laws->ranks,
                (ll_rank_bytes){rank < before.ranks.count ? before.ranks.items[rank].floor_bytes : 0,
                                ll_rehearsed_weights(figures, rank)});
    LL_EACH (stage, figures->stages) {
        if (!stage->needs.count || ll_rehearsed_request_bytes(stage) < laws->context_bytes.value)
            continue;
        laws->context_bytes = ll_some(ll_rehearsed_request_bytes(stage));
        laws->bytes_per_token = ll_some(stage->bytes_per_token);
    }
    LL_EACH (finding, row->findings)
        if (finding->question == LL_Q_PLACEMENT && finding->strength < LL_MEASURED) {
            *finding = (ll_finding){LL_Q_PLACEMENT, finding->text, .answer = LL_ANSWER_YES, .strength = LL_MEASURED,
                                    .detail = ll_format(arena, "from rehearsal %.12s", pass->record.hex)};
            ll_digests_add(&finding->evidence, arena, &pass->record);
        }
}

/* The engine's working memory is left out, so what is over the limit here is over it by more on a GPU. */
static ll_status warn_of_capacity(ll_row *row, ll_arena *arena)
{
    const ll_rehearsed_figures *figures = &row->rehearsed->reply.figures;
    bool undefined = false, sized = ll_engine_memory(&row->candidate->options).cache_blocks.known;
    uint64_t most = row->device->capacity.high, weights = heaviest(figures), with_request = 0;
    most = sized ? most : ll_scale_up(&undefined, most, row->utilization);
    for (size_t stage = 0; stage < figures->stages.count; stage++)
        with_request = ll_max(with_request, ll_add(&undefined, ll_rehearsed_stage_weights(figures, stage),
                                                   ll_rehearsed_request_bytes(&figures->stages.items[stage])));
    LL_TRY(ll_bytes_status(undefined, "the memory of a rehearsal"));
    if (weights > most)
        ll_warn_against(&row->warnings, arena, ll_warning_for(LL_WEIGHTS_EXCEED_CAPACITY),
                        "In the rehearsal the weights took %s per GPU, and %s gives at most %s.",
                        ll_size_text(arena, weights), row->device->name, ll_size_text(arena, most));
    else if (with_request > most && row->candidate->options.context.kind != LL_CONTEXT_FITTED)
        ll_warn_against(&row->warnings, arena, ll_warning_for(LL_CONTEXT_EXCEEDS_CAPACITY),
                        "In the rehearsal the weights and one request of %s took %s per GPU, and %s gives at most %s.",
                        ll_plural(arena, figures->context, "token"), ll_size_text(arena, with_request),
                        row->device->name, ll_size_text(arena, most));
    return LL_OK;
}

/* A cause stays: the imitation may have spared the engine what the cause describes. Only a launch overrules one. */
static ll_status take_pass(ll_row *row, ll_arena *arena, const ll_rehearsal *pass)
{
    const char *cause = NULL;
    LL_EACH (each, row->causes)
        if (!cause && !is_one_of(arena, ll_warning_for(each->code), CAPACITY))
            cause = ll_cause_name(each->code);
    if (cause)
        ll_warn(&row->warnings, arena, LL_WARN_REHEARSAL_DISAGREES,
                "Rehearsal %.12s passed in spite of %s. It runs no kernels, so only a launch can overrule that.",
                pass->record.hex, cause);
    if (row->causes.count)
        return LL_OK;
    row->laws_fall_short = laws_fall_short(&row->laws, &pass->reply.figures);
    if (row->laws_fall_short || !row->laws.binding || !has_all_figures(arena, &row->laws))
        take_figures(row, arena, pass);
    replace_warnings(row, arena, pass);
    return row->rehearsed && !row->served_at ? warn_of_capacity(row, arena) : LL_OK;
}

/* Where the laws are absent or only advise, and nothing else stands in the way of an answer. */
static bool is_worth_rehearsing(ll_arena *arena, const ll_row *row)
{
    const ll_candidate *candidate = row->candidate;
    if (row->causes.count || row->gaps.count || row->served_at || candidate->altered ||
        candidate->checkpoint.kind != LL_CHECKPOINT_READ || candidate->checkpoint.manifest.fragment ||
        ll_contents_are_gguf(&row->contents) || !ll_engines[candidate->options.server]->is_rehearsed || !row->device ||
        !ll_chip_capability(row->device->chip))
        return false;
    LL_EACH (warning, row->laws.warnings)
        if (!warning->needs_launch && is_one_of(arena, warning->code, ANSWERED) &&
            !is_one_of(arena, warning->code, CAPACITY))
            return true;
    return !row->laws.ranks.count || (!row->laws.binding && row->runtime.kind != LL_RUNTIME_NOT_GIVEN);
}

ll_status ll_rehearsals_ask(ll_row *row, ll_arena *arena, const ll_evidence *evidence)
{
    ll_finding loads = {.question = LL_Q_ENGINE_LOADS, .text = "the engine accepts these flags and loads the model"};
    LL_TRY(ll_rehearsals_match(&row->rehearsals, arena, row, evidence));
    const ll_rehearsal *pass = weigh(&loads, arena, row);
    note_conflict(&loads, arena, row);
    doubt_device(&loads, arena, row);
    LL_TRY(pass ? take_pass(row, arena, pass) : LL_OK);
    if (loads.answer == LL_ANSWER_UNKNOWN && !row->served_at)
        warn_of_rejections(row, arena);
    if (loads.answer == LL_ANSWER_UNKNOWN && is_worth_rehearsing(arena, row))
        loads.settle_with = ll_rehearse_command_text(arena, row);
    if (loads.evidence.count || loads.settle_with)
        LL_PUSH(arena, row->findings, loads);
    return ll_arena_status(arena);
}
