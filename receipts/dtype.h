/* The element types of safetensors, then the block types of GGUF. */
#ifndef LL_RECEIPTS_DTYPE_H
#define LL_RECEIPTS_DTYPE_H

#include "base/buffer.h"

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    LL_BF16,
    LL_F16,
    LL_F32,
    LL_U8,
    LL_F8_E4M3,
    LL_I32,
    LL_I8,
    LL_F8_E8M0,
    LL_I64,
    LL_BOOL,
    LL_F4,
    LL_F6_E2M3,
    LL_F6_E3M2,
    LL_F8_E5M2,
    LL_F8_E4M3FNUZ,
    LL_F8_E5M2FNUZ,
    LL_I16,
    LL_U16,
    LL_U32,
    LL_U64,
    LL_F64,
    LL_C64,
    LL_GGML_Q4_0,
    LL_GGML_Q4_1,
    LL_GGML_Q5_0,
    LL_GGML_Q5_1,
    LL_GGML_Q8_0,
    LL_GGML_Q8_1,
    LL_GGML_Q2_K,
    LL_GGML_Q3_K,
    LL_GGML_Q4_K,
    LL_GGML_Q5_K,
    LL_GGML_Q6_K,
    LL_GGML_Q8_K,
    LL_GGML_IQ2_XXS,
    LL_GGML_IQ2_XS,
    LL_GGML_IQ3_XXS,
    LL_GGML_IQ1_S,
    LL_GGML_IQ4_NL,
    LL_GGML_IQ3_S,
    LL_GGML_IQ2_S,
    LL_GGML_IQ4_XS,
    LL_GGML_IQ1_M,
    LL_GGML_TQ1_0,
    LL_GGML_TQ2_0,
    LL_GGML_MXFP4,
    LL_GGML_NVFP4,
    LL_GGML_Q1_0,
    LL_GGML_Q2_0,
} ll_dtype;

typedef enum {
    LL_SAFETENSORS,
    LL_GGUF,
} ll_container;

/* So many elements of a row are stored together in so many bits. Only GGUF has blocks of more than one. */
typedef struct {
    unsigned elements, bits;
} ll_block;

/* Among the types of safetensors. */
bool ll_dtype_find(ll_dtype *out, ll_span name);
bool ll_dtype_find_in(ll_dtype *out, ll_container container, ll_span name);
/* By the number that a GGUF header gives it. */
bool ll_dtype_of_ggml(ll_dtype *out, uint64_t id);
ll_block ll_dtype_block(ll_dtype dtype);
const char *ll_dtype_name(ll_dtype dtype);
/* Of one element, rounded down for a block type. */
unsigned ll_dtype_bits(ll_dtype dtype);
/* BF16, F16, F32 or F64: what an unquantized parameter is stored as. */
bool ll_dtype_is_wide_float(ll_dtype dtype);

#endif
