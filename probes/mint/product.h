/*
 * One matrix product to check, apart from whatever computes it: its operands, their scales, and what must come out.
 *
 *   output[token][row] = sum over i of weight[row][i] * scale(row, i) * activation[token][i] * scale(token, i)
 */
#ifndef LL_PROBES_MINT_PRODUCT_H
#define LL_PROBES_MINT_PRODUCT_H

#include "kernels/operand.h"
#include "receipts/kernel_probe.h"

typedef enum {
    LL_SCALED_NOT,
    LL_SCALED_WHOLE,   /* one float */
    LL_SCALED_BY_128,  /* a float for each 128 inputs of a row */
    LL_SCALED_BY_TILE, /* a float for each 128 x 128 */
    LL_SCALED_BY_16,   /* an E4M3 for each 16 inputs of a row */
} ll_scaling;

/* Rows of `inputs` elements each. */
typedef struct {
    ll_operand operand;
    uint64_t rows, inputs;
    ll_scaling scaling;
} ll_factor;

typedef struct {
    ll_product_format format;
    ll_factor weight, activation;
    uint64_t output_bytes; /* int32 for int8, else bf16 */
} ll_product;

enum {
    LL_PRODUCT_TOKENS = 128,
    LL_PRODUCT_LONGEST_SIDE = 1 << 20
};

/* Neither side of the shape is 0 or above LL_PRODUCT_LONGEST_SIDE. */
ll_product ll_product_of(ll_product_format format, ll_weight_shape shape);
/* The scales in the layout that cuBLASLt documents for them; empty where there are none. */
ll_status ll_factor_scales(ll_span *out, ll_arena *arena, const ll_factor *factor);
/* Compares outputs from every token and every tile of rows with the CPU's. A failure names the first that is wrong. */
ll_status ll_product_check(const ll_product *product, const unsigned char *output);

#endif
