/* Finds one layer of a checkpoint, in a folder or on the Hub, and plans its load. It reads headers, and no weight. */
#ifndef LL_CLI_MINT_STORED_LAYER_H
#define LL_CLI_MINT_STORED_LAYER_H

#include "probes/mint/layer_plan.h"
#include "rules/layer.h"

typedef struct {
    ll_source source;
    ll_checkpoint checkpoint;
    ll_contents contents;
    ll_layer layer;
    ll_layer_plan plan;
    const char *format;     /* "nvfp4 (ModelOpt)"; several, where the projections differ */
    const char *activation; /* as the config names it */
    const char *routing;    /* how the experts are chosen; NULL for a dense MLP */
} ll_stored_layer;

/* `model` is a path, or a Hub id with an optional @revision. A layer that our kernels cannot run is an error. */
ll_status ll_stored_layer_open(ll_stored_layer *out, ll_arena *arena, const char *model, ll_maybe number);

/* The steps of that which follow ll_layer_find: the experts' matrices, then how they are run. */
ll_status ll_plan_matrices(ll_stored_layer *stored, ll_arena *arena);
ll_status ll_plan_running(ll_stored_layer *stored, ll_arena *arena);
/* The whole of a set's first tensor. */
ll_part_place ll_place_of_set(const ll_layer *layer, const ll_tensor_set *set);

#endif
