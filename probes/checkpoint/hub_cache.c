#include "probes/checkpoint/hub_cache.h"

#include "base/file.h"
#include "base/text.h"
#include "probes/checkpoint/hub_id.h"
#include "probes/checkpoint/hub_settings.h"

#include <string.h>

#define PREFIX "models--"

enum {
    LARGEST_REFERENCE = 1024
};

/* NULL for a revision that would lead out of the cache. */
static const char *reference_in(ll_arena *arena, const char *root, const char *revision)
{
    return strstr(revision, "..") ? NULL : ll_format(arena, "%s/refs/%s", root, revision);
}

static const char *snapshot_in(ll_arena *arena, const char *root, const char *revision)
{
    ll_span reference;
    if (!ll_hub_is_commit(revision)) {
        const char *path = reference_in(arena, root, revision);
        if (!path || ll_file_read_text(&reference, arena, path, LARGEST_REFERENCE) != LL_OK)
            return NULL;
        revision = ll_trim(arena, reference.data);
    }
    const char *snapshot = ll_format(arena, "%s/snapshots/%s", root, revision);
    return *revision && ll_is_folder(snapshot) ? snapshot : NULL;
}

static const char *root_of(ll_arena *arena, const char *repository)
{
    const char *cache = ll_hub_cache_folder(arena);
    ll_strings parts = ll_split(arena, ll_hub_without_choice(arena, repository), "/");
    return cache ? ll_format(arena, "%s/" PREFIX "%s", cache, ll_join(arena, &parts, "--")) : NULL;
}

const char *ll_cache_snapshot(ll_arena *arena, const char *repository, const char *revision)
{
    const char *root = root_of(arena, repository), *snapshot = root ? snapshot_in(arena, root, revision) : NULL;
    return snapshot ? ll_format(arena, "%s%s", snapshot, repository + strcspn(repository, ":")) : NULL;
}

const char *ll_cache_untidy_reference(ll_arena *arena, const char *repository, const char *revision)
{
    const char *root = root_of(arena, repository), *path = root ? reference_in(arena, root, revision) : NULL;
    ll_span content;
    return path && ll_file_read(&content, arena, path, LARGEST_REFERENCE) == LL_OK && !ll_hub_is_commit(content.data)
               ? path
               : NULL;
}

const char *ll_cache_repository(ll_arena *arena, const char *folder)
{
    if (!ll_starts_with(ll_path_name(folder), PREFIX))
        return NULL;
    const char *id = ll_path_name(folder) + strlen(PREFIX), *dashes = strstr(id, "--");
    return dashes ? ll_format(arena, "%.*s/%s", (int)(dashes - id), id, dashes + 2) : id;
}

ll_status ll_cache_enter(const char **folder, ll_arena *arena)
{
    ll_strings commits;
    const char *snapshots = ll_path_join(arena, *folder, "snapshots");
    if (!ll_cache_repository(arena, *folder) || !ll_is_folder(snapshots))
        return LL_OK;
    const char *current = snapshot_in(arena, *folder, "main");
    LL_TRY(ll_list_folder(&commits, arena, snapshots));
    if (!current && commits.count != 1)
        return ll_fail(LL_ERROR, "%s has %s and none for main; name one of them", snapshots,
                       ll_plural(arena, commits.count, "snapshot"));
    *folder = current ? current : ll_path_join(arena, snapshots, commits.items[0]);
    return LL_OK;
}

void ll_cache_identify(const char **repository, const char **commit, ll_arena *arena, const char *folder)
{
    const char *snapshots = ll_path_folder(arena, folder);
    if (!ll_equal(ll_path_name(snapshots), "snapshots") || !ll_hub_is_commit(ll_path_name(folder)))
        return;
    *repository = ll_cache_repository(arena, ll_path_folder(arena, snapshots));
    *commit = *repository ? ll_path_name(folder) : NULL;
}
