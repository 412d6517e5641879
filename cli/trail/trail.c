#include "cli/trail/trail.h"

static void cite(ll_trail *trail, const ll_digests *ids)
{
    LL_EACH (id, *ids)
        ll_digests_add(&trail->cited, trail->job->arena, id);
}

static ll_status load_exhibits(ll_trail *trail)
{
    ll_arena *arena = trail->job->arena;
    ll_digests ids = {0};
    LL_EACH (id, trail->cited)
        LL_PUSH(arena, ids, *id);
    LL_EACH (omission, trail->omissions) {
        LL_PUSH(arena, ids, omission->record);
        if (ll_digest_is_set(&omission->retraction))
            LL_PUSH(arena, ids, omission->retraction);
    }
    ll_digests_sort(&ids);
    LL_EACH (id, ids) {
        ll_exhibit found;
        ll_status status = ll_exhibit_load(&found, &trail->job->session, id);
        if (status == LL_OK)
            LL_PUSH(arena, trail->exhibits, found);
        LL_TRY(status == LL_ENOTFOUND ? LL_OK : status);
    }
    return ll_arena_status(arena);
}

ll_status ll_trail_follow(ll_trail *out, ll_judging *job, const ll_glossary *glossary, const ll_request *request,
                          const ll_row *row, ll_time at)
{
    const ll_candidate *candidate = row->candidate;
    ll_runtime runtime;
    *out = (ll_trail){
        .job = job, .glossary = glossary, .request = request, .row = row, .at = at, .dossier.session = &job->session};
    LL_TRY(ll_dossier_reports(&out->dossier, request->model));
    LL_TRY(ll_dossier_runtime(&runtime, &out->dossier, candidate->runtime, candidate->assume, at));
    LL_TRY(ll_dossier_topology(&out->dossier, &candidate->topology, &job->rulebook->catalog));
    LL_TRY(ll_dossier_checkpoint(&out->dossier, &candidate->checkpoint));

    LL_TRY(ll_trail_find_reasons(out));
    ll_trail_describe_subject(out);
    LL_EACH (reason, out->reasons)
        cite(out, &reason->records);
    LL_EACH (part, out->subject)
        cite(out, &part->records);
    cite(out, &row->kv.evidence);
    cite(out, &row->screen.evidence);
    LL_TRY(ll_trail_find_omissions(out));
    return load_exhibits(out);
}
