#include "probes/mint/reply.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#define CUT_SHORT ll_fail(LL_EUNREACHABLE, "the reply was cut short")

static ll_status join_chunks(ll_span *body, ll_arena *arena)
{
    ll_buffer whole = {.arena = arena};
    for (const char *at = body->data, *end = at + body->size;;) {
        char *after = NULL;
        size_t size = strtoul(at, &after, 16);
        const char *data = after == at ? NULL : strstr(after, "\r\n");
        if (!data || size > (size_t)(end - data - 2))
            return CUT_SHORT;
        if (!size)
            break;
        ll_buffer_add(&whole, data + 2, size);
        at = data + 2 + size;
    }
    *body = ll_buffer_span(&whole);
    return LL_OK;
}

/* "" where there is none. */
static const char *header_value(ll_arena *arena, const char *head, const char *name)
{
    const char *key = ll_format(arena, "\n%s:", name), *at = strcasestr(head, key);
    at = at ? at + strlen(key) : "";
    return ll_trim(arena, ll_copy(arena, at, strcspn(at, "\r")));
}

ll_status ll_reply_parse(ll_reply *out, ll_arena *arena, ll_span text)
{
    const char *gap = strstr(text.data, "\r\n\r\n");
    uint64_t length = 0;
    if (!gap || !ll_starts_with(text.data, "HTTP/1."))
        return ll_fail(LL_EUNREACHABLE, text.size ? "the reply is not HTTP" : "the connection closed without a reply");
    const char *head = ll_copy(arena, text.data, (size_t)(gap - text.data));
    *out = (ll_reply){(unsigned)ll_min(strtoul(text.data + strlen("HTTP/1.1"), NULL, 10), 999),
                      {gap + 4, text.size - (size_t)(gap + 4 - text.data)}};
    if (strcasestr(header_value(arena, head, "transfer-encoding"), "chunked"))
        return join_chunks(&out->body, arena);
    bool stated = ll_parse_count(&length, header_value(arena, head, "content-length")) == LL_OK;
    return stated && length > out->body.size ? CUT_SHORT : LL_OK;
}

ll_maybe ll_metric_label(ll_arena *arena, const char *metrics, const char *metric, const char *label)
{
    const char *opening = ll_format(arena, "\n%s{", metric), *series = strstr(metrics, opening);
    uint64_t value = 0;
    series = series ? series + strlen(opening) : "";
    const char *key = ll_format(arena, ",%s=\"", label);
    const char *at = strstr(ll_format(arena, ",%.*s", (int)strcspn(series, "\n"), series), key);
    at = at ? at + strlen(key) : "";
    size_t length = strcspn(at, "\"");
    bool read = at[length] && ll_parse_count(&value, ll_copy(arena, at, length)) == LL_OK && value;
    return read ? ll_some(value) : (ll_maybe){0};
}
