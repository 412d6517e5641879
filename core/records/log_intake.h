/* What `add log` does: an engine's log, with what its owner says of it, into run reports. */
#ifndef LL_CORE_RECORDS_LOG_INTAKE_H
#define LL_CORE_RECORDS_LOG_INTAKE_H

#include "core/session.h"
#include "receipts/run_report.h"

/* The last of the starts that read alike. */
typedef struct {
    ll_run_report report;
    ll_digest gist;  /* of all that it says but its place in the log */
    uint64_t starts; /* that read alike */
    ll_digest id;
    bool added;
} ll_logged_start;

typedef LL_LIST(ll_logged_start) ll_logged_starts;

/* `said` has the model, topology and runtime that the user gave, or NULLs. "-" is standard input. */
ll_status ll_run_reports_add(ll_logged_starts *out, ll_session *session, const char *path, ll_run_report said);

#endif
