#include "rules/rehearsal_matches.h"

#include "base/replace.h"
#include "base/text.h"
#include "receipts/capability.h"
#include "rules/driver.h"
#include "rules/engine/settings.h"
#include "rules/launch_files.h"
#include "rules/launch_options.h"
#include "rules/verdict.h"

bool ll_installs_release(ll_arena *arena, const ll_runtime_fact *installation, const ll_row *row)
{
    ll_lineage lineage = {0};
    ll_lineage_add(&lineage, arena, installation);
    return row->runtime.kind == LL_RUNTIME_STOCK && row->runtime.server == installation->server &&
           ll_equal(ll_lineage_release(&lineage), row->runtime.version);
}

/* A release leaves the versions of Transformers and its other packages open, and may start with others. */
static bool blames_packages(ll_arena *arena, const ll_rehearsal *ran)
{
    const ll_rehearsal_reply *reply = &ran->reply;
    return ran->outcome == LL_REHEARSAL_REJECTED &&
           ((reply->where && *reply->where && !ll_starts_with(reply->where, "vllm/")) ||
            ll_matches_any(arena, ll_format(arena, "%s %s", reply->where ? reply->where : "", reply->error),
                           "*[Tt]ransformers* *Config'?object*"));
}

static void compare_runtime(ll_comparison *work, const ll_rehearsal *rehearsal)
{
    const ll_runtime_fact *ran = &rehearsal->runtime;
    const ll_runtime *asked = &work->row->runtime;
    const ll_digest *files = &asked->digests.of[LL_INSTALLED_FILES];
    const char *digest = ll_runtime_primary(&ran->digests)->hex;
    bool of_release = ll_installs_release(work->arena, ran, work->row);
    if (ran->server != work->row->candidate->options.server)
        ll_comparison_differs(work, LL_OTHER_RUNTIME, "%s as its engine", ll_engines[ran->server]->title);
    else if (of_release && blames_packages(work->arena, rehearsal))
        ll_comparison_differs(work, LL_UNKNOWN_FILES, "the packages of --runtime %.12s, which may be yours", digest);
    else if (of_release)
        ll_comparison_assumes(work, "Your vLLM %s has the same other packages as the rehearsed installation, %.12s.",
                              asked->version, digest);
    else if (!ll_runtime_binds(&ran->digests, &asked->digests))
        ll_comparison_differs(work, LL_OTHER_RUNTIME, "--runtime %.12s", digest);
    else if (ll_digest_is_set(files) && !ll_digest_same(files, &ran->digests.of[LL_INSTALLED_FILES]))
        ll_comparison_differs(work, LL_OTHER_RUNTIME, "other installed files than this image has");
}

/* GPUs that get no rank make no difference. */
static bool has_same_hosts(const ll_rehearsal *ran, const ll_row *row)
{
    uint64_t ranks = ll_split_ranks(&row->split);
    return (ranks <= ran->per_host && ranks <= row->topology.per_host) ||
           (ran->hosts == row->topology.hosts && ran->per_host == row->topology.per_host);
}

static void compare_devices(ll_comparison *work, const ll_rehearsal *ran)
{
    const ll_row *row = work->row;
    const ll_device *device = row->device;
    if (!device || !ll_equal(device->name, ran->device.name) || device->chip.vendor != LL_CHIP_NVIDIA)
        ll_comparison_differs(work, LL_OTHER_DEVICES, "--on %s", ran->device.name);
    else if (ll_chip_capability(device->chip) != ran->device.capability ||
             device->capacity.high < ran->device.capacity.low || device->capacity.low > ran->device.capacity.high)
        ll_comparison_differs(work, LL_OTHER_DEVICES, "GPUs of compute capability %s with %s",
                              ll_capability_text(work->arena, ran->device.capability),
                              ll_interval_text(work->arena, ran->device.capacity));
    /* A pass never lifts an objection to a driver, so only a rejection depends on it. */
    else if (ran->outcome == LL_REHEARSAL_REJECTED && ran->device.driver &&
             !ll_equal(ran->device.driver, ll_row_driver(row)))
        ll_comparison_differs(work, LL_OTHER_DEVICES, "driver %s", ran->device.driver);
    if (ran->tp != row->split.tp || ran->pp != row->split.pp || ran->dp != row->split.dp)
        ll_comparison_differs(work, LL_OTHER_DEVICES, "%s",
                              ll_split_text(work->arena, &(ll_split_sizes){ran->tp, ran->pp, ran->dp, 1, false}));
    else if (!has_same_hosts(ran, row))
        ll_comparison_differs(work, LL_OTHER_DEVICES, "%s of %s", ll_plural(work->arena, ran->hosts, "host"),
                              ll_plural(work->arena, ran->per_host, "GPU"));
}

