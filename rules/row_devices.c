#include "rules/row_devices.h"

#include "base/text.h"
#include "receipts/capability.h"
#include "rules/common/host.h"
#include "rules/common/mixed.h"
#include "rules/common/unsupported.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define SMI_QUERY "nvidia-smi --format=csv --query-gpu=name,memory.total,compute_cap"

bool ll_row_is_on_cpu(const ll_row *row)
{
    return row->device ? ll_device_is_cpu(row->device) : ll_equal(row->topology.device, LL_VENDOR_CPU);
}

bool ll_row_is_on_amd(ll_arena *arena, const ll_row *row)
{
    const ll_host *described = row->topology.described;
    if (row->device)
        return ll_device_is_amd(row->device);
    if (described && described->gpus.count)
        return described->gpus.items->chip.vendor == LL_CHIP_AMD ||
               ll_names_amd_gpu(arena, described->gpus.items->name);
    return row->topology.device && ll_names_amd_gpu(arena, row->topology.device);
}

static const char *probe_command(ll_arena *arena, const char *name)
{
    if (ll_equal(name, LL_VENDOR_CPU))
        return "loadline-probe device --cpu --out device.intoto.jsonl";
    return ll_format(arena, "loadline-probe device --name %s --out device.intoto.jsonl", ll_shell_word(arena, name));
}

static void add_gap(ll_row *row, ll_arena *arena, const char *text, const char *settle_with)
{
    LL_PUSH(arena, row->gaps, (ll_gap){"device", text, settle_with});
}

/* The cards that CUDA_VISIBLE_DEVICES picks, in its order. False if it does so by anything but their positions. */
static bool pick_visible(ll_catalog *out, ll_arena *arena, const ll_row *row, const ll_seat *seat)
{
    const ll_settings *env = &row->candidate->options.env;
    const char *visible =
        ll_settings_get(env, ll_device_is_amd(row->device) ? ll_visible_variable(env) : "CUDA_VISIBLE_DEVICES");
    ll_strings entries = ll_split(arena, visible ? visible : "", ", ");
    ll_catalog picked = {0};
    *out = seat->cards;
    LL_EACH (entry, entries) {
        uint64_t position = 0;
        if (ll_parse_count(&position, *entry) != LL_OK || position >= seat->cards.count ||
            (seat->host && seat->host->visible))
            return false;
        LL_PUSH(arena, picked, seat->cards.items[position]);
    }
    *out = picked.count ? picked : seat->cards;
    return true;
}

/* Of different cards, only those that get a rank count. */
static ll_status take_used_cards(ll_row *row, ll_arena *arena, const ll_seat *seat)
{
    ll_split_sizes split;
    ll_catalog used;
    LL_TRY(ll_split_resolve(&split, &row->candidate->options, ll_topology_devices(&row->topology)));
    if (pick_visible(&used, arena, row, seat) && row->topology.hosts == 1 && ll_split_ranks(&split))
        used.count = ll_min(used.count, ll_split_ranks(&split));
    LL_TRY(ll_cards_combine(&row->device, arena, &used));
    if (ll_cards_differ(&used)) {
        LL_PUSH(arena, row->assumptions, ll_cards_combined_text(arena, &used));
        return LL_OK;
    }
    LL_PUSH(arena, row->assumptions,
            ll_format(arena, "The GPUs differ. They are numbered in the order given, so only the %s is used.",
                      used.items->name));
    if (used.items->strength == LL_MEASURED) /* a probe saw CUDA's order, so a launch on such cards counts */
        row->device = used.items;
    return LL_OK;
}

static void note_description(ll_row *row, ll_arena *arena, const ll_seat *seat)
{
    const char *what = row->device->mig == LL_MIG_ON ? "smallest MIG slice" : "GPU";
    LL_PUSH(arena, row->assumptions,
            ll_format(arena,
                      "The %s is as %s describes it. That was not measured, so any problems with it are only warnings.",
                      what,
                      row->topology.described ? ll_equal(seat->host->name, "-") ? "the input" : seat->host->name
                                              : "the ledger"));
    if (seat->target_assumed)
        ll_warn(&row->warnings, arena, LL_WARN_DEVICE_AMBIGUOUS,
                "The GPU's compute capability is not given, so it is taken as %s. `" SMI_QUERY "` prints it.",
                ll_capability_text(arena, LL_ASSUMED_CAPABILITY));
}

static const char *unsupported_gpu(ll_arena *arena, const ll_host *host)
{
    const char *unsupported = NULL;
    for (size_t i = 0; host && host->described && i < host->gpus.count && !unsupported; i++)
        unsupported = ll_unsupported_hardware(arena, host->gpus.items[i].name);
    return unsupported;
}

