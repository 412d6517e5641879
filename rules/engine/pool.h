/*
 * A KV cache that an engine sizes by arithmetic, with no trial run: a share of the memory that was free before loading,
 * less what loading took. Such an engine starts even if no request of the full context fits.
 */
#ifndef LL_RULES_ENGINE_POOL_H
#define LL_RULES_ENGINE_POOL_H

#include "base/bytes.h"

#include <stddef.h>

/* On one rank. A windowed layer counts for the part of the tokens that it keeps. */
typedef struct {
    uint64_t token_bytes, state_bytes;
} ll_pool_stage;

typedef struct ll_pool {
    ll_ratio share;
    bool share_is_given;
    uint64_t working_bytes;   /* what the engine thinks that a batch and the graphs take, outside the share */
    uint64_t set_aside_bytes; /* of the share, for something else */
    const char *uncounted;    /* a sentence on why nothing is likely; or NULL */

    bool modelled; /* nothing below is set otherwise */
    ll_pool_stage *stages;
    uint64_t groups; /* of ranks in a replica, each with a pool of its own */
    uint64_t page_tokens;
    uint64_t least_tokens; /* with fewer it does not start */
    ll_maybe most_tokens, most_requests;
    ll_ratio request_share; /* of the tokens, that one request can have */
    ll_ratio state_share;   /* of the bytes, for recurrent states */
    ll_maybe state_slots;   /* in place of that share */
    uint64_t request_slots; /* the most that one request needs */
} ll_pool;

typedef struct {
    uint64_t tokens, bytes; /* of the attention layers */
    uint64_t requests;      /* that the states allow */
} ll_pool_size;

/* What a stage makes of `budget` bytes. */
ll_pool_size ll_pool_size_of(const ll_pool *pool, size_t stage, uint64_t budget);
/* Whether the share leaves so little of a device that the graphs or the first batches may run out of memory. */
bool ll_pool_starves_work(const ll_pool *pool, uint64_t device_bytes);

#endif
