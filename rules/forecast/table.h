/* The shipped figures of rules/forecast/data. */
#ifndef LL_RULES_FORECAST_TABLE_H
#define LL_RULES_FORECAST_TABLE_H

#include "rules/forecast/workload.h"

/* What one stage of one start printed, in GiB. NAN where it printed nothing. */
typedef struct {
    ll_workload work;
    double utilization;
    double total, weights, kv;
    double peak, outside_torch, graphs;
    enum {
        LL_SAMPLE_SHIPPED,
        LL_SAMPLE_REPORTED, /* these two are the ledger's, and their weights are the placement's */
        LL_SAMPLE_MEASURED,
    } origin;
} ll_sample;

typedef LL_LIST(ll_sample) ll_samples;

/* Where in its capacity interval a device's total usually lies, in GiB. */
typedef struct {
    const char *device;
    double total, spread;
} ll_usual_total;

typedef struct {
    const ll_profiles *laws; /* of overhead.laws */
    ll_samples runs;
    LL_LIST(ll_usual_total) totals;
} ll_table;

/* The shipped table, which like the rulebook is parsed once and shared by all threads. */
ll_status ll_table_get(const ll_table **out);
/* One with other runs and totals, in the same two formats. It borrows the catalog's devices. */
ll_status ll_table_parse(ll_table *out, ll_arena *arena, const ll_catalog *catalog, ll_span runs, ll_span totals);
/* A probed device's is its own. */
ll_usual_total ll_table_total(const ll_table *table, const ll_device *device);

#endif
