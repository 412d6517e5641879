/* Which launches are of a row's own subject, and how each of the others differs from it. */
#ifndef LL_RULES_LAUNCHES_H
#define LL_RULES_LAUNCHES_H

#include "receipts/evidence.h"
#include "rules/common/device.h"

struct ll_row;

/* A bit for each part of a subject. */
typedef enum {
    LL_OTHER_CONTENT = 1,
    LL_UNKNOWN_CONTENT = 2, /* the layout is the same, and nothing says what the row's shards hold */
    LL_OTHER_RUNTIME = 4,
    LL_OTHER_DEVICES = 8,
    LL_OTHER_OPTIONS = 16,
    LL_UNKNOWN_FILES = 32,   /* a file that the engine reads cannot be read from here */
    LL_UNKNOWN_DEFAULT = 64, /* one side leaves out a flag, and the other's value may be its default */
} ll_difference;

/* With no other difference, the launch may be of the row's subject after all. */
#define LL_UNKNOWN_DIFFERENCES (LL_UNKNOWN_CONTENT | LL_UNKNOWN_FILES | LL_UNKNOWN_DEFAULT)

typedef struct {
    const ll_launch *launch;
    unsigned differs;       /* of ll_difference; 0 for a launch of this very subject */
    ll_strings differences; /* in words */
    uint64_t ranks_owed;    /* that ran on other hosts, for which no worker's record vouches */
    ll_digests workers;
    ll_strings assumptions; /* what could not be compared */
} ll_launch_match;

typedef LL_LIST(ll_launch_match) ll_launch_matches;

/* The whole launches of the row's layout or name, the nearest first. The row's laws and content must be set. */
ll_status ll_launches_match(ll_launch_matches *out, ll_arena *arena, const struct ll_row *row,
                            const ll_evidence *evidence, const ll_catalog *catalog);

/* One launch against one row. The comparison of each part adds to `match`. */
typedef struct {
    ll_arena *arena;
    const struct ll_row *row;
    ll_launch_match match;
} ll_comparison;

void ll_comparison_differs(ll_comparison *work, ll_difference part, const char *format, ...) LL_PRINTF(3, 4);
void ll_comparison_assumes(ll_comparison *work, const char *format, ...) LL_PRINTF(2, 3);

#endif
