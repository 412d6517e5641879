/* The name that git gives to a file's bytes. The Hub lists it for each file that is not kept in LFS. */
#ifndef LL_RECEIPTS_BLOB_ID_H
#define LL_RECEIPTS_BLOB_ID_H

#include "base/buffer.h"

enum {
    LL_BLOB_ID_LENGTH = 40
};

/* Lower-case hex. The empty string is "none". */
typedef struct {
    char hex[LL_BLOB_ID_LENGTH + 1];
} ll_blob_id;

ll_status ll_blob_id_of(ll_blob_id *out, ll_span bytes);
/* None, unless `text` is 40 hex digits. `text` may be NULL. */
ll_blob_id ll_blob_id_read(const char *text);

#endif
