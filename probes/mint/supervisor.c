#include "probes/mint/supervisor.h"

#include "base/file.h"
#include "base/pipes.h"
#include "base/secrets.h"
#include "probes/log/log.h"
#include "probes/mint/descendants.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    GRACE_MS = 10000, /* for an engine to give its memory back */
    STRAY_MS = 250,   /* for the processes that it left behind */
    KILL_MS = 30000,  /* one that is inside the GPU's driver can outlast SIGKILL */
    LONGEST_LINE = 1 << 18,
    MOST_KEPT = 16 << 20,
    CANNOT_RUN = 127
};

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};
static atomic_int interrupts;

struct ll_supervisor {
    ll_supervised what;
    pid_t id;
    ll_pipes output;
    uint64_t deadline;
    ll_watch state;
    bool reaped, stopped, was_running, cut;
    ll_process_result result;
    ll_buffer log;
    struct sigaction before[LL_COUNT(stop_signals)];
    size_t pending; /* bytes of a line that has not ended */
    char line[LONGEST_LINE];
};

static void count_interrupt(int number)
{
    (void)number;
    interrupts++;
}

static ll_span without_secrets(ll_arena *arena, const ll_supervisor *it, ll_span text)
{
    LL_EACH (secret, it->what.secrets)
        text = ll_redact_value(arena, text, *secret);
    return text;
}

static ll_status clean_log(ll_span *out, ll_arena *arena, const ll_supervisor *it, ll_span text)
{
    return ll_log_clean(out, arena, without_secrets(arena, it, text));
}

/* Not by names, as in the log: in a reply "token" is an ordinary word, and its count is the evidence. */
ll_status ll_supervisor_clean(ll_span *out, ll_arena *arena, const ll_supervisor *it, ll_span reply)
{
    const char *text = without_secrets(arena, it, reply).data;
    LL_TRY(ll_redact_shapes(&text, arena));
    *out = ll_span_of(text);
    return LL_OK;
}

/* Whole lines only, so that no secret is split in two. */
static void pass_on(ll_supervisor *it, size_t size)
{
    ll_arena *scratch = NULL;
    ll_span clean;
    if (size && ll_arena_new(&scratch) == LL_OK && clean_log(&clean, scratch, it, (ll_span){it->line, size}) == LL_OK)
        it->what.echo(clean);
    ll_arena_free(scratch);
    it->cut |= it->log.size + size > MOST_KEPT;
    if (!it->cut)
        ll_buffer_add(&it->log, it->line, size);
    memmove(it->line, it->line + size, it->pending -= size);
}

static void take(size_t stream, ll_span bytes, void *context)
{
    ll_supervisor *it = context;
    (void)stream;
    if (!bytes.size)
        pass_on(it, it->pending);
    for (size_t done = 0; done < bytes.size;) {
        size_t part = ll_min(bytes.size - done, LONGEST_LINE - it->pending);
        memcpy(it->line + it->pending, bytes.data + done, part);
        done += part;
        size_t whole = it->pending += part;
        while (whole && it->line[whole - 1] != '\n' && it->line[whole - 1] != '\r')
            whole--;
        pass_on(it, !whole && it->pending == LONGEST_LINE ? it->pending : whole);
    }
}

/* Orphans come to us, and are reaped too. Says whether any child is left. */
static bool reap(ll_supervisor *it)
{
    int how = 0;
    pid_t id = 0;
    while ((id = waitpid(it->what.has_sibling && !it->stopped ? it->id : -1, &how, WNOHANG)) > 0) {
        if (id != it->id)
            continue;
        it->reaped = true;
        it->result.ending = WIFEXITED(how) ? LL_PROCESS_EXITED : LL_PROCESS_SIGNALLED;
        it->result.code = WIFEXITED(how) ? WEXITSTATUS(how) : WTERMSIG(how);
    }
    return id == 0;
}

ll_watch ll_supervisor_wait(ll_supervisor *it, uint64_t wait_ms, int descriptor, short events)
{
    struct pollfd other = {.fd = descriptor, .events = events};
    for (uint64_t start = ll_steady_ms(); it->state == LL_WATCH_RUNNING;) {
        ll_pipes_collect(&it->output, (int)ll_min(wait_ms, LL_TICK_MS), &other);
        reap(it);
        if (interrupts)
            it->state = LL_WATCH_INTERRUPTED;
        else if (it->reaped)
            it->state = LL_WATCH_ENDED;
        else if (ll_steady_ms() >= it->deadline)
            it->state = LL_WATCH_TIMED_OUT;
        else if (other.revents || ll_steady_ms() - start >= wait_ms)
            break;
    }
    ll_pipes_drain(&it->output, 0, STRAY_MS);
    return it->state;
}

/* Once the leader is reaped its id may come to name another group, so from then on only descendants are signalled. */
static void signal_all(const ll_supervisor *it, int number)
{
    ll_arena *scratch = NULL;
    if (!it->reaped)
        kill(-it->id, number);
    if (ll_arena_new(&scratch) != LL_OK)
        return;
    ll_pids family = ll_descendants_list(scratch);
    LL_EACH (id, family)
        if (it->reaped || getpgid(*id) != it->id)
            kill(*id, number);
    ll_arena_free(scratch);
}

