/* What the Hub's replies say. Nothing here touches the network. */
#ifndef LL_PROBES_CHECKPOINT_HUB_REPLY_H
#define LL_PROBES_CHECKPOINT_HUB_REPLY_H

#include "probes/checkpoint/http_reply.h"
#include "probes/checkpoint/source.h"

/* Always fails, with what the refusal means: LL_ENOTFOUND for no such repository or revision. */
ll_status ll_hub_refusal(ll_arena *arena, const ll_reply *reply, const char *repository, bool had_token);
/* The commit in a reply about a revision. */
ll_status ll_hub_commit(const char **out, ll_arena *arena, ll_span json);
/* Adds one page of a repository's listing. */
ll_status ll_hub_add_page(ll_source *source, ll_arena *arena, ll_span json);

#endif
