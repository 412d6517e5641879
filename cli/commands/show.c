#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/common/print.h"
#include "cli/flags.h"
#include "cli/views/census.h"
#include "cli/views/record.h"
#include "cli/views/run.h"
#include "cli/views/runtime.h"
#include "core/checkpoint_store.h"
#include "ledger/carriers.h"

#include <string.h>

enum {
    COLUMN = 14
};

/* Leaves the checkpoint unrecorded where the record is not about one. */
static ll_status checkpoint_of(ll_checkpoint *out, ll_session *session, const ll_record *record)
{
    *out = (ll_checkpoint){0};
    if (!ll_equal(ll_record_weight(session, record), ll_strength_name(LL_MEASURED)))
        return LL_OK;
    if (record->kind == LL_KIND_MANIFEST) {
        LL_TRY(ll_checkpoint_load(out, session, &record->id));
    } else if (record->kind == LL_KIND_CENSUS) {
        *out = (ll_checkpoint){.kind = LL_CHECKPOINT_READ,
                               .name = ll_format(session->arena, "layout %.12s", record->subject.hex)};
        LL_TRY(ll_checkpoint_load_census(out, session, record));
    }
    return out->kind == LL_CHECKPOINT_READ ? ll_checkpoint_derive_again(out, session) : LL_OK;
}

static ll_status print_text(ll_call *call, ll_session *session, const ll_record *record, const ll_census_view *view)
{
    ll_buffer *out = &call->out;
    const ll_kind_info *kind = ll_kind_about(record->kind);
    const ll_trusted_key *signer =
        ll_trust_signer(&session->trust, call->arena, &record->envelope, ll_role_for(record->kind));
    ll_buffer_printf(out, "%s %s\n\n", kind->name, record->id.hex);
    ll_print_item(out, "subject", COLUMN,
                  ll_format(call->arena, "%s\nsha256:%s", record->subject_name, record->subject.hex));
    if (record->producer)
        ll_print_item(
            out, "observed", COLUMN,
            ll_format(call->arena, "%s by %s", ll_time_text(call->arena, record->observed_at), record->producer));
    if (record->kind == LL_KIND_UNKNOWN)
        ll_print_item(out, "type", COLUMN,
                      ll_format(call->arena, "%s, which is kept but plays no part in a check", record->type));
    else if (ll_trust_judge(&session->trust, call->arena, record) == LL_TRUSTED && signer)
        ll_print_item(out, "strength", COLUMN,
                      ll_format(call->arena, "%s, signed by %s", ll_record_weight(session, record), signer->name));
    else
        ll_print_item(out, "strength", COLUMN, "none: no key that is trusted for this kind signed it");
    if (view && view->checkpoint->kind == LL_CHECKPOINT_READ)
        ll_print_item(out, "checked", COLUMN,
                      "the summary below was worked out again from the stored headers, and matches the record");
    ll_buffer_puts(out, "\n");
    if (record->kind == LL_KIND_RUN_REPORT)
        return ll_run_record_print(out, session, record);
    if (!view)
        return record->predicate ? ll_call_print_json(call, json_deep_copy(record->predicate)) : LL_OK;
    ll_census_print(out, view);
    return LL_OK;
}

static ll_status print_carrier(ll_call *call, ll_session *session)
{
    ll_digest id;
    ll_span bytes;
    LL_TRY_IN(ll_digest_parse(&id, call->operands.items[0]), "--carrier");
    LL_TRY(ll_carrier_get(&bytes, call->arena, session->ledger, &id));
    if (call->json && memchr(bytes.data, 0, bytes.size))
        return ll_fail(LL_EUSAGE, "raw file %.12s is not text; leave out --json to get its bytes", id.hex);
    if (call->json)
        return ll_call_print_json(call, json_pack("{ss so}", "carrier", id.hex, "text", ll_json_text(bytes.data)));
    call->verbatim = true;
    ll_buffer_add(&call->out, bytes.data, bytes.size);
    return LL_OK;
}

static ll_status print_proof(ll_call *call, ll_session *session, const ll_digest *id)
{
    const char *proof = NULL;
    LL_TRY(ll_log_prove(&proof, call->arena, session->ledger, id));
    if (call->json)
        return ll_call_print_json(call, json_pack("{ss ss}", "id", id->hex, "proof", proof));
    ll_buffer_puts(&call->out, proof);
    return LL_OK;
}

