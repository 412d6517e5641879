#include "ledger/trust.h"

#include "base/text.h"
#include "receipts/keyring.h"

const char *const ll_role_names[LL_ROLE_COUNT] = {"author", "probe", "builder", "maintainer"};

static ll_status add_own(ll_trust *trust, ll_arena *arena, ll_own_key which, ll_role role)
{
    ll_key *key = NULL;
    ll_status status = ll_keyring_load(&key, arena, which);
    if (status != LL_OK)
        return status == LL_ENOTFOUND ? LL_OK : status;
    ll_trusted_key own = {.name = ll_format(arena, "your own %s key", ll_role_names[role]), .key = *ll_key_public(key)};
    own.roles[role] = true;
    own.roles[LL_ROLE_MAINTAINER] = role == LL_ROLE_AUTHOR;
    LL_PUSH(arena, *trust, own);
    return ll_arena_status(arena);
}

ll_status ll_trust_own_keys(ll_trust *trust, ll_arena *arena)
{
    LL_TRY(add_own(trust, arena, LL_AUTHOR_KEY, LL_ROLE_AUTHOR));
    return add_own(trust, arena, LL_PROBE_KEY, LL_ROLE_PROBE);
}

const ll_trusted_key *ll_trust_signer(const ll_trust *trust, ll_arena *arena, const ll_envelope *envelope, ll_role role)
{
    LL_EACH (trusted, *trust)
        if (trusted->roles[role] && ll_envelope_signed_by(envelope, arena, &trusted->key))
            return trusted;
    return NULL;
}

ll_role ll_role_for(ll_kind kind)
{
    return ll_kind_about(kind)->minted ? LL_ROLE_PROBE : LL_ROLE_AUTHOR;
}

ll_judgement ll_trust_judge(const ll_trust *trust, ll_arena *arena, const ll_record *record)
{
    if (!ll_equal(record->producer, ll_kind_about(record->kind)->producer))
        return LL_WRONG_PRODUCER;
    if (ll_trust_signer(trust, arena, &record->envelope, ll_role_for(record->kind)))
        return LL_TRUSTED;
    LL_EACH (trusted, *trust)
        if (ll_envelope_signed_by(&record->envelope, arena, &trusted->key))
            return record->kind == LL_KIND_UNKNOWN ? LL_TRUSTED : LL_WRONG_ROLE;
    return LL_UNKNOWN_SIGNER;
}

ll_status ll_trust_retracted(bool *out, ll_arena *arena, ll_ledger *ledger, const ll_trust *trust,
                             const ll_record *record)
{
    ll_records retractions;
    *out = false;
    LL_TRY(ll_ledger_select(&retractions, arena, ledger,
                            (ll_query){.type = ll_kind_about(LL_KIND_RETRACTION)->type, .subject = &record->id}));
    LL_EACH (retraction, retractions)
        LL_EACH (trusted, *trust)
            *out |=
                ll_envelope_signed_by(&retraction->envelope, arena, &trusted->key) &&
                (trusted->roles[LL_ROLE_MAINTAINER] || ll_envelope_signed_by(&record->envelope, arena, &trusted->key));
    return LL_OK;
}

ll_status ll_trust_select(ll_records *out, size_t *ignored, ll_arena *arena, ll_ledger *ledger, const ll_trust *trust,
                          ll_query query)
{
    ll_records all;
    LL_TRY(ll_ledger_select(&all, arena, ledger, query));
    *out = (ll_records){0};
    LL_EACH (record, all) {
        bool retracted = false;
        LL_TRY(ll_trust_retracted(&retracted, arena, ledger, trust, record));
        if (retracted)
            continue;
        if (ll_trust_judge(trust, arena, record) == LL_TRUSTED)
            LL_PUSH(arena, *out, *record);
        else if (ignored)
            ++*ignored;
    }
    return ll_arena_status(arena);
}
