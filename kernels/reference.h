/* The CPU reference of kernels/mlp.h, in double precision. It works by ranges of rows, so that threads can share it. */
#ifndef LL_KERNELS_REFERENCE_H
#define LL_KERNELS_REFERENCE_H

#include "kernels/mlp.h"

#include <stddef.h>

/* One token's pass through one expert. */
typedef struct {
    const double *input;
    double *activations; /* `width` of them */
    double *output;      /* which it adds to */
    double share;
    uint32_t width;
} ll_visit;

/* One expert in the CPU's memory, and all that pass through it, so that each row is decoded once. */
typedef struct {
    const ll_mlp *mlp;
    ll_matrix matrices[LL_PROJECTIONS];
    const ll_visit *visits;
    size_t count; /* at least 1 */
} ll_expert_visits;

/* The rows from `first` up to `end`: of the activations, then of the outputs. False if memory ran out. */
bool ll_reference_gate_up(const ll_expert_visits *expert, uint32_t first, uint32_t end);
bool ll_reference_down(const ll_expert_visits *expert, uint32_t first, uint32_t end);

/*
 * Routes one token, best expert first. *margin is how far the closest choice was from going the other way, as a share
 * of the scores compared, and NaN if a score is. False if memory ran out.
 */
bool ll_reference_route(int32_t *ids, double *shares, double *margin, const ll_router *router, const double *input,
                        uint32_t active);

#endif
