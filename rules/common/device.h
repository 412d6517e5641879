/* Devices, and the catalog of them. */
#ifndef LL_RULES_COMMON_DEVICE_H
#define LL_RULES_COMMON_DEVICE_H

#include "base/bytes.h"
#include "receipts/digest.h"
#include "receipts/host.h"
#include "receipts/strength.h"

typedef enum {
    LL_DEVICE_DATA_CENTER, /* also every device that is not from the catalog */
    LL_DEVICE_WORKSTATION,
    LL_DEVICE_DESKTOP,  /* GeForce cards, and small machines with unified memory */
    LL_DEVICE_REGIONAL, /* a variant for one market, such as the H20 */
    LL_DEVICE_MIG_SLICE,
    LL_DEVICE_CLASSES
} ll_device_class;

extern const char *const ll_device_class_names[LL_DEVICE_CLASSES];

typedef struct {
    const char *name;  /* "h100-80gb" */
    const char *host;  /* the probed host that it was measured on; NULL for a catalog row */
    const char *model; /* what that host calls it, with the mode below */
    ll_mig mig;
    const char *driver, *driver_cuda; /* as in ll_host; NULL for a catalog row */
    bool hidden_peers;                /* that host may have GPUs that its probe was not shown */
    uint64_t host_gpus;               /* all that it has; 0 if that is not known */
    ll_chip chip;
    bool unified_memory;
    ll_interval capacity; /* the total that CUDA or HIP reports, which is what an engine budgets from */
    uint64_t lowest_read; /* the reading that a catalog row's low end keeps a margin below; or 0 */
    ll_maybe rebuilt_gib; /* the size of cards that workshops rebuild with more memory, and that keep the name */
    ll_strength strength; /* measured on a probed host, cited in the catalog, reported where a user described it */
    ll_digests evidence;  /* empty for a catalog row */
    ll_strings aliases;
    const char *low_source, *source; /* the second is of the high end and the target */
    const char *note;                /* what a user of this card must know; or NULL */
    ll_device_class class;
    uint64_t usual_per_host; /* the GPUs that one host usually holds; 0 unless it is a catalog row */
    const char *profile;     /* a MIG slice's, as "1g.10gb"; or NULL */
    const char *card;        /* the card that a slice is of, or the smallest of mixed cards; NULL if it may be any */
    bool mixed;              /* it stands for different cards, so no launch is like it */
    bool has_larger_peers;   /* some of those cards have more memory than this */
    bool reserved_name;      /* a probed host cannot take its name. Newer rows give way, since such hosts exist. */
    ll_strings keys;         /* the spellings that find it */
} ll_device;

typedef LL_LIST(ll_device) ll_catalog;

/* No law applies to a processor. These two accept NULL. */
bool ll_device_is_cpu(const ll_device *device);
bool ll_device_is_amd(const ll_device *device);
/* Why an objection that rests on the device's capability, or else on its memory, can only advise; or NULL. */
const char *ll_device_doubt(const ll_device *device, bool about_memory, uint64_t stages);
/* A sentence about a larger card of the same name, if there is one that holds `needed` bytes; else NULL. */
const char *ll_device_namesake_text(ll_arena *arena, const ll_device *device, uint64_t needed);

/* In the format of rules/data/devices.json. The arena owns the rows. */
ll_status ll_catalog_parse(ll_catalog *out, ll_arena *arena, ll_span json);
/* Takes the spellings that people and drivers use. NULL if no row, or more than one, could be meant. */
const ll_device *ll_catalog_find(const ll_catalog *catalog, const char *spelling);
/* The row for a card as its driver names it. Cards of several sizes share some names, so the total decides. */
const ll_device *ll_catalog_identify(const ll_catalog *catalog, const char *name, ll_interval total);
/* The rows that differ only in size and could be meant, as the two A100s are by "a100". */
ll_strings ll_catalog_sizes(const ll_catalog *catalog, ll_arena *arena, const char *spelling);
/* Where a MIG profile such as "1g.10gb" begins in the text, or NULL. */
const char *ll_mig_profile_in(const char *text);
/* Whether two spellings are of one name, in or out of the catalog. */
bool ll_device_names_agree(const char *a, const char *b);
/* Whether a name that a driver gives begins with a model's, as "NVIDIA B300 SXM6 AC" does with "b300". */
bool ll_device_name_begins(const char *name, const char *model);
/* The names that an unknown spelling most likely means. */
ll_strings ll_catalog_suggest(const ll_catalog *catalog, ll_arena *arena, const char *spelling);

#endif
