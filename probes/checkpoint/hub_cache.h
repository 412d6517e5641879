/* The layout of the Hugging Face cache: models--ORG--NAME/refs/BRANCH, and snapshots/COMMIT beside it. */
#ifndef LL_PROBES_CHECKPOINT_HUB_CACHE_H
#define LL_PROBES_CHECKPOINT_HUB_CACHE_H

#include "base/arena.h"

/* The snapshot of a revision, with the repository's ":CHOICE" if it has one; or NULL. */
const char *ll_cache_snapshot(ll_arena *arena, const char *repository, const char *revision);
/* The revision's file under refs, if it holds more than a commit: the Hub's client then finds no snapshot. Or NULL. */
const char *ll_cache_untidy_reference(ll_arena *arena, const char *repository, const char *revision);

/* "org/name" for a folder called "models--org--name"; else NULL. */
const char *ll_cache_repository(ll_arena *arena, const char *folder);
/* Turns a repository's folder into its main snapshot, or its only one. Any other folder stays. */
ll_status ll_cache_enter(const char **folder, ll_arena *arena);
/* Sets both where the folder is a snapshot. */
void ll_cache_identify(const char **repository, const char **commit, ll_arena *arena, const char *folder);

#endif
