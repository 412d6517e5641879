/* Whose signatures count, and for what. Keys come from the user's keyring and the policy file, never from a ledger. */
#ifndef LL_LEDGER_TRUST_H
#define LL_LEDGER_TRUST_H

#include "ledger/records.h"

typedef enum {
    LL_ROLE_AUTHOR,     /* what `loadline` records */
    LL_ROLE_PROBE,      /* what the CUDA programs mint */
    LL_ROLE_BUILDER,    /* provenance statements about runtimes */
    LL_ROLE_MAINTAINER, /* retractions of what others signed */
} ll_role;

enum {
    LL_ROLE_COUNT = LL_ROLE_MAINTAINER + 1
};

extern const char *const ll_role_names[LL_ROLE_COUNT];

typedef struct {
    const char *name;
    ll_public_key key;
    bool roles[LL_ROLE_COUNT];
} ll_trusted_key;

typedef LL_LIST(ll_trusted_key) ll_trust;

/* Adds those of the user's own keys that exist, each in its own role; the author also maintains the ledger. */
ll_status ll_trust_own_keys(ll_trust *trust, ll_arena *arena);
/* A key in that role whose signature verifies, or NULL. */
const ll_trusted_key *ll_trust_signer(const ll_trust *trust, ll_arena *arena, const ll_envelope *envelope,
                                      ll_role role);
ll_role ll_role_for(ll_kind kind);

typedef enum {
    LL_TRUSTED,
    LL_UNKNOWN_SIGNER, /* no trusted key signed it, or it was changed after signing */
    LL_WRONG_ROLE,
    LL_WRONG_PRODUCER, /* its kind is not that program's to make */
} ll_judgement;

/* A record of an unknown kind is trusted when any trusted key signed it; it is still never folded. */
ll_judgement ll_trust_judge(const ll_trust *trust, ll_arena *arena, const ll_record *record);
/* Whether its own signer, or a maintainer, has retracted it. */
ll_status ll_trust_retracted(bool *out, ll_arena *arena, ll_ledger *ledger, const ll_trust *trust,
                             const ll_record *record);
/* As ll_ledger_select, without retracted and untrusted records. `ignored`, if given, grows by the untrusted. */
ll_status ll_trust_select(ll_records *out, size_t *ignored, ll_arena *arena, ll_ledger *ledger, const ll_trust *trust,
                          ll_query query);

#endif
