/* The GPUs of a topology that is not one catalog row: a probed host's, described ones, or mixed cards. */
#ifndef LL_RULES_COMMON_HOST_H
#define LL_RULES_COMMON_HOST_H

#include "receipts/host.h"
#include "rules/common/cause.h"
#include "rules/common/device.h"
#include "rules/common/topology.h"

#define LL_LOCAL_HOST "local"

enum {
    LL_ASSUMED_CAPABILITY = 80 /* the oldest that runs most models */
};

typedef struct {
    const ll_host *host;     /* NULL if the topology names none */
    const ll_device *device; /* NULL if its record gives none to reckon with */
    const char *why_not;     /* then this says why */
    ll_catalog cards;        /* one for each GPU of a host, where they are not all alike; `device` then combines them */
    bool target_assumed;     /* a description gave none */
    ll_topology topology;    /* with the host's own count of GPUs */
} ll_seat;

/* Whether the topology is on this machine, so that it has to be probed now. */
bool ll_topology_is_local(const ll_topology *topology);
/*
 * "NAME" is the host, "HOSTSxNAME" that many like it, and "HOSTSxNxNAME" the first N GPUs of each. A name means the
 * last record under it that was made by `at`, or else the first; "local" means `local` alone. A reserved name of the
 * catalog is never a host's. Before a described card's name, a single count is of GPUs, as it is for the catalog.
 */
ll_status ll_seat_find(ll_seat *out, ll_arena *arena, const ll_topology *topology, const ll_hosts *hosts,
                       const ll_host *local, const ll_catalog *catalog, ll_time at);
/* Warns of GPUs that something else was using. That is no refusal: they may be free by the launch. */
void ll_seat_warn(ll_warnings *warnings, ll_arena *arena, const ll_seat *seat);
/* Whether two records give the same topology. Free memory plays no part in that. */
bool ll_hosts_alike(const ll_host *a, const ll_host *b);

#endif
