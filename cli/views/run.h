/* A run report, as text and as JSON. */
#ifndef LL_CLI_VIEWS_RUN_H
#define LL_CLI_VIEWS_RUN_H

#include "core/session.h"
#include "receipts/run_report.h"

/* "ready", "failed: its address could not be bound" */
const char *ll_run_summary(ll_arena *arena, const ll_engine_run *run);
void ll_run_report_print(ll_buffer *out, const ll_run_report *report);
/* A new object, or NULL. */
json_t *ll_run_report_json(ll_arena *arena, const ll_run_report *report);

/* For `show`: the record's run, and whether its kept log still reads so. */
ll_status ll_run_record_print(ll_buffer *out, ll_session *session, const ll_record *record);
ll_status ll_run_record_json(json_t **out, ll_session *session, const ll_record *record);

#endif
