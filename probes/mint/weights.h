/* The checkpoint that an engine loads, by its content. */
#ifndef LL_PROBES_MINT_WEIGHTS_H
#define LL_PROBES_MINT_WEIGHTS_H

#include "probes/checkpoint/hub.h"
#include "probes/checkpoint/seal.h"
#include "receipts/launch.h"

typedef struct {
    const char *path;       /* on disk, or NULL while it is not known to be there */
    const char *repository; /* for a Hub id; else NULL */
    const char *revision;
    const char *commit; /* that the engine must be held to; NULL where none could be found */
    ll_sealer *sealer;  /* while it is being hashed; else NULL */
    ll_seal *seal;      /* NULL until it is hashed */
} ll_weights;

/* Finds a path, or the commit of a Hub id, and reads nothing of it. `revision` may be NULL. */
ll_status ll_weights_find(ll_weights *out, ll_arena *arena, const char *model, const char *revision);
/* Its files, on disk if its config is there and else on the Hub. */
ll_status ll_weights_open(ll_source *out, ll_arena *arena, const ll_weights *weights);
/* Before the launch: begins to hash it in the background. A Hub revision that is not yet whole in the cache is left for
 * later. */
ll_status ll_weights_seal(ll_weights *weights, ll_arena *arena);
/*
 * After it: sets the launch's layout, content and seal, or says why they are not known. What the engine downloaded must
 * not have changed since `loaded_by`. A failed launch need not have downloaded all of it.
 */
ll_status ll_weights_confirm(ll_launch *launch, ll_arena *arena, ll_weights *weights, ll_time loaded_by);

#endif
