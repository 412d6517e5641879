/* Fixes as text. */
#ifndef LL_CLI_VIEWS_FIX_H
#define LL_CLI_VIEWS_FIX_H

#include "core/judging.h"

/* The numbered options of a case, or the sentence on why it has none. */
void ll_fixes_print(ll_buffer *out, const ll_case *one, const ll_fixes *fixes);

#endif
