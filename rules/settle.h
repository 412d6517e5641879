/* The commands that would settle a row, in their Docker form where the runtime is an image. */
#ifndef LL_RULES_SETTLE_H
#define LL_RULES_SETTLE_H

#include "rules/verdict.h"

const char *ll_engine_command_text(ll_arena *arena, const ll_row *row);
/* What each other host runs beside that; NULL where there is none, or the options say how the hosts are joined. */
const char *ll_worker_command_text(ll_arena *arena, const ll_row *row);
/* For each of the other hosts of a run. */
const char *ll_rank_command_text(ll_arena *arena, const ll_row *row, const char *run);
/* NULL where the model or the GPUs cannot be named without a ledger. */
const char *ll_rehearse_command_text(ll_arena *arena, const ll_row *row);
/* The probe that would answer its questions about vLLM. */
const char *ll_probe_command_text(ll_arena *arena, const ll_row *row);

#endif
