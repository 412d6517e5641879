/* Signed bundles into a ledger, of any size. */
#ifndef LL_CORE_RECORDS_IMPORT_H
#define LL_CORE_RECORDS_IMPORT_H

#include "core/session.h"

typedef struct {
    ll_digests first; /* the ids of the first records, new or not */
    size_t records, added, skipped;
} ll_import_receipt;

/* Stores every record of the files or, if one of them is not trusted in its role, none. "-" is standard input. */
ll_status ll_import(ll_import_receipt *out, ll_session *session, const ll_strings *paths);
/* The same for each bundle in a folder or below it. */
ll_status ll_import_folder(ll_session *session, const char *folder);

#endif
