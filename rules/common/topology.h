/* Where a deployment runs, and how its ranks are arranged. */
#ifndef LL_RULES_COMMON_TOPOLOGY_H
#define LL_RULES_COMMON_TOPOLOGY_H

#include "receipts/host.h"
#include "rules/common/options.h"

typedef struct {
    const char *device; /* as typed: a catalog name, a probed host's or a file's */
    uint64_t hosts, per_host;
    bool counted;             /* false for a bare name */
    bool hosts_counted;       /* both counts were given; before a host's name, a single count is of hosts */
    const char *text;         /* all of it, as typed */
    ll_strings cards;         /* of "2x4090+3090", one for each GPU of its one host; else empty */
    const ll_host *described; /* what the file says, once ll_topology_read has read it */
} ll_topology;

/* Sizes after defaults. A zero anywhere means that there are no ranks. */
typedef struct {
    uint64_t tp, pp, dp, dcp;
    bool expert_parallel;
} ll_split_sizes;

/* Far above any cluster, and small enough that products of sizes cannot overflow. */
enum {
    LL_MOST_RANKS = 65536
};

/*
 * "DEVICE", "NxDEVICE" or "HOSTSxNxDEVICE"; also "N DEVICE", "DEVICExN" and "DEVICE:N", with any blanks. A plus joins
 * the different GPUs of one host.
 */
ll_status ll_topology_parse(ll_topology *out, ll_arena *arena, const char *text);
/* By its spelling alone: a path, a name that ends as a text file's does, or "-". */
bool ll_topology_names_file(const char *device);
uint64_t ll_topology_devices(const ll_topology *topology);
/* With no parallel flag, tp is the device count. */
ll_status ll_split_resolve(ll_split_sizes *out, const ll_options *options, uint64_t devices);
uint64_t ll_split_ranks(const ll_split_sizes *split);
/* "tp 4, pp 2, expert parallel" */
const char *ll_split_text(ll_arena *arena, const ll_split_sizes *split);

#endif
