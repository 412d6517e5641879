/* The CPU's matrix products. Each order of storage is read in that order, since a stride costs a cache miss a weight.
 */
#include "kernels/numbers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    WORD_CODES = 8,
    PARTIAL_SUMS = 16, /* enough that no addition waits for the one before */
    CACHE_LINE = 64,
    INPUTS_AHEAD = 16,
    /* A segment's weights and operands fit in the first-level cache, and a block's rows take turns with them there. */
    SEGMENT_INPUTS = 1024,
    BLOCK_ROWS = 16
};

/* The arguments of ll_matrix_multiply. */
typedef struct {
    const ll_matrix_form *form;
    const unsigned char *const *parts;
    const ll_multiplication *all;
    size_t count;
    uint32_t first, end;
} request;

LL_INLINE uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

LL_INLINE uint32_t word_at(const unsigned char *data, uint64_t index)
{
    uint32_t word = 0;
    memcpy(&word, data + index * sizeof word, sizeof word);
    return word;
}

static uint64_t stored_row(const ll_matrix_form *form, uint32_t row)
{
    return form->first_row + (uint64_t)row * form->row_step;
}

/* One past the last group stands for any that is out of range, and its scale is NaN. */
LL_INLINE uint64_t group_of(const request *asked, uint64_t k)
{
    const unsigned char *groups = asked->parts[LL_PART_GROUPS];
    return groups ? least(word_at(groups, k), asked->form->groups) : k / asked->form->scale_columns;
}

LL_INLINE double dot(const float *weights, const double *operand, uint64_t count)
{
    double sums[PARTIAL_SUMS] = {0}, total = 0;
    const uint64_t whole = count - count % PARTIAL_SUMS;
    for (uint64_t k = 0; k < whole; k += PARTIAL_SUMS)
#pragma GCC unroll 1 /* unrolled, it is vectorized across the outer loop instead, with shuffles */
        for (uint64_t i = 0; i < PARTIAL_SUMS; i++)
            sums[i] += weights[k + i] * operand[k + i];
    for (uint64_t k = whole; k < count; k++)
        total += weights[k] * operand[k];
    for (uint64_t i = 0; i < PARTIAL_SUMS / 4; i++)
        total += (sums[i] + sums[i + 4]) + (sums[i + 8] + sums[i + 12]);
    return total;
}

/* Some inputs of a stored row, with a scale and a zero for each group that they lie in. */
typedef struct {
    uint64_t first, count, first_group, groups;
    float *weights, *scales, *zeros;
} segment;

LL_INLINE void scale_runs(const segment *inputs, uint64_t run)
{
    float *weights = inputs->weights;
    const uint64_t whole = inputs->count / run;
    for (uint64_t group = 0; group < whole; group++, weights += run) {
        const float zero = inputs->zeros[group], scale = inputs->scales[group];
#pragma GCC unroll 1
        for (uint64_t i = 0; i < run; i++)
            weights[i] = (weights[i] - zero) * scale;
    }
    for (uint64_t i = 0; i < inputs->count - whole * run; i++)
        weights[i] = (weights[i] - inputs->zeros[whole]) * inputs->scales[whole];
}

LL_INLINE void scale_segment(const segment *inputs, const request *asked, uint64_t n)
{
    const ll_matrix_form *form = asked->form;
    const unsigned char *zeros = asked->parts[LL_PART_ZEROS], *global = asked->parts[LL_PART_GLOBAL];
    const float stored = global ? ll_number_at(LL_NUMBER_F32, global, 0) : 1;
    const float factor = form->global_divides ? 1 / stored : stored;
    const uint64_t groups = inputs->groups, first_zero = n / WORD_CODES * form->groups + inputs->first_group;
    ll_numbers_read(inputs->scales, form->scales, asked->parts[LL_PART_SCALES],
                    n / form->scale_rows * form->groups + inputs->first_group, groups);
    for (uint64_t group = 0; group < groups; group++) {
        inputs->scales[group] *= factor;
        inputs->zeros[group] = (float)form->zero_offset;
    }
    for (uint64_t group = 0; zeros && group < groups; group++)
        inputs->zeros[group] += (float)(int32_t)(word_at(zeros, first_zero + group) >> n % WORD_CODES * 4 & 15);
    inputs->scales[groups] = NAN;
    if (asked->parts[LL_PART_GROUPS])
        for (uint64_t k = 0; k < inputs->count; k++) {
            const uint64_t group = group_of(asked, k);
            inputs->weights[k] = (inputs->weights[k] - inputs->zeros[group]) * inputs->scales[group];
        }
    else if (form->scale_columns == 16) /* a short loop is fast only where the compiler knows its length */
        scale_runs(inputs, 16);
    else if (form->scale_columns == 32)
        scale_runs(inputs, 32);
    else
        scale_runs(inputs, form->scale_columns);
}

