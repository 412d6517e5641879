/* The identity of the model that a gate ran on: a file's SHA-256, or a folder's content as `seal` gives it. */
#ifndef LL_CLI_GATE_MODEL_H
#define LL_CLI_GATE_MODEL_H

#include "core/session.h"
#include "rules/model/checkpoint.h"

typedef struct {
    const char *path; /* absolute */
    ll_digest content;
    ll_checkpoint folder; /* unrecorded for a file */
    ll_stamps stamps;
} ll_gate_model;

/* A folder whose seal holds is not hashed again. */
ll_status ll_gate_model_read(ll_gate_model *out, ll_session *session, const char *path);
/* Whether its files are still those that were hashed. */
bool ll_gate_model_holds(const ll_gate_model *model, ll_arena *arena);

#endif
