/* Facts files: transcriptions in YAML or JSON. docs/files.md has the format. */
#ifndef LL_CORE_RECORDS_FACTS_H
#define LL_CORE_RECORDS_FACTS_H

#include "core/session.h"

typedef struct {
    ll_records records; /* those that were there already, too */
    size_t added;
} ll_facts_receipt;

/* Stores all of the file or, if any of it is wrong, none. */
ll_status ll_facts_add(ll_facts_receipt *out, ll_session *session, const char *path);

#endif
