/* The ledger's own runs, as samples. */
#ifndef LL_RULES_FORECAST_HISTORY_H
#define LL_RULES_FORECAST_HISTORY_H

#include "receipts/record.h"
#include "receipts/run.h"
#include "rules/forecast/table.h"
#include "rules/model/checkpoint.h"
#include "rules/rulebook.h"

/* All borrowed. */
typedef struct {
    const ll_checkpoint *checkpoint;
    const ll_contents *contents;
    const ll_rulebook *rulebook;
    const ll_evidence *evidence; /* for its launches and hosts */
    const ll_records *reports;   /* the trusted run reports, in any order */
    ll_time at;
} ll_forecast_grounds;

/* A log of this checkpoint. */
typedef struct {
    const ll_engine_run *run;
    const ll_device *device; /* NULL if nothing tells it */
    ll_digest record;
} ll_told_run;

typedef LL_LIST(ll_told_run) ll_told_runs;

typedef struct {
    ll_told_runs told; /* the newest first, whether or not the fit can use them */
    ll_samples runs;
    size_t deviceless; /* reports of this checkpoint that are of no use, because nothing tells their device */
} ll_history;

/*
 * A run of this checkpoint gives its cache. A run of another gives what does not depend on the model: the device's
 * total, and the memory outside torch. Measured runs come first, then the newest, and only so many of each.
 */
ll_status ll_history_read(ll_history *out, ll_arena *arena, const ll_table *table, const ll_forecast_grounds *grounds);

#endif
