/* The few things that are asked of a URL before libcurl is loaded. */
#ifndef LL_PROBES_CHECKPOINT_URL_H
#define LL_PROBES_CHECKPOINT_URL_H

#include "base/arena.h"

#include <stdbool.h>

/* Percent-encodes every byte but letters, digits and "-._~". */
const char *ll_url_escape(ll_arena *arena, const char *text);
/* What is no escape stays as it is, and so does "%00". */
const char *ll_url_unescape(ll_arena *arena, const char *text);
/* Whether its scheme is https; whether it is that or http. */
bool ll_url_is_secure(const char *url);
bool ll_url_is_http(const char *url);
/* Of its scheme, host and port. */
size_t ll_url_origin_length(const char *url);
/* Whether a secret for `origin` may go to `url`: the same origin, or the same host now under TLS on the usual ports. */
bool ll_url_shares_secrets(const char *origin, const char *url);

#endif
