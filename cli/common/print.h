/* What reaches the terminal. Controls and bidi overrides, which a file or a server could supply, never do. */
#ifndef LL_CLI_COMMON_PRINT_H
#define LL_CLI_COMMON_PRINT_H

#include "base/caller.h"
#include "base/text.h"

/* An indented label, then text from `column` on, wrapped to fit a screen. A line that begins "$ " is never wrapped. */
void ll_print_item(ll_buffer *out, const char *label, size_t column, const char *text);
/* Lines written for a wide screen, filled again for a narrower terminal. An indented one stays whole. */
void ll_print_paragraphs(ll_buffer *out, const char *text);
/* To standard output. Verbatim text reaches a file or a pipe unchanged. */
ll_status ll_print_result(ll_span text, bool verbatim);
/* To standard error, for a report when standard output carries something else. */
void ll_print_aside(ll_span text);
/* To standard error, after the program's name. */
void ll_print_notice(const char *text);

/* The user at a command line: notices, and a progress bar where standard error is a terminal. */
ll_caller ll_terminal(void);

#endif
