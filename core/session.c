#include "core/session.h"

#include "base/caller.h"
#include "base/file.h"
#include "base/text.h"
#include "core/records/import.h"
#include "receipts/keyring.h"
#include "receipts/topics.h"

ll_status ll_session_trust(ll_session *session)
{
    LL_TRY(ll_trust_gather(&session->trust, session->arena, &session->policy.keys));
    bool known = !session->producer.key || ll_ledger_folder(session->ledger);
    for (size_t i = 0; !known && i < session->trust.count; i++)
        known = ll_public_key_same(&session->trust.items[i].key, ll_key_public(session->producer.key));
    if (!known)
        LL_PUSH(session->arena, session->trust,
                (ll_trusted_key){.name = "this run's key",
                                 .key = *ll_key_public(session->producer.key),
                                 .roles[LL_ROLE_AUTHOR] = true});
    return ll_trust_prepare(&session->trust, session->arena, session->ledger);
}

/* A file's own requirements must not lapse because the command runs from another folder. */
static ll_status load_policy_of_files(ll_policy *out, ll_arena *arena, const ll_strings *folders)
{
    for (size_t i = 0; i < folders->count; i++) {
        const char *beside = ll_path_join(arena, folders->items[i], LL_POLICY_NAME);
        ll_policy policy;
        if ((i && ll_equal(folders->items[i], folders->items[i - 1])) || !ll_is_listed(beside))
            continue;
        LL_TRY(ll_policy_load(&policy, arena, beside));
        if (out->path && !ll_digest_same(&out->digest, &policy.digest))
            return ll_fail(LL_EUSAGE, "%s and %s differ, and one run has one policy; check their files apart",
                           out->path, policy.path);
        *out = policy;
    }
    return LL_OK;
}

static ll_status load_policy(ll_policy *out, ll_arena *arena, const ll_session_options *options)
{
    const char *path = options->policy || !options->search ? options->policy : ll_policy_locate(arena);
    if (path)
        return ll_policy_load(out, arena, path);
    return options->search ? load_policy_of_files(out, arena, &options->policy_folders) : LL_OK;
}

static ll_status open_ledger(ll_ledger **out, ll_arena *arena, const ll_session_options *options)
{
    const char *folder = options->ledger;
    ll_kept_ledger *kept = options->kept;
    uint64_t wait = (uint64_t)ll_time_left(LL_DEFAULT_LOCK_WAIT_MS);
    LL_TRY(options->search && !options->evidence ? ll_ledger_locate(&folder, arena, folder) : LL_OK);
    if (!kept || !folder)
        return ll_ledger_open(out, arena, folder, wait);
    if (kept->ledger && ll_ledger_is_as_opened(kept->ledger, folder)) {
        ll_ledger_set_lock_wait(kept->ledger, wait);
        ll_ledger_begin_reading(kept->ledger);
    } else {
        bool reopening = kept->ledger != NULL;
        ll_arena_free(kept->arena);
        *kept = (ll_kept_ledger){0};
        LL_TRY(ll_arena_new(&kept->arena));
        LL_TRY(ll_ledger_open(&kept->ledger, kept->arena, ll_format(kept->arena, "%s", folder), wait));
        if (reopening) /* so it has a writer, and later requests gain by the audit */
            ll_ledger_audit_first(kept->ledger);
    }
    *out = kept->ledger;
    return LL_OK;
}

static void release_lock(void *ledger)
{
    ll_ledger_keep_lock(ledger, false);
}

ll_status ll_session_open_unread(ll_session *out, ll_arena *arena, const ll_session_options *options)
{
    *out = (ll_session){.arena = arena, .options = *options, .producer = {.name = "loadline"}};
    LL_TRY(load_policy(&out->policy, arena, options));
    LL_TRY(open_ledger(&out->ledger, arena, options));
    LL_TRY(options->kept ? ll_arena_adopt(arena, out->ledger, release_lock) : LL_OK);
    ll_ledger_keep_lock(out->ledger, options->may_pass);
    LL_TRY(ll_trust_gather(&out->trust, arena, &out->policy.keys));
    return ll_trust_prepare(&out->trust, arena, NULL);
}