LL_WIDE_VECTORS static void add_segment(const segment *inputs, const request *asked, uint32_t first, uint64_t end)
{
    const ll_matrix_form *form = asked->form;
    for (uint32_t row = first; row < end; row++) {
        const uint64_t n = stored_row(form, row);
        ll_numbers_read(inputs->weights, form->codes, asked->parts[LL_PART_CODES], n * form->inputs + inputs->first,
                        inputs->count);
        if (asked->parts[LL_PART_SCALES])
            scale_segment(inputs, asked, n);
        for (const ll_multiplication *one = asked->all; one < asked->all + asked->count; one++)
            if (inputs->first < one->inputs)
                one->results[row - asked->first] += dot(inputs->weights, one->operand + inputs->first,
                                                        least(inputs->count, one->inputs - inputs->first));
    }
}

/* A segment begins at a byte, and at a group unless there is only one. A group index may name any group anywhere. */
static uint64_t segment_length(const request *asked)
{
    const uint64_t unit = asked->form->groups == 1 ? 2 : 2 * (uint64_t)asked->form->scale_columns;
    return asked->parts[LL_PART_GROUPS] ? asked->form->inputs : (SEGMENT_INPUTS + unit - 1) / unit * unit;
}

/* Zeroed, and aligned so that no vector straddles two cache lines. The caller frees it. */
static void *allocate(uint64_t bytes)
{
    const uint64_t whole = (bytes / CACHE_LINE + 1) * CACHE_LINE;
    void *memory = aligned_alloc(CACHE_LINE, whole);
    return memory ? memset(memory, 0, whole) : NULL;
}

static bool multiply_by_rows(const request *asked)
{
    const ll_matrix_form *form = asked->form;
    const uint64_t length = segment_length(asked), groups = (uint64_t)form->groups + 1;
    float *memory = allocate((length + 2 * groups) * sizeof *memory);
    if (!memory)
        return false;
    segment inputs = {.weights = memory, .scales = memory + length, .zeros = memory + length + groups};
    for (uint32_t row = asked->first; row < asked->end; row += BLOCK_ROWS)
        for (inputs.first = 0; inputs.first < form->inputs; inputs.first += length) {
            inputs.count = least(length, form->inputs - inputs.first);
            inputs.first_group = inputs.first / form->scale_columns;
            inputs.groups = (inputs.first + inputs.count - 1) / form->scale_columns + 1 - inputs.first_group;
            add_segment(&inputs, asked, row, least(row + BLOCK_ROWS, asked->end));
        }
    free(memory);
    return true;
}

/* The stored outputs from `first` on, in the order of their codes, for the formats that store them side by side. */
typedef struct {
    uint64_t first, count;
    float *weights;        /* of one input */
    float *scales, *zeros; /* [groups + 1, count] */
    double *sums;          /* [multiplications, count] */
} strip;

LL_INLINE uint64_t place_of(ll_order order, uint64_t output)
{
    static const unsigned awq_places[WORD_CODES] = {0, 4, 1, 5, 2, 6, 3, 7};
    return order == LL_ORDER_AWQ ? output / WORD_CODES * WORD_CODES + awq_places[output % WORD_CODES] : output;
}

LL_INLINE void read_grid(const strip *outputs, const request *asked)
{
    const ll_matrix_form *form = asked->form;
    const uint64_t count = outputs->count;
    for (uint64_t group = 0; group < form->groups; group++) {
        const uint64_t first = group * form->outputs + outputs->first;
        float *scales = outputs->scales + group * count, *zeros = outputs->zeros + group * count;
        ll_numbers_read(outputs->weights, form->scales, asked->parts[LL_PART_SCALES], first, count);
        for (uint64_t i = 0; i < count; i++)
            scales[place_of(form->order, i)] = outputs->weights[i];
        if (asked->parts[LL_PART_ZEROS])
            ll_numbers_read(zeros, LL_NUMBER_U4, asked->parts[LL_PART_ZEROS], first, count);
        for (uint64_t i = 0; i < count; i++)
            zeros[i] += (float)form->zero_offset;
    }
    for (uint64_t i = 0; i < count; i++)
        outputs->scales[form->groups * count + i] = NAN;
}

