/* A safetensors index, which maps each tensor to its shard, and its agreement with the headers. */
#ifndef LL_PROBES_INDEX_H
#define LL_PROBES_INDEX_H

#include "probes/safetensors.h"

typedef struct {
    uint32_t shard;
    bool found; /* in that shard's header */
} ll_index_entry;

/* The names are borrowed from the index's text. */
typedef struct {
    ll_names tensors, shards;
    LL_LIST(ll_index_entry) entries; /* by a tensor's position */
} ll_index;

/* LL_EINVALID if it is malformed. */
ll_status ll_index_parse(ll_index *out, ll_arena *arena, ll_span json);
/*
 * Ticks off one shard's tensors, and returns NULL or the first thing that the header has and the index lacks. Several
 * threads may do this at once for different shards.
 */
const char *ll_index_match(ll_index *index, ll_arena *arena, size_t shard, const ll_header *header);
/* Afterwards: NULL, or what the index gives that shard and its header lacks. */
const char *ll_index_unmatched(const ll_index *index, ll_arena *arena, size_t shard);
bool ll_index_all_matched(const ll_index *index);

#endif
