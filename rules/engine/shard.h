/* Inside placement: what one rank holds of one module. */
#ifndef LL_RULES_ENGINE_SHARD_H
#define LL_RULES_ENGINE_SHARD_H

#include "rules/engine/model.h"

/* One module in one deployment. */
typedef struct {
    const ll_model *model;
    const ll_module *module;
    const ll_deployment *deployment;
    ll_matrix cut;    /* the weights that the rank holds */
    ll_matrix padded; /* the same, as the kernel allocates them */
    ll_matrix least;  /* the same, whichever kernel the engine chooses */
    bool *undefined;
} ll_rank_share;

typedef struct {
    uint64_t floor, weights;
    uint64_t matrix; /* the part of `weights` that is the weight itself */
} ll_shard_bytes;

/* The number of ranks that a module is cut over. */
uint64_t ll_shard_ways(const ll_model *model, const ll_module *module, const ll_split_sizes *split);
/* The weights that one of those ranks holds, before any padding. */
ll_matrix ll_shard_cut(bool *undefined, const ll_model *model, const ll_module *module, uint64_t ways);
ll_rank_share ll_rank_share_of(bool *undefined, const ll_model *model, const ll_module *module,
                               const ll_deployment *deployment);
/* What one rank holds of one copy of a module, or of one expert. */
ll_shard_bytes ll_shard_measure(bool *undefined, const ll_model *model, const ll_module *module,
                                const ll_deployment *deployment);

#endif
