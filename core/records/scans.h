/* The trusted scans and pins of a ledger, and how a user names one of them. */
#ifndef LL_CORE_RECORDS_SCANS_H
#define LL_CORE_RECORDS_SCANS_H

#include "core/session.h"

/* Fills in the evidence's scans and pins. */
ll_status ll_scans_load(ll_evidence *out, ll_session *session);
/* Whether the text is 8 or more digits of the scan's own id. */
bool ll_scan_has_id(const ll_scan *scan, const char *text);
/* The latest scan of the file that a name, a file's digest or a scan's id means. A name means its latest build. */
ll_status ll_scans_find(const ll_scan **out, ll_arena *arena, const ll_evidence *evidence, const char *text);

#endif
