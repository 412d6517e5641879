/* The search behind `plan`: the smallest topologies of one device that no law refuses, and that are likely to fit. */
#ifndef LL_RULES_FORECAST_PLAN_H
#define LL_RULES_FORECAST_PLAN_H

#include "rules/fold.h"
#include "rules/forecast/forecast.h"

typedef struct {
    const ll_options *options;       /* parallel sizes that they give are kept */
    const ll_forecaster *forecaster; /* it orders the proposals and ends the search, and removes none */
    /* Where measurements could rule a topology out, each is folded as this candidate's. Otherwise NULL. */
    const ll_candidate *candidate;
    ll_grounds grounds;
    bool has_experts;
    uint64_t concurrency; /* requests of the full context */
    uint64_t per_host, most_devices;
    size_t sizes; /* how many different device counts to list, at least */
} ll_plan_goal;

typedef struct {
    ll_split_sizes split;
    uint64_t devices, hosts, per_host;
    bool tp_crosses_hosts; /* every layer then talks over the network, not only the stages' ends */
    ll_assessment assessment;
    uint64_t weights_bytes; /* of the rank that holds most */
    /* What the weights and the wanted caches leave of the budget's low end, before the runtime takes its share. */
    ll_maybe spare_bytes;
    ll_forecast forecast;
} ll_proposal;

typedef struct {
    const ll_device *device;
    /* The one to lead with; then every split of the smallest size, and the best split of each further size. */
    LL_LIST(ll_proposal) proposals;
    /* Where there are none: what stood in the way of the nearest miss. */
    const char *obstacle_code, *obstacle;
    bool binding;  /* false where that law only advises */
    bool measured; /* it was a measured "no", and no law */
} ll_plan;

/* `engine` was opened for surveying. Fails if it has no placement law for the checkpoint. */
ll_status ll_plan_device(ll_plan *out, ll_arena *arena, ll_engine *engine, const ll_device *device,
                         const ll_plan_goal *goal);
/* Greater for a proposal that is likelier to hold the load. */
int ll_proposal_promise(const ll_proposal *proposal);

#endif
