#include "cli/witness/trial.h"

#include "base/text.h"
#include "cli/flags.h"

/* A witness as it would be under a control. It has an arena of its own, since a fold takes far more than its outcome.
 */
typedef struct {
    ll_arena *arena;
    const ll_row *row;
    json_t *figures;
    ll_gate_finding gate;
    ll_misses misses;
} hearing;

bool ll_control_failed(const ll_control_result *result)
{
    return result->outcome != LL_CONTROL_RED && result->outcome != LL_CONTROL_SKIPPED;
}

static const char *name_of(ll_arena *arena, const ll_witness *witness, const ll_case *one)
{
    return witness->from_file && one ? ll_format(arena, "%s: %s", witness->name, one->request.name) : witness->name;
}

static ll_status in_witness(const ll_suite_result *result, ll_arena *arena, const ll_witness *witness,
                            const ll_case *one)
{
    const char *why = ll_format(arena, "%s", ll_error());
    size_t line = ll_suite_line(result->suite, arena, witness, NULL);
    return ll_fail(LL_ERROR, "%s: line %zu: witness '%s': %s", result->suite->path, line, name_of(arena, witness, one),
                   why);
}

static ll_status judge_rows(ll_suite_result *result, ll_call *call)
{
    ll_judging *job = &result->job;
    ll_check_request request = ll_flag_check_request(call);
    ll_status status = ll_judging_prepare(job, call->arena, &request, &result->suite->deployments);
    job->without_forecasts = true;
    status = status == LL_OK ? ll_judging_resolve(job) : status;
    status = status == LL_OK ? ll_judging_fold(job) : status;
    LL_EACH (witness, result->suite->witnesses)
        if (job->faulty && (size_t)(job->faulty - job->cases.items) - witness->first_row < witness->row_count)
            return in_witness(result, call->arena, witness, job->faulty);
    return status;
}

static ll_status check(ll_misses *misses, ll_arena *arena, const ll_witness *witness, const ll_row *row,
                       const ll_gate_finding *gate)
{
    LL_TRY(row ? ll_expectation_check(misses, arena, witness->expected, row) : LL_OK);
    LL_EACH (miss, gate->misses)
        LL_PUSH(arena, *misses, *miss);
    return ll_arena_status(arena);
}

/* The caller frees out->arena, even after a failure. */
static ll_status hear(hearing *out, ll_suite_result *result, const ll_witness *witness, const ll_case *one,
                      const ll_control *control)
{
    ll_digests hidden;
    ll_status status = LL_OK;
    *out = (hearing){0};
    LL_TRY(ll_arena_new(&out->arena));
    ll_arena *arena = out->arena;
    ll_judging *job = ll_arena_alloc(arena, 1, sizeof *job);
    LL_TRY(job ? LL_OK : ll_fail_memory());
    *job = result->job;
    job->session.arena = job->arena = arena;
    LL_TRY(ll_control_hidden(&hidden, &job->session, control));
    ll_ledger_view(job->session.ledger, (ll_view){.hidden = &hidden});
    if (one) {
        LL_STEP(ll_control_fold(&out->row, job, one, control, &hidden));
        LL_STEP(ll_row_figures(&out->figures, arena, out->row));
    }
    if (witness->gate)
        LL_STEP(ll_gate_find(&out->gate, &result->site, witness->gate, control->at ? control->at : job->at,
                             control->changed));
    status = check(&out->misses, arena, witness, out->row, &out->gate);
done:
    ll_ledger_view(job->session.ledger, (ll_view){0});
    return status;
}

static const char *first_of(ll_arena *arena, const ll_misses *misses)
{
    return ll_format(arena, "%s: %s%s", misses->items[0].what, misses->items[0].text,
                     misses->count > 1 ? ll_format(arena, " (and %zu more)", misses->count - 1) : "");
}

