/* Flags that exclude or need each other: rules/data/vllm/conflicts.laws. */
#ifndef LL_RULES_ENGINE_VLLM_CONFLICTS_H
#define LL_RULES_ENGINE_VLLM_CONFLICTS_H

#include "rules/engine/vllm/startup.h"

typedef LL_LIST(ll_law) ll_conflicts;

/* Those that the release exits on. A start whose batch was not worked out has none that depend on it. */
ll_conflicts ll_conflicts_of(const ll_startup *start);
/* The change of one flag that ends it. */
ll_remedy ll_conflict_remedy(ll_arena *arena, ll_law conflict);

#endif
