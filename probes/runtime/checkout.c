#include "probes/runtime/checkout.h"

#include "base/file.h"
#include "base/git.h"
#include "base/text.h"

#include <string.h>

struct ll_checkout {
    const ll_git *git;
    git_repository *repository;
    ll_arena *arena;
};

ll_status ll_checkout_open(ll_checkout **out, ll_arena *arena, const char *folder)
{
    ll_checkout *it = ll_arena_alloc(arena, 1, sizeof *it);
    if (!it)
        return ll_fail_memory();
    it->arena = arena;
    LL_TRY(ll_git_open(&it->git, arena));
    ll_status status = ll_git_repository(&it->repository, arena, it->git, folder, 0);
    if (status == LL_ENOTFOUND || (status == LL_OK && !it->git->repository_workdir(it->repository)))
        return ll_fail(LL_ENOTFOUND, "this is not in a git checkout");
    LL_TRY(status);
    *out = it;
    return LL_OK;
}

const char *ll_checkout_root(const ll_checkout *checkout)
{
    return checkout->git->repository_workdir(checkout->repository);
}

ll_status ll_checkout_locate(const char **out, const ll_checkout *checkout, const char *folder)
{
    const char *top = NULL, *whole = NULL;
    LL_TRY(ll_path_resolve(&top, checkout->arena, ll_checkout_root(checkout)));
    LL_TRY(ll_path_resolve(&whole, checkout->arena, folder));
    const char *prefix = ll_ends_with(top, "/") ? top : ll_format(checkout->arena, "%s/", top);
    *out = ll_equal(whole, top) ? NULL : ll_starts_with(whole, prefix) ? whole + strlen(prefix) : whole;
    return LL_OK;
}

bool ll_checkout_is_shallow(const ll_checkout *checkout)
{
    return checkout->git->repository_is_shallow(checkout->repository) == 1;
}

/* `type` is "commit" or "tree". */
static ll_status find(git_object **out, ll_checkout *it, const char *revision, const char *type)
{
    *out = NULL;
    return ll_git_result(
        it->git, it->git->revparse_single(out, it->repository, ll_format(it->arena, "%s^{%s}", revision, type)));
}

typedef struct {
    ll_arena *arena;
    const ll_git *git;
    git_index *index;
    ll_checkout_state *state;
} listing;

/* libgit2 takes what a sparse checkout leaves out for deleted. */
static bool is_left_out(const listing *list, const char *path, unsigned flags)
{
    const git_index_entry *entry =
        flags == GIT_STATUS_WT_DELETED ? list->git->index_get_bypath(list->index, path, 0) : NULL;
    return entry && entry->flags_extended & GIT_INDEX_ENTRY_SKIP_WORKTREE;
}

static int note(const char *path, unsigned flags, void *context)
{
    listing *list = context;
    if (flags == GIT_STATUS_WT_NEW)
        LL_PUSH(list->arena, list->state->untracked, ll_format(list->arena, "%s", path));
    else if (flags != GIT_STATUS_IGNORED && flags != GIT_STATUS_CURRENT && !is_left_out(list, path, flags))
        LL_PUSH(list->arena, list->state->modified, ll_format(list->arena, "%s", path));
    return 0;
}

ll_status ll_checkout_read(ll_checkout_state *out, ll_checkout *checkout)
{
    const ll_git *git = checkout->git;
    git_object *head = NULL;
    *out = (ll_checkout_state){0};
    LL_TRY_IN(find(&head, checkout, "HEAD", "commit"), "the checkout has no commit");
    out->commit = ll_git_hex(git, checkout->arena, head);
    git->object_free(head);
    listing list = {.arena = checkout->arena, .git = git, .state = out};
    LL_TRY_IN(ll_git_result(git, git->repository_index(&list.index, checkout->repository)),
              "libgit2 cannot read the index, which must be neither split nor sparse");
    ll_status status = ll_git_result(git, git->status_foreach(checkout->repository, note, &list));
    git->index_free(list.index);
    return status == LL_OK ? ll_arena_status(checkout->arena) : status;
}

ll_kinship ll_checkout_kinship(ll_checkout *checkout, const char *earlier, const char *later)
{
    const ll_git *git = checkout->git;
    git_object *old = NULL, *new = NULL;
    int descends = -1;
    if (ll_equal(earlier, later))
        return LL_COMMIT_SAME;
    if (find(&old, checkout, earlier, "commit") == LL_OK && find(&new, checkout, later, "commit") == LL_OK)
        descends = git->graph_descendant_of(checkout->repository, git->object_id(new), git->object_id(old));
    git->object_free(old);
    git->object_free(new);
    return descends > 0 ? LL_COMMIT_ANCESTOR : descends == 0 ? LL_COMMIT_UNRELATED : LL_COMMIT_ABSENT;
}

ll_status ll_checkout_changes(ll_strings *out, ll_checkout *checkout, const char *earlier, const char *later)
{
    const ll_git *git = checkout->git;
    git_object *old = NULL, *new = NULL;
    git_diff *diff = NULL;
    ll_status status = LL_OK;
    *out = (ll_strings){0};
    LL_STEP(find(&old, checkout, earlier, "tree"));
    LL_STEP(find(&new, checkout, later, "tree"));
    LL_STEP(ll_git_result(git,
                          git->diff_tree_to_tree(&diff, checkout->repository, (git_tree *)old, (git_tree *)new, NULL)));
    for (size_t i = 0; i < git->diff_num_deltas(diff); i++)
        LL_PUSH(checkout->arena, *out, ll_format(checkout->arena, "%s", git->diff_get_delta(diff, i)->new_file.path));
    status = ll_arena_status(checkout->arena);
done:
    git->diff_free(diff);
    git->object_free(old);
    git->object_free(new);
    return status;
}
