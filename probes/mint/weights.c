#include "probes/mint/weights.h"

#include "base/file.h"
#include "base/text.h"
#include "probes/checkpoint/checkpoint.h"
#include "probes/checkpoint/disk.h"
#include "probes/mint/snapshot.h"

#include <string.h>

enum {
    COMMIT_LENGTH = 40
};

/* Where the Hub cannot be asked, as offline or without libcurl, the cache's last answer is the one to hold it to. */
static const char *find_commit(ll_arena *arena, const ll_hub_id *id)
{
    ll_hub *hub = NULL;
    const char *commit = NULL;
    if (ll_is_hex(id->revision, COMMIT_LENGTH, COMMIT_LENGTH))
        return id->revision;
    if (ll_hub_new(&hub, arena) == LL_OK && ll_hub_resolve(&commit, arena, hub, id) == LL_OK)
        return commit;
    const char *snapshot = ll_cache_snapshot(arena, id->repository, id->revision);
    return snapshot ? ll_path_name(snapshot) : NULL;
}

ll_status ll_weights_find(ll_weights *out, ll_arena *arena, const char *model, const char *revision)
{
    ll_hub_id id;
    *out = (ll_weights){0};
    if (ll_exists(model)) {
        out->path = model;
        return LL_OK;
    }
    ll_status status = ll_hub_id_read(&id, arena, model);
    if (status != LL_OK)
        return status == LL_ENOTFOUND ? ll_fail(status, "%s is neither a path here nor a Hub id (ORG/NAME)", model)
                                      : status;
    out->repository = id.repository;
    out->revision = id.revision = id.revision ? id.revision : revision ? revision : "main";
    out->commit = find_commit(arena, &id);
    return LL_OK;
}

static ll_status open_hub(ll_source *out, ll_arena *arena, const ll_weights *weights)
{
    ll_hub *hub = NULL;
    const char *commit = weights->commit;
    LL_TRY(ll_hub_new(&hub, arena));
    if (!commit)
        LL_TRY(ll_hub_resolve(&commit, arena, hub, &(ll_hub_id){weights->repository, weights->revision}));
    return ll_hub_open(out, arena, hub, weights->repository, commit);
}

static const char *pinned_snapshot(ll_arena *arena, const ll_weights *weights)
{
    return weights->commit ? ll_cache_snapshot(arena, weights->repository, weights->commit) : NULL;
}

ll_status ll_weights_open(ll_source *out, ll_arena *arena, const ll_weights *weights)
{
    ll_digest unused;
    const char *path = weights->path ? weights->path : pinned_snapshot(arena, weights);
    if (weights->path || (path && ll_exists(ll_path_join(arena, path, "config.json"))))
        return ll_disk_open(out, &unused, arena, path);
    LL_TRY_IN(open_hub(out, arena, weights), "%s is not a path here, nor in the cache", weights->repository);
    return LL_OK;
}

static ll_status observe_whole(ll_observation *out, ll_arena *arena, const ll_source *source)
{
    const ll_manifest *manifest = &out->manifest;
    LL_TRY(ll_checkpoint_observe(out, arena, source));
    if (manifest->damage.count)
        return ll_fail(LL_EINVALID, "%s is damaged: %s %s", manifest->location, manifest->damage.items[0].file,
                       manifest->damage.items[0].text);
    return manifest->fragment ? ll_fail(LL_EINVALID, "%s is one shard of several", manifest->location) : LL_OK;
}

static ll_status observe_path(ll_observation *out, ll_arena *arena, const char *path)
{
    ll_source source;
    ll_digest unused;
    LL_TRY(ll_disk_open(&source, &unused, arena, path));
    return observe_whole(out, arena, &source);
}

static ll_status begin_seal(ll_weights *weights, ll_arena *arena, const char *path)
{
    ll_observation seen;
    LL_TRY(observe_path(&seen, arena, path));
    LL_TRY(ll_seal_begin(&weights->sealer, arena, &seen.manifest));
    weights->path = path;
    return LL_OK;
}

static ll_status finish_seal(ll_weights *weights, ll_arena *arena)
{
    if (!(weights->seal = ll_arena_alloc(arena, 1, sizeof *weights->seal)))
        return ll_fail_memory();
    return ll_seal_finish(weights->seal, weights->sealer);
}

ll_status ll_weights_seal(ll_weights *weights, ll_arena *arena)
{
    ll_observation unused;
    if (weights->path)
        return begin_seal(weights, arena, weights->path);
    const char *snapshot = pinned_snapshot(arena, weights);
    return snapshot && observe_path(&unused, arena, snapshot) == LL_OK ? begin_seal(weights, arena, snapshot) : LL_OK;
}

