/* Plans in text. */
#ifndef LL_CLI_VIEWS_PLAN_H
#define LL_CLI_VIEWS_PLAN_H

#include "core/plans.h"

void ll_plans_print(ll_buffer *out, const ll_plans *plans);

#endif
