/* What a served engine holds, from its log and its own replies. No figure is summed over ranks. */
#ifndef LL_PROBES_MINT_HOLDINGS_H
#define LL_PROBES_MINT_HOLDINGS_H

#include "probes/mint/interview.h"
#include "receipts/launch.h"
#include "receipts/run.h"

/* Fills in the context and the ranks of a served launch whose sizes are set. */
void ll_holdings_read(ll_launch *launch, ll_arena *arena, const ll_interview *interview, const ll_engine_run *run);

#endif
