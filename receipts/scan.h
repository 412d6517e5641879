/* The kernel resource record: what each kernel of one file needs on one physical compute capability. */
#ifndef LL_RECEIPTS_SCAN_H
#define LL_RECEIPTS_SCAN_H

#include "receipts/record.h"
#include "receipts/target.h"

typedef enum {
    /* The compiler's. A cubin keeps the first two; only a run of ptxas on PTX tells the spills. */
    LL_REGISTERS,
    LL_STACK_BYTES,
    LL_SPILL_STORE_BYTES,
    LL_SPILL_LOAD_BYTES,
    /* The driver's, for the code as it loaded. */
    LL_DRIVER_REGISTERS,
    LL_LOCAL_BYTES,
} ll_resource;

enum {
    LL_RESOURCE_COUNT = LL_LOCAL_BYTES + 1
};

typedef struct {
    const char *name; /* without what a compiler derives from a source file's path */
    ll_target target;
    ll_digest digest; /* of its normalized code */
    ll_maybe figures[LL_RESOURCE_COUNT];
} ll_kernel_entry;

typedef LL_LIST(ll_kernel_entry) ll_kernel_entries;

typedef struct {
    const char *name;
    ll_digest file;
    ll_targets carried; /* every target in the file, whether it fits or not */
    unsigned capability;
    const char *compile_only; /* why no driver gave figures; NULL where one gave them for every entry */
    const char *ptxas;        /* the release that compiled the PTX, or NULL */
    const char *cuda;         /* the driver's, or NULL */
    ll_kernel_entries entries;
    ll_time observed_at;
    ll_digest record;
} ll_scan;

typedef LL_LIST(ll_scan) ll_scans;

/* Their keys in JSON. */
extern const char *const ll_resource_names[LL_RESOURCE_COUNT];

/* For LL_SORT: by name, then by all the rest. */
int ll_kernel_entry_compare(const void *a, const void *b);
/* The largest over some entries: unknown if there are none, or if any of them lacks the figure. */
ll_maybe ll_kernel_entries_most(const ll_kernel_entries *entries, ll_resource resource);
/* A new value, or NULL. Unknown figures are left out. */
json_t *ll_kernel_entry_json(ll_arena *arena, const ll_kernel_entry *entry);
/* The entries come sorted. */
ll_status ll_scan_decode(ll_scan *out, ll_arena *arena, const ll_record *record);

#endif
