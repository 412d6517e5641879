#include "cli/witness_escape.h"

#include "base/text.h"

#include <string.h>

/* The length of the character here, or 0 for a control character or for what UTF-8 or XML does not allow. */
static size_t printable_length(const char *text)
{
    unsigned char lead = (unsigned char)*text;
    size_t length = lead < 0x80 ? 1 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    if (lead < 0x80)
        return lead >= ' ' && lead != 0x7F;
    if (strnlen(text, length) < length || !ll_is_utf8((ll_span){text, length}) ||
        (lead == 0xC2 && (unsigned char)text[1] < 0xA0) || ll_starts_with(text, "\xEF\xBF\xBE") ||
        ll_starts_with(text, "\xEF\xBF\xBF"))
        return 0;
    return length;
}

/* Each character of `special` becomes the entry at its position. */
static const char *escape(ll_arena *arena, const char *text, const char *special, const char *const *entries)
{
    ll_buffer out = {.arena = arena};
    while (*text) {
        const char *found = strchr(special, *text);
        size_t length = printable_length(text);
        if (found)
            ll_buffer_puts(&out, entries[found - special]);
        else
            ll_buffer_add(&out, length ? text : "?", length ? length : 1);
        text += length ? length : 1;
    }
    return ll_buffer_text(&out);
}

const char *ll_escape_line(ll_arena *arena, const char *text)
{
    return escape(arena, text, "\t", (const char *[]){" "});
}

const char *ll_escape_xml(ll_arena *arena, const char *text)
{
    return escape(arena, text, "&<>\"\n\t", (const char *[]){"&amp;", "&lt;", "&gt;", "&quot;", "&#10;", "&#9;"});
}

const char *ll_escape_annotation(ll_arena *arena, const char *text, bool property)
{
    return escape(arena, text, property ? "%\r\n:," : "%\r\n", (const char *[]){"%25", "%0D", "%0A", "%3A", "%2C"});
}
