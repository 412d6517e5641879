/* The files, folders and Hub repositories that an engine's flags and variables name. */
#ifndef LL_RULES_NAMED_INPUTS_H
#define LL_RULES_NAMED_INPUTS_H

#include "receipts/input.h"
#include "rules/common/options.h"
#include "rules/engine/profile.h"

/* In the order of the settings that ll_launch_settings gives. They are unread. */
ll_inputs ll_options_inputs(ll_arena *arena, const ll_profiles *profiles, const ll_options *options);
/* "--chat-template", or a variable's name. */
const char *ll_option_spelled(ll_arena *arena, const char *option);
/* A flag's value with another path for one of the inputs in it. */
const char *ll_value_with_path(ll_arena *arena, const char *value, const char *name, const char *path);

#endif
