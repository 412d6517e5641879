/* A safetensors index, which maps each tensor to its shard, and its agreement with the headers. */
#ifndef LL_PROBES_CHECKPOINT_INDEX_H
#define LL_PROBES_CHECKPOINT_INDEX_H

#include "probes/checkpoint/safetensors.h"

typedef LL_LIST(ll_span) ll_index_listing;

/* The names are borrowed from the index's text. Tensors are listed by shard, so that each shard can be matched on its
 * own thread, in a table small enough to stay in the processor's cache. */
typedef struct {
    ll_names shards;
    LL_LIST(ll_index_listing) listings; /* by a shard's position */
} ll_index;

/* LL_EINVALID if it is malformed. */
ll_status ll_index_parse(ll_index *out, ll_arena *arena, ll_span json);
/* *fault is NULL, or the first way in which a shard's header differs from the index. */
ll_status ll_index_match(const char **fault, ll_arena *arena, const ll_index *index, size_t shard,
                         const ll_header *header);

#endif
