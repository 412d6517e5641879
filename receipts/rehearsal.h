/*
 * The rehearsal record: what a runtime did with a deployment on imitated GPUs, over tensors that hold no data.
 * No kernel ran and no memory was profiled, so it is never a kernel or KV fact.
 */
#ifndef LL_RECEIPTS_REHEARSAL_H
#define LL_RECEIPTS_REHEARSAL_H

#include "receipts/input.h"
#include "receipts/runtime.h"

typedef enum {
    LL_REHEARSAL_INCONCLUSIVE, /* the imitation or its surroundings may be at fault: never a "no" */
    LL_REHEARSAL_REJECTED,
    LL_REHEARSAL_PASSED,
} ll_rehearsal_outcome;

typedef struct {
    uint64_t stage, tp_rank, dp_rank, weights_bytes;
} ll_rehearsed_rank;

typedef struct {
    uint64_t context, bytes;
} ll_rehearsed_need;

/* Of one GPU of a pipeline stage. */
typedef struct {
    uint64_t layers, bytes_per_token;
    LL_LIST(ll_rehearsed_need) needs; /* of one request, ascending up to the full context; empty without a cache */
} ll_rehearsed_stage;

/* What a pass found, with the engine's defaults resolved. */
typedef struct {
    LL_LIST(ll_rehearsed_rank) ranks; /* only those that may differ; each stage has one at least */
    bool exact;                       /* false where repacking for a kernel could not be imitated */
    LL_LIST(ll_rehearsed_stage) stages;
    uint64_t block_size;

    const char *architecture, *quantization; /* the second may be NULL */
    uint64_t tp, pp, dp, context, batched_tokens, sequences, element_bytes;
    ll_maybe context_limit, kv_cache_bytes;
    ll_ratio utilization;
    bool eager, pools;
    ll_strings attention_backends, expert_backends;
    struct {
        uint64_t hidden, vocabulary, width, active_experts, expert_hidden, expert_width, latent_row;
        uint64_t vision_hidden, vision_width, token_patches, image_tokens;
        bool indexer, recurrent;
    } widths; /* as the forecast takes them */
} ll_rehearsed_figures;

/* The reply of probes/mint/data/rehearsal/protocol.py. */
typedef struct {
    const json_t *json; /* which the rest borrows from */
    ll_rehearsal_outcome outcome;
    const char *step;
    const char *error, *where, *doubt; /* the first is "TYPE: TEXT"; each may be NULL */
    ll_strings unexamined;
    ll_rehearsed_figures figures; /* of a pass */
} ll_rehearsal_reply;

typedef struct {
    ll_runtime_fact runtime;
    const char *runtime_cuda;         /* as in a launch */
    const char *model;                /* as it was given */
    ll_digest layout, packaging;      /* see ll_packaging_digest */
    ll_stamps beside;                 /* the manifest's */
    ll_inputs inputs;                 /* its model's own files first */
    ll_strings flags, env, inherited; /* as in a launch */
    struct {
        const char *name; /* as in the catalog */
        unsigned capability;
        ll_interval capacity;
        const char *driver; /* or NULL, for one that is new enough */
    } device;
    uint64_t hosts, per_host, tp, pp, dp;

    ll_rehearsal_outcome outcome; /* the reply's, unless there is a doubt */
    const char *doubt;            /* why it is inconclusive */
    ll_rehearsal_reply reply;     /* all zeros where none could be read */
    ll_digest log, raw_reply;     /* carriers without secrets, or unset */
    ll_digest record;             /* set by decoding */
} ll_rehearsal;

/* "passed", "rejected" or "inconclusive" */
const char *ll_rehearsal_outcome_name(ll_rehearsal_outcome outcome);
/* Fails unless a rejection has its error, and a pass all of its figures. */
ll_status ll_rehearsal_reply_read(ll_rehearsal_reply *out, ll_arena *arena, const json_t *json);
/* `rank` counts through the first stage, then the second. One that was not built is like its stage's heaviest. */
uint64_t ll_rehearsed_weights(const ll_rehearsed_figures *figures, uint64_t rank);
/* Of the heaviest GPU of a stage. */
uint64_t ll_rehearsed_stage_weights(const ll_rehearsed_figures *figures, uint64_t stage);
/* Of one request of the full context; 0 without a cache. */
uint64_t ll_rehearsed_request_bytes(const ll_rehearsed_stage *stage);
/* Over what a loader sees of a checkpoint and its layout leaves out: the files' names, the index and the notes. */
ll_status ll_packaging_digest(ll_digest *out, ll_arena *arena, const ll_manifest *manifest);

/* Whether a pass has all that its engine's forecast reads. */
bool ll_rehearsal_has_figures(const ll_rehearsal *rehearsal);
ll_draft ll_rehearsal_draft(ll_arena *arena, const ll_rehearsal *rehearsal);
ll_status ll_rehearsal_decode(ll_rehearsal *out, ll_arena *arena, const ll_record *record);

#endif
