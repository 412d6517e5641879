/* The options that make one launch another subject than the next. */
#ifndef LL_RULES_SETTINGS_H
#define LL_RULES_SETTINGS_H

#include "rules/options.h"

/*
 * What a launch record keeps, as sorted "NAME=VALUE": every flag under its long name, and the variables that can steer
 * an engine. Secrets are removed. `options->env` may be a whole environment.
 */
void ll_launch_settings(ll_strings *flags, ll_strings *env, ll_arena *arena, const ll_options *options);

#endif
