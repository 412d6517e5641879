/* What launches settle: whether the engine serves, the KV fact, and what a served request overrules. */
#ifndef LL_RULES_ADMISSION_H
#define LL_RULES_ADMISSION_H

#include "rules/verdict.h"

/* Adds the engine-serves finding. The row's other findings and its causes are set already, and may change. */
ll_status ll_admission_ask(ll_row *row, ll_arena *arena, const ll_evidence *evidence, const ll_catalog *catalog,
                           ll_time at);

#endif
