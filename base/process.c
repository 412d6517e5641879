#include "base/process.h"

#include "base/bytes.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    STREAMS = 2,
    TICK_MS = 20,
    GRACE_MS = 2000, /* between asking and killing: a container's client needs it to pass the signal on */
};

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};

typedef struct {
    pid_t id;
    int input, writers[STREAMS];
    struct pollfd readers[STREAMS];
    ll_buffer kept[STREAMS];
    size_t most_bytes;
    bool cut, wants_terminal;
    sigset_t held; /* stop signals that wait until the child is gone */
} child;

uint64_t ll_steady_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static void drop(int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

/* The input is a file in memory, so that a child which never reads it can neither block us nor raise SIGPIPE. */
static ll_status open_streams(child *it, const ll_process *process)
{
    if ((it->input = memfd_create("input", MFD_CLOEXEC)) < 0)
        return ll_fail(LL_ERROR, "cannot hold a program's input: %s", strerror(errno));
    for (size_t done = 0; done < process->input.size;) {
        ssize_t put = pwrite(it->input, process->input.data + done, process->input.size - done, (off_t)done);
        if (put < 0)
            return ll_fail(LL_ERROR, "cannot hold a program's input: %s", strerror(errno));
        done += (size_t)put;
    }
    for (size_t i = 0; i < (process->shares_errors ? 1 : STREAMS); i++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) != 0)
            return ll_fail(LL_ERROR, "cannot make a pipe: %s", strerror(errno));
        it->readers[i] = (struct pollfd){.fd = ends[0], .events = POLLIN};
        it->writers[i] = ends[1];
    }
    return LL_OK;
}

/* With a NULL at the end; NULL without memory. */
static char **vector_of(ll_arena *arena, const ll_strings *list)
{
    char **vector = ll_arena_alloc(arena, list->count + 1, sizeof *vector);
    if (vector && list->count)
        memcpy(vector, list->items, list->count * sizeof *vector);
    return vector;
}

ll_status ll_group_start(pid_t *out, ll_arena *arena, const ll_group *group)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    if (!group->command.count)
        return ll_fail(LL_EINVALID, "there is no command to run");
    char **words = vector_of(arena, &group->command), **env = group->env ? vector_of(arena, group->env) : environ;
    if (!words || (group->env && !env) || posix_spawn_file_actions_init(&actions) != 0 ||
        posix_spawnattr_init(&attributes) != 0)
        return ll_fail_memory();
    int cause = 0;
    for (int i = STDIN_FILENO; i <= STDERR_FILENO && !cause; i++)
        if (group->streams[i] >= 0)
            cause = posix_spawn_file_actions_adddup2(&actions, group->streams[i], i);
    sigset_t usual;
    sigemptyset(&usual);
    for (size_t i = 0; i < LL_COUNT(group->usual) && group->usual[i]; i++)
        sigaddset(&usual, group->usual[i]);
    posix_spawnattr_setsigdefault(&attributes, &usual);
    if (group->mask)
        posix_spawnattr_setsigmask(&attributes, group->mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF |
                                              (group->mask ? POSIX_SPAWN_SETSIGMASK : 0));
    if (!cause)
        cause = posix_spawnp(out, words[0], &actions, &attributes, words, env);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    errno = cause;
    return cause ? ll_file_error("run", words[0]) : LL_OK;
}

/* Takes what is ready within the wait, and says whether anything was. */
static bool collect(child *it, int wait_ms)
{
    if (poll(it->readers, STREAMS, wait_ms) <= 0)
        return false;
    for (size_t i = 0; i < STREAMS; i++) {
        if (!it->readers[i].revents)
            continue;
        char block[1 << 16];
        ssize_t got = read(it->readers[i].fd, block, sizeof block);
        if (got > 0) {
            size_t kept = ll_min((uint64_t)got, it->most_bytes - it->kept[i].size);
            ll_buffer_add(&it->kept[i], block, kept);
            it->cut |= kept < (size_t)got;
        } else if (got == 0 || errno != EINTR) {
            drop(&it->readers[i].fd);
        }
    }
    return true;
}

bool ll_group_has_ended(pid_t leader)
{
    siginfo_t about = {0};
    return waitid(P_PID, (id_t)leader, &about, WEXITED | WNOHANG | WNOWAIT) != 0 || about.si_pid != 0;
}

static bool is_interrupted(const child *it)
{
    sigset_t pending;
    sigpending(&pending);
    sigandset(&pending, &pending, &it->held);
    return !sigisemptyset(&pending);
}

