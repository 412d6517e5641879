/* What the options that no law models do to the causes, from rules/data/vllm/options.laws. */
#ifndef LL_RULES_ENGINE_VLLM_EFFECTS_H
#define LL_RULES_ENGINE_VLLM_EFFECTS_H

#include "rules/engine/vllm/vllm.h"

/* The kinds of conclusion that an option can void. */
typedef enum {
    LL_SCOPE_TOPOLOGY, /* splits that the config alone decides */
    LL_SCOPE_TENSORS,  /* splits of the weights */
    LL_SCOPE_BLOCKS,   /* their alignment with quantization blocks */
    LL_SCOPE_KERNELS,  /* capability, dtype and quantization */
    LL_SCOPE_LENGTH,
    LL_SCOPE_WEIGHTS,
    LL_SCOPE_CACHE,
} ll_scope;

enum {
    LL_SCOPE_COUNT = LL_SCOPE_CACHE + 1
};

typedef struct {
    const char *voided_by[LL_SCOPE_COUNT]; /* an option as typed, or NULL */
    const char *hides_memory;              /* a flag that may change the memory in either direction, or NULL */
    bool chooses_kernels;                  /* a known option does, and others may pad the weights less */
    ll_warnings warnings;                  /* one for each option that is not modelled */
} ll_effects;

ll_effects ll_effects_of(ll_arena *arena, const ll_profiles *profiles, const ll_options *options);
/* Adds a --quantization that would convert an already quantized checkpoint. */
void ll_effects_add_method(ll_effects *effects, ll_arena *arena, const ll_profiles *profiles, const ll_options *options,
                           const ll_quant *quant);

/* "switch", "value" or "list" in the newest release that has the flag, or NULL. */
const char *ll_flag_arity(const ll_profiles *profiles, const char *name);
/* The long names of those flags, the newest release's first. */
ll_strings ll_flag_names(ll_arena *arena, const ll_profiles *profiles);

/* Whether --speculative-config uses the checkpoint's own MTP layers, as they are stored. */
bool ll_speculates_with_mtp(const ll_options *options);
/* Whether it needs weights besides those. */
bool ll_speculates_with_model(const ll_options *options);
/* The tokens that speculation proposes in a step. */
uint64_t ll_draft_tokens(const ll_options *options);

/* How a profile came to stand for the runtime. */
typedef enum {
    LL_RELEASE_NAMED,
    LL_RELEASE_GUESSED, /* no runtime was given, or `latest` */
    LL_RELEASE_NEARBY,  /* a build between releases, which may have either neighbour's flags, or its own */
    LL_RELEASE_UNKNOWN, /* a build of any age */
} ll_release_choice;

/* Also a name that its parser would complete to a flag. */
bool ll_release_takes_flag(ll_profile profile, const char *name);
/* Warns of each given flag that this release does not have. */
void ll_warn_of_absent_flags(ll_warnings *warnings, ll_arena *arena, ll_profile profile, const ll_options *options,
                             ll_release_choice choice);

#endif
