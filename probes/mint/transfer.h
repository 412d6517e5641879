/* A layer's bytes: from their files to the GPU, and back for their digests. */
#ifndef LL_PROBES_MINT_TRANSFER_H
#define LL_PROBES_MINT_TRANSFER_H

#include "probes/mint/mint.h"
#include "probes/mint/resident.h"

/* Reads the layer's bytes and no others. The host holds only two pinned chunks of them for each thread. */
ll_status ll_transfer_in(ll_arena *arena, const ll_resident *resident, const ll_source *source,
                         const ll_watcher *watcher);
/* The plan's sets, each with its device and the digests of what the device holds, which are kept as a carrier. */
ll_status ll_transfer_digests(ll_tensor_sets *out, ll_mint *mint, const ll_resident *resident);

#endif
