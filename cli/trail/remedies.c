/* What would change a verdict: the fixes and commands that it names, and changes that are tried by checking again. */
#include "cli/trail/trail.h"

#include "base/text.h"
#include "rules/serve.h"

enum {
    MOST_TRIED = 8 /* of each sort of supposition */
};

static void suggest(ll_trail *trail, const char *text, const char *command)
{
    LL_EACH (known, trail->remedies)
        if (command ? ll_equal(known->command, command) : ll_equal(known->text, text))
            return;
    LL_PUSH(trail->job->arena, trail->remedies, (ll_trail_remedy){.text = text, .command = command});
}

static const char *purpose(ll_arena *arena, const ll_obligation *owed)
{
    if (ll_equal(owed->code, ll_question_names[LL_Q_ENGINE_SERVES]))
        return "Launch it once to confirm.";
    return ll_format(arena, owed->required ? "Meet the policy's requirement %s." : "Run the test for %s.", owed->code);
}

static void suggest_named(ll_trail *trail)
{
    ll_arena *arena = trail->job->arena;
    const ll_row *row = trail->row;
    LL_EACH (cause, row->causes)
        if (cause->fix)
            suggest(trail, ll_format(arena, "For %s: %s", ll_cause_name(cause->code), cause->fix), NULL);
    LL_EACH (gap, row->gaps)
        if (gap->settle_with)
            suggest(trail, ll_format(arena, "Record the %s.", gap->what), gap->settle_with);
    LL_EACH (owed, row->obligations) {
        const ll_term *term = ll_glossary_find(trail->glossary, owed->code);
        if (owed->settle_with && !owed->contested)
            suggest(trail, purpose(arena, owed), owed->settle_with);
        else if (owed->contested)
            suggest(trail, ll_format(arena, "For %s: retract the record that is wrong.", owed->code), NULL);
        else if (term && term->advice)
            suggest(trail, ll_format(arena, "For %s: %s", owed->code, term->advice), NULL);
        if (owed->waiver)
            suggest(trail,
                    ll_format(arena, "The waiver of %s ends at %s.", owed->code,
                              ll_time_text(arena, owed->waiver->expires)),
                    NULL);
    }
    LL_EACH (finding, row->findings)
        if (finding->on_other_hosts && row->standing == LL_CALIBRATION_REQUIRED)
            suggest(trail, ll_other_hosts_text(finding->on_other_hosts), finding->on_other_hosts);
    LL_EACH (finding, row->findings)
        if (finding->question == LL_Q_ENGINE_LOADS && finding->answer == LL_ANSWER_UNKNOWN && finding->settle_with)
            suggest(trail, "Rehearse it where the engine is installed. That needs no GPU.", finding->settle_with);
    if (row->standing == LL_MEASURED_INCOMPATIBLE)
        suggest(trail, "Try another runtime, GPU or set of options. This failure does not count against those.", NULL);
    if (row->standing == LL_ADMITTED)
        suggest(trail,
                "Other weights, a rebuilt runtime, another GPU or other options would need a launch of their own.",
                NULL);
}

typedef struct {
    const ll_record *added;
    const ll_digest *hidden;
    const char *runtime;
    ll_time at;
} supposition;

/* A change that cannot be checked, as where a name would then be in conflict, is no remedy. */
static ll_status try_one(ll_trail *trail, supposition change, const char *text)
{
    ll_judging *job = trail->job;
    ll_arena *arena = job->arena;
    ll_dossier dossier = {.session = &job->session};
    ll_candidate candidate = *trail->row->candidate;
    ll_digests hidden = {0};
    ll_row row = {0};
    if (change.hidden)
        LL_PUSH(arena, hidden, *change.hidden);
    candidate.runtime = change.runtime ? change.runtime : candidate.runtime;
    ll_status status = change.added ? ll_evidence_add(&dossier.evidence, arena, change.added) : LL_OK;
    if (dossier.evidence.seals.count)
        ll_dossier_stamp(&dossier, &candidate);
    ll_ledger_view(job->session.ledger, (ll_view){.hidden = &hidden});
    if (status == LL_OK)
        status = ll_judging_suppose(&row, job, &dossier, &candidate, change.at ? change.at : trail->at);
    ll_ledger_view(job->session.ledger, (ll_view){0});
    if (status == LL_OK && row.standing != trail->row->standing)
        LL_PUSH(arena, trail->remedies, (ll_trail_remedy){text, NULL, true, row.standing});
    return status == LL_EINVALID ? LL_OK : status;
}

static const char *named(ll_arena *arena, const ll_record *record)
{
    return ll_format(arena, "%s %.12s", ll_kind_about(record->kind)->name, record->id.hex);
}

static ll_status try_omitted(ll_trail *trail)
{
    ll_arena *arena = trail->job->arena;
    ll_strings runtimes = {0};
    size_t added = 0;
    LL_EACH (omission, trail->omissions) {
        const ll_exhibit *exhibit = ll_exhibits_find(&trail->exhibits, &omission->record);
        const char *runtime = omission->of_runtime ? omission->of_runtime->hex : NULL;
        bool distrusted = exhibit && omission->why == LL_OMITTED_UNTRUSTED && exhibit->trust != LL_WRONG_PRODUCER;
        if ((distrusted || (exhibit && omission->why == LL_OMITTED_RETRACTED)) && added++ < MOST_TRIED)
            LL_TRY(try_one(trail, (supposition){.added = &exhibit->record},
                           ll_format(arena, distrusted ? "If %s were trusted" : "Had %s not been retracted",
                                     named(arena, &exhibit->record))));
        if (!runtime || trail->row->standing == LL_ADMITTED || runtimes.count == MOST_TRIED ||
            ll_strings_have(&runtimes, runtime))
            continue;
        LL_PUSH(arena, runtimes, runtime);
        LL_TRY(try_one(trail, (supposition){.runtime = runtime}, ll_format(arena, "With --runtime %.12s", runtime)));
    }
    return LL_OK;
}

static ll_status try_retracting(ll_trail *trail)
{
    ll_arena *arena = trail->job->arena;
    ll_digests ids = {0};
    LL_EACH (reason, trail->reasons)
        if (reason->decides && reason->kind == LL_REASON_QUESTION)
            LL_EACH (id, reason->records)
                ll_digests_add(&ids, arena, id);
    for (size_t i = 0; i < ids.count && i < MOST_TRIED; i++) {
        const ll_exhibit *exhibit = ll_exhibits_find(&trail->exhibits, &ids.items[i]);
        if (exhibit)
            LL_TRY(try_one(trail, (supposition){.hidden = &ids.items[i]},
                           ll_format(arena, "If %s were retracted", named(arena, &exhibit->record))));
    }
    return LL_OK;
}

ll_status ll_trail_find_remedies(ll_trail *trail)
{
    ll_arena *arena = trail->job->arena;
    ll_time age = trail->job->session.policy.requirements.evidence_age, stale = trail->row->served_at + age;
    suggest_named(trail);
    LL_TRY(try_omitted(trail));
    LL_TRY(try_retracting(trail));
    if (age && trail->row->standing == LL_ADMITTED)
        LL_TRY(try_one(trail, (supposition){.at = stale + 1},
                       ll_format(arena, "After %s, with no new launch", ll_time_text(arena, stale))));
    return ll_arena_status(arena);
}
