/* Base64, as DSSE wants it: written padded and standard, read in either alphabet with or without padding. */
#ifndef LL_RECEIPTS_BASE64_H
#define LL_RECEIPTS_BASE64_H

#include "base/buffer.h"

const char *ll_base64_encode(ll_arena *arena, ll_span bytes);
/* The result has a NUL after it. */
ll_status ll_base64_decode(ll_span *out, ll_arena *arena, const char *text);

#endif