/* The processor does not foresee the jump from one input's codes to the next one's. */
LL_INLINE void prefetch_input(const strip *outputs, const request *asked, uint64_t k)
{
    const ll_matrix_form *form = asked->form;
    const bool gptq = form->order == LL_ORDER_GPTQ;
    const uint64_t bits = form->order == LL_ORDER_AWQ ? 4 : gptq || form->codes == LL_NUMBER_F32 ? 32 : 16;
    const uint64_t first = (gptq ? k / WORD_CODES : k) * form->outputs + outputs->first;
    if (k < form->inputs && (!gptq || k % WORD_CODES == 0))
        for (uint64_t at = first * bits / 8; at < (first + outputs->count) * bits / 8; at += CACHE_LINE)
            __builtin_prefetch(asked->parts[LL_PART_CODES] + at);
}

LL_INLINE void read_input(const strip *outputs, const request *asked, uint64_t k)
{
    const ll_matrix_form *form = asked->form;
    const unsigned char *codes = asked->parts[LL_PART_CODES];
    const uint64_t count = outputs->count;
    float *restrict weights = outputs->weights;
    if (form->order == LL_ORDER_GPTQ) {
        const uint64_t first = k / WORD_CODES * form->outputs + outputs->first;
        const unsigned shift = k % WORD_CODES * 4;
        for (uint64_t i = 0; i < count; i++)
            weights[i] = (float)(int32_t)(word_at(codes, first + i) >> shift & 15);
    } else {
        ll_numbers_read(weights, form->codes, codes, k * form->outputs + outputs->first, count);
    }
    if (asked->parts[LL_PART_SCALES]) {
        const uint64_t first = group_of(asked, k) * count;
        for (uint64_t i = 0; i < count; i++)
            weights[i] = (weights[i] - outputs->zeros[first + i]) * outputs->scales[first + i];
    }
}

LL_WIDE_VECTORS static void sum_strip(const strip *outputs, const request *asked)
{
    if (asked->parts[LL_PART_SCALES])
        read_grid(outputs, asked);
    for (uint64_t k = 0; k < asked->form->inputs; k++) {
        prefetch_input(outputs, asked, k + INPUTS_AHEAD);
        read_input(outputs, asked, k);
        for (size_t one = 0; one < asked->count; one++) {
            if (k >= asked->all[one].inputs)
                continue;
            const double x = asked->all[one].operand[k];
            double *sums = outputs->sums + one * outputs->count;
            for (uint64_t i = 0; i < outputs->count; i++)
                sums[i] += outputs->weights[i] * x;
        }
    }
}

static bool multiply_by_inputs(const request *asked)
{
    const ll_matrix_form *form = asked->form;
    const uint64_t first = stored_row(form, asked->first) / WORD_CODES * WORD_CODES;
    const uint64_t end = least((stored_row(form, asked->end - 1) / WORD_CODES + 1) * WORD_CODES, form->outputs);
    const uint64_t count = end - first, grid = ((uint64_t)form->groups + 1) * count;
    float *floats = allocate((count + 2 * grid) * sizeof *floats);
    double *sums = allocate(asked->count * count * sizeof *sums);
    const bool allocated = floats && sums;
    if (allocated) {
        sum_strip(&(strip){first, count, floats, floats + count, floats + count + grid, sums}, asked);
        for (uint32_t row = asked->first; row < asked->end; row++) {
            const uint64_t place = place_of(form->order, stored_row(form, row) - first);
            for (size_t one = 0; one < asked->count; one++)
                asked->all[one].results[row - asked->first] += sums[one * count + place];
        }
    }
    free(floats);
    free(sums);
    return allocated;
}

bool ll_matrix_multiply(const ll_multiplication *all, size_t count, const ll_matrix_form *form, const ll_matrix *matrix,
                        uint32_t first, uint32_t end)
{
    const request asked = {form, matrix->parts, all, count, first, end};
    const unsigned char *bias = matrix->parts[LL_PART_BIAS];
    for (size_t one = 0; one < count; one++)
        for (uint32_t row = first; row < end; row++)
            all[one].results[row - first] = bias ? ll_number_at(form->bias, bias, stored_row(form, row)) : 0;
    return form->order == LL_ORDER_ROWS ? multiply_by_rows(&asked) : multiply_by_inputs(&asked);
}
