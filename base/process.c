#include "base/process.h"

#include "base/bytes.h"
#include "base/file.h"
#include "base/group.h"
#include "base/text.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};

typedef struct {
    ll_group group;
    ll_buffer kept[LL_STREAMS];
    size_t most_bytes;
    bool cut, wants_terminal;
    sigset_t held; /* stop signals that wait until the child is gone */
    ll_meanwhile meanwhile;
} child;

/* A file in memory, so that a child which never reads it can neither block us nor raise SIGPIPE. */
static ll_status hold_input(int *out, ll_span input)
{
    if ((*out = memfd_create("input", MFD_CLOEXEC)) < 0)
        return ll_fail(LL_ERROR, "cannot hold a program's input: %s", strerror(errno));
    for (size_t done = 0; done < input.size;) {
        ssize_t put = pwrite(*out, input.data + done, input.size - done, (off_t)done);
        if (put < 0)
            return ll_fail(LL_ERROR, "cannot hold a program's input: %s", strerror(errno));
        done += (size_t)put;
    }
    return LL_OK;
}

static void keep(size_t stream, ll_span bytes, void *context)
{
    child *it = context;
    size_t kept = ll_min(bytes.size, it->most_bytes - it->kept[stream].size);
    ll_buffer_add(&it->kept[stream], bytes.data, kept);
    it->cut |= kept < bytes.size;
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
    if (waitid(P_PID, (id_t)it->group.leader, &about, WSTOPPED | WNOHANG) == 0 && about.si_pid != 0)
        it->wants_terminal = about.si_status == SIGTTIN || about.si_status == SIGTTOU;
    return it->wants_terminal;
}

static bool cannot_go_on(void *context)
{
    child *it = context;
    if (it->meanwhile.attend)
        it->meanwhile.attend(it->meanwhile.context);
    return is_interrupted(it) || is_stopped_at_terminal(it);
}

static ll_status finish(ll_process_result *out, child *it, const ll_process *process)
{
    int how = 0;
    bool ended = ll_group_await(&it->group, process->limit_ms, cannot_go_on);
    if (!ended)
        ll_group_dismiss(&it->group, SIGTERM);
    if (!ll_group_finish(&how, &it->group))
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

ll_strings ll_environment_without(ll_arena *arena, const char *dropped, const char *added)
{
    ll_strings kept = ll_split(arena, added, " ");
    for (char *const *entry = environ; *entry; entry++)
        if (!ll_matches_any(arena, ll_copy(arena, *entry, strcspn(*entry, "=")), dropped))
            LL_PUSH(arena, kept, *entry);
    return kept;
}

ll_status ll_process_run(ll_process_result *out, ll_arena *arena, const ll_process *process)
{
    child it = {.kept = {{.arena = arena}, {.arena = arena}},
                .most_bytes = process->most_bytes ? process->most_bytes : 64 * LL_MIB,
                .meanwhile = process->meanwhile};
    sigset_t before;
    ll_group_request request = {.command = process->command,
                                .env = process->env.count ? &process->env : NULL,
                                .streams = LL_STREAMS,
                                .sink = keep,
                                .context = &it,
                                .usual = {SIGTTIN, SIGTTOU},
                                .mask = &before};
    ll_status status = LL_OK;
    hold_stop_signals(&before, &it.held);
    LL_STEP(hold_input(&request.input, process->input));
    LL_STEP(ll_group_start(&it.group, arena, &request));
    LL_STEP(finish(out, &it, process));
    status = ll_arena_status(arena);
done:
    if (request.input >= 0)
        close(request.input);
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
