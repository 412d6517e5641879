/* Runs independent jobs on several threads. */
#ifndef LL_BASE_PARALLEL_H
#define LL_BASE_PARALLEL_H

#include "base/arena.h"

/* `arena` is the running thread's own. */
typedef ll_status (*ll_job)(ll_arena *arena, size_t index, void *context);

/*
 * Calls job for each index below count, starting them in order, on at most `threads` threads (0: one a processor).
 * What the jobs make belongs to `arena` afterwards. After a failure no further job starts, and the failure with the
 * lowest index is returned.
 */
ll_status ll_parallel(ll_arena *arena, size_t count, size_t threads, ll_job job, void *context);

#endif
