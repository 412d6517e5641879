#include "core/plans.h"

#include "base/text.h"
#include "core/census.h"
#include "core/json/verdict.h"

#include <inttypes.h>

const ll_proposal *ll_plans_best(const ll_plans *plans)
{
    return plans->devices.count && plans->devices.items[0].proposals.count ? plans->devices.items[0].proposals.items
                                                                           : NULL;
}

ll_standing ll_plans_obstacle(const ll_plans *plans)
{
    ll_standing standing = LL_REFUSED_STRUCTURALLY;
    LL_EACH (plan, plans->devices) {
        if (!plan->binding)
            return LL_CALIBRATION_REQUIRED;
        if (plan->measured)
            standing = LL_MEASURED_INCOMPATIBLE;
    }
    return standing;
}

const char *ll_proposal_topology(ll_arena *arena, const ll_plan *plan, const ll_proposal *proposal)
{
    const char *host = plan->device->host;
    const char *hosts = proposal->hosts > 1 || host ? ll_format(arena, "%" PRIu64 "x", proposal->hosts) : "";
    return ll_format(arena, "%s%" PRIu64 "x%s", hosts, proposal->per_host, host ? host : plan->device->name);
}

ll_joining ll_proposal_joining(ll_arena *arena, const ll_plans *plans, const ll_proposal *proposal)
{
    return ll_joining_choose(arena, plans->rulebook, &plans->options, &proposal->split, proposal->per_host,
                             proposal->assessment.release);
}

const char *ll_proposal_command(ll_arena *arena, const ll_plans *plans, const ll_proposal *proposal)
{
    ll_checkpoint served = plans->checkpoint;
    /* The plan is for a checkpoint in another format, which the user has yet to find. */
    if (served.kind == LL_CHECKPOINT_ESTIMATED && served.estimate.as > LL_AS_CONFIG) {
        served.name = ll_format(arena, "YOUR_%s_CHECKPOINT", ll_upper(arena, ll_as_name(served.estimate.as)));
        served.revision = NULL;
    }
    return ll_serve_command(arena, plans->rulebook, &served, &plans->options, &proposal->split,
                            ll_proposal_joining(arena, plans, proposal));
}

const char *ll_proposal_worker_command(ll_arena *arena, const ll_plans *plans, const ll_proposal *proposal)
{
    return ll_serve_worker_command(arena, ll_proposal_command(arena, plans, proposal),
                                   ll_proposal_joining(arena, plans, proposal));
}

const char *ll_proposal_crossing(const ll_proposal *proposal)
{
    return proposal->hosts == 1 ? NULL : proposal->tp_crosses_hosts ? "tp" : proposal->split.pp > 1 ? "pp" : "dp";
}

ll_warnings ll_plans_warnings(ll_arena *arena, const ll_plans *plans)
{
    ll_warnings warnings = {0};
    const ll_proposal *best = ll_plans_best(plans);
    LL_EACH (warning, plans->warnings)
        LL_PUSH(arena, warnings, *warning);
    if (best)
        LL_EACH (warning, best->assessment.warnings)
            LL_PUSH(arena, warnings, *warning);
    return warnings;
}

static json_t *cost_json(const ll_plans *plans, const ll_cost *cost)
{
    return cost->price ? json_pack("{sf so? so so}", "per_hour", cost->per_hour, "currency",
                                   ll_json_text(plans->prices.currency), "rent", ll_json_text(cost->price->name),
                                   "count", ll_json_integer(cost->units))
                       : NULL;
}

static json_t *proposal_json(ll_arena *arena, const ll_plans *plans, const ll_plan *plan, const ll_proposal *proposal)
{
    const ll_assessment *laws = &proposal->assessment;
    return json_pack("{ss ss so so so so so sb so ss? so so? so? so? so? so? so so* so so ss so?}", "topology",
                     ll_proposal_topology(arena, plan, proposal), "device", plan->device->name, "devices",
                     ll_json_integer(proposal->devices), "hosts", ll_json_integer(proposal->hosts), "tp",
                     ll_json_integer(proposal->split.tp), "pp", ll_json_integer(proposal->split.pp), "dp",
                     ll_json_integer(proposal->split.dp), "expert_parallel", proposal->split.expert_parallel,
                     "node_crossings", ll_json_integer(proposal->hosts - 1), "crossed_by",
                     ll_proposal_crossing(proposal), "weights_bytes", ll_json_integer(proposal->weights_bytes),
                     "context_bytes", ll_json_maybe_integer(laws->context_bytes), "spare_bytes",
                     ll_json_maybe_integer(proposal->spare_bytes), "context_ceiling",
                     ll_json_maybe_integer(laws->context_ceiling), "request_ceiling",
                     ll_json_maybe_integer(laws->request_ceiling), "forecast", ll_forecast_json(&proposal->forecast),
                     "command", ll_json_text(ll_proposal_command(arena, plans, proposal)), "on_other_hosts",
                     ll_json_text(ll_proposal_worker_command(arena, plans, proposal)), "dcp",
                     ll_json_integer(proposal->split.dcp), "outlook", ll_outlook_json(&proposal->outlook), "holds_load",
                     ll_fits_name(proposal->holds_load), "cost", cost_json(plans, &proposal->cost));
}

json_t *ll_plans_json(ll_arena *arena, const ll_plans *plans)
{
    const ll_proposal *best = ll_plans_best(plans);
    ll_warnings warnings = ll_plans_warnings(arena, plans);
    json_t *listed = json_array(), *refused = json_array(), *unknown = json_array();
    LL_EACH (name, plans->prices.unknown)
        unknown = ll_json_push(unknown, ll_json_text(*name));
    LL_EACH (plan, plans->devices) {
        LL_EACH (proposal, plan->proposals)
            listed = ll_json_push(listed, proposal_json(arena, plans, plan, proposal));
        if (!plan->proposals.count)
            refused = ll_json_push(refused,
                                   json_pack("{ss sb ss? so}", "device", plan->device->name, "binding", plan->binding,
                                             "code", plan->obstacle_code, "text", ll_json_text(plan->obstacle)));
    }
    return json_pack("{ss ss so ss? ss? so? so so so so so so*}", "schema", "loadline.plan/1", "engine",
                     ll_engines[plans->options.server]->name, "model", ll_json_text(plans->checkpoint.name), "revision",
                     plans->checkpoint.revision, "release", best ? best->assessment.release : NULL, "context",
                     best ? ll_json_maybe_integer(best->assessment.context) : NULL, "concurrency",
                     ll_json_integer(plans->goal.concurrency), "plans", listed, "refused", refused, "warnings",
                     ll_warnings_json(&warnings), "unknown_prices", unknown, "estimate",
                     ll_estimate_json(&plans->checkpoint));
}
