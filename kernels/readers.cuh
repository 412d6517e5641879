/*
 * Readers multiply stored rows by an operand. A warp takes sixteen rows: four lanes, a quad, share two of them. Several
 * warps, the parts, share the inputs. Each lane's result is its part of two sums.
 *
 * The operand is zero from `inputs` up to a whole LL_OPERAND_STEP, so a reader may run on to the end of a piece.
 */
#ifndef LL_KERNELS_READERS_CUH
#define LL_KERNELS_READERS_CUH

#include "kernels/mlp.h"
#include "kernels/numbers.cuh"

enum {
    QUAD = 4,
    PIECE_BYTES = 16
};

struct Row {
    const ll_matrix_form &form;
    const ll_matrix &matrix;
    unsigned n; /* as stored */
};

struct Span {
    const float *operand;
    unsigned inputs, part, parts;
};

/* From Hopper on, a kernel starts while the one before it ends, and fetches weights until its operand is ready. */
LL_DEVICE void let_next_kernel_start()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

LL_DEVICE void await_operand()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/*
 * Weights are read once, so they leave the L1 cache to the operand. These are not read-only loads, which the assembler
 * would put off until their use and so have few in flight.
 */
LL_DEVICE uint4 load_piece(const unsigned char *at)
{
    uint4 piece;
    asm volatile("ld.global.L1::no_allocate.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(piece.x), "=r"(piece.y), "=r"(piece.z), "=r"(piece.w)
                 : "l"(at)
                 : "memory");
    return piece;
}

LL_DEVICE unsigned load_word(const unsigned char *at)
{
    unsigned word;
    asm volatile("ld.global.L1::no_allocate.L2::128B.u32 %0, [%1];" : "=r"(word) : "l"(at) : "memory");
    return word;
}

LL_DEVICE unsigned load_scale(const unsigned char *at, unsigned bytes)
{
    unsigned bits;
    if (bytes == 4)
        asm volatile("ld.global.u32 %0, [%1];" : "=r"(bits) : "l"(at) : "memory");
    else if (bytes == 2)
        asm volatile("ld.global.L2::128B.u16 %0, [%1];" : "=r"(bits) : "l"(at) : "memory");
    else
        asm volatile("ld.global.L2::128B.u8 %0, [%1];" : "=r"(bits) : "l"(at) : "memory");
    return bits;
}

LL_DEVICE unsigned word_of(const uint4 &piece, int index)
{
    return index == 0 ? piece.x : index == 1 ? piece.y : index == 2 ? piece.z : piece.w;
}

/* Row-major codes in aligned pieces of sixteen bytes. All loads of a round's steps are in flight before any is used. */
template <class Codec> struct Streamed {
    enum {
        GATE_WARPS = 1
    };

    template <int STEPS> LL_DEVICE float2 sum(const Row &a, const Row &b, const Span &span)
    {
        const unsigned pieces = (span.inputs + Codec::WEIGHTS - 1) / Codec::WEIGHTS, begin = span.part * STEPS * QUAD;
        const size_t row_bytes = a.form.inputs / Codec::WEIGHTS * PIECE_BYTES;
        const unsigned char *const rows[2] = {a.matrix.parts[LL_PART_CODES] + a.n * row_bytes,
                                              b.matrix.parts[LL_PART_CODES] + b.n * row_bytes};
        Codec codec(a, b);
#pragma unroll 1
        for (unsigned first = begin; first < pieces; first += span.parts * STEPS * QUAD) {
            uint4 codes[STEPS][2];
            unsigned scales[STEPS][2];
#pragma unroll
            for (int step = 0; step < STEPS; step++) {
                /* Past the end a lane takes the last piece again, and the operand or the codec cancels it. */
                const unsigned piece = min(first + step * QUAD + threadIdx.x % QUAD, pieces - 1);
#pragma unroll
                for (int row = 0; row < 2; row++) {
                    codes[step][row] = load_piece(rows[row] + piece * PIECE_BYTES);
                    scales[step][row] = codec.scale(row, piece);
                }
            }
            if (first == begin)
                await_operand();
            __syncwarp(); /* no load sinks below this */
#pragma unroll
            for (int step = 0; step < STEPS; step++)
                codec.add(codes[step], scales[step], span.operand, first + step * QUAD, pieces);
        }
        return codec.total();
    }
};

