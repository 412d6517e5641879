/* The names of safetensors files: which of them make one checkpoint. */
#ifndef LL_PROBES_CHECKPOINT_SHARDS_H
#define LL_PROBES_CHECKPOINT_SHARDS_H

#include "probes/checkpoint/source.h"

enum {
    LL_MOST_SHARDS = 10000
};

/* In lower case, as engines look for them, and not hidden. `path` may have folders. */
bool ll_shard_is_named(const char *path);
/* At the top level. */
bool ll_shards_exist(const ll_source *source);
/* The index to go by, or NULL. */
const ll_source_file *ll_shards_index(const ll_source *source);
/* Without an index: the shards that make one checkpoint, including those that their numbering says are missing. */
ll_status ll_shards_list(ll_strings *out, ll_arena *arena, const ll_source *source);
/* Whether the named file is one shard among several, so that the config beside it describes more than it holds. */
bool ll_shard_is_fragment(const ll_source *source);

#endif
