/* DSSE envelopes around in-toto statements. */
#ifndef LL_RECEIPTS_ENVELOPE_H
#define LL_RECEIPTS_ENVELOPE_H

#include "receipts/json.h"
#include "receipts/key.h"

#define LL_PAYLOAD_TYPE "application/vnd.in-toto+json"

typedef struct {
    const char *key_id; /* a hint; may be empty */
    ll_span bytes;
} ll_signature;

typedef struct {
    const char *payload_type;
    ll_span payload;
    LL_LIST(ll_signature) signatures;
} ll_envelope;

/* The bytes that are signed: DSSE's pre-authentication encoding. */
ll_span ll_envelope_message(ll_arena *arena, const ll_envelope *envelope);
ll_status ll_envelope_sign(ll_envelope *envelope, ll_arena *arena, const ll_key *key);
bool ll_envelope_signed_by(const ll_envelope *envelope, ll_arena *arena, const ll_public_key *key);

/* A new value, or NULL. */
json_t *ll_envelope_encode(ll_arena *arena, const ll_envelope *envelope);
/* Verifies nothing. */
ll_status ll_envelope_decode(ll_envelope *out, ll_arena *arena, const json_t *value);

#endif
