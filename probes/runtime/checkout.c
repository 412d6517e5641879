#include "probes/runtime/checkout.h"

#include "base/file.h"
#include "base/git_program.h"
#include "base/text.h"

#include <string.h>

struct ll_checkout {
    const char *root;
    ll_arena *arena;
};

static ll_status find_root(const char **out, ll_arena *arena, const char *folder)
{
    ll_span top;
    LL_TRY(ll_git_output(&top, arena, ll_git_command(arena, folder, "rev-parse --show-toplevel")));
    *out = ll_ends_with(top.data, "/") ? top.data : ll_format(arena, "%s/", top.data);
    return LL_OK;
}

ll_status ll_checkout_open(ll_checkout **out, ll_arena *arena, const char *folder)
{
    if (!(*out = ll_arena_alloc(arena, 1, sizeof **out)))
        return ll_fail_memory();
    (*out)->arena = arena;
    ll_status status = find_root(&(*out)->root, arena, folder);
    if (status == LL_EINVALID && (strstr(ll_error(), "not a git repository") || strstr(ll_error(), "in a work tree")))
        return ll_fail(LL_ENOTFOUND, "this is not in a git checkout");
    return status;
}

const char *ll_checkout_root(const ll_checkout *checkout)
{
    return checkout->root;
}

ll_status ll_checkout_locate(const char **out, const ll_checkout *checkout, const char *folder)
{
    const char *whole = NULL, *root = checkout->root;
    LL_TRY(ll_path_resolve(&whole, checkout->arena, folder));
    bool is_top = ll_equal(whole, root) || ll_equal(ll_format(checkout->arena, "%s/", whole), root);
    *out = is_top ? NULL : ll_starts_with(whole, root) ? whole + strlen(root) : whole;
    return LL_OK;
}

bool ll_checkout_is_shallow(const ll_checkout *checkout)
{
    ll_process git = ll_git_command(checkout->arena, checkout->root, "rev-parse --is-shallow-repository");
    ll_span answer;
    return ll_git_output(&answer, checkout->arena, git) == LL_OK && ll_equal(answer.data, "true");
}

/* Each line is "XY PATH". git would run the repository's filters on the files, so every one of them is blanked. */
static ll_status list_status(ll_strings *out, ll_arena *arena, const char *folder)
{
    ll_buffer words = {.arena = arena};
    ll_strings keys;
    LL_TRY(ll_git_list(&keys, arena, ll_git_command(arena, folder, "config --list --name-only -z")));
    LL_EACH (key, keys) {
        if (ll_starts_with(*key, "filter.") && strpbrk(*key, "= "))
            return ll_fail(LL_EINVALID, "git's setting '%s' cannot be turned off, having a space or = in its name",
                           *key);
        if (ll_starts_with(*key, "filter."))
            ll_buffer_printf(&words, "-c %s= ", *key);
    }
    ll_buffer_puts(&words, "-c core.untrackedCache=false -c core.checkStat=default status --porcelain -z --no-renames "
                           "--untracked-files=all --ignore-submodules=dirty");
    return ll_git_list(out, arena, ll_git_command(arena, folder, ll_buffer_text(&words)));
}

/* `place` is "" or "SUBMODULE/". We go into submodules ourselves, since each has filters of its own. */
static ll_status list_dirty(ll_checkout_state *out, const ll_checkout *it,
                            const char *place) /* NOLINT(misc-no-recursion) */
{
    ll_arena *arena = it->arena;
    const char *folder = ll_format(arena, "%s%s", it->root, place), *top = NULL;
    ll_strings lines;
    LL_TRY(find_root(&top, arena, folder));
    if (!ll_equal(top, folder))
        return ll_fail(LL_EINVALID, "git takes the files of %s to be in %s", folder, top);
    LL_TRY(list_status(&lines, arena, folder));
    LL_EACH (line, lines) {
        ll_strings *list = **line == '?' ? &out->untracked : &out->modified;
        LL_PUSH(arena, *list, ll_format(arena, "%s%s", place, *line + strnlen(*line, strlen("XY "))));
    }
    LL_TRY(ll_git_list(&lines, arena, ll_git_command(arena, folder, "ls-files --stage -z")));
    LL_EACH (line, lines) { /* "MODE ID STAGE\tPATH" */
        const char *path = ll_starts_with(*line, "160000 ") ? strchr(*line, '\t') : NULL;
        if (path && ll_exists(ll_format(arena, "%s%s/.git", folder, path + 1)))
            LL_TRY(list_dirty(out, it, ll_format(arena, "%s%s/", place, path + 1)));
    }
    return ll_arena_status(arena);
}

ll_status ll_checkout_read(ll_checkout_state *out, ll_checkout *checkout)
{
    ll_process git = ll_git_command(checkout->arena, checkout->root, "rev-parse --verify HEAD^{commit}");
    ll_span head;
    LL_TRY_IN(ll_git_output(&head, checkout->arena, git), "the checkout has no commit");
    *out = (ll_checkout_state){.commit = head.data};
    return list_dirty(out, checkout, "");
}

static ll_process comparing(const ll_checkout *it, const char *words, const char *earlier, const char *later)
{
    return ll_git_command(it->arena, it->root,
                          ll_format(it->arena, "%s --end-of-options %s %s", words, earlier, later));
}

ll_kinship ll_checkout_kinship(ll_checkout *checkout, const char *earlier, const char *later)
{
    ll_process git = comparing(checkout, "merge-base --is-ancestor", earlier, later);
    ll_process_result result;
    if (ll_equal(earlier, later))
        return LL_COMMIT_SAME;
    if (ll_git_run(&result, checkout->arena, git) != LL_OK || result.ending != LL_PROCESS_EXITED || result.code > 1)
        return LL_COMMIT_ABSENT;
    return result.code == 0 ? LL_COMMIT_ANCESTOR : LL_COMMIT_UNRELATED;
}

ll_status ll_checkout_changes(ll_strings *out, ll_checkout *checkout, const char *earlier, const char *later)
{
    ll_process git =
        comparing(checkout, "diff-tree -r -z --name-only --no-renames --ignore-submodules=none", earlier, later);
    return ll_git_list(out, checkout->arena, git);
}
