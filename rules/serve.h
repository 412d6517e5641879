/* A row written back as the engine's command that it stands for, without secrets. */
#ifndef LL_RULES_SERVE_H
#define LL_RULES_SERVE_H

#include "rules/engine/kind.h"
#include "rules/rulebook.h"

/* How many hosts the ranks span, where the options do not say how those are joined. Else 1. */
uint64_t ll_hosts_to_join(ll_arena *arena, const ll_options *options, const ll_split_sizes *split,
                          uint64_t ranks_per_host);
/* `version` is the runtime's, or NULL for the newest release. */
ll_joining ll_joining_choose(ll_arena *arena, const ll_rulebook *rulebook, const ll_options *options,
                             const ll_split_sizes *split, uint64_t ranks_per_host, const char *version);
/* The first host's command. The parallel sizes come from `split`, and all else from `options`. */
const char *ll_serve_command(ll_arena *arena, const ll_rulebook *rulebook, const ll_checkpoint *checkpoint,
                             const ll_options *options, const ll_split_sizes *split, ll_joining joining);
/* What another host runs beside that command; NULL where there is nothing to add. */
const char *ll_serve_worker_command(ll_arena *arena, const char *serve, ll_joining joining);
/* The sentence that introduces such a command. */
const char *ll_other_hosts_text(const char *command);

#endif
