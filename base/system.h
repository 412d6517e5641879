/* What the rest of the code needs of the system and POSIX does not give. A port to another system starts here. */
#ifndef LL_BASE_SYSTEM_H
#define LL_BASE_SYSTEM_H

#include "base/arena.h"

#include <stdbool.h>
#include <sys/stat.h>
#include <time.h>

/* The name that this program was started by, without its folder. */
const char *ll_program_name(void);
/* The file of this program, with links resolved. */
ll_status ll_program_path(const char **out, ll_arena *arena);
/* While hidden, the same user's other processes cannot read this one's memory or environment. */
void ll_hide_memory(bool hidden);

/* Asks for more read-ahead. */
void ll_expect_sequential_reads(int descriptor);
struct timespec ll_modified_at(const struct stat *about);
struct timespec ll_changed_at(const struct stat *about);

#endif
