#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/superseded.h"
#include "cli/views/record.h"

static ll_status type_of(const char **out, const char *name)
{
    const char *names[LL_KIND_COUNT - 1];
    size_t index = 0;
    for (size_t i = 0; i < LL_COUNT(names); i++)
        names[i] = ll_kind_about((ll_kind)(i + 1))->name;
    if (ll_name_index(&index, names, LL_COUNT(names), name, "kind") != LL_OK)
        return LL_EUSAGE;
    *out = ll_kind_about((ll_kind)(index + 1))->type;
    return LL_OK;
}

/* One record at a time is in memory. It goes to `list` if there is one, and else to the text. */
static ll_status list_record(ll_call *call, json_t *list, const ll_session *session, const ll_digest *id,
                             const char *type)
{
    ll_session scratch = *session;
    ll_record record;
    LL_TRY(ll_arena_new(&scratch.arena));
    ll_status status = ll_ledger_get(&record, scratch.arena, session->ledger, id);
    bool wanted = status == LL_OK && (!type || ll_equal(record.type, type));
    if (wanted && list && json_array_append_new(list, ll_record_json(&scratch, &record)) != 0)
        status = ll_fail_memory();
    if (wanted && !list)
        ll_record_print(&call->out, &scratch, &record);
    ll_arena_free(scratch.arena);
    return status;
}

static ll_status run(ll_call *call)
{
    ll_session session;
    ll_digests ids;
    ll_query query = {0};
    ll_superseded_list moved = {0};
    json_t *list = NULL;
    if (ll_call_flag(call, "kind"))
        LL_TRY(type_of(&query.type, ll_call_flag(call, "kind")));
    LL_TRY(ll_session_open(&session, call));
    LL_TRY(ll_ledger_candidates(&ids, call->arena, session.ledger, query));
    if (!query.type)
        LL_TRY(ll_superseded_find(&moved, &session, ll_now()));
    if (call->json)
        LL_TRY(ll_json_keep(&list, call->arena, json_array()));
    else if (ids.count)
        ll_records_print_header(&call->out);
    else
        ll_buffer_printf(&call->out, "The ledger has no %srecords.\n", query.type ? "such " : "");
    LL_EACH (id, ids)
        LL_TRY(list_record(call, list, &session, id, query.type));
    if (call->json)
        return ll_call_print_json(
            call, json_pack("{sO so}", "records", list, "superseded", ll_superseded_json(call->arena, &moved)));
    ll_superseded_print(&call->out, &moved);
    return LL_OK;
}

const ll_command ll_list_command = {
    .name = "list",
    .usage = "[--kind KIND]",
    .summary = "list the ledger's records",
    .flags = (const ll_flag[]){{"kind", "KIND", "only records of this kind, such as header-census"}, {0}},
    .run = run,
};
