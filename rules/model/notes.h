/* What a checkpoint's files are, where that is not a model that an engine can open as it stands. */
#ifndef LL_RULES_MODEL_NOTES_H
#define LL_RULES_MODEL_NOTES_H

#include "rules/model/checkpoint.h"

/* For a checkpoint whose headers were read: adds to the warnings of `contents`, whose config is parsed. */
void ll_notes_warn(ll_contents *contents, ll_arena *arena, const ll_checkpoint *checkpoint);
/* Fails for what has a census but is only part of a model: one shard of several, or an adapter. */
ll_status ll_notes_require_whole(ll_arena *arena, const ll_checkpoint *checkpoint);

#endif
