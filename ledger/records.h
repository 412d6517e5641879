/* Storing and finding records. Nothing here decides trust. */
#ifndef LL_LEDGER_RECORDS_H
#define LL_LEDGER_RECORDS_H

#include "ledger/log.h"
#include "receipts/record.h"

/* What is NULL matches everything. */
typedef struct {
    const char *type; /* a predicateType */
    const ll_digest *subject;
    const char *name_prefix; /* of the subject's name; needs a type */
    const ll_digest *gist;
    const char *topic; /* receipts/topics.h */
    int64_t after;     /* from ll_ledger_mark; needs one of the others */
} ll_query;

/* Inside a transaction. A known id gains the new signatures; *added says whether the id was new. */
ll_status ll_ledger_put(bool *added, ll_arena *arena, ll_ledger *ledger, const ll_record *record);
/* The same with the topics worked out already, and into another's log if `log` is given. */
ll_status ll_ledger_file(bool *added, ll_arena *arena, ll_ledger *ledger, ll_log *log, const ll_record *record,
                         const ll_strings *topics);
/* As it is stored, unchecked. Its payload or its type is NULL where that is missing. */
ll_status ll_ledger_envelope(ll_envelope *out, ll_arena *arena, ll_ledger *ledger, const ll_digest *id);
/* Hashes the payload again, so a record that was altered in the file is an error. LL_ENOTFOUND if there is none. */
ll_status ll_ledger_get(ll_record *out, ll_arena *arena, ll_ledger *ledger, const ll_digest *id);
/* In the order in which they were stored. */
ll_status ll_ledger_select(ll_records *out, ll_arena *arena, ll_ledger *ledger, ll_query query);
/* The ids that it would read, for taking them one at a time. With an empty query no index has a say. */
ll_status ll_ledger_candidates(ll_digests *out, ll_arena *arena, ll_ledger *ledger, ll_query query);
/* The first `most` ids under a topic that sort after an id, or after an unset one. */
ll_status ll_ledger_ids(ll_digests *out, ll_arena *arena, ll_ledger *ledger, const char *topic, const ll_digest *after,
                        size_t most);
/* The first `most` different topics that begin so. */
ll_status ll_ledger_topics(ll_strings *out, ll_arena *arena, ll_ledger *ledger, const char *prefix, size_t most);
/* A mark that tells the records which are stored from here on from the earlier ones. */
ll_status ll_ledger_mark(int64_t *out, ll_ledger *ledger);
/* The topics that begin so and have several records, of which at least one was stored after the mark. */
ll_status ll_ledger_shared_topics(ll_strings *out, ll_arena *arena, ll_ledger *ledger, const char *prefix,
                                  int64_t mark);
/* The one record whose id begins so. */
ll_status ll_ledger_complete_id(ll_digest *out, ll_arena *arena, ll_ledger *ledger, const char *prefix);

/* A part of a ledger, for asking what it would have said. All zeros is the whole. Lists are sorted, and borrowed. */
typedef struct {
    const ll_digests *only, *hidden;
    const ll_heads *heads;   /* nothing that came after these, or is in no log of theirs */
    ll_time observed_before; /* but for censuses and manifests, which say what the question is about */
} ll_view;

/* What is out of view is not found. */
void ll_ledger_view(ll_ledger *ledger, ll_view view);
/* From now on the id of each record that is read or stored is pushed on `ids`, perhaps many times. NULL ends that. */
void ll_ledger_trace(ll_ledger *ledger, ll_arena *arena, ll_digests *ids);

#endif
