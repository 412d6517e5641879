#include "cli/views/answer.h"

#include "base/text.h"
#include "cli/common/print.h"
#include "cli/views/cause.h"
#include "cli/views/fix.h"
#include "cli/views/forecast.h"
#include "cli/views/launch.h"
#include "cli/views/verdict.h"
#include "rules/serve.h"

#include <string.h>

enum {
    MOST_LINES = 15,
    WIDEST_LINE = 200, /* a command is never wrapped, so it may be longer, and then counts as several */
    LONGEST_FIX = 600,
    BAR = 20
};

/* Where there is no room for all, the later kinds are left out first. */
typedef enum {
    ESSENTIAL,
    PROBLEM,
    ASSUMPTION,
    MEMORY,
    NEXT_STEP,
    WARNING,
    IMPORTANCE_COUNT
} importance;

typedef struct {
    importance level;
    const char *text; /* whole lines */
    const char *code; /* by which it is named if it is left out; or NULL */
    bool shown;
} block;

typedef struct {
    ll_arena *arena;
    LL_LIST(block) blocks;
} page;

static void add(page *on, importance level, const char *code, const char *label, const char *text)
{
    ll_buffer lines = {.arena = on->arena};
    ll_print_item(&lines, label, LL_VERDICT_COLUMN, text);
    LL_PUSH(on->arena, on->blocks, (block){level, ll_buffer_text(&lines), code, false});
}

static const char *with_command(ll_arena *arena, const char *text, const char *command)
{
    text = ll_visible(arena, text);
    return command ? ll_format(arena, "%s%s$ %s", text, *text ? "\n" : "", ll_visible(arena, command)) : text;
}

static const char *holding(ll_arena *arena, const ll_row *row, const ll_outlook *outlook)
{
    bool measured = row->kv.tokens.known,
         fitted = !row->served_at && row->candidate->options.context.kind == LL_CONTEXT_FITTED;
    ll_maybe context = ll_row_context(row);
    const char *longest = ll_count_text(arena, outlook->max_context.value);
    if (outlook->answer < LL_OUTLOOK_LIKELY)
        return outlook->max_context.known ? ll_format(arena, " A context of up to %s tokens is likely to fit%s.",
                                                      longest, row->rehearsed ? "; rehearse that to check it" : "")
                                          : "";
    if (fitted && outlook->max_context.known && outlook->max_context.value < ll_or(context, 0))
        return ll_format(arena, " The engine chooses the context, which should be at least %s tokens.", longest);
    if (!outlook->requests.known || !context.known)
        return "";
    return ll_format(
        arena, " It %s %s of %s tokens at once%s.", measured ? "holds" : "should hold at least",
        ll_plural(arena, outlook->requests.value, "request"), ll_count_text(arena, context.value),
        ll_or(outlook->max_context, 0) > context.value ? ll_format(arena, ", or a context of up to %s", longest) : "");
}

static const char *evidence(ll_arena *arena, const ll_row *row, const ll_outlook *outlook)
{
    if (row->standing == LL_ADMITTED)
        return ll_format(arena, " A launch of this exact deployment served a request on %.10s.",
                         ll_time_text(arena, row->served_at));
    if (row->standing != LL_CALIBRATION_REQUIRED)
        return "";
    if (row->served_at || ll_row_is_waived(row) || ll_shortcut_text(row))
        return ll_format(arena, " %s", ll_row_gist(row));
    LL_EACH (finding, row->findings)
        if (finding->question == LL_Q_ENGINE_LOADS && finding->answer == LL_ANSWER_YES)
            return ll_format(arena, " %s loaded it in a rehearsal, but it has not been launched yet.",
                             ll_engines[row->candidate->options.server]->title);
    return outlook->answer == LL_OUTLOOK_LIKELY ? " It has not been launched yet." : "";
}

