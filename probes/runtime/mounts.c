#include "probes/runtime/mounts.h"

#include "base/bytes.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

static size_t without_last_slashes(const char *path)
{
    size_t length = strlen(path);
    while (length && path[length - 1] == '/')
        length--;
    return length;
}

bool ll_paths_nest(const char *a, const char *b)
{
    size_t shared = ll_min(without_last_slashes(a), without_last_slashes(b));
    return strncmp(a, b, shared) == 0 && (!a[shared] || a[shared] == '/') && (!b[shared] || b[shared] == '/');
}

bool ll_mount_may_overlay(const char *destination)
{
    static const char *const code[] = {"*-packages*", "*/lib/python*", "*.py",           "*.pth",        "*.so",
                                       "*/vllm",      "*/vllm/*",      "*venv",          "*venv/lib*",   "*conda",
                                       "*conda3",     "*conda*/lib",   "*/.local",       "*/.local/lib", "/usr",
                                       "/usr/lib",    "/usr/local",    "/usr/local/lib", "/opt"};
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s", (int)ll_min(without_last_slashes(destination), PATH_MAX), destination);
    for (size_t i = 0; i < LL_COUNT(code); i++)
        if (fnmatch(code[i], path, 0) == 0)
            return !strstr(path, "/.cache") && !strstr(path, "/.config");
    return false;
}