static ll_status try_control(ll_control_result *out, ll_suite_result *result, const ll_witness *witness,
                             const ll_case *one, const hearing *plain)
{
    ll_arena *arena = result->job.arena;
    const ll_control *control = out->control;
    hearing under;
    ll_misses unmet = {0};
    ll_status status = LL_OK;
    if (hear(&under, result, witness, one, control) != LL_OK) {
        *out = (ll_control_result){control, LL_CONTROL_NOT_APPLIED, ll_format(arena, "%s", ll_error())};
    } else if (!under.misses.count) {
        bool same =
            (!one || json_equal(under.figures, plain->figures)) && ll_equal(under.gate.summary, plain->gate.summary);
        *out = same ? (ll_control_result){control, LL_CONTROL_CHANGED_NOTHING, "the result is the same without it"}
                    : (ll_control_result){control, LL_CONTROL_STAYED_GREEN,
                                          "the witness holds under it too, so it does not show what this changes"};
    } else if (under.row && plain->row && control->request && !control->then &&
               under.row->gaps.count > plain->row->gaps.count) {
        /* A mistyped name would be red too. */
        *out = (ll_control_result){control, LL_CONTROL_NOT_APPLIED,
                                   ll_format(arena, "%s If that is meant, expect it with `then`.",
                                             under.row->gaps.items[under.row->gaps.count - 1].text)};
    } else {
        LL_STEP(control->then ? ll_expectation_check(&unmet, under.arena, control->then, under.row) : LL_OK);
        *out = (ll_control_result){control, unmet.count ? LL_CONTROL_RED_OTHERWISE : LL_CONTROL_RED,
                                   first_of(arena, unmet.count ? &unmet : &under.misses)};
    }
    status = ll_arena_status(arena);
done:
    ll_arena_free(under.arena);
    return status;
}

/* A control counts only if the same steps without its mutation leave the witness green. */
static ll_status try_controls(ll_testimony *told, ll_suite_result *result, const ll_case *one)
{
    ll_arena *arena = result->job.arena;
    hearing plain = {0};
    ll_status status = LL_OK;
    if (told->witness->controls.count && !told->misses.count)
        LL_STEP(hear(&plain, result, told->witness, one, &(ll_control){0}));
    LL_EACH (control, told->witness->controls) {
        ll_control_result tried = {control, LL_CONTROL_SKIPPED, "the witness fails without it"};
        if (plain.misses.count)
            tried =
                (ll_control_result){control, LL_CONTROL_NOT_APPLIED,
                                    ll_format(arena, "checked apart from the other deployments, the witness fails: %s",
                                              first_of(arena, &plain.misses))};
        else if (!told->misses.count)
            LL_STEP(try_control(&tried, result, told->witness, one, &plain));
        result->controls++;
        result->controls_failed += ll_control_failed(&tried);
        result->controls_skipped += tried.outcome == LL_CONTROL_SKIPPED;
        LL_PUSH(arena, told->controls, tried);
    }
done:
    ll_arena_free(plain.arena);
    return status;
}

static ll_status try_row(ll_suite_result *result, const ll_witness *witness, const ll_case *one)
{
    ll_judging *job = &result->job;
    ll_arena *arena = job->arena;
    ll_testimony told = {.witness = witness, .name = name_of(arena, witness, one), .row = one ? &one->row : NULL};
    told.notes = one ? one->request.warnings : told.notes;
    if (witness->gate) {
        LL_TRY(ll_gate_demand_resolve(witness->gate, job));
        LL_TRY(ll_gate_find(&told.gate, &result->site, witness->gate, job->at, NULL));
        LL_TRY(told.gate.misses.count ? LL_OK : ll_judging_audit(job));
        LL_EACH (id, told.gate.records) /* for the basis that the result names */
            LL_PUSH(arena, job->dossier.records, *id);
    }
    LL_TRY(check(&told.misses, arena, witness, told.row, &told.gate));
    LL_TRY(try_controls(&told, result, one));
    result->failed += told.misses.count > 0;
    LL_PUSH(arena, result->testimonies, told);
    return ll_arena_status(arena);
}

ll_status ll_suite_try(ll_suite_result *out, ll_call *call, const ll_suite *suite)
{
    *out = (ll_suite_result){.suite = suite, .site = {.job = &out->job, .folder = suite->folder}};
    LL_TRY(judge_rows(out, call));
    LL_EACH (witness, suite->witnesses) {
        for (size_t i = 0; i < ll_max(witness->row_count, 1); i++) {
            const ll_case *one = witness->row_count ? &out->job.cases.items[witness->first_row + i] : NULL;
            if (try_row(out, witness, one) != LL_OK)
                return in_witness(out, call->arena, witness, one);
        }
    }
    return LL_OK;
}
