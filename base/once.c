#include "base/once.h"

#include <stdalign.h>
#include <stdatomic.h>

struct ll_made {
    ll_arena *arena; /* kept so that leak checkers can reach it */
    alignas(max_align_t) unsigned char thing[];
};

const void *ll_once_get(ll_once *once)
{
    struct ll_made *first = atomic_load(&once->made);
    ll_arena *arena = NULL;
    if (first || ll_arena_new(&arena) != LL_OK)
        return first ? first->thing : NULL;
    struct ll_made *made = ll_arena_alloc(arena, 1, sizeof *made + once->size);
    if (ll_arena_status(arena) == LL_OK && once->make(made->thing, arena) == LL_OK && ll_arena_status(arena) == LL_OK) {
        made->arena = arena;
        if (atomic_compare_exchange_strong(&once->made, &first, made))
            return made->thing;
    }
    ll_arena_free(arena);
    return first ? first->thing : NULL;
}
