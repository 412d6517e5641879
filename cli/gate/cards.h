/* The cards that a gate ran on, as nvidia-smi lists them. */
#ifndef LL_CLI_GATE_CARDS_H
#define LL_CLI_GATE_CARDS_H

#include "receipts/gate.h"

/* Fills in the run's cards and driver, or why there are none. */
void ll_gate_cards_observe(ll_gate_run *run, ll_arena *arena);

#endif
