/* Routing: a logit for each expert, then a token's best experts and their shares. */
#ifndef LL_KERNELS_ROUTE_CUH
#define LL_KERNELS_ROUTE_CUH

#include "kernels/mlp.h"
#include "kernels/numbers.cuh"

enum {
    ROUTE_THREADS = 256
};

/* The sum or the largest of the block's values, in every thread. */
LL_DEVICE float across_block(float value, bool largest)
{
    __shared__ float warps[ROUTE_THREADS / 32];
    for (int distance = 16; distance; distance /= 2) {
        const float other = __shfl_xor_sync(~0U, value, distance);
        value = largest ? fmaxf(value, other) : value + other;
    }
    __syncthreads();
    if (threadIdx.x % 32 == 0)
        warps[threadIdx.x / 32] = value;
    __syncthreads();
    value = warps[0];
    for (int warp = 1; warp < ROUTE_THREADS / 32; warp++)
        value = largest ? fmaxf(value, warps[warp]) : value + warps[warp];
    return value;
}

static __global__ void score_experts(const __grid_constant__ ll_router router, const __grid_constant__ ll_batch batch)
{
    const size_t expert = blockIdx.x, token = blockIdx.y, hidden = router.form.inputs;
    const unsigned char *bias = router.matrix.parts[LL_PART_BIAS];
    float sum = 0;
    for (size_t k = threadIdx.x; k < hidden; k += ROUTE_THREADS)
        sum += float_at(router.form.codes, router.matrix.parts[LL_PART_CODES], expert * hidden + k) *
               batch.inputs[token * hidden + k];
    sum = across_block(sum, false);
    if (threadIdx.x == 0)
        batch.logits[token * gridDim.x + expert] = sum + (bias ? float_at(router.form.bias, bias, expert) : 0);
}

/* How many keys come before this one. Of two that are equal, the first does. */
LL_DEVICE unsigned place_of(const float *keys, unsigned count, unsigned index)
{
    unsigned place = 0;
    for (unsigned other = 0; other < count; other++)
        place += keys[other] > keys[index] || (keys[other] == keys[index] && other < index);
    return place;
}

LL_DEVICE void drop_groups(float *keys, const ll_router &router)
{
    __shared__ float groups[LL_MLP_MOST_EXPERTS];
    const unsigned size = router.form.outputs / router.groups;
    for (unsigned group = threadIdx.x; group < router.groups; group += ROUTE_THREADS) {
        float best = -INFINITY, second = -INFINITY;
        for (unsigned e = group * size; e < (group + 1) * size; e++) {
            second = fmaxf(second, fminf(best, keys[e]));
            best = fmaxf(best, keys[e]);
        }
        groups[group] = best + (router.correction && size > 1 ? second : 0);
    }
    __syncthreads();
    for (unsigned e = threadIdx.x; e < router.form.outputs; e += ROUTE_THREADS)
        if (place_of(groups, router.groups, e / size) >= router.groups_kept)
            keys[e] = -INFINITY;
    __syncthreads();
}

static __global__ void choose_experts(const __grid_constant__ ll_router router, const __grid_constant__ ll_batch batch)
{
    __shared__ float scores[LL_MLP_MOST_EXPERTS], keys[LL_MLP_MOST_EXPERTS];
    __shared__ unsigned places[LL_MLP_MOST_EXPERTS];
    const unsigned experts = router.form.outputs, first_slot = blockIdx.x * batch.active;
    const float *logits = batch.logits + (size_t)blockIdx.x * experts;
    float largest = -INFINITY, total = 0, chosen = 0;
    for (unsigned e = threadIdx.x; e < experts; e += ROUTE_THREADS)
        largest = fmaxf(largest, logits[e]);
    largest = across_block(largest, true);
    for (unsigned e = threadIdx.x; e < experts; e += ROUTE_THREADS)
        total += expf(logits[e] - largest);
    total = across_block(total, false);
    for (unsigned e = threadIdx.x; e < experts; e += ROUTE_THREADS) {
        const float x = logits[e];
        scores[e] = router.scoring == LL_SOFTMAX   ? expf(x - largest) / total
                    : router.scoring == LL_SIGMOID ? 1 / (1 + expf(-x))
                                                   : sqrtf(x > 20 ? x : log1pf(expf(x)));
        keys[e] = scores[e] + (router.correction ? float_at(router.correction_number, router.correction, e) : 0);
    }
    __syncthreads();
    if (router.groups_kept < router.groups)
        drop_groups(keys, router);
    for (unsigned e = threadIdx.x; e < experts; e += ROUTE_THREADS) {
        places[e] = place_of(keys, experts, e);
        chosen += places[e] < batch.active ? scores[e] : 0;
    }
    chosen = across_block(chosen, false);
    for (unsigned e = threadIdx.x; e < experts; e += ROUTE_THREADS) {
        if (places[e] >= batch.active)
            continue;
        batch.ids[first_slot + places[e]] = (int32_t)e;
        batch.shares[first_slot + places[e]] = scores[e] / (router.renormalizes ? chosen + 1e-20F : 1) * router.factor;
    }
}

#endif
