/*
 * Bayesian linear regression over named effects. A figure's departure from the mechanism is a sum of effects, each
 * a standard normal times a weight. Figures share an effect where they have the same key in the same slot, so a key
 * that no observation has keeps its whole prior spread: that is how an interval widens.
 */
#ifndef LL_RULES_FORECAST_FIT_H
#define LL_RULES_FORECAST_FIT_H

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    LL_FIT_SLOTS = 36,
    LL_FIT_MOST = 192, /* observations */
};

typedef struct {
    uint32_t keys[LL_FIT_SLOTS];
    double weights[LL_FIT_SLOTS];
    double noise; /* the spread of what it shares with nothing */
} ll_blend;

typedef struct {
    double mean, spread;
} ll_estimate;

typedef struct ll_fit ll_fit;

/* With no observations. NULL if memory ran out. */
ll_fit *ll_fit_new(ll_arena *arena);
/* One that goes on from `fit`, whose observations it borrows and leaves as they are. NULL if memory ran out. */
ll_fit *ll_fit_copy(ll_arena *arena, const ll_fit *fit);
/* False where the fit is full. The blend's noise is above 0. */
bool ll_fit_observe(ll_fit *fit, const ll_blend *blend, double value);
ll_estimate ll_fit_predict(const ll_fit *fit, const ll_blend *blend);

/* Extends a key by a name, which may be NULL, or by a number. */
uint32_t ll_fit_key_text(uint32_t key, const char *text);
uint32_t ll_fit_key_number(uint32_t key, uint64_t number);

#endif
