#include "core/records/superseded.h"

#include "base/text.h"
#include "core/dossier.h"
#include "receipts/topics.h"

#include <string.h>

static bool only_identifies(const ll_record *record, const ll_evidence *evidence)
{
    LL_EACH (fact, evidence->runtimes)
        if (ll_digest_same(&fact->record, &record->id))
            return true;
    return record->kind == LL_KIND_BINDING;
}

static ll_status evidence_about(ll_digests *out, ll_session *session, const ll_evidence *evidence,
                                const ll_runtime_digests *runtime)
{
    *out = (ll_digests){0};
    for (size_t kind = 0; kind < LL_RUNTIME_DIGEST_KINDS; kind++) {
        ll_runtime_digests alone = {0};
        ll_records records;
        alone.of[kind] = runtime->of[kind];
        if (!ll_runtime_binds(&alone, runtime))
            continue;
        LL_TRY(ll_session_select(&records, session, (ll_query){.subject = &runtime->of[kind]}));
        LL_EACH (record, records)
            if (!only_identifies(record, evidence))
                ll_digests_add(out, session->arena, &record->id);
    }
    return LL_OK;
}

static ll_status consider(ll_superseded_list *list, ll_dossier *dossier, ll_superseded move)
{
    ll_session *session = dossier->session;
    const ll_evidence *evidence = &dossier->evidence;
    ll_runtime was, now;
    ll_digests gathered;
    LL_TRY(ll_dossier_describe(&was, dossier, &move.was->runtime));
    LL_TRY(ll_dossier_describe(&now, dossier, &move.now->runtime));
    if (ll_runtime_binds(&was.digests, &now.digests))
        return LL_OK;
    LL_EACH (listed, *list)
        if (listed->now == move.now && ll_runtime_binds(&listed->was->runtime, &was.digests))
            return LL_OK;
    LL_TRY(evidence_about(&move.left, session, evidence, &was.digests));
    LL_TRY(evidence_about(&gathered, session, evidence, &now.digests));
    move.gathered = gathered.count;
    if (move.left.count)
        LL_PUSH(session->arena, *list, move);
    return ll_arena_status(session->arena);
}

static int compare_bindings(const void *a, const void *b)
{
    const ll_binding *left = a, *right = b;
    int order = strcmp(left->name, right->name);
    return order                       ? order
           : left->from != right->from ? (left->from < right->from ? -1 : 1)
                                       : ll_digest_compare(&left->record, &right->record);
}

/* Only a name that was bound twice can have moved, so a large ledger's others are never read. */
static ll_status load_rebound(ll_evidence *out, ll_session *session)
{
    const ll_kind_info *kind = ll_kind_about(LL_KIND_BINDING);
    ll_arena *arena = session->arena;
    ll_strings names;
    LL_TRY(ll_ledger_topics(&names, arena, session->ledger, ll_topic(arena, LL_BY_NAME, kind->name, NULL), SIZE_MAX));
    LL_EACH (topic, names) {
        ll_digests ids;
        ll_records records = {0};
        LL_TRY(ll_ledger_ids(&ids, arena, session->ledger, *topic, &(ll_digest){{0}}, 2));
        if (ids.count > 1)
            LL_TRY(ll_session_select(&records, session, (ll_query){.type = kind->type, .topic = *topic}));
        LL_EACH (record, records) {
            ll_status status = ll_evidence_add(out, arena, record);
            LL_TRY(status == LL_EINVALID ? LL_OK : status); /* a later version's */
        }
    }
    return LL_OK;
}

ll_status ll_superseded_find(ll_superseded_list *out, ll_session *session, ll_time at)
{
    ll_evidence names = {0};
    ll_dossier dossier = {.session = session};
    *out = (ll_superseded_list){0};
    LL_TRY(load_rebound(&names, session));
    LL_SORT(names.bindings, compare_bindings);
    LL_EACH (was, names.bindings) {
        const ll_binding *now = NULL;
        /* A name in conflict means nothing, which `check` reports when it is used. */
        if (was->what == LL_NAMES_RUNTIME &&
            ll_binding_find(&now, &names.bindings, was->what, was->name, at) == LL_OK && now && was->from < now->from)
            LL_TRY(consider(out, &dossier, (ll_superseded){.was = was, .now = now}));
    }
    return LL_OK;
}

json_t *ll_superseded_json(ll_arena *arena, const ll_superseded_list *list)
{
    json_t *all = json_array();
    LL_EACH (move, *list)
        all =
            ll_json_push(all, json_pack("{ss so so ss so so}", "name", move->now->name, "was",
                                        ll_runtime_digests_put(json_object(), &move->was->runtime), "now",
                                        ll_runtime_digests_put(json_object(), &move->now->runtime), "since",
                                        ll_time_text(arena, move->now->from), "evidence", ll_json_digests(&move->left),
                                        "records_now", ll_json_integer(move->gathered)));
    return all;
}
