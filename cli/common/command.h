/* Commands: one description of each, from which parsing, help, manual pages and completion all follow. */
#ifndef LL_CLI_COMMON_COMMAND_H
#define LL_CLI_COMMON_COMMAND_H

#include "cli/common/call.h"

typedef struct {
    const char *name; /* without the dashes */
    const char *
        value; /* a placeholder, which also says how it is completed, or choices as in "text|json"; NULL for a switch */
    const char *help; /* only a flag whose help says "may be repeated" takes several values */
} ll_flag;

bool ll_flag_repeats(const ll_flag *flag);
/* Adds one use of a flag. It is wrong usage if that would replace an earlier value. */
ll_status ll_flag_add(ll_settings *flags, ll_arena *arena, const ll_flag *flag, const char *value);

typedef struct {
    const char *name;  /* one word, or two as in "add facts" */
    const char *usage; /* what follows the name; several forms are on lines of their own */
    const char *summary;
    const char *about;    /* more help, or NULL */
    const ll_flag *flags; /* ends with an empty one; or NULL */
    size_t fewest_operands, most_operands;
    bool takes_engine_flags, takes_rest;
    ll_status (*run)(ll_call *call);
    const char *guesses; /* other names that people try for it, as patterns; or NULL */
} ll_command;

typedef struct {
    const char *name, *summary;
    const ll_command *const *commands; /* ends with NULL */
    const ll_setting
        *headings;        /* the first command of each group, with its heading; ends with an empty one, or is NULL */
    const ll_flag *flags; /* of every command, besides --json and --help; or NULL */
    const char *about;    /* with examples, in place of the summary; or NULL */
    const ll_setting *variables; /* of the environment, each with its meaning; ends with an empty one, or is NULL */
} ll_program;

/*
 * Returns the exit code: the command's, 1 for an error, 2 for wrong usage. In place of a command, `--complete WORD...`
 * answers a shell and `--manual DIR` writes the manual pages.
 */
int ll_program_run(const ll_program *program, int count, char **words);

#endif
