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
} ll_runtime_request;

/* Every question gets an answer: one that the runtime left open says why. The first is the runtime's identity. */
ll_status ll_mint_runtime(ll_answers *out, ll_python_run *run, ll_mint *mint, const ll_runtime_request *request);

#endif
