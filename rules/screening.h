/* Chooses the figures that a row's advisory screen is taken from. */
#ifndef LL_RULES_SCREENING_H
#define LL_RULES_SCREENING_H

#include "rules/fold.h"

/* Sets the row's utilization and, where it has a device and a size, its screen. Its laws are applied already. */
ll_status ll_screening_take(ll_row *row, ll_arena *arena, const ll_grounds *grounds);

#endif
