/* Records in brief, for lists. */
#ifndef LL_CLI_VIEWS_RECORD_H
#define LL_CLI_VIEWS_RECORD_H

#include "core/session.h"

/* Its strength, or why it has none: "retracted", "untrusted" or "not folded". */
const char *ll_record_weight(const ll_session *session, const ll_record *record);
/* New values, or NULL. */
json_t *ll_record_json(const ll_session *session, const ll_record *record);
json_t *ll_records_json(const ll_session *session, const ll_records *records);
/* A table is its header, then a line for each record. */
void ll_records_print_header(ll_buffer *out);
void ll_record_print(ll_buffer *out, const ll_session *session, const ll_record *record);
void ll_records_print(ll_buffer *out, const ll_session *session, const ll_records *records);

#endif
