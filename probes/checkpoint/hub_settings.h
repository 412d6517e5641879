/* The variables and files that the Hub's own client goes by, with the same precedence. */
#ifndef LL_PROBES_CHECKPOINT_HUB_SETTINGS_H
#define LL_PROBES_CHECKPOINT_HUB_SETTINGS_H

#include "probes/checkpoint/http.h"

#define LL_HUB_ADDRESS "https://huggingface.co"

/* The endpoint, the token and the time limit. LL_EUNREACHABLE when told to stay offline. */
ll_status ll_hub_settings(ll_http_options *out, ll_arena *arena);
/* NULL without a home folder. */
const char *ll_hub_cache_folder(ll_arena *arena);

#endif
