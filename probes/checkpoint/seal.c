#include "probes/checkpoint/seal.h"

#include "base/caller.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/parallel.h"
#include "base/system.h"
#include "probes/hash.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>

enum {
    MILLISECOND = 1000000,
    SECOND = 1000 * MILLISECOND,
    PROGRESS_STEP = 64 << 20,
    LOWEST_PRIORITY = 19
};

struct ll_sealer {
    ll_arena *arena;
    ll_manifest manifest;
    ll_seal seal;
    const char *folder;
    const ll_caller *caller;
    atomic_bool awaited; /* only then is its progress shown */
    uint64_t total;
    atomic_uint_fast64_t done;
    atomic_bool abandoned;

    pthread_t thread;
    bool running;
    ll_status status; /* of the thread, with its message */
    const char *message;
};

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

ll_status ll_stamp_take(ll_stamp *out, const char *path, const char *name)
{
    struct stat about;
    if (stat(path, &about) != 0)
        return ll_file_error("open", path);
    *out = (ll_stamp){.name = name,
                      .size = (uint64_t)about.st_size,
                      .inode = (uint64_t)about.st_ino & LL_BYTES_MAX,
                      .modified_ns = nanoseconds(ll_modified_at(&about)),
                      .changed_ns = nanoseconds(ll_changed_at(&about)),
                      .device = (uint64_t)about.st_dev & LL_BYTES_MAX};
    return LL_OK;
}

ll_status ll_stamps_take(ll_stamps *out, ll_arena *arena, const ll_manifest *manifest)
{
    const char *folder = folder_of(arena, manifest);
    *out = (ll_stamps){0};
    for (size_t i = 0; i < manifest->shards.count + manifest->beside.count; i++) {
        ll_stamp stamp;
        const char *name = file_at(manifest, i)->name;
        LL_TRY(ll_stamp_take(&stamp, ll_path_join(arena, folder, name), name));
        stamp.beside = i >= manifest->shards.count;
        LL_PUSH(arena, *out, stamp);
    }
    return ll_arena_status(arena);
}

void ll_stamp_await_tick(const ll_stamp *stamp)
{
    ll_time tick = stamp->changed_ns % SECOND ? 20 : 2000, age = ll_now() - (ll_time)(stamp->changed_ns / MILLISECOND);
    if (age >= 0 && age < tick)
        nanosleep(&(struct timespec){(tick - age) / 1000, (tick - age) % 1000 * MILLISECOND}, NULL);
}

static bool count(void *context, size_t bytes)
{
    ll_sealer *work = context;
    uint64_t done = atomic_fetch_add(&work->done, bytes) + bytes;
    bool due = done / PROGRESS_STEP != (done - bytes) / PROGRESS_STEP || done == work->total;
    if (due && done <= work->total && atomic_load(&work->awaited))
        ll_progress(LL_HASHING_SHARDS, done / LL_MIB + 1, work->total / LL_MIB + 1);
    return !atomic_load(&work->abandoned);
}

static ll_status hash_shard(ll_arena *arena, size_t index, void *context)
{
    ll_sealer *work = context;
    ll_stamp *shard = &work->seal.shards.items[index];
    return ll_file_digest(&shard->content, ll_path_join(arena, work->folder, shard->name),
                          &(ll_hash_meter){count, work});
}

static ll_status stamp_shards(ll_sealer *work, ll_arena *arena, const ll_manifest *manifest)
{
    work->arena = arena;
    work->manifest = *manifest;
    work->folder = folder_of(arena, manifest);
    work->seal = (ll_seal){.location = manifest->location, .layout = manifest->layout};
    LL_TRY(ll_stamps_take(&work->seal.shards, arena, manifest));
    LL_EACH (shard, work->seal.shards) {
        ll_stamp_await_tick(shard);
        work->total += shard->size;
    }
    return LL_OK;
}

static ll_status hash_shards(void *sealer)
{
    ll_sealer *work = sealer;
    ll_stamps after;
    const ll_stamps *before = &work->seal.shards;
    LL_TRY(ll_parallel(work->arena, before->count, 0, hash_shard, work));
    LL_TRY(ll_stamps_take(&after, work->arena, &work->manifest));
    for (size_t i = 0; i < after.count; i++)
        if (!ll_stamp_same(&after.items[i], &before->items[i]) ||
            after.items[i].size != file_at(&work->manifest, i)->size)
            return ll_fail(LL_ERROR, "%s changed while it was being hashed; try again once nothing writes to it",
                           ll_path_join(work->arena, work->folder, after.items[i].name));
    return LL_OK;
}

ll_status ll_seal_take(ll_seal *out, ll_arena *arena, const ll_manifest *manifest)
{
    ll_sealer work = {.awaited = true};
    LL_TRY(stamp_shards(&work, arena, manifest));
    LL_TRY(hash_shards(&work));
    *out = work.seal;
    return LL_OK;
}

/* On Linux a priority is one thread's, and the threads that it starts inherit it. */
static void *hash_in_background(void *context)
{
    ll_sealer *work = context;
    setpriority(PRIO_PROCESS, 0, LOWEST_PRIORITY);
    work->status = ll_caller_run(work->caller, hash_shards, work);
    work->message = ll_format(work->arena, "%s", ll_error());
    return NULL;
}

static void await_thread(ll_sealer *work)
{
    if (work->running)
        pthread_join(work->thread, NULL);
    work->running = false;
}

static void abandon(void *context)
{
    ll_sealer *work = context;
    atomic_store(&work->abandoned, true);
    await_thread(work);
    ll_arena_free(work->arena);
}

ll_status ll_seal_begin(ll_sealer **out, ll_arena *arena, const ll_manifest *manifest)
{
    sigset_t all, before;
    ll_sealer *work = ll_arena_alloc(arena, 1, sizeof *work);
    if (!work)
        return ll_fail_memory();
    LL_TRY(ll_arena_adopt(arena, work, abandon));
    LL_TRY(ll_arena_new(&work->arena));
    LL_TRY(stamp_shards(work, work->arena, manifest));
    work->caller = ll_caller_current();
    sigfillset(&all); /* so that an interrupt reaches the caller's thread, and ends its wait */
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int cause = pthread_create(&work->thread, NULL, hash_in_background, work);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    work->running = !cause;
    *out = work;
    return cause ? ll_fail(LL_ERROR, "cannot start a thread to hash %s: %s", manifest->location, strerror(cause))
                 : LL_OK;
}

ll_status ll_seal_finish(ll_seal *out, ll_sealer *sealer)
{
    atomic_store(&sealer->awaited, true);
    await_thread(sealer);
    *out = sealer->seal;
    return sealer->status == LL_OK ? LL_OK : ll_fail(sealer->status, "%s", sealer->message);
}

ll_status ll_stamp_predates(const ll_stamp *stamp, ll_time loaded_by)
{
    return (ll_time)(stamp->changed_ns / MILLISECOND) > loaded_by
               ? ll_fail(LL_ERROR, "%s changed after the engine had loaded it", stamp->name)
               : LL_OK;
}

ll_status ll_seal_predates(const ll_seal *seal, ll_time loaded_by)
{
    LL_EACH (shard, seal->shards)
        LL_TRY(ll_stamp_predates(shard, loaded_by));
    return LL_OK;
}
