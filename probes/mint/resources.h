/* Scans a file's kernels for the registers, spills and local memory that they need on one compute capability. */
#ifndef LL_PROBES_MINT_RESOURCES_H
#define LL_PROBES_MINT_RESOURCES_H

#include "probes/mint/lane.h"
#include "probes/mint/mint.h"
#include "probes/mint/ptxas.h"

typedef struct {
    const char *name;
    const ll_code *code;
    unsigned capability;
    const ll_lane *lane;   /* the driver's figures are read only if it is usable and has that capability */
    const ll_ptxas *ptxas; /* or NULL */
} ll_scan_request;

/* Of each module it scans the image that a driver would take. LL_ENOTFOUND if no kernel has one. */
ll_status ll_scan_measure(ll_scan *out, ll_arena *arena, const ll_scan_request *request);
ll_status ll_scan_mint(ll_record *out, ll_mint *mint, const ll_scan *scan);

#endif
