/* What a manifest says of the GPUs that a container gets, and whether a device can stand for them. */
#ifndef LL_RULES_ALLOTMENT_H
#define LL_RULES_ALLOTMENT_H

#include "rules/common/device.h"

/* Each is less than the one before. */
typedef enum {
    LL_GPU_WHOLE,
    LL_GPU_SLICE, /* MIG or a virtual GPU: a device with memory of its own, which a probe can measure */
    LL_GPU_SHARE, /* time-slicing, MPS or a quota: a probe would see the whole card */
} ll_gpu_portion;

/* On one kind of node. All zeros says nothing. */
typedef struct {
    const char *device; /* a name for --on, or NULL */
    ll_gpu_portion portion;
    const char *source; /* what says so, as in "the label X=Y" */
    ll_strings models;  /* the cards that it may be, unless `device` is one row of the catalog */
    ll_interval memory; /* of one GPU, likewise; a high end of 0 is not known */
    ll_maybe node_gpus; /* the most that such a node has */
} ll_allotment;

typedef LL_LIST(ll_allotment) ll_allotments;

/* Whether a node label could give this memory for the device. Labels round it in several ways. */
bool ll_device_may_have(const ll_device *device, ll_interval memory);
/* Where a pod asks for the catalog's MIG slice `asked`, that slice of `device`, a card or such a slice; else NULL. */
const ll_device *ll_slice_on(const ll_catalog *catalog, const ll_device *asked, const ll_device *device);
/*
 * Why evidence about the device says nothing of the container, or NULL. If `own` is the `device` of some allotments,
 * the others have rows of their own and are left out. Without a device, only a share is a mismatch.
 */
const char *ll_allotments_mismatch(ll_arena *arena, const ll_catalog *catalog, const ll_allotments *allotments,
                                   const char *own, const ll_device *device);

#endif
