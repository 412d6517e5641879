/* Signed bundles into a ledger. */
#ifndef LL_CLI_IMPORT_H
#define LL_CLI_IMPORT_H

#include "cli/session.h"

typedef struct {
    ll_records records; /* those that were there already, too */
    size_t added, skipped;
} ll_import_receipt;

/* Stores every record of the bundle's text or, if one of them is not trusted in its role, none. */
ll_status ll_import(ll_import_receipt *out, ll_session *session, const char *text);

#endif
