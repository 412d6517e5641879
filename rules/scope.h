/*
 * What a runtime's answer about one checkpoint depended on: its config, the options that bear on loading it, and for
 * the experts' kernel the split. A refusal under one scope says nothing about another.
 */
#ifndef LL_RULES_SCOPE_H
#define LL_RULES_SCOPE_H

#include "receipts/reading.h"
#include "rules/common/topology.h"
#include "rules/model/config.h"

/* `config` has its overrides applied. */
ll_status ll_scope_of(ll_digest *out, ll_arena *arena, ll_question question, const ll_config *config,
                      const ll_options *options, const ll_split_sizes *split);
/* The flags and the variables that count, sorted by name. Each flag has one spelling: dotted keys are gathered into its
 * object. */
ll_settings ll_scope_flags(ll_arena *arena, const ll_options *options);
ll_settings ll_scope_environment(ll_arena *arena, const ll_options *options);

#endif
