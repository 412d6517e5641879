#include "base/text.h"
#include "cli/commands.h"
#include "cli/record_view.h"
#include "cli/superseded.h"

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

static ll_status run(ll_call *call)
{
    ll_session session;
    ll_records records;
    ll_query query = {0};
    if (ll_call_flag(call, "kind"))
        LL_TRY(type_of(&query.type, ll_call_flag(call, "kind")));
    LL_TRY(ll_session_open(&session, call));
    LL_TRY(ll_ledger_select(&records, call->arena, session.ledger, query));
    ll_superseded_list moved = {0};
    if (!query.type)
        LL_TRY(ll_superseded_find(&moved, &session, ll_now()));
    if (call->json)
        return ll_call_print_json(call, json_pack("{so so}", "records", ll_records_json(&session, &records),
                                                  "superseded", ll_superseded_json(call->arena, &moved)));
    if (records.count)
        ll_records_print(&call->out, &session, &records);
    else
        ll_buffer_printf(&call->out, "The ledger has no %srecords.\n", query.type ? "such " : "");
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
