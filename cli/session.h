/* What a `loadline` command works with: a ledger, the keys that count in it, and the user's own key. */
#ifndef LL_CLI_SESSION_H
#define LL_CLI_SESSION_H

#include "cli/common/command.h"
#include "cli/policy.h"
#include "receipts/evidence.h"

typedef struct {
    ll_arena *arena;
    ll_ledger *ledger;
    ll_policy policy;
    ll_trust trust;       /* the user's own keys, then the policy's */
    ll_producer producer; /* its key is made when the first record is */
} ll_session;

/* The trusted evidence, and what names it in a verdict. */
typedef struct {
    ll_evidence evidence;
    ll_digests records;
    ll_digests consulted; /* the runtimes whose readings it has */
    size_t ignored;       /* records that no trusted key signed */
    size_t unread;        /* trusted records that this version cannot read */
} ll_dossier;

/* Takes --ledger and --policy from the call. */
ll_status ll_session_open(ll_session *out, const ll_call *call);
ll_status ll_session_select(ll_records *out, ll_session *session, ll_query query);
/* Of a probed runtime it takes only the identity, so that a command does not slow down with every runtime probed. */
ll_status ll_session_dossier(ll_dossier *out, ll_session *session);
/* Adds all else that the probe read in one runtime. */
ll_status ll_session_readings(ll_dossier *dossier, ll_session *session, const ll_runtime_digests *runtime);
/* The trusted builder who signed its provenance, or NULL. */
const ll_trusted_key *ll_session_builder(const ll_session *session, const ll_identity *identity);
/* --at, else now. */
ll_status ll_session_moment(ll_time *out, const ll_call *call);

/*
 * Inside a transaction: signs and stores the draft. If a trusted record says the same already, *out is that record
 * and *added is false. `added` may be NULL.
 */
ll_status ll_session_record(ll_record *out, bool *added, ll_session *session, ll_draft draft);
/* Inside a transaction: makes the name mean this from now on, unless it does already. */
ll_status ll_session_bind(ll_session *session, const ll_binding *binding);
/* What a name means now; NULL if nothing. */
ll_status ll_session_meaning(const ll_binding **out, ll_session *session, ll_named what, const char *name, ll_time at);

#endif
