/*
 * Anchors: how long each log was when this user last wrote to a ledger. They are kept outside it, in the XDG state
 * folder, since a ledger that was rolled back cannot tell by itself. They may lag, and never run ahead. Without a state
 * folder there are none, and nothing here fails.
 */
#ifndef LL_LEDGER_ANCHORS_H
#define LL_LEDGER_ANCHORS_H

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const char *writer;
    uint64_t size;
    bool own; /* this user appends to it, at this path and at no other */
} ll_anchor;

typedef LL_LIST(ll_anchor) ll_anchors;

/* Where the anchors of the ledger in `folder` are; NULL if there is no such place. The rest take that, or NULL. */
const char *ll_anchors_locate(ll_arena *arena, const char *folder);
ll_anchors ll_anchors_read(ll_arena *arena, const char *place, bool only_own);
/* False if it could not be kept. */
bool ll_anchor_write(ll_arena *arena, const char *place, ll_anchor anchor);
void ll_anchor_remove(ll_arena *arena, const char *place, ll_anchor anchor);

#endif
