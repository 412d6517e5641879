/* Something that is made once for the process, never changed afterwards, and shared by all threads. */
#ifndef LL_BASE_ONCE_H
#define LL_BASE_ONCE_H

#include "base/arena.h"

/* Declare it static. */
typedef struct {
    /* Fills in `size` zeroed bytes. What it puts in the arena is never freed. */
    ll_status (*make)(void *thing, ll_arena *arena);
    size_t size;
    struct ll_made *_Atomic made; /* private */
} ll_once;

/*
 * NULL if it could not be made, with the reason in ll_error(); the next call tries again. Threads that ask at the same
 * moment may each run `make`, and all get the result of the first to finish.
 */
const void *ll_once_get(ll_once *once);

#endif
