/*
 * What a log says of one start of an engine. Whatever it does not print is NULL or unknown, never a default. The same
 * type serves a run report, which is reported, and a supervised launch, which is measured: it has no strength itself.
 */
#ifndef LL_RECEIPTS_RUN_H
#define LL_RECEIPTS_RUN_H

#include "base/bytes.h"
#include "receipts/fields.h"
#include "receipts/server.h"

/* Every value that would be printed as this one was. An exact figure has equal ends. */
typedef struct {
    bool known;
    ll_interval range;
} ll_printed;

/* Bytes, but for tokens and blocks. */
typedef enum {
    LL_FIGURE_WEIGHTS,
    LL_FIGURE_DRAFT_WEIGHTS, /* where the engine prints them apart; vLLM counts them as weights */
    LL_FIGURE_KV,            /* the last word on it; 0 where the engine printed less than nothing */
    LL_FIGURE_KV_POOLS,      /* in its place, where SGLang makes several pools that hold different tokens: their sum */
    LL_FIGURE_KV_TOKENS,
    LL_FIGURE_KV_BLOCKS,
    LL_FIGURE_STATE,       /* recurrent state, where it is held apart from the KV cache */
    LL_FIGURE_TOTAL,       /* the device's memory */
    LL_FIGURE_FREE,        /* of that, before loading */
    LL_FIGURE_BUDGET,      /* total times utilization */
    LL_FIGURE_CONSUMED,    /* weights and non-torch memory as one figure */
    LL_FIGURE_ACTIVATIONS, /* the peak of the profile run, or llama.cpp's compute buffers */
    LL_FIGURE_NON_TORCH,
    LL_FIGURE_GRAPHS,
    LL_FIGURE_GRAPHS_ESTIMATE,
    LL_FIGURE_COUNT
} ll_run_figure;

/* One process's figures, or one device's in llama.cpp. Engines print some for one rank only, and no rank is summed. */
typedef struct {
    const char *label; /* "TP1", "PP0_TP1", "EngineCore", "pid 4242", "CUDA0", "CPU"; "" for lines without one */
    ll_printed figures[LL_FIGURE_COUNT];
} ll_run_rank;

typedef struct {
    ll_maybe tp, pp, dp, ep;                      /* ep is SGLang's size; vLLM has only `expert_parallel` */
    ll_maybe expert_parallel, eager, speculative; /* 0 or 1 */
    ll_maybe context;                             /* as asked for */
    ll_maybe batched_tokens, sequences, block_size;
    ll_maybe kv_bytes;                   /* where the cache's size was given outright */
    ll_ratio utilization;                /* SGLang's is its static fraction, which means something else */
    const char *dtype;                   /* "bfloat16" */
    const char *quantization, *kv_dtype; /* "none" and "auto" where the log says so */
} ll_run_options;

/* How far it got. Only the last says that the engine works. */
typedef enum {
    LL_STAGE_BEGUN,
    LL_STAGE_LOADED, /* its weights */
    LL_STAGE_SIZED,  /* its cache */
    LL_STAGE_READY,
    LL_STAGE_SERVED, /* a request for inference, not a health check */
    LL_STAGE_COUNT
} ll_run_stage;

typedef enum {
    LL_BLAME_UNCLASSED,   /* whenever there is doubt */
    LL_BLAME_SUBJECT,     /* this checkpoint, runtime, device and options would fail so anywhere */
    LL_BLAME_ENVIRONMENT, /* says nothing about the model */
} ll_blame;