/* Sixteen-bit floats, or E4M3 with a scale that is the same throughout a piece. */
template <ll_number NUMBER> struct Floats {
    enum {
        WEIGHTS = NUMBER == LL_NUMBER_E4M3 ? 16 : 8
    };
    const unsigned char *scales[2];
    ll_number scale_number;
    unsigned scale_bytes, group_shift;
    float sums[2];

    __device__ Floats(const Row &a, const Row &b) : scale_number(a.form.scales), sums{0, 0}
    {
        scale_bytes = scale_number == LL_NUMBER_F32 ? 4 : scale_number == LL_NUMBER_E8M0 ? 1 : 2;
        group_shift = a.form.groups == 1 ? 31 : __ffs(a.form.scale_columns / WEIGHTS) - 1;
        scales[0] = a.matrix.parts[LL_PART_SCALES] + (size_t)(a.n / a.form.scale_rows) * a.form.groups * scale_bytes;
        scales[1] = b.matrix.parts[LL_PART_SCALES] + (size_t)(b.n / a.form.scale_rows) * a.form.groups * scale_bytes;
    }

    __device__ unsigned scale(int row, unsigned piece) const
    {
        return NUMBER == LL_NUMBER_E4M3 ? load_scale(scales[row] + (piece >> group_shift) * scale_bytes, scale_bytes)
                                        : 0;
    }

    __device__ float factor(unsigned bits) const
    {
        if (NUMBER != LL_NUMBER_E4M3)
            return 1;
        return 256 * (scale_number == LL_NUMBER_F16 ? floats_of_halves(bits).x
                                                    : __uint_as_float(bits << (scale_bytes == 4   ? 0
                                                                               : scale_bytes == 2 ? 16
                                                                                                  : 23)));
    }

    LL_DEVICE float2 pair(unsigned word)
    {
        return NUMBER == LL_NUMBER_F16 ? floats_of_halves(word)
                                       : make_float2(__uint_as_float(word << 16), __uint_as_float(word & 0xFFFF0000));
    }

    LL_DEVICE float4 four(const uint4 &piece, int index)
    {
        if (NUMBER == LL_NUMBER_E4M3) {
            float2 even = floats_of_e4m3(word_of(piece, index) << 8), odd = floats_of_e4m3(word_of(piece, index));
            return make_float4(even.x, odd.x, even.y, odd.y);
        }
        float2 low = pair(word_of(piece, 2 * index)), high = pair(word_of(piece, 2 * index + 1));
        return make_float4(low.x, low.y, high.x, high.y);
    }

    __device__ void add(const uint4 loaded[2], const unsigned bits[2], const float *operand, unsigned first,
                        unsigned pieces)
    {
        const unsigned piece = first + threadIdx.x % QUAD;
        float dots[2] = {0, 0};
        if (piece >= pieces)
            return;
#pragma unroll
        for (int i = 0; i < WEIGHTS / 4; i++) {
            const float4 x = reinterpret_cast<const float4 *>(operand)[piece * (WEIGHTS / 4) + i];
#pragma unroll
            for (int row = 0; row < 2; row++) {
                const float4 w = four(loaded[row], i);
                dots[row] = fmaf(w.x, x.x, fmaf(w.y, x.y, fmaf(w.z, x.z, fmaf(w.w, x.w, dots[row]))));
            }
        }
        sums[0] += dots[0] * factor(bits[0]);
        sums[1] += dots[1] * factor(bits[1]);
    }

    __device__ float2 total() const
    {
        return make_float2(sums[0], sums[1]);
    }
};

/*
 * E2M1 has too many weights a byte for the float units to keep up with memory, so the tensor cores multiply it. Their
 * 16x8 result has two columns in each lane of a quad. The operand's matrix is zero but where a lane's own weights meet
 * its own columns, so each lane gets the dot product of just its piece, and scales that in fp32. One column takes the
 * operand rounded to fp16 and the other what the rounding left, which together are as good as a float.
 */
enum {
    REMAINDER_SCALE = 2048
};

