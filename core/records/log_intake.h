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

typedef struct {
    const char *name; /* its path, or "standard input" */
    ll_span text;     /* cleaned, and without secrets */
    ll_engine_runs runs;
} ll_log_file;

/* "-" is standard input. */
ll_status ll_log_file_read(ll_log_file *out, ll_arena *arena, const char *path);
/* Fails, saying what an engine's log needs, if it has no run. */
ll_status ll_log_file_require_runs(const ll_log_file *file);
/* `said` has the model, topology and runtime that the user gave, or NULLs. */
ll_status ll_run_reports_add(ll_logged_starts *out, ll_session *session, const ll_log_file *file, ll_run_report said);

#endif
