#include "cli/views/diagnosis.h"

#include "base/secrets.h"
#include "cli/common/print.h"
#include "core/json/verdict.h"

#include <inttypes.h>
#include <string.h>

enum {
    COLUMN = 14,
    LONGEST_QUOTE = 290
};

static const char *engine_of(ll_arena *arena, const ll_engine_run *run)
{
    const char *title = ll_engines[run->server]->title;
    return run->version ? ll_format(arena, "%s %s", title, run->version) : title;
}

static const char *headline(ll_arena *arena, const ll_diagnosis *diagnosis)
{
    static const char *const reached[] = {"before the weights were loaded", "after the weights were loaded",
                                          "after the KV cache was made"};
    const ll_engine_run *run = diagnosis->run;
    const char *engine = engine_of(arena, run), *model = diagnosis->model ? diagnosis->model : "the model";
    if (run->failure.kind)
        return ll_format(arena, "%s %s %s. %s", engine,
                         run->stage >= LL_STAGE_READY ? "failed while serving" : "could not start", model,
                         diagnosis->cause);
    if (run->stage >= LL_STAGE_READY)
        return ll_format(arena, "This launch did not fail. %s started %s, and %s.", engine, model,
                         run->stage == LL_STAGE_SERVED ? "served requests" : "was ready for requests");
    return ll_format(arena,
                     "The log shows no failure, but it ends %s, with %s not yet ready. It may be cut short or lack "
                     "standard error, or the engine may still be starting. If the process is gone, look for an "
                     "out-of-memory kill in `dmesg` or `kubectl describe pod`.",
                     reached[run->stage], engine);
}

static const char *quote(ll_arena *arena, const char *text)
{
    const char *details = strstr(text, " [type="); /* pydantic's, which say nothing to a user */
    size_t size = details ? (size_t)(details - text) : strlen(text), end = LONGEST_QUOTE;
    if (size <= LONGEST_QUOTE)
        return ll_copy(arena, text, size);
    while (end && text[end] != ' ')
        end--;
    return ll_format(arena, "%.*s ...", (int)(end ? end : strcspn(text, " ")), text);
}

static const char *changes_text(ll_arena *arena, const ll_changes *changes)
{
    ll_strings used = {0}, removed = {0};
    LL_EACH (variable, changes->variables)
        LL_PUSH(arena, used, ll_format(arena, "%s=%s", variable->name, variable->value));
    LL_EACH (flag, changes->flags)
        if (flag->value)
            LL_PUSH(arena, used, ll_flag_text_for_shell(arena, flag));
        else
            LL_PUSH(arena, removed, ll_format(arena, "--%s", flag->name));
    const char *uses = used.count ? ll_format(arena, "Use %s. ", ll_join(arena, &used, " ")) : "";
    return removed.count ? ll_format(arena, "%sRemove %s. ", uses, ll_join(arena, &removed, " and ")) : uses;
}

static const char *outlook_text(ll_arena *arena, const ll_correction *correction)
{
    const ll_outlook *outlook = &correction->outlook;
    if (outlook->answer >= LL_OUTLOOK_LIKELY)
        return ll_format(arena, "It is likely to start on %s.", correction->on);
    return ll_format(arena, "With this change, on %s it %s. %s", correction->on,
                     outlook->answer == LL_OUTLOOK_FAILS      ? "would still not start"
                     : outlook->answer == LL_OUTLOOK_UNLIKELY ? "is still unlikely to start"
                                                              : "is not known whether it would start",
                     outlook->why ? outlook->why : "");
}

