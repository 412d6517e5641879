#include "cli/trail/trail.h"

#include "cli/views/record.h"

static void cite(ll_trail *trail, const ll_digests *ids)
{
    LL_EACH (id, *ids)
        ll_digests_add(&trail->cited, trail->job->call->arena, id);
}

static ll_status exhibit(ll_trail *trail, const ll_digest *id)
{
    ll_exhibit found;
    if (!ll_digest_is_set(id) || ll_exhibits_find(&trail->exhibits, id))
        return LL_OK;
    ll_status status = ll_exhibit_load(&found, &trail->job->session, id);
    if (status == LL_OK)
        LL_PUSH(trail->job->call->arena, trail->exhibits, found);
    return status == LL_ENOTFOUND ? LL_OK : status;
}

static int by_time(const void *a, const void *b)
{
    return ll_record_compare_times(&((const ll_exhibit *)a)->record, &((const ll_exhibit *)b)->record);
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
    LL_TRY(ll_dossier_topology(&out->dossier, &candidate->topology, &job->catalog));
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

    LL_EACH (id, out->cited)
        LL_TRY(exhibit(out, id));
    LL_EACH (omission, out->omissions) {
        LL_TRY(exhibit(out, &omission->record));
        LL_TRY(exhibit(out, &omission->retraction));
    }
    LL_SORT(out->exhibits, by_time);
    return ll_arena_status(out->job->call->arena);
}
