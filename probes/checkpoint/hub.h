/* A repository on the Hugging Face Hub, read by range requests at one commit. */
#ifndef LL_PROBES_CHECKPOINT_HUB_H
#define LL_PROBES_CHECKPOINT_HUB_H

#include "probes/checkpoint/hub_id.h"
#include "probes/checkpoint/source.h"

typedef struct ll_hub ll_hub;

/* Reads HF_ENDPOINT and the token; LL_EUNREACHABLE when told to stay offline. The arena owns the result. */
ll_status ll_hub_new(ll_hub **out, ll_arena *arena);
/* The commit that a revision means now. LL_ENOTFOUND for no such repository or revision. */
ll_status ll_hub_resolve(const char **commit, ll_arena *arena, ll_hub *hub, const ll_hub_id *id);
/* Whether an HTTP error came after which the Hub's own client turns to its cache. Accepts NULL. */
bool ll_hub_denied(const ll_hub *hub);
/* Whether one of those errors said that the repository is gated. Accepts NULL. */
bool ll_hub_gated(const ll_hub *hub);
/* `name` is an id's repository. For GGUF the location is "org/name:FILE", whatever chose that file. */
ll_status ll_hub_open(ll_source *out, ll_arena *arena, ll_hub *hub, const char *name, const char *commit);

#endif
