#include "rules/forecast/history.h"

#include "base/text.h"
#include "receipts/run_report.h"
#include "rules/common/host.h"
#include "rules/engine/version.h"
#include "rules/engine/vllm/vllm.h"

#include <math.h>
#include <string.h>
#include <strings.h>

enum {
    MOST_OF_THIS_MODEL = 16, /* each costs a placement */
    MOST_OF_OTHERS = 8,
};

#define SAME_WEIGHTS 0.1 /* the share by which a report's weights may differ from the placement's */
#define SAME_TOTAL 0.002 /* the share by which a total may differ from a device's usual one, and still name it */

/* A launch or a report. */
typedef struct {
    const ll_launch *launch; /* one of these two is set */
    const ll_run_report *report;
    ll_time observed_at;
    ll_digest record;
} entry;

typedef struct {
    ll_arena *arena;
    const ll_table *table;
    const ll_forecast_grounds *grounds;
    ll_history *out;
    size_t of_this_model, of_others;
} reader;

static double middle(ll_interval bytes)
{
    return bytes.high ? ll_gib(((double)bytes.low + (double)bytes.high) / 2) : NAN;
}

static double printed(ll_printed figure)
{
    return figure.known ? middle(figure.range) : NAN;
}

static ll_sample unread_sample(void)
{
    return (ll_sample){.total = NAN, .weights = NAN, .kv = NAN, .peak = NAN, .outside_torch = NAN, .graphs = NAN};
}

/* Places this checkpoint as the run was started. False where that cannot be done, or it could not have started. */
static bool place(ll_sample *run, reader *in, const ll_options *given, const char *version, const ll_device *device,
                  ll_split_sizes split)
{
    const ll_contents *contents = in->grounds->contents;
    ll_options *options = ll_arena_alloc(in->arena, 1, sizeof *options);
    if (!options || in->of_this_model == MOST_OF_THIS_MODEL || ll_engine_memory(given).cache_bytes.value ||
        ll_engine_memory(given).cache_blocks.known || ll_max(split.tp, ll_max(split.pp, split.dp)) > LL_MOST_RANKS ||
        !ll_split_ranks(&split) || ll_split_ranks(&split) > LL_MOST_RANKS)
        return false;
    *options = *given;
    in->of_this_model++;
    ll_engine_subject subject = {
        in->grounds->rulebook->profiles, &contents->census, &contents->config, &contents->quant, options,
        {LL_LAWS_STOCK, version},        .surveying = true};
    ll_engine *engine = NULL;
    ll_assessment laws;
    if (ll_engine_open(&engine, in->arena, &subject) != LL_OK ||
        ll_engine_assess(&laws, in->arena, engine, device, &split) != LL_OK || !laws.ranks.count)
        return false;
    run->work = ll_workload_of(&laws, in->table->laws, &contents->experts, 0);
    run->utilization = (double)laws.utilization.numerator / (double)laws.utilization.denominator;
    run->weights = ll_gib((double)laws.ranks.items[0].weights_bytes);
    return true;
}

/* With pipeline stages, only a figure that is known to be the first stage's is of use. */
static bool is_first_stage(const char *label, uint64_t stages)
{
    return stages == 1 || (label && strstr(label, "PP0"));
}

static const ll_device *device_of_launch(const reader *in, const ll_launch_device *ran)
{
    const ll_device *row = ll_catalog_identify(&in->grounds->rulebook->catalog, ran->name,
                                               (ll_interval){ran->total_bytes, ran->total_bytes});
    row = row && (ran->mig == LL_MIG_ON) == (row->mig == LL_MIG_ON) ? row : NULL;
    ll_device *device = ll_arena_alloc(in->arena, 1, sizeof *device);
    if (row && ll_chips_same(row->chip, ll_chip_of(ran->vendor, ran->capability)) &&
        ran->total_bytes >= row->capacity.low && ran->total_bytes <= row->capacity.high)
        return row;
    if (device)
        *device = (ll_device){.name = row ? row->name : ran->name,
                              .chip = ll_chip_of(ran->vendor, ran->capability),
                              .unified_memory = row && row->unified_memory,
                              .capacity = {ran->total_bytes, ran->total_bytes},
                              .strength = LL_MEASURED};
    return device;
}

static bool options_of_launch(ll_options *out, ll_arena *arena, const ll_launch *launch)
{
    *out = (ll_options){.server = launch->server};
    LL_EACH (flag, launch->flags) {
        const char *value = strchr(*flag, '=');
        if (!value || ll_options_set(out, arena, ll_copy(arena, *flag, (size_t)(value - *flag)), value + 1) != LL_OK)
            return false;
    }
    LL_EACH (variable, launch->env)
        if (ll_options_set_env(out, arena, *variable) != LL_OK)
            return false;
    return true;
}

