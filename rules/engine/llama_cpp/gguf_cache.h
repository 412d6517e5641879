/* The cache that llama.cpp's server would allocate for a GGUF model. It only advises: no cause is made from it. */
#ifndef LL_RULES_ENGINE_LLAMA_CPP_GGUF_CACHE_H
#define LL_RULES_ENGINE_LLAMA_CPP_GGUF_CACHE_H

#include "rules/engine/engine.h"
#include "rules/model/checkpoint.h"

/* All zeros is the server's defaults. */
typedef struct {
    uint64_t context;                  /* -c; by default the model's own */
    uint64_t slots;                    /* -np; by default 4, which then share one cache */
    uint64_t micro_batch;              /* -ub */
    ll_switch unified;                 /* -kvu */
    bool full_windows;                 /* --swa-full */
    const char *key_type, *value_type; /* -ctk and -ctv, such as "q8_0" */
    uint64_t capacity;                 /* of all the devices together, at its high end; 0 if it is not known */
} ll_gguf_serving;

typedef struct {
    ll_maybe context;         /* the longest request, after the server's rounding */
    bool capped;              /* each request was asked to be longer than the model was trained for */
    ll_maybe bytes_per_token; /* over every attention layer, windowed or not */
    ll_maybe context_bytes;   /* what one request of that length needs, with its recurrent state */
    ll_maybe kv_bytes;        /* for all the slots, as the server prints them */
    ll_maybe state_bytes;
} ll_gguf_cache;

/* The bytes are unknown where the model keeps no cache, or one whose layout is not modelled. */
ll_status ll_gguf_cache_of(ll_gguf_cache *out, ll_arena *arena, const ll_contents *contents,
                           const ll_gguf_serving *serving);
/*
 * What stands in for ll_engine_assess: the cache, warnings and assumptions, and never a cause or a placement. Fails for
 * a file that is no model.
 */
ll_status ll_gguf_assess(ll_assessment *out, ll_arena *arena, const ll_contents *contents,
                         const ll_gguf_serving *serving);

#endif
