/* GET over libcurl, with redirects, retries and ranges. One client serves several threads. */
#ifndef LL_PROBES_HTTP_H
#define LL_PROBES_HTTP_H

#include "probes/source.h"

typedef struct ll_http ll_http;

typedef struct {
    const char *origin; /* a URL: the token goes to its scheme, host and port, and nowhere else */
    const char *token;  /* or NULL */
    long timeout_seconds;
    const ll_watcher *watcher;
} ll_http_options;

typedef struct {
    uint64_t offset;
    size_t size; /* 0 asks for the whole resource */
} ll_range;

typedef struct {
    long status;
    ll_span body;                           /* after a success for a range, exactly that range */
    const char *error_code, *error_message; /* the Hub's own headers, or NULL */
    const char *next_page;                  /* or NULL */
    ll_maybe total_size;                    /* of the resource, where the reply gives it */
} ll_reply;

/* The arena owns the result. */
ll_status ll_http_new(ll_http **out, ll_arena *arena, const ll_http_options *options);
/* An error status is a reply. No reply, or a server that stays busy or broken, is LL_EUNREACHABLE. */
ll_status ll_http_get(ll_reply *out, ll_arena *arena, ll_http *http, const char *url, ll_range range);
/* Percent-encodes every byte but letters, digits and "-._~". */
const char *ll_url_escape(ll_arena *arena, const char *text);

#endif
