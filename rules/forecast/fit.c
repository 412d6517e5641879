/* The covariance of the observations is kept as its Cholesky factor, which grows by a row with each. */
#include "rules/forecast/fit.h"

#include <math.h>

/* Most slots of a blend are empty. */
typedef struct {
    size_t count;
    struct {
        uint32_t slot, key;
        double weight;
    } effects[LL_FIT_SLOTS];
    double *row;       /* of the factor */
    double innovation; /* its value less what the earlier ones predict, in spreads */
} observation;

struct ll_fit {
    ll_arena *arena;
    size_t count;
    const observation *seen[LL_FIT_MOST];
};

ll_fit *ll_fit_new(ll_arena *arena)
{
    ll_fit *fit = ll_arena_alloc(arena, 1, sizeof *fit);
    if (fit)
        fit->arena = arena;
    return fit;
}

ll_fit *ll_fit_copy(ll_arena *arena, const ll_fit *fit)
{
    ll_fit *copy = ll_fit_new(arena);
    if (copy) {
        *copy = *fit;
        copy->arena = arena;
    }
    return copy;
}

static double covariance(const observation *seen, const ll_blend *blend)
{
    double sum = 0;
    for (size_t i = 0; i < seen->count; i++)
        if (blend->keys[seen->effects[i].slot] == seen->effects[i].key)
            sum += seen->effects[i].weight * blend->weights[seen->effects[i].slot];
    return sum;
}

/* Fills in the row that the blend would add to the factor, but for its last entry, which is the spread. */
static ll_estimate solve(double *row, const ll_fit *fit, const ll_blend *blend)
{
    double mean = 0, variance = 0;
    for (size_t slot = 0; slot < LL_FIT_SLOTS; slot++)
        variance += blend->weights[slot] * blend->weights[slot];
    for (size_t i = 0; i < fit->count; i++) {
        const observation *seen = fit->seen[i];
        double rest = covariance(seen, blend);
        for (size_t j = 0; j < i; j++)
            rest -= seen->row[j] * row[j];
        row[i] = rest / seen->row[i];
        mean += row[i] * seen->innovation;
        variance -= row[i] * row[i];
    }
    return (ll_estimate){mean, sqrt(fmax(variance, 0) + blend->noise * blend->noise)};
}

ll_estimate ll_fit_predict(const ll_fit *fit, const ll_blend *blend)
{
    double row[LL_FIT_MOST];
    return solve(row, fit, blend);
}

bool ll_fit_observe(ll_fit *fit, const ll_blend *blend, double value)
{
    if (fit->count == LL_FIT_MOST)
        return false;
    observation *seen = ll_arena_alloc(fit->arena, 1, sizeof *seen);
    if (!seen || !(seen->row = ll_arena_alloc(fit->arena, fit->count + 1, sizeof *seen->row)))
        return false;
    ll_estimate before = solve(seen->row, fit, blend);
    seen->row[fit->count] = before.spread;
    seen->innovation = (value - before.mean) / before.spread;
    for (uint32_t slot = 0; slot < LL_FIT_SLOTS; slot++) {
        if (blend->weights[slot] == 0)
            continue;
        seen->effects[seen->count].slot = slot;
        seen->effects[seen->count].key = blend->keys[slot];
        seen->effects[seen->count++].weight = blend->weights[slot];
    }
    fit->seen[fit->count++] = seen;
    return true;
}

uint32_t ll_fit_key_number(uint32_t key, uint64_t number)
{
    return (uint32_t)((((uint64_t)key << 32) + number + 1) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

uint32_t ll_fit_key_text(uint32_t key, const char *text)
{
    for (; text && *text; text++)
        key = ll_fit_key_number(key, (unsigned char)*text);
    return key;
}
