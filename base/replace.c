#include "base/replace.h"

#include "base/buffer.h"

#include <string.h>

const char *ll_replace(ll_arena *arena, const char *text, const char *old, const char *by)
{
    ll_buffer result = {.arena = arena};
    for (const char *at; (at = strstr(text, old)); text = at + strlen(old)) {
        ll_buffer_add(&result, text, (size_t)(at - text));
        ll_buffer_puts(&result, by);
    }
    ll_buffer_puts(&result, text);
    return ll_buffer_text(&result);
}
