/* From the bytes of a file that someone saved to UTF-8. */
#ifndef LL_BASE_ENCODING_H
#define LL_BASE_ENCODING_H

#include "base/buffer.h"

#include <stdbool.h>

bool ll_is_utf16(ll_span bytes);
/*
 * Drops a byte order mark, and converts what it marks as UTF-16. A broken or cut unit of that becomes a NUL. Other
 * bytes stay as they are, so the result need not be UTF-8.
 */
ll_status ll_text_decode(ll_span *text, ll_arena *arena);
/* Fails, with the line and column, at a NUL or at a byte that is not UTF-8. */
ll_status ll_text_require_utf8(ll_span text);

#endif
