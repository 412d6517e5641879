#include "cli/gate/child.h"

#include "base/file.h"
#include "base/process.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STREAMS = 2,
    TICK_MS = 20,
    GRACE_MS = 2000,
    LONGEST_LINE = 1 << 16,
    HEAD_BYTES = 256 << 10,
    TAIL_BYTES = 768 << 10, /* a test's summary is at its end */
};

typedef struct {
    pid_t id;
    struct pollfd readers[STREAMS];
    int relays[STREAMS];
    ll_buffer unfinished[STREAMS]; /* so that the other stream cannot land in the middle of a secret */
    ll_buffer head, tail;
    uint64_t omitted;
} child;

static volatile sig_atomic_t interruption;

static void on_stop(int signal)
{
    interruption = signal;
}

/* The child inherits the last two as ignored, so that a read of the terminal fails where it would hang. */
static const struct {
    int signal;
    void (*handler)(int);
} handling[] = {{SIGINT, on_stop},  {SIGTERM, on_stop}, {SIGHUP, on_stop},  {SIGQUIT, on_stop},
                {SIGCHLD, SIG_DFL}, {SIGPIPE, SIG_IGN}, {SIGTTIN, SIG_IGN}, {SIGTTOU, SIG_IGN}};

/* A stop signal that is ignored, as under nohup, stays so. */
static void take_signals(struct sigaction *before)
{
    for (size_t i = 0; i < LL_COUNT(handling); i++) {
        sigaction(handling[i].signal, NULL, &before[i]);
        if (handling[i].handler != on_stop || before[i].sa_handler != SIG_IGN)
            sigaction(handling[i].signal, &(struct sigaction){.sa_handler = handling[i].handler}, NULL);
    }
}

static bool is_our_key(const char *entry)
{
    size_t length = strcspn(entry, "=");
    return ll_starts_with(entry, "LOADLINE_") && ll_starts_with(entry + length - strlen("_KEY"), "_KEY");
}

static ll_status spawn(child *it, ll_arena *arena, const ll_strings *command, const int *writers)
{
    ll_strings variables = {0};
    int input = -1;
    for (char *const *entry = environ; *entry; entry++)
        if (!is_our_key(*entry))
            LL_PUSH(arena, variables, *entry);
    LL_TRY(ll_arena_status(arena));
    if (isatty(STDIN_FILENO) && (input = open("/dev/null", O_RDONLY | O_CLOEXEC)) < 0)
        return ll_file_error("open", "/dev/null");
    ll_status status = ll_group_start(
        &it->id, arena, &(ll_group){*command, &variables, {input, writers[0], writers[1]}, {SIGPIPE}, NULL});
    if (input >= 0)
        close(input);
    return status;
}

static void drop_front(ll_buffer *buffer, size_t size)
{
    if (size)
        memmove(buffer->data, buffer->data + size, buffer->size - size + 1);
    buffer->size -= size;
}

/* At the end of a line, since half a secret is not recognized as one. */
static void shorten_tail(child *it)
{
    size_t excess = it->tail.size - TAIL_BYTES;
    const char *end = memchr(it->tail.data + excess, '\n', LONGEST_LINE);
    excess = end ? (size_t)(end - it->tail.data) + 1 : excess;
    it->omitted += excess;
    drop_front(&it->tail, excess);
}

static void keep(child *it, ll_buffer *unfinished, bool all)
{
    const char *end = unfinished->size ? memrchr(unfinished->data, '\n', unfinished->size) : NULL;
    size_t whole = end ? (size_t)(end - unfinished->data) + 1 : 0;
    whole = all || unfinished->size - whole > LONGEST_LINE ? unfinished->size : whole;
    if (!whole)
        return;
    ll_buffer_add(it->head.size < HEAD_BYTES ? &it->head : &it->tail, unfinished->data, whole);
    drop_front(unfinished, whole);
    if (it->tail.size > 2 * (size_t)TAIL_BYTES)
        shorten_tail(it);
}

/* A reader that has gone away, as `head` does, does not stop the run or its record. */
static void relay(int *descriptor, const char *data, size_t size)
{
    while (size && *descriptor >= 0) {
        ssize_t put = write(*descriptor, data, size);
        if (put >= 0) {
            data += put;
            size -= (size_t)put;
        } else if (errno == EAGAIN && !interruption) {
            poll(&(struct pollfd){.fd = *descriptor, .events = POLLOUT}, 1, TICK_MS);
        } else {
            *descriptor = -1;
        }
    }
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
            relay(&it->relays[i], block, (size_t)got);
            ll_buffer_add(&it->unfinished[i], block, (size_t)got);
            keep(it, &it->unfinished[i], false);
        } else if (got == 0 || errno != EINTR) {
            close(it->readers[i].fd);
            it->readers[i].fd = -1;
        }
    }
    return true;
}

