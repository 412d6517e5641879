#include "cli/views/plan.h"

#include "base/text.h"
#include "cli/common/print.h"
#include "cli/views/cause.h"
#include "cli/views/forecast.h"
#include "rules/serve.h"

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

/* As --on takes it. */
static const char *topology_of(ll_arena *arena, const ll_plan *plan, const ll_proposal *proposal)
{
    const char *host = plan->device->host;
    const char *hosts = proposal->hosts > 1 || host ? ll_format(arena, "%" PRIu64 "x", proposal->hosts) : "";
    return ll_format(arena, "%s%" PRIu64 "x%s", hosts, proposal->per_host, host ? host : plan->device->name);
}

static ll_joining joining_of(ll_arena *arena, const ll_plans *plans, const ll_proposal *proposal)
{
    return ll_joining_choose(arena, plans->rulebook->profiles, &plans->options, &proposal->split, proposal->per_host,
                             proposal->assessment.release);
}

static const char *command_of(ll_arena *arena, const ll_plans *plans, const ll_proposal *proposal)
{
    return ll_serve_command(arena, plans->rulebook->profiles, &plans->checkpoint, &plans->options, &proposal->split,
                            joining_of(arena, plans, proposal));
}

/* NULL on one host. */
static const char *worker_command_of(ll_arena *arena, const ll_plans *plans, const ll_proposal *proposal)
{
    return ll_serve_worker_command(arena, command_of(arena, plans, proposal), joining_of(arena, plans, proposal));
}

static const char *crossing_of(const ll_proposal *proposal)
{
    return proposal->hosts == 1 ? NULL : proposal->tp_crosses_hosts ? "tp" : proposal->split.pp > 1 ? "pp" : "dp";
}

/* Those of the best proposal stand for all: they come from the options and the checkpoint. */
static ll_warnings warnings_of(ll_arena *arena, const ll_plans *plans)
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

static json_t *proposal_json(ll_arena *arena, const ll_plans *plans, const ll_plan *plan, const ll_proposal *proposal)
{
    const ll_assessment *laws = &proposal->assessment;
    return json_pack(
        "{ss ss so so so so so sb so ss? so so? so? so? so? so? so so*}", "topology",
        topology_of(arena, plan, proposal), "device", plan->device->name, "devices", ll_json_integer(proposal->devices),
        "hosts", ll_json_integer(proposal->hosts), "tp", ll_json_integer(proposal->split.tp), "pp",
        ll_json_integer(proposal->split.pp), "dp", ll_json_integer(proposal->split.dp), "expert_parallel",
        proposal->split.expert_parallel, "node_crossings", ll_json_integer(proposal->hosts - 1), "crossed_by",
        crossing_of(proposal), "weights_bytes", ll_json_integer(proposal->weights_bytes), "context_bytes",
        ll_json_maybe_integer(laws->context_bytes), "spare_bytes", ll_json_maybe_integer(proposal->spare_bytes),
        "context_ceiling", ll_json_maybe_integer(laws->context_ceiling), "request_ceiling",
        ll_json_maybe_integer(laws->request_ceiling), "forecast", ll_forecast_json(&proposal->forecast), "command",
        ll_json_text(command_of(arena, plans, proposal)), "on_other_hosts",
        ll_json_text(worker_command_of(arena, plans, proposal)));
}

json_t *ll_plans_json(ll_arena *arena, const ll_plans *plans)
{
    const ll_proposal *best = ll_plans_best(plans);
    ll_warnings warnings = warnings_of(arena, plans);
    json_t *listed = json_array(), *refused = json_array();
    LL_EACH (plan, plans->devices) {
        LL_EACH (proposal, plan->proposals)
            listed = ll_json_push(listed, proposal_json(arena, plans, plan, proposal));
        if (!plan->proposals.count)
            refused = ll_json_push(refused,
                                   json_pack("{ss sb ss? so}", "device", plan->device->name, "binding", plan->binding,
                                             "code", plan->obstacle_code, "text", ll_json_text(plan->obstacle)));
    }
    return json_pack("{ss so ss? ss? so? so so so so}", "schema", "loadline.plan/1", "model",
                     ll_json_text(plans->checkpoint.name), "revision", plans->checkpoint.revision, "release",
                     best ? best->assessment.release : NULL, "context",
                     best ? ll_json_maybe_integer(best->assessment.context) : NULL, "concurrency",
                     ll_json_integer(plans->goal.concurrency), "plans", listed, "refused", refused, "warnings",
                     ll_warnings_json(&warnings));
}

static const char *count_or_dash(ll_arena *arena, ll_maybe count)
{
    return count.known ? ll_count_text(arena, count.value) : "-";
}

