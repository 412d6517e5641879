/* The options that make one launch another subject than the next. */
#ifndef LL_RULES_ENGINE_SETTINGS_H
#define LL_RULES_ENGINE_SETTINGS_H

#include "rules/engine/inert.h"

/*
 * What a launch record keeps, as sorted "NAME=VALUE": every flag under its long name, and the variables that can steer
 * an engine. Secrets are removed. `options->env` may be a whole environment.
 */
void ll_launch_settings(ll_strings *flags, ll_strings *env, ll_arena *arena, const ll_profiles *profiles,
                        const ll_options *options);
/* Reads a "NAME=VALUE" back. Without "=", the value is empty. */
ll_setting ll_setting_split(ll_arena *arena, const char *text);
ll_settings ll_settings_split(ll_arena *arena, const ll_strings *texts);
/* Whether it is among those, for this engine. */
bool ll_variable_steers(ll_arena *arena, ll_server server, const char *name);
/* Whether neither the engine nor a library is known to read it. */
bool ll_variable_is_unknown(ll_arena *arena, ll_server server, const char *name);
/* Whether Python, CUDA or another library under the engine reads it. ll_launch_settings leaves those out. */
bool ll_is_library_variable(ll_arena *arena, const char *name);
void ll_add_library_variables(ll_strings *env, ll_arena *arena, const ll_settings *variables);

/* The model and the parallel sizes are. */
bool ll_flag_is_compared_apart(ll_arena *arena, ll_server server, const char *name);
/* Whether it names the model's own tokenizer, which is the default. */
bool ll_flag_repeats_model(const ll_setting *flag, const ll_settings *flags);
/*
 * The settings that count, with variables as "$NAME". Left out are the inert ones, the defaults of every release, and
 * what is compared apart. An unknown one counts, and so does a flag that the build may lack.
 */
ll_settings ll_settings_that_count(ll_arena *arena, const ll_engine_build *build, const ll_strings *flags,
                                   const ll_strings *env);
/* Whether a flag that counts is off only by a `false` in a --config file, which some releases of vLLM drop. */
bool ll_flag_may_be_dropped(ll_arena *arena, const ll_profiles *profiles, const ll_options *options,
                            const ll_setting *flag);
/* Whether it is such an entry, and it makes no difference whether it is dropped. */
bool ll_flag_is_moot(ll_arena *arena, const ll_profiles *profiles, const ll_options *options, const ll_setting *flag);

#endif
