/* What judged cases come to, and what that rests on. */
#include "core/attachments.h"
#include "core/judging.h"

#include "base/text.h"
#include "core/json/verdict.h"
#include "rules/fold.h"

enum {
    EXIT_NOTHING_TO_JUDGE = 3
};

const char *const ll_fail_on_names[3] = {"unadmitted", "refusal", "risk"};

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

ll_status ll_judging_gate(int *exit_code, ll_judging *job, ll_fail_on fail_on)
{
    bool passes = ll_judging_row_count(job) && !job->unjudged.count;
    LL_EACH (one, job->cases)
        passes &= one->passing >= (fail_on == LL_FAIL_ON_UNADMITTED ? LL_PASSES_ALL : LL_PASSES_REFUSAL_GATE) &&
                  (fail_on != LL_FAIL_ON_RISK || one->outlook.answer >= LL_OUTLOOK_LIKELY);
    int code = passes                      ? 0
               : ll_judging_row_count(job) ? ll_standing_exit_code(ll_judging_worst(job))
                                           : EXIT_NOTHING_TO_JUDGE;
    LL_TRY(code ? LL_OK : ll_judging_audit(job));
    *exit_code = code;
    return LL_OK;
}

ll_digests ll_judging_records(const ll_judging *job)
{
    ll_arena *arena = job->arena;
    ll_digests ids = {0};
    LL_EACH (id, job->dossier.records)
        LL_PUSH(arena, ids, *id);
    LL_EACH (passed, job->dossier.passed)
        if (passed->why == LL_PASSED_RETRACTED)
            LL_PUSH(arena, ids, passed->retraction);
    LL_EACH (one, job->cases) {
        LL_EACH (id, one->candidate.checkpoint.evidence)
            LL_PUSH(arena, ids, *id);
        ll_attachments_cite(&ids, arena, &one->candidate.attached);
    }
    ll_digests_sort(&ids);
    return ids;
}

ll_status ll_judging_basis(json_t **out, const ll_judging *job)
{
    ll_arena *arena = job->arena;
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
    ll_arena *arena = job->arena;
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
    ll_arena *arena = job->arena;
    if (!ll_judging_row_count(job))
        return ll_json_keep(out, arena,
                            json_pack("{ss sn sb s[] so}", "schema", "loadline.verdict/1", "standing",
                                      "nothing_to_judge", true, "rows", "skipped",
                                      ll_unjudged_list_json(&job->skipped)));
    json_t *rows = json_array();
    LL_EACH (one, job->cases)
        rows = ll_json_push(rows, ll_case_json(arena, one));
    LL_EACH (one, job->unjudged)
        rows = ll_json_push(rows, ll_unjudged_row_json(arena, one));
    return ll_judging_json_around(out, job, rows);
}
