/* SGLang's flags: their names, their values, and what is not known about them. */
#ifndef LL_RULES_ENGINE_SGLANG_OPTIONS_H
#define LL_RULES_ENGINE_SGLANG_OPTIONS_H

#include "rules/engine/kind.h"

/* What was not given is unknown or 0/0. */
typedef struct {
    uint64_t attention_dp; /* at least 1 */
    ll_maybe ep, dense_tp;
    bool all_to_all; /* which makes ep equal to tp, and keeps shared experts whole */
    ll_ratio fraction, window_ratio, state_ratio;
    ll_maybe most_tokens, requests, state_slots, page, chunk, prefill_tokens, graph_batch;
} ll_sglang_options;

/* options.c */
const ll_sglang_options *ll_sglang_of(const ll_options *options);
/* The value of a flag, or NULL. */
const char *ll_sglang_given(const ll_options *options, const char *name);
ll_status ll_sglang_finish(ll_options *options, ll_arena *arena);
/* The main name of a flag that was given by another, or by the start of one. Any other name is returned as it is. */
const char *ll_sglang_main_name(ll_arena *arena, const ll_profiles *laws, const char *name);
ll_status ll_sglang_check_words(ll_arena *arena, const ll_profiles *laws, const char *word, const char *name,
                                const ll_strings *values);
/* A number of tokens, with SGLang's suffixes or with vLLM's. */
ll_status ll_sglang_size(uint64_t *out, ll_arena *arena, const char *text);
bool ll_sglang_has_feature(ll_profile profile, const char *name);
bool ll_sglang_has_flag(ll_profile profile, const char *name);
/* The release's flags that begin with the name. */
ll_strings ll_sglang_completions(ll_arena *arena, ll_profile profile, const char *name);

/* objections.c */
/* Whether the release takes this value for the flag, as far as is known. */
bool ll_sglang_takes_value(ll_arena *arena, ll_profile profile, const ll_setting *flag);
/* A value that it takes and that means the same as one that it does not; or NULL. */
const char *ll_sglang_respelled(ll_arena *arena, const ll_setting *flag);
/* The flags that take the place of one that the release lacks. A NULL value removes a flag; none if none are known. */
ll_settings ll_sglang_successors(ll_arena *arena, ll_profile profile, const ll_options *options, const char *name);
/* Of flags and values that the release lacks. They fail a gate if the runtime is `surely` that release. */
void ll_sglang_warn_of_flags(ll_warnings *warnings, ll_arena *arena, ll_profile profile, const ll_options *options,
                             bool surely);
/* The flags and variables that the figures do not follow, as they are typed. */
ll_strings ll_sglang_unmodelled(ll_arena *arena, ll_profile profile, const ll_engine_subject *subject);
/* A flag with which the weights cannot be placed, or NULL. */
const char *ll_sglang_unplaced_by(ll_arena *arena, ll_profile profile, const ll_engine_subject *subject);

#endif
