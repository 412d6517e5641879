#include "rules/fold.h"

#include "base/text.h"
#include "rules/admission.h"
#include "rules/host.h"
#include "rules/questions.h"

#include <inttypes.h>
#include <string.h>

static const ll_ratio usual_utilization = {9, 10}, whole_device = {1, 1};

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
    if (!seat->device)
        LL_PUSH(
            arena, row->gaps,
            (ll_gap){"device", ll_format(arena, "The host '%s' %s.", name, seat->why_not), probe_command(arena, name)});
    else if (row->topology.hosts > 1)
        LL_PUSH(arena, row->assumptions,
                ll_format(arena, "Each of the %" PRIu64 " hosts is like %s, with %s.", row->topology.hosts, name,
                          ll_plural(arena, row->topology.per_host, "GPU")));
}

static void find_in_catalog(ll_row *row, ll_arena *arena, const ll_grounds *grounds)
{
    const char *name = row->topology.device;
    row->device = ll_catalog_find(grounds->catalog, name);
    if (row->device)
        return;
    ll_strings near = ll_catalog_suggest(grounds->catalog, arena, name);
    const char *hint = near.count ? ll_format(arena, " Near it in the catalog, and maybe other cards: %s.",
                                              ll_join(arena, &near, " or "))
                                  : " `loadline devices` lists the catalog.";
    LL_PUSH(arena, row->gaps,
            (ll_gap){"device", ll_format(arena, "No catalog row or probed host is called '%s'.%s", name, hint),
                     probe_command(arena, name)});
}

static ll_status find_device(ll_row *row, ll_arena *arena, const ll_grounds *grounds)
{
    ll_seat seat;
    LL_TRY(ll_seat_find(&seat, arena, &row->topology, &grounds->evidence->hosts, grounds->local, grounds->catalog,
                        grounds->at));
    if (seat.host)
        take_seat(row, arena, &seat);
    else
        find_in_catalog(row, arena, grounds);
    return LL_OK;
}

