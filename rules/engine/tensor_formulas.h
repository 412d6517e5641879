/* Runs rules/data/tensors.txt over a config, to list the tensors that its checkpoint would hold. */
#ifndef LL_RULES_ENGINE_TENSOR_FORMULAS_H
#define LL_RULES_ENGINE_TENSOR_FORMULAS_H

#include "receipts/layout.h"
#include "rules/engine/profile.h"
#include "rules/model/config.h"

typedef struct {
    ll_layout layout; /* only its groups */
    ll_strings doubts;
    /* The weights that the quantization config neither packs nor exempts for certain: the first, and the difference
     * in bytes that all of them could make. */
    const char *unsettled;
    uint64_t unsettled_bytes;
    bool ragged; /* the size of a quantization group does not divide some weight */
} ll_predicted_tensors;

/* The arena owns the result. Fails for a family that has no formulas, or a config that lacks a size. */
ll_status ll_tensors_predict(ll_predicted_tensors *out, ll_arena *arena, const ll_profiles *profiles,
                             const ll_config *config);

#endif
