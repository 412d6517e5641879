#include "rules/launches.h"

#include "base/text.h"
#include "rules/engine/trial.h"
#include "rules/settings.h"
#include "rules/verdict.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    /* People reuse the names of runs, so a worker's record must be of about the same time. */
    LONGEST_RUN_MS = 24 * 60 * 60 * 1000
};

typedef struct {
    ll_arena *arena;
    const ll_row *row;
    const ll_catalog *catalog;
    const ll_profiles *profiles;
    ll_settings asked;
    ll_launch_match match;
} comparison;

static void differ(comparison *work, ll_difference part, const char *format, ...) LL_PRINTF(3, 4);

static void differ(comparison *work, ll_difference part, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    work->match.differs |= part;
    LL_PUSH(work->arena, work->match.differences, ll_vformat(work->arena, format, arguments));
    va_end(arguments);
}

/* By name and size, which the Hub gives too. The row's copy may have more: an engine downloads only what it reads. */
static void compare_companions(comparison *work, const ll_launch *launch)
{
    LL_EACH (had, launch->companions) {
        const ll_shard *here = NULL;
        if (ll_ends_with(had->name, ".py") && !ll_strings_have(&launch->flags, "trust-remote-code=true"))
            continue;
        LL_EACH (file, work->row->candidate->checkpoint.manifest.companions)
            here = ll_equal(file->name, had->name) ? file : here;
        if (!here || here->size != had->size)
            differ(work, LL_OTHER_CONTENT, here ? "another %s" : "a %s, which this copy lacks", had->name);
    }
}

static void compare_content(comparison *work, const ll_launch *launch)
{
    const ll_row *row = work->row;
    const ll_checkpoint *checkpoint = &row->candidate->checkpoint;
    if (checkpoint->kind != LL_CHECKPOINT_READ || !ll_digest_same(&launch->layout, &checkpoint->layout.digest))
        differ(work, LL_OTHER_CONTENT, "another revision of the checkpoint");
    else if (!ll_digest_is_set(&row->content))
        differ(work, LL_UNKNOWN_CONTENT,
               "weights that may be these: this copy is unsealed or has changed, so its digests are unknown");
    else if (!ll_digest_same(&launch->content, &row->content))
        differ(work, LL_OTHER_CONTENT, "other weights in the same layout");
    else
        compare_companions(work, launch);
}

static bool is_from_launch(const ll_runtime_fact *fact, const ll_launches *launches)
{
    LL_EACH (launch, *launches)
        if (ll_digest_same(&launch->record, &fact->record))
            return true;
    return false;
}

/* A launch names its image on its user's word. An upgrade in the container, or a mounted patch, shows in the files. */
static void compare_runtime(comparison *work, const ll_launch *launch, const ll_evidence *evidence)
{
    const ll_runtime_digests *ran = &launch->runtime.digests;
    const ll_digest *files = &ran->of[LL_INSTALLED_FILES];
    if (!ll_runtime_binds(ran, &work->row->runtime.digests)) {
        differ(work, LL_OTHER_RUNTIME, "--runtime %.12s", ll_runtime_primary(ran)->hex);
        return;
    }
    bool confirmed = false, denied = false;
    LL_EACH (fact, evidence->runtimes) {
        const ll_digest *probed = &fact->digests.of[LL_INSTALLED_FILES];
        if (fact->strength != LL_MEASURED || !ll_digest_is_set(probed) || !ll_runtime_binds(&fact->digests, ran) ||
            is_from_launch(fact, &evidence->launches))
            continue;
        *(ll_digest_same(probed, files) ? &confirmed : &denied) = true;
    }
    /* llama.cpp's digest is of the server, and a probe's of Python's packages. */
    if (denied && !confirmed && ll_digest_is_set(files) && launch->server != LL_SERVER_LLAMA_CPP)
        differ(work, LL_OTHER_RUNTIME, "other installed files (%.12s) than a probe found in this image", files->hex);
}

static bool is_like(const ll_launch_device *seen, const ll_device *device, const ll_catalog *catalog)
{
    if (!ll_equal(seen->vendor, device->vendor) || seen->capability != device->capability ||
        seen->total_bytes < device->capacity.low || seen->total_bytes > device->capacity.high)
        return false;
    if (device->host)
        return ll_equal(seen->name, device->model) && (seen->mig == LL_MIG_ON) == (device->mig == LL_MIG_ON);
    return seen->mig != LL_MIG_ON && ll_catalog_find(catalog, seen->name) == device;
}

