/* UTF-8, UTF-16 and byte order marks. Nothing here depends on the locale, or on iconv's modules. */
#ifndef LL_BASE_ENCODING_H
#define LL_BASE_ENCODING_H

#include "base/buffer.h"

#include <stdbool.h>
#include <stdint.h>

/* The length of the character that begins the text. A byte that is not UTF-8 stands for itself, as in Latin-1. */
size_t ll_next_character(uint32_t *point, ll_span text);
bool ll_is_utf8(ll_span text);

/* The length of UTF-8's byte order mark, if the text begins with it; else 0. */
size_t ll_mark_length(ll_span text);
ll_span ll_without_mark(ll_span text);
/* Whether it begins with one of UTF-16's marks. */
bool ll_is_utf16(ll_span bytes);
/*
 * Drops a byte order mark, and converts what it marks as UTF-16. A broken or cut unit of that becomes a NUL. Other
 * bytes stay as they are, so the result need not be UTF-8.
 */
ll_status ll_text_decode(ll_span *text, ll_arena *arena);
/* Fails, with the line and column, at a NUL or at a byte that is not UTF-8. */
ll_status ll_text_require_utf8(ll_span text);

#endif
