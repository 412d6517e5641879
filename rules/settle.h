/* The `loadline-load` commands that would settle a row, in their Docker form where the runtime is an image. */
#ifndef LL_RULES_SETTLE_H
#define LL_RULES_SETTLE_H

#include "rules/verdict.h"

/* What `docker run` takes for a runtime; NULL if it is no image. */
const char *ll_image_argument(ll_arena *arena, const ll_runtime *runtime);
const char *ll_engine_command_text(ll_arena *arena, const ll_row *row);
/* For each of the other hosts of a run. */
const char *ll_rank_command_text(ll_arena *arena, const ll_row *row, const char *run);

#endif
