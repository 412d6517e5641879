/* The GPU's decoders of single numbers. */
#ifndef LL_KERNELS_NUMBERS_CUH
#define LL_KERNELS_NUMBERS_CUH

#include "kernels/matrix.h"

#include <cuda_fp16.h>

#define LL_DEVICE static __device__ __forceinline__

LL_DEVICE float2 floats_of_halves(unsigned bits)
{
    return __half22float2(*reinterpret_cast<const __half2 *>(&bits));
}

/*
 * The E4M3 numbers in bytes 1 and 3, over 256. Moved into an fp16's fields they are that exactly, subnormals too. The
 * code for NaN reads as 480, but the reference then has no answer to agree with.
 */
LL_DEVICE float2 floats_of_e4m3(unsigned bits)
{
    return floats_of_halves((bits & 0x80008000) | (bits >> 1 & 0x3F803F80));
}

LL_DEVICE unsigned nibble_at(const unsigned char *data, size_t index)
{
    return __ldg(data + index / 2) >> index % 2 * 4 & 15;
}

/* Bf16, fp16 or fp32. */
LL_DEVICE float float_at(ll_number number, const unsigned char *data, size_t index)
{
    if (number == LL_NUMBER_F32)
        return __ldg(reinterpret_cast<const float *>(data) + index);
    const unsigned bits = __ldg(reinterpret_cast<const unsigned short *>(data) + index);
    return number == LL_NUMBER_F16 ? floats_of_halves(bits).x : __uint_as_float(bits << 16);
}

LL_DEVICE float number_at(ll_number number, const unsigned char *data, size_t index)
{
    switch (number) {
    case LL_NUMBER_E4M3:
        return floats_of_e4m3((unsigned)__ldg(data + index) << 8).x * 256;
    case LL_NUMBER_E8M0:
        return __uint_as_float(max((unsigned)__ldg(data + index) << 23, 1U << 22));
    case LL_NUMBER_I8:
        return (signed char)__ldg(data + index);
    case LL_NUMBER_E2M1:
        return floats_of_halves((nibble_at(data, index) & 8) << 12 | (nibble_at(data, index) & 7) << 9).x * 16384;
    case LL_NUMBER_U4:
        return (float)nibble_at(data, index);
    default:
        return float_at(number, data, index);
    }
}

#endif
