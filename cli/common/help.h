/* What --help prints. */
#ifndef LL_CLI_COMMON_HELP_H
#define LL_CLI_COMMON_HELP_H

#include "cli/common/command.h"

/* For any text that names a page or an example, which an installed program has no checkout for. */
#define LL_WHERE_THE_DOCS_ARE \
    "docs/ and examples/ are in the source, and are installed in share/doc/loadline below /usr or another prefix."

void ll_help_command(ll_buffer *out, const ll_program *program, const ll_command *command);
/* `group` keeps to the commands that begin with it, if there are any. */
void ll_help_program(ll_buffer *out, const ll_program *program, const char *group);

/* What may follow the command's name: at least one form, which may be "". */
ll_strings ll_command_forms(ll_arena *arena, const ll_command *command);
const char *ll_command_about(const ll_command *command);

#endif
