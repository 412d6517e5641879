#include "cli/views/plan.h"

#include "base/text.h"
#include "cli/common/print.h"
#include "cli/views/cause.h"
#include "cli/views/forecast.h"
#include "rules/engine/vllm/vllm.h"

#include <inttypes.h>

static const char *count_or_dash(ll_arena *arena, ll_maybe count)
{
    return count.known ? ll_count_text(arena, count.value) : "-";
}

static void print_proposal(ll_buffer *out, const ll_plan *plan, const ll_proposal *proposal)
{
    ll_arena *arena = out->arena;
    const char *crossing = ll_proposal_crossing(proposal), *flags = ll_split_flags(arena, &proposal->split);
    const ll_forecast *forecast = &proposal->forecast;
    ll_buffer_printf(
        out, "  %-18s %10s %17s  %-8s %15s  %-14s%s\n", ll_proposal_topology(arena, plan, proposal),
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
    ll_buffer_printf(
        out, "PLAN   %s, %s %s, %s of context %s, utilization %s\n", model, ll_engines[plans->options.server]->name,
        best->assessment.release, ll_plural(arena, plans->goal.concurrency, "request"),
        count_or_dash(arena, best->assessment.context), ll_ratio_text(arena, best->assessment.utilization));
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
    ll_warnings warnings = ll_plans_warnings(arena, plans);
    LL_EACH (warning, warnings)
        ll_print_item(out, warning == warnings.items ? "warning" : "", LL_VERDICT_COLUMN, warning->text);
    const char *before = ll_proposal_joining(arena, plans, best).before;
    ll_print_item(out, "to start", LL_VERDICT_COLUMN,
                  ll_format(arena, "on %s%s:\n$ %s%s", ll_proposal_topology(arena, plans->devices.items, best),
                            why_first(best), before ? ll_format(arena, "%s\n$ ", before) : "",
                            ll_proposal_command(arena, plans, best)));
    const char *worker = ll_proposal_worker_command(arena, plans, best);
    if (worker)
        ll_print_item(out, "", LL_VERDICT_COLUMN, ll_format(arena, "%s\n$ %s", ll_other_hosts_text(worker), worker));
}
