/* Streams items through three stages in bounded memory, the middle one on every processor. */
#ifndef LL_BASE_PIPELINE_H
#define LL_BASE_PIPELINE_H

#include "base/arena.h"

#include <stdbool.h>

/* An item, and all that the stages make in `arena`, is freed soon after it is drained. */
typedef struct {
    size_t item_size;
    /* Fills a zeroed item and says how many bytes it stands for, or leaves that 0 at the end. */
    ll_status (*fill)(void *item, size_t *bytes, ll_arena *arena, void *context);
    ll_status (*work)(void *item, ll_arena *arena, const void *context);
    /* In the order of filling, and never at the same time as `fill`, though not always on the caller's thread. */
    ll_status (*drain)(void *item, ll_arena *arena, void *context);
} ll_pipeline;

/* Stops at the first failure. */
ll_status ll_pipeline_run(const ll_pipeline *stages, void *context);

#endif
