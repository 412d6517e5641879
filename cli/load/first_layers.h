/* The --hf-overrides that leave of a model its layers up to the first with experts. */
#ifndef LL_CLI_LOAD_FIRST_LAYERS_H
#define LL_CLI_LOAD_FIRST_LAYERS_H

#include "rules/model/config.h"

typedef struct {
    uint64_t count;
    json_t *overrides; /* the arena's */
} ll_first_layers;

/* `given` is the user's own overrides, which `config` has applied and the result includes; or NULL. */
ll_status ll_first_layers_choose(ll_first_layers *out, ll_arena *arena, const ll_config *config, const json_t *given);

#endif
