/* What a request works with: a ledger, the keys that count in it, and the user's own key. */
#ifndef LL_CORE_SESSION_H
#define LL_CORE_SESSION_H

#include "base/caller.h"
#include "core/policy.h"
#include "receipts/evidence.h"

/* A ledger that stays open from one request to the next. All zeros is none. */
typedef struct {
    ll_arena *arena; /* its holder frees this */
    ll_ledger *ledger;
} ll_kept_ledger;

typedef struct {
    const char *ledger;   /* a folder; without one the ledger is in memory, and lasts for one request */
    const char *policy;   /* a file, or NULL */
    const char *evidence; /* a folder of bundles to import first, or NULL */
    /* Look for the ledger and the policy where the command does, if they are not named. `evidence` replaces that
     * ledger. */
    bool search;
    bool temporary_key;        /* sign with a key that is never saved, for a ledger in memory */
    ll_strings policy_folders; /* where that search ends: beside the files that are judged */
    ll_kept_ledger *kept;      /* or NULL */
    bool may_pass;             /* so what it reads will be verified; see ll_ledger_keep_lock */
} ll_session_options;

typedef struct {
    ll_arena *arena;
    ll_session_options options;
    ll_ledger *ledger;
    ll_policy policy;
    ll_trust trust;       /* the policy's keys and the user's own */
    ll_producer producer; /* its key is made when the first record is */
    ll_digests confirmed; /* the manifests that ll_resolve_confirm has held to their files */
} ll_session;

/*
 * It lives in `arena`, which is one request's. The policy and the keys are read for each request, even where the ledger
 * is kept open, so a long-lived host never answers from an outdated policy.
 */
ll_status ll_session_open(ll_session *out, ll_arena *arena, const ll_session_options *options);
/* The same for a ledger that may be damaged: it reads no record, imports nothing, and takes no key to be retracted. */
ll_status ll_session_open_unread(ll_session *out, ll_arena *arena, const ll_session_options *options);
/* Reads the keys again, after one may have been made or retracted. */
ll_status ll_session_trust(ll_session *session);
/* A ledger in memory is gone with the request, so it needs no permission. */
bool ll_session_may_write(const ll_session *session);
/* The user's author key, made on first use. Fails if it was retracted. */
ll_status ll_session_author(const ll_trusted_key **out, ll_session *session);
/* Tells the user if what this key of theirs signs counts for them alone, though they have a team's policy. */
void ll_session_warn_if_unlisted(const ll_session *session, const ll_trusted_key *own);
/* As ll_ledger_select, without retracted and untrusted records. */
ll_status ll_session_select(ll_records *out, ll_session *session, ll_query query);
/* Finds each required writer's heads: among these, or with NULL in the ledger. */
ll_status ll_session_find_writers(ll_session *session, const ll_heads *heads);
/* The trusted builder who signed its provenance, or NULL. */
const ll_trusted_key *ll_session_builder(const ll_session *session, const ll_identity *identity);
/* The moment that `at` names, or with NULL the present. */
ll_status ll_session_moment(ll_time *out, const char *at);

/*
 * Inside a transaction: signs and stores the draft. If a trusted record says the same already, *out is that record
 * and *added is false. `added` may be NULL.
 */
ll_status ll_session_record(ll_record *out, bool *added, ll_session *session, ll_draft draft);
/* Inside a transaction: makes the name mean this from now on, unless it does already. LL_EINVALID if a record
 * that is dated later would override that. */
ll_status ll_session_bind(ll_session *session, const ll_binding *binding);
/* All that a name has meant, of any kind. */
ll_status ll_session_bindings(ll_bindings *out, ll_session *session, const char *name);
/* What a name means now; NULL if nothing. */
ll_status ll_session_meaning(const ll_binding **out, ll_session *session, ll_named what, const char *name, ll_time at);

#endif
