/* libgit2, opened on first use because loading it would slow every command. */
#ifndef LL_PROBES_GIT_H
#define LL_PROBES_GIT_H

#include "base/arena.h"

#include <git2.h>

/* None takes a structure of options, which grow between releases, so any 1.x will do. */
/* clang-format off */
#define LL_GIT_FUNCTIONS(X)                                                                                      \
    X(libgit2_init) X(libgit2_shutdown) X(error_last)                                                            \
    X(repository_open_ext) X(repository_free) X(repository_workdir) X(repository_is_shallow)                     \
    X(revparse_single) X(object_peel) X(object_id) X(object_free) X(oid_tostr) X(graph_descendant_of)            \
    X(tree_walk) X(tree_entry_name) X(tree_entry_type) X(tree_entry_to_object) X(blob_rawcontent) X(blob_rawsize) \
    X(status_foreach) X(diff_tree_to_tree) X(diff_num_deltas) X(diff_get_delta) X(diff_free)
/* clang-format on */
#define LL_GIT_POINTER(name) __typeof__(git_##name) *name;

typedef struct {
    LL_GIT_FUNCTIONS(LL_GIT_POINTER)
} ll_git;

/* A success is paired with libgit2_shutdown. */
ll_status ll_git_open(ll_git *out);
/* LL_EINVALID, with libgit2's message, for a negative code. */
ll_status ll_git_result(const ll_git *git, int code);
const char *ll_git_id(const ll_git *git, ll_arena *arena, const git_object *object);

#endif
