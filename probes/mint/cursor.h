/* Bounded reads of little-endian binary input. A read out of bounds gives zeros or nothing, and sets *cut for good. */
#ifndef LL_PROBES_MINT_CURSOR_H
#define LL_PROBES_MINT_CURSOR_H

#include "base/buffer.h"

#include <stdbool.h>
#include <stdint.h>

static inline ll_span ll_slice(bool *cut, ll_span bytes, uint64_t offset, uint64_t size)
{
    if (offset > bytes.size || size > bytes.size - offset) {
        *cut = true;
        return (ll_span){"", 0};
    }
    return (ll_span){bytes.data + offset, size};
}

/* An unsigned integer of `width` bytes. */
static inline uint64_t ll_peek(bool *cut, ll_span bytes, uint64_t offset, unsigned width)
{
    ll_span field = ll_slice(cut, bytes, offset, width);
    uint64_t value = 0;
    for (size_t i = field.size; i > 0; i--)
        value = value << 8 | (unsigned char)field.data[i - 1];
    return value;
}

#endif
