/* What a run names without judging it: objects that could not be read, which are rows, and those that were skipped. */
#ifndef LL_CLI_VIEWS_UNJUDGED_H
#define LL_CLI_VIEWS_UNJUDGED_H

#include "base/buffer.h"
#include "receipts/json.h"

typedef struct {
    const char *name, *space, *file; /* each may be NULL, but not all */
    const char *why;
    const char *error; /* the same as an error message, where the input is wrong or lacks something; else NULL */
    bool stops_run;    /* that is so in a file of our own format */
} ll_unjudged;

typedef LL_LIST(ll_unjudged) ll_unjudged_list;

const char *ll_unjudged_title(ll_arena *arena, const ll_unjudged *one);
/* As a modeling-required row. */
void ll_unjudged_print(ll_buffer *out, const ll_unjudged *one);
void ll_skipped_print(ll_buffer *out, const ll_unjudged_list *skipped);
/* New values, or NULL: a row of a verdict, a row of an explanation, and a plain list. */
json_t *ll_unjudged_row_json(ll_arena *arena, const ll_unjudged *one);
json_t *ll_unjudged_trail_json(ll_arena *arena, const ll_unjudged *one);
json_t *ll_unjudged_list_json(const ll_unjudged_list *list);
/* From a row of a verdict or an item of a list, from which it borrows. */
ll_status ll_unjudged_decode(ll_unjudged *out, const json_t *value);

#endif
