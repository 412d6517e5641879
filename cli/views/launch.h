/* What launches say about a row, in text. */
#ifndef LL_CLI_VIEWS_LAUNCH_H
#define LL_CLI_VIEWS_LAUNCH_H

#include "rules/verdict.h"

/* The KV fact, if there is one. */
void ll_kv_print(ll_buffer *out, const ll_row *row);
/* The nearest launches of other subjects, where none is of this one. */
void ll_other_launches_print(ll_buffer *out, const ll_row *row);
/* The nearest rehearsal, if it does not count. */
void ll_other_rehearsal_print(ll_buffer *out, const ll_row *row);
/* Tells standard error of our own variables that a launch from this shell would count, and the row does not have. */
void ll_note_own_variables(ll_arena *arena, const ll_row *row);
/* Where a recorded launch may count with less than another launch: what it takes. Else NULL. */
const char *ll_shortcut_text(const ll_row *row);

#endif
