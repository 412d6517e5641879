/* Applies a control's mutations to copies of a case, its evidence and the catalog, and folds those. */
#include "cli/witness/control.h"

#include "base/text.h"
#include "core/checkpoint_store.h"
#include "rules/common/host.h"

#include <stdlib.h>

/* The row points into this, so it lives in the arena. */
typedef struct {
    ll_arena *arena;
    const ll_control *control;
    ll_judging job; /* with a catalog and a dossier of its own */
    ll_case one;
    ll_time at;
    ll_rulebook rulebook; /* a copy, whose catalog may be changed */
} supposition;

/* Gives a list items of its own. */
#define UNSHARE(arena, list)               \
    do {                                   \
        __typeof__(list) shared_ = (list); \
        (list) = (__typeof__(list)){0};    \
        LL_EACH (item_, shared_)           \
            LL_PUSH(arena, list, *item_);  \
    } while (0)

static ll_status fold(supposition *it)
{
    return ll_judging_suppose(&it->one.row, &it->job, &it->job.dossier, &it->one.candidate, it->at);
}

static ll_status scramble(ll_digest *digest)
{
    ll_digest before = *digest;
    return ll_digest_of(digest, ll_span_of(before.hex));
}

static ll_status change_request(supposition *it)
{
    ll_candidate before = it->one.candidate, *after = &it->one.candidate;
    ll_request request = it->one.request;
    ll_judging prepared;
    ll_runtime runtime;
    ll_request_detach(&request);
    LL_TRY(ll_request_read(&request, it->arena, it->control->request, LL_CONTROL_REQUEST_KEYS));
    LL_TRY(
        ll_judging_prepare(&prepared, it->arena, &(ll_check_request){0}, &(ll_deployments){.rows = {&request, 1, 1}}));
    it->one = prepared.cases.items[0];
    after->checkpoint = before.checkpoint;
    after->stamps = before.stamps;
    after->inputs = before.inputs;
    after->warnings = before.warnings;
    if (!ll_equal(after->options.model, before.options.model) ||
        !ll_equal(after->options.revision, before.options.revision))
        return ll_fail(LL_EINVALID, "it names another model, which would have to be recorded; use 'revision'");
    if (ll_topology_is_local(&after->topology) && !it->job.local.name)
        return ll_fail(LL_EINVALID, "this machine would have to be probed and recorded");
    LL_TRY(ll_dossier_runtime(&runtime, &it->job.dossier, after->runtime, after->assume, it->at));
    return ll_judging_choose_server(&it->one, it->arena, &runtime);
}

/* The checkpoint was found before any record was hidden. */
static ll_status drop_checkpoint(supposition *it, const ll_digests *hidden)
{
    ll_checkpoint *checkpoint = &it->one.candidate.checkpoint;
    const char *name = checkpoint->name, *revision = checkpoint->revision;
    bool dropped = false;
    LL_EACH (id, checkpoint->evidence)
        dropped |= hidden->count && bsearch(id, hidden->items, hidden->count, sizeof *id, ll_digest_compare);
    return dropped ? ll_checkpoint_from_reports(checkpoint, it->arena, &it->job.dossier.evidence, name, revision)
                   : LL_OK;
}

/* As a fine-tune is: the same headers over other weights. */
static ll_status change_weights(supposition *it, const char *commit)
{
    ll_candidate *candidate = &it->one.candidate;
    ll_checkpoint *checkpoint = &candidate->checkpoint;
    UNSHARE(it->arena, checkpoint->manifest.shards);
    LL_EACH (shard, checkpoint->manifest.shards)
        LL_TRY(ll_digest_is_set(&shard->content) ? scramble(&shard->content) : LL_OK);
    checkpoint->manifest.commit = commit;
    checkpoint->revision = commit;
    candidate->stamps = (ll_stamps){0};
    return LL_OK;
}

static ll_status change_revision(supposition *it)
{
    static const char other_commit[] = "0123456789012345678901234567890123456789";
    ll_checkpoint *checkpoint = &it->one.candidate.checkpoint;
    const char *name = checkpoint->name, *revision = it->control->revision;
    bool any = ll_equal(revision, "another");
    if (any && checkpoint->kind == LL_CHECKPOINT_READ)
        return change_weights(it, checkpoint->revision ? other_commit : NULL);
    if (!checkpoint->revision)
        return ll_fail(LL_EINVALID, "%s has no revision to change", name);
    revision = any ? other_commit : revision;
    ll_status status = ll_checkpoint_find_commit(checkpoint, &it->job.session, name, revision);
    return status == LL_ENOTFOUND
               ? ll_checkpoint_from_reports(checkpoint, it->arena, &it->job.dossier.evidence, name, revision)
               : status;
}

