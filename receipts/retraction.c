#include "receipts/retraction.h"

ll_draft ll_retraction_of_record(ll_arena *arena, const ll_digest *id, const char *reason)
{
    return (ll_draft){LL_KIND_RETRACTION, ll_format(arena, "record %.12s", id->hex), *id,
                      json_pack("{so*}", "reason", ll_json_text(reason))};
}

ll_status ll_retraction_of_key(ll_draft *out, ll_arena *arena, const ll_public_key *key, const char *reason)
{
    const char *line = ll_public_key_line(arena, key);
    *out = (ll_draft){.kind = LL_KIND_RETRACTION, .subject_name = ll_format(arena, "key %s", line)};
    LL_TRY(ll_public_key_digest(&out->subject, key));
    out->fields = json_pack("{ss so*}", "key", line, "reason", ll_json_text(reason));
    return LL_OK;
}

ll_status ll_producer_digest(ll_digest *out, ll_arena *arena, const char *name, const char *version)
{
    return ll_digest_of(out, ll_span_of(ll_format(arena, "%s@%s", name, version)));
}

ll_status ll_retraction_of_producer(ll_draft *out, ll_arena *arena, const char *name, const char *version,
                                    const char *reason)
{
    *out = (ll_draft){.kind = LL_KIND_RETRACTION, .subject_name = ll_format(arena, "producer %s@%s", name, version)};
    LL_TRY(ll_producer_digest(&out->subject, arena, name, version));
    out->fields = json_pack("{s{ss so} so*}", "made_by", "name", name, "version", ll_json_text(version), "reason",
                            ll_json_text(reason));
    return LL_OK;
}