static bool ends_within(child *it, uint64_t limit_ms, bool interruptible)
{
    for (uint64_t start = ll_steady_ms(); !ll_group_has_ended(it->id);) {
        if ((limit_ms && ll_steady_ms() - start >= limit_ms) || (interruptible && interruption))
            return false;
        collect(it, it->readers[0].fd < 0 && it->readers[1].fd < 0 ? 1 : TICK_MS);
    }
    return true;
}

/* How it ends once we have told it to stop is not its own result, even if that is a 0. */
static void supervise(ll_gate_outcome *out, child *it, uint64_t limit_ms)
{
    bool ended = ends_within(it, limit_ms, true);
    int how = 0;
    pid_t reaped = 0;
    if (!ended) {
        out->interruption = interruption;
        out->ending.how = out->interruption ? LL_GATE_LOST : LL_GATE_TIMED_OUT;
        kill(-it->id, out->interruption ? out->interruption : SIGTERM);
        kill(-it->id, SIGCONT);
        ends_within(it, GRACE_MS, false);
    }
    /* A `tee` that it left behind may still be writing. Bounded, because a daemon may hold the pipes for ever. */
    for (uint64_t start = ll_steady_ms(); ended && collect(it, TICK_MS * 5) && ll_steady_ms() - start < GRACE_MS;)
        if (it->readers[0].fd < 0 && it->readers[1].fd < 0)
            break;
    kill(-it->id, SIGKILL);
    for (uint64_t start = ll_steady_ms(); collect(it, 0) && ll_steady_ms() - start < GRACE_MS;)
        continue;
    while ((reaped = waitpid(it->id, &how, 0)) < 0 && errno == EINTR)
        continue;
    if (ended && reaped == it->id)
        out->ending = WIFEXITED(how) ? (ll_gate_ending){LL_GATE_EXITED, (uint64_t)WEXITSTATUS(how)}
                                     : (ll_gate_ending){LL_GATE_SIGNALLED, (uint64_t)WTERMSIG(how)};
}

static void gather_output(ll_gate_outcome *out, child *it)
{
    for (size_t i = 0; i < STREAMS; i++)
        keep(it, &it->unfinished[i], true);
    if (it->tail.size > TAIL_BYTES)
        shorten_tail(it);
    if (it->omitted)
        ll_buffer_printf(&it->head, "\n[%s left out]\n", ll_plural(it->head.arena, it->omitted, "byte"));
    ll_buffer_add(&it->head, ll_buffer_text(&it->tail), it->tail.size);
    out->output = ll_buffer_span(&it->head);
    out->omitted_bytes = it->omitted;
}

ll_status ll_gate_child_run(ll_gate_outcome *out, ll_arena *arena, const ll_strings *command, uint64_t limit_ms,
                            int results)
{
    child it = {.readers = {{.fd = -1}, {.fd = -1}},
                .relays = {results, STDERR_FILENO},
                .unfinished = {{.arena = arena}, {.arena = arena}},
                .head = {.arena = arena},
                .tail = {.arena = arena}};
    int writers[STREAMS] = {-1, -1};
    struct sigaction before[LL_COUNT(handling)];
    ll_status status = LL_OK;
    *out = (ll_gate_outcome){0};
    take_signals(before);
    prctl(PR_SET_DUMPABLE, 0); /* our environment and memory hold the keys */
    for (size_t i = 0; i < STREAMS && status == LL_OK; i++) {
        int ends[2] = {-1, -1};
        if (pipe2(ends, O_CLOEXEC) != 0)
            status = ll_fail(LL_ERROR, "cannot make a pipe: %s", strerror(errno));
        it.readers[i] = (struct pollfd){.fd = ends[0], .events = POLLIN};
        writers[i] = ends[1];
    }
    status = status == LL_OK ? spawn(&it, arena, command, writers) : status;
    for (size_t i = 0; i < STREAMS; i++)
        if (writers[i] >= 0)
            close(writers[i]);
    if (status == LL_OK) {
        supervise(out, &it, limit_ms);
        gather_output(out, &it);
    }
    for (size_t i = 0; i < STREAMS; i++)
        if (it.readers[i].fd >= 0)
            close(it.readers[i].fd);
    prctl(PR_SET_DUMPABLE, 1);
    for (size_t i = 0; i < LL_COUNT(handling); i++)
        if (handling[i].signal != SIGPIPE) /* the record is still to be written, whoever has stopped reading */
            sigaction(handling[i].signal, &before[i], NULL);
    return status == LL_OK ? ll_arena_status(arena) : status;
}
