#include "receipts/dtype.h"

#include <string.h>

#define DTYPE(name, bits) [LL_##name] = {#name, sizeof #name - 1, {1, bits}}
#define BLOCK(name, elements, bytes) [LL_GGML_##name] = {#name, sizeof #name - 1, {elements, (bytes)*8}}

static const struct {
    const char *name;
    size_t length;
    ll_block block;
} dtypes[] = {
    DTYPE(BF16, 16),
    DTYPE(F16, 16),
    DTYPE(F32, 32),
    DTYPE(U8, 8),
    DTYPE(F8_E4M3, 8),
    DTYPE(I32, 32),
    DTYPE(I8, 8),
    DTYPE(F8_E8M0, 8),
    DTYPE(I64, 64),
    DTYPE(BOOL, 8),
    DTYPE(F4, 4),
    DTYPE(F6_E2M3, 6),
    DTYPE(F6_E3M2, 6),
    DTYPE(F8_E5M2, 8),
    DTYPE(F8_E4M3FNUZ, 8),
    DTYPE(F8_E5M2FNUZ, 8),
    DTYPE(I16, 16),
    DTYPE(U16, 16),
    DTYPE(U32, 32),
    DTYPE(U64, 64),
    DTYPE(F64, 64),
    DTYPE(C64, 64),
    BLOCK(Q4_0, 32, 18),
    BLOCK(Q4_1, 32, 20),
    BLOCK(Q5_0, 32, 22),
    BLOCK(Q5_1, 32, 24),
    BLOCK(Q8_0, 32, 34),
    BLOCK(Q8_1, 32, 36),
    BLOCK(Q2_K, 256, 84),
    BLOCK(Q3_K, 256, 110),
    BLOCK(Q4_K, 256, 144),
    BLOCK(Q5_K, 256, 176),
    BLOCK(Q6_K, 256, 210),
    BLOCK(Q8_K, 256, 292),
    BLOCK(IQ2_XXS, 256, 66),
    BLOCK(IQ2_XS, 256, 74),
    BLOCK(IQ3_XXS, 256, 98),
    BLOCK(IQ1_S, 256, 50),
    BLOCK(IQ4_NL, 32, 18),
    BLOCK(IQ3_S, 256, 110),
    BLOCK(IQ2_S, 256, 82),
    BLOCK(IQ4_XS, 256, 136),
    BLOCK(IQ1_M, 256, 56),
    BLOCK(TQ1_0, 256, 54),
    BLOCK(TQ2_0, 256, 66),
    BLOCK(MXFP4, 32, 17),
    BLOCK(NVFP4, 64, 36),
    BLOCK(Q1_0, 128, 18),
    BLOCK(Q2_0, 64, 18),
};

/* The numbers that are left out are retired. */
static const struct {
    unsigned id;
    ll_dtype dtype;
} ggml_ids[] = {
    {0, LL_F32},          {1, LL_F16},           {2, LL_GGML_Q4_0},   {3, LL_GGML_Q4_1},    {6, LL_GGML_Q5_0},
    {7, LL_GGML_Q5_1},    {8, LL_GGML_Q8_0},     {9, LL_GGML_Q8_1},   {10, LL_GGML_Q2_K},   {11, LL_GGML_Q3_K},
    {12, LL_GGML_Q4_K},   {13, LL_GGML_Q5_K},    {14, LL_GGML_Q6_K},  {15, LL_GGML_Q8_K},   {16, LL_GGML_IQ2_XXS},
    {17, LL_GGML_IQ2_XS}, {18, LL_GGML_IQ3_XXS}, {19, LL_GGML_IQ1_S}, {20, LL_GGML_IQ4_NL}, {21, LL_GGML_IQ3_S},
    {22, LL_GGML_IQ2_S},  {23, LL_GGML_IQ4_XS},  {24, LL_I8},         {25, LL_I16},         {26, LL_I32},
    {27, LL_I64},         {28, LL_F64},          {29, LL_GGML_IQ1_M}, {30, LL_BF16},        {34, LL_GGML_TQ1_0},
    {35, LL_GGML_TQ2_0},  {39, LL_GGML_MXFP4},   {40, LL_GGML_NVFP4}, {41, LL_GGML_Q1_0},   {42, LL_GGML_Q2_0},
    {43, LL_F8_E4M3},
};

bool ll_dtype_find_in(ll_dtype *out, ll_container container, ll_span name)
{
    size_t count = container == LL_GGUF ? LL_COUNT(ggml_ids) : LL_C64 + 1;
    for (size_t i = 0; i < count; i++) {
        ll_dtype dtype = container == LL_GGUF ? ggml_ids[i].dtype : (ll_dtype)i;
        if (dtypes[dtype].length == name.size && memcmp(dtypes[dtype].name, name.data, name.size) == 0) {
            *out = dtype;
            return true;
        }
    }
    return false;
}

bool ll_dtype_find(ll_dtype *out, ll_span name)
{
    return ll_dtype_find_in(out, LL_SAFETENSORS, name);
}

bool ll_dtype_of_ggml(ll_dtype *out, uint64_t id)
{
    for (size_t i = 0; i < LL_COUNT(ggml_ids); i++) {
        if (ggml_ids[i].id == id) {
            *out = ggml_ids[i].dtype;
            return true;
        }
    }
    return false;
}

ll_block ll_dtype_block(ll_dtype dtype)
{
    return dtypes[dtype].block;
}

const char *ll_dtype_name(ll_dtype dtype)
{
    return dtypes[dtype].name;
}

unsigned ll_dtype_bits(ll_dtype dtype)
{
    return dtypes[dtype].block.bits / dtypes[dtype].block.elements;
}

bool ll_dtype_is_wide_float(ll_dtype dtype)
{
    return dtype == LL_BF16 || dtype == LL_F16 || dtype == LL_F32 || dtype == LL_F64;
}
