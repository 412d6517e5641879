/* A log's signed head: a C2SP checkpoint, which also carries its time and its signer's key. */
#ifndef LL_RECEIPTS_HEAD_H
#define LL_RECEIPTS_HEAD_H

#include "base/clock.h"
#include "receipts/key.h"
#include "receipts/merkle.h"

enum {
    LL_WRITER_LENGTH = 32
};

typedef struct {
    /* The log's name, in hex. Its first half comes from the key, so that no other key can take the name over. */
    char writer[LL_WRITER_LENGTH + 1];
    ll_public_key key;
    ll_tree tree;
    ll_time signed_at;
    const char *note; /* the whole signed text */
} ll_head;

typedef LL_LIST(ll_head) ll_heads;

/* Whether a log of this name is that key's to sign. */
bool ll_writer_belongs_to(const char *writer, const ll_public_key *key);
/* The head of a new, empty log, not yet signed. No other log of this key may have had the same `unique`. */
ll_status ll_head_begin(ll_head *out, const ll_public_key *key, ll_span unique);
/* Writes the note from the other fields. */
ll_status ll_head_sign(ll_head *head, ll_arena *arena, const ll_key *key);
/* Verifies the note with the key inside it, which shows that it is whole and says nothing of trust. */
ll_status ll_head_open(ll_head *out, ll_arena *arena, const char *note);

#endif
