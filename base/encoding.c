#include "base/encoding.h"

#include "base/text.h"

#include <iconv.h>
#include <string.h>

bool ll_is_utf16(ll_span bytes)
{
    return ll_span_starts_with(bytes, "\xFF\xFE") || ll_span_starts_with(bytes, "\xFE\xFF");
}

static ll_status from_utf16(ll_span *text, ll_arena *arena)
{
    size_t room = text->size / 2 * 3, left = text->size;
    char *start = ll_arena_alloc(arena, room + 1, 1), *to = start, *from = (char *)text->data;
    if (!start)
        return ll_fail_memory();
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return ll_fail(LL_ERROR, "it is UTF-16, which this system cannot convert; save it as UTF-8");
    while (iconv(converter, &from, &left, &to, &room) == (size_t)-1) {
        size_t broken = ll_min(left, 2);
        from += broken;
        left -= broken;
        to++;
        room--;
    }
    iconv_close(converter);
    *text = (ll_span){start, (size_t)(to - start)};
    return LL_OK;
}

ll_status ll_text_decode(ll_span *text, ll_arena *arena)
{
    LL_TRY(ll_is_utf16(*text) ? from_utf16(text, arena) : LL_OK);
    if (ll_span_starts_with(*text, "\xEF\xBB\xBF"))
        *text = (ll_span){text->data + 3, text->size - 3};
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
