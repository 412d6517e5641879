#include "cli/views/runtime.h"

#include "base/text.h"
#include "cli/views/identity.h"
#include "cli/views/record.h"
#include "core/dossier.h"
#include "receipts/topics.h"

static ll_status find_names(ll_runtime_view *view, ll_session *session, const ll_digest *digest)
{
    ll_records records;
    LL_TRY(ll_session_select(&records, session,
                             (ll_query){.type = ll_kind_about(LL_KIND_BINDING)->type, .subject = digest}));
    LL_EACH (record, records) {
        ll_binding once;
        const ll_binding *now = NULL;
        /* A name in conflict means nothing, which `check` reports when it is used. */
        if (ll_binding_decode(&once, record) == LL_OK && !ll_strings_have(&view->names, once.name) &&
            ll_session_meaning(&now, session, LL_NAMES_RUNTIME, once.name, ll_now()) == LL_OK && now &&
            ll_runtime_binds(&now->runtime, &view->runtime.digests))
            LL_PUSH(session->arena, view->names, once.name);
    }
    return LL_OK;
}

static ll_status find_records(ll_runtime_view *view, ll_session *session)
{
    static const ll_topic_key keys[] = {LL_BY_RUNTIME, LL_BY_LAUNCHED};
    ll_arena *arena = session->arena;
    ll_digests ids = {0}, more;
    ll_strings topics;
    for (size_t i = 0; i < LL_RUNTIME_DIGEST_KINDS * LL_COUNT(keys); i++) {
        const ll_digest *digest = &view->runtime.digests.of[i / LL_COUNT(keys)];
        if (!ll_digest_is_set(digest))
            continue;
        LL_TRY(ll_ledger_topics(&topics, arena, session->ledger,
                                ll_topic_prefix(arena, keys[i % LL_COUNT(keys)], digest->hex, NULL), SIZE_MAX));
        LL_EACH (topic, topics) {
            LL_TRY(ll_ledger_candidates(&more, arena, session->ledger, (ll_query){.topic = *topic}));
            LL_EACH (id, more)
                LL_PUSH(arena, ids, *id);
        }
    }
    ll_digests_sort(&ids);
    LL_EACH (id, ids) {
        ll_record record;
        LL_TRY(ll_ledger_get(&record, arena, session->ledger, id));
        LL_PUSH(arena, view->records, record);
    }
    LL_SORT(view->records, ll_record_compare_times);
    return ll_arena_status(arena);
}

ll_status ll_runtime_view_of(ll_runtime_view *out, ll_session *session, const char *given)
{
    ll_dossier dossier = {.session = session};
    *out = (ll_runtime_view){.session = session};
    LL_TRY(ll_dossier_runtime(&out->runtime, &dossier, given, NULL, ll_now()));
    if (out->runtime.kind != LL_RUNTIME_RECORDED)
        return ll_fail(LL_ENOTFOUND, "no runtime is recorded as %s", given);
    for (size_t kind = 0; kind < LL_RUNTIME_DIGEST_KINDS; kind++)
        if (ll_digest_is_set(&out->runtime.digests.of[kind]))
            LL_TRY(find_names(out, session, &out->runtime.digests.of[kind]));
    LL_SORT(out->names, ll_compare_strings);
    return find_records(out, session);
}

void ll_runtime_view_print(ll_buffer *out, const ll_runtime_view *view)
{
    ll_buffer_printf(out, "runtime %.12s\n\n", ll_runtime_primary(&view->runtime.digests)->hex);
    ll_identity_print_head(out, &view->runtime.digests, &view->names, &view->runtime);
    ll_buffer_puts(out, "\n");
    ll_records_print(out, view->session, &view->records);
}

json_t *ll_runtime_view_json(const ll_runtime_view *view)
{
    const ll_runtime *runtime = &view->runtime;
    return json_pack("{ss ss so so s{ss ss? ss? ss?} so}", "id",
                     ll_format(view->session->arena, "sha256:%s", ll_runtime_primary(&runtime->digests)->hex), "kind",
                     "runtime", "digests", ll_runtime_digests_put(json_object(), &runtime->digests), "names",
                     ll_json_strings(&view->names), "source", "standing", ll_source_standing_name(runtime->source),
                     "version", runtime->version, "commit", runtime->commit, "release",
                     ll_lineage_release(&runtime->lineage), "records", ll_records_json(view->session, &view->records));
}
