/* Whether a release knows the names that it is given: the model's, a parser's, and the values of flags. */
#ifndef LL_RULES_ENGINE_VLLM_NAMES_H
#define LL_RULES_ENGINE_VLLM_NAMES_H

#include "rules/engine/vllm/choice.h"

/* value_names.c */
/* Whether the release has a list of this flag's values, and would exit because the given one is not on it. */
bool ll_value_is_unknown(ll_arena *arena, ll_profile profile, const ll_options *options, const char *flag);
/* The one value of this release that an unknown one is a misspelling of, or NULL. */
const char *ll_value_meant(ll_arena *arena, ll_profile profile, const char *flag, const char *value);
/* A key of this flag's JSON that the release exits on, or NULL. */
const char *ll_unknown_key(ll_arena *arena, ll_profile profile, const ll_setting *flag);
/* Warns of each that no release that the runtime may be has. */
void ll_warn_of_unknown_values(ll_vllm_laws *engine);

/* model_names.c */
/* Of a stock release whose registry lacks the architecture. */
void ll_warn_of_unregistered(ll_vllm_laws *engine, ll_profile profile);
/* Of a config or a tokenizer that the runtime cannot read, or can only with --trust-remote-code. */
void ll_warn_of_unread_files(ll_vllm_laws *engine);
/* For the row. */
const char *ll_vllm_needed_switch(const ll_engine *opened);

#endif
