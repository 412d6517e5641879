#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "cli/views/identity.h"
#include "core/records/runtime_intake.h"

static json_t *views_json(ll_arena *arena, const ll_identity_views *views)
{
    if (views->count == 1)
        return ll_identity_json(arena, views->items);
    json_t *list = json_array();
    LL_EACH (view, *views)
        list = ll_json_push(list, ll_identity_json(arena, view));
    return json_pack("{so}", "runtimes", list);
}

static ll_status run(ll_call *call)
{
    ll_runtime_offer offer = {.given = call->operands.items[0],
                              .names = ll_call_flags(call, "name"),
                              .files = ll_call_flag(call, "files"),
                              .provenance = ll_call_flag(call, "provenance"),
                              .source = ll_call_flag(call, "source"),
                              .commit = ll_call_flag(call, "commit")};
    ll_session session;
    ll_identity_views views;
    if (offer.commit && !offer.source)
        return ll_fail(LL_EUSAGE, "--commit needs --source");
    LL_TRY(ll_flag_session(&session, call));
    LL_TRY(ll_runtimes_add(&views, &session, &offer));
    if (call->json)
        return ll_call_print_json(call, views_json(call->arena, &views));
    LL_EACH (view, views) {
        ll_buffer_puts(&call->out, view == views.items ? "" : "\n");
        ll_identity_print(&call->out, view);
    }
    return LL_OK;
}

const ll_command ll_add_runtime_command = {
    .name = "add runtime",
    .usage = "FILE|DIR|R [--name NAME] [--provenance FILE] [--source DIR]",
    .summary = "record an image or a virtual environment, and give it a name",
    .about =
        "FILE is the output of `docker inspect` for an image or a container, or an OCI config; - is standard input.\n"
        "DIR is a virtual environment, whose files are all read and none run, or an OCI layout.\n"
        "R is a digest or a name that the ledger knows. An image's tags become names of it.",
    .flags =
        (const ll_flag[]){
            {"name", "NAME", "make this name mean the runtime from now on; may be repeated"},
            {"provenance", "FILE", "SLSA provenance, which establishes the source if a trusted builder signed it"},
            {"source", "DIR", "compare the installed Python files with the claimed commit of this local clone"},
            {"commit", "REV", "compare with this commit or tag instead"},
            {"files", "DIR", "the image's site-packages, copied out of it"},
            {0}},
    .fewest_operands = 1,
    .most_operands = 1,
    .run = run,
};
