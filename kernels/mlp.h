/*
 * One layer of experts: routing, gate and up, the activation, and down. A dense MLP is one expert with no router.
 * The GPU runs it on the stored bytes; kernels/reference.h is the same on the CPU.
 */
#ifndef LL_KERNELS_MLP_H
#define LL_KERNELS_MLP_H

#include "kernels/matrix.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    LL_GATE,
    LL_UP, /* the same matrix as the gate in an MLP that has only one */
    LL_DOWN,
} ll_projection;

enum {
    LL_PROJECTIONS = LL_DOWN + 1,
    LL_MLP_MOST_EXPERTS = 2048,
    LL_OPERAND_STEP = 128 /* a row of scratch is padded to a multiple of this */
};

typedef enum {
    LL_SILU,
    LL_GELU,
    LL_GELU_TANH,
    LL_RELU2,
    LL_SWIGLU_OAI, /* gate x sigmoid(1.702 gate) x (up + 1) */
} ll_activation;

typedef enum {
    LL_SOFTMAX,
    LL_SIGMOID,
    LL_SQRT_SOFTPLUS,
} ll_scoring;

typedef struct {
    ll_matrix_form form;
    ll_matrix matrix; /* unquantized, with any bias of the logits; it has no codes if there is no router */
    const unsigned char *correction; /* added to the scores for choosing alone; or NULL */
    ll_number correction_number;
    ll_scoring scoring;
    uint32_t groups, groups_kept; /* a group counts by its best score, or with a correction by its best two */
    bool renormalizes;
    float factor;
} ll_router;

typedef struct {
    uint32_t experts, hidden, width;
    ll_matrix_form forms[LL_PROJECTIONS];
    const ll_matrix *matrices; /* LL_PROJECTIONS for each expert */
    ll_activation activation;
    bool gated;
    float limit; /* clamps the gate from above, and up on both sides; 0 for none */
    ll_router router;
} ll_mlp;

/* Tokens on their way through a layer. A slot is one of a token's `active` experts. */
typedef struct {
    uint32_t tokens, active;
    uint32_t width;     /* the first so many of the layer's, as one rank of a split would hold */
    float *inputs;      /* [tokens, hidden] */
    float *logits;      /* [tokens, experts] */
    int32_t *ids;       /* a slot each. One that names no expert adds nothing, and is counted */
    float *shares;      /* a slot each */
    float *staged;      /* [tokens, padded hidden] */
    float *activations; /* [slots, padded width] */
    float *outputs;     /* [tokens, hidden] */
    uint32_t *rejected;
} ll_batch;

/* The toolkit that built the kernels, as 13000 for CUDA 13.0. */
int ll_mlp_cuda_version(void);
/*
 * These start work in the current context, on memory of that context, and give NULL or the name of CUDA's error.
 * Loading brings in the code that the layer needs, so that running it takes no further memory.
 */
const char *ll_mlp_load_kernels(const ll_mlp *mlp);
/* From the inputs to the ids and shares. */
const char *ll_mlp_route(const ll_mlp *mlp, const ll_batch *batch);
/* From those three to the outputs. */
const char *ll_mlp_forward(const ll_mlp *mlp, const ll_batch *batch);

#ifdef __cplusplus
}
#endif

#endif
