#include "probes/mint/cublas.h"

#include "base/file.h"

#include <cublasLt.h>

#define CUBLAS_CALLS(X)                     \
    X(cublasLtCreate)                       \
    X(cublasLtDestroy)                      \
    X(cublasLtGetVersion)                   \
    X(cublasLtGetStatusName)                \
    X(cublasLtMatmulDescCreate)             \
    X(cublasLtMatmulDescDestroy)            \
    X(cublasLtMatmulDescSetAttribute)       \
    X(cublasLtMatrixLayoutCreate)           \
    X(cublasLtMatrixLayoutDestroy)          \
    X(cublasLtMatmulPreferenceCreate)       \
    X(cublasLtMatmulPreferenceDestroy)      \
    X(cublasLtMatmulPreferenceSetAttribute) \
    X(cublasLtMatmulAlgoGetHeuristic)       \
    X(cublasLtMatmul)

struct ll_cublas {
    CUBLAS_CALLS(LL_CALL_MEMBER)
    const ll_driver *driver;
    cublasLtHandle_t handle;
    size_t version;
    const char *name;
};

/* What PyTorch gives it on Hopper and later. */
static const uint64_t workspace_bytes = 32 * LL_MIB;

static const struct {
    cudaDataType_t type;
    size_t since; /* the first version that has the format */
} formats[LL_PRODUCT_FORMATS] = {
    [LL_PRODUCT_BF16] = {CUDA_R_16BF, 110000},         [LL_PRODUCT_FP8] = {CUDA_R_8F_E4M3, 120100},
    [LL_PRODUCT_FP8_BLOCK] = {CUDA_R_8F_E4M3, 120900}, [LL_PRODUCT_INT8] = {CUDA_R_8I, 110000},
    [LL_PRODUCT_NVFP4] = {CUDA_R_4F_E2M1, 120800},
};

typedef struct {
    CUdeviceptr elements, scales;
    cublasLtMatrixLayout_t layout;
} matrix;

/* All that one product holds, for one place to release. */
typedef struct {
    const ll_cublas *cublas;
    ll_product product;
    ll_arena *scratch;
    cublasLtMatmulDesc_t description;
    cublasLtMatmulPreference_t preference;
    cublasLtMatmulHeuristicResult_t choice;
    matrix weight, activation, output;
    CUdeviceptr workspace;
    ll_outcome failure; /* what a failure means */
} job;

static ll_status check(const ll_cublas *cublas, cublasStatus_t result, const char *action)
{
    return result == CUBLAS_STATUS_SUCCESS
               ? LL_OK
               : ll_fail(LL_ERROR, "could not %s: %s", action, cublas->cublasLtGetStatusName(result));
}

static void destroy(void *opened)
{
    const ll_cublas *cublas = opened;
    cublas->cublasLtDestroy(cublas->handle);
}

static ll_status bind_from(ll_cublas *cublas, const char *path)
{
#define SYMBOL(name) LL_CALL_SYMBOL(ll_cublas, name)
    static const ll_symbol calls[] = {CUBLAS_CALLS(SYMBOL)};
    return ll_library_bind(cublas, path, calls, LL_COUNT(calls));
}

static ll_status bind_newest(ll_cublas *cublas, ll_arena *arena)
{
    static const char *const names[] = {"libcublasLt.so.13", "libcublasLt.so.12"};
    const char *home = ll_env("CUDA_HOME"), *toolkit = ll_path_join(arena, home ? home : "/usr/local/cuda", "lib64");
    for (size_t i = 0; i < LL_COUNT(names); i++)
        if (bind_from(cublas, names[i]) == LL_OK || bind_from(cublas, ll_path_join(arena, toolkit, names[i])) == LL_OK)
            return LL_OK;
    return ll_fail(LL_ENOTFOUND, "neither %s nor %s could be opened; give --cublaslt PATH", names[0], names[1]);
}

ll_status ll_cublas_open(ll_cublas **out, ll_arena *arena, const ll_lane *lane, const char *path)
{
    ll_cublas *cublas = ll_arena_alloc(arena, 1, sizeof *cublas);
    if (!cublas)
        return ll_fail_memory();
    LL_TRY(path ? bind_from(cublas, path) : bind_newest(cublas, arena));
    cublas->driver = &lane->driver;
    cublas->version = cublas->cublasLtGetVersion();
    cublas->name = ll_format(arena, "cuBLASLt %zu.%zu.%zu", cublas->version / 10000, cublas->version / 100 % 100,
                             cublas->version % 100);
    LL_TRY(check(cublas, cublas->cublasLtCreate(&cublas->handle), ll_format(arena, "start %s", cublas->name)));
    *out = cublas;
    return ll_arena_adopt(arena, cublas, destroy);
}