ll_status ll_session_open(ll_session *out, ll_arena *arena, const ll_session_options *options)
{
    LL_TRY(ll_session_open_unread(out, arena, options));
    LL_TRY(ll_trust_prepare(&out->trust, arena, out->ledger));
    if (options->evidence && !ll_session_may_write(out))
        return ll_fail(LL_EUSAGE, "the evidence would be added to the ledger, and this session may not add records");
    return options->evidence ? ll_import_folder(out, options->evidence) : LL_OK;
}

ll_status ll_session_select(ll_records *out, ll_session *session, ll_query query)
{
    ll_records all;
    LL_TRY(ll_ledger_select(&all, session->arena, session->ledger, query));
    *out = (ll_records){0};
    LL_EACH (record, all) {
        bool counts = false;
        LL_TRY(ll_trust_counts(&counts, NULL, session->arena, session->ledger, &session->trust, record));
        if (counts)
            LL_PUSH(session->arena, *out, *record);
    }
    return ll_arena_status(session->arena);
}

const ll_trusted_key *ll_session_builder(const ll_session *session, const ll_identity *identity)
{
    const ll_trusted_key *builder =
        identity->provenance
            ? ll_trust_signer(&session->trust, session->arena, &identity->provenance->envelope, LL_ROLE_BUILDER)
            : NULL;
    return builder && !ll_digest_is_set(&builder->retraction) ? builder : NULL;
}

static ll_status find_writer(ll_required_writer *writer, ll_session *session, const ll_trusted_key *key,
                             const ll_heads *given)
{
    ll_heads heads = given ? *given : (ll_heads){0};
    LL_TRY(given ? LL_OK : ll_ledger_heads(&heads, session->arena, session->ledger, &key->key));
    LL_EACH (head, heads)
        if (ll_public_key_same(&head->key, &key->key))
            LL_PUSH(session->arena, writer->heads, head->signed_at);
    return ll_arena_status(session->arena);
}

ll_status ll_session_find_writers(ll_session *session, const ll_heads *heads)
{
    LL_EACH (writer, session->policy.requirements.writers) {
        writer->heads = (ll_moments){0};
        LL_EACH (key, session->trust)
            if (ll_equal(key->name, writer->name) && !ll_digest_is_set(&key->retraction))
                LL_TRY(find_writer(writer, session, key, heads));
    }
    return LL_OK;
}

bool ll_session_may_write(const ll_session *session)
{
    return ll_caller_current()->may.write_records || !ll_ledger_folder(session->ledger);
}

ll_status ll_session_author(const ll_trusted_key **out, ll_session *session)
{
    if (!session->producer.key) {
        ll_key *key = NULL;
        /* What a ledger in memory records dies with it, so a job with no home to keep a key in needs none. */
        ll_status status =
            session->options.temporary_key ? LL_ENOTFOUND : ll_keyring_ensure(&key, session->arena, LL_AUTHOR_KEY);
        LL_TRY(status == LL_OK || ll_ledger_folder(session->ledger) ? status : ll_key_generate(&key, session->arena));
        session->producer.key = key;
        LL_TRY(ll_session_trust(session));
    }
    LL_EACH (trusted, session->trust) {
        *out = trusted;
        if (ll_public_key_same(&trusted->key, ll_key_public(session->producer.key)))
            return !ll_digest_is_set(&trusted->retraction)
                       ? LL_OK
                       : ll_fail(LL_ERROR,
                                 "your author key was retracted by record %.12s, so nothing that it signs counts; "
                                 "`loadline key new --replace` makes another",
                                 trusted->retraction.hex);
    }
    return ll_fail(LL_ERROR, "your author key changed while this command ran");
}

void ll_session_warn_if_unlisted(const ll_session *session, const ll_trusted_key *own)
{
    if (session->policy.keys.count && !ll_policy_lists(&session->policy, &own->key))
        ll_notice(
            ll_format(session->arena,
                      "%s does not list your key, so this counts for nobody else; `loadline key show` prints its line",
                      session->policy.path));
}

ll_status ll_session_moment(ll_time *out, const char *at)
{
    *out = ll_now();
    return !at || ll_time_parse(out, at) == LL_OK ? LL_OK : ll_wrap(LL_EUSAGE, "--at");
}

