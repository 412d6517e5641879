#include "probes/mint/transfer.h"

#include "base/caller.h"
#include "base/parallel.h"

#include <string.h>
#include <unistd.h>

enum {
    TURNS = 2,
    DISK_CHUNK = 1 << 20, /* it is still in the processor's cache when the GPU fetches it */
    DOWNLOAD_CHUNK = 1 << 20,
    HUB_CHUNK = 16 << 20 /* the Hub counts requests */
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
    uint64_t chunk_bytes;
    LL_LIST(piece) pieces;
    LL_LIST(chunk) chunks;
    buffer buffers[LL_MOST_TRANSFER_THREADS * TURNS];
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
        if (status == LL_OK)
            ll_progress(LL_READING_HEADERS, atomic_fetch_add(&job->done, 1) + 1, job->chunks.count);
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

size_t ll_transfer_threads(void)
{
    const long processors = sysconf(_SC_NPROCESSORS_ONLN);
    return processors > 0 ? ll_min((size_t)processors, LL_MOST_TRANSFER_THREADS) : 1;
}

static ll_status pin(void **out, const ll_resident *resident, size_t bytes)
{
    return ll_driver_check(resident->driver, resident->calls.cuMemHostAlloc(out, bytes, 0),
                           "pin memory for the copies");
}

ll_status ll_transfer_in(ll_arena *arena, const ll_resident *resident, const ll_source *source)
{
    upload job = {.resident = resident,
                  .source = source,
                  .chunk_bytes = source->origin == LL_ORIGIN_HUB ? HUB_CHUNK : DISK_CHUNK};
    void *pinned = NULL;
    cut(&job, arena);
    LL_TRY(ll_arena_status(arena));
    size_t readers = source->threads ? source->threads : ll_transfer_threads();
    readers = ll_min(ll_min(readers, LL_MOST_TRANSFER_THREADS), job.chunks.count);
    LL_TRY(pin(&pinned, resident, readers * TURNS * job.chunk_bytes));
    ll_status status = read_through(&job, arena, pinned, readers);
    resident->calls.cuMemFreeHost(pinned);
    return status;
}

typedef struct {
    const ll_resident *resident;
    void *pinned;
    ll_download_job job;
    void *context;
    size_t count;
    atomic_size_t next;
} download_queue;

static ll_status run_downloads(ll_arena *arena, size_t worker, void *context)
{
    download_queue *queue = context;
    const ll_download through = {queue->resident, (char *)queue->pinned + worker * DOWNLOAD_CHUNK, worker};
    ll_status status = ll_resident_enter(queue->resident);
    for (size_t index; status == LL_OK && (index = atomic_fetch_add(&queue->next, 1)) < queue->count;)
        status = queue->job(arena, &through, index, queue->context);
    if (status != LL_OK)
        atomic_store(&queue->next, queue->count);
    return status;
}

/* Copies into ordinary memory would all wait for the driver's one staging buffer, so each worker pins its own. */
ll_status ll_transfer_each(ll_arena *arena, const ll_resident *resident, size_t count, size_t workers,
                           ll_download_job job, void *context)
{
    download_queue queue = {.resident = resident, .job = job, .context = context, .count = count};
    LL_TRY(pin(&queue.pinned, resident, workers * DOWNLOAD_CHUNK));
    ll_status status = ll_parallel(arena, workers, workers, run_downloads, &queue);
    resident->calls.cuMemFreeHost(queue.pinned);
    return status;
}

/* What is left to copy of some of the GPU's memory. */
typedef struct {
    const ll_download *through;
    CUdeviceptr from;
    uint64_t bytes;
    ll_status status;
} remainder_to_copy;

static bool next_chunk(ll_span *part, void *context)
{
    remainder_to_copy *left = context;
    const size_t bytes = ll_min(left->bytes, DOWNLOAD_CHUNK);
    if (!bytes)
        return false;
    *part = (ll_span){left->through->pinned, bytes};
    left->status = ll_resident_get(left->through->pinned, left->through->resident, left->from, bytes);
    left->from += bytes;
    left->bytes -= bytes;
    return left->status == LL_OK;
}

ll_status ll_transfer_out(void *to, const ll_download *through, CUdeviceptr from, uint64_t bytes)
{
    remainder_to_copy left = {through, from, bytes, LL_OK};
    ll_span part;
    for (char *at = to; next_chunk(&part, &left); at += part.size)
        memcpy(at, part.data, part.size);
    return left.status;
}

static ll_status hash_tensor(ll_arena *arena, const ll_download *through, size_t index, void *context)
{
    (void)arena;
    const ll_resident *resident = through->resident;
    ll_digest *digests = context;
    remainder_to_copy left = {through, resident->addresses[index], resident->plan->tensors.items[index].bytes, LL_OK};
    LL_TRY(ll_digest_of_parts(&digests[index], next_chunk, &left));
    return left.status;
}

ll_status ll_transfer_digests(ll_tensor_sets *out, ll_mint *mint, const ll_resident *resident)
{
    const ll_layer_plan *plan = resident->plan;
    ll_digest *digests = ll_arena_alloc(mint->arena, plan->tensors.count, sizeof *digests);
    size_t next = 0;
    if (!digests)
        return ll_fail_memory();
    LL_TRY(ll_transfer_each(mint->arena, resident, plan->tensors.count, ll_transfer_threads(), hash_tensor, digests));
    *out = (ll_tensor_sets){0};
    LL_EACH (planned, plan->sets) {
        ll_tensor_set set = *planned;
        ll_buffer listing = {.arena = mint->arena};
        int device = 0;
        CUresult found = resident->calls.cuPointerGetAttribute(&device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                                               resident->addresses[next]);
        set.device = (ll_maybe){found == CUDA_SUCCESS, (uint64_t)device};
        for (size_t end = next + set.count; next < end; next++)
            ll_buffer_printf(&listing, "%s  %s\n", digests[next].hex, plan->tensors.items[next].name);
        LL_TRY(ll_mint_carrier(&set.digest, mint, ll_buffer_span(&listing)));
        LL_PUSH(mint->arena, *out, set);
    }
    return ll_arena_status(mint->arena);
}
