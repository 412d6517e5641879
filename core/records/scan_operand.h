/* What a user means by a FILE in `resources`, `pin` and `diff`. */
#ifndef LL_CORE_RECORDS_SCAN_OPERAND_H
#define LL_CORE_RECORDS_SCAN_OPERAND_H

#include "core/records/scans.h"

/* A word with a slash that is no scan's name, and is a file here. */
bool ll_scan_operand_is_path(const ll_evidence *evidence, const char *text);
/* As ll_scans_find. A path means the bytes that are there now, so a build that was never scanned is an error. */
ll_status ll_scan_operand(const ll_scan **out, ll_arena *arena, const ll_evidence *evidence, const char *text);

#endif
