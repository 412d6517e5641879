/* A deployment with some of its flags changed, and the user's own command written back with those changes. */
#ifndef LL_DEPLOY_CORRECTED_H
#define LL_DEPLOY_CORRECTED_H

#include "deploy/request.h"

typedef struct {
    ll_settings flags; /* by their long names. Each replaces the flag and its dotted forms; a NULL value removes them */
    ll_settings variables; /* new values for some that it has. That of Docker's list of GPUs is for --gpus too */
} ll_changes;

/* The request's options as they would be. It is an error if the engine could not read them. */
ll_status ll_corrected_options(ll_options *out, ll_arena *arena, const ll_request *request, const ll_changes *changes);
/*
 * The pasted command of `given`, which `request` was made from, as one text for a shell. All that does not change stays
 * as it was typed, except that a variable stands for each secret. *out is NULL if there is no such command, or if it
 * cannot be edited so that it reads back with the changes.
 */
ll_status ll_corrected_command(const char **out, ll_arena *arena, const ll_request *request, const ll_overrides *given,
                               const ll_changes *changes);
/* "--name VALUE", as a shell would take it. */
const char *ll_flag_text_for_shell(ll_arena *arena, const ll_setting *flag);

#endif
