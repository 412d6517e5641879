/* A name that has a record from after the moment in question, as one made by a clock that ran ahead is. */
#ifndef LL_RULES_REBINDING_H
#define LL_RULES_REBINDING_H

#include "receipts/binding.h"
#include "rules/common/cause.h"

/* Warns if that record gives the name another meaning than the one that was judged. */
void ll_rebinding_warn(ll_warnings *warnings, ll_arena *arena, const ll_bindings *bindings, ll_named what,
                       const char *name, ll_time at);

#endif
