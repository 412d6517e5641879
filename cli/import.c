#include "cli/import.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/record_view.h"
#include "cli/shelf.h"
#include "ledger/carriers.h"
#include "receipts/bundle.h"
#include "receipts/canonical.h"
#include "receipts/manifest.h"

#include <string.h>

enum {
    LARGEST_BUNDLE = 1 << 30
};

/* The bundle's own keys are only hints: one that verifies tells the user what they would be trusting. */
static const ll_public_key *claimed_signer(ll_arena *arena, const ll_bundle *bundle, const ll_record *record)
{
    LL_EACH (key, bundle->keys)
        if (ll_envelope_signed_by(&record->envelope, arena, key))
            return key;
    return NULL;
}

static const char *known_signer(const ll_session *session, const ll_record *record)
{
    LL_EACH (trusted, session->trust)
        if (ll_envelope_signed_by(&record->envelope, session->arena, &trusted->key))
            return trusted->name;
    return "";
}

static ll_status admit(const ll_session *session, const ll_bundle *bundle, const ll_record *record)
{
    ll_arena *arena = session->arena;
    const ll_kind_info *kind = ll_kind_about(record->kind);
    const char *role = ll_role_names[ll_role_for(record->kind)];
    ll_judgement judgement = ll_trust_judge(&session->trust, arena, record);
    if (judgement == LL_TRUSTED)
        return LL_OK;
    if (judgement == LL_WRONG_PRODUCER)
        return ll_fail(LL_ERROR, "only %s may make a %s record, and this one is by %s", kind->producer, kind->name,
                       record->producer);
    if (judgement == LL_WRONG_ROLE)
        return ll_fail(LL_ERROR,
                       "a %s record counts only from a key with the %s role, which its signer '%s' does not have",
                       kind->name, role, known_signer(session, record));
    const ll_public_key *key = claimed_signer(arena, bundle, record);
    if (!key)
        return ll_fail(LL_ERROR,
                       "no trusted key signed it, nor any key that the bundle names: it is unsigned, was changed after "
                       "signing, or its signer's public key is missing from " LL_POLICY_NAME);
    const char *where = session->policy.path
                            ? ll_format(arena, "add this line under `keys:` in %s", session->policy.path)
                            : "make a " LL_POLICY_NAME
                              ", since there is none in this folder or above it, with `keys:` and then this line";
    return ll_fail(LL_ERROR,
                   "its signer is not trusted (it signed a %s record of '%.60s'). Whoever holds a %s key can lie, so "
                   "confirm that this one is yours. Then "
                   "%s, and import again:\n  - {name: %s, roles: [%s], public_key: %s}",
                   kind->name, record->subject_name, role, where, ll_equal(role, "probe") ? "gpu-host" : "colleague",
                   role, ll_public_key_line(arena, key));
}

/* A record is for ever, so one that could not be read back is refused now. */
static ll_status try_out(ll_arena *arena, const ll_record *record)
{
    ll_span canonical;
    if (record->kind == LL_KIND_UNKNOWN)
        return LL_OK;
    LL_TRY(ll_canonical(&canonical, arena, record->statement));
    if (canonical.size != record->envelope.payload.size ||
        memcmp(canonical.data, record->envelope.payload.data, canonical.size) != 0)
        return ll_fail(LL_EINVALID, "its payload is not canonical JSON, so one fact could have two ids");
    if (record->kind == LL_KIND_MANIFEST)
        return ll_manifest_decode(&(ll_manifest){0}, arena, record->predicate);
    return ll_evidence_add(&(ll_evidence){0}, arena, record);
}

