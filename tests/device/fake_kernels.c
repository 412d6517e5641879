/*
 * Stands in for kernels/forward.cu with the CPU reference, over the memory of fake_nvidia.c.
 *
 *   FAKE_FAULT   unwritten, nan, wrong, misrouted, last-expert, whole-width, uncounted, or launch
 */
#include "base/text.h"
#include "kernels/reference.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_SIDE = 4096
};

static bool faulty(const char *how)
{
    return ll_equal(getenv("FAKE_FAULT"), how);
}

static void widen(double *out, const ll_mlp *mlp, const ll_batch *batch, size_t token)
{
    for (size_t k = 0; k < mlp->hidden; k++)
        out[k] = batch->inputs[token * mlp->hidden + k];
}

int ll_mlp_cuda_version(void)
{
    return 13000;
}

const char *ll_mlp_load_kernels(const ll_mlp *mlp)
{
    return mlp->hidden <= LONGEST_SIDE && mlp->width <= LONGEST_SIDE ? NULL : "too large for the stand-in";
}

const char *ll_mlp_route(const ll_mlp *mlp, const ll_batch *batch)
{
    double input[LONGEST_SIDE], shares[LL_MLP_MOST_EXPERTS], margin = 0;
    for (size_t token = 0; token < batch->tokens; token++) {
        int32_t *ids = batch->ids + token * batch->active;
        widen(input, mlp, batch, token);
        if (!ll_reference_route(ids, shares, &margin, &mlp->router, input, batch->active))
            return "out of memory";
        for (size_t slot = 0; slot < batch->active; slot++)
            batch->shares[token * batch->active + slot] = (float)shares[slot];
        ids[0] = faulty("misrouted") ? ids[1] : ids[0];
    }
    return NULL;
}

const char *ll_mlp_forward(const ll_mlp *mlp, const ll_batch *batch)
{
    double input[LONGEST_SIDE], activations[LONGEST_SIDE];
    for (size_t token = 0; token < batch->tokens; token++) {
        double output[LONGEST_SIDE] = {0};
        widen(input, mlp, batch, token);
        for (size_t slot = token * batch->active; slot < (token + 1) * batch->active; slot++) {
            size_t id = (uint32_t)batch->ids[slot];
            ll_visit visit = {input, activations, output, batch->shares[slot],
                              faulty("whole-width") ? mlp->width : batch->width};
            ll_expert_visits expert = {.mlp = mlp, .visits = &visit, .count = 1};
            *batch->rejected += id >= mlp->experts && !faulty("uncounted");
            if (id >= mlp->experts || (id == mlp->experts - 1 && faulty("last-expert")))
                continue;
            memcpy(expert.matrices, mlp->matrices + id * LL_PROJECTIONS, sizeof expert.matrices);
            if (!ll_reference_gate_up(&expert, 0, visit.width) || !ll_reference_down(&expert, 0, mlp->hidden))
                return "out of memory";
        }
        output[0] *= faulty("nan") ? NAN : 1;
        output[0] += faulty("wrong") ? 0.01 : 0;
        for (size_t k = faulty("unwritten"); k < mlp->hidden; k++)
            batch->outputs[token * mlp->hidden + k] = (float)output[k];
    }
    return faulty("launch") ? "cudaErrorLaunchFailure" : NULL;
}
