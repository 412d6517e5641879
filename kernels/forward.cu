#include "kernels/integers.cuh"
#include "kernels/readers.cuh"
#include "kernels/route.cuh"

enum {
    WARP = 32,
    QUADS = WARP / QUAD,
    STAGE_WARPS = LL_OPERAND_STEP / WARP,
    DOWN_WARPS = 8,
    /* Steps in a round, and threads on a multiprocessor. Tuned on an H100, where a large layer's blocks then all run at
     * once. */
    GATE_STEPS = 4,
    GATE_THREADS = 512,
    DOWN_STEPS = 2,
    DOWN_THREADS = 768,
    /* For the kernels that work by tiles. With more threads they have too few registers. */
    TILE_DOWN_WARPS = 16,
    TILE_THREADS = 512
};

static __host__ __device__ unsigned padded(unsigned count)
{
    return (count + LL_OPERAND_STEP - 1) / LL_OPERAND_STEP * LL_OPERAND_STEP;
}

LL_DEVICE void store_operand(float *operand, unsigned k, float value, bool split)
{
    if (split)
        store_split(operand, k, value);
    else
        operand[k] = value;
}

LL_DEVICE float activate(const ll_mlp &mlp, float gate, float up)
{
    if (mlp.limit > 0) {
        gate = gate > mlp.limit ? mlp.limit : gate;
        up = fabsf(up) > mlp.limit ? copysignf(mlp.limit, up) : up;
    }
    up = mlp.activation == LL_SWIGLU_OAI ? up + 1 : mlp.gated ? up : 1;
    if (mlp.activation == LL_RELU2)
        return (gate < 0 ? 0 : gate * gate) * up;
    if (mlp.activation == LL_GELU)
        return gate * normcdff(gate) * up;
    const float slope = mlp.activation == LL_SILU        ? 1
                        : mlp.activation == LL_GELU_TANH ? 1.5957691216F * (1 + 0.044715F * gate * gate)
                                                         : 1.702F;
    return gate / (1 + expf(-slope * gate)) * up;
}

LL_DEVICE Row row_of(const ll_matrix_form &form, const ll_matrix &matrix, unsigned row)
{
    return {form, matrix, form.first_row + row * form.row_step};
}

/* The global scale, and the bias for the first part alone. */
LL_DEVICE float2 finish_of(const Row &row, unsigned part)
{
    const unsigned char *global = row.matrix.parts[LL_PART_GLOBAL], *bias = row.matrix.parts[LL_PART_BIAS];
    return make_float2(global ? float_at(LL_NUMBER_F32, global, 0) : 1,
                       bias && part == 0 ? float_at(row.form.bias, bias, row.n) : 0);
}

LL_DEVICE float finish(const Row &row, float sum, float2 by)
{
    sum += __shfl_xor_sync(~0U, sum, 1);
    sum += __shfl_xor_sync(~0U, sum, 2);
    return (row.form.global_divides ? sum / by.x : sum * by.x) + by.y;
}

/* One warp's part of two rows' results, in every lane of their quad. */
template <class Reader, int STEPS> LL_DEVICE float2 project(const Row &a, const Row &b, const Span &span)
{
    const float2 by[2] = {finish_of(a, span.part), finish_of(b, span.part)};
    const float2 sums = Reader::template sum<STEPS>(a, b, span);
    return make_float2(finish(a, sums.x, by[0]), finish(b, sums.y, by[1]));
}

/* Adds up the warps in a fixed order, for the block's first QUADS threads. */
template <int WARPS> LL_DEVICE float2 gather(float2 mine)
{
    __shared__ float2 all[WARPS][QUADS];
    float2 total = {0, 0};
    if (threadIdx.x % QUAD == 0)
        all[threadIdx.x / WARP][threadIdx.x % WARP / QUAD] = mine;
    __syncthreads();
    await_operand(); /* no block may end before the kernel ahead has, even one that read nothing */
    for (int warp = 0; warp < WARPS && threadIdx.x < QUADS; warp++) {
        total.x += all[warp][threadIdx.x].x;
        total.y += all[warp][threadIdx.x].y;
    }
    return total;
}

static __global__ void stage_inputs(const __grid_constant__ ll_mlp mlp, const __grid_constant__ ll_batch batch,
                                    bool split)
{
    const size_t token = blockIdx.y;
    const unsigned k = blockIdx.x * STAGE_WARPS * WARP + threadIdx.x;
    await_operand(); /* first, since the next two kernels read the ids before they wait */
    let_next_kernel_start();
    store_operand(batch.staged + token * padded(mlp.hidden), k,
                  k < mlp.hidden ? batch.inputs[token * mlp.hidden + k] : 0, split);
}

