/* Storing and finding records. Nothing here decides trust. */
#ifndef LL_LEDGER_RECORDS_H
#define LL_LEDGER_RECORDS_H

#include "ledger/ledger.h"
#include "receipts/record.h"

/* What is NULL matches everything. */
typedef struct {
    const char *type; /* a predicateType */
    const ll_digest *subject;
    const char *name_prefix, *name_suffix; /* of the subject's name */
    const ll_digest *gist;
} ll_query;

/* Inside a transaction. A known id gains the new signatures; *added says whether the id was new. */
ll_status ll_ledger_put(bool *added, ll_arena *arena, ll_ledger *ledger, const ll_record *record);
/* Hashes the payload again, so a record that was altered in the file is an error. LL_ENOTFOUND if there is none. */
ll_status ll_ledger_get(ll_record *out, ll_arena *arena, ll_ledger *ledger, const ll_digest *id);
/* In the order in which they were stored. */
ll_status ll_ledger_select(ll_records *out, ll_arena *arena, ll_ledger *ledger, ll_query query);
/* The one record whose id begins so. */
ll_status ll_ledger_complete_id(ll_digest *out, ll_arena *arena, ll_ledger *ledger, const char *prefix);

#endif
