/* A ledger: one SQLite file of append-only records, carriers and logs. docs/formats.md describes its tables. */
#ifndef LL_LEDGER_LEDGER_H
#define LL_LEDGER_LEDGER_H

#include "receipts/digest.h"

#include <stdint.h>

#define LL_LEDGER_FILE "ledger.sqlite"

enum {
    LL_DEFAULT_LOCK_WAIT_MS = 5 * 60 * 1000
};

typedef struct ll_ledger ll_ledger;

/* `given`, else LOADLINE_LEDGER, else the nearest .loadline/ upward, else the XDG data folder. */
ll_status ll_ledger_locate(const char **out, ll_arena *arena, const char *given);
/*
 * Makes the folder and the ledger on first use; with no folder it is in memory. The arena owns the result, which one
 * thread uses at a time. A call fails once it has waited `lock_wait_ms` for another process's lock on the file.
 */
ll_status ll_ledger_open(ll_ledger **out, ll_arena *arena, const char *folder, uint64_t lock_wait_ms);
void ll_ledger_set_lock_wait(ll_ledger *ledger, uint64_t lock_wait_ms);
const char *ll_ledger_folder(const ll_ledger *ledger);
/* Whether this folder holds the file that it opened, unchanged. Any change may have been one of format. */
bool ll_ledger_is_as_opened(const ll_ledger *ledger, const char *folder);
/* Whether its file could be opened only for reading. */
bool ll_ledger_is_read_only(const ll_ledger *ledger);

/* Everything between these two is stored whole or not at all. ll_ledger_end commits if `status` is LL_OK, and
 * otherwise rolls back and returns it. */
ll_status ll_ledger_begin(ll_ledger *ledger);
ll_status ll_ledger_end(ll_ledger *ledger, ll_status status);

/* Starts a request, forgetting what the last one read and verified. Opening a ledger starts the first. */
void ll_ledger_begin_reading(ll_ledger *ledger);
/* Audits before reading, even where the hashes cannot be saved, so that no write can fail a request. */
void ll_ledger_audit_first(ll_ledger *ledger);
/*
 * For a request that may pass. Each write by another user makes it audit again, so after its second audit it keeps its
 * read lock, and writers wait, until it writes or calls this with false. Call it outside a transaction.
 */
void ll_ledger_keep_lock(ll_ledger *ledger, bool keep);
/*
 * Fails unless every look-up of this request was answered truly and in full. Call it, outside a transaction, before
 * anything passes: a failure or a retraction that was hidden by editing the file would otherwise turn a row green.
 * Once it has succeeded, a later look-up of the same request fails if it cannot be verified too.
 */
ll_status ll_ledger_verify_reads(ll_ledger *ledger);

#endif
