/*
 * A weight matrix as a checkpoint stores it. Every format is one formula, with the parts that it lacks left out:
 *
 *     W[n, k] = (code[n, k] - zero[n, g]) x scale[n / scale_rows, g] x global,   g = group[k], else k / scale_columns
 */
#ifndef LL_KERNELS_MATRIX_H
#define LL_KERNELS_MATRIX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    LL_NUMBER_BF16,
    LL_NUMBER_F16,
    LL_NUMBER_F32,
    LL_NUMBER_E4M3,
    LL_NUMBER_E8M0,
    LL_NUMBER_I8,
    LL_NUMBER_E2M1, /* these two are two to a byte, the first in the low half */
    LL_NUMBER_U4,
} ll_number;

/* The shapes of the codes, the scales and the zeros, for N outputs, K inputs and G groups. A word is eight nibbles. */
typedef enum {
    LL_ORDER_ROWS,    /* [N, K], [N / scale_rows, G], words [N / 8, G] */
    LL_ORDER_COLUMNS, /* [K, N], and nothing else */
    LL_ORDER_GPTQ,    /* words [K / 8, N], [G, N], words [G, N / 8] */
    LL_ORDER_AWQ,     /* words [K, N / 8], [G, N], words [G, N / 8]; a word holds the outputs 0 2 4 6 1 3 5 7 */
} ll_order;

typedef enum {
    LL_PART_CODES,
    LL_PART_SCALES,
    LL_PART_ZEROS,
    LL_PART_GROUPS, /* an int32 for each input */
    LL_PART_GLOBAL, /* one float */
    LL_PART_BIAS,
} ll_part;

enum {
    LL_PARTS = LL_PART_BIAS + 1
};

/* What the experts of a layer have in common. */
typedef struct {
    ll_order order;
    ll_number codes, scales, bias;
    uint32_t outputs, inputs;           /* as stored */
    uint32_t scale_rows, scale_columns; /* at least 1 */
    uint32_t groups;                    /* G */
    uint32_t first_row, row_step;       /* which stored rows are this projection's, where gate and up are fused */
    uint32_t zero_offset;               /* added to the stored zero, or the zero where none is stored */
    bool global_divides;
} ll_matrix_form;

/* NULL for a part that the format lacks. */
typedef struct {
    const unsigned char *parts[LL_PARTS];
} ll_matrix;

/* An operand for a matrix's first `inputs` inputs, and room for a result of each row that is asked for. */
typedef struct {
    const double *operand;
    uint32_t inputs;
    double *results;
} ll_multiplication;

/*
 * On the CPU, multiplies the projection's rows from `first` up to `end`, at least one, by each operand, and adds the
 * bias. A group index out of range makes a NaN. False if memory ran out.
 */
bool ll_matrix_multiply(const ll_multiplication *all, size_t count, const ll_matrix_form *form, const ll_matrix *matrix,
                        uint32_t first, uint32_t end);

#endif
