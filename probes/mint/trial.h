/* Trials: batches of random tokens through a resident layer, each compared with the CPU's result. */
#ifndef LL_PROBES_MINT_TRIAL_H
#define LL_PROBES_MINT_TRIAL_H

#include "probes/mint/resident.h"

typedef enum {
    LL_BY_ROUTER,
    LL_BY_LOT,       /* every expert once, before any comes twice */
    LL_WITH_INVALID, /* the same, with two ids that name no expert */
} ll_choosing;

typedef struct {
    ll_layer_check check;
    ll_choosing choosing;
    float *inputs, *shares, *outputs; /* as the GPU had them */
    int32_t *ids;
    uint32_t rejected;
    /* The CPU's side, from ll_trials_expect. */
    double *expected;
    double largest_activation;
    uint64_t misrouted;
} ll_trial;

typedef LL_LIST(ll_trial) ll_trials;

/* Runs each trial that the layer allows. A failure means that the GPU could not run them. */
ll_status ll_trials_run(ll_trials *out, ll_arena *arena, const ll_resident *resident, uint64_t seed);
/* Works out what the trials should have given, fetching a few experts at a time from the GPU. */
ll_status ll_trials_expect(ll_trials *trials, ll_arena *arena, const ll_resident *resident);
/* Only numbers within tolerance are a "yes". Weights that allow no comparison are an unknown. */
ll_layer_check ll_trial_judge(ll_arena *arena, const ll_trial *trial, const ll_mlp *mlp);
/* The first token's input, experts, shares and output as JSON, so that another implementation can be held to them. */
ll_span ll_trial_sample(ll_arena *arena, const ll_trial *trial, const ll_mlp *mlp);

#endif
