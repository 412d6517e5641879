/* The bare git repository that `sync` passes through. It is only a carrier, and can be thrown away. */
#ifndef LL_LEDGER_MIRROR_H
#define LL_LEDGER_MIRROR_H

#include "base/buffer.h"

#include <stdbool.h>

typedef struct ll_mirror ll_mirror;

/* A git object's id, in hex. Empty is none. */
typedef struct {
    char hex[41];
} ll_git_id;

typedef struct {
    const char *name;
    ll_git_id id;
} ll_git_item;

typedef LL_LIST(ll_git_item) ll_git_items;

/* Makes it if it is not there. The arena owns the result. */
ll_status ll_mirror_open(ll_mirror **out, ll_arena *arena, const char *path);
void ll_mirror_remove(const char *path);
/* Whether one of the functions below has failed in git itself, as it would on a damaged mirror. */
bool ll_mirror_is_suspect(const ll_mirror *mirror);

/* The references that begin so, each under the rest of its name. */
ll_status ll_mirror_references(ll_git_items *out, ll_arena *arena, ll_mirror *mirror, const char *prefix);
/*
 * A file at the top of a commit, with a NUL after it. LL_EINVALID if there is none, or it is over the limit. `parent`,
 * which may be NULL, gets the commit's parent, or none.
 */
ll_status ll_mirror_file(ll_span *out, ll_git_id *parent, ll_arena *arena, ll_mirror *mirror, const ll_git_id *commit,
                         const char *name, size_t limit);

typedef struct {
    const char *name;
    ll_span bytes;
} ll_mirror_entry;

typedef LL_LIST(ll_mirror_entry) ll_mirror_files;

/* A commit of these files alone, after *tip if that is set. It becomes *tip. */
ll_status ll_mirror_commit(ll_git_id *tip, ll_arena *arena, ll_mirror *mirror, const ll_mirror_files *files,
                           const char *message);

#endif
