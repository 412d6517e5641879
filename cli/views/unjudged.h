/* Objects that were not judged, in text and in an explanation. */
#ifndef LL_CLI_VIEWS_UNJUDGED_H
#define LL_CLI_VIEWS_UNJUDGED_H

#include "core/json/verdict.h"

/* As a modeling-required row. */
void ll_unjudged_print(ll_buffer *out, const ll_unjudged *one);
void ll_skipped_print(ll_buffer *out, const ll_unjudged_list *skipped);
/* A row of an explanation: a new value, or NULL. */
json_t *ll_unjudged_trail_json(ll_arena *arena, const ll_unjudged *one);

#endif
