/* Makes a ledger and a git remote hold the same logs. Each log is a branch of its own, so writers never conflict. */
#ifndef LL_LEDGER_SYNC_H
#define LL_LEDGER_SYNC_H

#include "ledger/log.h"

typedef struct {
    const char *remote;
    uint64_t limit_ms; /* for each run of git */
    bool pull_only;
    bool restore;       /* a log that the remote has shortened or damaged is published again as we have it */
    ll_strings skipped; /* logs to leave alone, by the beginnings of their names */
    ll_time head_age;   /* our own head is signed again if it is older, so that others can see that it is current */
} ll_sync_request;

typedef enum {
    LL_LOG_DAMAGED, /* shortened, or not what its head is signed for */
    LL_LOG_FORKED,  /* never restored: the other history is as well signed, and may hold a failure or a retraction */
} ll_log_fault;

typedef struct {
    const char *writer, *why;
    ll_log_fault fault;
    bool held;         /* this ledger has a copy */
    const char *proof; /* the path of a file with the signed heads that show it; or NULL */
} ll_refused_log;

typedef struct {
    const char *remote;      /* without a password */
    uint64_t received, sent; /* records */
    size_t logs, restored;
    ll_strings shortened;            /* logs that a rollback here cost records which the remote did not have */
    LL_LIST(ll_refused_log) refused; /* nothing of these was taken in or published, and all others were */
} ll_sync_report;

/* The report lives as long as the ledger. */
ll_status ll_sync(ll_sync_report *out, ll_ledger *ledger, const ll_sync_request *request);

#endif
