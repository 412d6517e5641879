#include "probes/mint/loopback.h"

#include "base/text.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum {
    LONGEST_REPLY = 16 << 20,
    PATIENCE_MS = 1000
};

ll_status ll_loopback_port(uint16_t *out)
{
    ll_address address = {.size = sizeof address.v4,
                          .v4 = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)}};
    int descriptor = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ll_status status = LL_OK;
    if (descriptor < 0 || bind(descriptor, &address.any, address.size) != 0 ||
        getsockname(descriptor, &address.any, &address.size) != 0)
        status = ll_fail(LL_ERROR, "cannot find a free port on 127.0.0.1: %s", strerror(errno));
    if (descriptor >= 0)
        close(descriptor);
    *out = ntohs(address.v4.sin_port);
    return status;
}

static ll_status look_at_port(ll_port_state *out, ll_address *address, uint16_t port)
{
    ll_arena *scratch = NULL;
    LL_TRY(ll_arena_new(&scratch));
    ll_status status = ll_descendants_port(out, address, scratch, port);
    ll_arena_free(scratch);
    return status;
}

ll_status ll_loopback_state(ll_port_state *out, uint16_t port)
{
    ll_address unused;
    return look_at_port(out, &unused, port);
}

static ll_status find_engine(ll_address *out, uint16_t port)
{
    ll_port_state state = LL_PORT_SILENT;
    LL_TRY(look_at_port(&state, out, port));
    if (state == LL_PORT_OURS)
        return LL_OK;
    return ll_fail(LL_EUNREACHABLE, "%s listens on port %u", state == LL_PORT_SILENT ? "nothing" : "another process",
                   port);
}

static ll_status await(const ll_endpoint *endpoint, int descriptor, short events)
{
    if (errno != EAGAIN && errno != EINTR && errno != EINPROGRESS)
        return ll_fail(LL_EUNREACHABLE, "%s", strerror(errno));
    if (ll_supervisor_wait(endpoint->supervisor, PATIENCE_MS, descriptor, events) != LL_WATCH_RUNNING)
        return ll_fail(LL_EUNREACHABLE, "no reply came");
    return LL_OK;
}

static ll_status exchange(ll_buffer *received, const ll_endpoint *endpoint, int descriptor, const ll_address *address,
                          ll_span request)
{
    if (connect(descriptor, &address->any, address->size) != 0)
        LL_TRY(await(endpoint, descriptor, POLLOUT));
    for (size_t done = 0; done < request.size;) {
        ssize_t put = send(descriptor, request.data + done, request.size - done, MSG_NOSIGNAL);
        if (put < 0)
            LL_TRY(await(endpoint, descriptor, POLLOUT));
        done += put > 0 ? (size_t)put : 0;
    }
    while (received->size <= LONGEST_REPLY) {
        char block[1 << 14];
        ssize_t got = recv(descriptor, block, sizeof block, 0);
        if (got == 0)
            return LL_OK;
        if (got < 0)
            LL_TRY(await(endpoint, descriptor, POLLIN));
        else
            ll_buffer_add(received, block, (size_t)got);
        LL_TRY(ll_arena_status(received->arena));
    }
    return ll_fail(LL_EUNREACHABLE, "the reply is longer than %s", ll_size_text(received->arena, LONGEST_REPLY));
}

ll_status ll_loopback_ask(ll_reply *out, ll_arena *arena, const ll_endpoint *endpoint, const char *path,
                          const char *body)
{
    ll_buffer request = {.arena = arena}, received = {.arena = arena};
    ll_address address = {0};
    LL_TRY(find_engine(&address, endpoint->port));
    ll_buffer_printf(&request, "%s %s%s HTTP/1.1\r\nHost: localhost:%u\r\nConnection: close\r\n", body ? "POST" : "GET",
                     endpoint->prefix, path, endpoint->port);
    if (endpoint->api_key)
        ll_buffer_printf(&request, "Authorization: Bearer %s\r\n", endpoint->api_key);
    if (body)
        ll_buffer_printf(&request, "Content-Type: application/json\r\nContent-Length: %zu\r\n", strlen(body));
    ll_buffer_printf(&request, "\r\n%s", body ? body : "");
    int descriptor = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (descriptor < 0)
        return ll_fail(LL_ERROR, "cannot make a socket: %s", strerror(errno));
    ll_status status = exchange(&received, endpoint, descriptor, &address, ll_buffer_span(&request));
    close(descriptor);
    LL_TRY(status);
    return ll_reply_parse(out, arena, ll_buffer_span(&received));
}
