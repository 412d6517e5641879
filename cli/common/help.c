#include "cli/common/help.h"

#include "cli/common/invocation.h"
#include "cli/common/print.h"

#include <string.h>

enum {
    COMMAND_COLUMN = 16,
    FLAG_COLUMN = 26
};

ll_strings ll_command_forms(ll_arena *arena, const ll_command *command)
{
    ll_strings forms = ll_split(arena, command->usage, "\n");
    if (!forms.count)
        LL_PUSH(arena, forms, "");
    return forms;
}

const char *ll_command_about(const ll_command *command)
{
    return command->about ? command->about : command->summary;
}

/* A label that overruns its column has a line to itself. */
static void describe_flag(ll_buffer *out, const ll_flag *flag)
{
    const char *label =
        ll_format(out->arena, "--%s%s%s", flag->name, flag->value ? " " : "", flag->value ? flag->value : "");
    bool overruns = strlen(label) + strlen("   ") > FLAG_COLUMN;
    if (overruns)
        ll_buffer_printf(out, "  %s\n", label);
    ll_print_item(out, overruns ? "" : label, FLAG_COLUMN, flag->help);
}

void ll_help_command(ll_buffer *out, const ll_program *program, const ll_command *command)
{
    ll_strings forms = ll_command_forms(out->arena, command);
    ll_flags flags = ll_flags_of(out->arena, program, command);
    LL_EACH (form, forms)
        ll_buffer_printf(out, "%s %s %s%s%s\n", form == forms.items ? "usage:" : "      ", program->name, command->name,
                         **form ? " " : "", *form);
    ll_print_paragraphs(out, ll_format(out->arena, "\n%s\n\n", ll_command_about(command)));
    LL_EACH (flag, flags)
        describe_flag(out, flag);
    const char *said = ll_buffer_text(out);
    if (strstr(said, "docs/") || strstr(said, "examples/"))
        ll_print_paragraphs(out, "\n" LL_WHERE_THE_DOCS_ARE);
}

void ll_help_program(ll_buffer *out, const ll_program *program, const char *group)
{
    bool any = false;
    for (const ll_command *const *command = program->commands; *command; command++)
        any = any || ll_starts_with((*command)->name, group);
    bool whole = !any || !*group;
    ll_print_paragraphs(out, ll_format(out->arena, "usage: %s COMMAND ...\n\n%s\n%s", program->name,
                                       whole && program->about ? program->about : program->summary,
                                       whole && program->headings ? "" : "\n"));
    for (const ll_command *const *command = program->commands; *command; command++) {
        for (const ll_setting *heading = program->headings; whole && heading && heading->name; heading++)
            if (ll_equal(heading->name, (*command)->name))
                ll_buffer_printf(out, "\n%s\n", heading->value);
        if (whole || ll_starts_with((*command)->name, group))
            ll_print_item(out, (*command)->name, COMMAND_COLUMN, (*command)->summary);
    }
    ll_print_paragraphs(out, ll_format(out->arena,
                                       "\nEvery command takes --json and --help. `%s --version` prints the version.",
                                       program->name));
}