/* What the user should know about how far the log could be trusted. */
static ll_strings notes_of(ll_arena *arena, const ll_diagnosis *diagnosis)
{
    const ll_logged_command *logged = &diagnosis->logged;
    ll_strings notes = {0};
    if (diagnosis->engine_assumed)
        LL_PUSH(arena, notes,
                ll_format(arena, "No line names the engine, so it is taken to be %s.",
                          ll_engines[diagnosis->run->server]->title));
    else if (diagnosis->run->failure.survivable)
        LL_PUSH(arena, notes, "The log does not show the engine exiting, so it may have survived this error.");
    if (diagnosis->correction.command && !logged->whole)
        LL_PUSH(arena, notes,
                "The log does not show the whole command. Add your other flags, or give your command after --.");
    if (diagnosis->correction.command && logged->left_out.count)
        LL_PUSH(arena, notes,
                ll_format(arena, "If you gave %s, add that again. The value could not be taken from the log.",
                          ll_join(arena, &logged->left_out, " and ")));
    if (diagnosis->correction.command && strstr(diagnosis->correction.command, LL_REDACTED))
        LL_PUSH(arena, notes, "Put your secret back where the command says " LL_REDACTED ".");
    if (diagnosis->other_failure)
        LL_PUSH(arena, notes,
                ll_format(arena, "Another start in this log failed at line %" PRIu64 " (%s).",
                          diagnosis->other_failure->failure.line,
                          ll_failure_name(diagnosis->other_failure->failure.kind)));
    return notes;
}

static void print_sentences(ll_buffer *out, const char *label, const char *text)
{
    ll_print_item(out, label, COLUMN, ll_visible(out->arena, ll_trim(out->arena, text)));
}

static void print_failure(ll_buffer *out, const ll_run_failure *failure, const ll_correction *correction)
{
    ll_arena *arena = out->arena;
    const char *changes = changes_text(arena, &correction->changes);
    print_sentences(out, ll_format(arena, "line %" PRIu64, failure->line), quote(arena, failure->text));
    print_sentences(out, *changes ? "change" : "what to do", ll_format(arena, "%s%s", changes, correction->action));
    if (correction->command)
        ll_print_item(out, "command", COLUMN, ll_format(arena, "$ %s", correction->command));
    if (correction->checked)
        print_sentences(out, "checked", outlook_text(arena, correction));
    else if (correction->unchecked)
        print_sentences(
            out, "not checked",
            ll_format(arena, "%s%s", correction->unchecked, correction->check ? " Or check it yourself:" : ""));
    if (correction->check)
        ll_print_item(out, "", COLUMN, ll_format(arena, "$ %s", correction->check));
}

void ll_diagnosis_print(ll_buffer *out, const ll_diagnosis *diagnosis)
{
    ll_arena *arena = out->arena;
    ll_strings notes = notes_of(arena, diagnosis);
    ll_print_paragraphs(out, ll_format(arena, "%s\n", ll_visible(arena, headline(arena, diagnosis))));
    ll_buffer_puts(out, diagnosis->cause || notes.count ? "\n" : "");
    if (diagnosis->cause)
        print_failure(out, &diagnosis->run->failure, &diagnosis->correction);
    if (notes.count)
        print_sentences(out, "note", ll_join(arena, &notes, " "));
}

static json_t *settings_json(const ll_settings *settings)
{
    json_t *object = json_object();
    LL_EACH (setting, *settings)
        object = ll_json_put(object, setting->name, setting->value ? json_string(setting->value) : json_null());
    return object;
}

json_t *ll_diagnosis_json(ll_arena *arena, const ll_diagnosis *diagnosis)
{
    const ll_engine_run *run = diagnosis->run;
    const ll_correction *correction = &diagnosis->correction;
    ll_strings notes = notes_of(arena, diagnosis);
    json_t *failure = !run->failure.kind ? json_null()
                                         : json_pack("{ss ss so ss}", "kind", ll_failure_name(run->failure.kind),
                                                     "class", ll_blame_name(run->failure.blame), "line",
                                                     ll_json_integer(run->failure.line), "text", run->failure.text);
    return json_pack("{ss ss ss ss ss? so? ss so ss? ss? so so so? so? so ss? so? so}", "schema", "loadline.why/1",
                     "outcome", ll_run_outcome(run), "summary", headline(arena, diagnosis), "engine",
                     ll_server_names[run->server], "version", run->version, "model", ll_json_text(diagnosis->model),
                     "stage", ll_run_stage_name(run->stage), "failure", failure, "cause", diagnosis->cause, "advice",
                     correction->action, "changes", settings_json(&correction->changes.flags), "variables",
                     settings_json(&correction->changes.variables), "command", ll_json_text(correction->command), "on",
                     ll_json_text(correction->on), "outlook",
                     correction->checked ? ll_outlook_json(&correction->outlook) : json_null(), "not_checked",
                     correction->unchecked, "check", ll_json_text(correction->check), "notes", ll_json_strings(&notes));
}
