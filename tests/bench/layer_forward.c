/* Times one token through a checkpoint's layer, and a plain read of its weights, for layer.py. Usage: MODEL */
#include "cli/mint/stored_layer.h"
#include "probes/mint/transfer.h"
#include "probes/mint/trial.h"

#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ROUNDS = 15,
    CALLS = 64
};

typedef enum {
    READ,
    EXPERTS,
    ROUTING,
} timed;

void read_memory(const void *memory, size_t bytes, unsigned *sink);

static int ascending(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* Each call takes the next experts, so that all the others have passed through the cache before any comes again. */
static const char *call(timed what, const ll_resident *resident, uint32_t number)
{
    ll_batch batch = resident->batch;
    batch.tokens = 1;
    batch.active = resident->plan->active;
    if (what == READ) {
        const ll_allocation *weights = resident->allocations;
        read_memory((void *)weights->address, weights->bytes, batch.rejected); /* NOLINT(performance-no-int-to-ptr) */
        return NULL;
    }
    if (what == ROUTING)
        return ll_mlp_route(&resident->mlp, &batch);
    batch.ids += (size_t)(number % (resident->mlp.experts / batch.active)) * batch.active;
    return ll_mlp_forward(&resident->mlp, &batch);
}

/* Prints the median of the rounds, in microseconds a call. */
static ll_status measure(const char *name, timed what, const ll_resident *resident)
{
    const uint32_t calls = what == READ ? 2 : CALLS;
    const char *error = NULL;
    float times[ROUNDS] = {0};
    cudaEvent_t start = NULL, end = NULL;
    cudaEventCreate(&start);
    cudaEventCreate(&end);
    for (uint32_t round = 0; round < ROUNDS; round++) {
        cudaEventRecord(start, NULL);
        for (uint32_t i = 0; i < calls && !error; i++)
            error = call(what, resident, round * calls + i);
        cudaEventRecord(end, NULL);
        cudaEventSynchronize(end);
        cudaEventElapsedTime(&times[round], start, end);
    }
    cudaEventDestroy(start);
    cudaEventDestroy(end);
    cudaError_t last = cudaGetLastError();
    if (error || last != cudaSuccess)
        return ll_fail(LL_ERROR, "%s: %s", name, error ? error : cudaGetErrorName(last));
    qsort(times, ROUNDS, sizeof *times, ascending);
    printf(", \"%s_us\": %.2f", name, 1000.0 * times[ROUNDS / 2] / calls);
    return LL_OK;
}

/* The trials leave random inputs behind. Every slot gets an expert of its own, and a share. */
static ll_status prepare(ll_arena *arena, const ll_resident *resident)
{
    int32_t ids[LL_MLP_MOST_EXPERTS];
    float shares[LL_MLP_MOST_EXPERTS];
    const size_t experts = resident->mlp.experts;
    ll_trials trials;
    LL_TRY(ll_trials_run(&trials, arena, resident, 1));
    for (size_t i = 0; i < experts; i++) {
        ids[i] = (int32_t)(i * 2053 % experts); /* a prime above the most experts */
        shares[i] = 1 / (float)resident->plan->active;
    }
    LL_TRY(ll_resident_put(resident, resident->batch.ids, ids, experts * sizeof *ids));
    return ll_resident_put(resident, resident->batch.shares, shares, experts * sizeof *shares);
}

static ll_status run(ll_arena *arena, const char *model)
{
    ll_stored_layer *stored = ll_arena_alloc(arena, 1, sizeof *stored);
    const ll_lane *lane = NULL;
    ll_resident *resident = NULL;
    uint64_t expert_bytes = 0;
    if (!stored)
        return ll_fail_memory();
    LL_TRY(ll_stored_layer_open(stored, arena, model, (ll_maybe){0}));
    LL_TRY(ll_lane_open(&lane, arena, 0));
    if (lane->unusable)
        return ll_fail(LL_ERROR, "%s", lane->unusable);
    LL_TRY(ll_resident_new(&resident, arena, lane, &stored->plan));
    LL_TRY(ll_transfer_in(arena, resident, &stored->source));
    LL_TRY(prepare(arena, resident));
    for (size_t i = 0; i < stored->layer.router; i++)
        expert_bytes +=
            stored->layer.sets.items[i].count * ll_place_of_set(&stored->layer, &stored->layer.sets.items[i]).bytes;
    printf("{\"token_bytes\": %ju, \"read_bytes\": %ju",
           (uintmax_t)(expert_bytes / resident->mlp.experts * stored->plan.active),
           (uintmax_t)resident->allocations[0].bytes);
    LL_TRY(measure("read", READ, resident));
    LL_TRY(measure("experts", EXPERTS, resident));
    if (resident->batch.logits)
        LL_TRY(measure("routing", ROUTING, resident));
    puts("}");
    return LL_OK;
}

int main(int count, char **words)
{
    ll_arena *arena = NULL;
    ll_status status = count == 2 ? ll_arena_new(&arena) : ll_fail(LL_EUSAGE, "usage: layer_forward MODEL");
    if (status == LL_OK)
        status = run(arena, words[1]);
    if (status != LL_OK)
        fprintf(stderr, "%s\n", ll_error());
    ll_arena_free(arena);
    return status != LL_OK;
}
