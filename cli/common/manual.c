#include "cli/common/manual.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/common/help.h"
#include "cli/common/invocation.h"

#include <string.h>

/* roff would set these as typographer's marks, which cannot be pasted into a shell. */
static const char *escape_of(uint32_t point)
{
    switch (point) {
    case '\\':
        return "\\e";
    case '-':
        return "\\-";
    case '\'':
        return "\\(aq";
    case '"':
        return "\\(dq";
    case '^':
        return "\\(ha";
    case '~':
        return "\\(ti";
    default:
        return NULL;
    }
}

/* As roff, line for line, with what stands in backquotes in bold. */
static const char *roff(ll_arena *arena, const char *text)
{
    ll_buffer out = {.arena = arena};
    bool bold = false;
    uint32_t point = '\n';
    for (ll_span left = ll_span_of(text); left.size;) {
        ll_buffer_puts(&out, point == '\n' && *left.data == '.' ? "\\&" : "");
        size_t length = ll_next_character(&point, left);
        if (point == '`') {
            bold = !bold;
            ll_buffer_puts(&out, bold ? "\\fB" : "\\fR");
        } else if (escape_of(point)) {
            ll_buffer_puts(&out, escape_of(point));
        } else if (point > '~') {
            ll_buffer_printf(&out, "\\[u%04X]", (unsigned)point);
        } else {
            ll_buffer_add(&out, left.data, length);
        }
        left = (ll_span){left.data + length, left.size - length};
    }
    return ll_buffer_text(&out);
}

/* roff fills the lines again, but for an indented one, which it leaves a line of its own. */
static void put_paragraphs(ll_buffer *out, const char *text)
{
    for (const char *line = roff(out->arena, text); *line;) {
        size_t length = strcspn(line, "\n"), shown = length;
        while (shown && line[shown - 1] == ' ')
            shown--;
        if (shown)
            ll_buffer_printf(out, "%.*s\n%s", (int)shown, line, *line == ' ' ? ".br\n" : "");
        else
            ll_buffer_puts(out, ".PP\n");
        line += length + (line[length] != '\0');
    }
}

static void put_item(ll_buffer *out, const char *name, const char *value, const char *text)
{
    ll_buffer_printf(out, ".TP\n\\fB%s\\fR", roff(out->arena, name));
    if (value)
        ll_buffer_printf(out, " \\fI%s\\fR", roff(out->arena, value));
    ll_buffer_puts(out, "\n");
    put_paragraphs(out, text);
}

static void put_flags(ll_buffer *out, const ll_program *program, const ll_command *command)
{
    ll_flags flags = ll_flags_of(out->arena, program, command);
    ll_buffer_puts(out, ".SH OPTIONS\n");
    LL_EACH (flag, flags)
        put_item(out, ll_format(out->arena, "--%s", flag->name), flag->value, flag->help);
}

static void put_form(ll_buffer *out, const char *name, const char *form)
{
    ll_buffer_printf(out, ".SY \"%s\"\n", roff(out->arena, name));
    put_paragraphs(out, form);
    ll_buffer_puts(out, ".YS\n");
}

/* The page has no date, so that one source always gives the same bytes. */
static ll_buffer begin_page(ll_arena *arena, const char *name, const char *summary)
{
    ll_buffer out = {.arena = arena};
    ll_buffer_printf(&out, ".TH %s 1 \"\" \"Loadline " LL_VERSION "\" \"Loadline Manual\"\n",
                     roff(arena, ll_upper(arena, name)));
    ll_buffer_printf(&out, ".nr HY 0\n.nh\n.ds AD l\n.ad l\n.SH NAME\n%s \\- %s\n.SH SYNOPSIS\n", roff(arena, name),
                     roff(arena, summary));
    return out;
}

static ll_status end_page(ll_buffer *page, const char *see_also, const char *folder, const char *name)
{
    ll_arena *arena = page->arena;
    ll_buffer_puts(page, ".SH \"SEE ALSO\"\n");
    if (see_also)
        ll_buffer_printf(page, ".BR %s (1)\n.PP\n", roff(arena, see_also));
    put_paragraphs(page, LL_WHERE_THE_DOCS_ARE);
    const char *path = ll_format(arena, "%s/%s.1", folder, name);
    LL_TRY(ll_arena_status(arena));
    return ll_file_write(arena, path, ll_buffer_span(page), 0644, LL_FILE_REPLACE);
}

static const char *page_name(ll_arena *arena, const ll_program *program, const ll_command *command)
{
    ll_strings words = ll_split(arena, command->name, " ");
    return ll_format(arena, "%s-%s", program->name, ll_join(arena, &words, "-"));
}

static ll_status write_command(ll_arena *arena, const ll_program *program, const ll_command *command,
                               const char *folder)
{
    const char *name = page_name(arena, program, command);
    ll_buffer page = begin_page(arena, name, command->summary);
    ll_strings forms = ll_command_forms(arena, command);
    LL_EACH (form, forms)
        put_form(&page, ll_format(arena, "%s %s", program->name, command->name), *form);
    ll_buffer_puts(&page, ".SH DESCRIPTION\n");
    put_paragraphs(&page, ll_command_about(command));
    put_flags(&page, program, command);
    return end_page(&page, program->name, folder, name);
}

static ll_status write_program(ll_arena *arena, const ll_program *program, const char *folder)
{
    ll_buffer page = begin_page(arena, program->name, program->summary);
    put_form(&page, program->name, "COMMAND ...");
    put_form(&page, program->name, "--version");
    ll_buffer_puts(&page, ".SH DESCRIPTION\n");
    put_paragraphs(&page, program->about ? program->about : program->summary);
    ll_buffer_puts(&page, ".SH COMMANDS\n");
    for (const ll_command *const *command = program->commands; *command; command++)
        put_item(&page, (*command)->name, NULL,
                 ll_format(arena, "%s; see `%s`(1)", (*command)->summary, page_name(arena, program, *command)));
    put_flags(&page, program, NULL);
    if (program->variables)
        ll_buffer_puts(&page, ".SH ENVIRONMENT\n");
    for (const ll_setting *variable = program->variables; variable && variable->name; variable++)
        put_item(&page, variable->name, NULL, variable->value);
    ll_buffer_puts(&page, ".SH \"EXIT STATUS\"\n");
    put_paragraphs(&page, "1 is an error and 2 is wrong usage. A command's own page gives any other code that it has.");
    return end_page(&page, NULL, folder, program->name);
}

ll_status ll_manual_write(ll_arena *arena, const ll_program *program, const char *folder)
{
    LL_TRY(ll_make_folders(arena, folder, 0755));
    for (const ll_command *const *command = program->commands; *command; command++)
        LL_TRY(write_command(arena, program, *command, folder));
    return write_program(arena, program, folder);
}
