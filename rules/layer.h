/* One layer of a checkpoint: what `loadline-load layer` loads, and what the fold asks about. */
#ifndef LL_RULES_LAYER_H
#define LL_RULES_LAYER_H

#include "rules/verdict.h"

#define LL_ACTIVATION_KEYS "mlp_hidden_act hidden_activation hidden_act activation_function"
#define LL_USUAL_MAX_BYTES (16 * LL_GIB)

typedef struct {
    uint64_t number;
    bool routed;         /* it has routed experts; else it is a dense MLP */
    ll_tensor_sets sets; /* the router's come last */
    size_t router;       /* where those begin */
    uint64_t bytes;
    /* Over the tensors' dtypes and shapes and the config that says how to run them. Fine-tunes share it. */
    ll_digest form;
} ll_layer;

/* With no number, the smallest layer of experts, else the smallest MLP: it is quantized if any is. */
ll_status ll_layer_find(ll_layer *out, ll_arena *arena, const ll_contents *contents, ll_maybe number);

/*
 * Adds a finding that only informs, for the layer that would be loaded and for any layer of another form that was.
 * Our kernels are not the runtime's, so it binds to no runtime and settles nothing about one.
 */
void ll_layer_ask(ll_row *row, ll_arena *arena, const ll_evidence *evidence);

#endif
