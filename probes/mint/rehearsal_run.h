/* Runs the embedded package `rehearsal` in a runtime's Python, within limits, and leaves nothing behind. */
#ifndef LL_PROBES_MINT_REHEARSAL_RUN_H
#define LL_PROBES_MINT_REHEARSAL_RUN_H

#include "probes/mint/sparse_copy.h"
#include "probes/mint/supervisor.h"

/* Stands for the temporary folder in a request, since that folder is made last. */
#define LL_REHEARSAL_FOLDER "/loadline-rehearsal"

typedef struct {
    const char *folder; /* below the temporary one */
    ll_sparse_files files;
} ll_sparse_folder;

typedef struct {
    ll_supervised process; /* its command is the Python, or else the container's client */
    const char *image;     /* an id, or NULL */
    ll_strings variables;  /* the names of ours that the image gets too */
    uint64_t most_memory;  /* resident, in all of its processes */
    json_t *request;       /* as in protocol.py */
    LL_LIST(ll_sparse_folder) copies;
    /* Hashing the runtime takes about as long as the rehearsal, so it is done at the same time. */
    ll_status (*identify)(void *context, ll_meanwhile meanwhile);
    void *context;
} ll_rehearsal_plan;

typedef struct {
    const char *trouble; /* why it did not come to its own end, or NULL */
    ll_span log, reply;  /* without secrets, and with LL_REHEARSAL_FOLDER; the reply may be empty */
    bool identified;     /* false only if it was interrupted before that */
} ll_rehearsal_output;

/* The command that starts the image's Python with standard input, for ll_python_ask. */
ll_strings ll_rehearsal_image_python(ll_arena *arena, const ll_rehearsal_plan *plan);
/* Fails only if it could not be started, or its runtime not be identified. It changes this process's environment. */
ll_status ll_rehearsal_run(ll_rehearsal_output *out, ll_arena *arena, const ll_rehearsal_plan *plan);

#endif
