#include "probes/mint/transfer.h"

#include "base/parallel.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    MOST_READERS = 16,
    TURNS = 2,
    DISK_CHUNK = 1 << 20, /* it is still in the processor's cache when the GPU fetches it */
    HUB_CHUNK = 16 << 20  /* the Hub counts requests */
};

typedef struct {
    const ll_source_file *file;
    uint64_t offset, bytes;
    CUdeviceptr address;
} piece;

/* Pieces that follow each other in one file, and so take one read. */
typedef struct {
    size_t first, count;
    uint64_t bytes;
} chunk;

/* Pinned memory, and the end of the last copy out of it. A stream for each would cost the GPU memory. */
typedef struct {
    char *bytes;
    CUevent emptied;
} buffer;

typedef struct {
    const ll_resident *resident;
    const ll_source *source;
    const ll_watcher *watcher;
    uint64_t chunk_bytes;
    LL_LIST(piece) pieces;
    LL_LIST(chunk) chunks;
    buffer buffers[MOST_READERS * TURNS];
    atomic_size_t next, done;
} upload;

static int in_file_order(const void *left, const void *right)
{
    const piece *a = left, *b = right;
    return a->file != b->file ? (a->file > b->file) - (a->file < b->file)
                              : (a->offset > b->offset) - (a->offset < b->offset);
}

static void cut(upload *job, ll_arena *arena)
{
    const ll_layer_plan *plan = job->resident->plan;
    for (size_t i = 0; i < plan->tensors.count; i++) {
        const ll_stored_tensor *tensor = &plan->tensors.items[i];
        for (uint64_t at = 0; at < tensor->bytes; at += job->chunk_bytes)
            LL_PUSH(arena, job->pieces,
                    (piece){tensor->file, tensor->offset + at, ll_min(job->chunk_bytes, tensor->bytes - at),
                            job->resident->addresses[i] + at});
    }
    LL_SORT(job->pieces, in_file_order);
    for (size_t i = 0; i < job->pieces.count;) {
        const piece *first = &job->pieces.items[i];
        chunk next = {.first = i};
        for (const piece *at = first;
             i < job->pieces.count && at->file == first->file && at->offset == first->offset + next.bytes &&
             next.bytes + at->bytes <= job->chunk_bytes;
             at++, i++)
            next = (chunk){next.first, next.count + 1, next.bytes + at->bytes};
        LL_PUSH(arena, job->chunks, next);
    }
}

static ll_status copied(const upload *job, CUresult result)
{
    return ll_driver_check(job->resident->driver, result, "copy to the GPU");
}

static ll_status move_chunk(const upload *job, const buffer *through, const chunk *next)
{
    const piece *first = &job->pieces.items[next->first];
    ll_arena *scratch = NULL; /* the Hub's reply would otherwise stay until the end */
    LL_TRY(copied(job, job->resident->calls.cuEventSynchronize(through->emptied)));
    LL_TRY(ll_arena_new(&scratch));
    ll_status status = job->source->read(through->bytes, scratch, job->source, first->file, first->offset, next->bytes);
    ll_arena_free(scratch);
    for (const piece *at = first; status == LL_OK && at < first + next->count; at++)
        status = copied(job, job->resident->calls.cuMemcpyHtoDAsync(
                                 at->address, through->bytes + (at->offset - first->offset), at->bytes, NULL));
    return status == LL_OK ? copied(job, job->resident->calls.cuEventRecord(through->emptied, NULL)) : status;
}

/* A reader fills one buffer while the GPU empties its other. */
static ll_status read_chunks(ll_arena *arena, size_t reader, void *context)
{
    (void)arena;
    upload *job = context;
    ll_status status = ll_resident_enter(job->resident);
    for (size_t index, turn = 0; status == LL_OK && (index = atomic_fetch_add(&job->next, 1)) < job->chunks.count;
         turn++) {
        status = move_chunk(job, &job->buffers[reader * TURNS + turn % TURNS], &job->chunks.items[index]);
        if (status == LL_OK && job->watcher && job->watcher->progress)
            job->watcher->progress(atomic_fetch_add(&job->done, 1) + 1, job->chunks.count);
    }
    if (status != LL_OK)
        atomic_store(&job->next, job->chunks.count);
    return status;
}

