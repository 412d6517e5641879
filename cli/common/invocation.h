/* Which command a command line names, and which flags that command takes. Parsing, help and completion share it. */
#ifndef LL_CLI_COMMON_INVOCATION_H
#define LL_CLI_COMMON_INVOCATION_H

#include "cli/common/command.h"

typedef struct {
    const ll_program *program;
    const ll_command *command; /* NULL if the words name none */
    const char *name;          /* the word in the command's place, or "" */
    ll_strings words;          /* those that are left once the command's name is taken out */
} ll_invocation;

typedef LL_LIST(ll_flag) ll_flags;

/* `words` follow the program's name. The program's own flags may stand before the command, and `help` means --help. */
ll_invocation ll_invocation_of(ll_arena *arena, const ll_program *program, const ll_strings *words);
/* The command's, the program's, then --json and --help. `command` may be NULL. */
ll_flags ll_flags_of(ll_arena *arena, const ll_program *program, const ll_command *command);
/* The first flag within `edits` of a word such as "--on" or "--on=t4", or NULL. */
const ll_flag *ll_invocation_flag(ll_arena *arena, const ll_invocation *asked, const char *word, size_t edits);

#endif
