/* All the rows of a check, in text. */
#ifndef LL_CLI_VIEWS_JUDGING_H
#define LL_CLI_VIEWS_JUDGING_H

#include "cli/views/answer.h"

/* The unjudged rows, and then what was skipped. */
void ll_judging_print_unjudged(ll_buffer *out, const ll_judging *job);
/* Those, and the summary. */
void ll_judging_print_end(ll_buffer *out, const ll_judging *job);
void ll_judging_print(ll_buffer *out, const ll_judging *job, ll_detail detail);

#endif
