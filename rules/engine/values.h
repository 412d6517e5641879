/* The values of vLLM's flags, read as its own parser reads them. A failure gives the nearest spelling that it takes. */
#ifndef LL_RULES_ENGINE_VALUES_H
#define LL_RULES_ENGINE_VALUES_H

#include "rules/common/options.h"

/* As Python reads one: 200000 or 200_000. */
ll_status ll_value_count(uint64_t *out, ll_arena *arena, const char *text);
/* Also with a suffix: "32k" is 32,000 and "32K" is 32,768. */
ll_status ll_value_size(uint64_t *out, ll_arena *arena, const char *text);
/* Gives bytes. */
ll_status ll_value_gibibytes(uint64_t *out, ll_arena *arena, const char *text);
/* Above 0 and at most 1. */
ll_status ll_value_share(ll_ratio *out, ll_arena *arena, const char *text);
ll_status ll_value_context(ll_context_option *out, ll_arena *arena, const char *text);
ll_status ll_value_dtype(ll_run_dtype *out, ll_arena *arena, const char *text);
ll_status ll_value_switch(ll_switch *out, const char *text);
/* `choices` are separated by spaces. `what` says what they are. */
ll_status ll_value_choice(size_t *out, ll_arena *arena, const char *text, const char *choices, const char *what);
/* A JSON object, which the arena owns. With a `key` such as "a.b", it sets that member of *out, which may be NULL. */
ll_status ll_value_object(json_t **out, ll_arena *arena, const char *key, const char *text);
/* Whether a word is the unit that someone put after a figure, as in 128K tokens. */
bool ll_value_is_unit(ll_arena *arena, const char *word);

#endif