static ll_status sign(ll_record *out, ll_session *session, ll_draft draft)
{
    const ll_trusted_key *author = NULL;
    ll_key *any = NULL;
    /* A record that will not be stored is made only to look for its like, so any key will do. */
    ll_status status =
        ll_session_may_write(session) ? ll_session_author(&author, session) : ll_key_generate(&any, session->arena);
    if (status != LL_OK) {
        json_decref(draft.fields);
        return status;
    }
    ll_producer producer = session->producer;
    producer.key = any ? any : producer.key;
    return ll_record_make(out, session->arena, &producer, draft, ll_now());
}

static ll_status put(bool *added, ll_session *session, const ll_record *record)
{
    if (!ll_session_may_write(session))
        return ll_fail(LL_ERROR, "%s is new to the ledger, and this session may not add records", record->subject_name);
    return ll_ledger_put(added, session->arena, session->ledger, record);
}

ll_status ll_session_record(ll_record *out, bool *added, ll_session *session, ll_draft draft)
{
    ll_digest gist;
    ll_records same;
    bool stored = false;
    LL_TRY(sign(out, session, draft));
    LL_TRY(ll_record_gist(&gist, session->arena, out));
    LL_TRY(ll_session_select(&same, session, (ll_query){.type = out->type, .subject = &out->subject, .gist = &gist}));
    const ll_record *known = NULL;
    /* What a retraction does depends on who signed it. Which record stands in must not depend on arrival. */
    LL_EACH (other, same)
        if ((draft.kind != LL_KIND_RETRACTION ||
             ll_envelope_signed_by(&other->envelope, session->arena, ll_key_public(session->producer.key))) &&
            (!known || ll_digest_compare(&other->id, &known->id) < 0))
            known = other;
    if (known)
        *out = *known;
    else
        LL_TRY(put(&stored, session, out));
    if (added)
        *added = stored;
    return LL_OK;
}

ll_status ll_session_bindings(ll_bindings *out, ll_session *session, const char *name)
{
    ll_records records;
    ll_evidence evidence = {0};
    LL_TRY(ll_session_select(
        &records, session,
        (ll_query){.type = ll_kind_about(LL_KIND_BINDING)->type,
                   .topic = ll_topic(session->arena, LL_BY_NAME, ll_kind_about(LL_KIND_BINDING)->name, name)}));
    LL_EACH (record, records)
        LL_TRY(ll_evidence_add(&evidence, session->arena, record));
    *out = evidence.bindings;
    return LL_OK;
}

ll_status ll_session_meaning(const ll_binding **out, ll_session *session, ll_named what, const char *name, ll_time at)
{
    ll_bindings bindings;
    LL_TRY(ll_session_bindings(&bindings, session, name));
    return ll_binding_find(out, &bindings, what, name, at);
}

ll_status ll_session_bind(ll_session *session, const ll_binding *binding)
{
    const ll_binding *current = NULL;
    ll_bindings bindings;
    ll_record record;
    ll_time now = ll_now();
    bool added = false;
    LL_TRY(ll_session_bindings(&bindings, session, binding->name));
    const ll_binding *later = ll_binding_recorded_after(&bindings, binding->what, binding->name, now);
    if (later && !ll_digest_same(ll_binding_target(later), ll_binding_target(binding)))
        return ll_fail(LL_EINVALID,
                       "'%s' cannot take its new meaning: record %.12s, which would override it, is dated %s, and this "
                       "machine's clock says %s. Correct this clock, or if that record's was wrong, run `loadline "
                       "retract %.12s`",
                       binding->name, later->record.hex, ll_time_text(session->arena, later->from),
                       ll_time_text(session->arena, now), later->record.hex);
    /* A name in conflict is settled by binding it again. */
    if (ll_binding_find(&current, &bindings, binding->what, binding->name, now) == LL_OK && current &&
        ll_digest_same(ll_binding_target(current), ll_binding_target(binding)))
        return LL_OK;
    LL_TRY(sign(&record, session, ll_binding_draft(session->arena, binding)));
    return put(&added, session, &record);
}
