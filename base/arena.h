/*
 * An arena owns everything made in it until it is freed. It belongs to one thread at a time.
 *
 * Running out of memory is sticky: text comes back empty, a push is dropped, and ll_arena_status fails from then on.
 * Ask it before acting on a result, so that code which only builds text and lists needs no check on every line.
 */
#ifndef LL_BASE_ARENA_H
#define LL_BASE_ARENA_H

#include "base/status.h"

#include <stdarg.h>
#include <stddef.h>

typedef struct ll_arena ll_arena;

ll_status ll_arena_new(ll_arena **out);
/* Accepts NULL. */
void ll_arena_free(ll_arena *arena);
ll_status ll_arena_status(const ll_arena *arena);
/* The bytes that it has taken so far. */
size_t ll_arena_size(const ll_arena *arena);

/* Zeroed memory, or NULL. */
void *ll_arena_alloc(ll_arena *arena, size_t count, size_t size);
/* Calls release(thing) when the arena is freed, last first. If that cannot be arranged it calls it now, and fails. */
ll_status ll_arena_adopt(ll_arena *arena, void *thing, void (*release)(void *));

/* These never return NULL. */
const char *ll_copy(ll_arena *arena, const char *text, size_t length);
const char *ll_format(ll_arena *arena, const char *format, ...) LL_PRINTF(2, 3);
const char *ll_vformat(ll_arena *arena, const char *format, va_list arguments) LL_PRINTF(2, 0);

/* A growable list in an arena; all zeros is empty. A push may move the items, and names its list many times. */
#define LL_LIST(type)           \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

#define LL_PUSH(arena, list, ...)                                                                                   \
    ((list).items = ll_arena__reserve((arena), (list).items, &(list).capacity, (list).count, sizeof *(list).items), \
     (list).items && (list).count < (list).capacity                                                                 \
         ? (void)((list).items[(list).count] = (__VA_ARGS__), (list).count++)                                       \
         : (void)0)

/* `item` points at each element in turn. */
#define LL_EACH(item, list) \
    for (__typeof__(*(list).items) *item = (list).items; (item) && (item) < (list).items + (list).count; (item)++)

/* qsort for a list, which may be empty. */
#define LL_SORT(list, compare) ll_arena__sort((void *)(list).items, (list).count, sizeof *(list).items, (compare))

typedef LL_LIST(const char *) ll_strings;

void *ll_arena__reserve(ll_arena *arena, void *items, size_t *capacity, size_t count, size_t size);
void ll_arena__sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));

#endif
