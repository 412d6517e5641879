#include "probes/checkpoint/disk.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/system.h"
#include "base/text.h"
#include "probes/checkpoint/gguf.h"
#include "probes/checkpoint/gguf_choice.h"
#include "probes/checkpoint/no_weights.h"
#include "probes/checkpoint/shards.h"
#include "probes/inputs.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_CLUES = 10000 /* other files in subfolders, which only help to explain; a data set may lie there */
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
static bool is_settled(struct timespec changed, ll_time now)
{
    return now - ((ll_time)changed.tv_sec * 1000 + changed.tv_nsec / 1000000) > (changed.tv_nsec ? 20 : 2000);
}

typedef struct {
    ll_source *source;
    ll_buffer listing; /* what the fingerprint is taken of */
    ll_strings folders;
    ll_time now;
    bool settled;
} survey;

static ll_status add_file(survey *seen, ll_arena *arena, const char *name)
{
    struct stat about;
    const char *path = ll_path_join(arena, seen->source->context, name);
    bool matters = ll_ends_with(name, ".safetensors") || strcasestr(name, ".json") || ll_gguf_is_named(name) ||
                   ll_equal(name, seen->source->only) || ll_is_companion(arena, name);
    if (stat(path, &about) != 0) /* a dangling link is a missing file */
        return errno == ENOENT || !matters ? LL_OK : ll_file_error("open", path);
    if (S_ISDIR(about.st_mode) && name[0] != '.' && !strchr(name, '/'))
        LL_PUSH(arena, seen->folders, name);
    if (!S_ISREG(about.st_mode))
        return LL_OK;
    LL_TRY(ll_source_add(seen->source, arena, (ll_source_file){.name = name, .size = (uint64_t)about.st_size}));
    if (!matters)
        return LL_OK;
    struct timespec modified = ll_modified_at(&about), changed = ll_changed_at(&about);
    seen->settled &= is_settled(changed, seen->now);
    ll_buffer_printf(&seen->listing, "%s/%ju %ju %jd %jd.%ld %jd.%ld\n", name, (uintmax_t)about.st_dev,
                     (uintmax_t)about.st_ino, (intmax_t)about.st_size, (intmax_t)modified.tv_sec, modified.tv_nsec,
                     (intmax_t)changed.tv_sec, changed.tv_nsec);
    return LL_OK;
}

/* Publishers give each split quantization a folder of its own, and people name the folder above their models. One that
 * cannot be listed offers nothing. */
static ll_status look_below(survey *seen, ll_arena *arena)
{
    LL_EACH (folder, seen->folders) {
        ll_strings names;
        if (ll_list_folder(&names, arena, ll_path_join(arena, seen->source->context, *folder)) != LL_OK)
            continue;
        LL_EACH (name, names) {
            const char *path = ll_path_join(arena, *folder, *name);
            if (ll_gguf_is_named(path))
                LL_TRY(add_file(seen, arena, path));
            else if (ll_shard_is_named(path) || seen->source->below.count < MOST_CLUES)
                LL_TRY(ll_source_add(seen->source, arena, (ll_source_file){.name = path}));
        }
    }
    ll_source_sort(seen->source);
    return LL_OK;
}

static ll_status list_files(ll_source *source, ll_digest *fingerprint, ll_arena *arena, bool choosing)
{
    ll_strings names;
    survey seen = {.source = source, .listing = {.arena = arena}, .now = ll_now(), .settled = true};
    LL_TRY(ll_list_folder(&names, arena, source->context));
    ll_buffer_puts(&seen.listing, LL_VERSION "\n"); /* another version may read the same files differently */
    LL_EACH (name, names)
        LL_TRY(add_file(&seen, arena, *name));
    if (!source->only && (choosing || !ll_shards_exist(source) || ll_source_find(source, "model_index.json")))
        LL_TRY(look_below(&seen, arena));
    LL_TRY(ll_arena_status(arena));
    *fingerprint = (ll_digest){{0}};
    return seen.settled ? ll_digest_of(fingerprint, ll_buffer_span(&seen.listing)) : LL_OK;
}

/* A store of blobs, such as Ollama's, keeps GGUF files under their digests. */
static bool begins_as_gguf(const char *path)
{
    char start[sizeof LL_GGUF_MAGIC] = "";
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return false;
    bool read = ll_file_read_at(start, descriptor, strlen(LL_GGUF_MAGIC), 0, path) == LL_OK;
    close(descriptor);
    return read && ll_equal(start, LL_GGUF_MAGIC);
}

/* Takes the choice off "FOLDER:CHOICE". NULL if the path is not of that form. */
static const char *take_choice(const char **path, ll_arena *arena)
{
    const char *colon = ll_exists(*path) ? NULL : strrchr(*path, ':');
    const char *folder = colon ? ll_copy(arena, *path, (size_t)(colon - *path)) : NULL;
    if (!folder || !colon[1] || !ll_is_folder(folder))
        return NULL;
    *path = folder;
    return colon + 1;
}

bool ll_disk_has(ll_arena *arena, const char *path)
{
    return ll_exists(path) || take_choice(&path, arena);
}

/* A config or an index stands for its folder. */
static ll_status name_file(ll_source *source, ll_arena *arena, const char *path)
{
    const char *name = ll_path_name(path), *ending = strrchr(name, '.');
    if (ll_matches_any(arena, name, "config.json adapter_config.json params.json model_index.json *.index.json"))
        return LL_OK;
    source->only = name;
    if (ending && strcasecmp(ending, ".safetensors") == 0)
        return LL_OK;
    source->container = LL_GGUF;
    if (ll_gguf_is_named(path) || begins_as_gguf(path))
        return LL_OK;
    const char *advice = ll_no_weights_advice(arena, name);
    return ll_fail(LL_ERROR, "%s is neither a folder nor a .safetensors or .gguf file. %s", path,
                   advice ? advice : "Name the model's folder");
}

ll_status ll_disk_open(ll_source *out, ll_digest *fingerprint, ll_arena *arena, const char *path)
{
    const char *folder = NULL, *choice = take_choice(&path, arena);
    *out = (ll_source){.origin = LL_ORIGIN_DISK, .read = read_file};
    if (!ll_exists(path))
        return ll_file_error("open", path);
    /* A file keeps its own name: in the cache it is a link to a blob, away from its config. */
    bool is_file = !ll_is_folder(path);
    LL_TRY(ll_path_resolve(&folder, arena, is_file ? ll_path_folder(arena, path) : path));
    if (is_file)
        LL_TRY(name_file(out, arena, path));
    LL_TRY(ll_cache_enter(&folder, arena));
    ll_cache_identify(&out->repository, &out->commit, arena, folder);
    out->location = folder;
    out->context = (void *)folder;
    LL_TRY(list_files(out, fingerprint, arena, choice != NULL));
    if (!out->only)
        LL_TRY(ll_gguf_choose(out, arena, choice));
    if (out->only)
        out->location = ll_path_join(arena, folder, out->only);
    return LL_OK;
}
