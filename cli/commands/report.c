#include "cli/views/report.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"

static ll_status choose_markup(ll_markup *out, const ll_call *call)
{
    static const char *const names[] = {[LL_HTML] = "html", [LL_MARKDOWN] = "markdown"};
    const char *format = ll_call_flag(call, "format"), *path = ll_call_flag(call, "out");
    size_t index = path && ll_matches_any(call->arena, path, "*.html *.htm") ? LL_HTML : LL_MARKDOWN;
    if (call->json && (format || path))
        return ll_fail(LL_EUSAGE, "--json prints the report's data; give no --format or --out beside it");
    LL_TRY(ll_flag_choice(&index, call, "format", names, LL_COUNT(names)));
    *out = (ll_markup)index;
    return LL_OK;
}

static ll_status run(ll_call *call)
{
    const char *path = NULL, *title = ll_call_flag(call, "title");
    ll_judging job;
    ll_report page;
    ll_buffer text = {.arena = call->arena};
    ll_markup markup = LL_MARKDOWN;
    LL_TRY(choose_markup(&markup, call));
    LL_TRY(ll_flag_output(&path, call, "out"));
    LL_TRY(ll_flag_judge(&job, call));
    LL_TRY(ll_report_gather(&page, &job, title ? title : "Deployments"));
    if (call->json)
        return ll_call_print_json(call, json_incref(page.data));
    LL_TRY(ll_report_render(path ? &text : &call->out, &page, markup));
    if (!path)
        return LL_OK;
    LL_TRY(ll_file_write(call->arena, path, ll_buffer_span(&text), 0644, LL_FILE_REPLACE));
    ll_buffer_printf(&call->out, "Wrote %s: %s; the worst verdict is %s.\n", path,
                     ll_plural(call->arena, ll_judging_row_count(&job), "deployment"),
                     ll_standing_name(ll_judging_worst(&job)));
    return LL_OK;
}

const ll_command ll_report_command = {
    .name = "report",
    .usage = "--file FILE [--out FILE]\nMODEL --on TOPOLOGY [the rest of check's arguments]",
    .summary = "write the verdicts as Markdown for a pull request, or as one HTML page",
    .about = "Makes a table of models by GPUs, with the memory per GPU and the evidence behind each verdict. The page "
             "is one\n"
             "file, with no script and nothing to download.\n"
             "\n"
             "It exits 0 whatever the verdicts. Use `check` as the gate.",
    .flags =
        (const ll_flag[]){{"format", "markdown|html", "what to write (default: html if --out ends so, else markdown)"},
                          {"out", "FILE", "the file to write, or - for standard output (the default)"},
                          {"title", "TEXT", "the heading of the report (default: Deployments)"},
                          LL_JUDGING_FLAGS,
                          {0}},
    .most_operands = 1,
    .takes_engine_flags = true,
    .takes_rest = true,
    .run = run,
};
