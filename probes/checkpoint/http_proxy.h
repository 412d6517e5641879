/* The proxy variables as the Hub's own client reads them. libcurl by itself passes over HTTP_PROXY, among others. */
#ifndef LL_PROBES_CHECKPOINT_HTTP_PROXY_H
#define LL_PROBES_CHECKPOINT_HTTP_PROXY_H

#include "base/arena.h"

/* The proxy for the URL's scheme, or "" for none. */
const char *ll_proxy_for(ll_arena *arena, const char *url);
/* NO_PROXY in libcurl's form, which has no schemes or ports: an entry with another than the URL's is left out. */
const char *ll_proxy_exceptions(ll_arena *arena, const char *url);

#endif
