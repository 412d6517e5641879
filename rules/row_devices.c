#include "rules/row_devices.h"

#include "base/text.h"
#include "rules/common/host.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

bool ll_row_is_on_cpu(const ll_row *row)
{
    return row->device ? ll_device_is_cpu(row->device) : ll_equal(row->topology.device, LL_VENDOR_CPU);
}

static const char *probe_command(ll_arena *arena, const char *name)
{
    if (ll_equal(name, LL_VENDOR_CPU))
        return "loadline-probe device --cpu --out device.intoto.jsonl";
    return ll_format(arena, "loadline-probe device --name %s --out device.intoto.jsonl", ll_shell_word(arena, name));
}

static void take_seat(ll_row *row, ll_arena *arena, const ll_seat *seat)
{
    const char *name = seat->host->name;
    row->topology = seat->topology;
    row->device = seat->device;
    ll_seat_warn(&row->warnings, arena, seat);
    const char *hint = seat->host->gpus.count ? "" : " For its processor, use --on cpu.";
    if (!seat->device)
        LL_PUSH(arena, row->gaps,
                (ll_gap){"device", ll_format(arena, "The host '%s' %s.%s", name, seat->why_not, hint),
                         probe_command(arena, name)});
    else if (row->topology.hosts > 1)
        LL_PUSH(arena, row->assumptions,
                ll_format(arena, "Each of the %" PRIu64 " hosts is like %s, with %s.", row->topology.hosts, name,
                          ll_plural(arena, row->topology.per_host, ll_row_is_on_cpu(row) ? "processor" : "GPU")));
}

static void find_in_catalog(ll_row *row, ll_arena *arena, const ll_grounds *grounds)
{
    const char *name = row->topology.device;
    row->device = ll_catalog_find(&grounds->rulebook->catalog, name);
    if (row->device)
        return;
    if (ll_ends_with(name, "-SHARED")) {
        LL_PUSH(arena, row->gaps,
                (ll_gap){"device",
                         "A share of a GPU has no fixed size, so no probe can stand for it. Give the pod a whole GPU, "
                         "or skip it.",
                         NULL});
        return;
    }
    ll_strings near = ll_catalog_suggest(&grounds->rulebook->catalog, arena, name);
    const char *hint = near.count ? ll_format(arena, " Near it in the catalog, and maybe other cards: %s.",
                                              ll_join(arena, &near, " or "))
                                  : " `loadline devices` lists the catalog.";
    ll_strings hosts = {0};
    LL_EACH (other, grounds->evidence->other_hosts)
        if (!strcasecmp(*other, name) || ll_edit_distance(*other, name) <= 2)
            LL_PUSH(arena, hosts, *other);
    LL_SORT(hosts, ll_compare_strings);
    if (hosts.count)
        hint = ll_format(arena, " Did you mean the host %s?", ll_join(arena, &hosts, " or "));
    LL_PUSH(arena, row->gaps,
            (ll_gap){"device", ll_format(arena, "No catalog row or probed host is called '%s'.%s", name, hint),
                     probe_command(arena, name)});
}

ll_status ll_row_devices_find(ll_row *row, ll_arena *arena, const ll_grounds *grounds)
{
    ll_seat seat;
    LL_TRY(ll_seat_find(&seat, arena, &row->topology, &grounds->evidence->hosts, grounds->local,
                        &grounds->rulebook->catalog, grounds->at));
    const char *unlike = seat.device ? ll_allotments_mismatch(arena, &grounds->rulebook->catalog,
                                                              &row->candidate->allotments, seat.host->name, seat.device)
                                     : NULL;
    if (unlike)
        LL_PUSH(
            arena, row->gaps,
            (ll_gap){"device",
                     ll_format(arena, "The host '%s' cannot stand for this container: %s.", seat.host->name, unlike),
                     probe_command(arena, "NAME")});
    else if (seat.host)
        take_seat(row, arena, &seat);
    else
        find_in_catalog(row, arena, grounds);
    return LL_OK;
}

/* A command for one host of several may be given that host alone as its topology. */
static uint64_t devices_needed(ll_row *row, ll_arena *arena)
{
    const ll_options *options = &row->candidate->options;
    uint64_t all = ll_split_ranks(&row->split), here = all, replica = row->split.tp * row->split.pp;
    if (row->topology.hosts != 1 || all <= row->topology.per_host)
        return all;
    if (ll_or(options->nodes, 1) > 1)
        here = all / options->nodes.value;
    else if (options->dp_local.known || ll_settings_get(&options->given, "data-parallel-rank"))
        here = replica * ll_min(ll_or(options->dp_local, 1), row->split.dp);
    if (here < all)
        LL_PUSH(arena, row->assumptions,
                ll_format(arena,
                          "This host runs %" PRIu64 " of the %" PRIu64 " ranks, and the other hosts are like it.", here,
                          all));
    return here;
}

