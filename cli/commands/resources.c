#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "cli/views/cell.h"
#include "core/judging.h"
#include "core/records/scan_operand.h"

typedef LL_LIST(const ll_scan *) scan_list;

static int compare_files(const void *a, const void *b)
{
    const ll_scan *const *left = a, *const *right = b;
    return ll_compare_strings((const void *)&(*left)->name, (const void *)&(*right)->name);
}

/* One scan stands for each file: those asked for, or else the latest build under every name. */
static ll_status choose_files(scan_list *out, const ll_call *call, const ll_evidence *evidence)
{
    ll_strings names = call->operands;
    if (!names.count)
        LL_EACH (scan, evidence->scans)
            if (!ll_strings_have(&names, scan->name))
                LL_PUSH(call->arena, names, scan->name);
    if (!names.count)
        return ll_fail(
            LL_ERROR,
            "the ledger has no trusted scan; `loadline-probe resources FILE` makes one, for `loadline import`");
    LL_EACH (name, names) {
        const ll_scan *scan = NULL;
        LL_TRY(ll_scan_operand(&scan, call->arena, evidence, *name));
        LL_PUSH(call->arena, *out, scan);
    }
    if (!call->operands.count)
        LL_SORT(*out, compare_files);
    return LL_OK;
}

static ll_cell_table table_of(ll_arena *arena, const ll_evidence *evidence, const ll_scan *file,
                              const ll_capabilities *required, ll_time at)
{
    ll_cell_table table = {.file = file, .required = required};
    ll_capabilities shown = {0};
    LL_EACH (capability, *required)
        ll_capabilities_add(&shown, arena, *capability);
    LL_EACH (scan, evidence->scans)
        if (ll_digest_same(&scan->file, &file->file))
            ll_capabilities_add(&shown, arena, scan->capability);
    LL_EACH (pin, evidence->pins)
        if (ll_digest_same(&pin->file, &file->file))
            ll_capabilities_add(&shown, arena, pin->capability);
    LL_EACH (capability, shown) {
        ll_cell cell = ll_cell_judge(arena, evidence, &file->file, *capability, at);
        table.owed += ll_capabilities_have(required, *capability) && !ll_cell_is_filled(&cell);
        LL_PUSH(arena, table.cells, cell);
    }
    return table;
}

static ll_status run(ll_call *call)
{
    ll_session session;
    ll_evidence evidence;
    ll_time at = 0;
    ll_capabilities required = {0};
    ll_strings given = ll_call_flags(call, "require");
    scan_list files = {0};
    ll_cell_tables tables = {0};
    uint64_t owed = 0;
    if (ll_capabilities_parse(&required, call->arena, &given) != LL_OK)
        return ll_wrap(LL_EUSAGE, "--require");
    LL_TRY(ll_session_moment(&at, ll_call_flag(call, "at")));
    LL_TRY(ll_flag_session(&session, call));
    ll_ledger_keep_lock(session.ledger, true);
    required = given.count ? required : session.policy.capabilities;
    LL_TRY(ll_scans_load(&evidence, &session));
    LL_TRY(choose_files(&files, call, &evidence));
    LL_EACH (file, files) {
        ll_cell_table table = table_of(call->arena, &evidence, *file, &required, at);
        owed += table.owed;
        LL_PUSH(call->arena, tables, table);
    }
    if (required.count && !owed)
        LL_TRY(ll_judging_audit(&(ll_judging){.session = session}));
    call->exit_code = owed ? ll_standing_exit_code(LL_CALIBRATION_REQUIRED) : 0;
    if (call->json)
        return ll_call_print_json(call,
                                  json_pack("{ss so so}", "at", ll_time_text(call->arena, at), "owed",
                                            ll_json_integer(owed), "files", ll_cell_tables_json(call->arena, &tables)));
    ll_cell_tables_print(&call->out, &tables, ll_call_flag(call, "entries") != NULL);
    return LL_OK;
}

const ll_command ll_resources_command = {
    .name = "resources",
    .usage = "[FILE...] [--require CAPABILITY]",
    .summary = "show each kernel's registers and spills for each kind of GPU",
    .about =
        "Shows what is known of each scanned file's kernels on each compute capability. FILE is a scan's name, which\n"
        "means its latest build, a digest, or a path. `loadline-probe resources` makes the scans.\n\n"
        "It exits 10 unless every required cell is measured or pinned.",
    .flags =
        (const ll_flag[]){
            {"require", "CAPABILITY",
             "the required cells, as in 9.0,12.1 (default: the policy's `capabilities`); may be repeated"},
            {"entries", NULL, "list every kernel, and not only the most that any needs"},
            LL_EVIDENCE_FLAG,
            LL_AT_FLAG,
            {0}},
    .most_operands = SIZE_MAX,
    .run = run,
};
