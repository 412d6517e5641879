/*
 * Weights that are more than their devices' memory, where no law places the tensors. It counts only what any engine
 * keeps on its devices, and it only advises: no cause is made from it.
 */
#ifndef LL_RULES_OVERWEIGHT_H
#define LL_RULES_OVERWEIGHT_H

#include "rules/verdict.h"

/* The row's headers were read, and it has at least one rank. Its engine is not llama.cpp, which can use the host. */
ll_status ll_overweight_warn(ll_row *row, ll_arena *arena);

#endif