static bool has_row_devices(const comparison *work, const ll_launch *launch)
{
    bool alike = work->row->device && launch->devices.count;
    LL_EACH (seen, launch->devices)
        alike = alike && is_like(seen, work->row->device, work->catalog);
    return alike;
}

static uint64_t ranks_on(const ll_launch *launch, const ll_row *row)
{
    return ll_device_is_cpu(row->device) ? row->ranks_per_host : launch->devices.count;
}

static void compare_devices(comparison *work, const ll_launch *launch)
{
    const ll_row *row = work->row;
    const ll_launch_device *first = launch->devices.items;
    if (!has_row_devices(work, launch))
        differ(work, LL_OTHER_DEVICES, "%s",
               first ? ll_format(work->arena, "%s with %s%s", first->name,
                                 ll_plural(work->arena, first->total_bytes, "byte"),
                                 first->mig == LL_MIG_ON ? " under MIG" : "")
                     : "no known device");
    if (launch->tp != row->split.tp || launch->pp != row->split.pp || launch->dp != row->split.dp)
        differ(work, LL_OTHER_DEVICES, "%s",
               ll_split_text(work->arena, &(ll_split_sizes){launch->tp, launch->pp, launch->dp, 1, false}));
    else if (ranks_on(launch, row) != row->ranks_per_host && !(work->match.differs & LL_OTHER_DEVICES))
        differ(work, LL_OTHER_DEVICES, "%s on a host", ll_plural(work->arena, launch->devices.count, "rank"));
}

/* What leaving a flag out comes to, where that depends on the subject and is known for certain. Else NULL. */
static const char *default_of(const comparison *work, const ll_launch *launch, const char *name, bool of_row)
{
    const ll_row *row = work->row;
    ll_profile profile;
    if (launch->server != LL_SERVER_VLLM)
        return NULL;
    if (ll_equal(name, "max-model-len")) {
        ll_maybe held = launch->form == LL_LAUNCH_SERVED ? launch->served.context : (ll_maybe){0};
        ll_maybe context = !of_row ? held : row->laws.binding ? row->laws.context : (ll_maybe){0};
        return context.known ? ll_format(work->arena, "%" PRIu64, context.value) : NULL;
    }
    if (ll_equal(name, "distributed-executor-backend") && !row->candidate->options.nodes.known && row->split.dp == 1 &&
        ll_split_ranks(&row->split) > 1)
        return row->ranks_per_host < ll_split_ranks(&row->split) ? "ray" : "mp";
    if (ll_equal(name, "gpu-memory-utilization") && row->laws.binding &&
        ll_profiles_find(&profile, work->profiles, row->laws.release)) {
        ll_basis basis = {0};
        ll_ratio share =
            ll_utilization(&basis, profile, &(ll_options){.kv_cache_bytes = row->candidate->options.kv_cache_bytes});
        return basis.unchecked ? NULL : ll_ratio_text(work->arena, share);
    }
    return NULL;
}

static void compare_setting(comparison *work, const ll_launch *launch, const char *name, const char *ran,
                            const char *asked)
{
    if (ll_equal(ran ? ran : default_of(work, launch, name, false),
                 asked ? asked : default_of(work, launch, name, true)))
        return;
    const char *spelled = name[0] == '$' ? name + 1 : ll_format(work->arena, "%s%s", name[0] == '-' ? "" : "--", name);
    if (!ran)
        differ(work, LL_OTHER_OPTIONS, "no %s", spelled);
    else if (name[0] == '$')
        differ(work, LL_OTHER_OPTIONS, "%s=%s", spelled, ran);
    else
        differ(work, LL_OTHER_OPTIONS, "%s%s%s", spelled, ll_equal(ran, "true") ? "" : " ",
               ll_equal(ran, "true") ? "" : ran);
}