/* CUDA stops at the first entry that names no device, as -1 does, and at a repeated one. `present` may be 0. */
static uint64_t count_visible(ll_arena *arena, const char *visible, uint64_t present)
{
    ll_strings entries = ll_split(arena, visible, ", "), seen = {0};
    LL_EACH (entry, entries) {
        if (!ll_matches_any(arena, *entry, "[0-9]* GPU-* MIG-* *=*") || ll_strings_have(&seen, *entry) ||
            (present && strtoull(*entry, NULL, 10) >= present))
            break;
        LL_PUSH(arena, seen, *entry);
    }
    return seen.count;
}

/* Only a warning: under Ray other processes may see more, and a variable in the value hides its length. */
static void warn_of_hidden(ll_row *row, ll_arena *arena, uint64_t needed, const char *variable)
{
    const char *visible = ll_settings_get(&row->candidate->options.env, variable);
    if (!visible || strchr(visible, '$') || (ll_ends_with(visible, "all") && ll_starts_with(variable, "NVIDIA")))
        return;
    uint64_t shown =
        count_visible(arena, visible, row->device && ll_starts_with(variable, "CUDA") ? row->device->host_gpus : 0);
    needed = row->topology.hosts == 1 ? needed : row->ranks_per_host;
    const char *text = ll_format(arena, "Running %s takes %s, and %s%s shows %" PRIu64 ".",
                                 ll_split_text(arena, &row->split), ll_plural(arena, needed, "device"), variable,
                                 ll_starts_with(variable, "NVIDIA") ? ", which Docker's --gpus sets," : "", shown);
    if (shown < needed)
        ll_warn_instead(&row->warnings, arena, &(ll_cause){.code = LL_TOO_FEW_DEVICES, .text = text},
                        "unless its workers get another value");
}

ll_status ll_row_devices_check(ll_row *row, ll_arena *arena)
{
    uint64_t devices = ll_topology_devices(&row->topology), needed = devices_needed(row, arena);
    const char *split = ll_split_text(arena, &row->split);
    if (!devices || !ll_split_ranks(&row->split))
        return ll_refuse(
            &row->causes, arena, LL_TOPOLOGY_HAS_NO_RANKS,
            ll_format(arena, "With %s and %s there is no rank to run on.", ll_plural(arena, devices, "device"), split),
            "give at least one device, and parallel sizes of at least 1");
    if (ll_row_is_on_cpu(row)) {
        row->ranks_per_host = ll_max(needed / row->topology.hosts, 1);
        return LL_OK;
    }
    row->ranks_per_host = ll_min(needed, row->topology.per_host);
    if (ll_or(row->candidate->options.nodes, 1) > 1)
        row->ranks_per_host = ll_max(ll_split_ranks(&row->split) / row->candidate->options.nodes.value, 1);
    if (needed > devices && row->device && row->device->hidden_peers && !ll_topology_is_local(&row->topology)) {
        const char *text = ll_format(arena, "Running %s takes %s, and the probe saw %" PRIu64 ".", split,
                                     ll_plural(arena, needed, "device"), devices);
        ll_warn_instead(&row->warnings, arena, &(ll_cause){.code = LL_TOO_FEW_DEVICES, .text = text},
                        "CUDA_VISIBLE_DEVICES may have hidden others from it");
        return LL_OK;
    }
    /* An unknown name may be a host, with any number of devices. */
    if (needed > devices && (row->device || row->topology.hosts_counted))
        return ll_refuse(&row->causes, arena, LL_TOO_FEW_DEVICES,
                         ll_format(arena, "Running %s takes %s, and the topology has %" PRIu64 ".", split,
                                   ll_plural(arena, needed, "device"), devices),
                         ll_format(arena,
                                   "use %" PRIu64 " devices, or parallel sizes whose product is at most %" PRIu64,
                                   needed, devices));
    warn_of_hidden(row, arena, needed, "CUDA_VISIBLE_DEVICES");
    warn_of_hidden(row, arena, needed, "NVIDIA_VISIBLE_DEVICES");
    if (needed < devices)
        ll_warn(&row->warnings, arena, LL_WARN_DEVICES_UNUSED,
                "Running %s uses %" PRIu64 " of the %" PRIu64 " devices.", split, needed, devices);
    return LL_OK;
}
