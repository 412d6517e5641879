#include "probes/checkpoint/http_reply.h"

#include "base/text.h"

#include <string.h>
#include <strings.h>

/* `text` may be NULL. */
static ll_maybe number(const char *text)
{
    uint64_t value = 0;
    return text && ll_parse_count(&value, text) == LL_OK ? ll_some(value) : (ll_maybe){0};
}

/* The value of `name` in `first; a=1; b = "two"`, which ends at a comma; or NULL. */
static const char *parameter(ll_arena *arena, const char *text, const char *name)
{
    ll_strings pieces = ll_split(arena, ll_copy(arena, text, strcspn(text, ",")), ";");
    LL_EACH (piece, pieces) {
        ll_strings pair = ll_split(arena, *piece, "=\"");
        if (pair.count > 1 && strcasecmp(ll_trim(arena, pair.items[0]), name) == 0) {
            pair.items[0] = "";
            return ll_trim(arena, ll_join(arena, &pair, ""));
        }
    }
    return NULL;
}

/* `<URL>; rel="xet-auth", <URL>; rel="next"` */
static const char *next_page(ll_arena *arena, const char *value)
{
    ll_strings links = ll_split(arena, value ? value : "", "<");
    LL_EACH (link, links) {
        const char *end = strchr(*link, '>'), *relation = end ? parameter(arena, end, "rel") : NULL;
        ll_strings kinds = ll_split(arena, relation ? relation : "", " '");
        LL_EACH (kind, kinds)
            if (strcasecmp(*kind, "next") == 0)
                return ll_copy(arena, *link, (size_t)(end - *link));
    }
    return NULL;
}

/* `"resolvers";r=0;t=102`: none remain, and the window ends in so many seconds. */
static ll_maybe until_reset(ll_arena *arena, const char *limit)
{
    ll_maybe seconds = limit ? number(parameter(arena, limit, "t")) : (ll_maybe){0};
    bool spent = seconds.known && ll_or(number(parameter(arena, limit, "r")), 1) == 0;
    return spent ? ll_some(seconds.value + 1) : (ll_maybe){0};
}

/* "bytes FIRST-LAST/TOTAL", where the total may be "*". */
static ll_status read_range(ll_reply *reply, ll_arena *arena, ll_range asked, const char *value)
{
    ll_strings words = ll_split(arena, value ? value : "", " -/");
    if (!asked.size || words.count != 4 || ll_or(number(words.items[1]), UINT64_MAX) != asked.offset)
        return ll_fail(LL_ERROR, "the server sent another range than the one asked for");
    reply->total_size = number(words.items[3]);
    return LL_OK;
}

ll_status ll_reply_read(ll_reply *reply, ll_arena *arena, ll_range asked, ll_header_lookup header, void *context)
{
    long status = reply->status;
    reply->error_code = header(context, "X-Error-Code");
    reply->error_message = header(context, "X-Error-Message");
    reply->next_page = next_page(arena, header(context, "Link"));
    reply->total_size = number(status == 200 ? header(context, "Content-Length") : NULL);
    reply->wait = until_reset(arena, status == 429 ? header(context, "RateLimit") : NULL);
    if (!reply->wait.known)
        reply->wait = number(header(context, "Retry-After"));
    if (status == 206)
        LL_TRY(read_range(reply, arena, asked, header(context, "Content-Range")));
    if (status / 100 == 2 && asked.size && reply->body.size != asked.size)
        return ll_fail(LL_EUNREACHABLE, "the reply ended early");
    if (ll_equal(reply->error_code, "EgressLimitReached")) /* waiting does not lift that */
        return LL_OK;
    if (status == 408 || status == 429 || status == 500 || (status >= 502 && status <= 504))
        return ll_fail(LL_EUNREACHABLE, "HTTP %ld%s", status, status == 429 ? ", too many requests" : "");
    return LL_OK;
}
