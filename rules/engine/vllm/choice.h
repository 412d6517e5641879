/* Inside the engine: whose laws were chosen for a subject, and with what authority. */
#ifndef LL_RULES_ENGINE_VLLM_CHOICE_H
#define LL_RULES_ENGINE_VLLM_CHOICE_H

#include "rules/engine/vllm/trial.h"

typedef enum {
    LL_AUTHORITY_NONE,
    LL_AUTHORITY_ADVISES,
    LL_AUTHORITY_BINDS,
    LL_AUTHORITY_COMMON, /* only what holds in every profile refuses */
} ll_authority;

struct ll_engine {
    ll_arena *arena;
    ll_engine_subject subject;
    ll_shape shape;
    ll_effects effects;
    const ll_profiles *profiles;
    ll_release_model *candidates; /* one a profile, made when first needed */

    ll_authority authority;
    const ll_release_model *chosen; /* behind the figures; NULL under LL_AUTHORITY_NONE */
    const char *why_advisory;
    ll_assessment common; /* the warnings, assumptions and registry answer of every topology */
};

/* Its model is NULL where the release has no law for the architecture. */
ll_status ll_engine_candidate(const ll_release_model **out, ll_engine *engine, size_t index);
bool ll_engine_registers(const ll_engine *engine, ll_profile profile);

#endif