const char *ll_cublas_name(const ll_cublas *cublas)
{
    return cublas->name;
}

static ll_status allocate(CUdeviceptr *out, const job *work, uint64_t bytes)
{
    return ll_driver_check(work->cublas->driver, work->cublas->driver->cuMemAlloc(out, bytes), "allocate GPU memory");
}

static ll_status upload(const job *work, CUdeviceptr to, const void *from, uint64_t bytes)
{
    return ll_driver_check(work->cublas->driver, work->cublas->driver->cuMemcpyHtoD(to, from, bytes),
                           "copy to the GPU");
}

static ll_status set(const job *work, cublasLtMatmulDescAttributes_t attribute, const void *value, size_t size)
{
    return check(work->cublas, work->cublas->cublasLtMatmulDescSetAttribute(work->description, attribute, value, size),
                 "describe the product");
}

static ll_status describe_scales(job *work, matrix *side, const ll_factor *factor)
{
    static const int32_t modes[] = {[LL_SCALED_BY_128] = CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F,
                                    [LL_SCALED_BY_TILE] = CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F,
                                    [LL_SCALED_BY_16] = CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3};
    bool first = side == &work->weight;
    ll_span scales;
    LL_TRY(ll_factor_scales(&scales, work->scratch, factor));
    if (!scales.size)
        return LL_OK;
    LL_TRY(allocate(&side->scales, work, scales.size));
    LL_TRY(upload(work, side->scales, scales.data, scales.size));
    if (factor->scaling != LL_SCALED_WHOLE)
        LL_TRY(set(work, first ? CUBLASLT_MATMUL_DESC_A_SCALE_MODE : CUBLASLT_MATMUL_DESC_B_SCALE_MODE,
                   &modes[factor->scaling], sizeof *modes));
    return set(work, first ? CUBLASLT_MATMUL_DESC_A_SCALE_POINTER : CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, &side->scales,
               sizeof side->scales);
}

/* cuBLASLt's matrices are column-major, so each of our rows is a column. */
static ll_status lay_out(const job *work, matrix *side, cudaDataType_t type, uint64_t length, uint64_t count)
{
    return check(work->cublas,
                 work->cublas->cublasLtMatrixLayoutCreate(&side->layout, type, length, count, (int64_t)length),
                 "describe a matrix");
}

static ll_status describe(job *work)
{
    const ll_cublas *cublas = work->cublas;
    const ll_factor *weight = &work->product.weight, *activation = &work->product.activation;
    bool whole = work->product.format == LL_PRODUCT_INT8;
    cudaDataType_t type = formats[work->product.format].type;
    int32_t transposed = CUBLAS_OP_T;
    LL_TRY(check(cublas,
                 cublas->cublasLtMatmulDescCreate(&work->description, whole ? CUBLAS_COMPUTE_32I : CUBLAS_COMPUTE_32F,
                                                  whole ? CUDA_R_32I : CUDA_R_32F),
                 "describe the product"));
    LL_TRY(set(work, CUBLASLT_MATMUL_DESC_TRANSA, &transposed, sizeof transposed));
    LL_TRY(describe_scales(work, &work->weight, weight));
    LL_TRY(describe_scales(work, &work->activation, activation));
    LL_TRY(lay_out(work, &work->weight, type, weight->inputs, weight->rows));
    LL_TRY(lay_out(work, &work->activation, type, activation->inputs, activation->rows));
    return lay_out(work, &work->output, whole ? CUDA_R_32I : CUDA_R_16BF, weight->rows, activation->rows);
}

static ll_status choose(job *work)
{
    const ll_cublas *cublas = work->cublas;
    int found = 0;
    LL_TRY(check(cublas, cublas->cublasLtMatmulPreferenceCreate(&work->preference), "set preferences"));
    LL_TRY(
        check(cublas,
              cublas->cublasLtMatmulPreferenceSetAttribute(work->preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                                           &workspace_bytes, sizeof workspace_bytes),
              "set preferences"));
    cublasStatus_t result = cublas->cublasLtMatmulAlgoGetHeuristic(
        cublas->handle, work->description, work->weight.layout, work->activation.layout, work->output.layout,
        work->output.layout, work->preference, 1, &work->choice, &found);
    if (result == CUBLAS_STATUS_SUCCESS && found)
        result = work->choice.state;
    /* A fault in an earlier product sticks to the context, and finding nothing would then be no answer. */
    LL_TRY(ll_driver_check(cublas->driver, cublas->driver->cuCtxSynchronize(), "use the GPU"));
    if (result == CUBLAS_STATUS_NOT_SUPPORTED || result == CUBLAS_STATUS_ARCH_MISMATCH ||
        (result == CUBLAS_STATUS_SUCCESS && found == 0)) {
        work->failure = LL_NO;
        return ll_fail(LL_ERROR, "no algorithm (%s)", cublas->cublasLtGetStatusName(result));
    }
    return check(cublas, result, "look for an algorithm");
}

