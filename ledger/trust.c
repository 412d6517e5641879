#include "ledger/trust.h"

#include "base/text.h"
#include "receipts/keyring.h"
#include "receipts/retraction.h"

const char *const ll_role_names[LL_ROLE_COUNT] = {"author", "probe", "builder", "maintainer", "owner"};

static ll_status add_own(ll_trust *trust, ll_arena *arena, ll_own_key which, ll_role role)
{
    ll_key *key = NULL;
    ll_status status = ll_keyring_load(&key, arena, which);
    if (status != LL_OK)
        return status == LL_ENOTFOUND ? LL_OK : status;
    ll_trusted_key own = {.name = ll_format(arena, "your own %s key", ll_role_names[role]), .key = *ll_key_public(key)};
    own.roles[role] = true;
    own.roles[LL_ROLE_MAINTAINER] = own.roles[LL_ROLE_OWNER] = role == LL_ROLE_AUTHOR;
    LL_EACH (listed, *trust) {
        if (ll_public_key_same(&listed->key, &own.key)) {
            listed->roles[role] = true;
            return LL_OK;
        }
    }
    LL_PUSH(arena, *trust, own);
    return ll_arena_status(arena);
}

ll_status ll_trust_gather(ll_trust *out, ll_arena *arena, const ll_trust *policy)
{
    *out = (ll_trust){0};
    LL_EACH (key, *policy)
        LL_PUSH(arena, *out, *key);
    LL_TRY(add_own(out, arena, LL_AUTHOR_KEY, LL_ROLE_AUTHOR));
    return add_own(out, arena, LL_PROBE_KEY, LL_ROLE_PROBE);
}

static bool is_hinted(const ll_envelope *envelope, const ll_trusted_key *key)
{
    LL_EACH (signature, envelope->signatures)
        if (key->id && ll_equal(signature->key_id, key->id))
            return true;
    return false;
}

/* A hint only decides which keys are tried first. */
static const ll_trusted_key *find_signer(const ll_trust *trust, ll_arena *arena, const ll_envelope *envelope,
                                         ll_role role, bool retracted)
{
    for (int hinted = 1; hinted >= 0; hinted--)
        LL_EACH (trusted, *trust)
            if (trusted->roles[role] && ll_digest_is_set(&trusted->retraction) == retracted &&
                is_hinted(envelope, trusted) == hinted && ll_envelope_signed_by(envelope, arena, &trusted->key))
                return trusted;
    return NULL;
}

const ll_trusted_key *ll_trust_signer(const ll_trust *trust, ll_arena *arena, const ll_envelope *envelope, ll_role role)
{
    const ll_trusted_key *signer = find_signer(trust, arena, envelope, role, false);
    return signer ? signer : find_signer(trust, arena, envelope, role, true);
}

ll_role ll_role_for(ll_kind kind)
{
    if (kind == LL_KIND_CONTRACT)
        return LL_ROLE_OWNER;
    return ll_kind_about(kind)->minted ? LL_ROLE_PROBE : kind == LL_KIND_WAIVER ? LL_ROLE_MAINTAINER : LL_ROLE_AUTHOR;
}

ll_judgement ll_trust_judge(const ll_trust *trust, ll_arena *arena, const ll_record *record)
{
    if (!ll_equal(record->producer, ll_kind_about(record->kind)->producer))
        return LL_WRONG_PRODUCER;
    if (ll_trust_signer(trust, arena, &record->envelope, ll_role_for(record->kind)))
        return LL_TRUSTED;
    LL_EACH (trusted, *trust)
        if (ll_envelope_signed_by(&record->envelope, arena, &trusted->key))
            return record->kind == LL_KIND_UNKNOWN || record->kind == LL_KIND_RETRACTION ? LL_TRUSTED : LL_WRONG_ROLE;
    return LL_UNKNOWN_SIGNER;
}

static void keep_least(ll_digest *least, const ll_digest *id)
{
    if (ll_digest_is_set(id) && (!ll_digest_is_set(least) || ll_digest_compare(id, least) < 0))
        *least = *id;
}

static ll_status add_retractions(ll_records *list, ll_arena *arena, ll_ledger *ledger, const ll_digest *subject)
{
    ll_records found;
    LL_TRY(ll_ledger_select(&found, arena, ledger,
                            (ll_query){.type = ll_kind_about(LL_KIND_RETRACTION)->type, .subject = subject}));
    LL_EACH (retraction, found)
        LL_PUSH(arena, *list, *retraction);
    return ll_arena_status(arena);
}