static void print_proposal(ll_buffer *out, const ll_plan *plan, const ll_proposal *proposal)
{
    ll_arena *arena = out->arena;
    const char *crossing = crossing_of(proposal), *flags = ll_split_flags(arena, &proposal->split);
    const ll_forecast *forecast = &proposal->forecast;
    ll_buffer_printf(
        out, "  %-18s %10s %17s  %-8s %15s  %-14s%s\n", topology_of(arena, plan, proposal),
        ll_size_text(arena, proposal->weights_bytes), forecast->made ? ll_forecast_size_text(arena, forecast) : "-",
        forecast->made ? ll_fits_name(forecast->fits) : "-", count_or_dash(arena, proposal->assessment.context_ceiling),
        crossing ? ll_format(arena, "%" PRIu64 ", by %s", proposal->hosts - 1, crossing) : "0", *flags ? flags : " -");
}

static const char *why_first(const ll_proposal *proposal)
{
    static const char *const reasons[] = {[LL_FITS_UNLIKELY] = ", though it is unlikely to fit",
                                          [LL_FITS_UNSURE] = ", though none is known to be likely",
                                          [LL_FITS_LIKELY] = ", the smallest that is likely to fit"};
    return proposal->forecast.made ? reasons[proposal->forecast.fits] : "";
}

/* Devices that fail for one code share a line. */
static void print_refused(ll_buffer *out, const ll_plans *plans)
{
    ll_strings seen = {0};
    LL_EACH (first, plans->devices) {
        if (first->proposals.count || ll_strings_have(&seen, first->obstacle_code))
            continue;
        ll_strings names = {0};
        const ll_plan *largest = first;
        LL_EACH (plan, plans->devices) {
            if (!plan->proposals.count && ll_equal(plan->obstacle_code, first->obstacle_code)) {
                LL_PUSH(out->arena, names, plan->device->name);
                largest = plan;
            }
        }
        ll_print_item(out, seen.count ? "" : "left out", LL_VERDICT_COLUMN,
                      ll_format(out->arena, "%s: %s. %s%s%s", ll_join(out->arena, &names, ", "),
                                first->obstacle_code ? first->obstacle_code : "no topology",
                                names.count > 1 ? largest->device->name : "", names.count > 1 ? ": " : "",
                                largest->obstacle));
        LL_PUSH(out->arena, seen, first->obstacle_code);
    }
}

void ll_plans_print(ll_buffer *out, const ll_plans *plans)
{
    static const char *const obstacles[] = {[LL_CALIBRATION_REQUIRED] = "refused or advised against",
                                            [LL_MEASURED_INCOMPATIBLE] = "refused or measured incompatible",
                                            [LL_REFUSED_STRUCTURALLY] = "refused"};
    ll_arena *arena = out->arena;
    const ll_proposal *best = ll_plans_best(plans);
    const char *model = ll_checkpoint_label(arena, &plans->checkpoint);
    if (!best) {
        ll_buffer_printf(out, "NO PLAN   %s\nEvery topology that was tried, of up to %s, is %s.\n\n", model,
                         ll_plural(arena, plans->goal.most_devices, "device"), obstacles[ll_plans_obstacle(plans)]);
        print_refused(out, plans);
        return;
    }
    ll_buffer_printf(out, "PLAN   %s, vllm %s, %s of context %s, utilization %s\n", model, best->assessment.release,
                     ll_plural(arena, plans->goal.concurrency, "request"),
                     count_or_dash(arena, best->assessment.context),
                     ll_ratio_text(arena, best->assessment.utilization));
    ll_buffer_puts(out, "The smallest topologies that nothing refuses, the likely ones first. The forecast is not "
                        "evidence.\n\n");
    ll_buffer_printf(out, "  %-18s %10s %17s  %-8s %15s  %-14s %s\n", "topology", "weights", "forecast KV", "fits",
                     "context ceiling", "node crossings", "flags");
    LL_EACH (plan, plans->devices)
        LL_EACH (proposal, plan->proposals)
            if (plans->devices.count == 1 || proposal == plan->proposals.items)
                print_proposal(out, plan, proposal);
    ll_buffer_puts(out, "\n");
    print_refused(out, plans);
    ll_warnings warnings = warnings_of(arena, plans);
    LL_EACH (warning, warnings)
        ll_print_item(out, warning == warnings.items ? "warning" : "", LL_VERDICT_COLUMN, warning->text);
    ll_print_item(out, "to start", LL_VERDICT_COLUMN,
                  ll_format(arena, "on %s%s:\n$ %s%s", topology_of(arena, plans->devices.items, best), why_first(best),
                            joining_of(arena, plans, best).method == LL_JOIN_BY_RAY ? "ray start --head\n$ " : "",
                            command_of(arena, plans, best)));
    const char *worker = worker_command_of(arena, plans, best);
    if (worker)
        ll_print_item(out, "", LL_VERDICT_COLUMN, ll_format(arena, "%s\n$ %s", ll_other_hosts_text(worker), worker));
}