/* A block makes eight activations of one slot: each quad has a row of the gate and the same row of up. */
template <class Reader>
static __global__ __launch_bounds__(Reader::GATE_WARPS *WARP, GATE_THREADS / (Reader::GATE_WARPS * WARP)) void gate_up(
    const __grid_constant__ ll_mlp mlp, const __grid_constant__ ll_batch batch, bool split)
{
    const unsigned slot = blockIdx.y, first = blockIdx.x * QUADS, expert = (unsigned)batch.ids[slot];
    const bool valid = expert < mlp.experts;
    float2 sums = {0, 0};
    let_next_kernel_start();
    if (valid && first < batch.width) {
        const ll_matrix gate = mlp.matrices[expert * LL_PROJECTIONS + LL_GATE],
                        up = mlp.matrices[expert * LL_PROJECTIONS + LL_UP];
        const unsigned row = min(first + threadIdx.x % WARP / QUAD, batch.width - 1);
        const Span span = {batch.staged + (size_t)(slot / batch.active) * padded(mlp.hidden), mlp.hidden,
                           threadIdx.x / WARP, Reader::GATE_WARPS};
        sums =
            project<Reader, GATE_STEPS>(row_of(mlp.forms[LL_GATE], gate, row), row_of(mlp.forms[LL_UP], up, row), span);
    }
    sums = gather<Reader::GATE_WARPS>(sums);
    const unsigned row = first + threadIdx.x;
    if (threadIdx.x < QUADS)
        store_operand(batch.activations + (size_t)slot * padded(batch.width), row,
                      valid && row < batch.width ? activate(mlp, sums.x, sums.y) : 0, split);
    if (!valid && row == 0)
        atomicAdd(batch.rejected, 1);
}

/* A block makes sixteen outputs of one token. Its warps share out the slots, so no sum needs an atomic. */
template <class Reader>
static __global__ __launch_bounds__(DOWN_WARPS *WARP, DOWN_THREADS / (DOWN_WARPS * WARP)) void down(
    const __grid_constant__ ll_mlp mlp, const __grid_constant__ ll_batch batch, unsigned parts)
{
    const ll_matrix_form &form = mlp.forms[LL_DOWN];
    const unsigned token = blockIdx.y, first = blockIdx.x * 2 * QUADS, row = first + threadIdx.x % WARP / QUAD;
    float2 sums = {0, 0};
    for (unsigned item = threadIdx.x / WARP; item < batch.active * parts; item += DOWN_WARPS) {
        const unsigned slot = token * batch.active + item / parts, expert = (unsigned)batch.ids[slot];
        if (expert >= mlp.experts)
            continue;
        const float share = batch.shares[slot];
        const ll_matrix matrix = mlp.matrices[expert * LL_PROJECTIONS + LL_DOWN];
        const Span span = {batch.activations + (size_t)slot * padded(batch.width), batch.width, item % parts, parts};
        const float2 part = project<Reader, DOWN_STEPS>(row_of(form, matrix, min(row, mlp.hidden - 1)),
                                                        row_of(form, matrix, min(row + QUADS, mlp.hidden - 1)), span);
        sums.x += share * part.x;
        sums.y += share * part.y;
    }
    sums = gather<DOWN_WARPS>(sums);
    float *outputs = batch.outputs + (size_t)token * mlp.hidden;
    if (threadIdx.x < QUADS && first + threadIdx.x < mlp.hidden)
        outputs[first + threadIdx.x] = sums.x;
    if (threadIdx.x < QUADS && first + QUADS + threadIdx.x < mlp.hidden)
        outputs[first + QUADS + threadIdx.x] = sums.y;
}

/* Adds up some warps' results in a fixed order, for the thread's own row of the tile. */
template <int TILE> LL_DEVICE float total_of(const float (*results)[TILE], int warps)
{
    float total = 0;
    for (int warp = 0; warp < warps; warp++)
        total += results[warp][threadIdx.x];
    return total;
}

