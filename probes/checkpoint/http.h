/* GET over libcurl, with redirects, retries and ranges. One client serves several threads. */
#ifndef LL_PROBES_CHECKPOINT_HTTP_H
#define LL_PROBES_CHECKPOINT_HTTP_H

#include "probes/checkpoint/http_reply.h"
#include "probes/checkpoint/source.h"

typedef struct ll_http ll_http;

typedef struct {
    const char *origin; /* a URL: the token goes to its scheme, host and port, and nowhere else */
    const char *token;  /* or NULL */
    long timeout_seconds;
} ll_http_options;

/* The arena owns the result. */
ll_status ll_http_new(ll_http **out, ll_arena *arena, const ll_http_options *options);
/* An error status is a reply. No reply, or a server that stays busy or broken, is LL_EUNREACHABLE. */
ll_status ll_http_get(ll_reply *out, ll_arena *arena, ll_http *http, const char *url, ll_range range);

#endif