/* As a rebuilt image is: known under the same name, claiming the same version, and with another digest. */
static ll_status change_digest(supposition *it)
{
    const ll_runtime *runtime = &it->one.row.runtime;
    ll_evidence *evidence = &it->job.dossier.evidence;
    ll_runtime_digests digests = runtime->digests;
    if (runtime->kind != LL_RUNTIME_RECORDED)
        return ll_fail(LL_EINVALID, "the deployment has no recorded runtime, so there is no digest to change");
    if (it->control->digest == LL_DIGEST_OTHER_KIND) {
        const ll_digest *primary = ll_runtime_primary(&runtime->digests);
        digests = (ll_runtime_digests){0};
        digests.of[primary == &runtime->digests.of[LL_IMAGE_CONFIG] ? LL_IMAGE_MANIFEST : LL_IMAGE_CONFIG] = *primary;
    } else {
        for (size_t kind = 0; kind < LL_RUNTIME_DIGEST_KINDS; kind++)
            LL_TRY(ll_digest_is_set(&digests.of[kind]) ? scramble(&digests.of[kind]) : LL_OK);
    }
    const char *name = ll_format(it->arena, "%s (rebuilt)", runtime->given);
    LL_PUSH(it->arena, evidence->bindings,
            (ll_binding){
                .name = name, .what = LL_NAMES_RUNTIME, .runtime = digests, .record = *ll_runtime_primary(&digests)});
    LL_PUSH(it->arena, evidence->runtimes,
            (ll_runtime_fact){.digests = digests,
                              .version = runtime->version,
                              .source = runtime->version ? LL_SOURCE_CLAIMED : LL_SOURCE_UNKNOWN,
                              .strength = LL_REPORTED,
                              .record = *ll_runtime_primary(&digests)});
    it->one.candidate.runtime = name;
    return LL_OK;
}

static ll_status change_figure(uint64_t *figure, const ll_byte_change *change)
{
    bool undefined = change->how == LL_BYTES_FEWER && change->bytes > *figure;
    *figure = change->how == LL_BYTES_FEWER
                  ? *figure - change->bytes
                  : ll_add(&undefined, change->how == LL_BYTES_MORE ? *figure : 0, change->bytes);
    return undefined ? ll_fail(LL_EINVALID, "the changed size would be below zero or too large") : LL_OK;
}

static ll_status change_interval(ll_interval *interval, const ll_byte_change *change)
{
    LL_TRY(change_figure(&interval->low, change));
    return change_figure(&interval->high, change);
}

static ll_status change_artifact(supposition *it, const ll_byte_change *change)
{
    ll_checkpoint *checkpoint = &it->one.candidate.checkpoint;
    const ll_contents *contents = &it->one.row.contents;
    if (!contents->file_bytes.known || ll_contents_are_gguf(contents))
        return ll_fail(LL_EINVALID, "the size of the deployment's files is not known");
    return change_figure(checkpoint->kind == LL_CHECKPOINT_READ ? &checkpoint->layout.file_bytes
                                                                : &checkpoint->report.file_bytes.value,
                         change);
}

static ll_status change_payload(supposition *it, const ll_byte_change *change)
{
    ll_checkpoint *checkpoint = &it->one.candidate.checkpoint;
    ll_checkpoint_report *report = &checkpoint->report;
    const ll_contents *contents = &it->one.row.contents;
    bool experts = ll_contents_have_experts(contents);
    ll_maybe payload = experts ? contents->classes[LL_CLASS_ROUTED_EXPERTS] : contents->payload_bytes;
    if (checkpoint->kind != LL_CHECKPOINT_REPORTED || !payload.known)
        return ll_fail(LL_EINVALID,
                       "only a payload size from a facts file can be changed, and this one was read from the tensors");
    if (!experts)
        return change_figure(&report->payload_bytes.value, change);
    LL_TRY(change_figure(&payload.value, change));
    UNSHARE(it->arena, report->classes);
    LL_PUSH(it->arena, report->classes, (ll_named_bytes){ll_class_names[LL_CLASS_ROUTED_EXPERTS], payload.value});
    return LL_OK;
}

