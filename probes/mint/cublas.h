/* Matrix products through cuBLASLt, which is opened at run time. */
#ifndef LL_PROBES_MINT_CUBLAS_H
#define LL_PROBES_MINT_CUBLAS_H

#include "probes/mint/lane.h"
#include "probes/mint/product.h"

typedef struct ll_cublas ll_cublas;

/* From `path`, or else the newest that the system has. The lane is usable. The arena owns the result. */
ll_status ll_cublas_open(ll_cublas **out, ll_arena *arena, const ll_lane *lane, const char *path);
/* "cuBLASLt 13.1.0" */
const char *ll_cublas_name(const ll_cublas *cublas);
/*
 * Runs a product and checks its numbers. It is a "no" where cuBLASLt has no algorithm or the numbers are wrong,
 * ungrounded where this cuBLASLt is too old to be asked, and not run after any other failure.
 */
ll_product_run ll_cublas_run(ll_arena *arena, const ll_cublas *cublas, ll_product_format format, ll_weight_shape shape);

#endif
