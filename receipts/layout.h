/*
 * The header census record: what a checkpoint's config and headers say, with no interpretation.
 *
 * Tensors are grouped, so that 200,000 of them become a few dozen lines. A group's pattern is the tensors' name with
 * "#" for each part that is a number, and its runs count them by the first of those numbers, which is usually the
 * layer:  model.layers.#.mlp.experts.#.up_proj.weight  U8 [2048, 3072]  layers 3 to 77, 256 each.
 */
#ifndef LL_RECEIPTS_LAYOUT_H
#define LL_RECEIPTS_LAYOUT_H

#include "receipts/dtype.h"
#include "receipts/json.h"

enum {
    LL_MOST_DIMENSIONS = 8
};

typedef struct {
    size_t rank;
    uint64_t sizes[LL_MOST_DIMENSIONS];
} ll_dimensions;

/* `each` tensors for every number from first to last. A pattern without "#" has the one run {0, 0, 1}. */
typedef struct {
    uint64_t first, last, each;
} ll_run;

typedef LL_LIST(ll_run) ll_runs;

typedef struct {
    const char *pattern;
    ll_dtype dtype;
    ll_dimensions shape;
    ll_runs runs;          /* ascending, and disjoint */
    uint64_t tensor_bytes; /* of one tensor */
    uint64_t tensors, bytes;
} ll_tensor_group;

typedef struct {
    ll_digest digest;       /* the layout's identity: over the three below */
    ll_digest config;       /* carriers, unset where there is no such file */
    ll_digest quant_config; /* a side file such as hf_quant_config.json */
    ll_digests headers;     /* one a shard, sorted */
    ll_container container;
    ll_digest metadata; /* GGUF's, as JSON: a carrier that follows from the headers, so no part of the identity */
    LL_LIST(ll_tensor_group) groups; /* sorted by pattern, dtype and shape */
    uint64_t tensors, payload_bytes, file_bytes;
} ll_layout;

/* Sets *undefined if the size overflows or is not whole bytes, or a row is not whole blocks. */
uint64_t ll_tensor_bytes(bool *undefined, ll_dtype dtype, const ll_dimensions *shape);
/* Fills in a group's tensor_bytes, tensors and bytes from its dtype, shape and runs. */
ll_status ll_tensor_group_total(ll_tensor_group *group);
/* How many of the group's tensors have a first number from `first` up to, not including, `end`. */
uint64_t ll_tensor_group_count(const ll_tensor_group *group, uint64_t first, uint64_t end);
/* A real name of the group: `number` for the first "#", and 0 for the others. */
const char *ll_pattern_name(ll_arena *arena, const char *pattern, uint64_t number);

const char *ll_container_name(ll_container container);
/* Sorts the headers, and fills in the digest, tensors and payload_bytes. */
ll_status ll_layout_finish(ll_layout *layout, ll_arena *arena);
/* A new value, or NULL. */
json_t *ll_layout_encode(const ll_layout *layout);
ll_status ll_layout_decode(ll_layout *out, ll_arena *arena, const json_t *predicate);

#endif
