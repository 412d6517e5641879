/* Who may retract what, and storing the retraction. */
#ifndef LL_CORE_RECORDS_RETRACTING_H
#define LL_CORE_RECORDS_RETRACTING_H

#include "core/session.h"

typedef enum {
    LL_RETRACT_RECORD,   /* by the beginning of its id */
    LL_RETRACT_KEY,      /* by its name in the policy, its id or its public key */
    LL_RETRACT_PRODUCER, /* PROGRAM@VERSION */
} ll_retract_scope;

typedef struct {
    ll_record record;
    const char *what; /* in words */
    size_t covered;   /* the records here that it stops from counting */
} ll_retract_receipt;

/* `reason` may be NULL. */
ll_status ll_retract(ll_retract_receipt *out, ll_session *session, ll_retract_scope scope, const char *given,
                     const char *reason);

#endif
