#include "kernels/matrix.h"

#include <math.h>
#include <string.h>

static inline unsigned nibble_at(const unsigned char *data, uint64_t index)
{
    return data[index / 2] >> index % 2 * 4 & 15;
}

static inline float float_of(uint32_t bits)
{
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* A small float by its definition, which has no leading one at the lowest exponent. */
static inline float small_float(unsigned sign, unsigned exponent, unsigned mantissa, unsigned bits, unsigned bias)
{
    unsigned whole = exponent ? mantissa + (1U << bits) : mantissa, power = exponent ? exponent : 1;
    return (float)whole * float_of(sign << 31 | (127 + power - bias - bits) << 23);
}

static inline unsigned half_at(const unsigned char *data, uint64_t index)
{
    return data[2 * index] | (unsigned)data[2 * index + 1] << 8;
}

static inline uint32_t word_at(const unsigned char *data, uint64_t index)
{
    return half_at(data, 2 * index) | half_at(data, 2 * index + 1) << 16;
}

__attribute__((always_inline)) static inline float number_at(ll_number number, const unsigned char *data,
                                                             uint64_t index)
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
        return float_of(word_at(data, index));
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

float ll_number_at(ll_number number, const unsigned char *data, uint64_t index)
{
    return number_at(number, data, index);
}

static uint64_t awq_place(uint64_t output)
{
    static const unsigned places[8] = {0, 4, 1, 5, 2, 6, 3, 7};
    return output / 8 * 8 + places[output % 8];
}

static inline void read_each(float *out, ll_number number, const unsigned char *codes, uint64_t first, uint64_t step,
                             uint32_t count)
{
    for (uint64_t k = 0; k < count; k++)
        out[k] = number_at(number, codes, first + k * step);
}

static void read_codes(float *out, const ll_matrix_form *form, const unsigned char *codes, uint64_t n)
{
    uint64_t first = form->order == LL_ORDER_ROWS ? n * form->inputs : form->order == LL_ORDER_AWQ ? awq_place(n) : n;
    uint64_t step = form->order == LL_ORDER_ROWS ? 1 : form->outputs;
    if (form->order == LL_ORDER_GPTQ)
        for (uint64_t word = 0; word < form->inputs / 8; word++)
            read_each(out + word * 8, LL_NUMBER_U4, codes, (word * step + n) * 8, 1, 8);
    else if (form->codes == LL_NUMBER_E2M1) /* the largest layers are these, so they get a loop of their own */
        for (uint64_t k = 0; k < form->inputs; k += 2)
            read_each(out + k, LL_NUMBER_E2M1, codes + (first + k) / 2, 0, 1, 2);
    else
        read_each(out, form->codes, codes, first, step, form->inputs);
}

static float zero_of(const ll_matrix_form *form, const unsigned char *zeros, uint64_t n, uint64_t group)
{
    uint64_t index = form->order == LL_ORDER_ROWS
                         ? (n / 8 * form->groups + group) * 8 + n % 8
                         : group * form->outputs + (form->order == LL_ORDER_AWQ ? awq_place(n) : n);
    return (float)(form->zero_offset + (zeros ? nibble_at(zeros, index) : 0));
}

void ll_matrix_row(float *out, const ll_matrix_form *form, const ll_matrix *matrix, uint32_t row)
{
    const unsigned char *scales = matrix->parts[LL_PART_SCALES], *groups = matrix->parts[LL_PART_GROUPS];
    uint64_t n = form->first_row + (uint64_t)row * form->row_step, run = groups ? 1 : form->scale_columns;
    uint64_t first_scale = form->order == LL_ORDER_ROWS ? n / form->scale_rows * form->groups : n;
    uint64_t scale_step = form->order == LL_ORDER_ROWS ? 1 : form->outputs;
    float global = matrix->parts[LL_PART_GLOBAL] ? number_at(LL_NUMBER_F32, matrix->parts[LL_PART_GLOBAL], 0) : 1;
    global = form->global_divides ? 1 / global : global;
    read_codes(out, form, matrix->parts[LL_PART_CODES], n);
    for (uint64_t k = 0, next = 0; scales && k < form->inputs; next++) {
        uint64_t group = groups ? word_at(groups, k) : next, end = k + run < form->inputs ? k + run : form->inputs;
        float scale = NAN, zero = 0;
        if (group < form->groups) {
            scale = number_at(form->scales, scales, first_scale + group * scale_step) * global;
            zero = zero_of(form, matrix->parts[LL_PART_ZEROS], n, group);
        }
        for (; k < end; k++)
            out[k] = (out[k] - zero) * scale;
    }
}

float ll_matrix_bias(const ll_matrix_form *form, const ll_matrix *matrix, uint32_t row)
{
    const unsigned char *bias = matrix->parts[LL_PART_BIAS];
    return bias ? number_at(form->bias, bias, form->first_row + (uint64_t)row * form->row_step) : 0;
}
