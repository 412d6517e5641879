/*
 * Preloaded into loadline. FAULT="MODE N" strikes its Nth change to a file: "fail" fails that one with EIO, "full"
 * fails it and every later write with ENOSPC, and "kill" kills the process there, halfway through a write. A struck
 * process says so on standard error. With "nolocks", every lock fails as on NFS without its lock service. Children run
 * untouched. CLOCK_OFFSET puts the time of day off by so many seconds.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static char mode;
static long target;
static atomic_long changes;

__attribute__((constructor)) static void read_plan(void)
{
    const char *plan = getenv("FAULT"), *number = plan ? strchr(plan, ' ') : NULL;
    if (number) {
        mode = plan[1];
        target = strtol(number, NULL, 10);
    }
    unsetenv("FAULT");
    unsetenv("LD_PRELOAD");
}

static bool is_struck(int descriptor, bool writes)
{
    if (!target || (descriptor >= 0 && descriptor <= STDERR_FILENO))
        return false;
    long number = ++changes;
    if (number == target)
        syscall(SYS_write, STDERR_FILENO, "struck\n", strlen("struck\n"));
    errno = mode == 'u' ? ENOSPC : EIO;
    return number == target || (mode == 'u' && writes && number > target);
}

static int strike(void)
{
    if (mode == 'i')
        kill(getpid(), SIGKILL);
    return -1;
}

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

ssize_t write(int descriptor, const void *bytes, size_t size)
{
    if (!is_struck(descriptor, true))
        return REAL(write)(descriptor, bytes, size);
    return mode == 'i' && REAL(write)(descriptor, bytes, size / 2) < 0 ? -1 : strike();
}

ssize_t pwrite64(int descriptor, const void *bytes, size_t size, off64_t offset)
{
    if (!is_struck(descriptor, true))
        return REAL(pwrite64)(descriptor, bytes, size, offset);
    return mode == 'i' && REAL(pwrite64)(descriptor, bytes, size / 2, offset) < 0 ? -1 : strike();
}

int fsync(int descriptor)
{
    return is_struck(descriptor, false) ? strike() : REAL(fsync)(descriptor);
}

int fdatasync(int descriptor)
{
    return is_struck(descriptor, false) ? strike() : REAL(fdatasync)(descriptor);
}

int fcntl64(int descriptor, int command, ...)
{
    va_list rest;
    va_start(rest, command);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (mode != 'o' || command != F_SETLK)
        return REAL(fcntl64)(descriptor, command, argument);
    errno = ENOLCK;
    return -1;
}

int rename(const char *from, const char *to)
{
    return is_struck(-1, false) ? strike() : REAL(rename)(from, to);
}

int unlink(const char *path)
{
    return is_struck(-1, false) ? strike() : REAL(unlink)(path);
}

int clock_gettime(clockid_t clock, struct timespec *now)
{
    const char *offset = getenv("CLOCK_OFFSET");
    long result = syscall(SYS_clock_gettime, clock, now);
    if (result == 0 && clock == CLOCK_REALTIME && offset)
        now->tv_sec += strtol(offset, NULL, 10);
    return (int)result;
}
