/* A child's output, read as it comes. */
#ifndef LL_BASE_PIPES_H
#define LL_BASE_PIPES_H

#include "base/buffer.h"

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    LL_STREAMS = 2, /* its output, then its errors */
    LL_TICK_MS = 20 /* how long to wait for output before looking at the child again */
};

/* Gets each piece that was read, and an empty one at a stream's end. */
typedef void (*ll_sink)(size_t stream, ll_span bytes, void *context);

typedef struct {
    int readers[LL_STREAMS], writers[LL_STREAMS]; /* -1 where closed */
    ll_sink sink;
    void *context;
} ll_pipes;

/* Makes the first `streams` of them. Even after a failure they are to be closed. */
ll_status ll_pipes_open(ll_pipes *out, size_t streams, ll_sink sink, void *context);
/* Once the child has its own. */
void ll_pipes_close_writers(ll_pipes *pipes);
void ll_pipes_close(ll_pipes *pipes);
bool ll_pipes_have_ended(const ll_pipes *pipes);

/* Takes what is ready within the wait, and says whether anything was. `other`, which may be NULL, ends the wait too. */
bool ll_pipes_collect(ll_pipes *pipes, int wait_ms, struct pollfd *other);
/* Collects until they end or are quiet for a while. There is a limit, because a descendant may write for ever. */
void ll_pipes_drain(ll_pipes *pipes, int quiet_ms, uint64_t limit_ms);

#endif