void ll_supervisor_kill(const ll_supervisor *it)
{
    if (!it->reaped)
        kill(-it->id, SIGKILL);
}

/* A further Ctrl-C cuts the grace short. */
void ll_supervisor_stop(ll_supervisor *it)
{
    if (it->stopped)
        return;
    int seen = interrupts;
    it->stopped = true;
    reap(it);
    it->was_running = !it->reaped;
    signal_all(it, SIGTERM);
    for (uint64_t end = ll_steady_ms() + GRACE_MS; reap(it) && interrupts == seen && ll_steady_ms() < end;) {
        end = it->reaped ? ll_min(end, ll_steady_ms() + STRAY_MS) : end;
        ll_pipes_collect(&it->output, LL_TICK_MS, NULL);
    }
    for (uint64_t end = ll_steady_ms() + KILL_MS; reap(it) && ll_steady_ms() < end;
         ll_pipes_collect(&it->output, LL_TICK_MS, NULL))
        signal_all(it, SIGKILL);
    ll_pipes_drain(&it->output, 0, STRAY_MS);
    pass_on(it, it->pending);
    ll_pipes_close(&it->output);
    for (size_t i = 0; i < LL_COUNT(stop_signals); i++)
        sigaction(stop_signals[i], &it->before[i], NULL);
}

static void release(void *it)
{
    ll_supervisor_stop(it);
}

/* In a session of its own it has no terminal. If we are killed outright, the kernel tells it to end. */
static void become_engine(char *const *words, int output, int report)
{
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    signal(SIGPIPE, SIG_DFL);
    if (setsid() >= 0 && prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && nothing >= 0 && dup2(nothing, STDIN_FILENO) >= 0 &&
        dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0)
        execv(words[0], words);
    int cause = errno;
    _exit(write(report, &cause, sizeof cause) > 0 ? CANNOT_RUN : 1);
}

static ll_status spawn(ll_supervisor *it, char *const *words)
{
    int report[2], cause = 0;
    LL_TRY(ll_pipes_open(&it->output, 1, take, it));
    if (pipe2(report, O_CLOEXEC) != 0)
        return ll_file_error("make a pipe for", words[0]);
    pid_t id = fork();
    if (id == 0)
        become_engine(words, it->output.writers[0], report[1]);
    cause = id < 0 ? errno : 0;
    ll_pipes_close_writers(&it->output);
    close(report[1]);
    while (id > 0 && read(report[0], &cause, sizeof cause) < 0 && errno == EINTR)
        continue;
    close(report[0]);
    it->id = id;
    it->reaped = id < 0;
    errno = cause;
    return cause ? ll_file_error("run", words[0]) : LL_OK;
}

ll_status ll_supervisor_start(ll_supervisor **out, ll_arena *arena, const ll_supervised *what)
{
    ll_supervisor *it = *out = ll_arena_alloc(arena, 1, sizeof *it);
    char **words = ll_arena_alloc(arena, what->command.count + 1, sizeof *words);
    if (!it || !words)
        return ll_fail_memory();
    memcpy(words, what->command.items, what->command.count * sizeof *words);
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0)
        return ll_fail(LL_ERROR, "cannot adopt the engine's orphans: %s", strerror(errno));
    it->what = *what;
    it->log.arena = arena;
    it->output = (ll_pipes){.readers = {-1, -1}, .writers = {-1, -1}};
    it->reaped = true; /* until there is a child */
    it->deadline = ll_steady_ms() + what->limit_ms;
    signal(SIGPIPE, SIG_IGN); /* a reader of the log that goes away must not cost the bundle */
    signal(SIGCHLD, SIG_DFL);
    for (size_t i = 0; i < LL_COUNT(stop_signals); i++) /* one that is ignored, as under nohup, stays so */
        if (sigaction(stop_signals[i], NULL, &it->before[i]) == 0 && it->before[i].sa_handler != SIG_IGN)
            sigaction(stop_signals[i], &(struct sigaction){.sa_handler = count_interrupt, .sa_flags = SA_RESTART},
                      NULL);
    LL_TRY(ll_arena_adopt(arena, it, release));
    return spawn(it, words);
}

ll_status ll_supervisor_log(ll_span *out, const ll_supervisor *it)
{
    ll_buffer text = {.arena = it->log.arena};
    ll_buffer_add(&text, it->log.data, it->log.size);
    ll_buffer_puts(&text, it->cut ? "\n[the rest of the log was not kept]\n" : "");
    return clean_log(out, text.arena, it, ll_buffer_span(&text));
}

bool ll_supervisor_was_interrupted(void)
{
    return interrupts;
}

bool ll_supervisor_succeeded(const ll_supervisor *it)
{
    return it->reaped && ll_process_succeeded(&it->result);
}

const char *ll_supervisor_ending(const ll_supervisor *it)
{
    if (!it->reaped)
        return NULL;
    return ll_format(it->log.arena, "%s%s", it->was_running ? "was stopped, and " : "",
                     ll_process_ending_text(it->log.arena, &it->result));
}
