/* The search behind `plan`: which rentable counts of one GPU, split in which way, are likely to hold the load. */
#ifndef LL_RULES_FORECAST_PLAN_H
#define LL_RULES_FORECAST_PLAN_H

#include "rules/fold.h"
#include "rules/forecast/outlook.h"
#include "rules/prices.h"

typedef struct {
    const ll_candidate *candidate; /* but for its topology. Parallel sizes that its options give are kept */
    ll_grounds grounds;
    const ll_contents *contents;
    const ll_forecaster *forecaster; /* it orders the proposals and ends the search, and removes none */
    ll_prices prices;
    uint64_t concurrency; /* requests of the full context */
    uint64_t per_host, most_devices;
    bool topology_given; /* those two are the user's own hardware, so the whole of it is listed too */
    bool widely_rented;
    bool lists_sizes; /* several counts of GPUs are wanted, and not only the best one */
} ll_plan_goal;

typedef struct {
    const ll_device *device;
    bool widely_rented;
    bool emulates_format; /* the GPU has no arithmetic for the weights' format, so the engine converts them */
    ll_split_sizes split;
    uint64_t devices, hosts, per_host;
    bool tp_crosses_hosts; /* every layer then talks over the network, not only the stages' ends */
    ll_assessment assessment;
    uint64_t weights_bytes; /* of the rank that holds most */
    /* What the weights and the wanted caches leave of the budget's low end, before the runtime takes its share. */
    ll_maybe spare_bytes;
    ll_forecast forecast; /* for the wanted requests */
    ll_outlook outlook;   /* as `check` gives it for this command and topology */
    ll_fits holds_load;   /* likely only if that outlook is, with room for the wanted requests */
    bool has_room;        /* more memory would not make it any likelier */
    ll_cost cost;
} ll_proposal;

typedef struct {
    const ll_device *device;
    /* The one to lead with; then the best split of each other size, the smallest first. */
    LL_LIST(ll_proposal) proposals;
    /* Where there are none: what stood in the way of the nearest miss. */
    const char *obstacle_code, *obstacle;
    bool binding;  /* false where that law only advises */
    bool measured; /* it was a measured "no", and no law */
} ll_plan;

/* `engine` was opened for surveying. Fails if it has no placement law for the checkpoint. */
ll_status ll_plan_device(ll_plan *out, ll_arena *arena, ll_engine *engine, const ll_device *device,
                         const ll_plan_goal *goal);
/* Negative if `a` is the better one, and 0 if nothing tells them apart. docs/plan.md has the order. */
int ll_proposal_compare(const ll_proposal *a, const ll_proposal *b);

#endif
