/* The short answer that `check` prints for one deployment. */
#ifndef LL_CLI_VIEWS_ANSWER_H
#define LL_CLI_VIEWS_ANSWER_H

#include "core/judging.h"

typedef enum {
    LL_BRIEF,   /* in 15 lines, unless the causes and the fix need more */
    LL_VERBOSE, /* followed by every finding */
} ll_detail;

/* It leaves room for the lines that the caller prints after it. */
void ll_answer_print(ll_buffer *out, const ll_case *one, ll_detail detail, size_t lines_after);
/* Its first lines: the verdict with the outlook, the deployment, and the summary. */
const char *ll_answer_heading(ll_arena *arena, const ll_case *one);
/* The sentences under the heading: how much it holds, or what is against it. */
const char *ll_answer_summary(ll_arena *arena, const ll_row *row, const ll_outlook *outlook);

#endif
