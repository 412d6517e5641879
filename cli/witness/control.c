/* Reads a control, and finds the records that it drops. */
#include "cli/witness/control.h"

#include "base/text.h"
#include "deploy/yaml.h"
#include "receipts/capability.h"

#include <fnmatch.h>

enum {
    SHORTEST_ID = 8,
    SHORTEST_COMMIT = 7
};

static ll_status read_kind(ll_kind *out, const char *name)
{
    const char *names[LL_KIND_COUNT];
    size_t index = 0;
    for (size_t kind = 1; kind < LL_KIND_COUNT; kind++)
        names[kind - 1] = ll_kind_about((ll_kind)kind)->name;
    LL_TRY(ll_name_index(&index, names, LL_KIND_COUNT - 1, name, "kind of record"));
    *out = (ll_kind)(index + 1);
    return LL_OK;
}

/* A kind, an id, or a mapping of a kind and a subject. */
static ll_status read_drop(ll_control *out, ll_arena *arena, const json_t *value)
{
    ll_status status = LL_OK;
    const char *text = NULL;
    if (json_is_object(value)) {
        ll_fields fields = ll_fields_of(&status, value);
        ll_fields_allow(fields, "kind subject");
        text = ll_field_text(fields, "kind", LL_REQUIRED);
        out->drop.subject = ll_field_text(fields, "subject", LL_OPTIONAL);
        return status == LL_OK ? read_kind(&out->drop.kind, text) : status;
    }
    LL_TRY(ll_yaml_text(&text, arena, value));
    out->drop.id = ll_is_hex(text, SHORTEST_ID, LL_DIGEST_LENGTH) ? text : NULL;
    return out->drop.id ? LL_OK : read_kind(&out->drop.kind, text);
}

static void read_bytes(ll_control *out, ll_arena *arena, ll_fields fields, bool adding)
{
    static const char *const names[] = {"artifact", "payload", "capacity"};
    ll_fields_allow(fields, "artifact payload capacity");
    for (unsigned of = 0; of < LL_COUNT(names); of++) {
        const json_t *value = json_object_get(fields.object, names[of]);
        const char *text = "";
        uint64_t fewer = 0;
        if (adding && value && ll_yaml_text(&text, arena, value) == LL_OK && *text == '-' &&
            ll_parse_count(&fewer, text + 1) == LL_OK)
            LL_PUSH(arena, out->bytes, (ll_byte_change){of, LL_BYTES_FEWER, fewer});
        else if (value)
            LL_PUSH(arena, out->bytes,
                    (ll_byte_change){of, adding ? LL_BYTES_MORE : LL_BYTES_SET,
                                     ll_field_count(fields, names[of], LL_REQUIRED).value});
    }
}

static ll_status read_readings(ll_control *out, ll_arena *arena, json_t *mapping)
{
    const char *question = NULL;
    json_t *value = NULL;
    json_object_foreach (mapping, question, value) {
        bool yes = json_is_true(value) || ll_equal(json_string_value(value), "yes");
        size_t asked = 0;
        LL_TRY(ll_name_index(&asked, ll_question_names, LL_QUESTION_COUNT, question, "question"));
        if (!yes && !json_is_false(value) && !ll_equal(json_string_value(value), "no"))
            return ll_fail(LL_EINVALID, "%s must be yes or no", question);
        LL_PUSH(arena, out->readings, (ll_reading_change){(ll_question)asked, yes ? LL_YES : LL_NO});
    }
    return LL_OK;
}