static void find_gaps(ll_row *row, ll_arena *arena)
{
    const ll_checkpoint *checkpoint = &row->candidate->checkpoint;
    if (checkpoint->kind == LL_CHECKPOINT_UNRECORDED)
        LL_PUSH(arena, row->gaps,
                (ll_gap){"checkpoint",
                         ll_format(arena, "'%s' is not a path here, and the ledger has no record of it.",
                                   ll_checkpoint_label(arena, checkpoint)),
                         ll_format(arena, "loadline census %s", ll_checkpoint_argument(arena, checkpoint))});
    if (row->runtime.kind == LL_RUNTIME_UNRECORDED)
        LL_PUSH(
            arena, row->gaps,
            (ll_gap){
                "runtime",
                ll_format(
                    arena,
                    "The ledger has no record of the runtime '%s'. To ask about a stock release, write vllm@VERSION.",
                    row->runtime.given),
                ll_format(arena, "docker inspect %s | loadline add runtime -",
                          ll_shell_word(arena, row->runtime.given))});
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

static ll_status check_ranks(ll_row *row, ll_arena *arena)
{
    uint64_t devices = ll_topology_devices(&row->topology), needed = devices_needed(row, arena);
    const char *split = ll_split_text(arena, &row->split);
    if (!devices || !ll_split_ranks(&row->split))
        return ll_refuse(
            &row->causes, arena, LL_TOPOLOGY_HAS_NO_RANKS,
            ll_format(arena, "With %s and %s there is no rank to run on.", ll_plural(arena, devices, "device"), split),
            "give at least one device, and parallel sizes of at least 1");
    if (ll_device_is_cpu(row->device) || ll_equal(row->topology.device, LL_VENDOR_CPU)) {
        row->ranks_per_host = ll_max(needed / row->topology.hosts, 1);
        return LL_OK;
    }
    row->ranks_per_host = ll_min(needed, row->topology.per_host);
    if (ll_or(row->candidate->options.nodes, 1) > 1)
        row->ranks_per_host = ll_max(ll_split_ranks(&row->split) / row->candidate->options.nodes.value, 1);
    /* An unknown name may be a host, with any number of devices. */
    if (needed > devices && (row->device || row->topology.hosts_counted))
        return ll_refuse(&row->causes, arena, LL_TOO_FEW_DEVICES,
                         ll_format(arena, "Running %s takes %s, and the topology has %" PRIu64 ".", split,
                                   ll_plural(arena, needed, "device"), devices),
                         ll_format(arena,
                                   "use %" PRIu64 " devices, or parallel sizes whose product is at most %" PRIu64,
                                   needed, devices));
    const char *visible = ll_settings_get(&row->candidate->options.env, "CUDA_VISIBLE_DEVICES");
    uint64_t shown = visible ? ll_split(arena, visible, ", ").count : 0;
    /* Only a warning: under Ray other processes may see more, and a variable in the value hides its length. */
    if (visible && !strchr(visible, '$') && row->topology.hosts == 1 && shown < needed)
        ll_warn_instead(
            &row->warnings, arena,
            &(ll_cause){.code = LL_TOO_FEW_DEVICES,
                        .text = ll_format(arena, "Running %s takes %s, and CUDA_VISIBLE_DEVICES shows %" PRIu64 ".",
                                          split, ll_plural(arena, needed, "device"), shown)},
            "unless its workers get another value");
    if (needed < devices)
        ll_warn(&row->warnings, arena, "devices-unused", "Running %s uses %" PRIu64 " of the %" PRIu64 " devices.",
                split, needed, devices);
    return LL_OK;
}

/* Why the engine might never open the damaged files, or NULL. */
static const char *doubt_about_damage(const ll_row *row)
{
    const char *format = row->candidate->options.load_format;
    if (format && !ll_equal(format, "auto") && !ll_equal(format, "hf") && !strstr(format, "safetensors") &&
        !ll_equal(format, "runai_streamer"))
        return "this --load-format may not read that file";
    LL_EACH (name, row->candidate->checkpoint.manifest.set_aside)
        if (ll_starts_with(*name, "consolidated") && (!format || ll_equal(format, "auto")))
            return "some releases load the consolidated files beside it instead";
    return NULL;
}

static ll_status check_files(ll_row *row, ll_arena *arena)
{
    const ll_checkpoint *checkpoint = &row->candidate->checkpoint;
    ll_causes damage = {0};
    if (checkpoint->kind >= LL_CHECKPOINT_BROKEN && checkpoint->manifest.fragment)
        return ll_fail(LL_EINVALID, "%s is one shard of several, which cannot be served alone; name its folder",
                       checkpoint->name);
    LL_TRY(ll_damage_causes(&damage, arena, checkpoint));
    LL_EACH (cause, damage) {
        if (doubt_about_damage(row))
            ll_warn_instead(&row->warnings, arena, cause, doubt_about_damage(row));
        else
            LL_PUSH(arena, row->causes, *cause);
    }
    return LL_OK;
}

static ll_status apply_laws(ll_row *row, ll_arena *arena)
{
    const ll_contents *contents = &row->contents;
    ll_engine_subject subject = {.census = &contents->census,
                                 .config = &contents->config,
                                 .quant = &contents->quant,
                                 .options = &row->candidate->options};
    ll_engine *engine = NULL;
    if (!contents->census.layout || !ll_split_ranks(&row->split) || !ll_runtime_laws(&subject.laws, &row->runtime))
        return LL_OK;
    if (subject.options->server != LL_SERVER_VLLM || ll_device_is_cpu(row->device) ||
        ll_equal(row->topology.device, LL_VENDOR_CPU))
        return LL_OK;
    if (row->runtime.assumed)
        LL_PUSH(arena, row->assumptions,
                ll_format(arena, "The runtime behaves as stock vllm %s, as --assume says.", row->runtime.assumed));
    LL_TRY(ll_engine_open(&engine, arena, &subject));
    LL_TRY(ll_engine_assess(&row->laws, arena, engine, row->device, &row->split));
    LL_EACH (cause, row->laws.causes)
        LL_PUSH(arena, row->causes, *cause);
    LL_EACH (warning, row->laws.warnings)
        LL_PUSH(arena, row->warnings, *warning);
    LL_EACH (assumption, row->laws.assumptions)
        LL_PUSH(arena, row->assumptions, *assumption);
    return LL_OK;
}

/* The screen only advises, so it may prefer a reading of the real pool to a catalog's interval. The lowest counts,
 * and none above the nominal size. */
static void screen_capacity(ll_screening *screen, ll_arena *arena, const ll_device *device, const ll_grounds *grounds)
{
    const ll_capacity_report *lowest = NULL;
    LL_EACH (report, grounds->evidence->capacities) {
        if (device->strength == LL_MEASURED || ll_catalog_find(grounds->catalog, report->device) != device ||
            report->capacity.low > device->capacity.high)
            continue;
        if (!lowest || report->capacity.low < lowest->capacity.low ||
            (report->capacity.low == lowest->capacity.low && ll_digest_compare(&report->record, &lowest->record) < 0))
            lowest = report;
    }
    screen->capacity = lowest ? lowest->capacity : device->capacity;
    screen->capacity_strength = lowest ? LL_REPORTED : device->strength;
    screen->instrument = lowest ? lowest->instrument : NULL;
    if (lowest)
        ll_digests_add(&screen->evidence, arena, &lowest->record);
}

/* The routed experts, or all that a dense model loads. */
static ll_maybe screen_payload(const ll_contents *contents, bool experts)
{
    if (experts || !contents->payload_bytes.known)
        return contents->classes[LL_CLASS_ROUTED_EXPERTS];
    bool tied = json_is_true(ll_config_value(&contents->config, "tie_word_embeddings")) &&
                ll_or(contents->classes[LL_CLASS_EMBEDDING], 0);
    uint64_t unloaded =
        ll_or(contents->classes[LL_CLASS_DRAFT], 0) + (tied ? ll_or(contents->classes[LL_CLASS_HEAD], 0) : 0);
    return ll_some(contents->payload_bytes.value - ll_min(unloaded, contents->payload_bytes.value));
}

static ll_status take_screen(ll_row *row, ll_arena *arena, const ll_grounds *grounds)
{
    const ll_options *options = &row->candidate->options;
    const ll_contents *contents = &row->contents;
    ll_screening *screen = &row->screen;
    row->utilization = options->kv_cache_bytes.known      ? whole_device
                       : options->utilization.denominator ? options->utilization
                                                          : row->laws.utilization;
    row->screened = row->device && options->server == LL_SERVER_VLLM && !ll_device_is_cpu(row->device) &&
                    contents->file_bytes.known && ll_topology_devices(&row->topology) && ll_split_ranks(&row->split);
    if (!row->screened)
        return LL_OK;
    if (!row->utilization.denominator) {
        row->utilization = usual_utilization;
        LL_PUSH(arena, row->assumptions, "The screen takes a utilization of 0.9, since none was given.");
    }
    screen->payload_is_experts = ll_contents_have_experts(contents);
    screen_capacity(screen, arena, row->device, grounds);
    screen->strength = ll_weaker(contents->strength, screen->capacity_strength);
    LL_EACH (id, row->candidate->checkpoint.evidence)
        ll_digests_add(&screen->evidence, arena, id);
    /* Data parallel replicas share out the routed experts, and nothing else. */
    uint64_t ranks = row->split.tp * row->split.pp * (screen->payload_is_experts ? row->split.dp : 1);
    return ll_screen_take(&screen->figures, contents->file_bytes.value,
                          screen_payload(contents, screen->payload_is_experts), ranks, screen->capacity,
                          row->utilization);
}

static ll_status consider_offload(ll_row *row, ll_arena *arena)
{
    const ll_experts *experts = &row->contents.experts;
    ll_maybe size = ll_expert_size(experts);
    bool undefined = false;
    if (!row->device)
        return LL_OK;
    row->offload.distinct_host_tier = !row->device->unified_memory;
    if (experts->layers && experts->active)
        row->offload.visits = ll_some(ll_mul(&undefined, experts->layers, experts->active));
    if (row->offload.visits.known && size.known)
        row->offload.all_miss_bytes_per_token = ll_some(ll_mul(&undefined, row->offload.visits.value, size.value));
    if (row->device->unified_memory && ll_or(row->candidate->options.cpu_offload_bytes, 0))
        ll_warn(&row->warnings, arena, "no-distinct-host-tier",
                "On %s the host's memory is the device's own pool, so --cpu-offload-gb frees none of it.",
                row->device->name);
    return ll_bytes_status(undefined, "the all-miss bound");
}

static void cite(ll_row *row, ll_arena *arena)
{
    LL_EACH (cause, row->causes) {
        if (cause->code != LL_TOPOLOGY_HAS_NO_RANKS && cause->code != LL_TOO_FEW_DEVICES)
            LL_EACH (id, row->candidate->checkpoint.evidence)
                ll_digests_add(&cause->evidence, arena, id);
        if (row->device && cause->code != LL_CHECKPOINT_DAMAGED)
            LL_EACH (id, row->device->evidence)
                ll_digests_add(&cause->evidence, arena, id);
    }
}

static ll_standing standing_of(const ll_row *row)
{
    if (row->causes.count)
        return LL_REFUSED_STRUCTURALLY;
    LL_EACH (finding, row->findings)
        if (ll_finding_rules_out(finding))
            return LL_MEASURED_INCOMPATIBLE;
    if (row->gaps.count)
        return LL_MODELING_REQUIRED;
    return ll_row_was_served(row) ? LL_ADMITTED : LL_CALIBRATION_REQUIRED;
}

ll_status ll_fold(ll_row *out, ll_arena *arena, const ll_candidate *candidate, const ll_grounds *grounds)
{
    *out = (ll_row){.candidate = candidate, .topology = candidate->topology};
    LL_TRY(ll_contents_derive(&out->contents, arena, &candidate->checkpoint, candidate->options.hf_overrides));
    LL_TRY(ll_runtime_resolve(&out->runtime, arena, grounds->evidence, candidate->runtime, candidate->assume,
                              grounds->at));
    LL_EACH (warning, candidate->warnings)
        LL_PUSH(arena, out->warnings, *warning);
    LL_EACH (warning, out->contents.warnings)
        LL_PUSH(arena, out->warnings, *warning);
    find_gaps(out, arena);
    LL_TRY(find_device(out, arena, grounds));
    LL_TRY(ll_split_resolve(&out->split, &candidate->options, ll_topology_devices(&out->topology)));

    LL_TRY(check_files(out, arena));
    LL_TRY(check_ranks(out, arena));
    LL_TRY(apply_laws(out, arena));
    cite(out, arena);
    LL_TRY(take_screen(out, arena, grounds));
    LL_TRY(consider_offload(out, arena));
    LL_TRY(ll_questions_ask(out, arena, grounds->evidence));
    LL_TRY(ll_admission_ask(out, arena, grounds->evidence, grounds->catalog));
    out->standing = standing_of(out);
    return ll_arena_status(arena);
}
