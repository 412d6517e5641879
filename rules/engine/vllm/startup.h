/* One start of one release on one topology: the settings that it would resolve, and what would stop it. */
#ifndef LL_RULES_ENGINE_VLLM_STARTUP_H
#define LL_RULES_ENGINE_VLLM_STARTUP_H

#include "rules/engine/cache.h"
#include "rules/engine/engine.h"
#include "rules/engine/shape.h"
#include "rules/engine/vllm/effects.h"

/* A cause, before it is known whether the release's laws bind. */
typedef struct {
    ll_cause cause;
    ll_scope scope;
    ll_basis basis;
} ll_obstacle;

typedef LL_LIST(ll_obstacle) ll_obstacles;

typedef struct {
    ll_arena *arena;
    const ll_engine_subject *subject;
    const ll_shape *shape;
    ll_profile profile;
    const ll_device *device;
    ll_split_sizes split;

    /* Set by the steps below. */
    ll_run_dtype dtype;     /* never LL_RUN_AUTO */
    const char *method;     /* the quantization method as vLLM names it, or NULL */
    uint64_t context;       /* for a fitted context, the longest that the engine would try */
    ll_maybe limit;         /* the longest context that the model allows */
    ll_basis context_basis; /* of a context that was not given */
    uint64_t batched_tokens, sequences;
    bool latent_cache; /* MLA layers cache their latent, not whole heads */

    ll_obstacles obstacles;
    ll_warnings warnings;
} ll_startup;

/* The steps, in this order. Running out of memory shows in the arena. */
void ll_startup_precision(ll_startup *start);
void ll_startup_length(ll_startup *start);
void ll_startup_topology(ll_startup *start);
/* The part of the last step that needs no knowledge of the model's family. */
void ll_startup_heads(ll_startup *start);

/* Records what would stop the start. `fix` may be NULL. */
void ll_startup_refuse(ll_startup *start, ll_cause_code code, ll_basis basis, const char *fix, const char *format, ...)
    LL_PRINTF(5, 6);
/* The same for a failure that no cause code describes: a warning that --fail-on refusal fails on. */
void ll_startup_fails(ll_startup *start, ll_warning_code code, const char *format, ...) LL_PRINTF(3, 4);
/* The same for one that takes real memory or a run of the model, which a rehearsal does not have. */
void ll_startup_fails_on_gpu(ll_startup *start, ll_warning_code code, const char *text);

/* An environment switch, read as vLLM reads it. */
bool ll_startup_variable(const ll_startup *start, const char *name, bool otherwise);
/* 0 unless it is a CUDA device, because only CUDA's laws were read. */
unsigned ll_startup_capability(const ll_startup *start);
bool ll_startup_is_below(const ll_startup *start, uint64_t least);
/* Whether the release is older than this one, which must have a profile. */
bool ll_release_is_before(ll_profile profile, const char *release);
/* Whether MLA layers attend only to the tokens that an indexer chooses. */
bool ll_startup_is_sparse(const ll_startup *start);
/* "8.9" */
const char *ll_startup_capability_text(ll_startup *start, uint64_t capability);
/* Records that `what` needs a newer device. */
void ll_startup_refuse_device(ll_startup *start, ll_basis basis, const char *what, uint64_t least);
uint64_t ll_run_dtype_width(ll_run_dtype dtype);

/* `words` ends in NULL. */
bool ll_is_among(const char *word, const char *const *words);
#define LL_IS_AMONG(word, ...) ll_is_among((word), (const char *const[]){__VA_ARGS__, NULL})

/* For startup_precision.c, once the run dtype is known. `basis` is what that rests on. */
void ll_startup__method(ll_startup *start, ll_basis basis);
void ll_startup__attention(ll_startup *start);

/* After the start-up steps. It adds what it finds against the start. */
ll_status ll_cache_lay_out(ll_cache *out, ll_startup *start);
/* The option, unless the checkpoint or the model's own start-up code replaces `auto`. */
const char *ll_cache_dtype(ll_basis *basis, const ll_startup *start);
/* For cache_layout.c: fills in the widths. False if they are not modelled. */
bool ll_cache__choose_elements(ll_cache *cache, const ll_startup *start);
/* Likewise: fills in blocks, groups and batches once the layers are counted. */
void ll_cache__pool(bool *undefined, ll_cache *cache, const ll_startup *start);

#endif