/* The least id among those that the key signed; or unset. */
static ll_digest least_by(const ll_trusted_key *key, ll_arena *arena, const ll_records *retractions)
{
    ll_digest least = {{0}};
    LL_EACH (retraction, *retractions)
        if (ll_envelope_signed_by(&retraction->envelope, arena, &key->key))
            keep_least(&least, &retraction->id);
    return least;
}

/* A retracted key still retracts keys, so that there are no cycles. */
static ll_status judge_key(ll_trusted_key *judged, const ll_trust *trust, ll_arena *arena, ll_ledger *ledger)
{
    ll_digest subject;
    ll_records retractions = {0};
    LL_TRY(ll_public_key_digest(&subject, &judged->key));
    LL_TRY(add_retractions(&retractions, arena, ledger, &subject));
    LL_EACH (key, *trust) {
        if (key->roles[LL_ROLE_MAINTAINER] || ll_public_key_same(&key->key, &judged->key)) {
            ll_digest found = least_by(key, arena, &retractions);
            keep_least(&judged->retraction, &found);
        }
    }
    return LL_OK;
}

ll_status ll_trust_prepare(ll_trust *trust, ll_arena *arena, ll_ledger *ledger)
{
    LL_EACH (trusted, *trust) {
        trusted->retraction = (ll_digest){{0}};
        LL_TRY(ll_public_key_id(&trusted->id, arena, &trusted->key));
        LL_TRY(trusted->key.prepared ? LL_OK : ll_public_key_prepare(&trusted->key, arena));
        LL_TRY(ledger ? judge_key(trusted, trust, arena, ledger) : LL_OK);
    }
    return LL_OK;
}

/* Anyone can add a signature to a record, so a signer takes back only its own, and the record stands on any other. */
static ll_digest withdrawal(const ll_trust *trust, ll_arena *arena, const ll_record *record,
                            const ll_records *retractions)
{
    ll_digest least = {{0}};
    LL_EACH (key, *trust) {
        if (!key->roles[ll_role_for(record->kind)] || !ll_envelope_signed_by(&record->envelope, arena, &key->key))
            continue;
        ll_digest found = ll_digest_is_set(&key->retraction) ? key->retraction : least_by(key, arena, retractions);
        if (!ll_digest_is_set(&found))
            return found;
        keep_least(&least, &found);
    }
    return least;
}

ll_status ll_trust_retraction(ll_digest *out, ll_arena *arena, ll_ledger *ledger, const ll_trust *trust,
                              const ll_record *record)
{
    ll_digest producer;
    ll_records retractions = {0};
    bool any_key = false;
    *out = (ll_digest){{0}};
    if (record->kind == LL_KIND_RETRACTION)
        return LL_OK;
    LL_TRY(add_retractions(&retractions, arena, ledger, &record->id));
    if (record->producer_version) {
        LL_TRY(ll_producer_digest(&producer, arena, record->producer, record->producer_version));
        LL_TRY(add_retractions(&retractions, arena, ledger, &producer));
    }
    LL_EACH (key, *trust) {
        any_key |= ll_digest_is_set(&key->retraction);
        if (key->roles[LL_ROLE_MAINTAINER] && !ll_digest_is_set(&key->retraction)) {
            ll_digest found = least_by(key, arena, &retractions);
            keep_least(out, &found);
        }
    }
    if (!ll_digest_is_set(out) && (any_key || retractions.count))
        *out = withdrawal(trust, arena, record, &retractions);
    return ll_arena_status(arena);
}

ll_status ll_trust_counts(bool *out, ll_passed_list *passed, ll_arena *arena, ll_ledger *ledger, const ll_trust *trust,
                          const ll_record *record)
{
    ll_passed_over left = {.id = record->id, .why = LL_PASSED_RETRACTED};
    LL_TRY(ll_trust_retraction(&left.retraction, arena, ledger, trust, record));
    *out = !ll_digest_is_set(&left.retraction);
    if (*out) {
        left.why = LL_PASSED_UNTRUSTED;
        *out = ll_trust_judge(trust, arena, record) == LL_TRUSTED;
    }
    if (!*out && passed)
        LL_PUSH(arena, *passed, left);
    return ll_arena_status(arena);
}
