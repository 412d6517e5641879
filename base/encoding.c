#include "base/encoding.h"

#include "base/bytes.h"

#include <openssl/asn1.h>
#include <string.h>

static bool is_surrogate(unsigned long point)
{
    return point >= 0xD800 && point <= 0xDFFF;
}

size_t ll_next_character(uint32_t *point, ll_span text)
{
    const unsigned char *bytes = (const unsigned char *)text.data;
    unsigned long value = 0;
    int length = *bytes < 0x80 ? 0 : UTF8_getc(bytes, (int)ll_min(text.size, 4), &value);
    bool wide = length > 1 && value <= 0x10FFFF && !is_surrogate(value); /* OpenSSL lets some of these through */
    *point = wide ? (uint32_t)value : *bytes;
    return wide ? (size_t)length : 1;
}

bool ll_is_utf8(ll_span text)
{
    for (size_t at = 0, length = 1; at < text.size; at += length, length = 1)
        if (text.data[at] & 0x80 &&
            (length = ll_next_character(&(uint32_t){0}, (ll_span){text.data + at, text.size - at})) == 1)
            return false;
    return true;
}

size_t ll_mark_length(ll_span text)
{
    return ll_span_starts_with(text, "\xEF\xBB\xBF") ? 3 : 0;
}

ll_span ll_without_mark(ll_span text)
{
    return (ll_span){text.data + ll_mark_length(text), text.size - ll_mark_length(text)};
}

bool ll_is_utf16(ll_span bytes)
{
    return ll_span_starts_with(bytes, "\xFF\xFE") || ll_span_starts_with(bytes, "\xFE\xFF");
}

/* The first byte of the text says which half of a unit comes first. A unit that is cut off is 0. */
static unsigned long unit_at(ll_span text, size_t at)
{
    const unsigned char *bytes = (const unsigned char *)text.data;
    size_t high = *bytes == 0xFF;
    return at + 2 <= text.size ? (unsigned long)bytes[at + high] << 8 | bytes[at + 1 - high] : 0;
}

ll_status ll_text_decode(ll_span *text, ll_arena *arena)
{
    if (ll_is_utf16(*text)) {
        unsigned char *start = ll_arena_alloc(arena, text->size / 2 + 1, 3), *to = start;
        if (!start)
            return ll_fail_memory();
        for (size_t at = 2; at < text->size; at += 2) {
            unsigned long point = unit_at(*text, at), next = unit_at(*text, at + 2);
            if (point >> 10 == 0xD800 >> 10 && next >> 10 == 0xDC00 >> 10) {
                point = 0x10000 + ((point & 0x3FF) << 10 | (next & 0x3FF));
                at += 2;
            }
            to += UTF8_putc(to, 4, is_surrogate(point) ? 0 : point);
        }
        *text = (ll_span){(const char *)start, (size_t)(to - start)};
    }
    *text = ll_without_mark(*text);
    return LL_OK;
}

ll_status ll_text_require_utf8(ll_span text)
{
    size_t line = 1, column = 1;
    uint32_t point = 0;
    if (!memchr(text.data, '\0', text.size) && ll_is_utf8(text))
        return LL_OK;
    for (size_t at = 0, length; at < text.size; at += length) {
        length = ll_next_character(&point, (ll_span){text.data + at, text.size - at});
        if (!point || (length == 1 && point >= 0x80))
            break;
        line += point == '\n';
        column = point == '\n' ? 1 : column + 1;
    }
    return ll_fail(LL_EINVALID, "line %zu, column %zu: the byte 0x%02X is not UTF-8 text%s; save it as UTF-8", line,
                   column, (unsigned)point, point ? "" : " (UTF-16 that is broken, or lacks its byte order mark?)");
}
