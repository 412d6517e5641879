#include "core/records/retracting.h"

#include "base/text.h"
#include "receipts/keyring.h"
#include "receipts/retraction.h"

#include <string.h>

typedef struct {
    ll_session *session;
    const ll_trusted_key *author;
    const char *reason;
    ll_draft draft;
    const char *what;
    ll_digest target; /* unset for a key or a version */
} retracting;

static ll_status need_maintainer(const retracting *job, const char *what)
{
    return job->author->roles[LL_ROLE_MAINTAINER]
               ? LL_OK
               : ll_fail(LL_ERROR,
                         "only %s or a maintainer may retract that, and %s gives your key '%s' no maintainer role",
                         what, job->session->policy.path, job->author->name);
}

/* A measurement is the probe key's to take back. */
static ll_status act_as_signer(retracting *job, const ll_record *record)
{
    ll_session *session = job->session;
    ll_key *probe = NULL;
    if (ll_keyring_load(&probe, session->arena, LL_PROBE_KEY) == LL_OK &&
        ll_envelope_signed_by(&record->envelope, session->arena, ll_key_public(probe))) {
        session->producer.key = probe;
        return ll_session_author(&job->author, session);
    }
    return ll_envelope_signed_by(&record->envelope, session->arena, &job->author->key)
               ? LL_OK
               : need_maintainer(job, "its signer");
}

static ll_status of_record(retracting *job, const char *given)
{
    ll_session *session = job->session;
    ll_digest id;
    ll_record record;
    LL_TRY(ll_ledger_complete_id(&id, session->arena, session->ledger, given));
    LL_TRY(ll_ledger_get(&record, session->arena, session->ledger, &id));
    if (record.kind == LL_KIND_RETRACTION)
        return ll_fail(LL_ERROR, "a retraction cannot be undone; observe or add the fact again instead");
    LL_TRY(job->author->roles[LL_ROLE_MAINTAINER] ? LL_OK : act_as_signer(job, &record));
    job->target = id;
    job->what = ll_format(session->arena, "%.12s, the %s about %s", id.hex, ll_kind_about(record.kind)->name,
                          record.subject_name);
    job->draft = ll_retraction_of_record(session->arena, &id, job->reason);
    return LL_OK;
}

static ll_status of_key(retracting *job, const char *given)
{
    ll_arena *arena = job->session->arena;
    ll_public_key key;
    size_t named = 0;
    LL_EACH (trusted, job->session->trust) {
        if (ll_equal(trusted->name, given) || ll_equal(trusted->id, given)) {
            named += !named || !ll_public_key_same(&key, &trusted->key);
            key = trusted->key;
        }
    }
    if (named > 1)
        return ll_fail(LL_ERROR, "several keys are called '%s'; give the public key itself", given);
    if (!named && ll_public_key_parse(&key, arena, given) != LL_OK)
        return ll_fail(LL_ERROR, "--key: '%s' is neither a name in the policy nor a public key", given);
    if (ll_public_key_same(&key, &job->author->key))
        return ll_fail(LL_ERROR, "that is the key that you sign with; run `loadline key new --replace` first");
    LL_TRY(need_maintainer(job, "its holder"));
    job->what = ll_format(arena, "all that %s has signed or will sign", given);
    return ll_retraction_of_key(&job->draft, arena, &key, job->reason);
}

static ll_status of_producer(retracting *job, const char *given)
{
    ll_arena *arena = job->session->arena;
    const char *at = strchr(given, '@'), *name = ll_copy(arena, given, strcspn(given, "@"));
    bool known = false;
    for (size_t kind = 1; kind < LL_KIND_COUNT; kind++)
        known |= ll_equal(ll_kind_about((ll_kind)kind)->producer, name);
    if (!known || !at || !at[1])
        return ll_fail(LL_EUSAGE,
                       "--producer takes one of Loadline's programs and its version, as in loadline-probe@" LL_VERSION
                       ", not '%s'",
                       given);
    if (ll_equal(given, "loadline@" LL_VERSION))
        return ll_fail(LL_ERROR,
                       "that is this very version, which could then record nothing that counts; upgrade first");
    job->what =
        ll_format(arena, "all that %s made%s", given, job->author->roles[LL_ROLE_MAINTAINER] ? "" : " under your key");
    return ll_retraction_of_producer(&job->draft, arena, name, at + 1, job->reason);
}

/* One that would change nothing is not kept, and not called done. */
static ll_status put(ll_record *out, retracting *job)
{
    ll_session *session = job->session;
    ll_record target;
    bool counts = false;
    LL_TRY(ll_session_record(out, NULL, session, job->draft));
    if (!ll_digest_is_set(&job->target))
        return LL_OK;
    LL_TRY(ll_ledger_get(&target, session->arena, session->ledger, &job->target));
    LL_TRY(ll_trust_counts(&counts, NULL, session->arena, session->ledger, &session->trust, &target));
    return counts ? ll_fail(LL_ERROR, "another trusted key signed it too, so it takes a maintainer") : LL_OK;
}

static ll_status store(ll_record *out, retracting *job)
{
    ll_status status = ll_ledger_begin(job->session->ledger);
    if (status != LL_OK) {
        json_decref(job->draft.fields);
        return status;
    }
    return ll_ledger_end(job->session->ledger, put(out, job));
}

static ll_status count_one(size_t *count, const ll_session *session, const ll_digest *id, const ll_digest *retraction)
{
    ll_arena *scratch = NULL;
    ll_record record;
    ll_digest by;
    ll_status status = LL_OK;
    LL_TRY(ll_arena_new(&scratch));
    LL_STEP(ll_ledger_get(&record, scratch, session->ledger, id));
    LL_STEP(ll_trust_retraction(&by, scratch, session->ledger, &session->trust, &record));
    *count += ll_digest_same(&by, retraction);
done:
    ll_arena_free(scratch);
    return status;
}

/* So that a mistyped version does not pass for done. */
static ll_status count_covered(size_t *out, ll_session *session, const ll_digest *retraction)
{
    ll_digests ids;
    LL_TRY(ll_session_trust(session));
    LL_TRY(ll_ledger_candidates(&ids, session->arena, session->ledger, (ll_query){0}));
    LL_EACH (id, ids)
        LL_TRY(count_one(out, session, id, retraction));
    return LL_OK;
}

ll_status ll_retract(ll_retract_receipt *out, ll_session *session, ll_retract_scope scope, const char *given,
                     const char *reason)
{
    retracting job = {.session = session, .reason = reason};
    LL_TRY(ll_session_author(&job.author, session));
    LL_TRY((scope == LL_RETRACT_KEY ? of_key : scope == LL_RETRACT_PRODUCER ? of_producer : of_record)(&job, given));
    *out = (ll_retract_receipt){.what = job.what, .covered = scope == LL_RETRACT_RECORD};
    LL_TRY(store(&out->record, &job));
    ll_session_warn_if_unlisted(session, job.author);
    return scope == LL_RETRACT_RECORD ? LL_OK : count_covered(&out->covered, session, &out->record.id);
}