/* All that a run of another model says. */
static void add_other(reader *in, ll_sample run, const char *version, const ll_device *device, ll_split_sizes split)
{
    if (device->strength == LL_MEASURED)
        run.total = NAN;
    ll_engine_version read = ll_engine_version_read(in->arena, version);
    if (!read.release || in->of_others == MOST_OF_OTHERS || !split.tp || (isnan(run.total) && isnan(run.outside_torch)))
        return;
    run.kv = run.graphs = NAN;
    run.work = (ll_workload){.patched = !read.exact, .device = device, .split = split, .eager = run.work.eager};
    ll_workload_set_release(&run.work, in->table->laws, read.release);
    in->of_others++;
    LL_PUSH(in->arena, in->out->runs, run);
}

static void read_launch(reader *in, const ll_launch *launch)
{
    const ll_launch_device *ran = launch->devices.items;
    ll_options options;
    if (launch->form != LL_LAUNCH_SERVED || !ll_engines[launch->server]->is_forecast || !launch->runtime.version ||
        !launch->devices.count || !ll_equal(ran->vendor, LL_VENDOR_NVIDIA) ||
        !options_of_launch(&options, in->arena, launch))
        return;
    const ll_device *device = device_of_launch(in, ran);
    ll_split_sizes split = {launch->tp, launch->pp, launch->dp, 1, options.expert_parallel == LL_SWITCH_ON};
    ll_sample run = unread_sample();
    run.origin = LL_SAMPLE_MEASURED;
    run.total = ll_gib((double)ran->total_bytes);
    LL_EACH (rank, launch->served.ranks)
        if (is_first_stage(rank->rank, launch->pp))
            run.kv = fmin(run.kv, middle(rank->kv_bytes));
    if (!device)
        return;
    if (!isnan(run.kv) && ll_digest_same(&launch->layout, &in->grounds->checkpoint->layout.digest) &&
        place(&run, in, &options, launch->runtime.version, device, split))
        LL_PUSH(in->arena, in->out->runs, run);
    else
        add_other(in, run, launch->runtime.version, device, split);
}

/* vLLM's log does not name the device. The user may have, and otherwise its total may tell. */
static const ll_device *device_of_report(const reader *in, const ll_run_report *report, double total)
{
    const ll_forecast_grounds *grounds = in->grounds;
    const char *nearest = NULL;
    ll_topology topology;
    ll_seat seat;
    if (report->topology && ll_topology_parse(&topology, in->arena, report->topology) == LL_OK) {
        bool found =
            !ll_topology_is_local(&topology) && ll_seat_find(&seat, in->arena, &topology, &grounds->evidence->hosts,
                                                             NULL, &grounds->rulebook->catalog, grounds->at) == LL_OK;
        return found && seat.host ? seat.device : ll_catalog_find(&grounds->rulebook->catalog, topology.device);
    }
    if (report->run.device)
        return ll_catalog_find(&grounds->rulebook->catalog, report->run.device);
    double distance = SAME_TOTAL * total;
    LL_EACH (usual, in->table->totals) {
        if (fabs(usual->total - total) < distance) {
            distance = fabs(usual->total - total);
            nearest = usual->device;
        }
    }
    return nearest ? ll_catalog_find(&grounds->rulebook->catalog, nearest) : NULL;
}

static const char *last_name(const char *path, size_t *length)
{
    size_t end = strlen(path), start = 0;
    while (end > 1 && path[end - 1] == '/')
        end--;
    for (size_t i = 0; i < end; i++)
        start = path[i] == '/' ? i + 1 : start;
    *length = end - start;
    return path + start;
}

/* A pod's /models/x is taken for the Hub's org/x. The weights then have to agree as well. */
static bool names_checkpoint(const ll_run_report *report, const ll_checkpoint *checkpoint)
{
    const char *name = report->model ? report->model : report->run.model;
    size_t length = 0, own_length = 0;
    if (*report->layout.hex)
        return ll_digest_same(&report->layout, &checkpoint->layout.digest);
    /* A log under this name is of the model as it is stored, and not of a conversion. */
    if (!name || !checkpoint->name ||
        (checkpoint->kind == LL_CHECKPOINT_ESTIMATED && checkpoint->estimate.as > LL_AS_CONFIG))
        return false;
    const char *last = last_name(name, &length), *own = last_name(checkpoint->name, &own_length);
    return length == own_length && strncasecmp(last, own, length) == 0;
}

static ll_options options_of_report(ll_vllm_options *own, const ll_engine_run *run)
{
    const ll_run_options *said = &run->options;
    uint64_t context = ll_or(run->context, ll_or(said->context, 0));
    *own = (ll_vllm_options){.utilization = said->utilization,
                             .kv_cache_bytes = said->kv_bytes,
                             .max_num_seqs = said->sequences,
                             .max_num_batched_tokens = said->batched_tokens,
                             .enforce_eager = ll_or(said->eager, 0) ? LL_SWITCH_ON : LL_SWITCH_UNSET};
    return (ll_options){.dtype = ll_equal(said->dtype, "float32") ? LL_RUN_FLOAT32 : LL_RUN_AUTO,
                        .quantization = ll_equal(said->quantization, "fp8") ? "fp8" : NULL,
                        .context = {context ? LL_CONTEXT_GIVEN : LL_CONTEXT_DEFAULT, context},
                        .own = own};
}

