#include "base/group.h"

#include "base/file.h"
#include "base/steady.h"

#include <errno.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* With a NULL at the end; NULL without memory. */
static char **vector_of(ll_arena *arena, const ll_strings *list)
{
    char **vector = ll_arena_alloc(arena, list->count + 1, sizeof *vector);
    if (vector && list->count)
        memcpy(vector, list->items, list->count * sizeof *vector);
    return vector;
}

static ll_status spawn(ll_group *out, ll_arena *arena, const ll_group_request *request)
{
    const int streams[] = {request->input, out->pipes.writers[0], out->pipes.writers[1]};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    if (!request->command.count)
        return ll_fail(LL_EINVALID, "there is no command to run");
    char **words = vector_of(arena, &request->command), **env = request->env ? vector_of(arena, request->env) : environ;
    if (!words || (request->env && !env) || posix_spawn_file_actions_init(&actions) != 0 ||
        posix_spawnattr_init(&attributes) != 0)
        return ll_fail_memory();
    int cause = 0;
    for (int i = STDIN_FILENO; i <= STDERR_FILENO && !cause; i++)
        if (streams[i] >= 0)
            cause = posix_spawn_file_actions_adddup2(&actions, streams[i], i);
    sigset_t usual;
    sigemptyset(&usual);
    for (size_t i = 0; i < LL_COUNT(request->usual) && request->usual[i]; i++)
        sigaddset(&usual, request->usual[i]);
    posix_spawnattr_setsigdefault(&attributes, &usual);
    if (request->mask)
        posix_spawnattr_setsigmask(&attributes, request->mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF |
                                              (request->mask ? POSIX_SPAWN_SETSIGMASK : 0));
    if (!cause)
        cause = posix_spawnp(&out->leader, words[0], &actions, &attributes, words, env);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    errno = cause;
    return cause ? ll_file_error("run", words[0]) : LL_OK;
}

ll_status ll_group_start(ll_group *out, ll_arena *arena, const ll_group_request *request)
{
    ll_status status = ll_pipes_open(&out->pipes, request->streams, request->sink, request->context);
    if (status == LL_OK)
        status = spawn(out, arena, request);
    ll_pipes_close_writers(&out->pipes);
    if (status != LL_OK)
        ll_pipes_close(&out->pipes);
    return status;
}

static bool has_ended(pid_t leader)
{
    siginfo_t about = {0};
    return waitid(P_PID, (id_t)leader, &about, WEXITED | WNOHANG | WNOWAIT) != 0 || about.si_pid != 0;
}

bool ll_group_await(ll_group *group, uint64_t limit_ms, bool (*gives_up)(void *context))
{
    for (uint64_t start = ll_steady_ms(); !has_ended(group->leader);) {
        if ((limit_ms && ll_steady_ms() - start >= limit_ms) || (gives_up && gives_up(group->pipes.context)))
            return false;
        ll_pipes_collect(&group->pipes, ll_pipes_have_ended(&group->pipes) ? 1 : LL_TICK_MS, NULL);
    }
    return true;
}

void ll_group_dismiss(ll_group *group, int signal)
{
    kill(-group->leader, signal);
    kill(-group->leader, SIGCONT);
    ll_group_await(group, LL_GRACE_MS, NULL);
}

bool ll_group_finish(int *how, ll_group *group)
{
    kill(-group->leader, SIGKILL);
    ll_pipes_drain(&group->pipes, 0, LL_GRACE_MS);
    ll_pipes_close(&group->pipes);
    while (waitpid(group->leader, how, 0) < 0)
        if (errno != EINTR)
            return false;
    return true;
}
