/*
 * Readers of 4-bit integers with a scale and a zero for each group: GPTQ, AWQ and compressed-tensors.
 *
 * GPTQ and AWQ store neighbouring outputs side by side, so here neighbouring lanes take neighbouring outputs. A warp is
 * ACROSS lanes wide and DEEP lanes deep. Each lane has a few outputs for a run of inputs, which lie in one group unless
 * the checkpoint's group index says otherwise. A packing says where those codes are.
 */
#ifndef LL_KERNELS_INTEGERS_CUH
#define LL_KERNELS_INTEGERS_CUH

#include "kernels/readers.cuh"

enum {
    ACROSS = 8,
    DEEP = 4,
    RUN_INPUTS = LL_OPERAND_STEP / DEEP,
    WORD_CODES = 8
};

/* 2^23 plus a nibble, made by writing it into that float's lowest bits. Converting an integer is four times slower. */
LL_DEVICE float raised_nibble(unsigned word, int index)
{
    return __uint_as_float(__byte_perm(word >> index % 2 * 4 & 0x0F0F0F0F, 0x4B000000, 0x7440 + index / 2));
}

/* Every packing has its scales in pairs of sixteen bits, and its zeros in one word. */
template <int OUTPUTS> struct StoredGrid {
    unsigned scales[OUTPUTS / 2], zeros;
};

/* Words [K / 8, N], each with eight inputs of one output. */
struct GptqPacking {
    enum {
        OUTPUTS = 4,
        GATE_WARPS = 4
    };
    uint4 words[RUN_INPUTS / WORD_CODES];

    __device__ GptqPacking(const Row &row, unsigned k)
    {
        const size_t step = row.form.outputs * 4;
        const unsigned char *at = row.matrix.parts[LL_PART_CODES] + k / WORD_CODES * step + row.n * 4;
#pragma unroll
        for (int i = 0; i < RUN_INPUTS / WORD_CODES; i++)
            words[i] = load_piece(at + i * step);
    }

    __device__ float raised_code(int output, int input) const
    {
        return raised_nibble(word_of(words[input / WORD_CODES], output), input % WORD_CODES);
    }

    LL_DEVICE StoredGrid<OUTPUTS> grid(const Row &row, unsigned group)
    {
        const size_t first = (size_t)group * row.form.outputs + row.n;
        const unsigned char *zeros = row.matrix.parts[LL_PART_ZEROS];
        const uint2 scales = __ldg(reinterpret_cast<const uint2 *>(row.matrix.parts[LL_PART_SCALES] + first * 2));
        return {{scales.x, scales.y}, zeros ? __ldg(reinterpret_cast<const unsigned short *>(zeros + first / 2)) : 0U};
    }

    LL_DEVICE int zero_place(int output)
    {
        return output;
    }
};

/* Words [K, N / 8], each with one input of eight outputs. */
struct AwqPacking {
    enum {
        OUTPUTS = WORD_CODES,
        GATE_WARPS = 16 /* its tiles are twice as wide, so it has half as many blocks */
    };
    unsigned words[RUN_INPUTS];

    __device__ AwqPacking(const Row &row, unsigned k)
    {
        const unsigned step = row.form.outputs / 2;
        const unsigned char *at = row.matrix.parts[LL_PART_CODES] + (size_t)k * step + row.n / 2;
#pragma unroll
        for (int i = 0; i < RUN_INPUTS; i++)
            words[i] = load_word(at + (size_t)step * i);
    }

    __device__ float raised_code(int output, int input) const
    {
        return raised_nibble(words[input], zero_place(output));
    }

    LL_DEVICE StoredGrid<OUTPUTS> grid(const Row &row, unsigned group)
    {
        const size_t first = (size_t)group * row.form.outputs + row.n;
        const unsigned char *zeros = row.matrix.parts[LL_PART_ZEROS];
        const uint4 scales = __ldg(reinterpret_cast<const uint4 *>(row.matrix.parts[LL_PART_SCALES] + first * 2));
        return {{scales.x, scales.y, scales.z, scales.w},
                zeros ? __ldg(reinterpret_cast<const unsigned *>(zeros + first / 2)) : 0};
    }

    LL_DEVICE int zero_place(int output)
    {
        return General::awq_place(output);
    }
};

/* Words [N, K / 8], as compressed-tensors has them. */
struct RowPacking {
    enum {
        OUTPUTS = 4,
        GATE_WARPS = 4
    };
    uint4 words[OUTPUTS];

    __device__ RowPacking(const Row &row, unsigned k)
    {
        const size_t step = row.form.inputs / 2;
#pragma unroll
        for (int i = 0; i < OUTPUTS; i++)
            words[i] = load_piece(row.matrix.parts[LL_PART_CODES] + (row.n + i) * step + k / 2);
    }

    __device__ float raised_code(int output, int input) const
    {
        return raised_nibble(word_of(words[output], input / WORD_CODES), input % WORD_CODES);
    }

    LL_DEVICE StoredGrid<OUTPUTS> grid(const Row &row, unsigned group)
    {
        const size_t step = row.form.groups;
        const unsigned short *scales =
            reinterpret_cast<const unsigned short *>(row.matrix.parts[LL_PART_SCALES]) + row.n * step + group;
        const unsigned short *zeros = reinterpret_cast<const unsigned short *>(row.matrix.parts[LL_PART_ZEROS]);
        return {{__byte_perm(__ldg(scales), __ldg(scales + step), 0x5410),
                 __byte_perm(__ldg(scales + 2 * step), __ldg(scales + 3 * step), 0x5410)},
                zeros ? __ldg(zeros + (row.n / WORD_CODES * step + group) * 2 + row.n / OUTPUTS % 2) : 0U};
    }

