#include "probes/mint/product.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    TILE = 128,
    GROUP = 16,
    FEWEST_SAMPLES = 512
};

static const struct {
    ll_encoding encoding;
    ll_scaling weight, activation;
} formats[LL_PRODUCT_FORMATS] = {
    [LL_PRODUCT_BF16] = {LL_ENCODING_BF16, LL_SCALED_NOT, LL_SCALED_NOT},
    [LL_PRODUCT_FP8] = {LL_ENCODING_E4M3, LL_SCALED_WHOLE, LL_SCALED_WHOLE},
    [LL_PRODUCT_FP8_BLOCK] = {LL_ENCODING_E4M3, LL_SCALED_BY_TILE, LL_SCALED_BY_128},
    [LL_PRODUCT_INT8] = {LL_ENCODING_INT8, LL_SCALED_NOT, LL_SCALED_NOT},
    [LL_PRODUCT_NVFP4] = {LL_ENCODING_E2M1, LL_SCALED_BY_16, LL_SCALED_BY_16},
};

ll_product ll_product_of(ll_product_format format, ll_weight_shape shape)
{
    ll_encoding encoding = formats[format].encoding;
    return (ll_product){
        .format = format,
        .weight = {{encoding, 1, shape.outputs * shape.inputs}, shape.outputs, shape.inputs, formats[format].weight},
        .activation = {{encoding, 2, LL_PRODUCT_TOKENS * shape.inputs},
                       LL_PRODUCT_TOKENS,
                       shape.inputs,
                       formats[format].activation},
        .output_bytes = LL_PRODUCT_TOKENS * shape.outputs * (format == LL_PRODUCT_INT8 ? 4 : 2),
    };
}

static uint64_t blocks(uint64_t size, uint64_t each)
{
    return (size + each - 1) / each;
}

/* Where an element's scale is, counted in scales. */
static uint64_t scale_position(const ll_factor *factor, uint64_t row, uint64_t input)
{
    uint64_t group = input / GROUP;
    switch (factor->scaling) {
    case LL_SCALED_BY_128:
        return input / TILE * factor->rows + row;
    case LL_SCALED_BY_TILE:
        return row / TILE * (blocks(blocks(factor->inputs, TILE), 4) * 4) + input / TILE;
    case LL_SCALED_BY_16: /* tiles of 128 rows by 4 groups, in which rows 32 apart are neighbours */
        return (row / TILE * blocks(blocks(factor->inputs, GROUP), 4) + group / 4) * 512 + row % 32 * 16 +
               row % TILE / 32 * 4 + group % 4;
    default:
        return 0;
    }
}

/* Powers of two, which are exact. None is 1, and neighbours mostly differ, so a scale ignored or misplaced shows. */
static int scale_exponent(const ll_factor *factor, uint64_t position)
{
    static const int exponents[] = {-1, 1, 2, 3};
    return factor->scaling == LL_SCALED_WHOLE ? (int)factor->operand.seed
                                              : exponents[ll_operand_code(factor->operand.seed + 2, position) % 4];
}

ll_status ll_factor_scales(ll_span *out, ll_arena *arena, const ll_factor *factor)
{
    *out = (ll_span){"", 0};
    if (factor->scaling == LL_SCALED_NOT)
        return LL_OK;
    /* Up to the end of the last tile, since the padding is read too. */
    uint64_t count =
        blocks(scale_position(factor, blocks(factor->rows, TILE) * TILE - 1, factor->inputs - 1) + 1, 4) * 4;
    size_t each = factor->scaling == LL_SCALED_BY_16 ? 1 : sizeof(float);
    char *scales = ll_arena_alloc(arena, count, each);
    if (!scales)
        return ll_fail_memory();
    for (uint64_t position = 0; position < count; position++) {
        float scale = ldexpf(1, scale_exponent(factor, position));
        if (each == 1)
            scales[position] = (char)((scale_exponent(factor, position) + 7) << 3);
        else
            memcpy(scales + position * each, &scale, each);
    }
    *out = (ll_span){scales, count * each};
    return LL_OK;
}

static double element(const ll_factor *factor, uint64_t row, uint64_t input)
{
    double value = ll_operand_value(&factor->operand, row * factor->inputs + input);
    return factor->scaling == LL_SCALED_NOT ? value
                                            : ldexp(value, scale_exponent(factor, scale_position(factor, row, input)));
}

static double output_at(const ll_product *product, const unsigned char *output, uint64_t position)
{
    if (product->format == LL_PRODUCT_INT8) {
        int32_t whole = 0;
        memcpy(&whole, output + position * sizeof whole, sizeof whole);
        return whole;
    }
    uint32_t bits = (uint32_t)output[2 * position] << 16 | (uint32_t)output[2 * position + 1] << 24;
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static ll_status check_one(const ll_product *product, const unsigned char *output, uint64_t token, uint64_t row)
{
    double expected = 0, squares = 0, found = output_at(product, output, token * product->weight.rows + row);
    for (uint64_t input = 0; input < product->weight.inputs; input++) {
        double term = element(&product->weight, row, input) * element(&product->activation, token, input);
        expected += term;
        squares += term * term;
    }
    /* Rounding to bf16, and the short accumulators of fp8 tensor cores. A wrong product is off by sqrt(squares). */
    double tolerance = product->format == LL_PRODUCT_INT8 ? 0 : (fabs(expected) + sqrt(squares)) / 128;
    if (fabs(found - expected) <= tolerance) /* written so that a NaN fails */
        return LL_OK;
    return ll_fail(LL_EINVALID, "wrong numbers: output %" PRIu64 " of token %" PRIu64 " is %g, not %g", row, token,
                   found, expected);
}

ll_status ll_product_check(const ll_product *product, const unsigned char *output)
{
    uint64_t rows = product->weight.rows, samples = ll_max(FEWEST_SAMPLES, blocks(rows, TILE) + 1);
    for (uint64_t i = 0; i < samples; i++)
        LL_TRY(check_one(product, output, i * 37 % LL_PRODUCT_TOKENS, i * (rows - 1) / (samples - 1)));
    return LL_OK;
}
