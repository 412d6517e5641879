#include "base/buffer.h"

#include <stdint.h>
#include <string.h>

ll_span ll_span_of(const char *text)
{
    return (ll_span){text, strlen(text)};
}

bool ll_span_starts_with(ll_span text, const char *prefix)
{
    return text.size >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

bool ll_buffer_reserve(ll_buffer *buffer, size_t size)
{
    if (size < buffer->capacity - buffer->size)
        return true;
    size_t wanted = size > SIZE_MAX / 4 ? SIZE_MAX : buffer->size * 2 + size + 64;
    char *grown = ll_arena_alloc(buffer->arena, wanted, 1);
    if (!grown)
        return false;
    if (buffer->size)
        memcpy(grown, buffer->data, buffer->size);
    buffer->data = grown;
    buffer->capacity = wanted;
    return true;
}

void ll_buffer_add(ll_buffer *buffer, const void *data, size_t size)
{
    if (size == 0 || !ll_buffer_reserve(buffer, size))
        return;
    memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
}

void ll_buffer_puts(ll_buffer *buffer, const char *text)
{
    ll_buffer_add(buffer, text, strlen(text));
}

void ll_buffer_printf(ll_buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    ll_buffer_puts(buffer, ll_vformat(buffer->arena, format, arguments));
    va_end(arguments);
}

const char *ll_buffer_text(const ll_buffer *buffer)
{
    return buffer->size ? buffer->data : "";
}

ll_span ll_buffer_span(const ll_buffer *buffer)
{
    return (ll_span){ll_buffer_text(buffer), buffer->size};
}
