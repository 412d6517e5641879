#include "core/records/sealing.h"

#include "base/file.h"
#include "base/text.h"
#include "core/checkpoint_store.h"
#include "core/resolve.h"
#include "probes/checkpoint/seal.h"

static ll_status open_folder(ll_sealing *job, const char *path)
{
    ll_checkpoint *checkpoint = &job->checkpoint;
    if (!ll_exists(path))
        return ll_file_error("open", path);
    LL_TRY(ll_resolve_model(checkpoint, &(ll_warnings){0}, job->session,
                            &(ll_model_request){.model = path, .folder = "."}));
    if (checkpoint->kind != LL_CHECKPOINT_READ)
        return ll_fail(LL_ERROR, "%s is damaged: %s %s", path, checkpoint->manifest.damage.items[0].file,
                       checkpoint->manifest.damage.items[0].text);
    return ll_stamps_take(&job->present, job->session->arena, &checkpoint->manifest);
}

static ll_status find_earlier(ll_sealing *job)
{
    ll_records records;
    const ll_record *latest = NULL;
    ll_status status = LL_OK;
    LL_TRY(
        ll_session_select(&records, job->session,
                          (ll_query){.type = ll_kind_about(LL_KIND_SEAL)->type, .name_prefix = job->checkpoint.name}));
    LL_EACH (record, records)
        if (ll_equal(record->subject_name, job->checkpoint.name) &&
            (!latest || ll_record_compare_times(record, latest) > 0))
            latest = record;
    if (latest)
        job->earlier = ll_field_seal(ll_fields_of(&status, latest->predicate), job->session->arena, latest);
    return status;
}

static const ll_stamp *stamp_named(const ll_stamps *shards, const char *name)
{
    LL_EACH (shard, *shards)
        if (ll_equal(shard->name, name))
            return shard;
    return NULL;
}

static ll_status compare_with_earlier(const ll_sealing *job)
{
    ll_arena *arena = job->session->arena;
    ll_strings faults = {0};
    LL_EACH (shard, job->seal.shards) {
        const ll_stamp *before = stamp_named(&job->earlier.shards, shard->name);
        if (!before || !ll_digest_same(&before->content, &shard->content))
            LL_PUSH(arena, faults, ll_format(arena, "%s %s", shard->name, before ? "differs" : "is new"));
    }
    LL_EACH (shard, job->earlier.shards)
        if (!stamp_named(&job->seal.shards, shard->name))
            LL_PUSH(arena, faults, ll_format(arena, "%s is gone", shard->name));
    if (!faults.count && !ll_digest_same(&job->seal.layout, &job->earlier.layout))
        LL_PUSH(arena, faults, "the config differs");
    return faults.count ? ll_fail(LL_ERROR, "%s is not what seal %.12s holds: %s", job->checkpoint.name,
                                  job->earlier.record.hex, ll_join(arena, &faults, ", "))
                        : LL_OK;
}

/* A snapshot in the Hub's cache names its commit, whose digests the ledger has if that commit was ever checked. */
static ll_status compare_with_hub(ll_sealing *job)
{
    const ll_manifest *copy = &job->checkpoint.manifest;
    ll_checkpoint original;
    ll_status status = copy->commit ? ll_checkpoint_find_commit(&original, job->session, copy->repository, copy->commit)
                                    : LL_ENOTFOUND;
    if (status != LL_OK || original.kind != LL_CHECKPOINT_READ)
        return status == LL_ENOTFOUND ? LL_OK : status;
    LL_EACH (shard, original.manifest.shards) {
        const ll_stamp *here = stamp_named(&job->seal.shards, shard->name);
        if (!here || !ll_digest_is_set(&shard->content))
            continue;
        if (!ll_digest_same(&here->content, &shard->content))
            return ll_fail(LL_ERROR, "%s is not the file that the Hub has at %s@%.7s; download it again", shard->name,
                           copy->repository, copy->commit);
        job->vouched++;
    }
    return LL_OK;
}

static ll_status hash_and_store(ll_sealing *job, bool checking)
{
    ll_session *session = job->session;
    ll_record record;
    ll_draft draft = {.kind = LL_KIND_SEAL, .subject_name = job->checkpoint.name};
    job->hashed = true;
    LL_TRY(ll_seal_take(&job->seal, session->arena, &job->checkpoint.manifest));
    if (job->earlier.shards.count && compare_with_earlier(job) != LL_OK) {
        if (checking)
            return LL_ERROR;
        job->departure = ll_format(session->arena, "%s", ll_error());
    }
    LL_TRY(compare_with_hub(job));
    LL_TRY(ll_seal_content(&draft.subject, session->arena, &job->seal));
    LL_TRY(ll_ledger_begin(session->ledger));
    draft.fields = ll_seal_encode(&job->seal);
    LL_TRY(ll_ledger_end(session->ledger, ll_session_record(&record, NULL, session, draft)));
    job->seal.record = record.id;
    return LL_OK;
}

ll_status ll_sealing_run(ll_sealing *out, ll_session *session, const char *path, bool checking, bool full)
{
    *out = (ll_sealing){.session = session};
    LL_TRY(open_folder(out, path));
    LL_TRY(find_earlier(out));
    if (checking && !out->earlier.shards.count)
        return ll_fail(LL_ERROR, "the ledger has no seal of %s; make one without --check", out->checkpoint.name);
    out->seal = out->earlier;
    bool holds = !full && ll_seal_holds(&out->earlier, &out->checkpoint.layout.digest, &out->present);
    return holds ? LL_OK : hash_and_store(out, checking);
}
