/* Whether a container still runs its image's code. If not, the image's launches are not about it. */
#ifndef LL_DEPLOY_CHANGES_H
#define LL_DEPLOY_CHANGES_H

#include "deploy/script.h"

#define LL_PACKAGES "*/site-packages* */dist-packages*"

/* Each is a clause that says how, or NULL. */
typedef struct {
    const char *certain, *possible;
} ll_change;

/* Follows the container's hooks too, and adds what they and the script write to its `written`. */
ll_change ll_image_change(ll_unknowns *unknowns, ll_deployed *container, const ll_script *script,
                          const ll_start *start);
/* A sentence, if its PATH may keep the engine's program from being found; or NULL. */
const char *ll_program_off_path(const ll_unknowns *unknowns, const ll_deployed *container, const ll_start *start);

#endif
