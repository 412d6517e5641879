/*
 * Whether the answers that a request got came from an audited state of the file. Every transaction, and every statement
 * outside one, lies between ll_reading_enter and ll_reading_leave. Not for use outside this folder.
 */
#ifndef LL_LEDGER_READING_H
#define LL_LEDGER_READING_H

#include "ledger/ledger.h"

/* One request's. */
typedef struct {
    enum {
        LL_READS_TRUE,      /* every answer came from audited pages */
        LL_READS_UNAUDITED, /* some did not, and an audit of the same pages would vouch for them */
        LL_READS_LOST,      /* and those pages have changed since, so nothing can */
    } reads;
    bool verified; /* ll_ledger_verify_reads has succeeded, so each later answer is verified before it is given */
    bool anchors_compared; /* the logs, as they are now, were compared with the anchors */
    bool audit_deferred;   /* to ll_ledger_verify_reads, as it is once an audit has failed */
    bool inside;           /* between ll_reading_enter and ll_reading_leave */
    bool may_keep_lock;    /* see ll_ledger_keep_lock */
    unsigned audits;       /* that found no fault */
} ll_reading_state;

typedef enum {
    LL_TO_READ,
    LL_TO_WRITE,
    LL_TO_AUDIT, /* to read, for a caller that audits the ledger itself */
} ll_access;

/* Begins a transaction and takes its lock. It may audit the ledger, but a fault fails only ll_ledger_verify_reads. */
ll_status ll_reading_enter(ll_ledger *ledger, ll_access access);
/* Commits if `status` is LL_OK, unless it keeps a read lock, and otherwise rolls back and returns it. */
ll_status ll_reading_leave(ll_ledger *ledger, ll_status status);

#endif
