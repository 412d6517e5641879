/* Sets of numbers, such as layers, as ascending ranges that do not touch. */
#ifndef LL_RULES_COMMON_RANGES_H
#define LL_RULES_COMMON_RANGES_H

#include "base/arena.h"
#include "base/bytes.h"

typedef LL_LIST(ll_interval) ll_ranges;

/* Makes a set of ranges that were pushed in any order. */
void ll_ranges_tidy(ll_ranges *ranges);
ll_ranges ll_ranges_without(ll_arena *arena, const ll_ranges *set, const ll_ranges *removed);
/* "0-3, 7", cut short with "..." after a few. */
const char *ll_ranges_text(ll_arena *arena, const ll_ranges *set);

#endif
