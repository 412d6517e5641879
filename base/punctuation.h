/* From a web page's punctuation to a keyboard's. */
#ifndef LL_BASE_PUNCTUATION_H
#define LL_BASE_PUNCTUATION_H

#include "base/arena.h"

/* With ASCII in place of curly quotes, dashes, no-break spaces and the multiplication sign. */
const char *ll_text_as_typed(ll_arena *arena, const char *text);

#endif
