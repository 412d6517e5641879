#include "base/pipes.h"

#include "base/steady.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static void drop(int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

ll_status ll_pipes_open(ll_pipes *out, size_t streams, ll_sink sink, void *context)
{
    *out = (ll_pipes){{-1, -1}, {-1, -1}, sink, context};
    for (size_t i = 0; i < streams; i++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) != 0)
            return ll_fail(LL_ERROR, "cannot make a pipe: %s", strerror(errno));
        out->readers[i] = ends[0];
        out->writers[i] = ends[1];
    }
    return LL_OK;
}

void ll_pipes_close_writers(ll_pipes *pipes)
{
    for (size_t i = 0; i < LL_STREAMS; i++)
        drop(&pipes->writers[i]);
}

void ll_pipes_close(ll_pipes *pipes)
{
    ll_pipes_close_writers(pipes);
    for (size_t i = 0; i < LL_STREAMS; i++)
        drop(&pipes->readers[i]);
}

bool ll_pipes_have_ended(const ll_pipes *pipes)
{
    return pipes->readers[0] < 0 && pipes->readers[1] < 0;
}

static void read_stream(ll_pipes *pipes, size_t stream)
{
    char block[1 << 16];
    ssize_t got = read(pipes->readers[stream], block, sizeof block);
    if (got < 0 && errno == EINTR)
        return;
    if (got <= 0)
        drop(&pipes->readers[stream]);
    pipes->sink(stream, (ll_span){block, got > 0 ? (size_t)got : 0}, pipes->context);
}

bool ll_pipes_collect(ll_pipes *pipes, int wait_ms, struct pollfd *other)
{
    struct pollfd watched[] = {{.fd = pipes->readers[0], .events = POLLIN},
                               {.fd = pipes->readers[1], .events = POLLIN},
                               other ? *other : (struct pollfd){.fd = -1}};
    if (poll(watched, LL_COUNT(watched), wait_ms) <= 0)
        return false;
    if (other)
        *other = watched[LL_STREAMS];
    for (size_t i = 0; i < LL_STREAMS; i++)
        if (watched[i].revents)
            read_stream(pipes, i);
    return watched[0].revents || watched[1].revents;
}

void ll_pipes_drain(ll_pipes *pipes, int quiet_ms, uint64_t limit_ms)
{
    uint64_t start = ll_steady_ms();
    while (!ll_pipes_have_ended(pipes) && ll_pipes_collect(pipes, quiet_ms, NULL) && ll_steady_ms() - start < limit_ms)
        continue;
}
