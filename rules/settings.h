/* The options that make one launch another subject than the next. */
#ifndef LL_RULES_SETTINGS_H
#define LL_RULES_SETTINGS_H

#include "rules/engine/profile.h"
#include "rules/options.h"

/*
 * What a launch record keeps, as sorted "NAME=VALUE": every flag under its long name, and the variables that can steer
 * an engine. Secrets are removed. `options->env` may be a whole environment.
 */
void ll_launch_settings(ll_strings *flags, ll_strings *env, ll_arena *arena, const ll_options *options);
/* Reads a "NAME=VALUE" back. Without "=", the value is empty. */
ll_setting ll_setting_split(ll_arena *arena, const char *text);
/*
 * Those of them that count, with variables as "$NAME". Left out are the inert ones, the defaults of every release, and
 * what is compared in other ways: the model and the parallel sizes. An unknown one counts.
 */
ll_settings ll_settings_that_count(ll_arena *arena, const ll_profiles *profiles, ll_server server,
                                   const ll_strings *flags, const ll_strings *env);
/* The flags of a launch, as "--NAME", that name other models or adapters; or also a tokenizer or a template. */
ll_strings ll_flags_naming_files(ll_arena *arena, const ll_strings *flags, bool models_only);
/* Whether a flag that counts is off only by a `false` in a --config file, which some releases of vLLM drop. */
bool ll_flag_may_be_dropped(ll_arena *arena, const ll_options *options, const ll_setting *flag);

#endif
