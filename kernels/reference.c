#include "kernels/reference.h"

#include "kernels/numbers.h"

#include <math.h>
#include <stdlib.h>

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

static double activation(const ll_mlp *mlp, double gate, double up)
{
    if (mlp->limit > 0) { /* not fmin, which would drop a NaN */
        gate = gate > mlp->limit ? mlp->limit : gate;
        up = fabs(up) > mlp->limit ? copysign(mlp->limit, up) : up;
    }
    up = mlp->gated ? up : 1;
    switch (mlp->activation) {
    case LL_SILU:
        return gate * sigmoid(gate) * up;
    case LL_GELU:
        return gate * (1 + erf(gate / sqrt(2))) / 2 * up;
    case LL_GELU_TANH:
        return gate * (1 + tanh(sqrt(2 / M_PI) * (gate + 0.044715 * gate * gate * gate))) / 2 * up;
    case LL_RELU2:
        return (gate < 0 ? 0 : gate * gate) * up;
    case LL_SWIGLU_OAI:
        return gate * sigmoid(1.702 * gate) * (up + 1);
    }
    return NAN;
}

/* A projection's rows for each visit, as [visits, rows]. The caller frees them. NULL if memory ran out. */
static double *project(const ll_expert_visits *expert, ll_projection projection, uint32_t first, uint32_t end)
{
    const ll_mlp *mlp = expert->mlp;
    const size_t rows = end - first;
    ll_multiplication *all = calloc(expert->count, sizeof *all);
    double *results = calloc(expert->count * rows, sizeof *results);
    bool done = all && results;
    for (size_t i = 0; done && i < expert->count; i++) {
        const ll_visit *visit = &expert->visits[i];
        all[i] = projection == LL_DOWN ? (ll_multiplication){visit->activations, visit->width, results + i * rows}
                                       : (ll_multiplication){visit->input, mlp->hidden, results + i * rows};
    }
    done = done &&
           ll_matrix_multiply(all, expert->count, &mlp->forms[projection], &expert->matrices[projection], first, end);
    free(all);
    if (done)
        return results;
    free(results);
    return NULL;
}

bool ll_reference_gate_up(const ll_expert_visits *expert, uint32_t first, uint32_t end)
{
    double *gate = project(expert, LL_GATE, first, end), *up = project(expert, LL_UP, first, end);
    const bool done = gate && up;
    for (size_t i = 0, at = 0; done && i < expert->count; i++)
        for (uint32_t row = first; row < end; row++, at++)
            if (row < expert->visits[i].width)
                expert->visits[i].activations[row] = activation(expert->mlp, gate[at], up[at]);
    free(gate);
    free(up);
    return done;
}

bool ll_reference_down(const ll_expert_visits *expert, uint32_t first, uint32_t end)
{
    double *down = project(expert, LL_DOWN, first, end);
    if (!down)
        return false;
    for (size_t i = 0, at = 0; i < expert->count; i++)
        for (uint32_t row = first; row < end; row++, at++)
            expert->visits[i].output[row] += expert->visits[i].share * down[at];
    free(down);
    return true;
}

typedef struct {
    double key;
    uint32_t index;
} candidate;

static int best_first(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    return a->key > b->key ? -1 : a->key < b->key ? 1 : (a->index > b->index) - (a->index < b->index);
}

/* Sorts, and narrows the margin to the gap after the first `kept`. */
static void rank(double *margin, candidate *all, uint32_t count, uint32_t kept)
{
    qsort(all, count, sizeof *all, best_first);
    if (kept < count && isfinite(all[kept].key))
        *margin = fmin(*margin, (all[kept - 1].key - all[kept].key) / (fabs(all[kept - 1].key) + 1e-30));
}

static void drop_groups(double *margin, candidate *experts, const ll_router *router)
{
    candidate groups[LL_MLP_MOST_EXPERTS];
    uint32_t size = router->form.outputs / router->groups;
    for (uint32_t group = 0; group < router->groups; group++) {
        candidate *members = experts + (size_t)group * size;
        qsort(members, size, sizeof *members, best_first);
        groups[group] = (candidate){members[0].key + (router->correction && size > 1 ? members[1].key : 0), group};
    }
    rank(margin, groups, router->groups, router->groups_kept);
    for (uint32_t place = router->groups_kept; place < router->groups; place++)
        for (uint32_t member = 0; member < size; member++)
            experts[groups[place].index * size + member].key = -INFINITY;
}

static bool score(double *scores, const ll_router *router, const double *input)
{
    uint32_t experts = router->form.outputs;
    double largest = -INFINITY, total = 0;
    if (!ll_matrix_multiply(&(ll_multiplication){input, router->form.inputs, scores}, 1, &router->form, &router->matrix,
                            0, experts))
        return false;
    for (uint32_t e = 0; e < experts; e++)
        largest = fmax(largest, scores[e]);
    for (uint32_t e = 0; e < experts; e++)
        total += exp(scores[e] - largest);
    for (uint32_t e = 0; e < experts; e++)
        scores[e] = router->scoring == LL_SOFTMAX   ? exp(scores[e] - largest) / total
                    : router->scoring == LL_SIGMOID ? sigmoid(scores[e])
                                                    : sqrt(scores[e] > 40 ? scores[e] : log1p(exp(scores[e])));
    return true;
}

bool ll_reference_route(int32_t *ids, double *shares, double *margin, const ll_router *router, const double *input,
                        uint32_t active)
{
    double scores[LL_MLP_MOST_EXPERTS] = {0}, total = 0;
    candidate experts[LL_MLP_MOST_EXPERTS] = {0};
    bool finite = true;
    if (!score(scores, router, input))
        return false;
    for (uint32_t e = 0; e < router->form.outputs; e++) {
        double key =
            scores[e] + (router->correction ? ll_number_at(router->correction_number, router->correction, e) : 0);
        finite &= isfinite(key) != 0;
        experts[e] = (candidate){isfinite(key) ? key : 0, e};
    }
    *margin = INFINITY;
    if (router->groups_kept < router->groups)
        drop_groups(margin, experts, router);
    rank(margin, experts, router->form.outputs, active);
    for (uint32_t slot = 0; slot < active; slot++)
        total += scores[experts[slot].index];
    for (uint32_t slot = 0; slot < active; slot++) {
        ids[slot] = (int32_t)experts[slot].index;
        shares[slot] = scores[experts[slot].index] / (router->renormalizes ? total + 1e-20 : 1) * router->factor;
    }
    *margin = finite ? *margin : NAN;
    return true;
}
