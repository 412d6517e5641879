/* A row's devices, and whether there are enough of them for its ranks. */
#ifndef LL_RULES_ROW_DEVICES_H
#define LL_RULES_ROW_DEVICES_H

#include "rules/fold.h"

/* Sets the row's device and topology, or adds a gap. */
ll_status ll_row_devices_find(ll_row *row, ll_arena *arena, const ll_grounds *grounds);
/* Adds topology-has-no-ranks or too-few-devices, and sets the ranks of one host. The split must be set. */
ll_status ll_row_devices_check(ll_row *row, ll_arena *arena);
/* A test on other GPUs of the same capability rules nothing out where that capability is not certain. */
void ll_row_devices_doubt_findings(ll_row *row, ll_arena *arena);
/* Also before that processor has been probed. */
bool ll_row_is_on_cpu(const ll_row *row);
/* Also where the GPU is not known, but its name is like AMD's. */
bool ll_row_is_on_amd(ll_arena *arena, const ll_row *row);

#endif
