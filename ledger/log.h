/*
 * Logs. Every signature and every carrier in a ledger is an entry of one: the ledger's own, or another's that `sync`
 * brought. A log only grows, and its signed head covers all its entries.
 */
#ifndef LL_LEDGER_LOG_H
#define LL_LEDGER_LOG_H

#include "ledger/ledger.h"
#include "receipts/envelope.h"
#include "receipts/head.h"

typedef struct {
    ll_digest item;           /* a record's id or a carrier's */
    const char *payload_type; /* NULL for a carrier, which has no signature either */
    ll_signature signature;
} ll_entry;

typedef struct {
    int64_t number; /* in this ledger alone */
    ll_head head;   /* its note is NULL until the log's first head is set */
    ll_frontier frontier;
} ll_log;

ll_status ll_entry_leaf(ll_hash *out, ll_arena *arena, const ll_entry *entry);

/* Every log's head, verified, in the order of their names; or only those of one key. */
ll_status ll_ledger_heads(ll_heads *out, ll_arena *arena, ll_ledger *ledger, const ll_public_key *key);
/* LL_ENOTFOUND if the ledger has no such log. */
ll_status ll_log_open(ll_log *out, ll_arena *arena, ll_ledger *ledger, const char *writer);
/* The leaves of the first `size` entries. */
ll_status ll_log_leaves(ll_hash **out, ll_arena *arena, ll_ledger *ledger, const ll_log *log, uint64_t size);
/* Up to `most` entries, from position `from` on. */
typedef LL_LIST(ll_entry) ll_entries;
ll_status ll_log_entries(ll_entries *out, ll_arena *arena, ll_ledger *ledger, const ll_log *log, uint64_t from,
                         uint64_t most);
/* A C2SP tlog-proof that a record is in a log, checked before it is given. */
ll_status ll_log_prove(const char **out, ll_arena *arena, ll_ledger *ledger, const ll_digest *record);

/* The rest are for inside a transaction. A log that was made or has grown needs its head set before that ends. */
ll_status ll_log_create(ll_log *out, ll_ledger *ledger, const char *writer);
ll_status ll_log_append(ll_log *log, ll_arena *arena, ll_ledger *ledger, const ll_entry *entry);
/* LL_EINVALID unless the head is of exactly the log's entries. */
ll_status ll_log_set_head(ll_log *log, ll_ledger *ledger, const ll_head *head);
/* The log that this user appends to here, made on first use with the author key. ll_ledger_end signs its head. */
ll_status ll_log_own(ll_log **out, ll_ledger *ledger);
/* Has ll_ledger_end sign the head of this user's log again, if there is such a log and its head is at least so old. */
ll_status ll_log_freshen(ll_ledger *ledger, ll_time age);
ll_status ll_log_sign_own(ll_ledger *ledger);

#endif
