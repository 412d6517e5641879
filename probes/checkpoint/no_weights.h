/* Why a folder or a repository holds nothing that can be read, and what to do about it. */
#ifndef LL_PROBES_CHECKPOINT_NO_WEIGHTS_H
#define LL_PROBES_CHECKPOINT_NO_WEIGHTS_H

#include "probes/checkpoint/source.h"

/* Fails with the explanation, unless the top level has safetensors of one model. */
ll_status ll_no_weights_check(ll_arena *arena, const ll_source *source);
/*
 * Whether it has a config.json and no trace of weights. With `despite_others` it may have weights in a format that is
 * not read, and other models in subfolders, but still no index, shard or unfinished download.
 */
bool ll_no_weights_but_config(ll_arena *arena, const ll_source *source, bool despite_others);
/* Fails with the way to it, if `folder` is a subfolder that holds safetensors. */
ll_status ll_no_weights_in_subfolder(ll_arena *arena, const ll_source *source, const char *folder);
/* What to do with a file of weights in another format; NULL for any other name. */
const char *ll_no_weights_advice(ll_arena *arena, const char *name);

#endif
