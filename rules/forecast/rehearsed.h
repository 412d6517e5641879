/* A rehearsal's figures, as the forecast takes them. */
#ifndef LL_RULES_FORECAST_REHEARSED_H
#define LL_RULES_FORECAST_REHEARSED_H

#include "rules/forecast/workload.h"
#include "rules/verdict.h"

/* The row's figures are a rehearsal's. The result borrows from it. */
ll_workload ll_workload_rehearsed(ll_arena *arena, const ll_row *row, const ll_profiles *overhead_laws, size_t stage);
/* Roughly one block of the pool; 0 without a cache. Sets *undefined on an overflow. */
uint64_t ll_rehearsed_block_bytes(bool *undefined, const ll_rehearsed_figures *figures, size_t stage);
/* The longest context, up to the rehearsed one, of which `room` holds a request; 0 if there is none. */
uint64_t ll_rehearsed_longest(const ll_rehearsed_figures *figures, size_t stage, uint64_t room);
/* Where nothing but the rehearsal speaks for the row: a sentence on why that cannot make it likely; or NULL. */
const char *ll_rehearsed_doubt(ll_arena *arena, const ll_row *row);

#endif
