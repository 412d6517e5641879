/* A layer in a GPU's memory, with the scratch for running it. */
#ifndef LL_PROBES_MINT_RESIDENT_H
#define LL_PROBES_MINT_RESIDENT_H

#include "probes/mint/lane.h"
#include "probes/mint/layer_plan.h"

#define LL_TRANSFER_CALLS(X) \
    X(cuCtxGetCurrent)       \
    X(cuMemHostAlloc)        \
    X(cuMemFreeHost)         \
    X(cuMemcpyHtoDAsync)     \
    X(cuEventCreate)         \
    X(cuEventRecord)         \
    X(cuEventSynchronize)    \
    X(cuEventDestroy)        \
    X(cuPointerGetAttribute)

enum {
    LL_TRIAL_TOKENS = 4,
    LL_TRIAL_ACTIVE = 8, /* checks route to this many experts, even where the model routes to fewer */
    LL_MOST_ALLOCATIONS = 16
};

typedef struct {
    CUdeviceptr address;
    uint64_t bytes;
} ll_allocation;

typedef struct {
    const ll_driver *driver;
    struct {
        LL_TRANSFER_CALLS(LL_CALL_MEMBER)
    } calls;
    CUcontext context;
    const ll_layer_plan *plan;
    ll_allocation allocations[LL_MOST_ALLOCATIONS]; /* the weights, the table of matrices, then scratch */
    size_t allocation_count;
    CUdeviceptr *addresses; /* of each tensor */
    ll_mlp mlp;
    ll_batch batch; /* with the most tokens and active experts that it has room for */
    size_t free_before;
} ll_resident;

/* Allocates all that the layer will need. The arena owns the result and its memory; the lane must be usable. */
ll_status ll_resident_new(ll_resident **out, ll_arena *arena, const ll_lane *lane, const ll_layer_plan *plan);
/* Sets every byte of scratch to ones: NaN as any float, and -1 as an id. */
ll_status ll_resident_poison(const ll_resident *resident);
/* How far the driver's free memory has fallen since before the first allocation. Unknown if another process freed more.
 */
ll_maybe ll_resident_by_driver(const ll_resident *resident);
/* The same from the dtypes and shapes alone: a term for each allocation. */
ll_resident_terms ll_resident_derive(ll_arena *arena, const ll_layer_plan *plan);

CUdeviceptr ll_resident_part(const ll_resident *resident, const ll_part_place *place, uint32_t expert);
ll_status ll_resident_put(const ll_resident *resident, void *to, const void *from, size_t bytes);
ll_status ll_resident_get(void *to, const ll_resident *resident, CUdeviceptr from, size_t bytes);
/* For a thread other than the lane's. */
ll_status ll_resident_enter(const ll_resident *resident);

#endif
