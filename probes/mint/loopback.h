/* HTTP to a supervised engine, over a plain socket: it needs no library, and no proxy has a say. */
#ifndef LL_PROBES_MINT_LOOPBACK_H
#define LL_PROBES_MINT_LOOPBACK_H

#include "probes/mint/descendants.h"
#include "probes/mint/reply.h"
#include "probes/mint/supervisor.h"

typedef struct {
    ll_supervisor *supervisor;
    uint16_t port;
    const char *prefix;  /* of every path; may be empty */
    const char *api_key; /* or NULL */
} ll_endpoint;

/* One that is free on 127.0.0.1 at this moment. */
ll_status ll_loopback_port(uint16_t *out);
/* Whether nothing, only the engine, or another process listens on the port. */
ll_status ll_loopback_state(ll_port_state *out, uint16_t port);
/*
 * A POST of JSON where there is a body, else a GET. It connects only while nobody but the engine listens on the port,
 * and gives up when the supervisor does. LL_EUNREACHABLE where no whole reply came.
 */
ll_status ll_loopback_ask(ll_reply *out, ll_arena *arena, const ll_endpoint *endpoint, const char *path,
                          const char *body);

#endif
