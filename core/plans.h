/* What `plan` found. */
#ifndef LL_CORE_PLANS_H
#define LL_CORE_PLANS_H

#include "deploy/price_list.h"
#include "rules/forecast/plan.h"
#include "rules/serve.h"
#include "rules/verdict.h"

typedef struct {
    const ll_rulebook *rulebook;
    ll_checkpoint checkpoint;
    ll_contents contents;
    ll_runtime runtime;
    ll_options options;
    ll_plan_goal goal;
    ll_price_list prices; /* empty if none were given */
    ll_warnings warnings;
    LL_LIST(ll_plan) devices; /* in the order of ll_proposal_compare, and those with no proposal last */
} ll_plans;

/* NULL if every topology was refused. */
const ll_proposal *ll_plans_best(const ll_plans *plans);
/* Where there is no plan: the standing of the device that came nearest. */
ll_standing ll_plans_obstacle(const ll_plans *plans);
/* With those of the best proposal, which stand for all: they come from the options and the checkpoint. */
ll_warnings ll_plans_warnings(ll_arena *arena, const ll_plans *plans);
/* A new value, or NULL. */
json_t *ll_plans_json(ll_arena *arena, const ll_plans *plans);

/* As --on takes it. */
const char *ll_proposal_topology(ll_arena *arena, const ll_plan *plan, const ll_proposal *proposal);
ll_joining ll_proposal_joining(ll_arena *arena, const ll_plans *plans, const ll_proposal *proposal);
const char *ll_proposal_command(ll_arena *arena, const ll_plans *plans, const ll_proposal *proposal);
/* These two are NULL on one host: the other hosts' command, and "tp", "pp" or "dp" for the split between hosts. */
const char *ll_proposal_worker_command(ll_arena *arena, const ll_plans *plans, const ll_proposal *proposal);
const char *ll_proposal_crossing(const ll_proposal *proposal);

#endif
