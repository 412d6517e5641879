/* Names that have moved to another runtime, and left their evidence behind. */
#ifndef LL_CORE_RECORDS_SUPERSEDED_H
#define LL_CORE_RECORDS_SUPERSEDED_H

#include "core/session.h"

typedef struct {
    const ll_binding *was, *now;
    ll_digests left; /* the readings and launches of what it meant */
    size_t gathered; /* how many there are of what it means now */
} ll_superseded;

typedef LL_LIST(ll_superseded) ll_superseded_list;

/* Sorted by name, then by when it began to mean the old runtime. */
ll_status ll_superseded_find(ll_superseded_list *out, ll_session *session, ll_time at);
/* A new value, or NULL. */
json_t *ll_superseded_json(ll_arena *arena, const ll_superseded_list *list);

#endif
