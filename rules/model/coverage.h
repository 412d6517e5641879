/* Which classes of a checkpoint are quantized. No config states this, so it is derived. */
#ifndef LL_RULES_MODEL_COVERAGE_H
#define LL_RULES_MODEL_COVERAGE_H

#include "rules/model/experts.h"

typedef enum {
    LL_QUANTIZED_NONE,
    LL_QUANTIZED_SOME,
    LL_QUANTIZED_ALL,
} ll_coverage;

/* From the types that the weight matrices are stored in. */
void ll_coverage_of_headers(ll_coverage out[LL_CLASS_COUNT], const ll_census *census);
/* Without headers: from the ignore list, tried on the usual module names in every layer. */
void ll_coverage_of_config(ll_coverage out[LL_CLASS_COUNT], ll_arena *arena, const ll_config *config,
                           const ll_quant *quant, const ll_experts *experts);

#endif
