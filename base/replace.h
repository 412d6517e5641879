/* Replacing one text by another. */
#ifndef LL_BASE_REPLACE_H
#define LL_BASE_REPLACE_H

#include "base/arena.h"

/* At every occurrence. `old` is not empty. */
const char *ll_replace(ll_arena *arena, const char *text, const char *old, const char *by);

#endif
