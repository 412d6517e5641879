/* Plans in text. */
#ifndef LL_CLI_VIEWS_PLAN_H
#define LL_CLI_VIEWS_PLAN_H

#include "core/plans.h"

/* `on` is --on as it was typed, or NULL. */
void ll_plans_print(ll_buffer *out, const ll_plans *plans, const char *on);
/* Both in full, and then the best of each side by side. */
void ll_plans_print_pair(ll_buffer *out, const ll_plans *first, const ll_plans *second, const char *on);

#endif
