#include "cli/witness/view.h"

#include "base/text.h"
#include "cli/witness/escape.h"

enum {
    MOST_PLACED = 50 /* annotations that get their line: GitHub shows no more, and each line costs a parse */
};

static const char *const outcome_names[] = {"red",         "stayed-green",  "changed-nothing",
                                            "not-applied", "red-otherwise", "skipped"};
static const char *const outcome_texts[] = {"failed as it should",
                                            "still passed",
                                            "changed nothing",
                                            "could not be applied",
                                            "failed, but not as its `then` says",
                                            "was skipped"};
static const char *const kinship_names[] = {"same", "ancestor", "unrelated", "unknown"};

static const char *tally_text(ll_arena *arena, const ll_suite_result *result)
{
    size_t all = result->testimonies.count, tried = result->controls - result->controls_skipped;
    return ll_format(arena, "%s: %zu of %zu %s; %s.", result->failed || result->controls_failed ? "FAILED" : "PASSED",
                     all - result->failed, all, all == 1 ? "witness holds" : "witnesses hold",
                     tried ? ll_format(arena, "%zu of %s failed as required", tried - result->controls_failed,
                                       ll_plural(arena, tried, "control"))
                           : "no control was tried");
}

static const char *control_text(ll_arena *arena, const ll_control_result *tried)
{
    return ll_format(arena, "control '%s' %s: %s", tried->control->name, outcome_texts[tried->outcome], tried->text);
}

/* One line for each miss, then the gate's run and the end of its log. Each begins with `lead` and a word of ours. */
static const char *details_of(ll_arena *arena, const ll_testimony *told, const char *lead)
{
    ll_buffer text = {.arena = arena};
    ll_strings log = ll_split(arena, told->gate.log_tail ? told->gate.log_tail : "", "\r\n");
    LL_EACH (miss, told->misses)
        ll_buffer_printf(&text, "%s%s: %s\n", lead, ll_escape_line(arena, miss->what),
                         ll_escape_line(arena, miss->text));
    LL_EACH (note, told->notes)
        ll_buffer_printf(&text, "%snote: %s\n", lead, ll_escape_line(arena, note->text));
    if (told->gate.summary)
        ll_buffer_printf(&text, "%sgate: %s\n", lead, ll_escape_line(arena, told->gate.summary));
    LL_EACH (line, log)
        ll_buffer_printf(&text, "%s| %s\n", lead, ll_escape_line(arena, *line));
    return ll_buffer_text(&text);
}

void ll_suite_print(ll_buffer *out, const ll_suite_result *result)
{
    ll_arena *arena = out->arena;
    LL_EACH (told, result->testimonies) {
        ll_buffer_printf(out, "%-7s %s", told->misses.count ? "FAILED" : "ok", ll_escape_line(arena, told->name));
        if (told->row)
            ll_buffer_printf(out, " (%s)", ll_standing_name(told->row->standing));
        ll_buffer_printf(out, "\n%s", details_of(arena, told, "          "));
        LL_EACH (tried, told->controls) {
            if (ll_control_failed(tried))
                ll_buffer_printf(out, "FAILED    %s\n", ll_escape_line(arena, control_text(arena, tried)));
            else if (tried->outcome == LL_CONTROL_RED)
                ll_buffer_printf(out, "ok        fails under: %s\n", ll_escape_line(arena, tried->control->name));
        }
    }
    ll_buffer_printf(out, "\n%s\n", tally_text(arena, result));
}

static void open_case(ll_buffer *out, const ll_suite_result *result, const char *name)
{
    ll_buffer_printf(out, "    <testcase classname=\"%s\" name=\"%s\">", ll_escape_xml(out->arena, result->suite->path),
                     ll_escape_xml(out->arena, name));
}

static void print_junit_control(ll_buffer *out, const ll_suite_result *result, const ll_testimony *told,
                                const ll_control_result *tried)
{
    const char *text = ll_escape_xml(out->arena, control_text(out->arena, tried));
    open_case(out, result,
              ll_format(out->arena, "%s / control %td: %s", told->name, tried - told->controls.items + 1,
                        tried->control->name));
    if (ll_control_failed(tried))
        ll_buffer_printf(out, "<failure type=\"%s\" message=\"%s\">%s</failure>", outcome_names[tried->outcome], text,
                         text);
    else if (tried->outcome == LL_CONTROL_SKIPPED)
        ll_buffer_printf(out, "<skipped message=\"%s\"/>", text);
    ll_buffer_puts(out, "</testcase>\n");
}

void ll_suite_print_junit(ll_buffer *out, const ll_suite_result *result)
{
    ll_arena *arena = out->arena;
    const char *counts =
        ll_format(arena, "tests=\"%zu\" failures=\"%zu\" errors=\"0\"", result->testimonies.count + result->controls,
                  result->failed + result->controls_failed);
    ll_buffer_printf(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"loadline witness\" %s>\n",
                     counts);
    ll_buffer_printf(out, "  <testsuite name=\"%s\" %s skipped=\"%zu\">\n", ll_escape_xml(arena, result->suite->path),
                     counts, result->controls_skipped);
    LL_EACH (told, result->testimonies) {
        const char *details = ll_escape_xml(arena, details_of(arena, told, ""));
        open_case(out, result, told->name);
        if (told->misses.count)
            ll_buffer_printf(out, "<failure type=\"%s\" message=\"%s\">%s</failure>",
                             ll_escape_xml(arena, told->misses.items[0].what),
                             ll_escape_xml(arena, told->misses.items[0].text), details);
        else if (*details)
            ll_buffer_printf(out, "<system-out>%s</system-out>", details);
        ll_buffer_puts(out, "</testcase>\n");
        LL_EACH (tried, told->controls)
            print_junit_control(out, result, told, tried);
    }
    ll_buffer_puts(out, "  </testsuite>\n</testsuites>\n");
}

