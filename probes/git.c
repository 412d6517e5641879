#include "probes/git.h"

#include "base/library.h"
#include "receipts/digest.h"

#define SYMBOL(name) {"git_" #name, offsetof(ll_git, name)},
#define TEXT(number) #number
#define SONAME(major, minor) "libgit2.so." TEXT(major) "." TEXT(minor)
#define OTHERS " libgit2.so.1.9 libgit2.so.1.7 libgit2.so.1.5 libgit2.so.1.1"

ll_status ll_git_open(ll_git *out)
{
    static const ll_symbol symbols[] = {LL_GIT_FUNCTIONS(SYMBOL)};
    LL_TRY_IN(ll_library_bind(out, SONAME(LIBGIT2_VER_MAJOR, LIBGIT2_VER_MINOR) OTHERS, symbols, LL_COUNT(symbols)),
              "comparing with a repository needs libgit2");
    return ll_git_result(out, out->libgit2_init());
}

ll_status ll_git_result(const ll_git *git, int code)
{
    const git_error *error = code < 0 ? git->error_last() : NULL;
    return code < 0 ? ll_fail(LL_EINVALID, "%s", error ? error->message : "libgit2 failed") : LL_OK;
}

const char *ll_git_id(const ll_git *git, ll_arena *arena, const git_object *object)
{
    char hex[LL_DIGEST_LENGTH + 1];
    return ll_format(arena, "%s", git->oid_tostr(hex, sizeof hex, git->object_id(object)));
}
