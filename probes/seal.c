#include "probes/seal.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/parallel.h"
#include "probes/hash.h"

#include <sys/stat.h>
#include <time.h>

enum {
    MILLISECOND = 1000000,
    SECOND = 1000 * MILLISECOND,
    PROGRESS_STEP = 64 << 20
};

typedef struct {
    const char *folder;
    ll_stamps *shards;
    const ll_watcher *watcher;
    uint64_t total;
    atomic_uint_fast64_t done;
} hashing;

/* A manifest of one named file has that file as its location. */
static const char *folder_of(ll_arena *arena, const ll_manifest *manifest)
{
    return ll_is_folder(manifest->location) ? manifest->location : ll_path_folder(arena, manifest->location);
}

/* A record's figures have 63 bits, and these are only ever compared. */
static uint64_t nanoseconds(struct timespec moment)
{
    return ((uint64_t)moment.tv_sec * SECOND + (uint64_t)moment.tv_nsec) & LL_BYTES_MAX;
}

static const ll_shard *file_at(const ll_manifest *manifest, size_t index)
{
    size_t shards = manifest->shards.count;
    return index < shards ? &manifest->shards.items[index] : &manifest->beside.items[index - shards];
}

ll_status ll_stamps_take(ll_stamps *out, ll_arena *arena, const ll_manifest *manifest)
{
    const char *folder = folder_of(arena, manifest);
    *out = (ll_stamps){0};
    for (size_t i = 0; i < manifest->shards.count + manifest->beside.count; i++) {
        const ll_shard *shard = file_at(manifest, i);
        struct stat about;
        const char *path = ll_path_join(arena, folder, shard->name);
        if (stat(path, &about) != 0)
            return ll_file_error("open", path);
        LL_PUSH(arena, *out,
                (ll_stamp){.name = shard->name,
                           .size = (uint64_t)about.st_size,
                           .inode = (uint64_t)about.st_ino & LL_BYTES_MAX,
                           .modified_ns = nanoseconds(about.st_mtim),
                           .changed_ns = nanoseconds(about.st_ctim),
                           .device = (uint64_t)about.st_dev & LL_BYTES_MAX,
                           .beside = i >= manifest->shards.count});
    }
    return ll_arena_status(arena);
}

/* A write within one tick of the last would keep its timestamp, so hashing begins only when that tick is over. */
static void let_settle(const ll_stamps *shards)
{
    LL_EACH (shard, *shards) {
        ll_time tick = shard->changed_ns % SECOND ? 20 : 2000,
                age = ll_now() - (ll_time)(shard->changed_ns / MILLISECOND);
        if (age >= 0 && age < tick)
            nanosleep(&(struct timespec){(tick - age) / 1000, (tick - age) % 1000 * MILLISECOND}, NULL);
    }
}

static void count(void *context, size_t bytes)
{
    hashing *work = context;
    uint64_t done = atomic_fetch_add(&work->done, bytes) + bytes;
    bool due = done / PROGRESS_STEP != (done - bytes) / PROGRESS_STEP || done == work->total;
    if (due && done <= work->total && work->watcher && work->watcher->progress)
        work->watcher->progress(done / LL_MIB + 1, work->total / LL_MIB + 1);
}

static ll_status hash_shard(ll_arena *arena, size_t index, void *context)
{
    hashing *work = context;
    ll_stamp *shard = &work->shards->items[index];
    return ll_file_digest(&shard->content, ll_path_join(arena, work->folder, shard->name),
                          &(ll_hash_meter){count, work});
}

ll_status ll_seal_take(ll_seal *out, ll_arena *arena, const ll_manifest *manifest, const ll_watcher *watcher)
{
    hashing work = {.folder = folder_of(arena, manifest), .shards = &out->shards, .watcher = watcher};
    ll_stamps after;
    *out = (ll_seal){.location = manifest->location, .layout = manifest->layout};
    LL_TRY(ll_stamps_take(&out->shards, arena, manifest));
    let_settle(&out->shards);
    LL_EACH (shard, out->shards)
        work.total += shard->size;
    LL_TRY(ll_parallel(arena, out->shards.count, 0, hash_shard, &work));
    LL_TRY(ll_stamps_take(&after, arena, manifest));
    for (size_t i = 0; i < after.count; i++)
        if (!ll_stamp_same(&after.items[i], &out->shards.items[i]) || after.items[i].size != file_at(manifest, i)->size)
            return ll_fail(LL_ERROR, "%s changed while it was being hashed; try again once nothing writes to it",
                           ll_path_join(arena, work.folder, after.items[i].name));
    return LL_OK;
}

ll_status ll_seal_predates(const ll_seal *seal, ll_time loaded_by)
{
    LL_EACH (shard, seal->shards)
        if ((ll_time)(shard->changed_ns / MILLISECOND) > loaded_by)
            return ll_fail(LL_ERROR, "%s changed after the engine had loaded it", shard->name);
    return LL_OK;
}
