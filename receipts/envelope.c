#include "receipts/envelope.h"

#include "receipts/base64.h"
#include "receipts/fields.h"

#include <string.h>

/* Each costs a pass over the payload for each key that is tried. */
enum {
    MOST_SIGNATURES = 1000
};

ll_span ll_envelope_message(ll_arena *arena, const ll_envelope *envelope)
{
    ll_buffer message = {.arena = arena};
    ll_buffer_printf(&message, "DSSEv1 %zu %s %zu ", strlen(envelope->payload_type), envelope->payload_type,
                     envelope->payload.size);
    ll_buffer_add(&message, envelope->payload.data, envelope->payload.size);
    return ll_buffer_span(&message);
}

ll_status ll_envelope_sign(ll_envelope *envelope, ll_arena *arena, const ll_key *key)
{
    ll_signature signature;
    LL_TRY(ll_public_key_id(&signature.key_id, arena, ll_key_public(key)));
    LL_TRY(ll_key_sign(&signature.bytes, arena, key, ll_envelope_message(arena, envelope)));
    LL_PUSH(arena, envelope->signatures, signature);
    return ll_arena_status(arena);
}

bool ll_envelope_signed_by(const ll_envelope *envelope, ll_arena *arena, const ll_public_key *key)
{
    ll_span message = ll_envelope_message(arena, envelope);
    if (ll_arena_status(arena) != LL_OK)
        return false;
    LL_EACH (signature, envelope->signatures)
        if (ll_public_key_verifies(key, message, signature->bytes))
            return true;
    return false;
}

json_t *ll_envelope_encode(ll_arena *arena, const ll_envelope *envelope)
{
    json_t *signatures = json_array();
    LL_EACH (signature, envelope->signatures)
        signatures = ll_json_push(signatures, json_pack("{ss ss}", "keyid", signature->key_id, "sig",
                                                        ll_base64_encode(arena, signature->bytes)));
    return json_pack("{ss ss so}", "payloadType", envelope->payload_type, "payload",
                     ll_base64_encode(arena, envelope->payload), "signatures", signatures);
}

static ll_span field_bytes(ll_fields fields, ll_arena *arena, const char *key)
{
    ll_span bytes = {"", 0};
    const char *text = ll_field_text(fields, key, LL_REQUIRED);
    if (ll_fields_ok(fields))
        ll_fields_check(fields, key, ll_base64_decode(&bytes, arena, text));
    return bytes;
}

ll_status ll_envelope_decode(ll_envelope *out, ll_arena *arena, const json_t *value)
{
    ll_status status = LL_OK;
    ll_fields fields = ll_fields_of(&status, value);
    *out = (ll_envelope){.payload_type = ll_field_text(fields, "payloadType", LL_REQUIRED)};
    out->payload = field_bytes(fields, arena, "payload");
    const json_t *signatures = ll_field_array(fields, "signatures", LL_REQUIRED);
    if (json_array_size(signatures) > MOST_SIGNATURES)
        return ll_fail(LL_EINVALID, "it has more than the limit of %d signatures", MOST_SIGNATURES);
    for (size_t i = 0; i < json_array_size(signatures); i++) {
        ll_fields entry = ll_fields_of(&status, json_array_get(signatures, i));
        const char *key_id = ll_field_text(entry, "keyid", LL_OPTIONAL);
        ll_signature signature = {key_id ? key_id : "", field_bytes(entry, arena, "sig")};
        LL_PUSH(arena, out->signatures, signature);
    }
    return status == LL_OK ? ll_arena_status(arena) : ll_wrap(status, "not a DSSE envelope");
}
