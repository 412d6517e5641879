#include "cli/trail/exhibit.h"

#include "base/text.h"
#include "cli/views/record.h"
#include "ledger/carriers.h"

#include <stdlib.h>

static ll_status note_raw(ll_exhibit *exhibit, ll_session *session, const char *text, const char *what)
{
    ll_raw raw = {.what = what};
    bool kept = false;
    if (!ll_is_hex(text, LL_DIGEST_LENGTH, LL_DIGEST_LENGTH))
        return LL_OK;
    LL_TRY(ll_digest_parse(&raw.id, text));
    LL_TRY(ll_carrier_is_kept(&kept, session->ledger, &raw.id));
    if (kept)
        LL_PUSH(session->arena, exhibit->raws, raw);
    return LL_OK;
}

/* Any digest in a record that the ledger has bytes for is a carrier, so a new kind of record needs nothing here. */
static ll_status find_raws(ll_exhibit *exhibit, ll_session *session)
{
    typedef struct {
        json_t *value;
        const char *what;
    } field;
    LL_LIST(field) fields = {0};
    LL_PUSH(session->arena, fields, (field){json_object_get(exhibit->record.statement, "predicate"), ""});
    for (size_t at = 0; at < fields.count; at++) {
        field next = fields.items[at];
        const char *key = NULL, *name = json_string_value(json_object_get(next.value, "name"));
        json_t *member = NULL;
        if (json_is_string(next.value))
            LL_TRY(note_raw(exhibit, session, json_string_value(next.value), next.what));
        for (size_t i = 0; i < json_array_size(next.value); i++)
            LL_PUSH(session->arena, fields, (field){json_array_get(next.value, i), next.what});
        json_object_foreach (next.value, key, member)
            LL_PUSH(session->arena, fields,
                    (field){member, name ? ll_format(session->arena, "%s of %s", key, name) : key});
    }
    return ll_arena_status(session->arena);
}

ll_status ll_exhibit_load(ll_exhibit *out, ll_session *session, const ll_digest *id)
{
    ll_arena *arena = session->arena;
    const ll_record *record = &out->record;
    bool counts = false;
    *out = (ll_exhibit){0};
    LL_TRY(ll_ledger_get(&out->record, arena, session->ledger, id));
    LL_TRY(ll_trust_counts(&counts, NULL, arena, session->ledger, &session->trust, record));
    out->trust = counts ? LL_TRUSTED : ll_trust_judge(&session->trust, arena, record);
    out->strength = counts ? ll_kind_about(record->kind)->strength : LL_STRENGTH_NONE;
    out->signer = ll_trust_signer(&session->trust, arena, &record->envelope, ll_role_for(record->kind));
    LL_EACH (key, session->trust)
        if (!out->signer && ll_envelope_signed_by(&record->envelope, arena, &key->key))
            out->signer = key;
    return find_raws(out, session);
}

static int against_id(const void *id, const void *exhibit)
{
    return ll_digest_compare(id, &((const ll_exhibit *)exhibit)->record.id);
}

const ll_exhibit *ll_exhibits_find(const ll_exhibits *exhibits, const ll_digest *id)
{
    return exhibits->count ? bsearch(id, exhibits->items, exhibits->count, sizeof *exhibits->items, against_id) : NULL;
}

static int by_time(const void *a, const void *b)
{
    return ll_record_compare_times(&((const ll_exhibit *)a)->record, &((const ll_exhibit *)b)->record);
}

ll_exhibits ll_exhibits_by_time(ll_arena *arena, const ll_exhibits *exhibits)
{
    ll_exhibits sorted = {0};
    LL_EACH (exhibit, *exhibits)
        LL_PUSH(arena, sorted, *exhibit);
    LL_SORT(sorted, by_time);
    return sorted;
}

const char *ll_exhibit_signer(const ll_exhibit *exhibit)
{
    return exhibit->signer ? exhibit->signer->name : "no trusted key";
}

static const char *passed_on(ll_arena *arena, const char *flag, const char *value)
{
    return value ? ll_format(arena, " --%s %s", flag, ll_shell_word(arena, value)) : "";
}

const char *ll_show_record_command(ll_arena *arena, const ll_session_options *named, const ll_digest *id)
{
    return ll_format(arena, "loadline show %.12s%s%s", id->hex, passed_on(arena, "ledger", named->ledger),
                     passed_on(arena, "policy", named->policy));
}

const char *ll_show_carrier_command(ll_arena *arena, const ll_session_options *named, const ll_digest *id)
{
    return ll_format(arena, "loadline show --carrier %s%s", id->hex, passed_on(arena, "ledger", named->ledger));
}

json_t *ll_exhibit_json(ll_arena *arena, const ll_session_options *named, const ll_exhibit *exhibit)
{
    const ll_record *record = &exhibit->record;
    const ll_trusted_key *signer = exhibit->signer;
    json_t *raws = json_array();
    LL_EACH (raw, exhibit->raws)
        raws =
            ll_json_push(raws, json_pack("{so ss so}", "what", ll_json_text(raw->what), "sha256", raw->id.hex,
                                         "show_with", ll_json_text(ll_show_carrier_command(arena, named, &raw->id))));
    return json_pack("{ss ss so ss? so? so? ss? so? so so}", "id", record->id.hex, "kind",
                     ll_kind_about(record->kind)->name, "about", ll_json_text(record->subject_name), "strength",
                     ll_strength_name(exhibit->strength), "producer", ll_json_text(record->producer),
                     "producer_version", ll_json_text(record->producer_version), "observed_at",
                     record->observed_at ? ll_time_text(arena, record->observed_at) : NULL, "signer",
                     signer ? json_pack("{so ss}", "name", ll_json_text(signer->name), "key_id", signer->id) : NULL,
                     "show_with", ll_json_text(ll_show_record_command(arena, named, &record->id)), "carriers", raws);
}
