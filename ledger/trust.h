/* Whose signatures count, and for what. Keys come from the user's keyring and the policy file, never from a ledger. */
#ifndef LL_LEDGER_TRUST_H
#define LL_LEDGER_TRUST_H

#include "ledger/records.h"

typedef enum {
    LL_ROLE_AUTHOR,     /* what `loadline` records */
    LL_ROLE_PROBE,      /* what the CUDA programs mint */
    LL_ROLE_BUILDER,    /* provenance statements about runtimes */
    LL_ROLE_MAINTAINER, /* waivers, and retractions of what others signed */
    LL_ROLE_OWNER,      /* loader contracts, which can refuse */
} ll_role;

enum {
    LL_ROLE_COUNT = LL_ROLE_OWNER + 1
};

extern const char *const ll_role_names[LL_ROLE_COUNT];

typedef struct {
    const char *name;
    ll_public_key key;
    bool roles[LL_ROLE_COUNT];
    const char *id;       /* as signatures hint at it */
    ll_digest retraction; /* of all that it signed; or unset */
} ll_trusted_key;

typedef LL_LIST(ll_trusted_key) ll_trust;

/*
 * The policy's keys and the user's own, each of those in its own role. The author is also maintainer and owner, unless
 * the policy lists that key: then it has the roles that it has for everyone else.
 */
ll_status ll_trust_gather(ll_trust *out, ll_arena *arena, const ll_trust *policy);
/* Fills in each key's id and, given a ledger, its retraction. */
ll_status ll_trust_prepare(ll_trust *trust, ll_arena *arena, ll_ledger *ledger);
/* A key in that role whose signature verifies, and one that is not retracted if there is any; or NULL. */
const ll_trusted_key *ll_trust_signer(const ll_trust *trust, ll_arena *arena, const ll_envelope *envelope,
                                      ll_role role);
ll_role ll_role_for(ll_kind kind);

typedef enum {
    LL_TRUSTED,
    LL_UNKNOWN_SIGNER, /* no trusted key signed it, or it was changed after signing */
    LL_WRONG_ROLE,
    LL_WRONG_PRODUCER, /* its kind is not that program's to make */
} ll_judgement;

/*
 * A retraction is trusted when any trusted key signed it, and so is a record of an unknown kind, which is still never
 * folded. Retractions play no part in this.
 */
ll_judgement ll_trust_judge(const ll_trust *trust, ll_arena *arena, const ll_record *record);
/* The retraction that stops it from counting: its own, its producer version's or its signers'. Unset if there is none.
 */
ll_status ll_trust_retraction(ll_digest *out, ll_arena *arena, ll_ledger *ledger, const ll_trust *trust,
                              const ll_record *record);

/* A record that does not count, and why. */
typedef struct {
    ll_digest id;
    enum {
        LL_PASSED_UNTRUSTED,
        LL_PASSED_RETRACTED,
        LL_PASSED_UNREAD /* this version cannot read it */
    } why;
    ll_digest retraction;
} ll_passed_over;

typedef LL_LIST(ll_passed_over) ll_passed_list;

/* Whether it is trusted and not retracted. `passed`, if given, gets it otherwise. */
ll_status ll_trust_counts(bool *out, ll_passed_list *passed, ll_arena *arena, ll_ledger *ledger, const ll_trust *trust,
                          const ll_record *record);

#endif
