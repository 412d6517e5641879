#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/common/print.h"
#include "cli/flags.h"
#include "cli/views/run.h"
#include "core/records/log_intake.h"
#include "deploy/instance_types.h"

#include <inttypes.h>

enum {
    COLUMN = 14,
    MOST_LISTED = 8
};

static json_t *entry_json(ll_arena *arena, const ll_logged_start *entry)
{
    json_t *object =
        json_pack("{ss sb so}", "id", entry->id.hex, "added", entry->added, "starts", ll_json_integer(entry->starts));
    if (json_object_update_new(object, ll_run_report_json(arena, &entry->report)) == 0)
        return object;
    json_decref(object);
    return NULL;
}

static const char *brief(ll_arena *arena, const ll_logged_start *entry)
{
    const ll_engine_run *run = &entry->report.run;
    return ll_format(arena, "line %" PRIu64 ", %s%s: %s", run->first_line,
                     run->model ? run->model : ll_server_names[run->server],
                     entry->starts > 1 ? ll_format(arena, ", %s", ll_plural(arena, entry->starts, "time")) : "",
                     ll_run_summary(arena, run));
}

/* The latest start that is more than a fragment, such as a worker's own file or the first lines of a restart. */
static const ll_logged_start *main_entry(const ll_logged_starts *entries)
{
    for (size_t i = entries->count; i-- > 0;)
        if (entries->items[i].report.run.failure.kind || entries->items[i].report.run.stage >= LL_STAGE_READY)
            return &entries->items[i];
    return &entries->items[entries->count - 1];
}

static ll_status print(ll_call *call, const ll_logged_starts *entries)
{
    ll_arena *arena = call->arena;
    const ll_logged_start *shown = main_entry(entries);
    if (call->json) {
        json_t *runs = json_array();
        LL_EACH (entry, *entries)
            runs = ll_json_push(runs, entry_json(arena, entry));
        return ll_call_print_json(call, ll_json_put(entry_json(arena, shown), "runs", runs));
    }
    ll_buffer_printf(&call->out,
                     "%s a run as %.12s. It is shown as reported evidence, which never passes or fails a check.\n\n",
                     shown->added ? "Recorded" : "Already recorded", shown->id.hex);
    ll_run_report_print(&call->out, &shown->report);
    if (shown->report.run.failure.kind)
        ll_buffer_printf(&call->out, "\n`loadline why %s` explains the failure, and says what to change.\n",
                         ll_shell_word(arena, call->operands.items[0]));
    uint64_t starts = 0;
    LL_EACH (entry, *entries)
        starts += entry->starts;
    if (starts == 1)
        return LL_OK;
    size_t first = entries->count - ll_min(entries->count, MOST_LISTED);
    ll_buffer_printf(&call->out, "\nThe log holds %s, in %s%s:\n", ll_plural(arena, starts, "start"),
                     ll_plural(arena, entries->count, "record"), first ? ", of which these are the last" : "");
    for (size_t i = first; i < entries->count; i++)
        ll_print_item(&call->out, ll_format(arena, "%.12s", entries->items[i].id.hex), COLUMN + 2,
                      brief(arena, &entries->items[i]));
    return LL_OK;
}

static ll_status run(ll_call *call)
{
    ll_run_report said = {0};
    ll_session session;
    ll_log_file file;
    ll_logged_starts entries;
    LL_TRY(ll_flag_text(&said.model, call, "model"));
    LL_TRY(ll_flag_text(&said.topology, call, "on"));
    LL_TRY(ll_instance_topology(&said.topology, call->arena, said.topology));
    LL_TRY(ll_flag_text(&said.runtime, call, "runtime"));
    LL_TRY(ll_flag_session(&session, call));
    LL_TRY(ll_log_file_read(&file, call->arena, call->operands.items[0]));
    LL_TRY(ll_run_reports_add(&entries, &session, &file, said));
    return print(call, &entries);
}

const ll_command ll_add_log_command = {
    .name = "add log",
    .usage = "FILE [--model MODEL] [--on TOPOLOGY] [--runtime R]",
    .summary = "record what an engine's log says, as reported",
    .about =
        "Reads logs of vLLM, SGLang and llama.cpp's server, up to 256 MiB; - is standard input. Colours, prefixes and\n"
        "other services' lines may stay in. The log is kept without its secrets. It never changes a verdict.\n"
        "With its model and GPU known, it improves later memory estimates.",
    .flags = (const ll_flag[]){{"model", "MODEL", "the checkpoint that ran, where the log has only a path"},
                               {"on", "TOPOLOGY", "the devices that it ran on, which few logs name"},
                               {"runtime", "R", "the runtime, where the log has no version"},
                               {0}},
    .fewest_operands = 1,
    .most_operands = 1,
    .run = run,
};
