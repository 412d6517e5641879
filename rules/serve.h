/* A row written back as the engine's command that it stands for, without secrets. */
#ifndef LL_RULES_SERVE_H
#define LL_RULES_SERVE_H

#include "rules/common/topology.h"
#include "rules/engine/profile.h"
#include "rules/model/checkpoint.h"

/* A flag's or a variable's value without its secrets. Of a JSON object, the other members stay. */
const char *ll_setting_shown(ll_arena *arena, const ll_setting *setting);
/* Whether the value has any. */
bool ll_setting_is_secret(ll_arena *arena, const ll_setting *setting);
/* " -tp 4 -pp 2 --enable-expert-parallel", or "" for one rank. */
const char *ll_split_flags(ll_arena *arena, const ll_split_sizes *split);
/* " --name VALUE", as a shell would take it. */
void ll_write_flag(ll_buffer *text, const ll_profiles *profiles, const ll_setting *flag);
/* How many hosts the ranks span, where the options do not say how those are joined. Else 1. */
uint64_t ll_hosts_to_join(const ll_options *options, const ll_split_sizes *split, uint64_t ranks_per_host);

/* Stands for the first host's address in a command. */
#define LL_HEAD_ADDRESS "HEAD_ADDRESS"

typedef enum {
    LL_JOIN_AS_GIVEN,
    LL_JOIN_BY_FLAGS, /* --nnodes, which needs nothing but vLLM */
    LL_JOIN_BY_RAY,
} ll_join_method;

typedef struct {
    ll_join_method method;
    uint64_t hosts;
} ll_joining;

/* `version` is the runtime's, or NULL for the newest release. */
ll_joining ll_joining_choose(ll_arena *arena, const ll_profiles *profiles, const ll_options *options,
                             const ll_split_sizes *split, uint64_t ranks_per_host, const char *version);
/* The first host's command. The parallel sizes come from `split`, and all else from `options`. */
const char *ll_serve_command(ll_arena *arena, const ll_profiles *profiles, const ll_checkpoint *checkpoint,
                             const ll_options *options, const ll_split_sizes *split, ll_joining joining);
/* What another host runs beside that command; NULL where there is nothing to add. */
const char *ll_serve_worker_command(ll_arena *arena, const char *serve, ll_joining joining);
/* The sentence that introduces such a command. */
const char *ll_other_hosts_text(const char *command);

#endif
