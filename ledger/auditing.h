/* The checks that an audit and a rebuild share. Not for use outside this folder. */
#ifndef LL_LEDGER_AUDITING_H
#define LL_LEDGER_AUDITING_H

#include "ledger/audit.h"
#include "ledger/sql.h"

#define LL_REBUILD_MENDS "; `loadline rebuild` repairs that"

typedef struct {
    ll_ledger *ledger;
    ll_arena *arena;       /* for the report */
    const ll_trust *trust; /* or NULL */
    ll_audit *report;
    bool mending; /* the indexes are written instead of compared */
    int64_t last_record;
    uint64_t entries, topics; /* that have been accounted for */
} ll_auditing;

void ll_audit_fault(ll_auditing *work, const char *format, ...) LL_PRINTF(2, 3);
/* For a query whose rows are faults in words, or "ok". */
ll_status ll_audit_query(ll_auditing *work, const char *query);

/* These fail only where they cannot look. What they find goes in the report. */
ll_status ll_audit_definitions(ll_auditing *work);
ll_status ll_audit_logs(ll_auditing *work);
ll_status ll_audit_seen_heads(ll_auditing *work);
ll_status ll_audit_records(ll_auditing *work);
ll_status ll_audit_carriers(ll_auditing *work);
/* That no log is shorter than its anchor. It believes the entries, so it comes after the rest. */
ll_status ll_audit_anchors(ll_auditing *work);
/* All of them, inside a transaction. If it finds no fault, the file's pages count as audited (ledger/pages.h). */
ll_status ll_audit_all(ll_auditing *work);

#endif
