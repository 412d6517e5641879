/* The phrases and figures that every view of a row begins with. */
#include "cli/views/verdict.h"

#include "base/text.h"
#include "cli/views/launch.h"

#include <inttypes.h>
#include <string.h>

const char *ll_standing_heading(ll_arena *arena, ll_standing standing)
{
    return ll_swap(arena, ll_upper(arena, ll_standing_name(standing)), '-', ' ');
}

const char *ll_row_gist(const ll_row *row)
{
    switch (row->standing) {
    case LL_REFUSED_STRUCTURALLY:
        return row->causes.items && row->causes.items[0].code == LL_CHECKPOINT_DAMAGED
                   ? "This copy of the checkpoint is damaged."
                   : "This cannot start.";
    case LL_MEASURED_INCOMPATIBLE:
        return "A test of this very deployment failed.";
    case LL_ADMITTED:
        return "A launch of this exact deployment served a request.";
    case LL_MODELING_REQUIRED:
        return "Loadline does not know something that is named here, so it cannot check this yet.";
    default:
        if (row->candidate->altered && (row->served_at || ll_row_is_waived(row)))
            return "The evidence is about this model and runtime as they are, and the deployment changes them.";
        if (ll_row_is_waived(row))
            return "The missing tests are waived for now. That lets a gate pass, but does not verify it.";
        if (row->served_at)
            return "A launch of this deployment served a request, but more is required.";
        if (ll_row_is_advised_against(row))
            return "It is not certain to fail, but a probable problem was found.";
        if (ll_shortcut_text(row))
            return ll_shortcut_text(row);
        return row->laws.ranks.count
                   ? "No error is certain, and it has not been launched yet."
                   : "Its split, limits and memory could not be checked, and it has not been launched yet.";
    }
}

static const char *device_label(ll_arena *arena, const ll_row *row)
{
    if (!row->device)
        return row->topology.device;
    return row->device->host && !ll_device_names_agree(row->device->host, row->device->name)
               ? ll_format(arena, "%s (%s)", row->device->name, row->device->host)
               : row->device->name;
}

ll_interval ll_row_budget(const ll_row *row)
{
    bool undefined = false;
    if (!row->device || !row->utilization.denominator)
        return (ll_interval){0};
    return (ll_interval){ll_scale_down(&undefined, row->device->capacity.low, row->utilization),
                         ll_scale_down(&undefined, row->device->capacity.high, row->utilization)};
}

const char *ll_row_topology_text(ll_arena *arena, const ll_row *row)
{
    if (row->topology.cards.count && (!row->device || row->device->mixed))
        return row->topology.device;
    if (row->device && row->device->mixed && row->topology.hosts == 1 && strchr(row->device->name, '+'))
        return device_label(arena, row);
    return ll_format(arena, "%s%" PRIu64 " x %s",
                     row->topology.hosts != 1 ? ll_format(arena, "%" PRIu64 " x ", row->topology.hosts) : "",
                     row->topology.per_host, device_label(arena, row));
}

const char *ll_row_setup_text(ll_arena *arena, const ll_row *row)
{
    const char *runtime = ll_runtime_label(arena, &row->runtime);
    ll_maybe context = ll_row_context(row);
    if (!row->served_at &&
        row->candidate->options.context.kind == LL_CONTEXT_FITTED) /* then that figure is only a bound */
        context.known = false;
    return ll_format(arena, "%s%s%s%s%s", runtime ? runtime : "", runtime ? ", " : "",
                     ll_split_text(arena, &row->split), context.known ? ", context " : "",
                     context.known ? ll_count_text(arena, context.value) : "");
}

const char *ll_row_title(ll_arena *arena, const ll_row *row)
{
    const char *name = ll_row_label(arena, row->candidate->name, row->candidate->space, row->candidate->file);
    return ll_visible(arena, ll_format(arena, "%s%s%s on %s, %s", name ? name : "", name ? ": " : "",
                                       ll_checkpoint_label(arena, &row->candidate->checkpoint),
                                       ll_row_topology_text(arena, row), ll_row_setup_text(arena, row)));
}

const char *ll_waiver_text(ll_arena *arena, const ll_obligation *waived)
{
    const ll_waiver *waiver = waived->waiver;
    return ll_format(arena, "%s, by %s until %s (record %.12s): %s", waived->code, waiver->by,
                     ll_time_text(arena, waiver->expires), waiver->record.hex, waiver->reason);
}
