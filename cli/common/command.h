/* Commands: one description of each, from which parsing and help both follow. Shared by every program. */
#ifndef LL_CLI_COMMON_COMMAND_H
#define LL_CLI_COMMON_COMMAND_H

#include "base/buffer.h"
#include "rules/options.h"

typedef struct {
    const char *name;  /* without the dashes */
    const char *value; /* its placeholder in the help; NULL for a switch */
    const char *help;
} ll_flag;

/* One run of a command. */
typedef struct {
    ll_arena *arena;
    const char *program;
    ll_strings operands;
    ll_settings flags;        /* in the order given, with "true" for a switch */
    ll_settings engine_flags; /* vLLM's own, as ll_options_set takes them */
    ll_strings rest;          /* the words after "--" */
    bool json;
    ll_buffer out; /* goes to standard output, and only if the command succeeds */
    bool verbatim; /* `out` is raw bytes, to be kept from a terminal alone */
    int exit_code; /* of a command that succeeds */
} ll_call;

typedef struct {
    const char *name;  /* one word, or two as in "add facts" */
    const char *usage; /* what follows the name; several forms are on lines of their own */
    const char *summary;
    const char *about;    /* more help, or NULL */
    const ll_flag *flags; /* ends with an empty one; or NULL */
    size_t fewest_operands, most_operands;
    bool takes_engine_flags, takes_rest;
    ll_status (*run)(ll_call *call);
} ll_command;

typedef struct {
    const char *name, *summary;
    const ll_command *const *commands; /* ends with NULL */
    const ll_flag *flags;              /* of every command, besides --json and --help; or NULL */
} ll_program;

/* Returns the exit code: the command's, 1 for an error, 2 for wrong usage. */
int ll_program_run(const ll_program *program, int count, char **words);

/* The last value given, or NULL. */
const char *ll_call_flag(const ll_call *call, const char *name);
ll_strings ll_call_flags(const ll_call *call, const char *name);
/* --timeout, given as whole seconds or as in "30m": from 1 to `most` seconds, and `usual` without it. */
ll_status ll_call_timeout(uint64_t *seconds, const ll_call *call, uint32_t usual, uint32_t most);
/* Prints a new JSON value, and releases it. */
ll_status ll_call_print_json(ll_call *call, json_t *value);

#endif
