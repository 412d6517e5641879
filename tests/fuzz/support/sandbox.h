/*
 * For a target whose input can name files. It takes the place of open(2), so that every path opens as the text that
 * follows the input's first form feed, and no file of this machine is read. Include it in the target alone.
 */
#ifndef LL_TESTS_FUZZ_SUPPORT_SANDBOX_H
#define LL_TESTS_FUZZ_SUPPORT_SANDBOX_H

#include "base/file.h"
#include "tests/fuzz/support/target.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char *every_file, *own_file;

int ll_sandbox_open(const char *path, int flags, unsigned mode) __asm__("open");
int ll_sandbox_open64(const char *path, int flags, unsigned mode) __asm__("open64");

int ll_sandbox_open(const char *path, int flags, unsigned mode)
{
    return (int)syscall(SYS_openat, AT_FDCWD, every_file && path != own_file ? every_file : path, flags, mode);
}

int ll_sandbox_open64(const char *path, int flags, unsigned mode)
{
    return ll_sandbox_open(path, flags, mode);
}

static void leave_sandbox(void *unused)
{
    (void)unused;
    every_file = own_file = NULL;
}

/* Gives what precedes the form feed, which also opens as `own_file`. It all lasts as long as the arena. */
static ll_span enter_sandbox(ll_arena *arena, ll_span input)
{
    const char *feed = memchr(input.data, '\f', input.size);
    size_t size = feed ? (size_t)(feed - input.data) : input.size, skipped = size + (feed != NULL);
    ll_span own = {ll_copy(arena, input.data, size), size}, seen;
    own_file = ll_fuzz_file(arena, own);
    every_file = ll_fuzz_file(arena, (ll_span){input.data + skipped, input.size - skipped});
    if (ll_arena_adopt(arena, NULL, leave_sandbox) || ll_file_read(&seen, arena, "/no/such/file", input.size) ||
        seen.size != input.size - skipped)
        abort();
    return own;
}

#endif
