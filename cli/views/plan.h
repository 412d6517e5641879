/* Plans, in text and in JSON. */
#ifndef LL_CLI_VIEWS_PLAN_H
#define LL_CLI_VIEWS_PLAN_H

#include "rules/forecast/plan.h"
#include "rules/verdict.h"

typedef struct {
    const ll_rulebook *rulebook;
    ll_checkpoint checkpoint;
    ll_contents contents;
    ll_runtime runtime;
    ll_options options;
    ll_plan_goal goal;
    ll_warnings warnings;
    LL_LIST(ll_plan) devices; /* the likeliest first, then the fewest devices, and those with no proposal last */
} ll_plans;

/* NULL if every topology was refused. */
const ll_proposal *ll_plans_best(const ll_plans *plans);
/* Where there is no plan: the standing of the device that came nearest. */
ll_standing ll_plans_obstacle(const ll_plans *plans);
void ll_plans_print(ll_buffer *out, const ll_plans *plans);
/* A new value, or NULL. */
json_t *ll_plans_json(ll_arena *arena, const ll_plans *plans);

#endif