/* Mistral's params.json is among these. The Hub gives their digests, and a folder only its stamps. */
static void compare_beside(ll_comparison *work, const ll_rehearsal *ran)
{
    const ll_candidate *candidate = work->row->candidate;
    const ll_shards *here = &candidate->checkpoint.manifest.beside;
    if (here->count != ran->beside.count)
        ll_comparison_differs(work, LL_OTHER_CONTENT, "other files beside the weights");
    for (size_t i = 0; here->count == ran->beside.count && i < here->count; i++) {
        const ll_stamp *had = &ran->beside.items[i];
        bool same = ll_digest_is_set(&had->content) && ll_digest_same(&had->content, &here->items[i].content);
        LL_EACH (stamp, candidate->stamps)
            same |= ll_stamp_same(stamp, had);
        if (!same)
            ll_comparison_differs(work, LL_OTHER_CONTENT, "another copy of %s", had->name);
    }
}

static ll_status compare_files(ll_comparison *work, const ll_rehearsal *ran)
{
    const ll_candidate *candidate = work->row->candidate;
    ll_digest packaging;
    LL_TRY(ll_packaging_digest(&packaging, work->arena, &candidate->checkpoint.manifest));
    if (!ll_digest_same(&packaging, &ran->packaging))
        ll_comparison_differs(work, LL_OTHER_CONTENT, "the same tensors in files with other names or encodings");
    if (candidate->altered)
        ll_comparison_differs(work, LL_OTHER_CONTENT, "none of the changes that this deployment's container makes");
    compare_beside(work, ran);
    ll_compare_files(work);
    return LL_OK;
}

/* A flag that has no effect on a start may still have been what the parser rejected. */
static void compare_every_flag(ll_comparison *work, const ll_rehearsal *ran, const ll_asked_options *asked)
{
    ll_settings flags = ll_settings_split(work->arena, &ran->flags);
    LL_EACH (flag, flags)
        if (!ll_flag_is_compared_apart(work->arena, ran->runtime.server, flag->name) &&
            !ll_equal(flag->value, ll_settings_get(&asked->flags, flag->name)))
            ll_comparison_differs(work, LL_OTHER_OPTIONS, "--%s %s", flag->name, flag->value);
}

static ll_strings reworded(ll_arena *arena, ll_strings texts)
{
    LL_EACH (text, texts)
        *text = ll_replace(arena, *text, "he launch", "he rehearsal");
    return texts;
}

/* Its files and options are compared as a launch's are. */
static ll_status compare(ll_rehearsal_match *out, ll_arena *arena, const ll_row *row, const ll_rehearsal *ran,
                         const ll_asked_options *asked)
{
    bool rejected = ran->outcome == LL_REHEARSAL_REJECTED;
    ll_launch start = {.server = ran->runtime.server,
                       .runtime = ran->runtime,
                       .inputs = ran->inputs,
                       .inherited = ran->inherited,
                       .flags = ran->flags,
                       .env = ran->env,
                       .form = rejected ? LL_LAUNCH_FAILED : LL_LAUNCH_INCONCLUSIVE,
                       .failure.detail = ran->reply.error};
    ll_comparison work = {arena, row, {.launch = &start}};
    compare_runtime(&work, ran);
    LL_TRY(compare_files(&work, ran));
    compare_devices(&work, ran);
    ll_compare_options(&work, asked);
    if (rejected && !work.match.differs && ll_equal(ran->reply.step, "arguments"))
        compare_every_flag(&work, ran, asked);
    *out =
        (ll_rehearsal_match){ran, work.match.differs, work.match.differences, reworded(arena, work.match.assumptions)};
    return LL_OK;
}

static int compare_matches(const void *a, const void *b)
{
    const ll_rehearsal_match *left = a, *right = b;
    if (left->differences.count != right->differences.count)
        return left->differences.count < right->differences.count ? -1 : 1;
    return ll_digest_compare(&left->rehearsal->record, &right->rehearsal->record);
}

ll_status ll_rehearsals_match(ll_rehearsal_matches *out, ll_arena *arena, const ll_row *row,
                              const ll_evidence *evidence)
{
    const ll_checkpoint *checkpoint = &row->candidate->checkpoint;
    ll_asked_options asked = {0};
    *out = (ll_rehearsal_matches){0};
    LL_EACH (ran, evidence->rehearsals) {
        ll_rehearsal_match match;
        if (checkpoint->kind != LL_CHECKPOINT_READ || !ll_digest_same(&ran->layout, &checkpoint->layout.digest))
            continue;
        LL_TRY(out->count ? LL_OK : ll_asked_options_read(&asked, arena, row, evidence));
        LL_TRY(compare(&match, arena, row, ran, &asked));
        LL_PUSH(arena, *out, match);
    }
    LL_SORT(*out, compare_matches);
    return ll_arena_status(arena);
}