/* A record's id comes first, then a checkpoint's name. Where it is a runtime's name or digest, *id stays unset. */
static ll_status find(ll_digest *id, ll_runtime_view *runtime, ll_session *session, const char *given)
{
    const ll_binding *named = NULL;
    ll_status status = ll_ledger_complete_id(id, session->arena, session->ledger, given);
    if (status != LL_ENOTFOUND && status != LL_EINVALID)
        return status;
    const char *why = ll_format(session->arena, "%s", ll_error());
    LL_TRY(ll_session_meaning(&named, session, LL_NAMES_CHECKPOINT, given, ll_now()));
    *id = named ? named->manifest : (ll_digest){{0}};
    ll_status found = named ? LL_OK : ll_runtime_view_of(runtime, session, given);
    return found == LL_ENOTFOUND ? ll_fail(status, "%s. No runtime or checkpoint is recorded as that either", why)
                                 : found;
}

static ll_status print_runtime(ll_call *call, const ll_runtime_view *view)
{
    if (ll_call_flag(call, "proof") || ll_call_flag(call, "envelope"))
        return ll_fail(LL_EUSAGE, "%s is a runtime; leave the flag out to list its records, and name one",
                       call->operands.items[0]);
    if (call->json)
        return ll_call_print_json(call, ll_runtime_view_json(view));
    ll_runtime_view_print(&call->out, view);
    return LL_OK;
}

static ll_status run(ll_call *call)
{
    ll_session session;
    ll_digest id;
    ll_record record;
    ll_checkpoint checkpoint;
    ll_census_view view;
    ll_runtime_view runtime = {0};
    LL_TRY(ll_flags_exclude(call, "envelope proof carrier"));
    LL_TRY(ll_flag_session(&session, call));
    if (ll_call_flag(call, "carrier"))
        return print_carrier(call, &session);
    LL_TRY(find(&id, &runtime, &session, call->operands.items[0]));
    if (!ll_digest_is_set(&id))
        return print_runtime(call, &runtime);
    LL_TRY(ll_ledger_get(&record, call->arena, session.ledger, &id));
    if (ll_call_flag(call, "proof"))
        return print_proof(call, &session, &id);
    if (ll_call_flag(call, "envelope"))
        return ll_call_print_json(call, ll_envelope_encode(call->arena, &record.envelope));
    LL_TRY(checkpoint_of(&checkpoint, &session, &record));
    bool viewed = checkpoint.kind != LL_CHECKPOINT_UNRECORDED;
    if (viewed)
        LL_TRY(ll_census_view_of(&view, call->arena, &checkpoint));
    if (!call->json)
        return print_text(call, &session, &record, viewed ? &view : NULL);
    json_t *report = NULL;
    if (record.kind == LL_KIND_RUN_REPORT)
        LL_TRY(ll_run_record_json(&report, &session, &record));
    json_t *shown = ll_json_put(ll_record_json(&session, &record), "statement", json_incref(record.statement));
    if (report)
        shown = ll_json_put(shown, "run", json_incref(report));
    return ll_call_print_json(call, viewed ? ll_json_put(shown, "census", ll_census_json(call->arena, &view)) : shown);
}

const ll_command ll_show_command = {
    .name = "show",
    .usage = "ID [--envelope | --proof]\nR|NAME\n--carrier DIGEST",
    .summary = "show one record, a runtime with its records, or the raw bytes behind a record",
    .about =
        "ID is at least the first digits of a record's id. A summary of a checkpoint or of a log is worked out again\n"
        "from its raw files, and it is an error if the result differs from the record.\n\n"
        "R is a runtime's digest or name, as --runtime takes it: its digests, names, source and records are listed.\n"
        "NAME is one that `census --name` gave to a checkpoint.",
    .flags = (const ll_flag[]){{"envelope", NULL, "print the signed DSSE envelope, which cosign can verify"},
                               {"proof", NULL, "print the proof that a signed log head covers it"},
                               {"carrier", NULL, "print the raw bytes that a record names by this whole digest"},
                               LL_EVIDENCE_FLAG,
                               {0}},
    .fewest_operands = 1,
    .most_operands = 1,
    .run = run,
};
