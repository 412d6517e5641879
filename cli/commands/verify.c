#include "base/file.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/common/print.h"
#include "cli/flags.h"
#include "core/session.h"
#include "ledger/audit.h"

#include <inttypes.h>

enum {
    MOST_PRINTED = 40
};

static const char *signer_of(const ll_session *session, const ll_head *head)
{
    LL_EACH (key, session->trust)
        if (ll_public_key_same(&key->key, &head->key))
            return key->name;
    return NULL;
}

static json_t *heads_json(const ll_session *session, const ll_heads *heads)
{
    json_t *list = json_array();
    LL_EACH (head, *heads)
        list = ll_json_push(list, json_pack("{ss so ss ss so? ss}", "log", head->writer, "entries",
                                            ll_json_integer(head->tree.size), "signed_at",
                                            ll_time_text(session->arena, head->signed_at), "public_key",
                                            ll_public_key_line(session->arena, &head->key), "signer",
                                            ll_json_text(signer_of(session, head)), "head", head->note));
    return list;
}

static void print_audit(ll_buffer *out, const ll_session *session, const ll_audit *audit)
{
    ll_arena *arena = out->arena;
    ll_buffer_printf(out, "Intact: %s and %s in %s, all matching their signatures.\n",
                     ll_plural(arena, audit->records, "record"), ll_plural(arena, audit->carriers, "raw file"),
                     ll_plural(arena, audit->heads.count, "log"));
    if (audit->untrusted)
        ll_buffer_printf(out, "No trusted key with the right role signed %s of them, so checks ignore those.\n",
                         ll_count_text(arena, audit->untrusted));
    if (audit->heads.count)
        ll_buffer_printf(out, "\n%-32s  %9s  %-20s  %s\n", "log", "entries", "signed", "by");
    for (size_t i = 0; i < ll_min(audit->heads.count, MOST_PRINTED); i++) {
        const ll_head *head = &audit->heads.items[i];
        const char *signer = signer_of(session, head);
        ll_buffer_printf(out, "%s  %9" PRIu64 "  %.19sZ  %s%s\n", head->writer, head->tree.size,
                         ll_time_text(arena, head->signed_at), signer ? "" : "the unknown key ",
                         signer ? signer : ll_public_key_line(arena, &head->key));
    }
    if (audit->heads.count > MOST_PRINTED)
        ll_buffer_printf(out, "and %zu more, which --json lists\n", audit->heads.count - MOST_PRINTED);
}

/* Opening would make an empty ledger, which is whole. */
static ll_status open_existing(ll_session *out, const ll_call *call)
{
    const char *folder = NULL;
    LL_TRY(ll_ledger_locate(&folder, call->arena, ll_call_flag(call, "ledger")));
    if (!ll_exists(ll_path_join(call->arena, folder, LL_LEDGER_FILE)))
        return ll_fail(LL_ERROR, "there is no ledger in %s; name one with --ledger DIR", folder);
    ll_session_options options = ll_flag_session_options(call);
    return ll_session_open_unread(out, call->arena, &options);
}

static ll_status verify(ll_call *call)
{
    ll_session session;
    ll_audit audit;
    LL_TRY(open_existing(&session, call));
    LL_TRY(ll_ledger_audit(&audit, call->arena, session.ledger, &session.trust));
    LL_EACH (fault, audit.faults)
        ll_print_notice(*fault);
    if (audit.fault_count)
        return ll_fail(LL_ERROR, "the ledger in %s is damaged: %s", ll_ledger_folder(session.ledger),
                       ll_plural(call->arena, audit.fault_count, "fault"));
    if (call->json)
        return ll_call_print_json(call, json_pack("{so so so so}", "records", ll_json_integer(audit.records),
                                                  "carriers", ll_json_integer(audit.carriers), "untrusted",
                                                  ll_json_integer(audit.untrusted), "logs",
                                                  heads_json(&session, &audit.heads)));
    print_audit(&call->out, &session, &audit);
    return LL_OK;
}

static ll_status rebuild(ll_call *call)
{
    ll_session session;
    uint64_t records = 0;
    size_t lost = 0;
    LL_TRY(open_existing(&session, call));
    LL_TRY(ll_ledger_rebuild(&records, session.ledger));
    LL_TRY(ll_call_flag(call, "accept-loss") ? ll_ledger_accept_loss(&lost, session.ledger) : LL_OK);
    if (call->json)
        return ll_call_print_json(
            call, json_pack("{so so}", "records", ll_json_integer(records), "shortened_logs", ll_json_integer(lost)));
    ll_buffer_printf(&call->out, "Rebuilt the indexes of %s.\n", ll_plural(call->arena, records, "record"));
    if (lost)
        ll_buffer_printf(&call->out, "Gave up what %s had lost. A failure or a retraction may have been among it.\n",
                         ll_plural(call->arena, lost, "log"));
    return LL_OK;
}

const ll_command ll_verify_command = {
    .name = "verify",
    .usage = "",
    .summary = "check that nothing in the ledger was changed or removed",
    .about =
        "Checks each record and its raw data against their digests and signatures, each writer's log against its "
        "signed\n"
        "head, and the indexes against the records. It changes no record.\n"
        "\n"
        "It exits 1 and names each fault if anything was changed or removed. `rebuild` repairs an index, and `export\n"
        "--salvage` saves what is left after other damage.",
    .run = verify,
};

const ll_command ll_rebuild_command = {
    .name = "rebuild",
    .usage = "[--accept-loss]",
    .summary = "repair the indexes of the ledger",
    .about =
        "Makes the indexes again from the records. Run it where `verify` finds fault with one. No record is changed.",
    .flags =
        (const ll_flag[]){{"accept-loss", NULL, "after restoring a backup: stop expecting the entries that it lacks"},
                          {0}},
    .run = rebuild,
};
