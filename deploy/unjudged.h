/* What a run names without judging it: objects that could not be read, which are rows, and those that were skipped. */
#ifndef LL_DEPLOY_UNJUDGED_H
#define LL_DEPLOY_UNJUDGED_H

#include "base/text.h"

typedef struct {
    const char *name, *space, *file; /* each may be NULL, but not all */
    const char *why;
    const char *error; /* the same as an error message, where the input is wrong or lacks something; else NULL */
    bool stops_run;    /* that is so in a file of our own format */
} ll_unjudged;

typedef LL_LIST(ll_unjudged) ll_unjudged_list;

/* "Pod/chat in namespace prod (chat.yaml)". Any part may be NULL, and with none so is the result. */
const char *ll_row_label(ll_arena *arena, const char *name, const char *space, const char *file);
/* Its label, safe to print. */
const char *ll_unjudged_title(ll_arena *arena, const ll_unjudged *one);

#endif
