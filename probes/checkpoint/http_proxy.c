#include "probes/checkpoint/http_proxy.h"

#include "base/caller.h"
#include "base/text.h"
#include "probes/checkpoint/url.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

/* As Python's urllib has it: a name in any letter case counts, and the one in lower case wins even if it is empty. */
static const char *variable(ll_arena *arena, const char *name)
{
    const char *value = ll_variable(name);
    size_t length = strlen(name);
    /* Under CGI, a request's Proxy header arrives as HTTP_PROXY. */
    bool any_case = !ll_variable("REQUEST_METHOD") || !ll_equal(name, "http_proxy");
    for (char *const *entry = ll_variables(); any_case && !value && *entry; entry++)
        if (strncasecmp(*entry, name, length) == 0 && (*entry)[length] == '=' && (*entry)[length + 1])
            value = *entry + length + 1;
    return ll_trim(arena, value ? value : "");
}

const char *ll_proxy_for(ll_arena *arena, const char *url)
{
    const char *own = variable(arena, ll_url_is_secure(url) ? "https_proxy" : "http_proxy");
    return *own ? own : variable(arena, "all_proxy");
}

/* Where the port of "HOST:PORT" or "[ADDRESS]:PORT" begins; NULL if it has none, as a bare IPv6 address has not. */
static const char *port_in(const char *host)
{
    const char *colon = strrchr(host, ':');
    return colon && colon > host && (colon[-1] == ']' || colon == strchr(host, ':')) ? colon + 1 : NULL;
}

static const char *host_in(ll_arena *arena, const char *url)
{
    const char *origin = ll_copy(arena, url, ll_url_origin_length(url)), *at = strrchr(origin, '@');
    return at ? at + 1 : strstr(origin, "://") ? strstr(origin, "://") + strlen("://") : origin;
}

const char *ll_proxy_exceptions(ll_arena *arena, const char *url)
{
    ll_strings entries = ll_split(arena, variable(arena, "no_proxy"), ", "), hosts = {0};
    const char *own_port = port_in(host_in(arena, url));
    own_port = own_port ? own_port : ll_url_is_secure(url) ? "443" : "80";
    if (ll_strings_have(&entries, "*"))
        return "*";
    LL_EACH (entry, entries) {
        const char *host = host_in(arena, *entry), *port = port_in(host);
        if ((ll_url_is_http(*entry) && ll_url_is_secure(*entry) != ll_url_is_secure(url)) ||
            (port && !ll_equal(port, own_port)))
            continue;
        LL_PUSH(arena, hosts, port ? ll_copy(arena, host, (size_t)(port - host) - 1) : host);
    }
    return ll_join(arena, &hosts, ",");
}
