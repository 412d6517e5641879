/* What leaving one of vLLM's flags out comes to, where that depends on the model, the device or the release. */
#ifndef LL_RULES_ENGINE_VLLM_DEFAULTS_H
#define LL_RULES_ENGINE_VLLM_DEFAULTS_H

#include "rules/common/options.h"

struct ll_row;

/* Each value is spelled as a launch records it. */
typedef struct {
    ll_settings certain;
    ll_settings possible; /* by laws that only advise, or for want of any. A flag may have several */
} ll_defaults;

/* The row's laws must have been applied. */
ll_defaults ll_defaults_of(ll_arena *arena, const struct ll_row *row);

#endif
