#include "probes/mint/snapshot.h"

#include "base/file.h"
#include "base/text.h"
#include "probes/checkpoint/seal.h"
#include "probes/hash.h"

static bool has_all(ll_arena *arena, const char *folder, const ll_shards *files, const char *prefix)
{
    size_t wanted = 0, present = 0;
    LL_EACH (file, *files) {
        if (!ll_starts_with(file->name, prefix))
            continue;
        wanted++;
        present += ll_exists(ll_path_join(arena, folder, file->name));
    }
    return wanted && present == wanted;
}

bool ll_snapshot_has_weights(ll_arena *arena, const char *folder, const ll_manifest *original)
{
    return has_all(arena, folder, &original->shards, "") || has_all(arena, folder, &original->beside, "consolidated");
}

static ll_status mismatch(const ll_source *hub, const char *name)
{
    return ll_fail(LL_ERROR, "the cache's %s is not the file that the Hub has at %s@%.7s", name, hub->repository,
                   hub->commit);
}

static ll_status compare_small(ll_arena *arena, const char *path, const ll_source *hub, const ll_source_file *file)
{
    ll_span text;
    ll_digest ours, theirs;
    LL_TRY(ll_source_read_whole(&text, arena, hub, file));
    LL_TRY(ll_digest_of(&theirs, text));
    LL_TRY(ll_file_digest(&ours, path, NULL));
    return ll_digest_same(&ours, &theirs) ? LL_OK : mismatch(hub, file->name);
}

ll_status ll_snapshot_compare(ll_arena *arena, const char *folder, const ll_source *hub, ll_time loaded_by)
{
    ll_strings names;
    ll_manifest present = {.location = folder};
    ll_seal seal;
    LL_TRY(ll_list_folder(&names, arena, folder));
    LL_EACH (name, names) {
        const char *path = ll_path_join(arena, folder, *name);
        bool weights = ll_ends_with(*name, ".safetensors");
        if (!ll_exists(path) ||
            !(weights || ll_matches_any(arena, *name, "config.json params.json *quant*config.json *.index.json")))
            continue;
        const ll_source_file *file = ll_source_find(hub, *name);
        if (!file)
            return mismatch(hub, *name);
        if (weights)
            LL_PUSH(arena, present.shards, (ll_shard){.name = *name, .size = file->size});
        else
            LL_TRY(compare_small(arena, path, hub, file));
    }
    LL_TRY(ll_seal_take(&seal, arena, &present));
    LL_EACH (shard, seal.shards)
        if (!ll_digest_same(&shard->content, &ll_source_find(hub, shard->name)->content))
            return mismatch(hub, shard->name);
    return ll_seal_predates(&seal, loaded_by);
}