static ll_status take_seat(ll_row *row, ll_arena *arena, const ll_seat *seat)
{
    const ll_host *host = seat->host;
    row->topology = seat->topology;
    row->device = seat->device;
    ll_seat_warn(&row->warnings, arena, seat);
    LL_TRY(seat->cards.count ? take_used_cards(row, arena, seat) : LL_OK);
    if (!host)
        return LL_OK;
    if (host->described && seat->device)
        note_description(row, arena, seat);
    else if (host->described)
        add_gap(row, arena, ll_format(arena, "The description '%s' %s.", host->name, seat->why_not), NULL);
    else if (!seat->device)
        add_gap(row, arena,
                ll_format(arena, "The host '%s' %s.%s", host->name, seat->why_not,
                          host->gpus.count ? "" : " For its processor, use --on cpu."),
                probe_command(arena, host->name));
    else if (row->topology.hosts > 1)
        LL_PUSH(arena, row->assumptions,
                ll_format(arena, "Each of the %" PRIu64 " hosts is like %s, with %s.", row->topology.hosts, host->name,
                          ll_plural(arena, row->topology.per_host, ll_row_is_on_cpu(row) ? "processor" : "GPU")));
    return LL_OK;
}

static ll_strings near_hosts(ll_arena *arena, const char *name, const ll_evidence *evidence)
{
    ll_strings hosts = {0};
    LL_EACH (other, evidence->other_hosts)
        if (!strcasecmp(*other, name) || ll_edit_distance(*other, name) <= 2)
            LL_PUSH(arena, hosts, *other);
    LL_SORT(hosts, ll_compare_strings);
    return hosts;
}

static void explain_unknown(ll_row *row, ll_arena *arena, const char *name, const ll_grounds *grounds)
{
    enum {
        MOST_SUGGESTED = 6
    };
    const ll_catalog *catalog = &grounds->rulebook->catalog;
    const char *unsupported = ll_unsupported_hardware(arena, name);
    ll_strings sizes = ll_catalog_sizes(catalog, arena, name), near = ll_catalog_suggest(catalog, arena, name);
    ll_strings hosts = near_hosts(arena, name, grounds->evidence);
    near.count = ll_min(near.count, MOST_SUGGESTED);
    const char *hint = hosts.count  ? ll_format(arena, " Did you mean the host %s?", ll_join(arena, &hosts, " or "))
                       : near.count ? ll_format(arena, " Near it in the catalog, and maybe other cards: %s.",
                                                ll_join(arena, &near, " or "))
                                    : " `loadline devices` lists the catalog.";
    if (unsupported)
        add_gap(row, arena, ll_format(arena, "%s%s", unsupported, hosts.count ? hint : ""), NULL);
    else if (ll_ends_with(name, "-SHARED"))
        add_gap(row, arena,
                "A share of a GPU has no fixed size, so no probe can measure it. Give the pod a whole GPU, or skip it.",
                NULL);
    else if (sizes.count > 1)
        add_gap(row, arena,
                ll_format(arena, "'%s' comes with different amounts of memory. Say which you have: %s.", name,
                          ll_join(arena, &sizes, " or ")),
                NULL);
    else if (ll_names_amd_gpu(arena, name))
        add_gap(row, arena,
                ll_format(arena,
                          "'%s' does not name an AMD GPU of the catalog.%s To describe one, run `amd-smi static --json "
                          "> gpu.json` on its host and give --on gpu.json.",
                          name, hint),
                NULL);
    else if (ll_equal(name, LL_VENDOR_CPU))
        add_gap(row, arena, "No processor has been probed yet.", probe_command(arena, name));
    else
        add_gap(
            row, arena,
            ll_format(
                arena,
                "No GPU in the catalog and no probed host is called '%s'.%s To describe an NVIDIA GPU, run `" SMI_QUERY
                " > gpu.csv` on its host and give --on gpu.csv.",
                name, hint),
            probe_command(arena, row->topology.cards.count ? "NAME" : name));
}

