/* Which runtime a command starts: the Python behind it, or a native program with its libraries. */
#ifndef LL_PROBES_MINT_EXECUTABLE_H
#define LL_PROBES_MINT_EXECUTABLE_H

#include "receipts/digest.h"

/* As a shell finds it. */
ll_status ll_executable_find(const char **out, ll_arena *arena, const char *name);
/* The Python, with its own options, that a command runs in. The command's first word is a path. */
ll_status ll_executable_python(ll_strings *out, ll_arena *arena, const ll_strings *command);
/*
 * The digest of a listing, as sha256sum would print it, of llama.cpp's server, the libraries that it links from outside
 * the system's folders, its own wherever they are, and the backends that it would find.
 */
ll_status ll_executable_digest(ll_digest *out, ll_arena *arena, const char *path);

#endif
