/* What judged cases come to, and what that rests on. */
#include "core/judging.h"

#include "base/text.h"
#include "cli/views/verdict.h"
#include "rules/fold.h"

size_t ll_judging_row_count(const ll_judging *job)
{
    return job->cases.count + job->unjudged.count;
}

ll_standing ll_judging_worst(const ll_judging *job)
{
    ll_standing worst = job->unjudged.count ? LL_MODELING_REQUIRED : LL_ADMITTED;
    LL_EACH (one, job->cases)
        worst = one->row.standing > worst ? one->row.standing : worst;
    return worst;
}

ll_digests ll_judging_records(const ll_judging *job)
{
    ll_arena *arena = job->call->arena;
    ll_digests ids = {0};
    LL_EACH (id, job->dossier.records)
        LL_PUSH(arena, ids, *id);
    LL_EACH (passed, job->dossier.passed)
        if (passed->why == LL_PASSED_RETRACTED)
            LL_PUSH(arena, ids, passed->retraction);
    LL_EACH (one, job->cases)
        LL_EACH (id, one->candidate.checkpoint.evidence)
            LL_PUSH(arena, ids, *id);
    ll_digests_sort(&ids);
    return ids;
}

ll_status ll_judging_basis(json_t **out, const ll_judging *job)
{
    ll_arena *arena = job->call->arena;
    ll_digests records = ll_judging_records(job);
    ll_buffer listing = {.arena = arena};
    ll_digest digest;
    LL_EACH (id, records)
        ll_buffer_printf(&listing, "%s\n", id->hex);
    LL_TRY(ll_digest_of(&digest, ll_buffer_span(&listing)));
    return ll_json_keep(out, arena,
                        json_pack("{s{so ss} s{ss ss} so? ss}", "records", "count", ll_json_integer(records.count),
                                  "sha256", digest.hex, "rules", "version", LL_VERSION, "sha256", ll_rules_digest,
                                  "policy", ll_json_digest(&job->session.policy.digest), "at",
                                  ll_time_text(arena, job->at)));
}

ll_status ll_judging_json_around(json_t **out, const ll_judging *job, json_t *rows)
{
    ll_arena *arena = job->call->arena;
    json_t *basis = NULL;
    LL_TRY(ll_json_keep(&rows, arena, rows));
    LL_TRY(ll_judging_basis(&basis, job));
    return ll_json_keep(out, arena,
                        json_pack("{ss ss sO so sO}", "schema", "loadline.verdict/1", "standing",
                                  ll_standing_name(ll_judging_worst(job)), "rows", rows, "skipped",
                                  ll_unjudged_list_json(&job->skipped), "basis", basis));
}

ll_status ll_judging_json(json_t **out, const ll_judging *job)
{
    ll_arena *arena = job->call->arena;
    json_t *rows = json_array();
    LL_EACH (one, job->cases)
        rows = ll_json_push(rows, ll_row_json(arena, &one->row, &one->forecast));
    LL_EACH (one, job->unjudged)
        rows = ll_json_push(rows, ll_unjudged_row_json(arena, one));
    return ll_judging_json_around(out, job, rows);
}

void ll_judging_print_unjudged(ll_buffer *out, const ll_judging *job)
{
    LL_EACH (one, job->unjudged) {
        ll_buffer_puts(out, one == job->unjudged.items && !job->cases.count ? "" : "\n");
        ll_unjudged_print(out, one);
    }
    ll_skipped_print(out, &job->skipped);
}

void ll_judging_print_end(ll_buffer *out, const ll_judging *job)
{
    const char *unjudged = ll_format(out->arena, "%zu could not be judged, and ", job->unjudged.count);
    ll_judging_print_unjudged(out, job);
    if (ll_judging_row_count(job) > 1)
        ll_buffer_printf(out, "\nOf %zu deployments, %sthe worst standing is %s.\n", ll_judging_row_count(job),
                         job->unjudged.count ? unjudged : "", ll_standing_name(ll_judging_worst(job)));
}

void ll_judging_print(ll_buffer *out, const ll_judging *job)
{
    LL_EACH (one, job->cases) {
        ll_buffer_puts(out, one == job->cases.items ? "" : "\n");
        ll_row_print(out, &one->row, &one->forecast);
    }
    ll_judging_print_end(out, job);
}
