/* What judged cases come to, and what that rests on. */
#include "cli/judging.h"

#include "base/text.h"
#include "cli/views/verdict.h"
#include "rules/fold.h"

ll_standing ll_judging_worst(const ll_judging *job)
{
    ll_standing worst = LL_ADMITTED;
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

ll_status ll_judging_json(json_t **out, const ll_judging *job)
{
    ll_arena *arena = job->call->arena;
    json_t *basis = NULL;
    LL_TRY(ll_judging_basis(&basis, job));
    json_t *rows = json_array();
    LL_EACH (one, job->cases)
        rows = ll_json_push(rows, ll_row_json(arena, &one->row, &one->forecast));
    return ll_json_keep(out, arena,
                        json_pack("{ss ss so sO}", "schema", "loadline.verdict/1", "standing",
                                  ll_standing_name(ll_judging_worst(job)), "rows", rows, "basis", basis));
}

void ll_judging_print(ll_buffer *out, const ll_judging *job)
{
    LL_EACH (one, job->cases) {
        ll_buffer_puts(out, one == job->cases.items ? "" : "\n");
        ll_row_print(out, &one->row, &one->forecast);
    }
    if (job->cases.count > 1)
        ll_buffer_printf(out, "\nOf %zu deployments, the worst standing is %s.\n", job->cases.count,
                         ll_standing_name(ll_judging_worst(job)));
}
