/*
 * The screen: file bytes over ranks, against a budget. Files hold headers and tensors that are never loaded, so it is
 * not even a lower bound, and it has no type in common with a cause (rules/common/cause.h).
 */
#ifndef LL_RULES_SCREEN_H
#define LL_RULES_SCREEN_H

#include "base/bytes.h"

typedef enum {
    LL_SCREEN_WITHIN,
    LL_SCREEN_ARTIFACT_OVER,
    LL_SCREEN_PAYLOAD_OVER,
} ll_advisory;

typedef struct {
    uint64_t artifact_per_rank, budget;
    ll_maybe payload_per_rank;
    ll_maybe pre_runtime_residual; /* what the artifact leaves of the budget, if anything. It is not KV. */
    ll_advisory advisory;
} ll_screen;

/* The budget is a share of the capacity's low end. With no ranks there is no screen, and this fails. */
ll_status ll_screen_take(ll_screen *out, uint64_t artifact, ll_maybe payload, uint64_t ranks, ll_interval capacity,
                         ll_ratio utilization);
const char *ll_advisory_name(ll_advisory advisory);

#endif
