/*
 * Topics: what a record can be looked up by, so that a question reads only the records that bear on it. They follow
 * from the payload alone, trusted or not, and finding too much is harmless.
 */
#ifndef LL_RECEIPTS_TOPICS_H
#define LL_RECEIPTS_TOPICS_H

#include "receipts/record.h"

enum {
    /* Raise it whenever ll_topics_of changes: ledgers then make their index again. */
    LL_TOPICS_VERSION = 3
};

typedef enum {
    LL_BY_SUBJECT = 's',  /* digest, then kind */
    LL_BY_KIND = 'k',     /* kind */
    LL_BY_NAME = 'n',     /* kind, then the name that it is about */
    LL_BY_GIST = 'g',     /* digest */
    LL_BY_RUNTIME = 'r',  /* any of its digests; not whole launches, of which one runtime may have thousands */
    LL_BY_LAUNCHED = 'l', /* a launch's or a rehearsal's runtime: any of its digests, then that of its files */
    LL_BY_RELEASE = 'v',  /* a measured runtime's version, then its digest */
    LL_BY_LAYOUT = 'c',   /* of a launch, a rehearsal or a seal */
    LL_BY_MODEL = 'm',    /* a launch's name for it */
    LL_BY_RUN = 'w',      /* a worker's */
    LL_BY_DEVICE = 'd',   /* as a reported capacity spells it */
    LL_BY_PRODUCTS = 'p', /* kernel probes that name no runtime */
    LL_BY_RECENCY = 't',  /* of a launch that served or a run report: the latest sorts first */
} ll_topic_key;

/* Each part is cut to a length that keeps the index small, so a topic may be shared. `second` may be NULL. */
const char *ll_topic(ll_arena *arena, ll_topic_key key, const char *first, const char *second);
/* What every topic with these parts begins with, the last of them perhaps unfinished. */
const char *ll_topic_prefix(ll_arena *arena, ll_topic_key key, const char *first, const char *second);
const char *ll_topic_first(ll_arena *arena, const char *topic);
/* Without repeats. */
ll_status ll_topics_of(ll_strings *out, ll_arena *arena, const ll_record *record);

#endif
