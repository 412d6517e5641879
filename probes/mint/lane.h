/* A lane: one GPU with an open context to measure on, or the reason that there is none. */
#ifndef LL_PROBES_MINT_LANE_H
#define LL_PROBES_MINT_LANE_H

#include "probes/mint/driver.h"
#include "receipts/reading.h"

typedef struct {
    ll_driver driver;
    CUdevice device;
    unsigned capability; /* 0 where no GPU was seen */
    /* NULL for a usable lane. Otherwise the reason, and which unknown that makes of a question: never a "no". */
    const char *unusable;
    ll_outcome unknown;
} ll_lane;

/*
 * Having no lane is a result. It fails only where the driver shows GPUs and `position` is not one of them. The arena
 * owns the lane, whose context is current in this thread.
 */
ll_status ll_lane_open(const ll_lane **out, ll_arena *arena, uint64_t position);
/* Adds what a kernel probe binds to, as far as it is known, to an object under construction, as ll_json_put does. */
json_t *ll_lane_put(json_t *object, ll_arena *arena, const ll_lane *lane, const ll_runtime_digests *runtime);

#endif
