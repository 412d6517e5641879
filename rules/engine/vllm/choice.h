/* Whose laws were chosen for a subject, and with what authority. */
#ifndef LL_RULES_ENGINE_VLLM_CHOICE_H
#define LL_RULES_ENGINE_VLLM_CHOICE_H

#include "rules/engine/vllm/trial.h"

typedef enum {
    LL_AUTHORITY_NONE,
    LL_AUTHORITY_ADVISES,
    LL_AUTHORITY_BINDS,
    LL_AUTHORITY_COMMON, /* only what holds in every profile refuses */
} ll_authority;

typedef struct {
    ll_arena *arena;
    ll_engine_subject subject;
    ll_shape shape;
    ll_effects effects;
    const ll_profiles *profiles;
    ll_profile nearest;           /* to the runtime's version; the newest where it has none */
    ll_release_model *candidates; /* one a profile, made when first needed */
    struct ll_loading *loading;

    ll_authority authority;
    const ll_release_model *chosen; /* behind the figures; NULL under LL_AUTHORITY_NONE */
    const char *why_advisory;
    ll_assessment common; /* the warnings, assumptions and registry answer of every topology */
} ll_vllm_laws;

/* Its model is NULL where the release has no law for the architecture. */
ll_status ll_vllm_candidate(const ll_release_model **out, ll_vllm_laws *engine, size_t index);
bool ll_vllm_registers(const ll_vllm_laws *engine, ll_profile profile);

/* For the row. */
ll_status ll_vllm_open(void **own, ll_arena *arena, const ll_engine_subject *subject);
ll_status ll_vllm_assess(ll_assessment *out, ll_arena *arena, ll_engine *opened, const ll_device *device,
                         const ll_split_sizes *split);
ll_defaults ll_vllm_defaults(ll_arena *arena, const ll_defaults_subject *row);

#endif
