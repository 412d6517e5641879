/* Records of a ledger into a bundle, of any size, with their carriers and their signers' keys. */
#ifndef LL_CORE_RECORDS_EXPORT_H
#define LL_CORE_RECORDS_EXPORT_H

#include "core/session.h"

typedef struct {
    size_t records, carriers;
    size_t untrusted, damaged; /* records that were left out */
} ll_export_receipt;

/*
 * A file appears whole or not at all; a NULL path is standard output. A damaged record is an error, unless `salvaging`:
 * then a notice names it.
 */
ll_status ll_export(ll_export_receipt *out, ll_session *session, const ll_digests *ids, const char *path,
                    bool salvaging);

#endif
