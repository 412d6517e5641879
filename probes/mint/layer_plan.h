/* What loading one layer takes: where its tensors are, and which part of which matrix each of them is. */
#ifndef LL_PROBES_MINT_LAYER_PLAN_H
#define LL_PROBES_MINT_LAYER_PLAN_H

#include "kernels/mlp.h"
#include "probes/checkpoint/source.h"
#include "receipts/layer_load.h"

typedef struct {
    const char *name;
    const ll_source_file *file;
    uint64_t offset, bytes;
} ll_stored_tensor;

/* Expert e's share of a part lies in tensor `tensor + e x tensor_step`, from byte `e x byte_step`. */
typedef struct {
    size_t tensor, tensor_step;
    uint64_t byte_step, bytes; /* no bytes: the format lacks the part */
} ll_part_place;

typedef struct {
    ll_tensor_sets sets;
    LL_LIST(ll_stored_tensor) tensors; /* set by set, and within a set expert by expert */
    ll_mlp mlp;                        /* without its pointers */
    bool routed;
    uint32_t active;
    ll_part_place parts[LL_PROJECTIONS][LL_PARTS];
    ll_part_place router[LL_PARTS], correction; /* where the router has no codes, the experts are drawn by lot */
} ll_layer_plan;

#endif