/* A block makes a tile of one slot's activations. Half of its warps take the gate, and half take up. */
template <class Reader>
static __global__
__launch_bounds__(Reader::GATE_WARPS *WARP, TILE_THREADS / (Reader::GATE_WARPS * WARP)) void gate_up_by_tiles(
    const __grid_constant__ ll_mlp mlp, const __grid_constant__ ll_batch batch, bool split)
{
    __shared__ float results[Reader::GATE_WARPS][Reader::TILE];
    const unsigned slot = blockIdx.y, first = blockIdx.x * Reader::TILE, expert = (unsigned)batch.ids[slot];
    const unsigned warp = threadIdx.x / WARP, parts = Reader::GATE_WARPS / 2, row = first + threadIdx.x;
    const bool valid = expert < mlp.experts;
    Reader reader;
    let_next_kernel_start();
    if (valid && first < batch.width) {
        const ll_projection projection = warp < parts ? LL_GATE : LL_UP;
        const ll_matrix_form form = mlp.forms[projection];
        const ll_matrix matrix = mlp.matrices[expert * LL_PROJECTIONS + projection];
        const float *operand = batch.staged + (size_t)(slot / batch.active) * padded(mlp.hidden);
        reader.add(form, matrix, first, {operand, mlp.hidden, warp % parts, parts}, 1);
    }
    reader.store(results[warp]);
    __syncthreads();
    await_operand(); /* as in gather */
    if (threadIdx.x < Reader::TILE) {
        const float activation = activate(mlp, total_of(results, parts), total_of(results + parts, parts));
        store_operand(batch.activations + (size_t)slot * padded(batch.width), row,
                      valid && row < batch.width ? activation : 0, split);
    }
    if (!valid && blockIdx.x == 0 && threadIdx.x == 0)
        atomicAdd(batch.rejected, 1);
}

/* A block makes a tile of one token's outputs. */
template <class Reader>
static __global__ __launch_bounds__(TILE_DOWN_WARPS *WARP, TILE_THREADS / (TILE_DOWN_WARPS * WARP)) void down_by_tiles(
    const __grid_constant__ ll_mlp mlp, const __grid_constant__ ll_batch batch, unsigned parts)
{
    __shared__ float results[TILE_DOWN_WARPS][Reader::TILE];
    const unsigned token = blockIdx.y, first = blockIdx.x * Reader::TILE, warp = threadIdx.x / WARP;
    Reader reader;
    for (unsigned item = warp; item < batch.active * parts; item += TILE_DOWN_WARPS) {
        const unsigned slot = token * batch.active + item / parts, expert = (unsigned)batch.ids[slot];
        if (expert >= mlp.experts)
            continue;
        const ll_matrix matrix = mlp.matrices[expert * LL_PROJECTIONS + LL_DOWN];
        const Span span = {batch.activations + (size_t)slot * padded(batch.width), batch.width, item % parts, parts};
        reader.add(mlp.forms[LL_DOWN], matrix, first, span, batch.shares[slot]);
    }
    reader.store(results[warp]);
    __syncthreads();
    await_operand(); /* as in gather */
    if (threadIdx.x < Reader::TILE && first + threadIdx.x < mlp.hidden)
        batch.outputs[(size_t)token * mlp.hidden + first + threadIdx.x] = total_of(results, TILE_DOWN_WARPS);
}

/* A kernel, with the warps of a block and the rows that it makes. */
template <class Last> struct Kernel {
    void (*function)(ll_mlp, ll_batch, Last);
    unsigned warps, rows;
};

struct Kernels {
    Kernel<bool> gate_up;
    Kernel<unsigned> down;
    bool split; /* they read their operand as store_split writes it */
};

template <class Reader> static Kernels kernels_of(bool split)
{
    return {{gate_up<Reader>, Reader::GATE_WARPS, QUADS}, {down<Reader>, DOWN_WARPS, 2 * QUADS}, split};
}

template <class Reader> static Kernels tile_kernels_of()
{
    return {{gate_up_by_tiles<Reader>, Reader::GATE_WARPS, Reader::TILE},
            {down_by_tiles<Reader>, TILE_DOWN_WARPS, Reader::TILE},
            false};
}

template <ll_number SCALES> static Kernels integer_kernels(ll_order order)
{
    return order == LL_ORDER_GPTQ  ? tile_kernels_of<Integers<GptqPacking, SCALES>>()
           : order == LL_ORDER_AWQ ? tile_kernels_of<Integers<AwqPacking, SCALES>>()
                                   : tile_kernels_of<Integers<RowPacking, SCALES>>();
}

