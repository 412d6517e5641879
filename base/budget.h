/* A bound on what reading one input may take. Parts of a small file that repeat each other can make it huge. */
#ifndef LL_BASE_BUDGET_H
#define LL_BASE_BUDGET_H

#include "base/arena.h"

/* All zeros bounds nothing. */
typedef struct {
    const ll_arena *arena;
    size_t start;
    size_t elsewhere; /* bytes that a library holds for this input */
} ll_budget;

/* Counts what the arena takes from now on. */
ll_budget ll_budget_start(const ll_arena *arena);
/* Ask it in each loop whose rounds can take much more than the input that they consume. */
ll_status ll_budget_check(const ll_budget *budget);
/* Fails if there are more than `most` of `what`, a plural. */
ll_status ll_require_at_most(size_t count, size_t most, const char *what);

#endif
