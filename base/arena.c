#include "base/arena.h"

#include <stdalign.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    BLOCK_SIZE = 16 * 1024
};

/* From this size on, an allocation is a block of its own: always, under AddressSanitizer, so that overruns are seen. */
#ifdef __SANITIZE_ADDRESS__
#define LARGE 1
#else
#define LARGE (BLOCK_SIZE / 4)
#endif

typedef struct block {
    struct block *next;
    alignas(max_align_t) unsigned char data[];
} block;

typedef struct adopted {
    struct adopted *next;
    void *thing;
    void (*release)(void *);
} adopted;

struct ll_arena {
    block *blocks;
    adopted *adopted;
    unsigned char *next;
    size_t left, size;
    bool exhausted;
};

ll_status ll_arena_new(ll_arena **out)
{
    *out = calloc(1, sizeof **out);
    return *out ? LL_OK : ll_fail_memory();
}

void ll_arena_free(ll_arena *arena)
{
    if (!arena)
        return;
    for (adopted *entry = arena->adopted; entry; entry = entry->next)
        entry->release(entry->thing);
    while (arena->blocks) {
        block *next = arena->blocks->next;
        free(arena->blocks);
        arena->blocks = next;
    }
    free(arena);
}

ll_status ll_arena_status(const ll_arena *arena)
{
    return arena->exhausted ? ll_fail_memory() : LL_OK;
}

size_t ll_arena_size(const ll_arena *arena)
{
    return arena->size;
}

/* Faulting in a large file's copy a small page at a time costs more than reading it. This is only advice. */
static void prefer_huge_pages(unsigned char *data, size_t size)
{
    enum {
        HUGE_PAGE = 2 << 20
    };
    size_t skipped = HUGE_PAGE - (uintptr_t)data % HUGE_PAGE;
    if (size >= skipped + HUGE_PAGE)
        madvise(data + skipped, (size - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
}

static unsigned char *add_block(ll_arena *arena, size_t size)
{
    block *added = calloc(1, sizeof *added + size);
    if (!added) {
        arena->exhausted = true;
        return NULL;
    }
    prefer_huge_pages(added->data, size);
    added->next = arena->blocks;
    arena->blocks = added;
    arena->size += sizeof *added + size;
    return added->data;
}

void *ll_arena_alloc(ll_arena *arena, size_t count, size_t size)
{
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2) {
        arena->exhausted = true;
        return NULL;
    }
    if (bytes >= LARGE)
        return add_block(arena, bytes);
    bytes = (bytes / alignof(max_align_t) + 1) * alignof(max_align_t);
    if (bytes > arena->left) {
        unsigned char *fresh = add_block(arena, BLOCK_SIZE);
        if (!fresh)
            return NULL;
        arena->next = fresh;
        arena->left = BLOCK_SIZE;
    }
    void *memory = arena->next;
    arena->next += bytes;
    arena->left -= bytes;
    return memory;
}

ll_status ll_arena_adopt(ll_arena *arena, void *thing, void (*release)(void *))
{
    adopted *entry = ll_arena_alloc(arena, 1, sizeof *entry);
    if (!entry) {
        release(thing);
        return ll_fail_memory();
    }
    *entry = (adopted){arena->adopted, thing, release};
    arena->adopted = entry;
    return LL_OK;
}

const char *ll_copy(ll_arena *arena, const char *text, size_t length)
{
    char *copy = ll_arena_alloc(arena, length + 1, 1);
    if (copy && length)
        memcpy(copy, text, length);
    return copy ? copy : "";
}

const char *ll_vformat(ll_arena *arena, const char *format, va_list arguments)
{
    char small[256];
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(small, sizeof small, format, arguments);
    char *text = ll_arena_alloc(arena, length < 0 ? SIZE_MAX : (size_t)length + 1, 1);
    if (text && (size_t)length < sizeof small)
        memcpy(text, small, (size_t)length);
    else if (text)
        vsnprintf(text, (size_t)length + 1, format, again);
    va_end(again);
    return text ? text : "";
}

const char *ll_format(ll_arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = ll_vformat(arena, format, arguments);
    va_end(arguments);
    return text;
}

void *ll_arena__reserve(ll_arena *arena, void *items, size_t *capacity, size_t count, size_t size)
{
    if (count < *capacity)
        return items;
    size_t wanted = count < 4 ? 8 : count * 2;
    void *grown = ll_arena_alloc(arena, wanted, size);
    if (!grown)
        return items;
    if (count)
        memcpy(grown, items, count * size);
    *capacity = wanted;
    return grown;
}

void ll_arena__sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    if (count > 1)
        qsort(items, count, size, compare);
}
