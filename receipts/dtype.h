/* The element types of safetensors. */
#ifndef LL_RECEIPTS_DTYPE_H
#define LL_RECEIPTS_DTYPE_H

#include "base/buffer.h"

#include <stdbool.h>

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
} ll_dtype;

bool ll_dtype_find(ll_dtype *out, ll_span name);
const char *ll_dtype_name(ll_dtype dtype);
unsigned ll_dtype_bits(ll_dtype dtype);
/* BF16, F16, F32 or F64: what an unquantized parameter is stored as. */
bool ll_dtype_is_wide_float(ll_dtype dtype);

#endif