/* Looks each name up, and says so where it could have meant a card of another size. */
static void find_in_catalog(ll_row *row, ll_arena *arena, const ll_grounds *grounds)
{
    const ll_catalog *catalog = &grounds->rulebook->catalog;
    ll_strings names = row->topology.cards, seen = {0};
    if (!names.count) {
        LL_PUSH(arena, names, row->topology.device);
        row->device = ll_catalog_find(catalog, row->topology.device);
    }
    LL_EACH (name, names) {
        if (ll_strings_have(&seen, *name))
            continue;
        LL_PUSH(arena, seen, *name);
        const ll_device *listed = ll_catalog_find(catalog, *name);
        if (!listed) {
            explain_unknown(row, arena, *name, grounds);
            continue;
        }
        if (listed->note)
            LL_PUSH(arena, row->assumptions, listed->note);
        ll_strings sizes = listed->aliases.count ? ll_catalog_sizes(catalog, arena, *name) : (ll_strings){0};
        if (sizes.count > 1)
            LL_PUSH(arena, row->assumptions,
                    ll_format(arena, "'%s' is taken as the %s. To be exact, write %s.", *name, listed->name,
                              ll_join(arena, &sizes, " or ")));
    }
}

ll_status ll_row_devices_find(ll_row *row, ll_arena *arena, const ll_grounds *grounds)
{
    const ll_catalog *catalog = &grounds->rulebook->catalog;
    ll_seat seat;
    LL_TRY(ll_seat_find(&seat, arena, &row->topology, &grounds->evidence->hosts, grounds->local, catalog, grounds->at));
    const char *name = seat.host ? seat.host->name : row->topology.device,
               *unsupported = unsupported_gpu(arena, seat.host);
    const char *unlike =
        seat.device ? ll_allotments_mismatch(arena, catalog, &row->candidate->allotments, name, seat.device) : NULL;
    if (unsupported)
        add_gap(row, arena, unsupported, NULL);
    else if (unlike)
        add_gap(row, arena, ll_format(arena, "The host '%s' does not match this container: %s.", name, unlike),
                ll_device_is_amd(seat.device) ? NULL : probe_command(arena, "NAME"));
    else
        LL_TRY(take_seat(row, arena, &seat));
    if (!seat.host && !unlike)
        find_in_catalog(row, arena, grounds);
    if (ll_device_is_amd(row->device))
        LL_PUSH(arena, row->assumptions,
                "The engine is its ROCm build. Loadline has never run on an AMD GPU and cannot measure one, so only "
                "starting the server confirms this. `loadline add log` keeps its log as a report.");
    return LL_OK;
}

void ll_row_devices_doubt_findings(ll_row *row, ll_arena *arena)
{
    const char *doubt = row->device ? ll_device_doubt(row->device, false, row->split.pp) : NULL;
    LL_EACH (finding, row->findings) {
        if (!doubt || !ll_question_is_per_device(finding->question) || !ll_finding_rules_out(finding))
            continue;
        finding->strength = LL_REPORTED;
        ll_warn_against(&row->warnings, arena, LL_WARN_DEVICE_KERNELS_ABSENT,
                        "A test on a GPU of compute capability %s denies that %s (%s).",
                        ll_chip_text(arena, row->device->chip), finding->text, doubt);
    }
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
    if (!visible || strchr(visible, '$') || (!*visible && ll_device_is_amd(row->device)) ||
        (ll_ends_with(visible, "all") && ll_starts_with(variable, "NVIDIA")))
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
            ll_format(arena, "With %s and %s there is no GPU to run on.", ll_plural(arena, devices, "device"), split),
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
    if (needed > devices && row->device && row->device->strength == LL_REPORTED && !row->topology.counted) {
        const char *text = ll_format(arena, "Running %s takes %s, and the description has %" PRIu64 ".", split,
                                     ll_plural(arena, needed, "GPU"), devices);
        ll_warn_instead(&row->warnings, arena, &(ll_cause){.code = LL_TOO_FEW_DEVICES, .text = text},
                        "if the host has more, put their number and an x before the name");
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
    if (row->device && row->device->profile && row->split.tp * row->split.pp > 1)
        ll_warn_against(&row->warnings, arena, ll_warning_for(LL_TOO_FEW_DEVICES),
                        "Running %s splits the model over MIG slices, which NCCL does not support. Use one larger "
                        "slice, or whole GPUs.",
                        split);
    warn_of_hidden(row, arena, needed, "CUDA_VISIBLE_DEVICES");
    if (ll_device_is_amd(row->device)) {
        warn_of_hidden(row, arena, needed, "HIP_VISIBLE_DEVICES");
        warn_of_hidden(row, arena, needed, "ROCR_VISIBLE_DEVICES");
    } else {
        warn_of_hidden(row, arena, needed, "NVIDIA_VISIBLE_DEVICES");
    }
    if (needed < devices)
        ll_warn(&row->warnings, arena, LL_WARN_DEVICES_UNUSED,
                "Running %s uses %" PRIu64 " of the %" PRIu64 " devices.", split, needed, devices);
    return LL_OK;
}
