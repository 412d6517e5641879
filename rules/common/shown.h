/* Settings as they may be printed and stored. */
#ifndef LL_RULES_COMMON_SHOWN_H
#define LL_RULES_COMMON_SHOWN_H

#include "rules/common/options.h"

/* A flag's or a variable's value without its secrets. Of a JSON object, the other members stay. */
const char *ll_setting_shown(ll_arena *arena, const ll_setting *setting);
/* Whether the value has any. */
bool ll_setting_is_secret(ll_arena *arena, const ll_setting *setting);
/* Compact, with sorted keys. */
const char *ll_setting_json_text(ll_arena *arena, const json_t *value);

#endif
