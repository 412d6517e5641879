/* Whether a container still runs its image's code on its model's files. If not, their launches are not about it. */
#ifndef LL_CLI_DEPLOYED_CHANGES_H
#define LL_CLI_DEPLOYED_CHANGES_H

#include "cli/deployed/script.h"

/* Each is a clause that says how, or NULL. */
typedef struct {
    const char *certain, *possible;
} ll_change;

/* Follows the container's hooks too, and adds what they and the script write to its `written`. */
ll_change ll_image_change(ll_unknowns *unknowns, ll_deployed *container, const ll_script *script,
                          const ll_start *start);
/*
 * Looks for what is mounted or written inside the model at `path`. It fails where that hides the config or the weights,
 * and else marks the row as altered. The row's model may be NULL.
 */
ll_status ll_model_check_unchanged(ll_request *row, ll_arena *arena, const ll_deployed *container, const char *path);

#endif