static void compare_options(comparison *work, const ll_launch *launch)
{
    if (launch->server != work->row->candidate->options.server) {
        differ(work, LL_OTHER_OPTIONS, "the engine %s (paste its command after --)", ll_server_names[launch->server]);
        return;
    }
    ll_settings ran = ll_settings_that_count(work->arena, work->profiles, launch->server, &launch->flags, &launch->env);
    LL_EACH (setting, ran)
        compare_setting(work, launch, setting->name, setting->value, ll_settings_get(&work->asked, setting->name));
    LL_EACH (setting, work->asked)
        if (!ll_settings_get(&ran, setting->name))
            compare_setting(work, launch, setting->name, NULL, setting->value);
}

/* A worker whose own command gives other sizes belongs to another attempt under the same name. */
static bool worked_for(const ll_launch *worker, const ll_launch *head)
{
    bool same_command = !worker->tp || (worker->server == head->server && worker->tp == head->tp &&
                                        worker->pp == head->pp && worker->dp == head->dp);
    return worker->form == LL_LAUNCH_WORKER && same_command && ll_equal(worker->run, head->run) &&
           !ll_equal(worker->machine, head->machine) &&
           llabs(worker->observed_at - head->observed_at) <= LONGEST_RUN_MS;
}

/* Each host counts once, and not at all if one of its records is of another runtime, checkpoint or device. */
static void count_workers(comparison *work, const ll_launch *head, const ll_launches *all)
{
    ll_strings good = {0}, bad = {0}, hashed = {0};
    uint64_t ranks = ll_split_ranks(&work->row->split), covered = work->row->ranks_per_host;
    LL_EACH (worker, *all) {
        if (!worked_for(worker, head))
            continue;
        const ll_digest *files = &worker->runtime.digests.of[LL_INSTALLED_FILES];
        bool alike = ll_runtime_binds(&worker->runtime.digests, &head->runtime.digests) &&
                     ll_digest_same(files, &head->runtime.digests.of[LL_INSTALLED_FILES]) &&
                     has_row_devices(work, worker) && ranks_on(worker, work->row) >= work->row->ranks_per_host &&
                     (!ll_digest_is_set(&worker->content) || ll_digest_same(&worker->content, &head->content));
        ll_strings *hosts = alike ? &good : &bad;
        if (!ll_strings_have(hosts, worker->machine))
            LL_PUSH(work->arena, *hosts, worker->machine);
        if (ll_digest_is_set(&worker->content))
            LL_PUSH(work->arena, hashed, worker->machine);
        ll_digests_add(&work->match.workers, work->arena, &worker->record);
    }
    LL_EACH (machine, good) {
        covered += ll_strings_have(&bad, *machine) ? 0 : work->row->ranks_per_host;
        work->match.copies_unseen |= !ll_strings_have(&hashed, *machine);
    }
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
    return launch->form <= LL_LAUNCH_SERVED &&
           (ll_equal(launch->model, checkpoint->name) ||
            (launch->seal && ll_equal(launch->seal->location, checkpoint->name)) ||
            (checkpoint->kind == LL_CHECKPOINT_READ && ll_digest_same(&launch->layout, &checkpoint->layout.digest)));
}

ll_status ll_launches_match(ll_launch_matches *out, ll_arena *arena, const ll_row *row, const ll_evidence *evidence,
                            const ll_catalog *catalog)
{
    comparison work = {.arena = arena, .row = row, .catalog = catalog};
    *out = (ll_launch_matches){0};
    LL_EACH (launch, evidence->launches) {
        if (!is_related(launch, &row->candidate->checkpoint))
            continue;
        if (!work.profiles) {
            ll_strings flags, env;
            LL_TRY(ll_profiles_load(&work.profiles, arena));
            ll_launch_settings(&flags, &env, arena, &row->candidate->options);
            work.asked = ll_settings_that_count(arena, work.profiles, row->candidate->options.server, &flags, &env);
        }
        work.match = (ll_launch_match){.launch = launch};
        if (launch->form != LL_LAUNCH_INCONCLUSIVE || ll_digest_is_set(&launch->content))
            compare_content(&work, launch);
        compare_runtime(&work, launch, evidence);
        compare_devices(&work, launch);
        compare_options(&work, launch);
        if (!work.match.differs)
            count_workers(&work, launch, &evidence->launches);
        LL_PUSH(arena, *out, work.match);
    }
    LL_SORT(*out, compare_matches);
    return ll_arena_status(arena);
}
