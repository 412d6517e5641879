/* Bytes: a borrowed view, and a growable buffer in an arena. */
#ifndef LL_BASE_BUFFER_H
#define LL_BASE_BUFFER_H

#include "base/arena.h"

#include <stdbool.h>

typedef struct {
    const char *data;
    size_t size;
} ll_span;

/* Start one as {.arena = arena}. Running out of memory shows in ll_arena_status. */
typedef struct {
    ll_arena *arena;
    char *data;
    size_t size, capacity;
} ll_buffer;

ll_span ll_span_of(const char *text);
bool ll_span_starts_with(ll_span text, const char *prefix);

/* Makes room for that many more bytes at once, and says whether there is. */
bool ll_buffer_reserve(ll_buffer *buffer, size_t size);
void ll_buffer_add(ll_buffer *buffer, const void *data, size_t size);
void ll_buffer_puts(ll_buffer *buffer, const char *text);
void ll_buffer_printf(ll_buffer *buffer, const char *format, ...) LL_PRINTF(2, 3);
/* Both end in a NUL that the size leaves out, and live as long as the arena. */
const char *ll_buffer_text(const ll_buffer *buffer);
ll_span ll_buffer_span(const ll_buffer *buffer);

#endif
