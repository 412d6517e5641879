#include "cli/witness/escape.h"

#include "base/text.h"

#include <string.h>

/* Each character of `special` becomes the entry at its position. */
static const char *escape(ll_arena *arena, const char *text, const char *special, const char *const *entries)
{
    ll_buffer out = {.arena = arena};
    while (*text) {
        size_t length = strcspn(text, special);
        ll_buffer_puts(&out, length ? ll_visible(arena, ll_copy(arena, text, length))
                                    : entries[strchr(special, *text) - special]);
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