typedef enum {
    LL_FAILURE_NONE,
    /* The subject's. */
    LL_FAILURE_ARCHITECTURE,
    LL_FAILURE_CONTEXT_LIMIT,
    LL_FAILURE_CONTEXT_CACHE,
    LL_FAILURE_NO_CACHE,
    LL_FAILURE_VOCABULARY_SPLIT,
    LL_FAILURE_SPLIT,
    LL_FAILURE_BLOCK_ALIGNMENT,
    LL_FAILURE_CAPABILITY,
    LL_FAILURE_DTYPE,
    LL_FAILURE_QUANTIZATION,
    LL_FAILURE_NO_KERNEL,
    LL_FAILURE_UNSUPPORTED,
    LL_FAILURE_ARGUMENTS,
    LL_FAILURE_OPTIONS,
    LL_FAILURE_PARSER,
    LL_FAILURE_REMOTE_CODE,
    LL_FAILURE_TENSORS,
    LL_FAILURE_LORA_RANK,
    LL_FAILURE_STATE_CACHE,
    LL_FAILURE_KERNEL_RESOURCES,
    /* The subject's only where the log shows that the device was the engine's alone. */
    LL_FAILURE_OOM,
    LL_FAILURE_OOM_AFTER_KV,
    /* The environment's. */
    LL_FAILURE_FREE_MEMORY,
    LL_FAILURE_DEVICE_BUSY,
    LL_FAILURE_NO_DRIVER,
    LL_FAILURE_TOO_FEW_DEVICES,
    LL_FAILURE_DEVICE_FAULT,
    LL_FAILURE_DOWNLOAD_DENIED,
    LL_FAILURE_NOT_FOUND,
    LL_FAILURE_FILE,
    LL_FAILURE_NETWORK,
    LL_FAILURE_PORT,
    LL_FAILURE_HOST_MEMORY,
    LL_FAILURE_DISK,
    LL_FAILURE_PERMISSION,
    LL_FAILURE_TOOLCHAIN,
    LL_FAILURE_INTERRUPTED,
    /* Unclassed. */
    LL_FAILURE_PACKAGE,
    LL_FAILURE_CHECKPOINT,
    LL_FAILURE_COLLECTIVE,
    LL_FAILURE_KILLED,
    LL_FAILURE_OTHER,
    LL_FAILURE_COUNT
} ll_failure_kind;

/* The first error that the engine did not survive. */
typedef struct {
    ll_failure_kind kind;
    ll_blame blame;
    const char *text; /* without its prefixes, and cut to a few hundred bytes */
    uint64_t line;    /* from 1 */
    bool survivable;  /* the log does not show that this error ended it. Records do not keep this */
} ll_run_failure;

typedef struct {
    ll_server server;
    const char *version; /* "0.19.2rc1.dev134+gfe9c3d6c5"; llama.cpp's build number */
    const char *model, *revision, *architecture;
    const char *device; /* its name as printed; "cpu" for a CPU backend */
    ll_run_options options;
    ll_maybe context; /* what the engine holds for one request: after auto-fit, and for one slot of llama.cpp */
    LL_LIST(ll_run_rank) ranks; /* in the order of their labels, with the host last */
    const char *attention_backend, *expert_backend;
    const char *address; /* "http://127.0.0.1:8000", which is printed before the engine is ready */
    ll_run_stage stage;
    ll_run_failure failure;
    uint64_t first_line, last_line;
} ll_engine_run;

typedef LL_LIST(ll_engine_run) ll_engine_runs;

/* "weights_bytes", "kv_tokens" */
const char *ll_run_figure_name(ll_run_figure figure);
const char *ll_run_stage_name(ll_run_stage stage);
const char *ll_blame_name(ll_blame blame);
/* "port_in_use"; NULL for none. */
const char *ll_failure_name(ll_failure_kind kind);
/* "its port was in use" */
const char *ll_failure_text(ll_failure_kind kind);
/* Whose a failure of this kind is, when the log says no more. */
ll_blame ll_failure_blame(ll_failure_kind kind);
/* The failure's name, else "ready", else "truncated". */
const char *ll_run_outcome(const ll_engine_run *run);
/* Whether another process on the device could cause it. One who saw the device idle may blame the subject. */
bool ll_failure_is_of_memory(ll_failure_kind kind);

/* The figure of the rank that has least, which is what limits a cache, and of the one that has most. */
ll_printed ll_run_least(const ll_engine_run *run, ll_run_figure figure);
ll_printed ll_run_most(const ll_engine_run *run, ll_run_figure figure);
/* The figure as it was printed: the middle of its range. */
ll_maybe ll_printed_value(ll_printed figure);

/* As a part of a record. */
json_t *ll_run_encode(const ll_engine_run *run);
ll_engine_run ll_field_run(ll_fields fields, ll_arena *arena);

#endif
