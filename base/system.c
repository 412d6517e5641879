#include "base/system.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>

const char *ll_program_name(void)
{
    return program_invocation_short_name;
}

ll_status ll_program_path(const char **out, ll_arena *arena)
{
    return ll_path_resolve(out, arena, "/proc/self/exe");
}

void ll_hide_memory(bool hidden)
{
    prctl(PR_SET_DUMPABLE, !hidden);
}

void ll_expect_sequential_reads(int descriptor)
{
    posix_fadvise(descriptor, 0, 0, POSIX_FADV_SEQUENTIAL);
}

struct timespec ll_modified_at(const struct stat *about)
{
    return about->st_mtim;
}

struct timespec ll_changed_at(const struct stat *about)
{
    return about->st_ctim;
}