/* Notes which mutations there are, and names the control after them unless it has a name. */
static ll_status survey(ll_control *out, ll_arena *arena, json_t *entry)
{
    ll_strings mutations = {0};
    json_t *request = NULL, *value = NULL;
    const char *key = NULL, *text = NULL;
    LL_TRY(ll_json_keep(&request, arena, json_object()));
    json_object_foreach (entry, key, value) {
        if (ll_matches_any(arena, key, "name then"))
            continue;
        if (json_is_null(value) || ll_equal(json_string_value(value), "") ||
            (json_is_object(value) && !json_object_size(value)))
            return ll_fail(LL_EINVALID, "'%s' is empty", key);
        if (ll_matches_any(arena, key, LL_CONTROL_REQUEST_KEYS) && json_object_set(request, key, value) != 0)
            return ll_fail_memory();
        out->of_row |= ll_matches_any(arena, key, LL_CONTROL_ROW_KEYS);
        LL_TRY(ll_yaml_text(&text, arena, value));
        /* Options and variables may hold secrets. */
        LL_PUSH(arena, mutations,
                ll_matches_any(arena, key, "options args env") ? ll_format(arena, "other %s", key)
                                                               : ll_format(arena, "%s %s", key, text));
    }
    if (!mutations.count)
        return ll_fail(LL_EINVALID, "it changes nothing; give some of: drop changed at " LL_CONTROL_ROW_KEYS);
    out->name = out->name ? out->name : ll_join(arena, &mutations, ", ");
    out->request = json_object_size(request) ? request : NULL;
    return ll_request_read(&(ll_request){0}, arena, request, LL_CONTROL_REQUEST_KEYS);
}

ll_status ll_control_read(ll_control *out, ll_arena *arena, const json_t *entry)
{
    static const char *const digests[] = {"another", "other-kind"};
    ll_status status = LL_OK;
    ll_fields fields = ll_fields_of(&status, entry);
    *out = (ll_control){.name = ll_field_text(fields, "name", LL_OPTIONAL),
                        .capability = ll_field_capability(fields, "capability", LL_OPTIONAL),
                        .vendor = ll_field_text(fields, "vendor", LL_OPTIONAL),
                        .changed = ll_field_text(fields, "changed", LL_OPTIONAL),
                        .at = ll_field_time(fields, "at", LL_OPTIONAL)};
    if (json_object_get(entry, "digest"))
        out->digest = ll_field_choice(fields, "digest", LL_REQUIRED, digests, LL_COUNT(digests)) ? LL_DIGEST_OTHER_KIND
                                                                                                 : LL_DIGEST_ANOTHER;
    read_bytes(out, arena, ll_field_object(fields, "set_bytes", LL_OPTIONAL), false);
    read_bytes(out, arena, ll_field_object(fields, "add_bytes", LL_OPTIONAL), true);
    json_t *readings = (json_t *)ll_field_object(fields, "readings", LL_OPTIONAL).object;
    LL_TRY(status);
    LL_TRY(survey(out, arena, (json_t *)entry));
    LL_TRY_IN(read_readings(out, arena, readings), "readings");
    if (json_object_get(entry, "drop"))
        LL_TRY_IN(read_drop(out, arena, json_object_get(entry, "drop")), "drop");
    if (json_object_get(entry, "revision"))
        LL_TRY(ll_yaml_text(&out->revision, arena, json_object_get(entry, "revision")));
    if (out->revision && !ll_equal(out->revision, "another") &&
        !ll_is_hex(out->revision, SHORTEST_COMMIT, LL_DIGEST_LENGTH))
        return ll_fail(LL_EINVALID, "'revision' is a commit or `another`, since a control asks the Hub nothing");
    return LL_OK;
}

ll_status ll_control_hidden(ll_digests *out, ll_session *session, const ll_control *control)
{
    const ll_kind_info *kind = ll_kind_about(control->drop.kind);
    const char *subject = control->drop.subject;
    ll_records records;
    ll_digest id;
    *out = (ll_digests){0};
    if (control->drop.id) {
        LL_TRY(ll_ledger_complete_id(&id, session->arena, session->ledger, control->drop.id));
        LL_PUSH(session->arena, *out, id);
    }
    if (!control->drop.kind)
        return LL_OK;
    LL_TRY(ll_ledger_select(&records, session->arena, session->ledger, (ll_query){.type = kind->type}));
    LL_EACH (record, records)
        if (!subject || ll_equal(subject, record->subject_name) || fnmatch(subject, record->subject_name, 0) == 0)
            LL_PUSH(session->arena, *out, record->id);
    ll_digests_sort(out);
    return out->count ? LL_OK
                      : ll_fail(LL_ENOTFOUND, "the ledger has no %s record%s%s to drop", kind->name,
                                subject ? " about " : "", subject ? subject : "");
}
