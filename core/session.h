/* What a `loadline` command works with: a ledger, the keys that count in it, and the user's own key. */
#ifndef LL_CORE_SESSION_H
#define LL_CORE_SESSION_H

#include "cli/common/command.h"
#include "core/policy.h"
#include "receipts/evidence.h"

typedef struct {
    ll_arena *arena;
    ll_ledger *ledger;
    ll_policy policy;
    ll_trust trust;       /* the policy's keys and the user's own */
    ll_producer producer; /* its key is made when the first record is */
    ll_digests confirmed; /* the manifests that ll_resolve_confirm has held to their files */
} ll_session;

/* Takes --ledger and --policy from the call. With --evidence and no --ledger, the ledger is a new one in memory. */
ll_status ll_session_open(ll_session *out, const ll_call *call);
/* The same without reading a record, for a ledger that may be damaged. No key is taken to be retracted. */
ll_status ll_session_open_unread(ll_session *out, const ll_call *call);
/* Reads the keys again, after one may have been made or retracted. */
ll_status ll_session_trust(ll_session *session);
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
/* --at, else now. */
ll_status ll_session_moment(ll_time *out, const ll_call *call);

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
