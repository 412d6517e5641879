/* A row written back as the engine's command that it stands for, without secrets. */
#ifndef LL_RULES_SERVE_H
#define LL_RULES_SERVE_H

#include "rules/checkpoint.h"
#include "rules/topology.h"

/* A flag's or a variable's value without its secrets. Of a JSON object, the other members stay. */
const char *ll_setting_shown(ll_arena *arena, const ll_setting *setting);
/* Whether the value has any. */
bool ll_setting_is_secret(ll_arena *arena, const ll_setting *setting);
/* " -tp 4 -pp 2 --enable-expert-parallel", or "" for one rank. */
const char *ll_split_flags(ll_arena *arena, const ll_split_sizes *split);
/* " --name VALUE", as a shell would take it. */
void ll_write_flag(ll_buffer *text, const ll_setting *flag);
/* The parallel sizes come from `split`, and all else from `options`. */
const char *ll_serve_command(ll_arena *arena, const ll_checkpoint *checkpoint, const ll_options *options,
                             const ll_split_sizes *split, bool crosses_hosts);

#endif
