/*
 * Wraps the layer's kernels for compute-sanitizer. The program keeps its tensors side by side and its scratch in whole
 * granules, where a stray access would go unseen. Here each buffer is moved to an allocation of exactly its size.
 */
#include "kernels/mlp.h"

#include <cuda_runtime_api.h>
#include <stdlib.h>

typedef const char *kernel(const ll_mlp *mlp, const ll_batch *batch);
kernel __real_ll_mlp_route, __real_ll_mlp_forward, __wrap_ll_mlp_route, __wrap_ll_mlp_forward;

static struct {
    void *exact, *home;
    size_t bytes;
} moved[LL_MLP_MOST_EXPERTS * LL_PROJECTIONS * LL_PARTS + 16];
static size_t count;

/* With no home it is scratch, and stays uninitialized. */
static void *move(const void *home, size_t bytes)
{
    void *exact = NULL;
    if (cudaMalloc(&exact, bytes) != cudaSuccess ||
        (home && cudaMemcpy(exact, home, bytes, cudaMemcpyDefault) != cudaSuccess))
        abort();
    moved[count].exact = exact;
    moved[count].home = (void *)home;
    moved[count++].bytes = bytes;
    return exact;
}

static const char *move_back(const char *error)
{
    while (count) {
        count--;
        if (moved[count].home)
            cudaMemcpy(moved[count].home, moved[count].exact, moved[count].bytes, cudaMemcpyDefault);
        cudaFree(moved[count].exact);
    }
    return error;
}

static size_t bytes_of(ll_number number, size_t elements)
{
    static const size_t bits[] = {
        [LL_NUMBER_BF16] = 16, [LL_NUMBER_F16] = 16, [LL_NUMBER_F32] = 32, [LL_NUMBER_E4M3] = 8,
        [LL_NUMBER_E8M0] = 8,  [LL_NUMBER_I8] = 8,   [LL_NUMBER_E2M1] = 4, [LL_NUMBER_U4] = 4};
    return elements * bits[number] / 8;
}

static void move_matrix(ll_matrix *matrix, const ll_matrix_form *form)
{
    const size_t n = form->outputs, k = form->inputs;
    const size_t bytes[LL_PARTS] = {
        [LL_PART_CODES] = bytes_of(form->codes, n * k),
        [LL_PART_SCALES] = bytes_of(form->scales, (n + form->scale_rows - 1) / form->scale_rows * form->groups),
        [LL_PART_ZEROS] = (n + 7) / 8 * form->groups * 4,
        [LL_PART_GROUPS] = k * 4,
        [LL_PART_GLOBAL] = 4,
        [LL_PART_BIAS] = bytes_of(form->bias, n),
    };
    for (size_t part = 0; part < LL_PARTS; part++)
        if (matrix->parts[part])
            matrix->parts[part] = move(matrix->parts[part], bytes[part]);
}

static ll_batch move_batch(const ll_mlp *mlp, ll_batch batch)
{
    const size_t token = sizeof(float) * batch.tokens, slot = token * batch.active, step = LL_OPERAND_STEP;
    batch.inputs = move(batch.inputs, token * mlp->hidden);
    batch.logits = move(NULL, token * mlp->experts);
    batch.ids = move(batch.ids, slot);
    batch.shares = move(batch.shares, slot);
    batch.staged = move(NULL, token * ((mlp->hidden + step - 1) / step * step));
    batch.activations = move(NULL, slot * ((batch.width + step - 1) / step * step));
    batch.outputs = move(batch.outputs, token * mlp->hidden);
    batch.rejected = move(batch.rejected, sizeof *batch.rejected);
    return batch;
}

const char *__wrap_ll_mlp_route(const ll_mlp *mlp, const ll_batch *batch)
{
    ll_mlp exact = *mlp;
    ll_batch own = move_batch(mlp, *batch);
    move_matrix(&exact.router.matrix, &exact.router.form);
    if (exact.router.correction)
        exact.router.correction = move(exact.router.correction, bytes_of(exact.router.correction_number, mlp->experts));
    return move_back(__real_ll_mlp_route(&exact, &own));
}

const char *__wrap_ll_mlp_forward(const ll_mlp *mlp, const ll_batch *batch)
{
    static ll_matrix table[LL_MLP_MOST_EXPERTS * LL_PROJECTIONS];
    const size_t matrices = (size_t)mlp->experts * LL_PROJECTIONS;
    ll_mlp exact = *mlp;
    ll_batch own = move_batch(mlp, *batch);
    cudaMemcpy(table, mlp->matrices, matrices * sizeof *table, cudaMemcpyDefault);
    for (size_t i = 0; i < matrices; i++)
        move_matrix(&table[i], &mlp->forms[i % LL_PROJECTIONS]);
    exact.matrices = move(table, matrices * sizeof *table);
    return move_back(__real_ll_mlp_forward(&exact, &own));
}
