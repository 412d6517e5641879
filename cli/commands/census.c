#include "cli/views/census.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"

#include <string.h>

static ll_status bind_name(ll_session *session, const ll_checkpoint *checkpoint, const char *name)
{
    LL_TRY(ll_ledger_begin(session->ledger));
    return ll_ledger_end(session->ledger, ll_session_bind(session, &(ll_binding){.name = name,
                                                                                 .what = LL_NAMES_CHECKPOINT,
                                                                                 .manifest = checkpoint->manifest_id}));
}

static ll_status run(ll_call *call)
{
    const char *name = ll_call_flag(call, "name");
    ll_session session;
    ll_census_view view;
    if (name && strpbrk(name, "@/"))
        return ll_fail(LL_EUSAGE, "a name cannot hold / or @, which belong to paths and Hub ids");
    LL_TRY(ll_flag_session(&session, call));
    LL_TRY(ll_census_run(&view, &call->exit_code, &session, call->operands.items[0], ll_call_flag(call, "revision"),
                         ll_call_flag(call, "as")));
    if (name && view.checkpoint->kind == LL_CHECKPOINT_ESTIMATED)
        return ll_fail(LL_ERROR,
                       "%s is only estimated from its config.json, and an estimate is never recorded, so it cannot be "
                       "given a name",
                       view.checkpoint->name);
    LL_TRY(name && !call->exit_code ? bind_name(&session, view.checkpoint, name) : LL_OK);
    if (call->json)
        return ll_call_print_json(call, ll_census_json(call->arena, &view));
    ll_census_print(&call->out, &view);
    return LL_OK;
}

const ll_command ll_census_command = {
    .name = "census",
    .usage = "MODEL",
    .summary = "what a checkpoint holds, from its headers alone",
    .about = "Reads a checkpoint's config and headers, records them, and sorts every byte into a class. MODEL is a\n"
             "folder, a .safetensors or .gguf file, a Hub id with an optional @revision, or a name in the ledger.\n"
             "MODEL:Q4_K_M chooses among the GGUF models of a folder or a repository. Exits 21 if it is damaged.",
    .flags = (const ll_flag[]){{"revision", "REV", "the Hub branch, tag or commit to read (default: main)"},
                               {"name", "NAME", "let NAME mean this checkpoint from now on"},
                               LL_AS_FLAG,
                               {0}},
    .fewest_operands = 1,
    .most_operands = 1,
    .run = run,
};
