/* A layer's bytes: from their files to the GPU, and back for their digests and the CPU's reference. */
#ifndef LL_PROBES_MINT_TRANSFER_H
#define LL_PROBES_MINT_TRANSFER_H

#include "probes/mint/mint.h"
#include "probes/mint/resident.h"

/* Reads the layer's bytes and no others. The host holds only two pinned chunks of them for each thread. */
ll_status ll_transfer_in(ll_arena *arena, const ll_resident *resident, const ll_source *source);

/* One thread's way to copy from the GPU. */
typedef struct {
    const ll_resident *resident;
    char *pinned;
    size_t worker; /* from 0; no two jobs of one worker run at once */
} ll_download;

typedef ll_status (*ll_download_job)(ll_arena *arena, const ll_download *through, size_t index, void *context);

enum {
    LL_MOST_TRANSFER_THREADS = 16
};

/* One for each processor, up to the most. */
size_t ll_transfer_threads(void);
/* Like ll_parallel, for jobs that copy from the GPU, on from 1 to LL_MOST_TRANSFER_THREADS workers. */
ll_status ll_transfer_each(ll_arena *arena, const ll_resident *resident, size_t count, size_t workers,
                           ll_download_job job, void *context);
ll_status ll_transfer_out(void *to, const ll_download *through, CUdeviceptr from, uint64_t bytes);
/* The plan's sets, each with its device and the digests of what the device holds, which are kept as a carrier. */
ll_status ll_transfer_digests(ll_tensor_sets *out, ll_mint *mint, const ll_resident *resident);

#endif
