#include "cli/gate/child.h"

#include "base/file.h"
#include "base/group.h"
#include "base/process.h"
#include "base/system.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LONGEST_LINE = 1 << 16,
    HEAD_BYTES = 256 << 10,
    TAIL_BYTES = 768 << 10, /* a test's summary is at its end */
};

typedef struct {
    ll_group group;
    int relays[LL_STREAMS];
    ll_buffer unfinished[LL_STREAMS]; /* so that the other stream cannot land in the middle of a secret */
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
            poll(&(struct pollfd){.fd = *descriptor, .events = POLLOUT}, 1, LL_TICK_MS);
        } else {
            *descriptor = -1;
        }
    }
}

static void take(size_t stream, ll_span bytes, void *context)
{
    child *it = context;
    relay(&it->relays[stream], bytes.data, bytes.size);
    ll_buffer_add(&it->unfinished[stream], bytes.data, bytes.size);
    keep(it, &it->unfinished[stream], false);
}

static ll_status spawn(child *it, ll_arena *arena, const ll_strings *command)
{
    ll_strings variables = ll_environment_without(arena, "LOADLINE_*_KEY", "");
    int input = -1;
    LL_TRY(ll_arena_status(arena));
    if (isatty(STDIN_FILENO) && (input = open("/dev/null", O_RDONLY | O_CLOEXEC)) < 0)
        return ll_file_error("open", "/dev/null");
    ll_status status = ll_group_start(
        &it->group, arena, &(ll_group_request){*command, &variables, input, LL_STREAMS, take, it, {SIGPIPE}, NULL});
    if (input >= 0)
        close(input);
    return status;
}

static bool is_interrupted(void *context)
{
    (void)context;
    return interruption != 0;
}

/* How it ends once we have told it to stop is not its own result, even if that is a 0. */
static void supervise(ll_gate_outcome *out, child *it, uint64_t limit_ms)
{
    int how = 0;
    bool ended = ll_group_await(&it->group, limit_ms, is_interrupted);
    if (ended) { /* a `tee` that it left behind may still be writing */
        ll_pipes_drain(&it->group.pipes, LL_TICK_MS * 5, LL_GRACE_MS);
    } else {
        out->interruption = interruption;
        out->ending.how = out->interruption ? LL_GATE_LOST : LL_GATE_TIMED_OUT;
        ll_group_dismiss(&it->group, out->interruption ? out->interruption : SIGTERM);
    }
    if (ll_group_finish(&how, &it->group) && ended)
        out->ending = WIFEXITED(how) ? (ll_gate_ending){LL_GATE_EXITED, (uint64_t)WEXITSTATUS(how)}
                                     : (ll_gate_ending){LL_GATE_SIGNALLED, (uint64_t)WTERMSIG(how)};
}

static void gather_output(ll_gate_outcome *out, child *it)
{
    for (size_t i = 0; i < LL_STREAMS; i++)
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
    child it = {.relays = {results, STDERR_FILENO},
                .unfinished = {{.arena = arena}, {.arena = arena}},
                .head = {.arena = arena},
                .tail = {.arena = arena}};
    struct sigaction before[LL_COUNT(handling)];
    *out = (ll_gate_outcome){0};
    take_signals(before);
    ll_hide_memory(true); /* our environment and memory hold the keys */
    ll_status status = spawn(&it, arena, command);
    if (status == LL_OK) {
        supervise(out, &it, limit_ms);
        gather_output(out, &it);
    }
    ll_hide_memory(false);
    for (size_t i = 0; i < LL_COUNT(handling); i++)
        if (handling[i].signal != SIGPIPE) /* the record is still to be written, whoever has stopped reading */
            sigaction(handling[i].signal, &before[i], NULL);
    return status == LL_OK ? ll_arena_status(arena) : status;
}
