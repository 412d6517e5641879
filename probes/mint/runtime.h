/* Asks a runtime about itself and about a checkpoint, and turns what it says into runtime readings. */
#ifndef LL_PROBES_MINT_RUNTIME_H
#define LL_PROBES_MINT_RUNTIME_H

#include "probes/mint/mint.h"
#include "probes/mint/python.h"
#include "receipts/answer.h"

typedef struct {
    ll_python python;
    json_t *environment; /* variables to set there */
    json_t *checkpoint;  /* as questions.py reads it, or NULL */
    /* The question, `of` and scope of each reading that is wanted about the checkpoint. */
    LL_LIST(ll_reading) wanted;
    bool limits_plugins; /* VLLM_PLUGINS is set, so its lists are not all that the runtime has */
} ll_runtime_request;

ll_status ll_runtime_ask(ll_python_run *out, ll_arena *arena, const ll_runtime_request *request);
/* The VLLM_* variables that the runtime's Python started with, as NAME=VALUE. */
ll_strings ll_runtime_variables(ll_arena *arena, const ll_python_run *run);
/* Every question gets an answer: one that the runtime left open says why. The first is the runtime's identity. */
ll_status ll_mint_runtime(ll_answers *out, ll_mint *mint, const ll_python_run *run, const ll_runtime_request *request);

#endif
