#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/decision.h"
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

/* A later version may add fields. */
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
        same = same && agrees(member, json_object_get(is, key));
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
                            ? ll_format(arena, "row %zu was %s and is %s", row + 1, json_string_value(was),
                                        json_string_value(is))
                            : ll_format(arena, "the %s of row %zu", compared[i], row + 1));
        }
    }
    return found;
}

/* What no longer counts, or never did for the reader: whoever made the decision trusted their own keys too. */
static ll_status find_lapsed(ll_digests *untrusted, ll_digests *retracted, const ll_judging *job,
                             const ll_trust *present)
{
    const ll_session *session = &job->session;
    ll_digests ids = ll_judging_records(job);
    ll_passed_list passed = {0};
    ll_ledger_view(session->ledger, (ll_view){0});
    LL_EACH (id, ids) {
        ll_record record;
        LL_TRY(ll_ledger_get(&record, session->arena, session->ledger, id));
        LL_TRY(ll_trust_counts(&(bool){false}, &passed, session->arena, session->ledger, present, &record));
    }
    LL_EACH (one, passed)
        ll_digests_add(one->why == LL_PASSED_RETRACTED ? retracted : untrusted, session->arena, &one->id);
    return ll_arena_status(session->arena);
}

static void print_lapsed(ll_buffer *out, const ll_digests *ids, const char *what)
{
    if (ids->count)
        ll_buffer_printf(out, "Of the records that it read, %s: %zu, such as %.12s.\n\n", what, ids->count,
                         ids->items[0].hex);
}

static ll_status run(ll_call *call)
{
    ll_judging job = {.call = call};
    ll_decision decision;
    json_t *verdict = NULL;
    ll_digests untrusted = {0}, retracted = {0};
    bool whole = false;
    LL_TRY(ll_session_open(&job.session, call));
    LL_TRY(ll_decision_load(&decision, &job.session, call->operands.items[0]));
    LL_TRY(has_logs(&whole, &job.session, &decision.heads));
    bool same_rules = ll_equal(decision.rules.hex, ll_rules_digest),
         same_policy = ll_equal(decision.policy.digest.hex, job.session.policy.digest.hex);
    ll_ledger_view(job.session.ledger,
                   whole ? (ll_view){.heads = &decision.heads} : (ll_view){.only = &decision.records});
    ll_trust present = job.session.trust;
    LL_TRY(ll_decision_restore(&job, &decision));
    LL_TRY(ll_judging_fold(&job));
    LL_TRY(ll_judging_json(&verdict, &job));
    ll_strings differing = differences(call->arena, decision.verdict, verdict, same_rules);
    if (differing.count)
        return ll_fail(LL_ERROR, "decision %.12s does not replay: %s.%s%s", decision.record.id.hex,
                       ll_join(call->arena, &differing, "; "),
                       same_rules ? "" : " It was made under other rules, so try the version that made it.",
                       whole ? ""
                             : " The ledger lacks some of its logs; sync, or import `loadline export --decision`.");
    LL_TRY(find_lapsed(&untrusted, &retracted, &job, &present));
    if (call->json)
        return ll_call_print_json(call, json_pack("{ss sb sb sb so so sO}", "id", decision.record.id.hex, "from_logs",
                                                  whole, "same_rules", same_rules, "same_policy", same_policy,
                                                  "untrusted", ll_json_digests(&untrusted), "retracted_since",
                                                  ll_json_digests(&retracted), "verdict", verdict));
    ll_buffer_printf(
        &call->out, "Decision %.12s of %s replays to the same %s rules and the policy of that day%s.\n%s\n\n",
        decision.record.id.hex, ll_time_text(call->arena, decision.at),
        same_rules ? "verdict, under the same" : "standing, under other",
        same_policy ? "" : ", which is not your present one",
        whole ? "It was folded from its logs up to their signed heads, so it left out nothing that they held."
              : "The ledger lacks its logs, so it was folded from the records that it lists; nothing shows that those "
                "were all.");
    print_lapsed(&call->out, &untrusted, "signed by no key that you trust in that role");
    print_lapsed(&call->out, &retracted, "retracted since");
    ll_judging_print(&call->out, &job);
    return LL_OK;
}

const ll_command ll_replay_command = {
    .name = "replay",
    .usage = "ID",
    .summary = "reach a decision that `check --record` stored again, from its own evidence",
    .about = "Folds the records that the decision saw, under its policy and at its moment. It reads no checkpoint and "
             "uses no\n"
             "network. Exits 0 if the verdict is the same, whatever that was, and 1 if it is not.",
    .fewest_operands = 1,
    .most_operands = 1,
    .run = run,
};