/* Writes element k of an operand in the order in which the lanes read it. */
LL_DEVICE void store_split(float *operand, unsigned k, float value)
{
    unsigned step = k / LL_OPERAND_STEP, lane = k / 32 % QUAD, word = k / 8 % 4;
    __half *at = reinterpret_cast<__half *>(operand) + ((step * 4 + word) * 8 + lane * 2) * 8 + k % 4 * 2 + k / 4 % 2;
    at[0] = __float2half_rn(value);
    at[8] = __float2half_rn((value - __half2float(__float2half_rn(value))) * REMAINDER_SCALE);
}

LL_DEVICE void multiply(float (&sums)[4], unsigned a0, unsigned a1, unsigned a2, unsigned a3, unsigned b0, unsigned b1)
{
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, "
        "%3};"
#else
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%8}, {%0, %1, %2, %3};"
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%6, %7}, {%9}, {%0, %1, %2, %3};"
#endif
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
}

/* Eight E2M1 codes as fp16 numbers over 2^14, paired (0, 4) (1, 5) (2, 6) (3, 7). */
LL_DEVICE uint4 halves_of_e2m1(unsigned word)
{
    const unsigned signs = 0x80808080, fields = 0x8E008E00;
    unsigned even, odd;
    /* The first's bits where `signs` has them, else the second's. The compiler would spend two steps on it. */
    asm("lop3.b32 %0, %1, %2, %3, 0xE4;" : "=r"(even) : "r"(word << 4), "r"(word << 1), "r"(signs));
    asm("lop3.b32 %0, %1, %2, %3, 0xE4;" : "=r"(odd) : "r"(word), "r"(word >> 3), "r"(signs));
    return make_uint4(even << 8 & fields, odd << 8 & fields, even & fields, odd & fields);
}

/* NVFP4 has an E4M3 scale for 16 weights, and MXFP4 an E8M0 for 32. */
template <int GROUP> struct Nibbles {
    enum {
        WEIGHTS = 32,
        GROUPS = WEIGHTS / GROUP
    };
    const unsigned char *scales[2];
    float sums[4];

    __device__ Nibbles(const Row &a, const Row &b)
        : scales{a.matrix.parts[LL_PART_SCALES] + (size_t)a.n * a.form.groups,
                 b.matrix.parts[LL_PART_SCALES] + (size_t)b.n * a.form.groups},
          sums{0, 0, 0, 0}
    {
    }

    __device__ unsigned scale(int row, unsigned piece) const
    {
        return load_scale(scales[row] + piece * GROUPS, GROUPS);
    }

    LL_DEVICE float2 factors(unsigned bits)
    {
        return GROUPS == 2 ? floats_of_e4m3(__byte_perm(bits, 0, 0x1404)) : make_float2(__uint_as_float(bits << 23), 0);
    }

    __device__ void add(const uint4 loaded[2], const unsigned bits[2], const float *operand, unsigned first,
                        unsigned pieces)
    {
        const unsigned column = threadIdx.x / QUAD % 8;
        const bool supplies = column / 2 == threadIdx.x % QUAD && first < pieces;
        const uint4 *split = reinterpret_cast<const uint4 *>(operand) + first * 8 + column;
        const float2 upper = factors(bits[0]), lower = factors(bits[1]);
#pragma unroll
        for (int group = 0; group < GROUPS; group++) {
            float dots[4] = {0, 0, 0, 0};
#pragma unroll
            for (int word = group * GROUP / 8; word < (group + 1) * GROUP / 8; word++) {
                const uint4 x = supplies ? split[word * 8] : make_uint4(0, 0, 0, 0);
                const uint4 a = halves_of_e2m1(word_of(loaded[0], word)), b = halves_of_e2m1(word_of(loaded[1], word));
                multiply(dots, a.x, b.x, a.y, b.y, x.x, x.y);
                multiply(dots, a.z, b.z, a.w, b.w, x.z, x.w);
            }
#pragma unroll
            for (int i = 0; i < 4; i++)
                sums[i] += dots[i] * (i < 2 ? group ? upper.y : upper.x : group ? lower.y : lower.x);
        }
    }

    __device__ float2 total() const
    {
        const float unit = 16384.0F * (GROUPS == 2 ? 256 : 1);
        return make_float2((sums[0] + sums[1] / REMAINDER_SCALE) * unit, (sums[2] + sums[3] / REMAINDER_SCALE) * unit);
    }
};

/* Any form at any alignment, in runs of eight inputs. */
struct General {
    enum {
        RUN = 8,
        GATE_WARPS = 4
    };

