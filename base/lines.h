/* A text file of any length, a line at a time. It is read as ll_file_read_text would read it. */
#ifndef LL_BASE_LINES_H
#define LL_BASE_LINES_H

#include "base/buffer.h"

typedef struct ll_lines ll_lines;

/* "-" is standard input. A pipe is read to its end first, so that nothing is held while its writer is slow. */
ll_status ll_lines_open(ll_lines **out, ll_arena *arena, const char *path, size_t longest_line);
/* A copy in `arena`, without its newline. The data is NULL at the end. LL_EINVALID for a line that is too long. */
ll_status ll_lines_next(ll_span *out, ll_arena *arena, ll_lines *lines);
/* Of the line that was read last, from 1. */
size_t ll_lines_number(const ll_lines *lines);
void ll_lines_rewind(ll_lines *lines);

#endif
