/* What rehearsals say about a row. A rejection decides `engine-loads`. A pass gives figures, and decides nothing. */
#ifndef LL_RULES_REHEARSALS_H
#define LL_RULES_REHEARSALS_H

#include "rules/verdict.h"

/* After the launches have been weighed. The question is added only where there is an answer, or a reason to seek one.
 */
ll_status ll_rehearsals_ask(ll_row *row, ll_arena *arena, const ll_evidence *evidence);

#endif