/* `capacity` may be NULL. */
static ll_status change_host(ll_host *host, supposition *it, const ll_byte_change *capacity)
{
    UNSHARE(it->arena, host->gpus);
    LL_EACH (gpu, host->gpus) {
        gpu->chip = it->control->capability ? ll_chip_nvidia(it->control->capability) : gpu->chip;
        LL_TRY(capacity ? change_figure(&gpu->total_bytes, capacity) : LL_OK);
    }
    return capacity && host->cpu.name ? change_figure(&host->cpu.total_bytes, capacity) : LL_OK;
}

static ll_status change_device(supposition *it, const ll_byte_change *capacity)
{
    const ll_control *control = it->control;
    const ll_device *device = it->one.row.device;
    ll_evidence *evidence = &it->job.dossier.evidence;
    if (!device)
        return ll_fail(LL_EINVALID, "the deployment has no known device to change");
    if (device->host && control->vendor)
        return ll_fail(LL_EINVALID, "a probed host's vendor cannot be changed; only a catalog device's can");
    if (device->host) {
        LL_EACH (host, evidence->hosts)
            LL_TRY(change_host(host, it, capacity));
        return change_host(&it->job.local, it, capacity);
    }
    LL_EACH (report, evidence->capacities)
        if (capacity && ll_catalog_find(&it->rulebook.catalog, report->device) == device)
            LL_TRY(change_interval(&report->capacity, capacity));
    LL_EACH (listed, it->rulebook.catalog) {
        if (listed != device)
            continue;
        listed->chip = control->capability ? ll_chip_nvidia(control->capability) : listed->chip;
        listed->chip = control->vendor ? ll_chip_of(control->vendor, ll_chip_capability(listed->chip)) : listed->chip;
        LL_TRY(capacity ? change_interval(&listed->capacity, capacity) : LL_OK);
    }
    return LL_OK;
}

static ll_status change_readings(supposition *it, const ll_reading_change *change)
{
    const ll_device *device = it->one.row.device;
    bool found = false;
    LL_EACH (reading, it->job.dossier.evidence.readings) {
        if (reading->question != change->question)
            continue;
        found = true;
        reading->outcome = change->outcome;
        /* A blind reading names no device, and an answer about kernels must. */
        if (device && !reading->vendor && ll_question_is_per_device(reading->question)) {
            reading->vendor = ll_chip_vendor_name(device->chip);
            reading->capability = ll_chip_capability(device->chip);
        }
    }
    return found ? LL_OK
                 : ll_fail(LL_ENOTFOUND, "the deployment has no recorded answer to %s",
                           ll_question_names[change->question]);
}

/* These need the row as it is so far: its runtime, its device, and the evidence that folding it brought in. */
static ll_status change_evidence(supposition *it)
{
    const ll_control *control = it->control;
    LL_TRY(control->digest ? change_digest(it) : LL_OK);
    LL_TRY(control->capability || control->vendor ? change_device(it, NULL) : LL_OK);
    LL_EACH (change, control->bytes)
        LL_TRY(change->of == LL_BYTES_ARTIFACT  ? change_artifact(it, change)
               : change->of == LL_BYTES_PAYLOAD ? change_payload(it, change)
                                                : change_device(it, change));
    LL_EACH (change, control->readings)
        LL_TRY(change_readings(it, change));
    return fold(it);
}

ll_status ll_control_fold(const ll_row **out, const ll_judging *job, const ll_case *original, const ll_control *control,
                          const ll_digests *hidden)
{
    ll_arena *arena = job->arena;
    supposition *it = ll_arena_alloc(arena, 1, sizeof *it);
    if (!it)
        return ll_fail_memory();
    *it = (supposition){arena, control, *job, *original, control->at ? control->at : job->at, *job->rulebook};
    it->job.rulebook = &it->rulebook;
    it->job.dossier = (ll_dossier){.session = &it->job.session};
    UNSHARE(arena, it->rulebook.catalog);
    LL_TRY(ll_dossier_reports(&it->job.dossier, original->request.model));
    LL_TRY(control->request ? change_request(it) : LL_OK);
    LL_TRY(drop_checkpoint(it, hidden));
    LL_TRY(control->revision ? change_revision(it) : LL_OK);
    LL_TRY(fold(it));
    if (control->digest || control->capability || control->vendor || control->bytes.count || control->readings.count)
        LL_TRY(change_evidence(it));
    ll_judging_warn_of_passed(job, &it->one.row);
    *out = &it->one.row;
    return ll_arena_status(arena);
}