static ll_status store(size_t *added, ll_session *session, const ll_bundle *bundle)
{
    LL_EACH (record, bundle->records) {
        bool fresh = false;
        LL_TRY(ll_ledger_put(&fresh, session->arena, session->ledger, record));
        *added += fresh;
    }
    LL_TRY(ll_carriers_put(session->arena, session->ledger, &bundle->carriers));
    /* A census speaks for every copy with its layout, so it must follow from its headers, whoever signed it. */
    LL_EACH (record, bundle->records) {
        ll_checkpoint checkpoint = {0};
        if (record->kind != LL_KIND_CENSUS)
            continue;
        LL_TRY_IN(ll_shelf_load_census(&checkpoint, session, record), "nothing was imported");
        LL_TRY_IN(ll_shelf_derive_again(&checkpoint, session), "nothing was imported");
    }
    return LL_OK;
}

ll_status ll_import(ll_import_receipt *out, ll_session *session, const char *text)
{
    ll_bundle bundle;
    LL_TRY(ll_bundle_decode(&bundle, session->arena, text));
    *out = (ll_import_receipt){.records = bundle.records, .skipped = bundle.skipped};
    if (!bundle.records.count)
        return ll_fail(LL_EINVALID, "it holds no signed records; `loadline add` takes unsigned evidence");
    LL_EACH (record, bundle.records) {
        LL_TRY_IN(admit(session, &bundle, record), "nothing was imported: record %.12s", record->id.hex);
        LL_TRY_IN(try_out(session->arena, record), "nothing was imported");
    }
    LL_TRY(ll_ledger_begin(session->ledger));
    return ll_ledger_end(session->ledger, store(&out->added, session, &bundle));
}

/* Several files are one bundle. Each is decoded alone first, so that a fault is named by its own file and line. */
static ll_status read_bundles(const char **out, const ll_call *call)
{
    ll_buffer all = {.arena = call->arena};
    LL_EACH (path, call->operands) {
        ll_span text;
        LL_TRY(ll_file_read_text(&text, call->arena, *path, LARGEST_BUNDLE));
        if (!strstr(text.data, "\"payload") && !strstr(text.data, "\"carrier\""))
            return ll_fail(LL_EINVALID, "%s: it holds no signed records; `loadline add` takes unsigned evidence",
                           *path);
        if (call->operands.count == 1) {
            *out = text.data;
            return LL_OK;
        }
        LL_TRY_IN(ll_bundle_decode(&(ll_bundle){0}, call->arena, text.data), "%s", *path);
        ll_buffer_add(&all, text.data, text.size);
        ll_buffer_puts(&all, "\n");
    }
    *out = ll_buffer_text(&all);
    return ll_arena_status(call->arena);
}

static ll_status run(ll_call *call)
{
    const char *text = NULL;
    ll_session session;
    ll_import_receipt receipt;
    LL_TRY(read_bundles(&text, call));
    LL_TRY(ll_session_open(&session, call));
    LL_TRY_IN(ll_import(&receipt, &session, text), "%s", ll_join(call->arena, &call->operands, ", "));
    if (call->json)
        return ll_call_print_json(call, json_pack("{so so so}", "added", ll_json_integer(receipt.added),
                                                  "skipped_lines", ll_json_integer(receipt.skipped), "records",
                                                  ll_records_json(&session, &receipt.records)));
    ll_buffer_printf(&call->out, "Imported %s; %zu were there already.",
                     ll_plural(call->arena, receipt.added, "record"), receipt.records.count - receipt.added);
    if (receipt.skipped)
        ll_buffer_printf(&call->out, " Skipped %s of another kind.", ll_plural(call->arena, receipt.skipped, "line"));
    ll_buffer_puts(&call->out, "\n\n");
    ll_records_print(&call->out, &session, &receipt.records);
    return LL_OK;
}

const ll_command ll_import_command = {
    .name = "import",
    .usage = "FILE...",
    .summary = "take in a signed bundle, from keys that the policy trusts",
    .about =
        "Takes in .intoto.jsonl bundles, all whole or none at all; - is standard input. Each record must be signed "
        "by one of\n"
        "your own keys, or by a key that loadline.yaml trusts in the role that its kind needs.",
    .fewest_operands = 1,
    .most_operands = SIZE_MAX,
    .run = run,
};