const char *ll_answer_summary(ll_arena *arena, const ll_row *row, const ll_outlook *outlook)
{
    const char *why = row->standing == LL_REFUSED_STRUCTURALLY ? ll_row_gist(row) : outlook->why ? outlook->why : "";
    return ll_visible(arena, ll_trim(arena, ll_format(arena, "%s%s%s", why, holding(arena, row, outlook),
                                                      evidence(arena, row, outlook))));
}

/* The part of `whole` from `start` to `end`. */
static const char *bar(ll_arena *arena, uint64_t start, uint64_t end, uint64_t whole)
{
    char cells[BAR];
    for (size_t i = 0; i < BAR; i++) {
        double middle = ((double)i + 0.5) / BAR * (double)whole;
        cells[i] = middle >= (double)start && middle < (double)end ? '#' : '.';
    }
    return ll_copy(arena, cells, whole ? BAR : 0);
}

static void memory_line(ll_buffer *lines, const char *what, const char *size, const char *drawn, const char *note)
{
    const char *line = ll_format(lines->arena, "%-9s %17s  %-20s  %s", what, size, drawn, note);
    ll_buffer_printf(lines, "%s%s", lines->size ? "\n" : "", ll_trim(lines->arena, line));
}

static void add_memory(page *on, const ll_row *row, const ll_forecast *forecast)
{
    ll_arena *arena = on->arena;
    ll_buffer lines = {.arena = arena};
    ll_interval budget = ll_row_budget(row);
    const ll_maybe *request = &row->laws.context_bytes;
    uint64_t weights = 0;
    LL_EACH (rank, row->laws.ranks)
        weights = ll_max(weights, rank->weights_bytes);
    const char *needs = request->known && row->candidate->options.context.kind != LL_CONTEXT_FITTED
                            ? ll_format(arena, "; one request needs %s", ll_size_text(arena, request->value))
                            : "";
    if (row->laws.ranks.count)
        memory_line(&lines, "weights", ll_size_text(arena, weights), bar(arena, 0, weights, budget.high),
                    row->rehearsed ? "from the rehearsal" : "");
    else if (row->screened)
        memory_line(&lines, "weights", ll_size_text(arena, row->screen.figures.artifact_per_rank), "",
                    "roughly: the files' size over the GPUs");
    if (row->kv.bytes.high)
        memory_line(&lines, "KV cache", ll_interval_text(arena, row->kv.bytes),
                    bar(arena, weights, weights + row->kv.bytes.low, budget.high),
                    ll_format(arena, "measured%s", needs));
    else if (forecast->made)
        memory_line(&lines, "KV cache", ll_forecast_size_text(arena, forecast),
                    bar(arena, weights, weights + forecast->kv_bytes.mid, budget.high),
                    ll_format(arena, "%s%s", forecast->given ? "as given" : "estimated", needs));
    else if (request->known)
        memory_line(&lines, "KV cache", ll_size_text(arena, request->value),
                    bar(arena, weights, weights + request->value, budget.high), "needed for one request");
    if (budget.high && lines.size)
        memory_line(&lines, "available", ll_interval_text(arena, budget), "",
                    ll_format(arena, "%.4g%% of the GPU's memory",
                              100 * (double)row->utilization.numerator / (double)row->utilization.denominator));
    if (lines.size) /* llama.cpp's cache is of all devices together */
        add(on, MEMORY, NULL, ll_contents_are_gguf(&row->contents) ? "memory" : "per GPU", ll_buffer_text(&lines));
}

