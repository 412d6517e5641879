#include "probes/checkpoint/gguf_stream.h"

#include "base/text.h"

#include <string.h>

enum {
    FIRST_FETCH = 16 << 10, /* enough for most later parts of a split model */
    LEAST_FETCH = 2 << 20,  /* what goes on beyond that holds a vocabulary */
    LONGEST_HEADER = 256 << 20,
    LONGEST_STRING = 1 << 30 /* ggml's own limit */
};

void ll_gguf_damaged(ll_gguf_stream *stream, ll_damage_kind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (ll_gguf_sound(stream))
        stream->damage = (ll_damage){.kind = kind, .text = ll_vformat(stream->arena, format, arguments)};
    va_end(arguments);
}

void ll_gguf_unreadable(ll_gguf_stream *stream, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (ll_gguf_sound(stream))
        stream->status = ll_fail(LL_ERROR, "%s", ll_vformat(stream->arena, format, arguments));
    va_end(arguments);
}

/* Doubles what is held. The shorter copy stays in the arena, because names point into it. */
static ll_status fetch(ll_gguf_stream *stream, uint64_t end)
{
    size_t held = stream->fetched.size;
    uint64_t ahead = held ? ll_max(2 * held, LEAST_FETCH) : FIRST_FETCH;
    size_t size = ll_min(ll_max(end, ahead), ll_min(stream->file->size, LONGEST_HEADER));
    char *bytes = ll_arena_alloc(stream->arena, size, 1);
    if (!bytes)
        return ll_fail_memory();
    if (held)
        memcpy(bytes, stream->fetched.data, held);
    LL_TRY(stream->source->read(bytes + held, stream->arena, stream->source, stream->file, held, size - held));
    stream->fetched = (ll_span){bytes, size};
    return LL_OK;
}

void ll_gguf_expect(ll_gguf_stream *stream, uint64_t count, size_t size)
{
    uint64_t whole = stream->source ? stream->file->size : stream->fetched.size;
    if (count > (whole - stream->at) / size)
        ll_gguf_damaged(stream, LL_DAMAGE_TRUNCATED, "is truncated: it has %s, and ends within its header",
                        ll_plural(stream->arena, whole, "byte"));
    else if (count > (LONGEST_HEADER - stream->at) / size)
        ll_gguf_unreadable(stream, "its header is longer than the limit of %s",
                           ll_size_text(stream->arena, LONGEST_HEADER));
}

ll_span ll_gguf_take(ll_gguf_stream *stream, uint64_t size)
{
    if (ll_gguf_sound(stream) && size > stream->fetched.size - stream->at) {
        ll_gguf_expect(stream, size, 1);
        if (ll_gguf_sound(stream))
            stream->status = fetch(stream, stream->at + size);
    }
    if (!ll_gguf_sound(stream) || !size)
        return (ll_span){"", 0};
    stream->at += size;
    return (ll_span){stream->fetched.data + (stream->at - size), size};
}

uint64_t ll_gguf_number(ll_gguf_stream *stream, size_t width)
{
    ll_span bytes = ll_gguf_take(stream, width);
    uint64_t number = 0;
    for (size_t i = bytes.size; i > 0; i--)
        number = number << 8 | (unsigned char)bytes.data[i - 1];
    return number;
}

ll_span ll_gguf_string(ll_gguf_stream *stream)
{
    uint64_t length = ll_gguf_number(stream, sizeof length);
    if (length > LONGEST_STRING)
        ll_gguf_damaged(stream, LL_DAMAGE_HEADER, "has a text of impossible length at byte %s of its header",
                        ll_count_text(stream->arena, stream->at - sizeof length));
    return ll_gguf_take(stream, length);
}
