#include "core/replay.h"

#include "base/text.h"
#include "rules/fold.h"

/* Whether the ledger has each log as far as the decision saw it. A log with another history is an error. */
static ll_status has_logs(bool *out, ll_session *session, const ll_heads *heads)
{
    *out = true;
    LL_EACH (head, *heads) {
        ll_log log;
        ll_hash *leaves = NULL, root;
        ll_status status = ll_log_open(&log, session->arena, session->ledger, head->writer);
        LL_TRY(status == LL_ENOTFOUND ? LL_OK : status);
        if (log.head.tree.size < head->tree.size) {
            *out = false;
            continue;
        }
        LL_TRY(ll_log_leaves(&leaves, session->arena, session->ledger, &log, head->tree.size));
        LL_TRY(ll_merkle_root(&root, leaves, head->tree.size));
        if (!ll_hash_same(&root, &head->tree.root))
            return ll_fail(LL_ERROR, "log %s has another history here than the decision saw", head->writer);
    }
    return LL_OK;
}

/* A later version may add fields. A cause's fix draws on the forecast, which is no part of a standing. */
static bool agrees(const json_t *was, const json_t *is)
{
    const char *key = NULL;
    json_t *member = NULL;
    if (!was || !is || !(json_is_object(was) || json_is_array(was)))
        return !was || json_equal(was, is);
    bool same = json_typeof(was) == json_typeof(is) && json_array_size(was) == json_array_size(is);
    for (size_t i = 0; i < json_array_size(was); i++)
        same = same && agrees(json_array_get(was, i), json_array_get(is, i));
    json_object_foreach ((json_t *)was, key, member)
        same = same && (ll_equal(key, "fix") || agrees(member, json_object_get(is, key)));
    return same;
}

/* Other rules word things otherwise, so only their standings are compared. Warnings may be about the moment, such as a
 * Hub that did not answer, and the forecast is no part of a standing. */
static ll_strings differences(ll_arena *arena, const json_t *then, const json_t *now, bool same_rules)
{
    static const char *const compared[] = {"standing",    "subject", "causes",    "unmodeled", "questions",
                                           "obligations", "screen",  "placement", "cache",     "kv"};
    const json_t *before = json_object_get(then, "rows"), *after = json_object_get(now, "rows");
    ll_strings found = {0};
    for (size_t row = 0; row < ll_max(json_array_size(before), json_array_size(after)); row++) {
        for (size_t i = 0; i < (same_rules ? LL_COUNT(compared) : 1); i++) {
            const json_t *was = json_object_get(json_array_get(before, row), compared[i]),
                         *is = json_object_get(json_array_get(after, row), compared[i]);
            if (!was != !is || !agrees(was, is))
                LL_PUSH(arena, found,
                        json_is_string(was) && json_is_string(is)
                            ? ll_format(arena, "deployment %zu was %s and is %s", row + 1, json_string_value(was),
                                        json_string_value(is))
                            : ll_format(arena, "the field '%s' of deployment %zu", compared[i], row + 1));
        }
    }
    return found;
}

/* What no longer counts, or never did for the reader. */
static ll_status find_lapsed(ll_replay *replay, const ll_session *reader)
{
    ll_arena *arena = reader->arena;
    ll_digests ids = ll_judging_records(&replay->job);
    ll_ledger_view(reader->ledger, (ll_view){0});
    LL_EACH (id, ids) {
        ll_record record;
        ll_digest retraction;
        LL_TRY(ll_ledger_get(&record, arena, reader->ledger, id));
        LL_TRY(ll_trust_retraction(&retraction, arena, reader->ledger, &reader->trust, &record));
        if (ll_digest_is_set(&retraction))
            ll_digests_add(&replay->retracted, arena, id);
        if (ll_trust_judge(&reader->trust, arena, &record) != LL_TRUSTED)
            ll_digests_add(&replay->untrusted, arena, id);
    }
    return ll_arena_status(arena);
}

/* On the ledger as the decision saw it. */
static ll_status fold_again(json_t **verdict, ll_judging *job, const ll_replay *replay, const ll_trust *keys)
{
    const ll_decision *seen = &replay->decision;
    ll_decision asked = *seen;
    asked.trust = *keys;
    ll_ledger_view(job->session.ledger,
                   replay->from_logs ? (ll_view){.heads = &seen->heads} : (ll_view){.only = &seen->records});
    LL_TRY(ll_decision_restore(job, &asked));
    LL_TRY(ll_judging_fold(job));
    return ll_judging_json(verdict, job);
}

/* Its maker may have left a failure's key out, or honoured a retraction that the reader does not. */
static ll_status compare_with_reader(ll_replay *replay, const ll_session *reader)
{
    ll_judging job = {.arena = reader->arena, .session = *reader, .without_forecasts = true};
    json_t *verdict = NULL;
    LL_TRY(fold_again(&verdict, &job, replay, &reader->trust));
    replay->otherwise = differences(reader->arena, replay->verdict, verdict, false);
    return LL_OK;
}

ll_status ll_replay_run(ll_replay *out, ll_session *reader, const char *id)
{
    ll_decision *decision = &out->decision;
    *out = (ll_replay){.job = {.arena = reader->arena}};
    LL_TRY(ll_decision_load(decision, reader, id));
    LL_TRY(has_logs(&out->from_logs, reader, &decision->heads));
    out->same_rules = ll_equal(decision->rules.hex, ll_rules_digest);
    out->same_policy = ll_equal(decision->policy.digest.hex, reader->policy.digest.hex);
    out->job.session = *reader;
    LL_TRY(fold_again(&out->verdict, &out->job, out, &decision->trust));
    ll_strings differing = differences(reader->arena, decision->verdict, out->verdict, out->same_rules);
    if (differing.count)
        return ll_fail(
            LL_ERROR, "decision %.12s does not replay: %s.%s%s", decision->record.id.hex,
            ll_join(reader->arena, &differing, "; "),
            out->same_rules ? "" : " It was made under other rules, so try the version that made it.",
            out->from_logs ? "" : " The ledger lacks some of its logs; sync, or import `loadline export --decision`.");
    LL_TRY(find_lapsed(out, reader));
    return out->untrusted.count ? LL_OK : compare_with_reader(out, reader);
}

bool ll_replay_is_confirmed(const ll_replay *replay)
{
    return !replay->untrusted.count && !replay->otherwise.count;
}
