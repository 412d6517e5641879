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

/* The profiles that the runtime may be like. */
typedef struct {
    size_t first, last;
    bool beyond;   /* it may be older or newer than all of them */
    bool is_stock; /* it names one release, and no build beside it */
} ll_possible_releases;

typedef struct {
    ll_arena *arena;
    ll_engine_subject subject;
    ll_shape shape;
    ll_effects effects;
    const ll_profiles *profiles;
    ll_profile nearest; /* to the runtime's version; the newest where it has none */
    ll_possible_releases possible;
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
/* Whether the runtime may have more parsers, config classes and model classes than its release. */
bool ll_vllm_may_have_plugins(const ll_vllm_laws *engine);
/* Whether the checkpoint also holds the model in Mistral's format. */
bool ll_has_native_copy(const ll_engine_subject *subject);

/* nearest_release.c */
/* Whether it is a tag that moves, such as `latest`. */
bool ll_vllm_names_newest(ll_arena *arena, const char *version);
/* The nearest profile to a version as a runtime spells it; the newest for one that names no release, or for NULL. */
ll_profile ll_vllm_nearest(ll_possible_releases *possible, ll_arena *arena, const ll_profiles *all,
                           const char *version);

/* For the row. */
ll_status ll_vllm_open(void **own, ll_arena *arena, const ll_engine_subject *subject);
ll_status ll_vllm_assess(ll_assessment *out, ll_arena *arena, ll_engine *opened, const ll_device *device,
                         const ll_split_sizes *split);
ll_defaults ll_vllm_defaults(ll_arena *arena, const ll_defaults_subject *row);

#endif
