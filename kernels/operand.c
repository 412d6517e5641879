#include "kernels/operand.h"

#include <string.h>

uint64_t ll_operand_bytes(const ll_operand *operand)
{
    switch (operand->encoding) {
    case LL_ENCODING_BF16:
        return operand->elements * 2;
    case LL_ENCODING_E2M1:
        return (operand->elements + 1) / 2;
    default:
        return operand->elements;
    }
}

double ll_operand_value(const ll_operand *operand, uint64_t position)
{
    static const double values[16] = {0.0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6};
    return values[ll_operand_code(operand->seed, position)] * (operand->encoding == LL_ENCODING_INT8 ? 2 : 1);
}

/* These values have one bit of mantissa, so cutting a float short is exact. */
static void store(unsigned char *out, const ll_operand *operand, uint64_t position)
{
    float value = (float)ll_operand_value(operand, position);
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    uint32_t sign = bits >> 31, magnitude = bits << 1 >> 21; /* the exponent and three bits of mantissa */
    switch (operand->encoding) {
    case LL_ENCODING_BF16:
        out[2 * position] = (unsigned char)(bits >> 16);
        out[2 * position + 1] = (unsigned char)(bits >> 24);
        break;
    case LL_ENCODING_E4M3:
        out[position] = (unsigned char)(sign << 7 | (magnitude ? magnitude - ((127 - 7) << 3) : 0));
        break;
    case LL_ENCODING_INT8:
        out[position] = (unsigned char)(int)value;
        break;
    case LL_ENCODING_E2M1:
        bits = ll_operand_code(operand->seed, position);
        out[position / 2] = (unsigned char)(position % 2 ? out[position / 2] | bits << 4 : bits);
        break;
    }
}

void ll_operand_fill(unsigned char *out, const ll_operand *operand)
{
    for (uint64_t position = 0; position < operand->elements; position++)
        store(out, operand, position);
}
