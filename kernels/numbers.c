#include "kernels/numbers.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

LL_INLINE float float_of(uint32_t bits)
{
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* A small float by its definition, which has no leading one at the lowest exponent. */
static float small_float(unsigned sign, unsigned exponent, unsigned mantissa, unsigned bits, unsigned bias)
{
    unsigned whole = exponent ? mantissa + (1U << bits) : mantissa, power = exponent ? exponent : 1;
    return (float)whole * float_of(sign << 31 | (127 + power - bias - bits) << 23);
}

/* Checkpoints are little-endian, as is every host of CUDA. */
LL_INLINE unsigned half_at(const unsigned char *data, uint64_t index)
{
    uint16_t bits = 0;
    memcpy(&bits, data + index * sizeof bits, sizeof bits);
    return bits;
}

static unsigned nibble_at(const unsigned char *data, uint64_t index)
{
    return data[index / 2] >> index % 2 * 4 & 15;
}

float ll_number_at(ll_number number, const unsigned char *data, uint64_t index)
{
    static const float e2m1[16] = {0, 0.5F, 1, 1.5F, 2, 3, 4, 6, -0.0F, -0.5F, -1, -1.5F, -2, -3, -4, -6};
    unsigned bits = 0;
    switch (number) {
    case LL_NUMBER_BF16:
        return float_of(half_at(data, index) << 16);
    case LL_NUMBER_F16:
        bits = half_at(data, index);
        if ((bits >> 10 & 31) == 31)
            return bits & 1023 ? NAN : bits >> 15 ? -INFINITY : INFINITY;
        return small_float(bits >> 15, bits >> 10 & 31, bits & 1023, 10, 15);
    case LL_NUMBER_F32:
        return float_of(half_at(data, 2 * index) | half_at(data, 2 * index + 1) << 16);
    case LL_NUMBER_E4M3:
        bits = data[index];
        return (bits & 127) == 127 ? NAN : small_float(bits >> 7, bits >> 3 & 15, bits & 7, 3, 7);
    case LL_NUMBER_E8M0:
        return data[index] == 255 ? NAN : ldexpf(1, data[index] - 127);
    case LL_NUMBER_I8:
        return (float)(data[index] < 128 ? data[index] : data[index] - 256);
    case LL_NUMBER_E2M1:
        return e2m1[nibble_at(data, index)];
    case LL_NUMBER_U4:
        return (float)nibble_at(data, index);
    }
    return NAN;
}

/* What ll_number_at makes of every code. A byte of the 4-bit numbers holds a pair. */
static struct {
    float f16[1 << 16], e4m3[256], e8m0[256], i8[256], e2m1[256][2], u4[256][2];
} tables;

static void fill_tables(void)
{
    for (unsigned code = 0; code < 1 << 16; code++)
        tables.f16[code] = ll_number_at(LL_NUMBER_F16, (unsigned char[]){(uint8_t)code, (uint8_t)(code >> 8)}, 0);
    for (unsigned code = 0; code < 256; code++) {
        const unsigned char byte = (unsigned char)code;
        tables.e4m3[code] = ll_number_at(LL_NUMBER_E4M3, &byte, 0);
        tables.e8m0[code] = ll_number_at(LL_NUMBER_E8M0, &byte, 0);
        tables.i8[code] = ll_number_at(LL_NUMBER_I8, &byte, 0);
        for (unsigned half = 0; half < 2; half++) {
            tables.e2m1[code][half] = ll_number_at(LL_NUMBER_E2M1, &byte, half);
            tables.u4[code][half] = ll_number_at(LL_NUMBER_U4, &byte, half);
        }
    }
}

/* Each byte stands for `each` numbers of the table. */
LL_INLINE void look_up(float *restrict out, const void *table, size_t each, const unsigned char *data, uint64_t bytes)
{
    const float *numbers = table;
    const uint64_t whole = bytes - bytes % 8; /* eight at a time, or counting would be a quarter of the work */
    for (uint64_t first = 0; first < whole; first += 8)
        for (uint64_t i = 0; i < 8; i++)
            memcpy(out + (first + i) * each, numbers + data[first + i] * each, each * sizeof *out);
    for (uint64_t i = whole; i < bytes; i++)
        memcpy(out + i * each, numbers + data[i] * each, each * sizeof *out);
}

LL_WIDE_VECTORS static void read_bf16(float *restrict out, const unsigned char *data, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        out[i] = float_of(half_at(data, i) << 16);
}

void ll_numbers_read(float *out, ll_number number, const unsigned char *data, uint64_t first, uint64_t count)
{
    static pthread_once_t filled = PTHREAD_ONCE_INIT;
    pthread_once(&filled, fill_tables);
    switch (number) {
    case LL_NUMBER_BF16:
        read_bf16(out, data + first * 2, count);
        break;
    case LL_NUMBER_F16:
        for (uint64_t i = 0; i < count; i++)
            out[i] = tables.f16[half_at(data, first + i)];
        break;
    case LL_NUMBER_F32:
        memcpy(out, data + first * sizeof *out, count * sizeof *out);
        break;
    case LL_NUMBER_E4M3:
        look_up(out, tables.e4m3, 1, data + first, count);
        break;
    case LL_NUMBER_E8M0:
        look_up(out, tables.e8m0, 1, data + first, count);
        break;
    case LL_NUMBER_I8:
        look_up(out, tables.i8, 1, data + first, count);
        break;
    case LL_NUMBER_E2M1:
        look_up(out, tables.e2m1, 2, data + first / 2, count / 2);
        break;
    case LL_NUMBER_U4:
        look_up(out, tables.u4, 2, data + first / 2, count / 2);
        break;
    }
}
