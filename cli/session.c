#include "cli/session.h"

#include "base/text.h"
#include "receipts/keyring.h"

static ll_status load_trust(ll_session *session)
{
    session->trust = (ll_trust){0};
    LL_TRY(ll_trust_own_keys(&session->trust, session->arena));
    LL_EACH (key, session->policy.keys)
        LL_PUSH(session->arena, session->trust, *key);
    return LL_OK;
}

ll_status ll_session_open(ll_session *out, const ll_call *call)
{
    const char *folder = NULL;
    *out = (ll_session){.arena = call->arena, .producer = {.name = "loadline"}};
    LL_TRY(ll_policy_load(&out->policy, out->arena, ll_call_flag(call, "policy")));
    LL_TRY(load_trust(out));
    LL_TRY(ll_ledger_locate(&folder, out->arena, ll_call_flag(call, "ledger")));
    return ll_ledger_open(&out->ledger, out->arena, folder);
}

ll_status ll_session_select(ll_records *out, ll_session *session, ll_query query)
{
    return ll_trust_select(out, NULL, session->arena, session->ledger, &session->trust, query);
}

const ll_trusted_key *ll_session_builder(const ll_session *session, const ll_identity *identity)
{
    return identity->provenance
               ? ll_trust_signer(&session->trust, session->arena, &identity->provenance->envelope, LL_ROLE_BUILDER)
               : NULL;
}

/* Judged here and never stored, so that a key which leaves the policy takes its word with it. */
static void judge_provenance(ll_evidence *evidence, const ll_session *session)
{
    LL_EACH (identity, evidence->identities) {
        if (!ll_session_builder(session, identity))
            continue;
        ll_runtime_fact fact = identity->fact;
        ll_provenance_establish(&fact, session->arena, identity->provenance);
        LL_PUSH(session->arena, evidence->runtimes, fact);
    }
}

static ll_status take_in(ll_dossier *dossier, ll_session *session, ll_query query)
{
    ll_records records;
    LL_TRY(ll_trust_select(&records, &dossier->ignored, session->arena, session->ledger, &session->trust, query));
    LL_EACH (record, records) {
        if (query.subject && ll_ends_with(record->subject_name, LL_IDENTITY_SUFFIX))
            continue; /* the dossier began with those */
        /* A checkpoint's name only leads to a manifest, which the row cites itself. */
        if (record->kind == LL_KIND_BINDING && json_object_get(record->predicate, "manifest"))
            continue;
        ll_status status = ll_evidence_add(&dossier->evidence, session->arena, record);
        if (status == LL_OK)
            LL_PUSH(session->arena, dossier->records, record->id);
        else if (status == LL_EINVALID) /* a later version's record must not stop this one from answering */
            dossier->unread++;
        else
            return status;
    }
    LL_SORT(dossier->records, ll_digest_compare);
    return ll_arena_status(session->arena);
}

ll_status ll_session_dossier(ll_dossier *out, ll_session *session)
{
    *out = (ll_dossier){0};
    for (size_t kind = 0; kind < LL_KIND_COUNT; kind++)
        if (ll_evidence_takes((ll_kind)kind))
            LL_TRY(take_in(out, session,
                           (ll_query){.type = ll_kind_about((ll_kind)kind)->type,
                                      .name_suffix = kind == LL_KIND_RUNTIME_READING ? LL_IDENTITY_SUFFIX : NULL}));
    judge_provenance(&out->evidence, session);
    return ll_arena_status(session->arena);
}

ll_status ll_session_readings(ll_dossier *dossier, ll_session *session, const ll_runtime_digests *runtime)
{
    for (size_t kind = 0; kind < LL_RUNTIME_DIGEST_KINDS; kind++) {
        size_t before = dossier->consulted.count;
        if (ll_digest_is_set(&runtime->of[kind]))
            ll_digests_add(&dossier->consulted, session->arena, &runtime->of[kind]);
        if (dossier->consulted.count > before)
            LL_TRY(take_in(
                dossier, session,
                (ll_query){.type = ll_kind_about(LL_KIND_RUNTIME_READING)->type, .subject = &runtime->of[kind]}));
    }
    return LL_OK;
}

ll_status ll_session_moment(ll_time *out, const ll_call *call)
{
    const char *given = ll_call_flag(call, "at");
    *out = ll_now();
    return !given || ll_time_parse(out, given) == LL_OK ? LL_OK : ll_wrap(LL_EUSAGE, "--at");
}

static ll_status sign(ll_record *out, ll_session *session, ll_draft draft)
{
    if (!session->producer.key) {
        ll_key *key = NULL;
        ll_status status = ll_keyring_ensure(&key, session->arena, LL_AUTHOR_KEY);
        if (status == LL_OK)
            status = load_trust(session);
        if (status != LL_OK) {
            json_decref(draft.fields);
            return status;
        }
        session->producer.key = key;
    }
    return ll_record_make(out, session->arena, &session->producer, draft, ll_now());
}

ll_status ll_session_record(ll_record *out, bool *added, ll_session *session, ll_draft draft)
{
    ll_digest gist;
    ll_records same;
    bool stored = false;
    LL_TRY(sign(out, session, draft));
    LL_TRY(ll_record_gist(&gist, session->arena, out));
    LL_TRY(ll_session_select(&same, session, (ll_query){.type = out->type, .subject = &out->subject, .gist = &gist}));
    if (same.count)
        *out = same.items[0];
    else
        LL_TRY(ll_ledger_put(&stored, session->arena, session->ledger, out));
    if (added)
        *added = stored;
    return LL_OK;
}

ll_status ll_session_meaning(const ll_binding **out, ll_session *session, ll_named what, const char *name, ll_time at)
{
    ll_records records;
    ll_evidence evidence = {0};
    LL_TRY(ll_session_select(&records, session,
                             (ll_query){.type = ll_kind_about(LL_KIND_BINDING)->type, .name_prefix = name}));
    LL_EACH (record, records)
        LL_TRY(ll_evidence_add(&evidence, session->arena, record));
    return ll_binding_find(out, &evidence.bindings, what, name, at);
}

ll_status ll_session_bind(ll_session *session, const ll_binding *binding)
{
    const ll_binding *current = NULL;
    ll_record record;
    bool added = false;
    /* A name in conflict is settled by binding it again. */
    ll_status status = ll_session_meaning(&current, session, binding->what, binding->name, ll_now());
    if (status != LL_OK && status != LL_EINVALID)
        return status;
    if (status == LL_OK && current && ll_digest_same(ll_binding_target(current), ll_binding_target(binding)))
        return LL_OK;
    LL_TRY(sign(&record, session, ll_binding_draft(session->arena, binding)));
    return ll_ledger_put(&added, session->arena, session->ledger, &record);
}