/* A group in the background is stopped when it touches the terminal, and would wait out its whole time limit. */
static bool is_stopped_at_terminal(child *it)
{
    siginfo_t about = {0};
    if (waitid(P_PID, (id_t)it->id, &about, WSTOPPED | WNOHANG) == 0 && about.si_pid != 0)
        it->wants_terminal = about.si_status == SIGTTIN || about.si_status == SIGTTOU;
    return it->wants_terminal;
}

static bool ends_within(child *it, uint64_t limit_ms, bool interruptible)
{
    for (uint64_t start = ll_steady_ms(); !ll_group_has_ended(it->id);) {
        if ((limit_ms && ll_steady_ms() - start >= limit_ms) ||
            (interruptible && (is_interrupted(it) || is_stopped_at_terminal(it))))
            return false;
        collect(it, it->readers[0].fd < 0 && it->readers[1].fd < 0 ? 1 : TICK_MS);
    }
    return true;
}

static ll_status finish(ll_process_result *out, child *it, const ll_process *process)
{
    bool ended = ends_within(it, process->limit_ms, true);
    if (!ended) {
        kill(-it->id, SIGTERM);
        kill(-it->id, SIGCONT);
        ends_within(it, GRACE_MS, false);
    }
    kill(-it->id, SIGKILL);
    /* Bounded, because a descendant that left the group may hold a pipe and keep writing. */
    for (uint64_t start = ll_steady_ms(); collect(it, 0) && ll_steady_ms() - start < GRACE_MS;)
        continue;
    int how = 0;
    while (waitpid(it->id, &how, 0) < 0)
        if (errno != EINTR)
            return ll_file_error("wait for", process->command.items[0]);
    if (it->wants_terminal)
        return ll_fail(LL_ERROR, "%s asked for the terminal, as for a password; sign in first, so that it need not ask",
                       process->command.items[0]);
    if (is_interrupted(it))
        return ll_fail(LL_ERROR, "interrupted while %s was running", process->command.items[0]);
    *out = (ll_process_result){LL_PROCESS_TIMED_OUT, 0, ll_buffer_span(&it->kept[0]), ll_buffer_span(&it->kept[1]),
                               it->cut};
    if (ended) {
        out->ending = WIFEXITED(how) ? LL_PROCESS_EXITED : LL_PROCESS_SIGNALLED;
        out->code = WIFEXITED(how) ? WEXITSTATUS(how) : WTERMSIG(how);
    }
    return LL_OK;
}

/* A signal that is ignored, as under nohup, stays so. */
static void hold_stop_signals(sigset_t *before, sigset_t *held)
{
    sigemptyset(held);
    for (size_t i = 0; i < LL_COUNT(stop_signals); i++) {
        struct sigaction action;
        if (sigaction(stop_signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(held, stop_signals[i]);
    }
    pthread_sigmask(SIG_BLOCK, held, before);
}

ll_status ll_process_run(ll_process_result *out, ll_arena *arena, const ll_process *process)
{
    child it = {.input = -1,
                .writers = {-1, -1},
                .readers = {{.fd = -1}, {.fd = -1}},
                .kept = {{.arena = arena}, {.arena = arena}},
                .most_bytes = process->most_bytes ? process->most_bytes : 64 * LL_MIB};
    sigset_t before;
    hold_stop_signals(&before, &it.held);
    ll_status status = LL_OK;
    LL_STEP(open_streams(&it, process));
    LL_STEP(ll_group_start(
        &it.id, arena,
        &(ll_group){process->command, NULL, {it.input, it.writers[0], it.writers[1]}, {SIGTTIN, SIGTTOU}, &before}));
    for (size_t i = 0; i < STREAMS; i++)
        drop(&it.writers[i]);
    LL_STEP(finish(out, &it, process));
    status = ll_arena_status(arena);
done:
    drop(&it.input);
    for (size_t i = 0; i < STREAMS; i++) {
        drop(&it.writers[i]);
        drop(&it.readers[i].fd);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

bool ll_process_succeeded(const ll_process_result *result)
{
    return result->ending == LL_PROCESS_EXITED && result->code == 0;
}

const char *ll_process_ending_text(ll_arena *arena, const ll_process_result *result)
{
    if (result->ending == LL_PROCESS_EXITED)
        return ll_format(arena, "exited with status %d", result->code);
    if (result->ending == LL_PROCESS_SIGNALLED)
        return ll_format(arena, "was killed by signal %d (%s)", result->code, strsignal(result->code));
    return "ran past its time limit";
}
