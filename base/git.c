#include "base/git.h"

#include "base/buffer.h"
#include "base/library.h"

#include <string.h>

#define SYMBOL(name) {"git_" #name, offsetof(ll_git, name)},

enum {
    NEWEST_SERIES = 15,
    LONGEST_ID = 64
};

typedef struct {
    const ll_git *git;
    git_repository *repository;
} opened;

static void shut_down(void *git)
{
    ((const ll_git *)git)->libgit2_shutdown();
}

/* Each series has a name of its own, and a program outlives the distribution that built it. */
ll_status ll_git_open(const ll_git **out, ll_arena *arena)
{
    static const ll_symbol symbols[] = {LL_GIT_FUNCTIONS(SYMBOL)};
    ll_buffer files = {.arena = arena};
    ll_git *git = ll_arena_alloc(arena, 1, sizeof *git);
    if (!git)
        return ll_fail_memory();
    ll_buffer_printf(&files, "libgit2.so.%d.%d", LIBGIT2_VER_MAJOR, LIBGIT2_VER_MINOR);
    for (int series = NEWEST_SERIES; series > 0; series--)
        ll_buffer_printf(&files, " libgit2.so.1.%d", series);
    LL_TRY(ll_arena_status(arena));
    LL_TRY_IN(ll_library_bind(git, ll_buffer_text(&files), symbols, LL_COUNT(symbols)),
              "this needs libgit2 1.1 or later installed");
    LL_TRY(ll_git_result(git, git->libgit2_init()));
    *out = git;
    return ll_arena_adopt(arena, git, shut_down);
}

ll_status ll_git_result(const ll_git *git, int code)
{
    const git_error *error = code < 0 ? git->error_last() : NULL;
    return code < 0 ? ll_fail(LL_EINVALID, "%s", error ? error->message : "libgit2 failed") : LL_OK;
}

static void close_repository(void *thing)
{
    const opened *it = thing;
    it->git->repository_free(it->repository);
}

ll_status ll_git_repository(git_repository **out, ll_arena *arena, const ll_git *git, const char *path, unsigned flags)
{
    opened *it = ll_arena_alloc(arena, 1, sizeof *it);
    if (!it)
        return ll_fail_memory();
#if LIBGIT2_VER_MINOR >= 4
    /* A CI checkout has these, which change no object and no index. Releases before 1.8 refuse the first. */
    git->libgit2_opts(GIT_OPT_SET_EXTENSIONS, (const char *[]){"worktreeconfig", "partialclone"}, (size_t)2);
#endif
    int code = git->repository_open_ext(out, path, flags, NULL);
    if (ll_git_result(git, code) == LL_OK) {
        *it = (opened){git, *out};
        return ll_arena_adopt(arena, it, close_repository);
    }
    const char *why = ll_format(arena, "%s", ll_error());
    /* As in a container. 1.5 reports only the setting that it lacked, and takes no "*" for it. */
    if (strstr(why, "not owned by") || strstr(why, "'safe.directory'"))
        return ll_fail(LL_EINVALID, "the repository is another user's; if you trust it, give its whole path to `git "
                                    "config --global --add safe.directory`");
    if (strstr(why, "unsupported extension"))
        return ll_fail(LL_EINVALID, "this libgit2 cannot read the repository (%s); use a plain clone", why);
    return code == GIT_ENOTFOUND ? LL_ENOTFOUND : LL_EINVALID;
}

const char *ll_git_hex(const ll_git *git, ll_arena *arena, const git_object *object)
{
    char hex[LONGEST_ID + 1];
    return ll_format(arena, "%s", git->oid_tostr(hex, sizeof hex, git->object_id(object)));
}
