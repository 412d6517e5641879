/*
 * Anchors: how long each log was when this user last wrote to a ledger. They are kept outside it, in the XDG state
 * folder, since a ledger that was rolled back cannot tell by itself. They may lag, and never run ahead. Without a state
 * folder there are none, and nothing here fails.
 */
#ifndef LL_LEDGER_ANCHORS_H
#define LL_LEDGER_ANCHORS_H

#include "receipts/digest.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const char *writer;
    uint64_t size;
    bool own; /* this user appends to it, at this path and at no other */
} ll_anchor;

typedef LL_LIST(ll_anchor) ll_anchors;

enum {
    LL_MOST_NOTED = 4096 /* irreplaceable records in a commit; one with more gets no note */
};

/* One commit to the user's own log. */
typedef struct {
    uint64_t from, to; /* the log's size before it and after it */
    ll_digests irreplaceable;
} ll_anchor_commit;

typedef LL_LIST(ll_anchor_commit) ll_anchor_commits;

/* Where the anchors of the ledger in `folder` are; NULL if there is no such place. The rest take that, or NULL. */
const char *ll_anchors_locate(ll_arena *arena, const char *folder);
ll_anchors ll_anchors_read(ll_arena *arena, const char *place, bool only_own);
/* False if it could not be kept. */
bool ll_anchor_write(ll_arena *arena, const char *place, ll_anchor anchor);
void ll_anchor_remove(ll_arena *arena, const char *place, ll_anchor anchor);
void ll_anchor_commit_note(ll_arena *arena, const char *place, const char *writer, const ll_anchor_commit *commit);
/* Those that took the log beyond `size`, as far as their notes are whole. */
ll_anchor_commits ll_anchor_commits_read(ll_arena *arena, const char *place, const char *writer, uint64_t size);

#endif