static void add_problems(page *on, const ll_row *row, const ll_outlook *outlook, bool has_fix)
{
    ll_arena *arena = on->arena;
    ll_buffer causes = {.arena = arena};
    ll_causes_print(&causes, &row->causes, !has_fix);
    LL_PUSH(arena, on->blocks, (block){ESSENTIAL, ll_buffer_text(&causes), NULL, false});
    LL_EACH (gap, row->gaps)
        add(on, ESSENTIAL, NULL, "unknown", with_command(arena, gap->text, gap->settle_with));
    LL_EACH (finding, row->findings)
        if (ll_finding_rules_out(finding) || (finding->decisive && finding->answer == LL_ANSWER_CONFLICT))
            add(on, ESSENTIAL, NULL, finding->answer == LL_ANSWER_NO ? "failed" : "disputed",
                with_command(arena,
                             ll_format(arena, "The test that %s%s%s", finding->text, finding->detail ? ": " : "",
                                       finding->detail ? finding->detail : ""),
                             finding->evidence.count
                                 ? ll_format(arena, "loadline show %.12s", finding->evidence.items[0].hex)
                                 : NULL));
    LL_EACH (warning, row->warnings)
        if (warning->would_refuse || warning == outlook->warning)
            add(on, warning == outlook->warning ? ESSENTIAL : PROBLEM, ll_warning_name(warning->code), "problem",
                ll_visible(arena, ll_format(arena, "%s: %s", ll_warning_name(warning->code), warning->text)));
    LL_EACH (needed, row->obligations) {
        if (needed->waiver)
            add(on, ESSENTIAL, NULL, "waived", ll_visible(arena, ll_waiver_text(arena, needed)));
        else if (needed->required)
            add(on, row->served_at ? ESSENTIAL : NEXT_STEP, needed->code, "policy",
                with_command(arena, ll_format(arena, "%s: the policy requires %s", needed->code, needed->text),
                             needed->settle_with));
    }
}

static void add_fix(page *on, const ll_case *one)
{
    ll_arena *arena = on->arena;
    const ll_fix *best = one->fixes.options.items;
    /* For a manifest, the flags are what is to be changed. `loadline fix` has the commands of other hosts. */
    bool whole = !one->request.container.spec && !best->other_hosts && !strchr(best->command, '\n');
    const char *text = ll_format(arena, "%s%s. %s", ll_upper(arena, ll_copy(arena, best->summary, 1)),
                                 best->summary + 1, best->gives_up);
    if (strlen(text) > LONGEST_FIX) {
        add(on, ESSENTIAL, NULL, "fix", "It takes many changes. `loadline fix` with the same arguments lists them.");
        return;
    }
    add(on, ESSENTIAL, NULL, "fix", ll_trim(arena, ll_visible(arena, text)));
    if (whole)
        add(on, PROBLEM, NULL, "", with_command(arena, "", best->command));
    add(on, NEXT_STEP, NULL, "", "`loadline fix` with the same arguments looks for other ways.");
}

static void add_notes(page *on, const ll_row *row, const ll_outlook *outlook)
{
    ll_arena *arena = on->arena;
    LL_EACH (warning, row->warnings)
        if (!warning->would_refuse && warning != outlook->warning)
            add(on, warning->code == LL_WARN_WEIGHTS_ABSENT ? ESSENTIAL : WARNING, ll_warning_name(warning->code),
                "warning", ll_visible(arena, warning->text));
    LL_EACH (assumption, row->assumptions)
        add(on, ASSUMPTION, "an assumption", "assuming", ll_visible(arena, *assumption));
    ll_buffer launches = {.arena = arena};
    ll_other_launches_print(&launches, row);
    ll_other_rehearsal_print(&launches, row);
    LL_PUSH(arena, on->blocks, (block){NEXT_STEP, ll_buffer_text(&launches), "other launches", false});
    LL_EACH (finding, row->findings)
        if (finding->question == LL_Q_ENGINE_LOADS && finding->answer == LL_ANSWER_UNKNOWN && finding->settle_with &&
            row->standing == LL_CALIBRATION_REQUIRED)
            add(on, PROBLEM, "the rehearsal that would tell more", "try first",
                with_command(arena, finding->detail ? finding->detail : "", finding->settle_with));
    if (row->standing != LL_CALIBRATION_REQUIRED || outlook->answer < LL_OUTLOOK_UNSURE ||
        row->contents.strength == LL_ESTIMATED) /* no launch can confirm an estimate */
        return;
    LL_EACH (finding, row->findings) {
        if (finding->question != LL_Q_ENGINE_SERVES || !finding->settle_with)
            continue;
        const char *others = finding->on_other_hosts;
        add(on, NEXT_STEP, "the launch that would confirm it", "to confirm",
            ll_format(arena, "%s%s%s", with_command(arena, "", finding->settle_with), others ? "\n" : "",
                      others ? with_command(arena, ll_other_hosts_text(others), others) : ""));
    }
}

