/* Stamps and hashes the shards of a checkpoint on disk. */
#ifndef LL_PROBES_SEAL_H
#define LL_PROBES_SEAL_H

#include "probes/source.h"
#include "receipts/seal.h"

/* Reads no content. `manifest` is of an undamaged copy on disk. */
ll_status ll_stamps_take(ll_stamps *out, ll_arena *arena, const ll_manifest *manifest);
/* Hashes the shards in parallel, and fails if one changes meanwhile. `watcher`, which may be NULL, counts MiB. */
ll_status ll_seal_take(ll_seal *out, ll_arena *arena, const ll_manifest *manifest, const ll_watcher *watcher);
/* Fails if one of its files changed after an engine had loaded them. */
ll_status ll_seal_predates(const ll_seal *seal, ll_time loaded_by);

#endif
