/* Accelerators that Loadline does not support, by the names that people give them. */
#ifndef LL_RULES_COMMON_UNSUPPORTED_H
#define LL_RULES_COMMON_UNSUPPORTED_H

#include "base/arena.h"

#include <stdbool.h>

/* The sentence that tells a user so, or NULL if the name is not known as one of them. */
const char *ll_unsupported_hardware(ll_arena *arena, const char *name);
/* Whether the name looks like an AMD GPU's, in the catalog or not. */
bool ll_names_amd_gpu(ll_arena *arena, const char *name);

#endif
