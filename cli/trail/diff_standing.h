/* The forms of `diff` that compare standings: between two times, or two subjects. */
#ifndef LL_CLI_TRAIL_DIFF_STANDING_H
#define LL_CLI_TRAIL_DIFF_STANDING_H

#include "cli/common/call.h"
#include "cli/trail/trail.h"

/* Its rows are paired by name, and those without one by their order. */
typedef struct {
    const char *label;
    ll_time at;
    LL_LIST(ll_trail) trails;
    ll_unjudged_list unjudged;
} ll_diff_side;

/* Whether the call has --since, --until or --versus. */
bool ll_diff_is_of_standings(const ll_call *call);
ll_status ll_diff_standings(ll_call *call);

/* diff_sides.c: judges both sides. They live in the call's arena. */
ll_status ll_diff_times(ll_diff_side *old, ll_diff_side *new, ll_call *call, const ll_glossary *glossary);
ll_status ll_diff_subjects(ll_diff_side *old, ll_diff_side *new, ll_call *call, const ll_glossary *glossary);

#endif