static ll_status read_through(upload *job, ll_arena *arena, char *pinned, size_t readers)
{
    const ll_resident *resident = job->resident;
    ll_status status = LL_OK;
    size_t made = 0;
    for (; made < readers * TURNS; made++) {
        job->buffers[made].bytes = pinned + made * job->chunk_bytes;
        LL_STEP(copied(job, resident->calls.cuEventCreate(&job->buffers[made].emptied, CU_EVENT_DISABLE_TIMING)));
    }
    status = ll_parallel(arena, readers, readers, read_chunks, job);
done:;
    CUresult drained = resident->driver->cuCtxSynchronize();
    while (made)
        resident->calls.cuEventDestroy(job->buffers[--made].emptied);
    return status == LL_OK ? copied(job, drained) : status;
}

ll_status ll_transfer_in(ll_arena *arena, const ll_resident *resident, const ll_source *source,
                         const ll_watcher *watcher)
{
    upload job = {.resident = resident,
                  .source = source,
                  .watcher = watcher,
                  .chunk_bytes = source->origin == LL_ORIGIN_HUB ? HUB_CHUNK : DISK_CHUNK};
    long processors = sysconf(_SC_NPROCESSORS_ONLN);
    void *pinned = NULL;
    cut(&job, arena);
    LL_TRY(ll_arena_status(arena));
    size_t readers = source->threads ? source->threads : processors > 0 ? (size_t)processors : 1;
    readers = ll_min(ll_min(readers, MOST_READERS), job.chunks.count);
    LL_TRY(ll_driver_check(resident->driver,
                           resident->calls.cuMemHostAlloc(&pinned, readers * TURNS * job.chunk_bytes, 0),
                           "pin memory for the copies"));
    ll_status status = read_through(&job, arena, pinned, readers);
    resident->calls.cuMemFreeHost(pinned);
    return status;
}

typedef struct {
    const ll_resident *resident;
    ll_digest *digests;
} hashing;

static ll_status hash_tensor(ll_arena *arena, size_t index, void *context)
{
    (void)arena;
    const hashing *job = context;
    uint64_t size = job->resident->plan->tensors.items[index].bytes;
    LL_TRY(ll_resident_enter(job->resident));
    char *bytes = malloc(size + 1);
    ll_status status =
        bytes ? ll_resident_get(bytes, job->resident, job->resident->addresses[index], size) : ll_fail_memory();
    if (status == LL_OK)
        status = ll_digest_of(&job->digests[index], (ll_span){bytes, size});
    free(bytes);
    return status;
}

ll_status ll_transfer_digests(ll_tensor_sets *out, ll_mint *mint, const ll_resident *resident)
{
    const ll_layer_plan *plan = resident->plan;
    hashing job = {resident, ll_arena_alloc(mint->arena, plan->tensors.count, sizeof *job.digests)};
    size_t next = 0;
    if (!job.digests)
        return ll_fail_memory();
    LL_TRY(ll_parallel(mint->arena, plan->tensors.count, 0, hash_tensor, &job));
    *out = (ll_tensor_sets){0};
    LL_EACH (planned, plan->sets) {
        ll_tensor_set set = *planned;
        ll_buffer listing = {.arena = mint->arena};
        int device = 0;
        CUresult found = resident->calls.cuPointerGetAttribute(&device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                                               resident->addresses[next]);
        set.device = (ll_maybe){found == CUDA_SUCCESS, (uint64_t)device};
        for (size_t end = next + set.count; next < end; next++)
            ll_buffer_printf(&listing, "%s  %s\n", job.digests[next].hex, plan->tensors.items[next].name);
        LL_TRY(ll_mint_carrier(&set.digest, mint, ll_buffer_span(&listing)));
        LL_PUSH(mint->arena, *out, set);
    }
    return ll_arena_status(mint->arena);
}
