/* The little that is known of SGLang without a profile of it. */
#ifndef LL_RULES_ENGINE_SGLANG_SGLANG_H
#define LL_RULES_ENGINE_SGLANG_SGLANG_H

#include "rules/common/cause.h"
#include "rules/common/options.h"

/* Says what is not checked, and names the flags that 1.0 removed. `version` is NULL where it is not known. */
void ll_sglang_warn(ll_warnings *warnings, ll_arena *arena, const ll_options *options, const char *version);

#endif
