/* Devices, and the catalog of them. */
#ifndef LL_RULES_COMMON_DEVICE_H
#define LL_RULES_COMMON_DEVICE_H

#include "base/bytes.h"
#include "receipts/digest.h"
#include "receipts/host.h"
#include "receipts/strength.h"

typedef struct {
    const char *name;  /* "h100-80gb" */
    const char *host;  /* the probed host that it was measured on; NULL for a catalog row */
    const char *model; /* what that host calls it, with the mode below */
    ll_mig mig;
    const char *driver, *driver_cuda; /* as in ll_host; NULL for a catalog row */
    bool hidden_peers;                /* that host may have GPUs that its probe was not shown */
    uint64_t host_gpus;               /* all that it has; 0 if that is not known */
    const char *vendor;
    unsigned capability; /* 10 x major + minor */
    bool unified_memory;
    ll_interval capacity; /* the total that CUDA reports, which is what an engine budgets from */
    uint64_t lowest_read; /* the reading that a catalog row's low end keeps a margin below; or 0 */
    ll_maybe rebuilt_gib; /* the size of cards that workshops rebuild with more memory, and that keep the name */
    ll_strength strength;
    ll_digests evidence; /* empty for a catalog row */
    ll_strings aliases;
    const char *low_source, *source; /* the second is of the high end and the capability */
} ll_device;

typedef LL_LIST(ll_device) ll_catalog;

/* The laws are those of vLLM's CUDA build, so none applies to a processor. Accepts NULL. */
bool ll_device_is_cpu(const ll_device *device);
/* A sentence about a larger card of the same name, if there is one that holds `needed` bytes; else NULL. */
const char *ll_device_namesake_text(ll_arena *arena, const ll_device *device, uint64_t needed);

/* In the format of rules/data/devices.json. The arena owns the rows. */
ll_status ll_catalog_parse(ll_catalog *out, ll_arena *arena, ll_span json);
/* Takes the spellings that people and nvidia-smi use. NULL if no row, or more than one, could be meant. */
const ll_device *ll_catalog_find(const ll_catalog *catalog, const char *spelling);
/* Whether a name that a driver gives begins with a model's, as "NVIDIA B300 SXM6 AC" does with "b300". */
bool ll_device_name_begins(const char *name, const char *model);
/* The names that an unknown spelling most likely means. */
ll_strings ll_catalog_suggest(const ll_catalog *catalog, ll_arena *arena, const char *spelling);

#endif
