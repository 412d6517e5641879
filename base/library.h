/* Shared libraries that are opened only when needed, because loading them at start-up would slow every command. */
#ifndef LL_BASE_LIBRARY_H
#define LL_BASE_LIBRARY_H

#include "base/status.h"

#include <stddef.h>

typedef struct {
    const char *name;
    size_t offset; /* of its function pointer in the caller's table */
} ll_symbol;

/*
 * Opens a library for the rest of the process, and fills in the table. `files` is one path, or names between spaces, of
 * which the first that loads is taken. LL_ENOTFOUND if none loads or a symbol is absent.
 */
ll_status ll_library_bind(void *table, const char *files, const ll_symbol *symbols, size_t count);

#endif
