#include "receipts/dtype.h"

#include <string.h>

#define DTYPE(name, bits) [LL_##name] = {#name, sizeof #name - 1, bits}

static const struct {
    const char *name;
    size_t length;
    unsigned bits;
} dtypes[] = {
    DTYPE(BF16, 16),       DTYPE(F16, 16),    DTYPE(F32, 32),    DTYPE(U8, 8),      DTYPE(F8_E4M3, 8),
    DTYPE(I32, 32),        DTYPE(I8, 8),      DTYPE(F8_E8M0, 8), DTYPE(I64, 64),    DTYPE(BOOL, 8),
    DTYPE(F4, 4),          DTYPE(F6_E2M3, 6), DTYPE(F6_E3M2, 6), DTYPE(F8_E5M2, 8), DTYPE(F8_E4M3FNUZ, 8),
    DTYPE(F8_E5M2FNUZ, 8), DTYPE(I16, 16),    DTYPE(U16, 16),    DTYPE(U32, 32),    DTYPE(U64, 64),
    DTYPE(F64, 64),        DTYPE(C64, 64),
};

bool ll_dtype_find(ll_dtype *out, ll_span name)
{
    for (size_t i = 0; i < LL_COUNT(dtypes); i++) {
        if (dtypes[i].length == name.size && memcmp(dtypes[i].name, name.data, name.size) == 0) {
            *out = (ll_dtype)i;
            return true;
        }
    }
    return false;
}

const char *ll_dtype_name(ll_dtype dtype)
{
    return dtypes[dtype].name;
}

unsigned ll_dtype_bits(ll_dtype dtype)
{
    return dtypes[dtype].bits;
}

bool ll_dtype_is_wide_float(ll_dtype dtype)
{
    return dtype == LL_BF16 || dtype == LL_F16 || dtype == LL_F32 || dtype == LL_F64;
}