    LL_DEVICE unsigned awq_place(unsigned n)
    {
        return n / 8 * 8 + n % 2 * 4 + n % 8 / 2;
    }

    /* The scale, and the zero. */
    LL_DEVICE float2 grid_of(const Row &row, unsigned group)
    {
        const ll_matrix_form &form = row.form;
        const unsigned char *scales = row.matrix.parts[LL_PART_SCALES], *zeros = row.matrix.parts[LL_PART_ZEROS];
        const bool by_rows = form.order == LL_ORDER_ROWS;
        if (!scales)
            return make_float2(1, 0);
        const size_t g = min(group, form.groups - 1); /* it may come from the file */
        const size_t scale = by_rows ? (size_t)(row.n / form.scale_rows) * form.groups + g : g * form.outputs + row.n;
        const size_t zero = by_rows ? ((size_t)(row.n / 8) * form.groups + g) * 8 + row.n % 8
                                    : g * form.outputs + (form.order == LL_ORDER_AWQ ? awq_place(row.n) : row.n);
        return make_float2(number_at(form.scales, scales, scale),
                           (float)(form.zero_offset + (zeros ? nibble_at(zeros, zero) : 0)));
    }

    /* A run of 4-bit integers as one word. Their rows are whole runs. */
    LL_DEVICE unsigned word_at(const Row &row, unsigned k)
    {
        const ll_matrix_form &form = row.form;
        const unsigned *words = reinterpret_cast<const unsigned *>(row.matrix.parts[LL_PART_CODES]);
        if (form.order != LL_ORDER_AWQ)
            return __ldg(words + (form.order == LL_ORDER_GPTQ ? (size_t)(k / 8) * form.outputs + row.n
                                                              : (size_t)row.n * (form.inputs / 8) + k / 8));
        unsigned word = 0;
        words += (size_t)k * (form.outputs / 8) + row.n / 8;
#pragma unroll
        for (unsigned i = 0; i < RUN; i++)
            word |= (__ldg(words + i * (form.outputs / 8)) >> awq_place(row.n % 8) * 4 & 15) << i * 4;
        return word;
    }

    LL_DEVICE float run_sum(const Row &row, const float *operand, unsigned k)
    {
        const ll_matrix_form &form = row.form;
        const unsigned *groups = reinterpret_cast<const unsigned *>(row.matrix.parts[LL_PART_GROUPS]);
        const unsigned word = form.codes == LL_NUMBER_U4 ? word_at(row, k) : 0;
        unsigned group = groups ? __ldg(groups + k) : k / form.scale_columns;
        float2 grid = grid_of(row, group);
        bool simple = form.codes == LL_NUMBER_U4 && (groups || form.scale_columns % RUN == 0);
        float sum = 0;
        if (simple && groups) {
#pragma unroll
            for (unsigned i = 1; i < RUN; i++)
                simple &= __ldg(groups + k + i) == group;
        }
        if (simple) {
#pragma unroll
            for (unsigned i = 0; i < RUN; i++)
                sum += (__uint_as_float(0x4B000000 | (word >> i * 4 & 15)) - (8388608 + grid.y)) * operand[k + i];
            return sum * grid.x;
        }
#pragma unroll 1
        for (unsigned at = k; at < min(k + RUN, form.inputs); at++) {
            const unsigned next = groups ? __ldg(groups + at) : at / form.scale_columns;
            if (next != group)
                grid = grid_of(row, group = next);
            const size_t index =
                form.order == LL_ORDER_ROWS ? (size_t)row.n * form.inputs + at : (size_t)at * form.outputs + row.n;
            const float code = form.codes == LL_NUMBER_U4
                                   ? (float)(word >> at % RUN * 4 & 15)
                                   : number_at(form.codes, row.matrix.parts[LL_PART_CODES], index);
            sum += (code - grid.y) * grid.x * operand[at];
        }
        return sum;
    }

    template <int> LL_DEVICE float2 sum(const Row &a, const Row &b, const Span &span)
    {
        float2 sums = {0, 0};
        await_operand();
        for (unsigned k = (span.part * QUAD + threadIdx.x % QUAD) * RUN; k < span.inputs;
             k += span.parts * QUAD * RUN) {
            sums.x += run_sum(a, span.operand, k);
            sums.y += run_sum(b, span.operand, k);
        }
        return sums;
    }
};

#endif
