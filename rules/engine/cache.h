/*
 * The cache layout: what one request needs on a rank of each pipeline stage.
 *
 * Layers that cache alike are one kind. Each figure comes twice: the floor is what must be stored whichever attention
 * backend is chosen, and the expected figure adds the likely backend's blocks, rows and padding layers.
 */
#ifndef LL_RULES_ENGINE_CACHE_H
#define LL_RULES_ENGINE_CACHE_H

#include "rules/engine/profile.h"

/* How much of a request a layer keeps. */
typedef enum {
    LL_KEEPS_ALL,
    LL_KEEPS_WINDOW,
    LL_KEEPS_CHUNK,
    LL_KEEPS_SCRATCH, /* a compressor's working rows: a window that is no part of a token's cost */
    LL_KEEPS_STATE,
} ll_retention;

typedef struct {
    ll_retention keeps;
    uint64_t window;
    uint64_t bytes, least_bytes; /* of one token on one rank, or of one state */
    uint64_t compression;        /* tokens that share those bytes, if more than one */
    uint64_t index_bytes;        /* in a packed pool: the part of `bytes` that has a page of its own */
    uint64_t block_tokens;       /* and of a window's own blocks there */
} ll_cache_kind;

/* Whether kinds of layer lie side by side with no common page, and how wide a block then is. */
typedef enum {
    LL_NOT_PACKED,
    LL_PACKED_IN_SETS, /* one page of each size of row, for each layer of the longest group */
    LL_PACKED_TO_WIDEST,
} ll_packing;

enum {
    LL_MOST_CACHE_KINDS = 16
};

typedef struct {
    uint64_t layers[LL_MOST_CACHE_KINDS]; /* of each kind */
    uint64_t drafts[LL_MOST_CACHE_KINDS]; /* those of them that only draft, which the floor leaves out */
} ll_cache_stage;

typedef struct {
    bool modelled; /* nothing else is set otherwise */
    ll_basis basis;
    uint64_t element_bytes;
    uint64_t head_scale_bytes; /* of each K and V head, where a token has its own scales */
    uint64_t conv_width, state_width;
    bool fp8;
    bool scaled_rows; /* sparse MLA's fp8 rows, with scales and a 16-bit rope part */
    ll_packing packing;
    bool by_layer; /* the start-up check adds the layers up, before they are grouped */
    ll_cache_kind kinds[LL_MOST_CACHE_KINDS];
    size_t kind_count;
    ll_cache_stage whole, *stages;

    uint64_t dcp, block_tokens;
    uint64_t batch_tokens, least_batch_tokens; /* that a window keeps beside itself */
    uint64_t states;                           /* of one request; 0 is one for every block */
    uint64_t page_bytes, group_layers;         /* where kinds of layer share one pool; else 0 */
    uint64_t page_multiple;                    /* of a packed pool */
} ll_cache;

/* These set *undefined on an overflow. */
uint64_t ll_cache_token_bytes(bool *undefined, const ll_cache *cache, size_t stage);
uint64_t ll_cache_floor(bool *undefined, const ll_cache *cache, size_t stage, uint64_t context);
uint64_t ll_cache_expected(bool *undefined, const ll_cache *cache, size_t stage, uint64_t context);
/* The bytes of one block of the pool. */
uint64_t ll_cache_block_bytes(bool *undefined, const ll_cache *cache, size_t stage);
/* The longest context up to `most` whose `need`, the floor or the expected bytes, is within `room`; 0 if none is. */
typedef uint64_t ll_cache_need(bool *undefined, const ll_cache *cache, size_t stage, uint64_t context);
uint64_t ll_cache_longest(const ll_cache *cache, ll_cache_need *need, size_t stage, uint64_t room, uint64_t most);

/* cache_packed.c. The last two need `group_layers`, which the first gives. */
uint64_t ll_packed_group_layers(const ll_cache *cache);
uint64_t ll_packed_block_bytes(bool *undefined, const ll_cache *cache, size_t stage);
/* Of one request, over all groups. */
uint64_t ll_packed_blocks(bool *undefined, const ll_cache *cache, uint64_t context);

#endif
