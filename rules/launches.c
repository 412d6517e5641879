#include "rules/launches.h"

#include "base/text.h"
#include "rules/driver.h"
#include "rules/launch_files.h"
#include "rules/launch_options.h"
#include "rules/verdict.h"

#include <stdlib.h>

enum {
    /* People reuse the names of runs, so a worker's record must be of about the same time. */
    LONGEST_RUN_MS = 24 * 60 * 60 * 1000
};

/* What is the same for each launch, so that none has to go through all the evidence. */
typedef struct {
    const ll_catalog *catalog;
    ll_asked_options asked;
    ll_digest configs;
    LL_LIST(const ll_runtime_fact *) probes; /* that listed a runtime's files */
    LL_LIST(const ll_launch *) workers;
} row_facts;

void ll_comparison_differs(ll_comparison *work, ll_difference part, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    work->match.differs |= part;
    LL_PUSH(work->arena, work->match.differences, ll_vformat(work->arena, format, arguments));
    va_end(arguments);
}

void ll_comparison_assumes(ll_comparison *work, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    LL_PUSH(work->arena, work->match.assumptions, ll_vformat(work->arena, format, arguments));
    va_end(arguments);
}

/* The row's content, had its configs been saved as the launch's were. */
static ll_status content_under(ll_digest *out, ll_arena *arena, const ll_row *row, const ll_digest *layout)
{
    ll_manifest manifest = row->candidate->checkpoint.manifest;
    ll_seal seal = row->seal ? *row->seal : (ll_seal){0};
    manifest.layout = seal.layout = *layout;
    return row->seal ? ll_seal_content(out, arena, &seal) : ll_manifest_content(out, arena, &manifest);
}

static ll_status compare_content(ll_comparison *work, const row_facts *facts)
{
    const ll_row *row = work->row;
    const ll_launch *launch = work->match.launch;
    const ll_checkpoint *checkpoint = &row->candidate->checkpoint;
    bool same_layout =
        checkpoint->kind == LL_CHECKPOINT_READ && ll_digest_same(&launch->layout, &checkpoint->layout.digest);
    bool respaced = !same_layout && ll_digest_same(&launch->configs, &facts->configs);
    ll_digest content = row->content;
    if (respaced && ll_digest_is_set(&content))
        LL_TRY(content_under(&content, work->arena, row, &launch->layout));
    if (!same_layout && !respaced) {
        ll_comparison_differs(work, LL_OTHER_CONTENT, "another revision of the checkpoint");
        return LL_OK;
    }
    if (!ll_digest_is_set(&content))
        ll_comparison_differs(
            work, LL_UNKNOWN_CONTENT,
            "weights that may be these: this copy is unsealed or has changed, so its digests are unknown");
    else if (!ll_digest_same(&launch->content, &content))
        ll_comparison_differs(work, LL_OTHER_CONTENT, "other weights in the same layout");
    if (!(work->match.differs & LL_OTHER_CONTENT))
        ll_compare_files(work);
    return LL_OK;
}

/* A launch names its image on its user's word. An upgrade in the container, or a mounted patch, shows in the files. */
static void compare_runtime(ll_comparison *work, const row_facts *facts)
{
    const ll_launch *launch = work->match.launch;
    const ll_runtime_digests *ran = &launch->runtime.digests;
    const ll_digest *files = &ran->of[LL_INSTALLED_FILES];
    if (!ll_runtime_binds(ran, &work->row->runtime.digests)) {
        ll_comparison_differs(work, LL_OTHER_RUNTIME, "--runtime %.12s", ll_runtime_primary(ran)->hex);
        return;
    }
    bool confirmed = false, denied = false;
    LL_EACH (probe, facts->probes)
        if (ll_runtime_binds(&(*probe)->digests, ran))
            *(ll_digest_same(&(*probe)->digests.of[LL_INSTALLED_FILES], files) ? &confirmed : &denied) = true;
    /* A native engine's digest is of its program, and a probe's of Python's packages. */
    if (denied && !confirmed && ll_digest_is_set(files) && ll_servers[launch->server].package)
        ll_comparison_differs(work, LL_OTHER_RUNTIME, "other installed files (%.12s) than a probe found in this image",
                              files->hex);
}

