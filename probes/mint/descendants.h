/* This process's descendants and their listening sockets, as /proc shows them. */
#ifndef LL_PROBES_MINT_DESCENDANTS_H
#define LL_PROBES_MINT_DESCENDANTS_H

#include "base/arena.h"

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/types.h>

typedef LL_LIST(pid_t) ll_pids;

typedef struct {
    socklen_t size;
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    };
} ll_address;

typedef enum {
    LL_PORT_SILENT,
    LL_PORT_OURS,    /* only descendants listen on it */
    LL_PORT_FOREIGN, /* another process does, if only beside them: engines set SO_REUSEPORT */
} ll_port_state;

/* Those that still run. A subreaper keeps the ones whose parents have died. */
ll_pids ll_descendants_list(ll_arena *arena);
/* Their resident memory, all together. A page that several of them share counts for each. */
uint64_t ll_descendants_resident_bytes(void);
/* `address` reaches the listener where it is ours. */
ll_status ll_descendants_port(ll_port_state *out, ll_address *address, ll_arena *arena, uint16_t port);

#endif