static Kernels kernels_for(const ll_matrix_form &form)
{
    const unsigned group = form.scale_columns;
    const bool rows = form.order == LL_ORDER_ROWS;
    const bool nibbles = rows && form.codes == LL_NUMBER_E2M1 && form.inputs % 32 == 0 && form.scale_rows == 1;
    const bool integers = form.codes == LL_NUMBER_U4 && form.inputs % RUN_INPUTS == 0 && group % RUN_INPUTS == 0 &&
                          form.outputs % WORD_CODES == 0 && form.first_row % WORD_CODES == 0 && form.row_step == 1 &&
                          form.scale_rows == 1;
    if (integers && form.scales == LL_NUMBER_F16)
        return integer_kernels<LL_NUMBER_F16>(form.order);
    if (integers && form.scales == LL_NUMBER_BF16)
        return integer_kernels<LL_NUMBER_BF16>(form.order);
    if (nibbles && form.scales == LL_NUMBER_E4M3 && group == 16)
        return kernels_of<Streamed<Nibbles<16>>>(true);
    if (nibbles && form.scales == LL_NUMBER_E8M0 && group == 32)
        return kernels_of<Streamed<Nibbles<32>>>(true);
    if (rows && form.codes == LL_NUMBER_E4M3 && form.inputs % 16 == 0 && form.scales != LL_NUMBER_E4M3 &&
        (form.groups == 1 || (group >= 16 && (group & (group - 1)) == 0)))
        return kernels_of<Streamed<Floats<LL_NUMBER_E4M3>>>(false);
    if (rows && form.codes == LL_NUMBER_BF16 && form.inputs % 8 == 0)
        return kernels_of<Streamed<Floats<LL_NUMBER_BF16>>>(false);
    if (rows && form.codes == LL_NUMBER_F16 && form.inputs % 8 == 0)
        return kernels_of<Streamed<Floats<LL_NUMBER_F16>>>(false);
    return kernels_of<General>(false);
}

/* One kernel must suit both, and a streamed reader goes by the gate's form for both of its rows. */
static Kernels gate_up_kernels(const ll_mlp &mlp)
{
    const ll_matrix_form &gate = mlp.forms[LL_GATE], &up = mlp.forms[LL_UP];
    const bool alike = kernels_for(gate).gate_up.function == kernels_for(up).gate_up.function &&
                       gate.scales == up.scales && gate.scale_rows == up.scale_rows &&
                       gate.scale_columns == up.scale_columns;
    return alike ? kernels_for(gate) : kernels_of<General>(false);
}

static const char *error_of(cudaError_t result)
{
    return result == cudaSuccess ? NULL : cudaGetErrorName(result);
}

/* Only code that was built to await its operand may start early, whatever the GPU can do. */
template <class Last>
static cudaError_t launch(const Kernel<Last> &kernel, unsigned rows, unsigned count, const ll_mlp &mlp,
                          const ll_batch &batch, Last last)
{
    const dim3 grid((rows + kernel.rows - 1) / kernel.rows, count);
    cudaFuncAttributes built;
    cudaLaunchAttribute early = {};
    const cudaError_t result = cudaFuncGetAttributes(&built, kernel.function);
    if (result != cudaSuccess)
        return result;
    early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    early.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config = {grid, kernel.warps * WARP, 0, 0, &early, built.ptxVersion >= 90};
    return cudaLaunchKernelEx(&config, kernel.function, mlp, batch, last);
}

int ll_mlp_cuda_version(void)
{
    return CUDART_VERSION;
}

const char *ll_mlp_load_kernels(const ll_mlp *mlp)
{
    const void *const all[] = {(void *)score_experts, (void *)choose_experts, (void *)stage_inputs,
                               (void *)gate_up_kernels(*mlp).gate_up.function,
                               (void *)kernels_for(mlp->forms[LL_DOWN]).down.function};
    cudaFuncAttributes built;
    cudaError_t result = cudaSuccess;
    for (const void *kernel : all)
        result = result == cudaSuccess ? cudaFuncGetAttributes(&built, kernel) : result;
    return error_of(result);
}

const char *ll_mlp_route(const ll_mlp *mlp, const ll_batch *batch)
{
    score_experts<<<dim3(mlp->experts, batch->tokens), ROUTE_THREADS>>>(mlp->router, *batch);
    choose_experts<<<batch->tokens, ROUTE_THREADS>>>(mlp->router, *batch);
    return error_of(cudaGetLastError());
}

const char *ll_mlp_forward(const ll_mlp *mlp, const ll_batch *batch)
{
    const Kernels first = gate_up_kernels(*mlp), second = kernels_for(mlp->forms[LL_DOWN]);
    const Kernel<bool> stage = {stage_inputs, STAGE_WARPS, LL_OPERAND_STEP};
    const unsigned parts = batch->active < second.down.warps ? second.down.warps / batch->active : 1;
    cudaError_t result = launch(stage, mlp->hidden, batch->tokens, *mlp, *batch, first.split);
    if (result == cudaSuccess)
        result = launch(first.gate_up, padded(batch->width), batch->tokens * batch->active, *mlp, *batch, second.split);
    if (result == cudaSuccess)
        result = launch(second.down, mlp->hidden, batch->tokens, *mlp, *batch, parts);
    return error_of(result);
}