    LL_DEVICE int zero_place(int output)
    {
        return output;
    }
};

/* One lane's sums, one for each of its outputs. `Row` names the first of them. */
template <class Packing, ll_number SCALES> struct Integers {
    enum {
        OUTPUTS = Packing::OUTPUTS,
        TILE = ACROSS * OUTPUTS,
        GATE_WARPS = Packing::GATE_WARPS
    };
    typedef StoredGrid<OUTPUTS> Grid;
    float sums[OUTPUTS] = {};

    LL_DEVICE float scale_of(const Grid &grid, int output)
    {
        const float2 both = Floats<SCALES>::pair(grid.scales[output / 2]);
        return output % 2 ? both.y : both.x;
    }

    LL_DEVICE float raised_zero(const Row &row, const Grid &grid, int output)
    {
        return raised_nibble(grid.zeros, Packing::zero_place(output)) + (float)row.form.zero_offset;
    }

    LL_DEVICE float element_of(const float4 &four, int index)
    {
        return index == 0 ? four.x : index == 1 ? four.y : index == 2 ? four.z : four.w;
    }

    __device__ void add_one_group(const Row &row, const Packing &codes, const Grid &grid, const float4 *operand,
                                  float share)
    {
        float dots[OUTPUTS] = {};
#pragma unroll
        for (int four = 0; four < RUN_INPUTS / 4; four++) {
            const float4 x = operand[four];
#pragma unroll
            for (int i = 0; i < 4; i++)
#pragma unroll
                for (int output = 0; output < OUTPUTS; output++)
                    dots[output] +=
                        (codes.raised_code(output, four * 4 + i) - raised_zero(row, grid, output)) * element_of(x, i);
        }
#pragma unroll
        for (int output = 0; output < OUTPUTS; output++)
            sums[output] += dots[output] * (scale_of(grid, output) * share);
    }

    /* With act-order each input has a group of its own. `groups` holds four of them in each of the lanes across. */
    __device__ void add_mixed_groups(const Row &row, const Packing &codes, const uint4 &groups, const float4 *operand,
                                     float share)
    {
#pragma unroll
        for (int four = 0; four < RUN_INPUTS / 4; four++) {
            const float4 x = operand[four];
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const unsigned group = min(word_of(groups, i), row.form.groups - 1); /* it comes from the file */
                const Grid grid = Packing::grid(row, __shfl_sync(~0U, group, four, ACROSS));
#pragma unroll
                for (int output = 0; output < OUTPUTS; output++)
                    sums[output] += (codes.raised_code(output, four * 4 + i) - raised_zero(row, grid, output)) *
                                    scale_of(grid, output) * (element_of(x, i) * share);
            }
        }
    }

    /* Adds `share` times this warp's part of a tile's results. The tile begins at the projection's row `first`. */
    __device__ void add(const ll_matrix_form &form, const ll_matrix &matrix, unsigned first, const Span &span,
                        float share)
    {
        const unsigned across = threadIdx.x % ACROSS, deep = threadIdx.x / ACROSS % DEEP;
        const Row row = {form, matrix, min(form.first_row + first + across * OUTPUTS, form.outputs - OUTPUTS)};
        const unsigned begin = span.part * LL_OPERAND_STEP, last = (span.inputs - 1) / RUN_INPUTS * RUN_INPUTS;
        const unsigned char *index = matrix.parts[LL_PART_GROUPS], *bias = matrix.parts[LL_PART_BIAS];
#pragma unroll 1
        for (unsigned step = begin; step < span.inputs; step += span.parts * LL_OPERAND_STEP) {
            /* Past the end a lane takes the last run again, and the operand cancels it. */
            const unsigned k = min(step + deep * RUN_INPUTS, last), group = k / form.scale_columns;
            const Packing codes(row, k);
            const Grid grid = Packing::grid(row, group);
            const uint4 groups = index ? __ldg(reinterpret_cast<const uint4 *>(index) + k / 4 + across)
                                       : make_uint4(group, group, group, group);
            const float4 *operand = reinterpret_cast<const float4 *>(span.operand + step + deep * RUN_INPUTS);
            if (step == begin)
                await_operand();
            if (__all_sync(~0U, groups.x == group && groups.y == group && groups.z == group && groups.w == group))
                add_one_group(row, codes, grid, operand, share);
            else
                add_mixed_groups(row, codes, groups, operand, share);
        }
        if (bias && span.part == 0 && deep == 0) {
#pragma unroll
            for (int output = 0; output < OUTPUTS; output++)
                sums[output] += share * float_at(form.bias, bias, row.n + output);
        }
    }

    /* Adds up the lanes in depth, into the warp's row of results. */
    __device__ void store(float (&results)[TILE]) const
    {
#pragma unroll
        for (int output = 0; output < OUTPUTS; output++) {
            float sum = sums[output];
            sum += __shfl_xor_sync(~0U, sum, ACROSS);
            sum += __shfl_xor_sync(~0U, sum, 2 * ACROSS);
            if (threadIdx.x / ACROSS % DEEP == 0)
                results[threadIdx.x % ACROSS * OUTPUTS + output] = sum;
        }
    }
};

#endif
