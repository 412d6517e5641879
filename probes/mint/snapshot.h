/* A snapshot in the Hugging Face cache that holds only a part of its commit. */
#ifndef LL_PROBES_MINT_SNAPSHOT_H
#define LL_PROBES_MINT_SNAPSHOT_H

#include "base/clock.h"
#include "probes/checkpoint/source.h"

/* Whether it has every shard of the commit, or every file of the consolidated copy. */
bool ll_snapshot_has_weights(ll_arena *arena, const char *folder, const ll_manifest *original);
/* Fails unless its weights, configs and indexes are the Hub's own, and its weights are older than `loaded_by`. */
ll_status ll_snapshot_compare(ll_arena *arena, const char *folder, const ll_source *hub, ll_time loaded_by);

#endif
