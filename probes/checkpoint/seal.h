/* Stamps and hashes the shards of a checkpoint on disk. */
#ifndef LL_PROBES_CHECKPOINT_SEAL_H
#define LL_PROBES_CHECKPOINT_SEAL_H

#include "probes/checkpoint/source.h"
#include "receipts/seal.h"

/* Of the file at `path`, under this name. */
ll_status ll_stamp_take(ll_stamp *out, const char *path, const char *name);
/* A write within one tick of the last would keep its timestamp, so hashing begins only when that tick is over. */
void ll_stamp_await_tick(const ll_stamp *stamp);
/* Reads no content. `manifest` is of an undamaged copy on disk. */
ll_status ll_stamps_take(ll_stamps *out, ll_arena *arena, const ll_manifest *manifest);
/* Hashes the shards in parallel, and fails if one changes meanwhile. */
ll_status ll_seal_take(ll_seal *out, ll_arena *arena, const ll_manifest *manifest);

/*
 * The same in two steps, so that an engine can start meanwhile. The stamps are taken before the first returns, and
 * a later write shows in them. The hashing runs at the lowest priority, and ends with the arena at the latest.
 */
typedef struct ll_sealer ll_sealer;
ll_status ll_seal_begin(ll_sealer **out, ll_arena *arena, const ll_manifest *manifest);
/* Waits for it. The seal lives as long as the arena. */
ll_status ll_seal_finish(ll_seal *out, ll_sealer *sealer);

/* Fails if the file changed after an engine had loaded it. */
ll_status ll_stamp_predates(const ll_stamp *stamp, ll_time loaded_by);
ll_status ll_seal_predates(const ll_seal *seal, ll_time loaded_by);

#endif