void ll_suite_print_junit_error(ll_buffer *out, const char *path, const char *error)
{
    const char *name = ll_escape_xml(out->arena, path);
    ll_buffer_printf(out,
                     "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"loadline witness\">\n"
                     "  <testsuite name=\"%s\" tests=\"1\" failures=\"0\" errors=\"1\">\n"
                     "    <testcase classname=\"%s\" name=\"the suite\"><error message=\"%s\"/></testcase>\n"
                     "  </testsuite>\n</testsuites>\n",
                     name, name, ll_escape_xml(out->arena, error));
}

/* `control` may be NULL. */
static void annotate(ll_buffer *out, size_t *count, const ll_suite *suite, const ll_testimony *told,
                     const ll_control *control, const char *text)
{
    ll_arena *arena = out->arena;
    ll_buffer_printf(out, "::%s ", control || told->misses.count ? "error" : "notice");
    if (!ll_equal(suite->path, "-")) {
        ll_buffer_printf(out, "file=%s,",
                         ll_escape_annotation(arena, suite->path + (ll_starts_with(suite->path, "./") ? 2 : 0), true));
        if ((*count)++ < MOST_PLACED)
            ll_buffer_printf(out, "line=%zu,", ll_suite_line(suite, arena, told->witness, control));
    }
    ll_buffer_printf(out, "title=%s::%s\n", ll_escape_annotation(arena, told->name, true),
                     ll_escape_annotation(arena, ll_trim(arena, text), false));
}

void ll_suite_print_github(ll_buffer *out, const ll_suite_result *result)
{
    size_t count = 0;
    LL_EACH (told, result->testimonies) {
        if (told->misses.count || told->notes.count || (told->gate.run && told->gate.kinship == LL_COMMIT_ANCESTOR))
            annotate(out, &count, result->suite, told, NULL, details_of(out->arena, told, ""));
        LL_EACH (tried, told->controls)
            if (ll_control_failed(tried))
                annotate(out, &count, result->suite, told, tried->control, control_text(out->arena, tried));
    }
    ll_buffer_printf(out, "%s\n", tally_text(out->arena, result));
}

static json_t *gate_json(const ll_testimony *told)
{
    const ll_gate_finding *gate = &told->gate;
    const ll_gate_run *run = gate->run;
    return json_pack("{so so? ss? ss? so so? so?}", "name", ll_json_text(told->witness->gate->name), "run",
                     run ? ll_json_digest(&run->record) : NULL, "commit", run ? run->commit : NULL, "commit_is",
                     run ? kinship_names[gate->kinship] : NULL, "changed", ll_json_strings(&gate->changed),
                     "fail_first", gate->fail_first ? ll_json_digest(&gate->fail_first->record) : NULL, "log_tail",
                     ll_json_text(gate->log_tail));
}

static json_t *testimony_json(const ll_testimony *told)
{
    json_t *failures = json_array(), *controls = json_array(), *notes = json_array();
    LL_EACH (note, told->notes)
        notes = ll_json_push(
            notes, json_pack("{ss so}", "code", ll_warning_name(note->code), "text", ll_json_text(note->text)));
    LL_EACH (miss, told->misses)
        failures = ll_json_push(
            failures, json_pack("{so so}", "what", ll_json_text(miss->what), "text", ll_json_text(miss->text)));
    LL_EACH (tried, told->controls)
        controls = ll_json_push(controls, json_pack("{so ss so}", "name", ll_json_text(tried->control->name), "outcome",
                                                    outcome_names[tried->outcome], "text", ll_json_text(tried->text)));
    return json_pack("{so sb ss? so so? so so}", "name", ll_json_text(told->name), "holds", !told->misses.count,
                     "standing", told->row ? ll_standing_name(told->row->standing) : NULL, "failures", failures, "gate",
                     told->witness->gate ? gate_json(told) : NULL, "controls", controls, "notes", notes);
}

ll_status ll_suite_json(json_t **out, const ll_suite_result *result)
{
    json_t *basis = NULL;
    LL_TRY(ll_judging_basis(&basis, &result->job));
    json_t *witnesses = json_array();
    LL_EACH (told, result->testimonies)
        witnesses = ll_json_push(witnesses, testimony_json(told));
    *out =
        json_pack("{ss sb so so so sO}", "schema", "loadline.witness/1", "passed",
                  !result->failed && !result->controls_failed, "failed_witnesses", ll_json_integer(result->failed),
                  "failed_controls", ll_json_integer(result->controls_failed), "witnesses", witnesses, "basis", basis);
    return *out ? LL_OK : ll_fail_memory();
}
