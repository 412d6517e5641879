/* Holds a row's checkpoint to the loader contracts of its runtime. */
#ifndef LL_RULES_CONTRACTS_H
#define LL_RULES_CONTRACTS_H

#include "rules/verdict.h"

/*
 * Adds the causes, and answers `loader-accepts`. A runtime with no contract gets neither. `doubt`, if given, says why
 * the loader might never see these files, and makes warnings of the causes.
 */
ll_status ll_contracts_apply(ll_row *row, ll_arena *arena, const ll_evidence *evidence, const char *doubt);

#endif