static bool is_like(const ll_launch_device *seen, const ll_device *device, const ll_catalog *catalog)
{
    if (device->mixed || device->strength == LL_REPORTED ||
        !ll_chips_same(ll_chip_of(seen->vendor, seen->capability), device->chip) ||
        seen->total_bytes < device->capacity.low || seen->total_bytes > device->capacity.high)
        return false;
    if (device->host)
        return ll_equal(seen->name, device->model) && (seen->mig == LL_MIG_ON) == (device->mig == LL_MIG_ON);
    return (seen->mig == LL_MIG_ON) == (device->mig == LL_MIG_ON) &&
           ll_catalog_identify(catalog, seen->name, (ll_interval){seen->total_bytes, seen->total_bytes}) == device;
}

static bool has_row_devices(const ll_row *row, const ll_launch *launch, const ll_catalog *catalog)
{
    bool alike = row->device && launch->devices.count;
    LL_EACH (seen, launch->devices)
        alike = alike && is_like(seen, row->device, catalog);
    return alike;
}

static uint64_t ranks_on(const ll_launch *launch, const ll_row *row)
{
    return ll_device_is_cpu(row->device) ? row->ranks_per_host : launch->devices.count;
}

/* For a card of the row's own model, whose name alone would not say what is wrong with it. */
static const char *size_text(ll_arena *arena, const ll_launch_device *seen, const ll_row *row,
                             const ll_catalog *catalog)
{
    const ll_device *device = row->device;
    if (!device ||
        !(device->host ? ll_equal(seen->name, device->model) : ll_catalog_find(catalog, seen->name) == device) ||
        (seen->total_bytes >= device->capacity.low && seen->total_bytes <= device->capacity.high))
        return "";
    if (device->host)
        return ll_format(arena, ", where the GPUs of %s have %s", device->host,
                         ll_count_text(arena, device->capacity.low));
    return ll_format(arena, ", outside the %s that a %s has (probe that host, and name it with --on)",
                     ll_interval_text(arena, device->capacity), device->name);
}

static void compare_devices(ll_comparison *work, const ll_catalog *catalog)
{
    const ll_row *row = work->row;
    const ll_launch *launch = work->match.launch;
    const ll_launch_device *first = launch->devices.items;
    if (!first)
        ll_comparison_differs(work, LL_OTHER_DEVICES, "no known device");
    else if (!has_row_devices(row, launch, catalog))
        ll_comparison_differs(work, LL_OTHER_DEVICES, "%s with %s%s", first->name,
                              ll_plural(work->arena, first->total_bytes, "byte"),
                              first->mig == LL_MIG_ON ? " under MIG" : size_text(work->arena, first, row, catalog));
    else if (launch->form == LL_LAUNCH_SERVED)
        ll_compare_drivers(work);
    if (launch->tp != row->split.tp || launch->pp != row->split.pp || launch->dp != row->split.dp)
        ll_comparison_differs(
            work, LL_OTHER_DEVICES, "%s",
            ll_split_text(work->arena, &(ll_split_sizes){launch->tp, launch->pp, launch->dp, 1, false}));
    else if (ranks_on(launch, row) != row->ranks_per_host && !(work->match.differs & LL_OTHER_DEVICES))
        ll_comparison_differs(work, LL_OTHER_DEVICES, "%s on a host",
                              ll_plural(work->arena, launch->devices.count, "rank"));
}

/* A worker whose own command gives other sizes belongs to another attempt under the same name. */
static bool worked_for(const ll_launch *worker, const ll_launch *head)
{
    bool same_command = !worker->tp || (worker->server == head->server && worker->tp == head->tp &&
                                        worker->pp == head->pp && worker->dp == head->dp);
    return same_command && ll_equal(worker->run, head->run) && !ll_equal(worker->machine, head->machine) &&
           llabs(worker->observed_at - head->observed_at) <= LONGEST_RUN_MS;
}

