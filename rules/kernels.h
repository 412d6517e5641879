/* The questions that kernel probes answer. They are asked only where there is evidence, since no check owes them. */
#ifndef LL_RULES_KERNELS_H
#define LL_RULES_KERNELS_H

#include "rules/verdict.h"

/*
 * Adds a finding for each library of the row's runtime that was tried on its kind of device, decisive for a core one
 * alone; and one that only informs for each dense product that was run in the checkpoint's formats, at its shapes.
 */
void ll_kernels_ask(ll_row *row, ll_arena *arena, const ll_evidence *evidence);

#endif
