/* Measures dense matrix products on a lane: one record a format, with a run for each shape. */
#ifndef LL_PROBES_MINT_DENSE_H
#define LL_PROBES_MINT_DENSE_H

#include "probes/mint/lane.h"
#include "probes/mint/mint.h"
#include "receipts/kernel_probe.h"

typedef struct {
    const ll_lane *lane;
    const char *cublas_path; /* or NULL */
    ll_runtime_digests runtime;
    bool formats[LL_PRODUCT_FORMATS];
    ll_weight_shapes shapes;
} ll_dense_request;

/* With no lane or no cuBLASLt it still mints, saying why nothing ran; but a `cublas_path` must open. */
ll_status ll_dense_mint(ll_mint *mint, const ll_dense_request *request);

#endif
