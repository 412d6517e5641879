/* libgit2, opened on first use because loading it would slow every command. */
#ifndef LL_BASE_GIT_H
#define LL_BASE_GIT_H

#include "base/arena.h"

#include <git2.h>

/* None takes a structure of options, which grow between releases, so any 1.x will do. */
/* clang-format off */
#define LL_GIT_FUNCTIONS(X)                                                                                       \
    X(libgit2_init) X(libgit2_shutdown) X(libgit2_opts) X(error_last) X(oid_fromstr) X(oid_tostr)                 \
    X(repository_init) X(repository_open_bare) X(repository_open_ext) X(repository_free) X(repository_workdir)    \
    X(repository_is_shallow) X(repository_odb) X(odb_read_header) X(odb_free)                                     \
    X(repository_index) X(index_get_bypath) X(index_free)                                                         \
    X(reference_iterator_glob_new) X(reference_next) X(reference_iterator_free) X(reference_name)                 \
    X(reference_target) X(reference_free) X(revparse_single) X(graph_descendant_of) X(status_foreach)             \
    X(object_lookup) X(object_peel) X(object_id) X(object_free) X(commit_parent_id) X(commit_tree_id)             \
    X(commit_create) X(signature_now) X(signature_free) X(blob_rawcontent) X(blob_rawsize)                        \
    X(blob_create_from_buffer) X(tree_walk) X(tree_entry_byname) X(tree_entry_id) X(tree_entry_name)              \
    X(tree_entry_type) X(tree_entry_to_object) X(treebuilder_new) X(treebuilder_insert) X(treebuilder_write)      \
    X(treebuilder_free) X(diff_tree_to_tree) X(diff_num_deltas) X(diff_get_delta) X(diff_free)
/* clang-format on */

#define LL_GIT_POINTER(name) __typeof__(git_##name) *name;
typedef struct {
    LL_GIT_FUNCTIONS(LL_GIT_POINTER)
} ll_git;

/* It lives as long as the arena, so what it makes is to be freed before that, or adopted by the arena afterwards. */
ll_status ll_git_open(const ll_git **out, ll_arena *arena);

/* LL_EINVALID, with libgit2's message, for a negative code. */
ll_status ll_git_result(const ll_git *git, int code);

/* Opens a user's repository for reading, with git_repository_open_ext's flags. The arena owns it. LL_ENOTFOUND if there
 * is none. */
ll_status ll_git_repository(git_repository **out, ll_arena *arena, const ll_git *git, const char *path, unsigned flags);

/* An object's id, in hex. */
const char *ll_git_hex(const ll_git *git, ll_arena *arena, const git_object *object);

#endif
