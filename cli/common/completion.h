/*
 * What a shell may complete a word with, from a program's table of commands. The scripts in cli/data/ only pass the
 * line on, so they never change with the table.
 *
 * The answer's first line is "words", "files", "folders" or "programs". After "words", each line is a candidate for the
 * whole word, then a blank and its description if it has one.
 */
#ifndef LL_CLI_COMMON_COMPLETION_H
#define LL_CLI_COMMON_COMPLETION_H

#include "cli/common/command.h"

/* `line` follows the program's name, and its last word, which may be "", is the one being typed. */
ll_status ll_complete(ll_buffer *out, const ll_program *program, const ll_strings *line);

#endif
