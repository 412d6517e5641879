/* What runs have shown about the mechanism's errors, and the cache that follows for a workload. */
#ifndef LL_RULES_FORECAST_LEARNER_H
#define LL_RULES_FORECAST_LEARNER_H

#include "rules/forecast/fit.h"
#include "rules/forecast/overhead.h"
#include "rules/forecast/table.h"

/* A deployment whose runs lie far from all that the others say. */
typedef struct {
    uint32_t subject;
    double size;
} ll_surprise;

typedef struct {
    ll_arena *arena;
    const ll_table *table;
    ll_fit *fit;
    LL_LIST(const ll_sample *) taken;
    LL_LIST(const ll_sample *) left_out; /* as too far from the rest to believe */
    LL_LIST(ll_surprise) surprises;
} ll_learner;

/* GiB of cache. Each may be below 0. */
typedef struct {
    double low, mid, high;
} ll_room;

/* It knows only the mechanism until it is taught. It borrows the table. */
ll_status ll_learner_open(ll_learner *out, ll_arena *arena, const ll_table *table);
/* One that has been taught the shipped runs. They are fitted once for the process. */
ll_status ll_learner_open_taught(ll_learner *out, ll_arena *arena);
/* It borrows the samples. Those that come first are what later ones are checked against. */
void ll_learner_teach(ll_learner *learner, const ll_samples *samples);
/* `weights` is in GiB, and `weights_error` a share of them. */
ll_room ll_learner_room(const ll_learner *learner, const ll_workload *work, double utilization, double weights,
                        double weights_error);
/* The factor on the mechanism's figure that all runs share, for the old or the new model runner. */
ll_estimate ll_learner_factor(const ll_learner *learner, ll_use use, bool new_runner);

#endif
