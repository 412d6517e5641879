#include "probes/disk.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define CACHE_PREFIX "models--"

enum {
    COMMIT_LENGTH = 40
};

static ll_status read_file(void *out, ll_arena *arena, const ll_source *source, const ll_source_file *file,
                           uint64_t offset, size_t size)
{
    const char *path = ll_path_join(arena, source->context, file->name);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return ll_file_error("open", path);
    ll_status status = ll_file_read_at(out, descriptor, size, offset, path);
    close(descriptor);
    return status;
}

/* Timestamps tick every few milliseconds, or every two seconds on file systems that keep no fractions. */
static bool is_settled(const struct stat *about, ll_time now)
{
    ll_time changed = (ll_time)about->st_ctim.tv_sec * 1000 + about->st_ctim.tv_nsec / 1000000;
    return now - changed > (about->st_ctim.tv_nsec ? 20 : 2000);
}

static ll_status list_files(ll_source *source, ll_digest *fingerprint, ll_arena *arena, const char *folder)
{
    ll_strings names;
    ll_buffer listing = {.arena = arena};
    ll_time now = ll_now();
    bool settled = true;
    LL_TRY(ll_list_folder(&names, arena, folder));
    ll_buffer_puts(&listing, LL_VERSION "\n"); /* another version may read the same files differently */
    LL_EACH (name, names) {
        struct stat about;
        const char *path = ll_path_join(arena, folder, *name);
        bool matters = ll_ends_with(*name, ".safetensors") || ll_ends_with(*name, ".json");
        if (stat(path, &about) != 0) {
            if (errno == ENOENT || !matters) /* a dangling link is a missing file */
                continue;
            return ll_file_error("open", path);
        }
        if (!S_ISREG(about.st_mode))
            continue;
        LL_PUSH(arena, source->files, (ll_source_file){.name = *name, .size = (uint64_t)about.st_size});
        if (!matters)
            continue;
        settled &= is_settled(&about, now);
        ll_buffer_printf(&listing, "%s/%ju %ju %jd %jd.%ld %jd.%ld\n", *name, (uintmax_t)about.st_dev,
                         (uintmax_t)about.st_ino, (intmax_t)about.st_size, (intmax_t)about.st_mtim.tv_sec,
                         about.st_mtim.tv_nsec, (intmax_t)about.st_ctim.tv_sec, about.st_ctim.tv_nsec);
    }
    LL_TRY(ll_arena_status(arena));
    *fingerprint = (ll_digest){{0}};
    return settled ? ll_digest_of(fingerprint, ll_buffer_span(&listing)) : LL_OK;
}

static const char *snapshot_in(ll_arena *arena, const char *root, const char *revision)
{
    ll_span reference;
    if (!ll_is_hex(revision, COMMIT_LENGTH, COMMIT_LENGTH)) {
        if (ll_file_read(&reference, arena, ll_format(arena, "%s/refs/%s", root, revision), 256) != LL_OK)
            return NULL;
        revision = ll_trim(arena, reference.data);
    }
    const char *snapshot = ll_format(arena, "%s/snapshots/%s", root, revision);
    return *revision && ll_is_folder(snapshot) ? snapshot : NULL;
}

/* A repository's folder in the cache means its main snapshot, or its only one. */
static ll_status enter_cache(const char **folder, ll_arena *arena)
{
    ll_strings commits;
    const char *snapshots = ll_path_join(arena, *folder, "snapshots");
    if (!ll_starts_with(ll_path_name(*folder), CACHE_PREFIX) || !ll_is_folder(snapshots))
        return LL_OK;
    const char *current = snapshot_in(arena, *folder, "main");
    LL_TRY(ll_list_folder(&commits, arena, snapshots));
    if (!current && commits.count != 1)
        return ll_fail(LL_ERROR, "%s has %s and none for main; name one of them", snapshots,
                       ll_plural(arena, commits.count, "snapshot"));
    *folder = current ? current : ll_path_join(arena, snapshots, commits.items[0]);
    return LL_OK;
}

/* ".../models--ORG--NAME/snapshots/COMMIT" */
static void name_snapshot(ll_source *source, ll_arena *arena, const char *folder)
{
    const char *snapshots = ll_path_folder(arena, folder), *root = ll_path_name(ll_path_folder(arena, snapshots));
    if (!ll_equal(ll_path_name(snapshots), "snapshots") || !ll_starts_with(root, CACHE_PREFIX) ||
        !ll_is_hex(ll_path_name(folder), COMMIT_LENGTH, COMMIT_LENGTH))
        return;
    const char *id = root + strlen(CACHE_PREFIX), *dashes = strstr(id, "--");
    source->repository = dashes ? ll_format(arena, "%.*s/%s", (int)(dashes - id), id, dashes + 2) : id;
    source->commit = ll_path_name(folder);
}

ll_status ll_disk_open(ll_source *out, ll_digest *fingerprint, ll_arena *arena, const char *path)
{
    const char *folder = NULL;
    *out = (ll_source){.origin = LL_ORIGIN_DISK, .read = read_file};
    if (!ll_exists(path))
        return ll_file_error("open", path);
    /* A file keeps its own name: in the cache it is a link to a blob, away from its config. */
    bool is_file = !ll_is_folder(path);
    LL_TRY(ll_path_resolve(&folder, arena, is_file ? ll_path_folder(arena, path) : path));
    if (is_file && ll_ends_with(path, ".safetensors"))
        out->only = ll_path_name(path);
    else if (is_file && ll_ends_with(path, ".gguf"))
        return ll_fail(LL_ERROR, "%s is a GGUF file, and Loadline reads only safetensors", path);
    else if (is_file && !ll_equal(ll_path_name(path), "config.json") &&
             !ll_ends_with(path, "model.safetensors.index.json"))
        return ll_fail(LL_ERROR, "%s is neither a folder nor a .safetensors file", path);
    LL_TRY(enter_cache(&folder, arena));
    name_snapshot(out, arena, folder);
    out->location = out->only ? ll_path_join(arena, folder, out->only) : folder;
    out->context = (void *)folder;
    return list_files(out, fingerprint, arena, folder);
}

ll_status ll_cache_home(const char **out, ll_arena *arena)
{
    if (ll_env("HF_HOME")) {
        *out = ll_path_expand(arena, ll_env("HF_HOME"));
        return LL_OK;
    }
    LL_TRY(ll_xdg_folder(out, arena, "XDG_CACHE_HOME", ".cache"));
    *out = ll_path_join(arena, *out, "huggingface");
    return LL_OK;
}

const char *ll_cache_snapshot(ll_arena *arena, const char *repository, const char *revision)
{
    const char *cache = ll_env("HF_HUB_CACHE") ? ll_env("HF_HUB_CACHE") : ll_env("HUGGINGFACE_HUB_CACHE");
    if (!cache) {
        if (ll_cache_home(&cache, arena) != LL_OK)
            return NULL;
        cache = ll_path_join(arena, cache, "hub");
    }
    ll_strings parts = ll_split(arena, repository, "/");
    return snapshot_in(
        arena, ll_format(arena, "%s/" CACHE_PREFIX "%s", ll_path_expand(arena, cache), ll_join(arena, &parts, "--")),
        revision);
}
