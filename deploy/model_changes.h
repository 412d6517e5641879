/* Whether an engine still finds the model and the files that a row is judged by, after its mounts and its script. */
#ifndef LL_DEPLOY_MODEL_CHANGES_H
#define LL_DEPLOY_MODEL_CHANGES_H

#include "deploy/deployed.h"

/*
 * Looks for what is mounted or written at the model and at the files that flags name. It fails where a mount hides the
 * config or the weights, and else marks the row as altered or warns. The row must have its model.
 */
ll_status ll_model_check_unchanged(ll_request *row, ll_arena *arena, const ll_options *options);

#endif
