#include "base/punctuation.h"

#include "base/text.h"

#include <string.h>

/* NULL for a character that stays. A dash in front of a word was a flag's two hyphens. */
static const char *keys_for(uint32_t point, bool leads)
{
    if (point == 0xA0 || (point >= 0x2000 && point <= 0x200A) || point == 0x202F || point == 0x3000)
        return " ";
    if (point == 0x2013 || point == 0x2014)
        return leads ? "--" : "-";
    if ((point >= 0x2010 && point <= 0x2012) || point == 0x2212)
        return "-";
    if (point >= 0x2018 && point <= 0x201F)
        return point <= 0x201B ? "'" : "\"";
    return point == 0xD7 ? "x" : point == 0x200B || point == 0xFEFF ? "" : NULL;
}

const char *ll_text_as_typed(ll_arena *arena, const char *text)
{
    ll_buffer out = {.arena = arena};
    uint32_t point = 0;
    for (size_t at = 0, size = strlen(text), length; at < size; at += length) {
        length = ll_next_character(&point, (ll_span){text + at, size - at});
        bool leads = (!out.size || out.data[out.size - 1] == ' ') && text[at + length] != '-';
        const char *keys = length > 1 ? keys_for(point, leads) : NULL;
        ll_buffer_add(&out, keys ? keys : text + at, keys ? strlen(keys) : length);
    }
    return ll_buffer_text(&out);
}