static void read_report(reader *in, const ll_run_report *report, const ll_digest *record)
{
    const ll_engine_run *log = &report->run;
    const ll_run_options *said = &log->options;
    const char *version = log->version;
    const char *stock = ll_format(in->arena, "%s@", ll_server_names[log->server]);
    if (!version && report->runtime && ll_starts_with(report->runtime, stock))
        version = report->runtime + strlen(stock);
    ll_split_sizes split = {ll_or(said->tp, 1), ll_or(said->pp, 1), ll_or(said->dp, 1), 1,
                            ll_or(said->expert_parallel, 0) != 0};
    ll_sample run = unread_sample();
    double weights = NAN;
    run.origin = LL_SAMPLE_REPORTED;
    run.total = printed(ll_run_least(log, LL_FIGURE_TOTAL));
    run.outside_torch = printed(ll_run_most(log, LL_FIGURE_NON_TORCH));
    run.work.eager = ll_or(said->eager, 0);
    LL_EACH (rank, log->ranks) {
        if (!is_first_stage(rank->label, split.pp))
            continue;
        run.kv = fmin(run.kv, printed(rank->figures[LL_FIGURE_KV]));
        weights = fmax(weights, printed(rank->figures[LL_FIGURE_WEIGHTS]));
    }
    const ll_device *device = device_of_report(in, report, run.total);
    /* A log does not print all of a speculative config, so such a run cannot be placed. */
    bool of_checkpoint =
        run.kv > 0 && !ll_or(said->speculative, 0) && names_checkpoint(report, in->grounds->checkpoint);
    if (ll_engines[log->server]->is_forecast && names_checkpoint(report, in->grounds->checkpoint))
        LL_PUSH(in->arena, in->out->told, (ll_told_run){log, device, *record});
    if (!ll_engines[log->server]->is_forecast || !version)
        return;
    in->out->deviceless += of_checkpoint && !device && !report->topology && !log->device;
    if (!device || !ll_chip_has_target(device->chip))
        return;
    ll_vllm_options *own = ll_arena_alloc(in->arena, 1, sizeof *own);
    if (!own)
        return;
    ll_options options = options_of_report(own, log);
    if (of_checkpoint && place(&run, in, &options, version, device, split) &&
        !(fabs(weights - run.weights) > SAME_WEIGHTS * run.weights)) {
        run.outside_torch = NAN; /* it is within the cache's figure */
        LL_PUSH(in->arena, in->out->runs, run);
    } else {
        add_other(in, run, version, device, split);
    }
}

static int compare_entries(const void *left, const void *right)
{
    const entry *a = left, *b = right;
    if (!a->launch != !b->launch)
        return a->launch ? -1 : 1;
    if (a->observed_at != b->observed_at)
        return a->observed_at > b->observed_at ? -1 : 1;
    return ll_digest_compare(&a->record, &b->record);
}

/* A log that was added again, with other words about it, is one run. The newest words count. */
static bool is_repeated(const entry *first, const entry *next)
{
    for (const entry *newer = first; newer < next; newer++)
        if (newer->report && ll_digest_same(&newer->report->log, &next->report->log) &&
            newer->report->run.first_line == next->report->run.first_line)
            return true;
    return false;
}

ll_status ll_history_read(ll_history *out, ll_arena *arena, const ll_table *table, const ll_forecast_grounds *grounds)
{
    reader in = {.arena = arena, .table = table, .grounds = grounds, .out = out};
    LL_LIST(entry) entries = {0};
    *out = (ll_history){0};
    if (!grounds->contents->census.layout)
        return LL_OK;
    LL_EACH (launch, grounds->evidence->launches)
        LL_PUSH(arena, entries, (entry){launch, NULL, launch->observed_at, launch->record});
    LL_EACH (record, *grounds->reports) {
        ll_run_report *report = ll_arena_alloc(arena, 1, sizeof *report);
        /* A later version's record must not stop this one from answering. */
        if (report && ll_run_report_decode(report, arena, record->predicate) == LL_OK)
            LL_PUSH(arena, entries, (entry){NULL, report, record->observed_at, record->id});
    }
    LL_SORT(entries, compare_entries);
    LL_EACH (next, entries) {
        if (next->launch)
            read_launch(&in, next->launch);
        else if (!is_repeated(entries.items, next))
            read_report(&in, next->report, &next->record);
    }
    return ll_arena_status(arena);
}
