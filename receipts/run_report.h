/* The run report record: one engine start in a log that someone handed in. No question is answered from it. */
#ifndef LL_RECEIPTS_RUN_REPORT_H
#define LL_RECEIPTS_RUN_REPORT_H

#include "receipts/record.h"
#include "receipts/run.h"

typedef struct {
    ll_engine_run run;
    ll_digest log; /* a carrier */
    /* What the user said of it, in the words that `check` takes; each may be NULL. */
    const char *model, *topology, *runtime;
    ll_digest layout; /* of that model, where it was named and could be read */
} ll_run_report;

ll_draft ll_run_report_draft(const ll_run_report *report);
ll_status ll_run_report_decode(ll_run_report *out, ll_arena *arena, const json_t *predicate);

#endif
