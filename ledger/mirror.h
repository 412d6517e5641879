/* The bare git repository that `sync` passes through, by libgit2. It is only a carrier, and can be thrown away. */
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
/* Whether one of the functions below has failed in libgit2 itself, as it would on a damaged mirror. */
bool ll_mirror_is_suspect(const ll_mirror *mirror);

/* The references that begin so, each under the rest of its name. */
ll_status ll_mirror_references(ll_git_items *out, ll_arena *arena, ll_mirror *mirror, const char *prefix);
/* None for a first commit. */
ll_status ll_mirror_parent(ll_git_id *out, ll_mirror *mirror, const ll_git_id *commit);
/* A file at the top of a commit, with a NUL after it. LL_EINVALID if there is none, or it is over the limit. */
ll_status ll_mirror_file(ll_span *out, ll_arena *arena, ll_mirror *mirror, const ll_git_id *commit, const char *name,
                         size_t limit);

ll_status ll_mirror_blob(ll_git_id *out, ll_mirror *mirror, ll_span bytes);
/* A commit of these blobs alone, after *tip if that is set. It becomes *tip. */
ll_status ll_mirror_commit(ll_git_id *tip, ll_mirror *mirror, const ll_git_items *files, const char *message);

#endif
