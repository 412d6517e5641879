/* The retraction record: one record no longer counts, or none that a key signed, or none that a version made. */
#ifndef LL_RECEIPTS_RETRACTION_H
#define LL_RECEIPTS_RETRACTION_H

#include "receipts/record.h"

/* `reason` may be NULL in all three. Each is found by its subject: the id, the key's digest, or ll_producer_digest. */
ll_draft ll_retraction_of_record(ll_arena *arena, const ll_digest *id, const char *reason);
ll_status ll_retraction_of_key(ll_draft *out, ll_arena *arena, const ll_public_key *key, const char *reason);
ll_status ll_retraction_of_producer(ll_draft *out, ll_arena *arena, const char *name, const char *version,
                                    const char *reason);
ll_status ll_producer_digest(ll_digest *out, ll_arena *arena, const char *name, const char *version);

#endif
