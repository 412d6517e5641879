/* The words of a command line, as a shell gives them and as people paste them. Nothing is expanded. */
#ifndef LL_BASE_WORDS_H
#define LL_BASE_WORDS_H

#include "base/buffer.h"

#include <stdbool.h>

bool ll_word_is_flag(const char *word);
bool ll_word_is_assignment(const char *word);
/* A pipe, a redirection or the like. */
bool ll_word_ends_command(const char *word);
/* What is left of a continued line: blanks, or a shell's, PowerShell's or cmd's mark alone. */
bool ll_word_continues_line(const char *word);
/* Fails, with the spelling that was meant, if a web page's dashes, quotes or spaces would keep an engine from it. */
ll_status ll_word_require_typed(ll_arena *arena, const char *word);
/* The words from that position on, which may be past the end. They share the items. */
ll_strings ll_words_from(const ll_strings *words, size_t at);
/* Fails if there are more than any command has. */
ll_status ll_words_require_few(const ll_strings *words);

/*
 * A shell's quoting, one step at a time: takes a quote mark, an escape or a plain byte, and returns what follows.
 * *quote is the mark that is open, or NUL.
 */
const char *ll_word_take(ll_buffer *word, char *quote, const char *at);
/* Splits as a shell would. */
ll_status ll_shell_split(ll_strings *out, ll_arena *arena, const char *text);
/* The words of a pasted command, given as words or as one string, without prompts, continuations and redirections. */
ll_status ll_pasted_words(ll_strings *out, ll_arena *arena, const ll_strings *pasted);
/* The same for several commands: ";", "&&" and the end of a line that is not continued, "\n", are words. */
ll_status ll_pasted_lines(ll_strings *out, ll_arena *arena, const ll_strings *pasted);

#endif