static size_t count_lines(const char *text)
{
    size_t lines = 0;
    for (size_t length; *text; text += length + (text[length] != '\0')) {
        length = strcspn(text, "\n");
        lines += 1 + length / WIDEST_LINE;
    }
    return lines;
}

/* Chooses the blocks that fit in `room` lines, and gives the names of the others. */
static ll_strings choose(page *on, size_t room)
{
    ll_strings left_out = {0};
    size_t used = 0;
    for (importance level = ESSENTIAL; level < IMPORTANCE_COUNT; level++) {
        LL_EACH (each, on->blocks) {
            if (each->level != level || !*each->text)
                continue;
            each->shown = level == ESSENTIAL || used + count_lines(each->text) <= room;
            used += each->shown ? count_lines(each->text) : 0;
            if (!each->shown && each->code && !ll_strings_have(&left_out, each->code))
                LL_PUSH(on->arena, left_out, each->code);
        }
    }
    return left_out;
}

static void print_brief(ll_buffer *out, page *on, size_t room)
{
    ll_buffer more = {.arena = on->arena};
    ll_strings left_out = choose(on, room);
    /* The line that names the rest needs room too, which may leave out more. */
    for (size_t kept_free = 0; left_out.count; left_out = choose(on, room - ll_min(kept_free, room))) {
        more.size = 0;
        ll_print_item(&more, "more", LL_VERDICT_COLUMN,
                      ll_format(on->arena, "--verbose also shows: %s", ll_join(on->arena, &left_out, ", ")));
        if (count_lines(ll_buffer_text(&more)) <= kept_free)
            break;
        kept_free = count_lines(ll_buffer_text(&more));
    }
    bool first = true;
    LL_EACH (each, on->blocks) {
        ll_buffer_printf(out, "%s%s", each->shown && first ? "\n" : "", each->shown ? each->text : "");
        first &= !each->shown;
    }
    ll_buffer_puts(out, ll_buffer_text(&more));
}

const char *ll_answer_heading(ll_arena *arena, const ll_case *one)
{
    const ll_row *row = &one->row;
    ll_buffer heading = {.arena = arena};
    ll_buffer_printf(&heading, "%s: %s\n%s\n", ll_standing_heading(arena, row->standing),
                     row->standing == LL_MODELING_REQUIRED ? "cannot be checked yet"
                                                           : ll_outlook_phrase(arena, &one->outlook),
                     ll_row_title(arena, row));
    ll_print_paragraphs(&heading, ll_answer_summary(arena, row, &one->outlook));
    return ll_buffer_text(&heading);
}

void ll_answer_print(ll_buffer *out, const ll_case *one, ll_detail detail, size_t lines_after)
{
    ll_arena *arena = out->arena;
    const ll_row *row = &one->row;
    page on = {.arena = arena};
    const char *heading = ll_answer_heading(arena, one);
    ll_buffer_puts(out, heading);
    if (detail == LL_VERBOSE) {
        ll_row_print_findings(out, row, &one->forecast);
        ll_fixes_print(out, one, &one->fixes);
        return;
    }
    /* Where Loadline only cannot count a feature, dropping that feature is no advice to lead with. */
    bool uncounted = one->outlook.answer == LL_OUTLOOK_UNSURE && !one->outlook.max_context.known &&
                     (one->outlook.warning || one->forecast.uncounted);
    bool has_fix = one->fixes.options.count && !uncounted;
    add_problems(&on, row, &one->outlook, has_fix);
    if (has_fix)
        add_fix(&on, one);
    add_memory(&on, row, &one->forecast);
    add_notes(&on, row, &one->outlook);
    print_brief(out, &on, MOST_LINES - ll_min(count_lines(heading) + 1 + lines_after, MOST_LINES));
}