/* Each host counts once, and not at all if one of its records is of another runtime, checkpoint or device. */
static void count_workers(ll_comparison *work, const row_facts *facts)
{
    const ll_launch *head = work->match.launch;
    bool copies_unseen = false;
    ll_strings good = {0}, bad = {0}, hashed = {0};
    uint64_t ranks = ll_split_ranks(&work->row->split), covered = work->row->ranks_per_host;
    for (size_t i = 0; covered < ranks && i < facts->workers.count; i++) {
        const ll_launch *worker = facts->workers.items[i];
        if (!worked_for(worker, head))
            continue;
        const ll_digest *files = &worker->runtime.digests.of[LL_INSTALLED_FILES];
        bool alike = ll_runtime_binds(&worker->runtime.digests, &head->runtime.digests) &&
                     ll_digest_same(files, &head->runtime.digests.of[LL_INSTALLED_FILES]) &&
                     has_row_devices(work->row, worker, facts->catalog) &&
                     ranks_on(worker, work->row) >= work->row->ranks_per_host &&
                     (!ll_digest_is_set(&worker->content) || ll_digest_same(&worker->content, &head->content)) &&
                     ll_worker_has_files(worker, head);
        ll_strings *hosts = alike ? &good : &bad;
        if (!ll_strings_have(hosts, worker->machine))
            LL_PUSH(work->arena, *hosts, worker->machine);
        if (ll_digest_is_set(&worker->content))
            LL_PUSH(work->arena, hashed, worker->machine);
        ll_digests_add(&work->match.workers, work->arena, &worker->record);
    }
    LL_EACH (machine, good) {
        covered += ll_strings_have(&bad, *machine) ? 0 : work->row->ranks_per_host;
        copies_unseen |= !ll_strings_have(&hashed, *machine);
    }
    if (copies_unseen)
        ll_comparison_assumes(work,
                              "The other hosts loaded the same weights: `loadline-load rank` was given no MODEL.");
    work->match.ranks_owed = ranks - ll_min(covered, ranks);
}

static int compare_matches(const void *a, const void *b)
{
    const ll_launch_match *left = a, *right = b;
    if (left->differences.count != right->differences.count)
        return left->differences.count < right->differences.count ? -1 : 1;
    if (left->launch->form != right->launch->form)
        return left->launch->form > right->launch->form ? -1 : 1;
    return ll_digest_compare(&left->launch->record, &right->launch->record);
}

static bool is_related(const ll_launch *launch, const ll_checkpoint *checkpoint)
{
    return launch->form <= LL_LAUNCH_SERVED && checkpoint->kind != LL_CHECKPOINT_ESTIMATED &&
           (ll_equal(launch->model, checkpoint->name) ||
            (launch->seal && ll_equal(launch->seal->location, checkpoint->name)) ||
            (checkpoint->kind == LL_CHECKPOINT_READ && ll_digest_same(&launch->layout, &checkpoint->layout.digest)));
}

static ll_status gather(row_facts *facts, ll_arena *arena, const ll_row *row, const ll_evidence *evidence)
{
    const ll_checkpoint *checkpoint = &row->candidate->checkpoint;
    LL_EACH (fact, evidence->runtimes)
        if (fact->strength == LL_MEASURED && !fact->by_launch &&
            ll_digest_is_set(&fact->digests.of[LL_INSTALLED_FILES]))
            LL_PUSH(arena, facts->probes, fact);
    LL_EACH (launch, evidence->launches)
        if (launch->form == LL_LAUNCH_WORKER)
            LL_PUSH(arena, facts->workers, launch);
    if (checkpoint->kind == LL_CHECKPOINT_READ && checkpoint->layout.container != LL_GGUF)
        LL_TRY(ll_configs_digest(&facts->configs, arena, checkpoint->config, checkpoint->quant_config));
    return ll_asked_options_read(&facts->asked, arena, row, evidence);
}

ll_status ll_launches_match(ll_launch_matches *out, ll_arena *arena, const ll_row *row, const ll_evidence *evidence,
                            const ll_catalog *catalog)
{
    row_facts facts = {.catalog = catalog};
    *out = (ll_launch_matches){0};
    LL_EACH (launch, evidence->launches) {
        ll_comparison work = {arena, row, {.launch = launch}};
        if (!is_related(launch, &row->candidate->checkpoint))
            continue;
        LL_TRY(out->count ? LL_OK : gather(&facts, arena, row, evidence));
        if (launch->form != LL_LAUNCH_INCONCLUSIVE || ll_digest_is_set(&launch->content))
            LL_TRY(compare_content(&work, &facts));
        compare_runtime(&work, &facts);
        compare_devices(&work, catalog);
        ll_compare_options(&work, &facts.asked);
        if (!work.match.differs)
            count_workers(&work, &facts);
        LL_PUSH(arena, *out, work.match);
    }
    LL_SORT(*out, compare_matches);
    return ll_arena_status(arena);
}
