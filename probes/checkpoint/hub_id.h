/* The names of models on the Hub, as people type and paste them. */
#ifndef LL_PROBES_CHECKPOINT_HUB_ID_H
#define LL_PROBES_CHECKPOINT_HUB_ID_H

#include "base/arena.h"

#include <stdbool.h>

typedef struct {
    const char *repository; /* "org/name", or "org/name:CHOICE" for one of its GGUF models */
    const char *revision;   /* NULL where none was given */
} ll_hub_id;

/*
 * "org/name" with an optional ":CHOICE" and "@REVISION", or any address of a repository, a revision or a file in it.
 * LL_EINVALID, with the nearest spelling, for what was meant as one; LL_ENOTFOUND for what can only be a path.
 */
ll_status ll_hub_id_read(ll_hub_id *out, ll_arena *arena, const char *text);
/* The same, for a caller that has no use for the reason. */
bool ll_hub_id_parse(ll_hub_id *out, ll_arena *arena, const char *text);
/* A whole id of git's, by SHA-1 or SHA-256. */
bool ll_hub_is_commit(const char *text);
/* "org/name" of an id's repository. */
const char *ll_hub_without_choice(ll_arena *arena, const char *repository);

#endif