static ll_status fill(const job *work, matrix *side, const ll_operand *operand)
{
    uint64_t size = ll_operand_bytes(operand);
    LL_TRY(allocate(&side->elements, work, size));
    if (ll_operand_fill_on_gpu(side->elements, operand))
        return LL_OK;
    unsigned char *bytes = ll_arena_alloc(work->scratch, size, 1);
    if (!bytes)
        return ll_fail_memory();
    ll_operand_fill(bytes, operand);
    return upload(work, side->elements, bytes, size);
}

static void *pointer(CUdeviceptr address)
{
    return (void *)address; /* NOLINT(performance-no-int-to-ptr): the driver's addresses are integers */
}

static ll_status multiply(job *work)
{
    static const float real[] = {1, 0};
    static const int32_t whole[] = {1, 0};
    const ll_cublas *cublas = work->cublas;
    const ll_driver *driver = cublas->driver;
    const char *factors = work->product.format == LL_PRODUCT_INT8 ? (const char *)whole : (const char *)real;
    LL_TRY(fill(work, &work->weight, &work->product.weight.operand));
    LL_TRY(fill(work, &work->activation, &work->product.activation.operand));
    LL_TRY(allocate(&work->workspace, work, workspace_bytes));
    LL_TRY(allocate(&work->output.elements, work, work->product.output_bytes));
    /* 0x7f7f is far from any right answer, in either type, so an output that is never written shows. */
    LL_TRY(ll_driver_check(driver, driver->cuMemsetD8(work->output.elements, 0x7f, work->product.output_bytes),
                           "mark the output"));
    LL_TRY(check(cublas,
                 cublas->cublasLtMatmul(cublas->handle, work->description, factors, pointer(work->weight.elements),
                                        work->weight.layout, pointer(work->activation.elements),
                                        work->activation.layout, factors + sizeof *real, pointer(work->output.elements),
                                        work->output.layout, pointer(work->output.elements), work->output.layout,
                                        &work->choice.algo, pointer(work->workspace), workspace_bytes, NULL),
                 "start the product"));
    return ll_driver_check(driver, driver->cuCtxSynchronize(), "finish the product");
}

static ll_status run(job *work)
{
    const ll_driver *driver = work->cublas->driver;
    if (work->cublas->version < formats[work->product.format].since) {
        work->failure = LL_BLIND;
        return ll_fail(LL_ERROR, "%s is older than this format", work->cublas->name);
    }
    LL_TRY(ll_arena_new(&work->scratch));
    LL_TRY(describe(work));
    LL_TRY(choose(work));
    LL_TRY(multiply(work));
    unsigned char *output = ll_arena_alloc(work->scratch, work->product.output_bytes, 1);
    if (!output)
        return ll_fail_memory();
    LL_TRY(ll_driver_check(driver, driver->cuMemcpyDtoH(output, work->output.elements, work->product.output_bytes),
                           "copy from the GPU"));
    work->failure = LL_NO;
    return ll_product_check(&work->product, output);
}

static void release(const job *work)
{
    const ll_cublas *cublas = work->cublas;
    const CUdeviceptr memory[] = {work->weight.elements,   work->weight.scales,   work->activation.elements,
                                  work->activation.scales, work->output.elements, work->workspace};
    const cublasLtMatrixLayout_t layouts[] = {work->weight.layout, work->activation.layout, work->output.layout};
    for (size_t i = 0; i < LL_COUNT(memory); i++)
        if (memory[i])
            cublas->driver->cuMemFree(memory[i]);
    for (size_t i = 0; i < LL_COUNT(layouts); i++)
        if (layouts[i])
            cublas->cublasLtMatrixLayoutDestroy(layouts[i]);
    if (work->preference)
        cublas->cublasLtMatmulPreferenceDestroy(work->preference);
    if (work->description)
        cublas->cublasLtMatmulDescDestroy(work->description);
    ll_arena_free(work->scratch);
}

ll_product_run ll_cublas_run(ll_arena *arena, const ll_cublas *cublas, ll_product_format format, ll_weight_shape shape)
{
    job work = {.cublas = cublas, .product = ll_product_of(format, shape), .failure = LL_NOT_RUN};
    ll_product_run result = {shape, LL_YES, NULL};
    if (run(&work) != LL_OK)
        result = (ll_product_run){shape, work.failure, ll_format(arena, "%s", ll_error())};
    release(&work);
    return result;
}