/* An engine that was held to no commit is known to have loaded a snapshot only if there is no other. */
static ll_status find_download(const char **out, ll_arena *arena, const ll_weights *weights)
{
    ll_strings snapshots;
    if (!weights->repository)
        return ll_fail(LL_ENOTFOUND, "the engine did not say which file it loaded");
    *out = ll_cache_snapshot(arena, weights->repository, weights->commit ? weights->commit : weights->revision);
    if (!*out)
        return ll_fail(LL_ENOTFOUND, "%s is not in the Hugging Face cache", weights->repository);
    LL_TRY(ll_list_folder(&snapshots, arena, ll_path_folder(arena, *out)));
    if (!weights->commit && snapshots.count > 1)
        return ll_fail(LL_ERROR, "the cache has several snapshots of %s; give --revision COMMIT", weights->repository);
    return LL_OK;
}

static ll_status seal_download(ll_weights *weights, ll_arena *arena, ll_time loaded_by)
{
    const char *path = weights->path;
    if (!path)
        LL_TRY(find_download(&path, arena, weights));
    LL_TRY(begin_seal(weights, arena, path));
    LL_TRY(finish_seal(weights, arena));
    return ll_seal_predates(weights->seal, loaded_by);
}

static ll_status take_layout(ll_launch *launch, ll_arena *arena, const ll_observation *seen)
{
    launch->layout = seen->manifest.layout;
    LL_EACH (file, seen->manifest.companions)
        if (!strchr(file->name, '/'))
            LL_PUSH(arena, launch->companions, (ll_shard){.name = file->name, .size = file->size});
    return seen->layout.container == LL_GGUF
               ? LL_OK
               : ll_configs_digest(&launch->configs, arena, seen->config, seen->quant_config);
}

static ll_status confirm_copy(ll_launch *launch, ll_arena *arena, ll_weights *weights, ll_time loaded_by)
{
    ll_observation now;
    ll_stamps stamps;
    LL_TRY(weights->sealer ? finish_seal(weights, arena) : seal_download(weights, arena, loaded_by));
    LL_TRY(observe_path(&now, arena, weights->path));
    LL_TRY(ll_stamps_take(&stamps, arena, &now.manifest));
    if (!ll_seal_holds(weights->seal, &now.manifest.layout, &stamps))
        return ll_fail(LL_ERROR, "%s changed during the launch", weights->path);
    LL_TRY(take_layout(launch, arena, &now));
    launch->seal = weights->seal;
    return ll_seal_content(&launch->content, arena, weights->seal);
}

static ll_status confirm_commit(ll_launch *launch, ll_arena *arena, const ll_weights *weights, const ll_source *hub,
                                ll_time loaded_by)
{
    ll_observation original;
    ll_digest content;
    const char *snapshot = pinned_snapshot(arena, weights);
    LL_TRY(observe_whole(&original, arena, hub));
    LL_TRY(ll_manifest_content(&content, arena, &original.manifest));
    if (!ll_digest_is_set(&content))
        return ll_fail(LL_ERROR, "the Hub gives no digests for its shards");
    if (launch->form != LL_LAUNCH_FAILED && !(snapshot && ll_snapshot_has_weights(arena, snapshot, &original.manifest)))
        return ll_fail(LL_ENOTFOUND, "the Hugging Face cache has not all the weights of %s", weights->repository);
    if (snapshot)
        LL_TRY(ll_snapshot_compare(arena, snapshot, hub, loaded_by));
    launch->content = content;
    return take_layout(launch, arena, &original);
}

static bool has_mistral_format(ll_arena *arena, const ll_source *hub)
{
    LL_EACH (file, hub->files)
        if (ll_matches_any(arena, file->name, "consolidated*.safetensors params.json"))
            return true;
    return false;
}

/* An engine downloads one of a repository's two formats, and one that fails may have got no further than the config. */
ll_status ll_weights_confirm(ll_launch *launch, ll_arena *arena, ll_weights *weights, ll_time loaded_by)
{
    ll_source hub;
    bool listed = weights->commit && open_hub(&hub, arena, weights) == LL_OK;
    if (!listed || !has_mistral_format(arena, &hub)) {
        ll_status status = confirm_copy(launch, arena, weights, loaded_by);
        if (status == LL_OK || !listed || weights->seal || launch->form != LL_LAUNCH_FAILED)
            return status;
    }
    return confirm_commit(launch, arena, weights, &hub, loaded_by);
}
