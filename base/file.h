/* Files, folders and the environment variables that name them. Errors name the path. */
#ifndef LL_BASE_FILE_H
#define LL_BASE_FILE_H

#include "base/buffer.h"

#include <stdbool.h>
#include <stdint.h>

/*
 * While files are hidden from this thread, none seems to exist, and reading a file or listing a folder
 * fails. That keeps every reader of manifests from this machine's files, without a test in each of them.
 */
void ll_files_hide(bool hide);
/* Fails, saying why, while they are hidden. */
ll_status ll_file_require_visible(const char *path);

/* Reads errno: LL_ENOTFOUND for a missing path, else LL_ERROR. */
ll_status ll_file_error(const char *action, const char *path);

/* The whole file, with a NUL after it. "-" is standard input. */
ll_status ll_file_read(ll_span *out, ll_arena *arena, const char *path, size_t limit);
/* As ll_file_read, for what a person saved: UTF-8, with a byte order mark dropped and UTF-16 converted. */
ll_status ll_file_read_text(ll_span *out, ll_arena *arena, const char *path, size_t limit);
/* Exactly `size` bytes from `offset`. `path` is for the message. */
ll_status ll_file_read_at(void *out, int descriptor, size_t size, uint64_t offset, const char *path);

typedef enum {
    LL_FILE_REPLACE,
    LL_FILE_KEEP, /* an existing file wins, and that is no failure */
} ll_file_clash;

/* The file appears whole and durable, or not at all. */
ll_status ll_file_write(ll_arena *arena, const char *path, ll_span content, unsigned mode, ll_file_clash clash);
ll_status ll_make_folders(ll_arena *arena, const char *path, unsigned mode);
/* The names in a folder, sorted, without "." and "..". */
ll_status ll_list_folder(ll_strings *out, ll_arena *arena, const char *path);
bool ll_is_folder(const char *path);
bool ll_is_plain_file(const char *path);
/* A link, folder, pipe or device such as /dev/stdout, whose place a written file must never take. */
bool ll_is_special_file(const char *path);
bool ll_exists(const char *path);
/* Also for a link that leads nowhere. */
bool ll_is_listed(const char *path);

/* For a message: "-" is "standard input". */
const char *ll_path_shown(const char *path);
/* An absolute `name` stands alone. */
const char *ll_path_join(ll_arena *arena, const char *folder, const char *name);
const char *ll_path_folder(ll_arena *arena, const char *path);
const char *ll_path_name(const char *path);
ll_status ll_path_resolve(const char **out, ll_arena *arena, const char *path);
/* Whether both exist, and are one path once their links are resolved. */
bool ll_is_same_file(ll_arena *arena, const char *a, const char *b);
/* Expands a leading "~". */
const char *ll_path_expand(ll_arena *arena, const char *path);
/* `name` in the working folder or the nearest one above it, even as a broken link; NULL if there is none. */
const char *ll_path_find_upward(ll_arena *arena, const char *name);

/* A variable of the caller's; NULL when it is unset or empty. */
const char *ll_env(const char *name);
/* The folder that an XDG variable names, else `fallback` under the home folder. */
ll_status ll_xdg_folder(const char **out, ll_arena *arena, const char *variable, const char *fallback);

#endif
