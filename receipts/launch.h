/* The engine launch record: what `loadline-load` saw of one engine process on one host. The only source of KV facts. */
#ifndef LL_RECEIPTS_LAUNCH_H
#define LL_RECEIPTS_LAUNCH_H

#include "receipts/host.h"
#include "receipts/input.h"
#include "receipts/reading.h"
#include "receipts/seal.h"
#include "receipts/server.h"

/* All that a launch binds to of a device: never its UUID or its host's name. */
typedef struct {
    const char *vendor, *name; /* the vendor is LL_VENDOR_NVIDIA or LL_VENDOR_CPU */
    unsigned capability;       /* 0 for a CPU */
    uint64_t total_bytes;
    ll_mig mig;
} ll_launch_device;

/* As exact as its source. An interval whose high end is 0 was not read. */
typedef struct {
    const char *rank; /* as the engine calls it; NULL for a figure that it gives once, for its tightest rank */
    ll_interval weights_bytes, kv_bytes;
    ll_maybe kv_tokens;
} ll_rank_memory;

typedef LL_LIST(ll_rank_memory) ll_rank_memories;

typedef enum {
    LL_LAUNCH_INCONCLUSIVE, /* the environment's failure, an unclassed one, a time-out or an interrupt: never a "no" */
    LL_LAUNCH_FAILED,       /* by the subject's own fault */
    LL_LAUNCH_SERVED,       /* it answered a real request with at least one token */
    LL_LAUNCH_CUT_DOWN,     /* of a few layers: it says nothing but its reading */
    LL_LAUNCH_WORKER,       /* another host's ranks of a run: it says only who took part */
} ll_launch_form;

typedef struct {
    const char *run;     /* joins the hosts of one launch */
    const char *machine; /* tells a run's hosts apart, and binds nothing */
    ll_server server;
    ll_runtime_fact runtime;           /* its version is vLLM's, and NULL for another engine */
    LL_LIST(ll_launch_device) devices; /* those that this host's ranks ran on, one a rank; or the one CPU */
    const char *model;                 /* as the engine was given it; NULL only for a worker */
    ll_digest layout, content;         /* set in a failed or served launch; in the others where they are known */
    const ll_seal *seal;               /* of a copy on disk, or NULL */
    ll_shards companions;              /* by name and size: all that 0.1.0 recorded of them */
    ll_inputs inputs;   /* its model's own files first. Empty in a launch of 0.1.0, which has none of the next four */
    ll_digest configs;  /* see ll_configs_digest */
    const char *driver; /* "580.178.04"; or NULL */
    const char *runtime_cuda;      /* the CUDA release that the runtime was built for, as "12.8"; or NULL */
    ll_strings inherited;          /* "NAME=VALUE" of the libraries' variables that its command did not set */
    uint64_t tp, pp, dp;           /* as they ran; 0 for a worker without a command */
    ll_strings flags, env;         /* "NAME=VALUE", as ll_launch_settings gives them */
    ll_digest log, metrics, reply; /* carriers without secrets, or unset */
    const char *ending;            /* how the process ended, as observed; or NULL */

    ll_launch_form form;
    union {
        struct {
            const char *kind; /* a stable name, such as "out-of-memory" or "port-in-use" */
            const char *detail;
        } failure; /* inconclusive or failed */
        struct {
            ll_maybe context; /* the longest request that it holds, whatever was asked for */
            ll_rank_memories ranks;
        } served;
        ll_reading reading; /* cut down: about expert-kernel-path */
    };

    ll_time observed_at; /* these two are set by decoding */
    ll_digest record;
} ll_launch;

typedef LL_LIST(ll_launch) ll_launches;

/* "served", "failed", "inconclusive", "cut-down" or "worker" */
const char *ll_launch_form_name(ll_launch_form form);
ll_draft ll_launch_draft(ll_arena *arena, const ll_launch *launch);
ll_status ll_launch_decode(ll_launch *out, ll_arena *arena, const ll_record *record);

#endif
