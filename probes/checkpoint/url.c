#include "probes/checkpoint/url.h"

#include "base/buffer.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

const char *ll_url_escape(ll_arena *arena, const char *text)
{
    ll_buffer escaped = {.arena = arena};
    for (; *text; text++)
        ll_buffer_printf(&escaped, isalnum((unsigned char)*text) || strchr("-._~", *text) ? "%c" : "%%%02X",
                         (unsigned char)*text);
    return ll_buffer_text(&escaped);
}

const char *ll_url_unescape(ll_arena *arena, const char *text)
{
    ll_buffer plain = {.arena = arena};
    while (*text) {
        bool escape = *text == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2]);
        unsigned char byte = escape ? (unsigned char)strtoul((char[]){text[1], text[2], '\0'}, NULL, 16) : 0;
        ll_buffer_add(&plain, byte ? (const char *)&byte : text, 1);
        text += byte ? 3 : 1;
    }
    return ll_buffer_text(&plain);
}

size_t ll_url_origin_length(const char *url)
{
    const char *slashes = strstr(url, "://");
    return slashes ? (size_t)(slashes + 3 - url) + strcspn(slashes + 3, "/?#") : strlen(url);
}

typedef struct {
    bool secure, usual_port;
    ll_span host; /* with its port, unless that is the usual one */
} site;

bool ll_url_is_secure(const char *url)
{
    return strncasecmp(url, "https://", strlen("https://")) == 0;
}

bool ll_url_is_http(const char *url)
{
    return ll_url_is_secure(url) || strncasecmp(url, "http://", strlen("http://")) == 0;
}

static site site_of(const char *url)
{
    bool secure = ll_url_is_secure(url);
    if (!ll_url_is_http(url))
        return (site){.host = {"", 0}};
    const char *host = strstr(url, "://") + 3, *port = secure ? ":443" : ":80";
    size_t size = strcspn(host, "/?#");
    if (size > strlen(port) && strncmp(host + size - strlen(port), port, strlen(port)) == 0)
        size -= strlen(port);
    return (site){secure, !memchr(host, ':', size), {host, size}};
}

bool ll_url_shares_secrets(const char *origin, const char *url)
{
    site from = site_of(origin), to = site_of(url);
    return from.host.size && from.host.size == to.host.size &&
           strncasecmp(from.host.data, to.host.data, to.host.size) == 0 &&
           (from.secure == to.secure || (to.secure && to.usual_port));
}
