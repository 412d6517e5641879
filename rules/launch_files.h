/* Whether a row's engine would read the files that a launch's did, besides the weights. */
#ifndef LL_RULES_LAUNCH_FILES_H
#define LL_RULES_LAUNCH_FILES_H

#include "rules/launches.h"

void ll_compare_files(ll_comparison *work);
/* The input of `others` that stands where `input` does in `own`: in the same flag, and as far along it. Or NULL. */
const ll_input *ll_input_counterpart(const ll_inputs *others, const ll_inputs *own, const ll_input *input);
/* False only where both recorded their model's files, and one of those differs. */
bool ll_worker_has_files(const ll_launch *worker, const ll_launch *head);

#endif
