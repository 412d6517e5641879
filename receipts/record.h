/* A record: an in-toto Statement in a DSSE envelope. Its id is the SHA-256 of its canonical payload. */
#ifndef LL_RECEIPTS_RECORD_H
#define LL_RECEIPTS_RECORD_H

#include "base/clock.h"
#include "receipts/envelope.h"
#include "receipts/kind.h"

enum {
    LL_LARGEST_RECORD = 64 << 20, /* its payload */
    LL_LARGEST_CARRIER = 512 << 20
};

/* Everything in it belongs to the arena that it was made in. */
typedef struct {
    ll_digest id;
    ll_kind kind;
    ll_envelope envelope;
    json_t *statement;
    const json_t *predicate; /* the kind's own fields, beside "producer" and "observed_at" */
    const char *type;
    const char *subject_name; /* these two are the first subject's */
    ll_digest subject;
    const char *producer;         /* NULL for an unknown kind, as observed_at is 0 */
    const char *producer_version; /* or NULL */
    ll_time observed_at;
} ll_record;

typedef LL_LIST(ll_record) ll_records;

typedef struct {
    ll_kind kind;
    const char *subject_name;
    ll_digest subject;
    json_t *fields; /* a new object, which ll_record_make releases; NULL is taken as a failure to build it */
} ll_draft;

/* The program that signs. Each defines its own, and can make only the kinds that are its own. */
typedef struct {
    const char *name;
    const ll_key *key;
} ll_producer;

ll_status ll_record_make(ll_record *out, ll_arena *arena, const ll_producer *producer, ll_draft draft,
                         ll_time observed_at);
/* Parses the payload. It does not verify a signature: trust is the ledger's to decide. */
ll_status ll_record_open(ll_record *out, ll_arena *arena, const ll_envelope *envelope);
/* A digest of what the record says, whenever and by whichever version it was observed. */
ll_status ll_record_gist(ll_digest *out, ll_arena *arena, const ll_record *record);
/* For LL_SORT over records: the oldest first, whatever the order of arrival. */
int ll_record_compare_times(const void *a, const void *b);

#endif
