#include "receipts/bundle.h"

#include "base/text.h"
#include "receipts/base64.h"
#include "receipts/canonical.h"
#include "receipts/fields.h"

#include <string.h>

static ll_status write_line(ll_buffer *out, json_t *value)
{
    ll_span line;
    LL_TRY(ll_json_keep(&value, out->arena, value));
    LL_TRY(ll_canonical(&line, out->arena, value));
    ll_buffer_add(out, line.data, line.size);
    ll_buffer_puts(out, "\n");
    return LL_OK;
}

ll_status ll_bundle_encode(ll_span *out, ll_arena *arena, const ll_bundle *bundle)
{
    ll_buffer text = {.arena = arena};
    LL_EACH (record, bundle->records)
        LL_TRY(write_line(&text, ll_envelope_encode(arena, &record->envelope)));
    LL_EACH (carrier, bundle->carriers)
        LL_TRY(write_line(&text, json_pack("{ss ss}", "carrier", carrier->id.hex, "content",
                                           ll_base64_encode(arena, carrier->bytes))));
    LL_EACH (key, bundle->keys)
        LL_TRY(write_line(&text, json_pack("{ss}", "public_key", ll_public_key_line(arena, key))));
    *out = ll_buffer_span(&text);
    return ll_arena_status(arena);
}

static ll_status read_carrier(ll_bundle *bundle, ll_arena *arena, const json_t *value)
{
    ll_status status = LL_OK;
    ll_fields fields = ll_fields_of(&status, value);
    ll_digest claimed = ll_field_digest(fields, "carrier", LL_REQUIRED);
    const char *content = ll_field_text(fields, "content", LL_REQUIRED);
    ll_carrier carrier;
    LL_TRY(status);
    LL_TRY(ll_base64_decode(&carrier.bytes, arena, content));
    LL_TRY(ll_digest_of(&carrier.id, carrier.bytes));
    if (!ll_digest_same(&carrier.id, &claimed))
        return ll_fail(LL_EINVALID, "raw file %.12s does not match its digest", claimed.hex);
    LL_PUSH(arena, bundle->carriers, carrier);
    return LL_OK;
}

ll_status ll_bundle_read_line(ll_bundle *bundle, ll_arena *arena, ll_span line)
{
    json_t *value = NULL;
    ll_envelope envelope;
    ll_record record;
    line = ll_without_mark(line); /* files that were joined keep theirs */
    if (strspn(line.data, " \t\r") >= line.size)
        return LL_OK;
    LL_TRY(ll_json_parse(&value, arena, line));
    if (json_object_get(value, "carrier"))
        return read_carrier(bundle, arena, value);
    if (json_is_string(json_object_get(value, "public_key"))) {
        ll_public_key key;
        LL_TRY(ll_public_key_parse(&key, arena, json_string_value(json_object_get(value, "public_key"))));
        LL_PUSH(arena, bundle->keys, key);
        return LL_OK;
    }
    if (!json_object_get(value, "payload")) {
        bundle->skipped++;
        return LL_OK;
    }
    LL_TRY(ll_envelope_decode(&envelope, arena, value));
    LL_TRY(ll_record_open(&record, arena, &envelope));
    LL_PUSH(arena, bundle->records, record);
    return LL_OK;
}

ll_status ll_bundle_decode(ll_bundle *out, ll_arena *arena, const char *text)
{
    *out = (ll_bundle){0};
    for (size_t number = 1; *text; number++) {
        size_t length = strcspn(text, "\n");
        LL_TRY_IN(ll_bundle_read_line(out, arena, (ll_span){text, length}), "line %zu", number);
        text += length + (text[length] == '\n');
    }
    return ll_arena_status(arena);
}
