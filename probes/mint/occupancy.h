/* Which devices an engine ran on. That a host has a GPU is no sign that the engine used it. */
#ifndef LL_PROBES_MINT_OCCUPANCY_H
#define LL_PROBES_MINT_OCCUPANCY_H

#include "receipts/launch.h"
#include "receipts/run.h"

/* The GPUs at three moments, at none of which the engine is measuring its own memory. One not taken has no GPUs. */
typedef struct {
    ll_host before, serving, after;
} ll_occupancy;

typedef enum {
    LL_BUILT_FOR_CUDA, /* or not known to be for anything else */
    LL_BUILT_FOR_CPU,
    LL_BUILT_FOR_OTHER,
} ll_build_target;

/* Fills in the devices of a launch whose server is set. A failure says why they cannot be told. */
ll_status ll_occupancy_devices(ll_launch *launch, ll_arena *arena, const ll_occupancy *seen, const ll_engine_run *run,
                               ll_build_target target, uint64_t ranks_here);
/* Why another process may have had a share of the GPUs' memory; NULL where none did. */
const char *ll_occupancy_rival(ll_arena *arena, const ll_occupancy *seen);

#endif
