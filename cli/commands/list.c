#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/common/print.h"
#include "cli/flags.h"
#include "cli/views/cause.h"
#include "cli/views/record.h"
#include "core/records/superseded.h"

static ll_status read_type(const char **out, const ll_call *call)
{
    const char *names[LL_KIND_COUNT - 1];
    size_t index = SIZE_MAX;
    for (size_t i = 0; i < LL_COUNT(names); i++)
        names[i] = ll_kind_about((ll_kind)(i + 1))->name;
    LL_TRY(ll_flag_choice(&index, call, "kind", names, LL_COUNT(names)));
    *out = index == SIZE_MAX ? NULL : ll_kind_about((ll_kind)(index + 1))->type;
    return LL_OK;
}

/* Each is read once before any is printed, so that a damaged one gives an error and no part of a result. */
static ll_status find_records(ll_digests *out, const ll_session *session, const char *type)
{
    size_t kept = 0;
    LL_TRY(ll_ledger_candidates(out, session->arena, session->ledger, (ll_query){.type = type}));
    LL_EACH (id, *out) {
        ll_arena *scratch = NULL;
        ll_record record;
        LL_TRY(ll_arena_new(&scratch));
        ll_status status = ll_ledger_get(&record, scratch, session->ledger, id);
        if (status == LL_OK && (!type || ll_equal(record.type, type)))
            out->items[kept++] = *id;
        ll_arena_free(scratch);
        LL_TRY(status);
    }
    out->count = kept;
    return LL_OK;
}

/* A new value, as it stands inside an object that is being printed. `margin` begins with a line break. */
static ll_status add_json(ll_buffer *out, json_t *value, const char *margin)
{
    ll_call alone = {.arena = out->arena, .out = {.arena = out->arena}};
    LL_TRY(ll_call_print_json(&alone, value));
    ll_strings lines = ll_split(out->arena, ll_buffer_text(&alone.out), "\n");
    ll_buffer_puts(out, ll_join(out->arena, &lines, margin));
    return LL_OK;
}

/* At once, so that one record at a time is in memory. */
static ll_status print_record(const ll_session *session, const ll_digest *id, bool json, bool first)
{
    ll_session scratch = *session;
    ll_record record;
    ll_status status = LL_OK;
    LL_TRY(ll_arena_new(&scratch.arena));
    ll_buffer out = {.arena = scratch.arena};
    LL_STEP(ll_ledger_get(&record, scratch.arena, session->ledger, id));
    if (json) {
        ll_buffer_puts(&out, first ? "{\n  \"records\": [\n    " : ",\n    ");
        LL_STEP(add_json(&out, ll_record_json(&scratch, &record), "\n    "));
    } else {
        if (first)
            ll_records_print_header(&out);
        ll_record_print(&out, &scratch, &record);
    }
    LL_STEP(ll_arena_status(scratch.arena));
    LL_STEP(ll_print_result(ll_buffer_span(&out), false));
done:
    ll_arena_free(scratch.arena);
    return status;
}

static void print_superseded(ll_buffer *out, const ll_superseded_list *list)
{
    ll_arena *arena = out->arena;
    ll_buffer_puts(out, list->count ? "\n" : "");
    LL_EACH (move, *list)
        ll_print_item(out, move == list->items ? "superseded" : "", LL_VERDICT_COLUMN,
                      ll_format(arena,
                                "%s has meant %.12s since %.10s, which has %s. The %s of %.12s cannot count for it.",
                                move->now->name, ll_binding_target(move->now)->hex,
                                ll_time_text(arena, move->now->from), ll_plural(arena, move->gathered, "record"),
                                ll_plural(arena, move->left.count, "record"), ll_binding_target(move->was)->hex));
}

static ll_status run(ll_call *call)
{
    ll_session session;
    ll_digests ids;
    const char *type = NULL;
    ll_superseded_list moved = {0};
    LL_TRY(read_type(&type, call));
    LL_TRY(ll_flag_session(&session, call));
    LL_TRY(find_records(&ids, &session, type));
    LL_TRY(type ? LL_OK : ll_superseded_find(&moved, &session, ll_now()));
    LL_EACH (id, ids)
        LL_TRY(print_record(&session, id, call->json, id == ids.items));
    if (call->json) {
        ll_buffer_printf(&call->out, "%s],\n  \"superseded\": ", ids.count ? "\n  " : "{\n  \"records\": [");
        LL_TRY(add_json(&call->out, ll_superseded_json(call->arena, &moved), "\n  "));
        ll_buffer_puts(&call->out, "\n}\n");
        return LL_OK;
    }
    if (!ids.count)
        ll_buffer_printf(&call->out, "The ledger has no %srecords.\n", type ? "such " : "");
    print_superseded(&call->out, &moved);
    return LL_OK;
}

const ll_command ll_list_command = {
    .name = "list",
    .usage = "[--kind KIND]",
    .summary = "list the ledger's records",
    .about = "Prints a line for each record, in the order in which they were stored: its id, its kind, whether it was\n"
             "measured or only reported, its date and what it is about. For one that does not count, it says why. Last "
             "come\n"
             "the names that now mean another runtime, which inherits no evidence.",
    .flags =
        (const ll_flag[]){{"kind", "KIND", "only records of this kind, such as header-census"}, LL_EVIDENCE_FLAG, {0}},
    .run = run,
};
